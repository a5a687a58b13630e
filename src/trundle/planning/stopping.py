"""The rule that every command obeys: after it, the robot can still stop without touching anything."""

import math
from typing import NamedTuple

import numpy as np

from trundle.arrays import Floats
from trundle.jit import inner_kernel, kernel
from trundle.planning.footprint import State, advance, gap_to, towards
from trundle.planning.latency import Outlook
from trundle.planning.robot import Limits

PERSON_RADIUS_M = 0.25
_STEP_M = 0.02
_MARGIN_PER_MPS = 0.01
_SLACK_M = 1e-4
ESCAPE_SHARE, _ESCAPE_MPS = 0.5, 0.5
_PERSON_ROOM_M, _PERSON_SWERVE_MPS = 0.05, 0.35
_CREEP_MPS = 0.05


class Hazards(NamedTuple):
    """What is near enough to matter, and the timing of the command to be checked."""

    points: Floats
    """(N, 3): x, y and the gap that the point has now."""
    people: Floats
    """(M, 4): x, y and velocity, now."""
    state: State
    lead_s: float
    hold_s: float
    standing_s: float
    inside_margin: bool


def stopping_distance_m(speed_mps: float, reaction_s: float, accel_mps2: float) -> float:
    return abs(speed_mps) * reaction_s + speed_mps**2 / (2 * accel_mps2)


def stoppable_speed_mps(distance_m: float, reaction_s: float, accel_mps2: float) -> float:
    return accel_mps2 * (math.sqrt(reaction_s**2 + 2 * max(distance_m, 0.0) / accel_mps2) - reaction_s)


def hazards_for(
    outlook: Outlook, limits: Limits, points: Floats, people: Floats, fastest: tuple[float, float]
) -> Hazards:
    """`fastest` bounds the speed and yaw rate of the commands that will be checked."""
    speed, yaw_rate = max(abs(outlook.state[3]), fastest[0]), max(abs(outlook.state[4]), fastest[1])
    braking_s = max(speed / limits.accel_mps2, yaw_rate / limits.yaw_accel_radps2)
    reach_m = speed * (outlook.standing_s + braking_s / 2) + math.hypot(limits.half_length_m, limits.half_width_m) + 0.2
    near = _near(np.ascontiguousarray(points), outlook.state, limits, reach_m + limits.margin_m)
    return Hazards(
        near,
        np.ascontiguousarray(people),
        outlook.state,
        float(outlook.lead_s),
        float(outlook.hold_s),
        float(outlook.standing_s),
        bool((near[:, 2] < limits.margin_m + 0.01).any()),
    )


@kernel
def _near(points: Floats, state: State, limits: Limits, reach_m: float) -> Floats:
    near, count = np.empty((len(points), 3)), 0
    cos, sin = math.cos(state[2]), math.sin(state[2])
    for n in range(len(points)):
        dx, dy = points[n, 0] - state[0], points[n, 1] - state[1]
        if dx * dx + dy * dy < reach_m**2:
            near[count, 0], near[count, 1], near[count, 2] = (
                points[n, 0],
                points[n, 1],
                gap_to(limits, dx, dy, cos, sin),
            )
            count += 1
    return near[:count]


@inner_kernel
def intrusion_m(hazards: Hazards, limits: Limits, speed: float, yaw_rate: float, give_up_m: float) -> float:
    """How far into the margin the robot gets if it obeys a command and then brakes along its arc; 0 if not at all.

    A robot that is inside its margin already may creep out using half of it. The search ends early past `give_up_m`.
    """
    worst_m = _along_m(hazards, limits, speed, yaw_rate, hazards.hold_s, True, give_up_m)
    return max(worst_m, _along_m(hazards, limits, speed, yaw_rate, hazards.standing_s, False, give_up_m))


@inner_kernel
def _along_m(
    hazards: Hazards, limits: Limits, speed: float, yaw_rate: float, hold_s: float, people: bool, give_up_m: float
) -> float:
    state, worst_m = hazards.state, 0.0
    radius_m = math.hypot(limits.half_length_m, limits.half_width_m)
    widest_margin_m = limits.margin_m + _MARGIN_PER_MPS * max(abs(state[3]), abs(speed))
    elapsed_s = spare_m = 0.0
    while worst_m <= give_up_m:
        holding = elapsed_s < hold_s - 1e-9
        fastest_mps = max(abs(state[3]), abs(speed) * holding) + radius_m * max(abs(state[4]), abs(yaw_rate) * holding)
        if fastest_mps < 1e-6:
            break
        step_s = min(_STEP_M / fastest_mps, 0.05)
        if holding:
            step_s = min(step_s, hold_s - elapsed_s)
            # The worse of the two ways a base can answer: it speeds up at once, but slows only at its limit.
            v = towards(state[3], speed, limits.accel_mps2 * (hold_s if abs(speed) > abs(state[3]) else step_s))
            w = towards(state[4], yaw_rate, 2.0 * limits.yaw_accel_radps2 * step_s)
        else:
            braking_s = max(abs(state[3]) / limits.accel_mps2, abs(state[4]) / limits.yaw_accel_radps2)
            left = max(1.0 - step_s / braking_s, 0.0)
            v, w = state[3] * left, state[4] * left
        moved = advance(state, v if abs(v) > abs(state[3]) else (v + state[3]) / 2, (w + state[4]) / 2, step_s)
        state = (moved[0], moved[1], moved[2], v, w)
        elapsed_s += step_s
        spare_m -= fastest_mps * step_s
        if spare_m <= 0.0:  # No part of the robot moves faster than that, so until now no point could matter.
            into_m, gap_m = _into_points_m(hazards, limits, state)
            worst_m, spare_m = max(worst_m, into_m), gap_m - widest_margin_m
        if people:
            worst_m = max(worst_m, _into_people_m(hazards.people, limits, state, hazards.lead_s + elapsed_s))
    return worst_m


@inner_kernel
def _into_points_m(hazards: Hazards, limits: Limits, state: State) -> tuple[float, float]:
    """And the least gap."""
    points, worst_m, least_m = hazards.points, 0.0, np.inf
    cos, sin = math.cos(state[2]), math.sin(state[2])
    margin_m = limits.margin_m + _MARGIN_PER_MPS * abs(state[3])
    if hazards.inside_margin and abs(state[3]) <= _ESCAPE_MPS:  # It cannot turn away without first coming closer.
        margin_m = ESCAPE_SHARE * limits.margin_m
    for n in range(len(points)):
        gap_m = gap_to(limits, points[n, 0] - state[0], points[n, 1] - state[1], cos, sin)
        worst_m, least_m = max(worst_m, min(margin_m, points[n, 2] - _SLACK_M) - gap_m), min(least_m, gap_m)
    return worst_m, least_m


@inner_kernel
def _into_people_m(people: Floats, limits: Limits, state: State, from_now_s: float) -> float:
    worst_m = 0.0
    if len(people) and abs(state[3]) > _CREEP_MPS:
        cos, sin = math.cos(state[2]), math.sin(state[2])
        room_m = PERSON_RADIUS_M + _PERSON_ROOM_M + _PERSON_SWERVE_MPS * from_now_s
        for n in range(len(people)):
            for ahead_s in (from_now_s, 0.4 * from_now_s):  # They may walk on, or stop.
                dx = people[n, 0] + people[n, 2] * ahead_s - state[0]
                dy = people[n, 1] + people[n, 3] * ahead_s - state[1]
                # Driving away from someone is always allowed.
                if (dx * cos + dy * sin) * math.copysign(1.0, state[3]) > -0.1:
                    worst_m = max(worst_m, room_m - gap_to(limits, dx, dy, cos, sin))
    return worst_m
