"""The one check, which the controller plans within and the guard enforces: after a command, the robot can stop."""

import math
from typing import NamedTuple

import numpy as np

from trundle.arrays import Floats
from trundle.jit import inner_kernel, kernel
from trundle.perception.tracking import PERSON_RADIUS_M
from trundle.robot.chassis import Limits
from trundle.robot.delay import Outlook
from trundle.robot.footprint import Footprint, gap_m
from trundle.robot.kinematics import STILL_MPS, State, advance, steerable_radps, towards

ESCAPE_SHARE, _ESCAPE_MPS = 0.5, 0.5
"""A robot that is inside its margin cannot turn away without first coming closer. Slowly, it may use this share."""
_STEP_M, _STEP_S = 0.02, 0.05  # Under any useful margin, so that nothing slips between two steps.
_MARGIN_PER_MPS = 0.01  # For 10 ms of error in a stamp.
_SLACK_M = 1e-4  # For rounding, so that driving along a wall is not coming nearer to it.
_PERSON_ROOM_M, _PERSON_SWERVE_MPS = 0.05, 0.35  # A track's error, and how fast a walker strays from a straight line.
_PERSON_STOPS_SHARE = 0.4  # Of the way that they would have walked, if they stop instead.
_ABREAST_M = 0.1  # Whoever is farther behind the robot's middle gets no room, but the robot stands when they touch it.


class Hazards(NamedTuple):
    """What is near enough to matter, and the timing of the command to be checked."""

    points: Floats
    """(N, 3): x, y and the most room that is asked of each, which is what it has now."""
    people: Floats
    """(M, 4): x, y and velocity, now."""
    state: State
    lead_s: float
    hold_s: float
    standing_s: float
    inside_margin: bool


def hazards_for(
    outlook: Outlook,
    limits: Limits,
    points: Floats,
    people: Floats,
    fastest: tuple[float, float],
    last_resort: Floats | None = None,
) -> Hazards:
    """`fastest` bounds the speed and yaw rate of the commands that will be checked.

    The points of `last_resort` get only the room of an escape, so they count just where `points` has missed them.
    """
    speed, yaw_rate = max(abs(outlook.state[3]), fastest[0]), max(abs(outlook.state[4]), fastest[1])
    braking_s = max(speed / limits.accel_mps2, yaw_rate / limits.yaw_accel_radps2)
    reach_m = (
        speed * (outlook.standing_s + braking_s / 2 + 2 * _MARGIN_PER_MPS) + limits.footprint.radius_m + limits.margin_m
    )
    near = _near(np.ascontiguousarray(points), outlook.state, limits.footprint, reach_m + _STEP_M, math.inf)
    inside_margin = bool((near[:, 2] < limits.margin_m + _STEP_M / 2).any())
    if last_resort is not None:
        room_m = ESCAPE_SHARE * limits.margin_m
        near = np.vstack(
            [near, _near(np.ascontiguousarray(last_resort), outlook.state, limits.footprint, reach_m, room_m)]
        )
    times_s = float(outlook.lead_s), float(outlook.hold_s), float(outlook.standing_s)
    return Hazards(near, np.ascontiguousarray(people), outlook.state, *times_s, inside_margin)


def braking(outlook: Outlook, limits: Limits) -> tuple[float, float]:
    """The next command of the hardest stop that stays on the present arc.

    It starts from the lower of the measured and the commanded speed, or spinning wheels would make it speed up.
    """
    speed, yaw_rate = min(
        outlook.state[3:], outlook.commanded, key=lambda velocity: (abs(velocity[0]), abs(velocity[1]))
    )
    braking_s = max(abs(speed) / limits.accel_mps2, abs(yaw_rate) / limits.yaw_accel_radps2)
    left = max(1.0 - outlook.period_s / braking_s, 0.0) if braking_s else 0.0
    speed = min(max(speed * left, -limits.reverse_mps), limits.speed_mps)
    return speed, steerable_radps(limits, speed, yaw_rate * left)


def least_harm(outlook: Outlook, limits: Limits, hazards: Hazards) -> tuple[float, float]:
    """Full braking. If something has stepped in the way of that too, it steers to keep the most room."""
    speed, yaw_rate = braking(outlook, limits)
    if intrusion_m(hazards, limits, speed, yaw_rate, 0.0) == 0.0:
        return speed, yaw_rate
    step = limits.yaw_accel_radps2 * outlook.period_s
    swerves = (steerable_radps(limits, speed, yaw_rate + share * step) for share in (0.0, -0.5, 0.5, -1.0, 1.0))
    options = [(speed, swerve) for swerve in swerves]
    if intrusion_m(hazards._replace(people=hazards.people[:0]), limits, speed, yaw_rate, 0.0) > 0.0:
        options.append((0.0, 0.0))  # Unlike a step of braking, it does no harm by standing.
    # A swerve has to win a centimetre for each rad/s.
    return min(
        options,
        key=lambda each: intrusion_m(hazards, limits, each[0], each[1], math.inf) + 0.01 * abs(each[1] - yaw_rate),
    )


@kernel
def _near(points: Floats, state: State, footprint: Footprint, reach_m: float, room_m: float) -> Floats:
    near, count = np.empty((len(points), 3)), 0
    cos, sin = math.cos(state[2]), math.sin(state[2])
    for n in range(len(points)):
        dx, dy = points[n, 0] - state[0], points[n, 1] - state[1]
        if dx * dx + dy * dy < reach_m**2:
            near[count, 0], near[count, 1] = points[n, 0], points[n, 1]
            near[count, 2] = min(gap_m(footprint, dx, dy, cos, sin, room_m) - _SLACK_M, room_m)
            count += 1
    return near[:count]


@kernel
def intrusion_m(hazards: Hazards, limits: Limits, speed: float, yaw_rate: float, give_up_m: float) -> float:
    """How far into the margin the robot gets if it obeys a command and then stops; 0 if not at all.

    Either the next command comes and brakes, or none does: then this one stands until the base times out, and the base
    may stop along its arc, or slow its speed and its turn each by itself. The search ends early past `give_up_m`.
    """
    worst_m = 0.0
    for case in range(3 if len(hazards.points) else 1):
        if worst_m <= give_up_m:
            worst_m = max(worst_m, _sweep_m(hazards, limits, speed, yaw_rate, case > 0, case < 2, give_up_m))
    return worst_m


@inner_kernel
def _sweep_m(
    hazards: Hazards, limits: Limits, speed: float, yaw_rate: float, stands: bool, on_arc: bool, give_up_m: float
) -> float:
    state, hold_s = hazards.state, hazards.standing_s if stands else hazards.hold_s
    widest_margin_m = limits.margin_m + _MARGIN_PER_MPS * max(abs(state[3]), abs(speed))
    worst_m = elapsed_s = spare_m = 0.0
    while worst_m <= give_up_m:
        holding = elapsed_s < hold_s - 1e-9
        turning_radps = max(abs(state[4]), abs(yaw_rate) * holding)
        fastest_mps = max(abs(state[3]), abs(speed) * holding) + limits.footprint.radius_m * turning_radps
        if fastest_mps < 1e-6:
            break
        step_s = min(_STEP_M / fastest_mps, _STEP_S, hold_s - elapsed_s if holding else np.inf)
        if not on_arc:
            v = towards(state[3], speed * holding, limits.accel_mps2 * step_s)
            w = towards(state[4], yaw_rate * holding, limits.yaw_accel_radps2 * step_s)
        elif holding:  # A livelier base than was stated speeds up at once, but slows only at its limit.
            v = towards(state[3], speed, limits.accel_mps2 * (hazards.hold_s if abs(speed) > abs(state[3]) else step_s))
            w = towards(state[4], yaw_rate, 2.0 * limits.yaw_accel_radps2 * step_s)
        else:
            braking_s = max(abs(state[3]) / limits.accel_mps2, abs(state[4]) / limits.yaw_accel_radps2)
            left = max(1.0 - step_s / braking_s, 0.0)
            v, w = state[3] * left, state[4] * left
        w = steerable_radps(limits, v, w)
        moved = advance(state, v if abs(v) > abs(state[3]) else (v + state[3]) / 2, (w + state[4]) / 2, step_s)
        state = (moved[0], moved[1], moved[2], v, w)
        elapsed_s += step_s
        spare_m -= fastest_mps * step_s
        if spare_m <= 0.0:  # No part of the robot moves faster than that, so until now no point could matter.
            into_m, least_m = _into_points_m(hazards, limits, state)
            worst_m, spare_m = max(worst_m, into_m), least_m - widest_margin_m
        if not stands:
            worst_m = max(worst_m, _into_people_m(hazards.people, limits.footprint, state, hazards.lead_s + elapsed_s))
    return worst_m


@inner_kernel
def _into_points_m(hazards: Hazards, limits: Limits, state: State) -> tuple[float, float]:
    """And the least gap."""
    points, worst_m, least_m = hazards.points, 0.0, np.inf
    cos, sin = math.cos(state[2]), math.sin(state[2])
    margin_m = limits.margin_m + _MARGIN_PER_MPS * abs(state[3])
    if hazards.inside_margin and abs(state[3]) <= _ESCAPE_MPS:
        margin_m = ESCAPE_SHARE * limits.margin_m
    for n in range(len(points)):
        own_m = gap_m(limits.footprint, points[n, 0] - state[0], points[n, 1] - state[1], cos, sin, margin_m)
        worst_m, least_m = max(worst_m, min(margin_m, points[n, 2]) - own_m), min(least_m, own_m)
    return worst_m, least_m


@inner_kernel
def _into_people_m(people: Floats, footprint: Footprint, state: State, from_now_s: float) -> float:
    worst_m = 0.0
    if len(people) and abs(state[3]) > STILL_MPS:
        cos, sin = math.cos(state[2]), math.sin(state[2])
        room_m = PERSON_RADIUS_M + _PERSON_ROOM_M + _PERSON_SWERVE_MPS * from_now_s
        middle_m = (footprint.front_m - footprint.rear_m) / 2
        trailing_m = min(middle_m, 0.0) if state[3] > 0.0 else max(middle_m, 0.0)
        for n in range(len(people)):
            for ahead_s in (from_now_s, _PERSON_STOPS_SHARE * from_now_s):
                dx = people[n, 0] + people[n, 2] * ahead_s - state[0]
                dy = people[n, 1] + people[n, 3] * ahead_s - state[1]
                leaving = (dx * cos + dy * sin - trailing_m) * math.copysign(1.0, state[3]) < -_ABREAST_M
                own_m = PERSON_RADIUS_M if leaving else room_m
                worst_m = max(worst_m, own_m - gap_m(footprint, dx, dy, cos, sin, own_m))
    return worst_m
