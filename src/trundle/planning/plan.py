"""What behavior hands to the controller. Places are in the odom frame."""

from dataclasses import dataclass, field

import numpy as np

from trundle.arrays import Floats
from trundle.mission.corridor import Progress
from trundle.perception.costmap import Costmap
from trundle.robot.command import SpeedLimit


@dataclass(frozen=True, eq=False)
class Path:
    points: Floats
    """(N, 2), evenly spaced, from near the robot on."""
    stops_for: str = ""
    """Why it ends in a stop, if it does not run on."""
    backwards: bool = False
    exact: bool = False
    """It was made of the chassis' own arcs, so no corner of it is to be cut."""


@dataclass(frozen=True, eq=False)
class Plan:
    limits: tuple[SpeedLimit, ...]
    """The lowest first."""
    planner: str
    progress: Progress
    path: Path | None = None
    costmap: Costmap | None = None
    """Without these two, the robot brakes fully."""
    edges: Floats = field(default_factory=lambda: np.empty((0, 2)))
    """Points that no stop may run over, beside the obstacles."""
