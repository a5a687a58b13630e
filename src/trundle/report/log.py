"""What a report needs to know of a run, in little memory."""

import math
from array import array
from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np

from trundle.arrays import Bools, Floats
from trundle.cycle import Cycle
from trundle.geometry.poses import planar
from trundle.geometry.trajectory import Trajectory
from trundle.localization.estimate import State
from trundle.mission.status import Phase
from trundle.report.moments import Moments
from trundle.report.overlays import Overlays

STATES = tuple(state.value for state in State)
PLANNERS = ("dwa", "astar", "informed")
_REFERENCE_REACH_S = 0.06
_STANDS_MPS, _STOP_S = 0.05, 1.0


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
        self.moments = Moments()
        self.words: dict[str, int] = {}
        """The phases and reasons, which the columns hold by number."""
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
        x, y, yaw_rad = (math.nan,) * 3 if estimate.T_map_base is None else planar(estimate.T_map_base)
        driving = cycle.status.phase in (Phase.DRIVING, Phase.CROSSING)
        row = {
            "time_s": self.now_s + step_s,
            "x": x,
            "y": y,
            "yaw_rad": yaw_rad,
            "yaw_rate_radps": command.yaw_rate,
            "phase": self.words.setdefault(cycle.phase, len(self.words)),
            "reason": self.words.setdefault(command.reason, len(self.words)),
            "state": STATES.index(estimate.state.value),
            "bound_m": estimate.error_bound_m,
            "speed_mps": command.speed,
            "planner": PLANNERS.index(command.planner) if driving else -1,
        }
        self.stamps_ns.append(estimate.stamp_ns)
        for name, value in row.items():
            self._columns[name].append(value)
        self.moments.add(cycle)
        if cycle.segmented is not None:
            self.overlays.add(self.now_s, cycle.segmented)
        for stage, duration_ms in cycle.timing_ms.items():
            self.timing_ms[stage].append(duration_ms)

    def stops(self) -> list[Event]:
        idle = [self.words.get(phase.value, -1) for phase in (Phase.IDLE, Phase.DELIVERED, Phase.FAILED)]
        return self.spells("stop", (np.abs(self["speed_mps"]) < _STANDS_MPS) & ~np.isin(self["phase"], idle), _STOP_S)

    def spells(self, kind: str, holds: Bools, least_s: float) -> list[Event]:
        """Each time that something holds for so long, with the commonest reason, and at the first scan that has it."""
        times_s, reasons, words, places = self["time_s"], self["reason"].astype(int), list(self.words), self.places()
        events = []
        for first, end in np.flatnonzero(np.diff(holds, prepend=False, append=False)).reshape(-1, 2):
            if (lasts_s := times_s[end - 1] - times_s[first]) >= least_s:
                reason = np.bincount(reasons[first:end]).argmax()
                scan = first + np.argmax(reasons[first:end] == reason)
                xy = (float(places[scan, 0]), float(places[scan, 1])) if np.isfinite(places[scan, 0]) else None
                events.append(Event(float(times_s[scan]), kind, f"{lasts_s:.0f} s: {words[reason]}".rstrip(": "), xy))
        return events

    def places(self) -> Floats:
        return np.column_stack([self["x"], self["y"]])

    def beside(self, reference: Trajectory) -> tuple[Floats, Floats]:
        """Each scan's place, and the reference's; NaN where there is none."""
        poses = (reference.at(stamp_ns, _REFERENCE_REACH_S) for stamp_ns in self.stamps_ns)
        truth = np.array([(math.nan, math.nan) if pose is None else pose[:2, 3] for pose in poses]).reshape(-1, 2)
        return self.places(), truth
