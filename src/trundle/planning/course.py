"""What the behavior planner is asked to do."""

import math
from dataclasses import dataclass, field

import numpy as np

from trundle.arrays import Floats


@dataclass(frozen=True, eq=False)
class Course:
    """In the frame of the robot's pose."""

    goal: Floats
    line: Floats | None = None
    """The line to keep to, from abreast of the robot to the goal. Without one the robot heads straight there."""
    fence: Floats = field(default_factory=lambda: np.empty((0, 2)))
    """Points along the corridor's edges, which are avoided like obstacles."""
    stops: bool = True
    """False if the goal is only a point on the way."""
    speed_limit_mps: float = math.inf
    tolerance_m: float = 0.1
