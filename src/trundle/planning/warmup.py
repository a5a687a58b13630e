"""Compiles the planners' kernels, or loads them from the cache, so that no cycle ever waits for one."""

from functools import cache

import numpy as np

from trundle.planning.behavior import BehaviorPlanner
from trundle.planning.caution import BlindCorners
from trundle.planning.course import Course
from trundle.planning.guard import Guard
from trundle.planning.robot import Command, Robot

_ROBOT = Robot(0.7, 0.55, 1.5, 2.0, 2.0, 4.0)


def warm_guard() -> None:
    Guard(_ROBOT).check(0.0, Command(1.0), (0.0, 0.0, 0.0), (1.0, 0.0), np.array([[0.5, 0.0]]))


@cache
def warm_planning() -> None:
    """A wall calls for A*, and then walkers call for informed sampling."""
    planner, wall = BehaviorPlanner(_ROBOT), np.column_stack([np.full(20, 2.0), np.linspace(-0.5, 0.5, 20)])
    for step in range(8):
        people = np.array([(k, 4.0 - 0.1 * step, side) for k, side in enumerate((-1.0, 1.0)) if step > 3]).reshape(
            -1, 3
        )
        planner.step(0.1 * step, (0.0, 0.0, 0.0), (0.0, 0.0), wall, people, Course(np.array([5.0, 0.0])))
    BlindCorners(_ROBOT).limit_mps((0.0, 0.0, 0.0), wall)
    warm_guard()
