"""What behavior hands to the controller. Places are in the odom frame."""

from dataclasses import dataclass, field

from trundle.arrays import Floats
from trundle.mission.corridor import Progress
from trundle.perception.costmap import Costmap
from trundle.robot.command import SpeedLimit
from trundle.safety.risks import Risks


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
    risks: Risks = field(default_factory=Risks)
    """What the one check is to weigh."""
    velocity: tuple[float, float] | None = None
    """A speed and a yaw rate to make for, in place of a path, while the robot lines up at its goal."""
