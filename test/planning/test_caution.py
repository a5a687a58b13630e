import math

import numpy as np
import pytest

from support.flatland import NOTHING, ROBOT
from trundle import Robot
from trundle.geometry.plane import Polyline, drive
from trundle.geometry.voxels import thin
from trundle.perception.tracking import Mover
from trundle.planning.behavior import BehaviorPlanner
from trundle.planning.caution import BlindCorners, bend_limit_mps, meeting_limit_mps, people_limit_mps
from trundle.planning.course import Course


@pytest.mark.parametrize("aside_m", [0.6, 1.1, -1.6])
def test_the_end_of_a_wall_slows_the_robot_and_the_wall_itself_does_not(aside_m):
    def limit_mps(end_m):
        along_m = np.arange(-10, end_m, 0.02)
        return BlindCorners(ROBOT).limit_mps((0, 0, 0), thin(np.column_stack([along_m, 0 * along_m + aside_m]), 0.2))

    assert limit_mps(30) == math.inf
    assert 0.7 <= limit_mps(1.5) < 1.7


@pytest.mark.parametrize("side", [1, -1])
def test_a_corner_of_the_route_is_taken_at_walking_pace_and_a_jog_or_an_end_is_no_corner(side):
    route = Polyline(np.array([(0, 0), (-10, 0), (-11, 0.5), (-40, 0.5), (-40, 30 * side)]))
    limits_mps = [bend_limit_mps(route, station_m, ROBOT) for station_m in (0, 9, 35, 39, 41, 45, 69)]
    assert limits_mps[:2] == limits_mps[-2:] == [math.inf] * 2
    assert 1.4 < limits_mps[2] < 3.5
    assert limits_mps[3:5] == pytest.approx([1.4, 1.4])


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


def test_something_tall_in_the_way_slows_the_robot_with_no_track_on_it_and_a_wall_beside_it_does_not():
    wall = np.column_stack([np.linspace(-5, 20, 100), np.full(100, 0.6)])
    assert people_limit_mps((0, 0, 0), 0.0, NOTHING, wall, ROBOT) == math.inf
    assert people_limit_mps((0, 0, 0), 0.0, NOTHING, np.array([(2.0, 0.2)]), ROBOT) < 1.3


def test_the_robot_all_but_stands_for_someone_who_is_about_to_pass_close_in_front():
    def limit_mps(*state):
        return meeting_limit_mps((5, 5, math.pi / 2), [Mover(1, "person", *state)], ROBOT)

    assert limit_mps(5.6, 6.0, -1.3, -0.5) < 0.4
    assert limit_mps(5.6, 10.0, 0, -1.4) > 2
    assert limit_mps(5.6, 6.0, 0, 1.4) == limit_mps(5.6, 4.0, 0, 1.4) == math.inf
    assert meeting_limit_mps((0, 0, 0), [], ROBOT) == math.inf
