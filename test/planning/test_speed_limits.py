import math

import numpy as np
import pytest

from support.flatland import NOTHING, ROBOT, world_of
from trundle import Robot, Track
from trundle.driver import Driver
from trundle.geometry.plane import Polyline, drive
from trundle.geometry.voxels import thin
from trundle.mission.corridor import Corridor
from trundle.mission.route_limits import route_corner
from trundle.mission.status import Status
from trundle.perception.surroundings import Surroundings
from trundle.planning.speed_limits import BlindCorner, PeopleAhead, SomeoneComing, SpeedLimits
from trundle.robot.kinematics import Motion
from trundle.settings import PluginSettings

AHEAD = Corridor(np.array([30.0, 0.0]))


@pytest.mark.parametrize("aside_m", [0.6, 1.1, -1.6])
def test_the_end_of_a_wall_slows_the_robot_and_the_wall_itself_does_not(aside_m):
    def limit_mps(end_m):
        along_m = np.arange(-10, end_m, 0.02)
        wall = thin(np.column_stack([along_m, 0 * along_m + aside_m]), 0.2)
        return BlindCorner(ROBOT).limit(world_of(tall=wall), AHEAD).speed_mps

    assert limit_mps(30) == math.inf
    assert 0.7 <= limit_mps(1.5) < 1.7


@pytest.mark.parametrize("side", [1, -1])
def test_a_corner_of_the_route_is_taken_at_walking_pace_and_a_jog_or_an_end_is_no_corner(side):
    route = Polyline(np.array([(0, 0), (-10, 0), (-11, 0.5), (-40, 0.5), (-40, 30 * side)]))
    limits_mps = [route_corner(ROBOT, route, station_m, 15).speed_mps for station_m in (0, 9, 35, 39, 41, 45, 69)]
    assert limits_mps[:2] == limits_mps[-2:] == [math.inf] * 2
    assert 1.4 < limits_mps[2] < 3.5
    assert limits_mps[3:5] == pytest.approx([1.4, 1.4])


@pytest.mark.parametrize("start", [(0, -1, 0), (0, -2, 0.4)])
def test_joining_its_line_at_speed_the_robot_can_always_stop_inside_the_corridor(start):
    """The edge stands for a kerb that the LiDAR does not see yet."""

    class AlongTheEdge:
        status = Status

        def step(self, world, *_):
            line = np.array([(world.pose[0], 0), (world.pose[0] + 30, 0)])
            return Corridor(line[-1], line, np.column_stack([np.linspace(-5, 35, 400), np.full(400, 1.2)]), False)

    driver = Driver(Robot(0.7, 0.55, 4.1, 2.0, 2.0, 4.0, delay=0.0), AlongTheEdge(), PluginSettings())
    pose, velocity = start, (3.0, 0.0)
    for step in range(25):
        command = driver.step(Surroundings(step * 10**8, NOTHING, (30, 30)), Motion(step / 10, pose, velocity)).command
        velocity = command.speed, command.yaw_rate
        pose = drive(pose, *velocity, 0.1)
        assert drive(pose, *velocity, command.speed / 4)[1] < 1.2 - 0.55 / 2
    assert velocity[0] > 2.5


def test_something_tall_in_the_way_slows_the_robot_with_no_track_on_it_and_a_wall_beside_it_does_not():
    wall = np.column_stack([np.linspace(-5, 20, 100), np.full(100, 0.6)])
    assert PeopleAhead(ROBOT).limit(world_of(tall=wall), AHEAD).speed_mps == math.inf
    assert PeopleAhead(ROBOT).limit(world_of(tall=np.array([(2.0, 0.2)])), AHEAD).speed_mps < 1.3


def test_the_robot_all_but_stands_for_someone_who_is_about_to_pass_close_in_front():
    def limit_mps(*state):
        world = world_of((5, 5, math.pi / 2), np.array([state[:2]]), tracks=[Track(1, "person", *state)])
        return SomeoneComing(ROBOT).limit(world, AHEAD).speed_mps

    assert limit_mps(5.6, 6.0, -1.3, -0.5) < 0.4
    assert limit_mps(5.6, 10.0, 0, -1.4) > 1.7
    assert limit_mps(5.6, 6.0, 0, 1.4) == limit_mps(5.6, 4.0, 0, 1.4) == math.inf
    assert SomeoneComing(ROBOT).limit(world_of(), AHEAD).speed_mps == math.inf


def test_no_rule_holds_the_robot_on_a_road():
    world = world_of(tall=np.array([[1.0, 0.0]]), tracks=[Track(1, "person", 1.2, 0, -1.4, 0)])
    assert SpeedLimits(ROBOT).of(world, AHEAD)[0] == (0.2, "someone is coming")
    assert SpeedLimits(ROBOT).of(world, Corridor(AHEAD.goal, least_mps=1.7))[0].speed_mps == 1.7
