"""What the base is told, and what holds it back."""

from dataclasses import dataclass
from typing import NamedTuple


@dataclass(frozen=True)
class Command:
    speed: float = 0.0
    yaw_rate: float = 0.0
    planner: str = "dwa"
    """Which planner is guiding: `astar`, `informed` or `dwa`."""
    reason: str = ""
    """Why the robot is slower than its top speed, if it is."""


class SpeedLimit(NamedTuple):
    speed_mps: float
    reason: str
