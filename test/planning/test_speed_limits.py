import math

import numpy as np
import pytest

from support.flatland import NOTHING, ROBOT
from support.worlds import GROUND, Place, box, path
from trundle import Robot, Stack, Track
from trundle.driver import Driver
from trundle.geometry.plane import drive
from trundle.mission.corridor import Corridor
from trundle.mission.status import Status
from trundle.perception.surroundings import Surroundings
from trundle.planning.plan import Path
from trundle.planning.speed_limits import SpeedLimits
from trundle.robot.delay import CommandLog
from trundle.robot.kinematics import Motion
from trundle.safety.risks import CREEP_MPS, Risks
from trundle.settings import PluginSettings

STRAIGHT = np.column_stack([np.arange(0, 8, 0.1), np.zeros(80)])


def limits_mps(risks, points=STRAIGHT):
    outlook = CommandLog(ROBOT).outlook(0.0, Motion(0.0, (0.0, 0.0, 0.0), (1.5, 0.0)))
    return {each.reason: each.speed_mps for each in SpeedLimits(ROBOT).within_the_check(risks, Path(points), outlook)}


def risks_of(**seen):
    return Risks.of(Surroundings(0, NOTHING, **seen))


@pytest.mark.parametrize("aside_m", [0.7, 1.1, -1.4])
def test_the_end_of_a_wall_slows_the_robot_and_the_wall_itself_does_not(aside_m):
    def limit_mps(end_m):
        wall = box(-10, aside_m, end_m, aside_m + math.copysign(2, aside_m))
        stack, scan = Stack.open(), Place([GROUND], [wall]).drive(path((0, 0, 0), (0, 0, 0.2))).scans[0]
        return limits_mps(Risks.of(stack.feed(scan).surroundings))["blind corner"]

    assert limit_mps(30) == math.inf
    assert CREEP_MPS - 0.05 < limit_mps(1.5) < 1.4


def test_a_corner_counts_where_the_path_leads_and_not_only_where_the_robot_points():
    turns = np.arange(0, math.pi / 2, 0.1)
    bend, corner = np.column_stack([np.sin(turns), 1 - np.cos(turns)]), risks_of(occlusions=np.array([[1.2, 2.3]]))
    assert limits_mps(corner)["blind corner"] == math.inf
    assert limits_mps(corner, bend)["blind corner"] < 1.5


def test_the_robot_slows_for_where_known_ground_ends_and_for_what_it_will_pass_closely():
    across, beside = np.column_stack([np.full(21, 1.6), np.linspace(-1, 1, 21)]), STRAIGHT + np.array([0, 0.45])
    assert limits_mps(risks_of(unknown=across))["unseen ground"] < 1.3
    assert limits_mps(risks_of(unknown=beside))["unseen ground"] == math.inf
    assert limits_mps(risks_of(tall=beside))["passing close"] <= 1.0
    assert limits_mps(risks_of(tall=beside + np.array([0, 0.2])))["passing close"] == math.inf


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


def test_the_robot_creeps_past_someone_who_could_veer_into_it():
    def limit_mps(*state):
        return limits_mps(risks_of(tracks=(Track(1, "person", *state, height_m=1.7),)))["someone is coming"]

    assert limit_mps(2.0, 0.9, -1.4, 0) < CREEP_MPS + 0.05
    assert limit_mps(9.0, 0.9, -1.4, 0) == limit_mps(-1.0, 0.9, -1.4, 0) == math.inf


def test_nothing_that_only_may_happen_slows_the_robot_on_a_road():
    person = Track(1, "person", 2.0, 0.9, -1.4, 0, height_m=1.7)
    risks = risks_of(tracks=(person,), occlusions=np.array([[1.0, 0.6]]), tall=STRAIGHT + np.array([0, 0.45]))
    assert sorted(limits_mps(risks).values())[2] <= 1.0
    assert min(limits_mps(risks.on_a_road()).values()) == math.inf
