"""What the robot tells of its delivery, for reports and operators."""

from dataclasses import dataclass, field
from enum import Enum

from trundle.arrays import Floats, no_points


class Phase(str, Enum):
    IDLE = "idle"
    DRIVING = "driving"
    WAITING = "waiting"
    """At the kerb."""
    CROSSING = "crossing"
    PAUSED = "paused"
    DELIVERED = "delivered"
    FAILED = "failed"


class Intent(str, Enum):
    NONE = ""
    TURNING_LEFT = "turning_left"
    TURNING_RIGHT = "turning_right"
    REVERSING = "reversing"
    WAITING_TO_CROSS = "waiting_to_cross"
    CROSSING = "crossing"
    ASKING_TO_PASS = "asking_to_pass"
    NEEDING_HELP = "needing_help"


@dataclass(frozen=True, eq=False)
class Status:
    phase: Phase = Phase.IDLE
    failure: str = ""
    """A name, a colon and an explanation."""
    trouble: str = ""
    """The name of what the robot needs help with, while it keeps trying."""
    caution: str = ""
    """What the camera, or its silence, is holding the robot back for."""
    remaining_m: float = 0.0
    """Along the route to the next stop, and in a straight line through any later ones."""
    eta_s: float = 0.0
    route_map: Floats = field(default_factory=no_points)
    coming_map: Floats = field(default_factory=no_points)
    """Places whose tiles will be needed next."""
    fallen_map: Floats = field(default_factory=no_points)
    intent: Intent = Intent.NONE
