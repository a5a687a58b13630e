"""What passes between the mission and behavior. Places are in the odom frame."""

import math
from dataclasses import dataclass, field

import numpy as np

from trundle.arrays import Floats
from trundle.robot import reasons
from trundle.robot.command import SpeedLimit

_BESIDE_A_STOP_LINE_M = 0.35  # Well within a ramp, and more than a robot that cannot turn on the spot misses by.


@dataclass(frozen=True, eq=False)
class Corridor:
    """Where to drive."""

    goal: Floats
    line: Floats | None = None
    """The line to keep to, from abreast of the robot to the goal. Without one the robot heads straight there."""
    fence: Floats = field(default_factory=lambda: np.empty((0, 2)))
    """Points along the corridor's edges, which are avoided like obstacles."""
    stops: bool = True
    """False if the goal is only a point on the way."""
    tolerance_m: float = 0.1
    heading_rad: float | None = None
    """If given, the goal is a stop line, such as a kerb, to be faced that way."""
    facing_rad: float | None = None
    """If given, the robot is to stand facing that way."""
    backwards: bool = False
    at_goal: str = reasons.ARRIVED
    """Why the robot stands, once it is there."""
    limits: tuple[SpeedLimit, ...] = ()
    least_mps: float = 0.0
    """No speed rule slows the robot below this. It is not zero on a road."""
    leg: int = 0
    """Behavior starts afresh when this changes,"""
    cause: str = ""
    """and logs this."""

    def miss_m(self, xy: Floats) -> float:
        """How far a place is from counting as the goal."""
        if self.heading_rad is None:
            return math.dist(xy, self.goal)
        short = complex(*(self.goal - xy)) / complex(math.cos(self.heading_rad), math.sin(self.heading_rad))
        return max(short.real, abs(short.imag) - _BESIDE_A_STOP_LINE_M, -short.real - _BESIDE_A_STOP_LINE_M, 0.0)


@dataclass(frozen=True)
class Hold:
    """Why to stand."""

    reason: str
    urgent: bool = False
    """For a fault, which is worth full braking."""


@dataclass(frozen=True, eq=False)
class Progress:
    """How behavior is getting on with a corridor."""

    leg: int = -1
    arrived: bool = False
    at_dead_end: bool = False
    trouble: str = ""
    """The name of what the robot needs help with; empty while it can cope."""
    blocked_at: Floats | None = None
    """Where the way is to be closed, if that is the trouble."""
