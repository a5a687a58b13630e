"""Bases that cannot turn on the spot or reverse, or whose frame is not in their middle."""

import math
from dataclasses import replace

import numpy as np
import pytest

from support.flatland import ROBOT, drive, wall

REAR_AXLE = ((0.75, 0.3), (-0.15, 0.3), (-0.15, -0.3), (0.75, -0.3))
CAR = replace(ROBOT, footprint=REAR_AXLE, min_turn_radius=1.0)
ROBOTS = {
    "Ackermann": CAR,
    "four-wheel steering": replace(ROBOT, min_turn_radius=0.6),
    "a wide turn": replace(CAR, min_turn_radius=2.0),
    "wheels at the back": replace(ROBOT, footprint=REAR_AXLE),
    "lopsided": replace(ROBOT, footprint=((0.6, 0.15), (0.3, 0.5), (-0.3, 0.5), (-0.3, -0.15), (0.3, -0.15))),
}
every_robot = pytest.mark.parametrize("robot", ROBOTS.values(), ids=ROBOTS)


def arrives(robot, goal, *arguments, **options):
    trip = drive(goal, *arguments, robot=robot, **{"view_deg": 360, "delay_steps": 1, "limit_s": 60} | options)
    speeds, yaw_rates = np.array([(command.speed, command.yaw_rate) for command in trip.commands]).T
    assert math.dist(trip.poses[-1][:2], goal) < 0.15
    assert trip.least_gap_m > 0.01
    assert (np.abs(yaw_rates) * robot.min_turn_radius <= np.abs(speeds) + 1e-9).all()
    assert speeds.min() >= -robot.max_reverse_speed
    return trip, speeds


@every_robot
@pytest.mark.parametrize("goal", [(6, 2), (-4, 0.1), (0, 0.6), (-0.4, 0)])
def test_a_goal_anywhere_is_reached(robot, goal):
    assert arrives(robot, goal)[0].seconds < 25


@every_robot
def test_a_u_is_driven_round_and_a_door_through(robot):
    arrives(robot, (12, 0), wall((4, 1.5), (6, 1.5), (6, -1.5), (4, -1.5)))
    arrives(robot, (8, 1), np.vstack([wall((4, -9), (4, -0.55)), wall((4, 0.55), (4, 9))]), start=(0, -1, 0))


@pytest.mark.parametrize("width_m", [2.4, 1.8])
def test_a_passage_too_narrow_for_a_u_turn_takes_a_three_point_turn(width_m):
    passage = np.vstack([wall((-9, side * width_m / 2), (6, side * width_m / 2)) for side in (1, -1)])
    trip, speeds = arrives(CAR, (-7, 0), passage)
    assert speeds.min() < -0.2
    assert "three-point turn" in {command.reason for command in trip.commands}
    assert math.cos(trip.poses[-1][2]) < -0.8, "it has turned, and not reversed all the way"


@pytest.mark.parametrize("robot", [CAR, ROBOT], ids=["Ackermann", "differential"])
def test_a_base_that_may_not_reverse_turns_round_forwards(robot):
    arrives(replace(robot, max_reverse_speed=0.0), (-4, 0), wall((3, -3), (3, 3)))


def test_with_no_room_to_turn_and_no_reverse_it_asks_for_help():
    passage = wall((-9, 0.8), (3, 0.8), (3, -0.8), (-9, -0.8))
    trip = drive((-7, 0), passage, robot=replace(CAR, max_reverse_speed=0.0), view_deg=360, limit_s=40)
    assert ("stuck", "no_progress") in trip.causes
    assert trip.least_gap_m > 0.01
    assert min(command.speed for command in trip.commands) == 0
