"""Drives a `Navigator` in the benchmarks' flat world."""

import math
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from benchmarks.arena import STEP_S, Rover
from trundle import Navigator, Robot
from trundle.perception.surroundings import Surroundings
from trundle.perception.world import WorldModel
from trundle.robot.kinematics import Motion

ROBOT = Robot(length=0.7, width=0.55, max_speed=1.5, max_yaw_rate=2.0, max_accel=2.0, max_yaw_accel=4.0)
POST_M, PERSON_M = 0.05, 0.25
NOTHING = np.empty((0, 2))


def wall(*corners):
    """Posts that touch, along a line."""
    return np.vstack([np.linspace(a, b, math.ceil(math.dist(a, b) / 0.08) + 1) for a, b in pairwise(corners)])


def world_of(pose=(0.0, 0.0, 0.0), tall=NOTHING, tracks=(), people=(), ground=None, now_ns=0):
    model = WorldModel()
    model.see_actions(now_ns, people)
    model.see_ground(ground)
    return model.update(
        Surroundings(now_ns, tall, (9, 9), tuple(tracks), tall, pose), Motion(now_ns * 1e-9, pose, (0, 0))
    )


@dataclass
class Trip:
    navigator: Navigator
    poses: list = field(default_factory=list)
    commands: list = field(default_factory=list)
    least_gap_m: float = math.inf
    least_person_gap_m: float = math.inf

    @property
    def seconds(self):
        return len(self.poses) * STEP_S

    @property
    def causes(self):
        return [(switch.mode.value, switch.cause) for switch in self.navigator.switches]


def drive(
    goal,
    posts=NOTHING,
    people=None,
    start=(0, 0, 0),
    robot=ROBOT,
    limit_s=40,
    delay_steps=0,
    view_deg=270,
    ids=None,
    **options,
):
    """`people` gives (M, 2) positions for a time. `posts` may also depend on the time."""
    trip, rover = Trip(Navigator(robot, **options)), Rover(robot, start, delay_steps)
    trip.navigator.go_to(goal)
    while trip.seconds < limit_s and not (trip.navigator.arrived and not rover.velocity.any()):
        t = trip.seconds
        standing = posts(t) if callable(posts) else posts
        seen = None if people is None else np.column_stack([ids or np.arange(len(people(t))), people(t)])
        command = trip.navigator.step(t, rover.pose, rover.velocity, rover.scan(standing, POST_M, view_deg, 540), seen)
        for share in rover.drive(command.speed, command.yaw_rate):
            trip.least_gap_m = rover.gaps_m(standing, POST_M).min(initial=trip.least_gap_m)
            if people is not None:
                trip.least_person_gap_m = rover.gaps_m(np.array(people(t + share * STEP_S)), PERSON_M).min(
                    initial=trip.least_person_gap_m
                )
        trip.poses.append(rover.pose.copy())
        trip.commands.append(command)
    return trip
