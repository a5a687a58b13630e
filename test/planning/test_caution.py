import math

import numpy as np
import pytest

from support.flatland import NOTHING, ROBOT
from trundle import Robot
from trundle.geometry.plane import drive
from trundle.geometry.voxels import thin
from trundle.planning.behavior import BehaviorPlanner
from trundle.planning.caution import BlindCorners
from trundle.planning.course import Course


@pytest.mark.parametrize("aside_m", [0.6, 1.1, -1.6])
def test_the_end_of_a_wall_slows_the_robot_and_the_wall_itself_does_not(aside_m):
    def limit_mps(end_m):
        along_m = np.arange(-10, end_m, 0.02)
        return BlindCorners(ROBOT).limit_mps((0, 0, 0), thin(np.column_stack([along_m, 0 * along_m + aside_m]), 0.2))

    assert limit_mps(30) == math.inf
    assert 0.7 <= limit_mps(1.5) < 1.7


@pytest.mark.parametrize("start", [(0, -1, 0), (0, -2, 0.4)])
def test_joining_its_line_at_speed_the_robot_can_always_stop_inside_the_corridor(start):
    """The edge stands for a kerb that the LiDAR does not see yet."""
    planner, pose, velocity = BehaviorPlanner(Robot(0.7, 0.55, 4.1, 2.0, 2.0, 4.0, delay=0.0)), start, (3.0, 0.0)
    edge = np.column_stack([np.linspace(-5, 35, 400), np.full(400, 1.2)])
    for step in range(25):
        line = np.array([(pose[0], 0), (pose[0] + 30, 0)])
        command = planner.step(
            step / 10, pose, velocity, NOTHING, np.empty((0, 3)), Course(line[-1], line, edge, False)
        )
        velocity = command.speed, command.yaw_rate
        pose = drive(pose, *velocity, 0.1)
        assert drive(pose, *velocity, command.speed / 4)[1] < 1.2 - 0.55 / 2
    assert velocity[0] > 2.5
