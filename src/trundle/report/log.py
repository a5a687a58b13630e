"""What a report needs to know of a run, in a few dozen bytes a scan."""

import math
from array import array
from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np

from trundle.arrays import Floats
from trundle.cycle import Cycle
from trundle.geometry.trajectory import Trajectory
from trundle.localization.estimate import State
from trundle.mission.status import Phase
from trundle.report.overlays import Overlays

STATES = tuple(state.value for state in State)
PLANNERS = ("dwa", "astar", "informed")
_REFERENCE_REACH_S = 0.06


@dataclass(frozen=True)
class Event:
    time_s: float
    kind: str
    text: str
    xy: tuple[float, float] | None = None
    alarming: bool = False


@dataclass
class Scenery:
    """What the simulator adds to the picture."""

    obstacles: list[Floats] = field(default_factory=list)
    goal: Floats | None = None
    patches: list[tuple[str, Floats]] = field(default_factory=list)
    """Lawns and roadways that are level with the sidewalk."""


class RunLog:
    def __init__(self) -> None:
        self.stamps_ns = array("q")
        self._columns: dict[str, array[float]] = defaultdict(lambda: array("d"))
        self.timing_ms: dict[str, array[float]] = defaultdict(lambda: array("f"))
        self.events: list[Event] = []
        self.overlays = Overlays()
        self.route: Floats = np.empty((0, 2))

    def __getitem__(self, name: str) -> Floats:
        return np.array(self._columns[name])

    @property
    def now_s(self) -> float:
        """Time since the first scan. It runs on when a looped bag's stamps jump back."""
        return self._columns["time_s"][-1] if self.stamps_ns else 0.0

    def add(self, cycle: Cycle) -> None:
        estimate, command = cycle.estimate, cycle.command
        step_s = max((estimate.stamp_ns - self.stamps_ns[-1]) * 1e-9, 0.0) if self.stamps_ns else 0.0
        x, y = (math.nan, math.nan) if estimate.T_map_base is None else estimate.T_map_base[:2, 3]
        driving = cycle.status.phase in (Phase.DRIVING, Phase.CROSSING)
        row = {
            "time_s": self.now_s + step_s,
            "x": x,
            "y": y,
            "state": STATES.index(estimate.state.value),
            "bound_m": estimate.error_bound_m,
            "speed_mps": command.speed,
            "planner": PLANNERS.index(command.planner) if driving else -1,
        }
        self.stamps_ns.append(estimate.stamp_ns)
        for name, value in row.items():
            self._columns[name].append(value)
        if cycle.segmented is not None:
            self.overlays.add(self.now_s, cycle.segmented)
        for stage, duration_ms in cycle.timing_ms.items():
            self.timing_ms[stage].append(duration_ms)

    def beside(self, reference: Trajectory) -> tuple[Floats, Floats]:
        """Each scan's place, and the reference's; NaN where there is none."""
        poses = (reference.at(stamp_ns, _REFERENCE_REACH_S) for stamp_ns in self.stamps_ns)
        truth = np.array([(math.nan, math.nan) if pose is None else pose[:2, 3] for pose in poses]).reshape(-1, 2)
        return np.column_stack([self["x"], self["y"]]), truth
