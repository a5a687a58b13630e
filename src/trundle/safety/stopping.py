"""The one check, which the controller plans within and the guard enforces.

After a command the robot can stop, on ground that is known to be free, before anything that moves can get there.
"""

import math
from typing import NamedTuple

import numpy as np

from trundle.arrays import Floats
from trundle.jit import inner_kernel, kernel
from trundle.robot import reasons
from trundle.robot.chassis import Limits
from trundle.robot.delay import Outlook
from trundle.robot.footprint import Footprint, gap_m
from trundle.robot.kinematics import STILL_MPS, State, advance, steerable_radps, towards
from trundle.safety.risks import CLOSE_M, CLOSE_MPS, CREEP_MPS, RADIUS_M, SPREAD_MPS, VX, VY, Risks, X, Y

ESCAPE_SHARE, _ESCAPE_MPS = 0.5, 0.5
"""A robot that is inside its margin cannot turn away without first coming closer. Slowly, it may use this share."""
_STEP_M, _STEP_S = 0.02, 0.05  # Under any useful margin, so that nothing slips between two steps.
_MARGIN_PER_MPS = 0.01  # For 10 ms of error in a stamp.
_SLACK_M = 1e-4  # For rounding, so that driving along a wall, or just as braking would, is not coming nearer.
_UNKNOWN_ROOM_M = 0.05  # From a cell's middle to its edge.
_STOPS_SHARE = 0.4  # Of the way that a mover would have gone, if it stops instead.
_ABREAST_M = 0.1  # Whoever is farther behind the robot's middle can be left to mind the robot, and gets half the room.
_RUN_ON_S = (0.0, 0.4, 0.8, 1.4)  # Until the body is across a walker's line. After longer, they could be anywhere.
_LEAST_SPREAD_SHARE = 0.3  # A closer shave is no better than standing.
_TRAFFIC_MPS = 7.5  # In the way of anything faster, it is better than standing.
_SWERVE_SHARE = 0.6  # Of the sharpest turn, for getting out of someone's way.
_MOST_ROOM_M, _ABOVE_MPS = 2, 3
_BISECTIONS = 5
_BRAKES, _TIMES_OUT, _TIMES_OUT_APART, _AMONG_MOVERS = range(4)


class Hazards(NamedTuple):
    """The risks that are near enough to matter, and the timing of the command to be checked."""

    points: Floats
    """(N, 4): x, y, the most room that is asked of each, and the speed above which it counts."""
    movers: Floats
    possible: Floats
    """Movers that count only against a command above the creeping speed."""
    state: State
    lead_s: float
    period_s: float
    hold_s: float
    standing_s: float
    inside_margin: bool


def hazards_for(
    outlook: Outlook, limits: Limits, risks: Risks, fastest: tuple[float, float], last_resort: Floats | None = None
) -> Hazards:
    """`fastest` bounds the speed and yaw rate of the commands that will be checked.

    The points of `last_resort` get only the room of an escape, so they count just where the risks have missed them.
    """
    speed, yaw_rate = max(abs(outlook.state[3]), fastest[0]), max(abs(outlook.state[4]), fastest[1])
    braking_s = max(speed / limits.accel_mps2, yaw_rate / limits.yaw_accel_radps2)
    reach_m = speed * (outlook.standing_s + braking_s / 2 + 2 * _MARGIN_PER_MPS) + limits.footprint.radius_m + _STEP_M
    reach_m += _RUN_ON_S[-1] * max(speed, limits.speed_mps) * bool(len(risks.movers))
    reach_m += max(limits.speed_mps**2 - speed**2, 0.0) / (2 * limits.accel_mps2) * bool(len(risks.movers))

    def near(points: Floats, room_m: float, above_mps: float = 0.0) -> Floats:
        within_m = reach_m + (room_m if above_mps else limits.margin_m)
        return _near(np.ascontiguousarray(points), outlook.state, limits.footprint, within_m, room_m, above_mps)

    parts = [solid := near(risks.solid, math.inf), near(risks.unknown, _UNKNOWN_ROOM_M)]
    parts += [near(risks.tall, CLOSE_M, CLOSE_MPS)] if speed > CLOSE_MPS else []
    parts += [] if last_resort is None else [near(last_resort, ESCAPE_SHARE * limits.margin_m)]
    inside_margin = bool((solid[:, _MOST_ROOM_M] < limits.margin_m + _STEP_M / 2).any())
    times_s = float(outlook.lead_s), float(outlook.period_s), float(outlook.hold_s), float(outlook.standing_s)
    possible = np.vstack([risks.veering, risks.hidden])
    return Hazards(
        np.vstack(parts), np.ascontiguousarray(risks.movers), possible, outlook.state, *times_s, inside_margin
    )


def by_reason(risks: Risks) -> dict[str, Risks]:
    """Those that ask only for a lower speed, and no way round, each under the reason that is given for it."""
    return {
        reasons.UNSEEN_GROUND: Risks(unknown=risks.unknown),
        reasons.SOMEONE_COMING: Risks(veering=risks.veering),
        reasons.BLIND_CORNER: Risks(hidden=risks.hidden),
        reasons.PASSING_CLOSE: Risks(tall=risks.tall),
    }


def reason_against(outlook: Outlook, limits: Limits, risks: Risks, speed: float, yaw_rate: float) -> str:
    """For a command that fails the check."""
    for reason, some in ((reasons.OBSTACLE, Risks(risks.solid, movers=risks.movers)), *by_reason(risks).items()):
        if intrusion_m(hazards_for(outlook, limits, some, (abs(speed), abs(yaw_rate))), limits, speed, yaw_rate, 0.0):
            return reason
    return reasons.OBSTACLE


def passing_speeds_mps(outlook: Outlook, limits: Limits, risks: Risks, stations: Floats) -> Floats:
    """The top speed that the check would pass at each station ahead: x, y, yaw, curvature, and the time until then."""
    reach_m = stations[-1, 4] * limits.speed_mps + limits.speed_mps * (1.0 + limits.speed_mps / limits.accel_mps2)
    places = ((risks.unknown, 0.0, 0.0), (risks.tall, CLOSE_M, CLOSE_MPS))
    points = [
        _near(np.ascontiguousarray(each), outlook.state, limits.footprint, reach_m, *room) for each, *room in places
    ]
    hazards = hazards_for(outlook, limits, Risks(veering=risks.veering, hidden=risks.hidden), (0.0, 0.0))
    return _passing_speeds(hazards._replace(points=np.vstack(points)), limits, stations)


def braking(outlook: Outlook, limits: Limits) -> tuple[float, float]:
    """The next command of the hardest stop that stays on the present arc.

    It starts from the lower of the measured and the commanded speed, or spinning wheels would make it speed up.
    """
    speed, yaw_rate = min(
        outlook.state[3:], outlook.commanded, key=lambda velocity: (abs(velocity[0]), abs(velocity[1]))
    )
    speed, yaw_rate = _braked(
        limits._replace(accel_mps2=float(outlook.stated_accel_mps2)), speed, yaw_rate, outlook.period_s
    )
    speed = min(max(speed, -limits.reverse_mps), limits.speed_mps)
    return speed, steerable_radps(limits, speed, yaw_rate)


def least_harm(outlook: Outlook, limits: Limits, hazards: Hazards) -> tuple[float, float]:
    """Full braking. If something fixed is in the way of that too, it steers to keep the most room.

    It does not swerve for a mover: a new track's heading is a guess, and a turning body reaches farther ahead.
    """
    speed, yaw_rate = braking(outlook, limits)
    none = hazards.movers[:0]
    hazards = hazards._replace(points=hazards.points[hazards.points[:, _ABOVE_MPS] == 0.0], movers=none, possible=none)
    if intrusion_m(hazards, limits, speed, yaw_rate, 0.0) == 0.0:
        return speed, yaw_rate
    step = limits.yaw_accel_radps2 * outlook.period_s
    swerves = (steerable_radps(limits, speed, yaw_rate + share * step) for share in (0.0, -0.5, 0.5, -1.0, 1.0))
    # Unlike a step of braking, a full stop does no harm by standing. A swerve has to win a centimetre for each rad/s.
    return min(
        [*((speed, swerve) for swerve in swerves), (0.0, 0.0)],
        key=lambda each: intrusion_m(hazards, limits, each[0], each[1], math.inf) + 0.01 * abs(each[1] - yaw_rate),
    )


@inner_kernel
def _braked(limits: Limits, speed: float, yaw_rate: float, step_s: float) -> tuple[float, float]:
    braking_s = max(abs(speed) / limits.accel_mps2, abs(yaw_rate) / limits.yaw_accel_radps2, 1e-9)
    left = max(1.0 - step_s / braking_s, 0.0)
    return speed * left, yaw_rate * left


@kernel
def _near(
    points: Floats, state: State, footprint: Footprint, reach_m: float, room_m: float, above_mps: float
) -> Floats:
    """What counts at any speed is asked for no more room than it has now, so that the robot can get away from it."""
    near, count = np.empty((len(points), 4)), 0
    cos, sin = math.cos(state[2]), math.sin(state[2])
    for n in range(len(points)):
        dx, dy = points[n, 0] - state[0], points[n, 1] - state[1]
        if dx * dx + dy * dy < reach_m**2:
            near[count, 0], near[count, 1], near[count, _ABOVE_MPS] = points[n, 0], points[n, 1], above_mps
            own_m = room_m if above_mps else gap_m(footprint, dx, dy, cos, sin, room_m) - _SLACK_M
            near[count, _MOST_ROOM_M] = min(own_m, room_m)
            count += 1
    return near[:count]


@kernel
def _passing_speeds(hazards: Hazards, limits: Limits, stations: Floats) -> Floats:
    speeds_mps, possible = np.full(len(stations), np.inf), hazards.possible.copy()
    for k in range(len(stations) if len(possible) + len(hazards.points) else 0):
        x, y, yaw, curvature, then_s = stations[k]
        for n in range(len(possible)):
            possible[n, X] = hazards.possible[n, X] + then_s * possible[n, VX]
            possible[n, Y] = hazards.possible[n, Y] + then_s * possible[n, VY]
        passes, fails, speed = 0.0, limits.speed_mps, limits.speed_mps
        for _ in range(_BISECTIONS + 1):
            state = (x, y, yaw, speed, steerable_radps(limits, speed, speed * curvature))
            times_s = hazards.lead_s, hazards.period_s, hazards.hold_s, hazards.standing_s
            there = Hazards(hazards.points, hazards.movers, possible, state, *times_s, False)
            if intrusion_m(there, limits, speed, state[4], 0.0) > 0.0:
                fails = speed
            elif speed == limits.speed_mps:
                passes = np.inf
                break
            else:
                passes = speed
            speed = (passes + fails) / 2
        speeds_mps[k] = passes
    return speeds_mps


@kernel
def intrusion_m(hazards: Hazards, limits: Limits, speed: float, yaw_rate: float, give_up_m: float) -> float:
    """How far into the margin the robot gets if it obeys a command and then stops; 0 if not at all.

    Either the next command comes and brakes, or none does: then this one stands until the base times out, and the base
    may stop along its arc, or slow its speed and its turn each by itself. Where braking at once would leave it in the
    way of a mover, it is enough that it can drive on past, or away, and stop. The search ends early past `give_up_m`.
    """
    worst_m = _sweep_m(hazards, limits, speed, yaw_rate, _BRAKES, 0.0, 0.0, give_up_m)
    for case in (_TIMES_OUT, _TIMES_OUT_APART):
        if worst_m <= give_up_m and len(hazards.points):
            worst_m = max(worst_m, _sweep_m(hazards, limits, speed, yaw_rate, case, 0.0, 0.0, give_up_m))
    least_m = np.inf if len(hazards.movers) and worst_m <= give_up_m else 0.0
    turns_radps = 0.0, yaw_rate, -_SWERVE_SHARE * limits.yaw_rate_radps, _SWERVE_SHARE * limits.yaw_rate_radps
    for run_on_s in _RUN_ON_S:
        for turn in range(len(turns_radps) if run_on_s else 1):
            if least_m > worst_m and (yaw_rate or turn != 1):
                then_radps, enough_m = turns_radps[turn], min(give_up_m, least_m)
                into_m = _sweep_m(hazards, limits, speed, yaw_rate, _AMONG_MOVERS, run_on_s, then_radps, enough_m)
                least_m = min(least_m, into_m)
    return max(worst_m, least_m)


@kernel
def _sweep_m(
    hazards: Hazards,
    limits: Limits,
    speed: float,
    yaw_rate: float,
    case: int,
    run_on_s: float,
    then_radps: float,
    give_up_m: float,
) -> float:
    stands, on_arc = case in (_TIMES_OUT, _TIMES_OUT_APART), case != _TIMES_OUT_APART
    state, hold_s = hazards.state, hazards.standing_s if stands else hazards.hold_s + run_on_s
    widest_margin_m = limits.margin_m + _MARGIN_PER_MPS * max(abs(state[3]), abs(speed))
    movers = hazards.movers if case == _AMONG_MOVERS else hazards.possible
    meets = case == _AMONG_MOVERS or (case == _BRAKES and abs(speed) > CREEP_MPS)
    first_mps, top_mps = speed, max(limits.speed_mps, speed) if speed > 0.0 else min(-limits.reverse_mps, speed)
    gain_mps2 = min(max(abs(speed) - abs(state[3]), 0.0) / hazards.period_s, limits.accel_mps2)
    first_radps, worst_m, elapsed_s = yaw_rate, 0.0, 0.0
    spare_m = np.inf if case == _AMONG_MOVERS and not run_on_s else 0.0  # That way has been checked for points.
    while worst_m <= give_up_m:
        holding = elapsed_s < hold_s - 1e-9
        if run_on_s and elapsed_s >= hazards.period_s:
            speed = towards(first_mps, top_mps, gain_mps2 * elapsed_s)
            yaw_rate = towards(first_radps, then_radps, limits.yaw_accel_radps2 * (elapsed_s - hazards.period_s))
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
            v, w = _braked(limits, state[3], state[4], step_s)
        w = steerable_radps(limits, v, w)
        moved = advance(state, v if abs(v) > abs(state[3]) else (v + state[3]) / 2, (w + state[4]) / 2, step_s)
        state = (moved[0], moved[1], moved[2], v, w)
        elapsed_s += step_s
        spare_m -= fastest_mps * step_s
        if spare_m <= 0.0:  # No part of the robot moves faster than that, so until now no point could matter.
            into_m, least_m = _into_points_m(hazards, limits, state, 0.0 if stands else abs(speed))
            worst_m, spare_m = max(worst_m, into_m), least_m - widest_margin_m
        if meets:
            braked = _braked_for(limits, hazards.state, elapsed_s)
            into_m = _into_movers_m(movers, limits.footprint, state, braked, hazards.lead_s + elapsed_s, case)
            worst_m = max(worst_m, into_m)
    return worst_m


@inner_kernel
def _into_points_m(hazards: Hazards, limits: Limits, state: State, commanded_mps: float) -> tuple[float, float]:
    """And the least gap, less any room that is asked beyond the margin."""
    points, worst_m, least_m = hazards.points, 0.0, np.inf
    cos, sin = math.cos(state[2]), math.sin(state[2])
    margin_m = limits.margin_m + _MARGIN_PER_MPS * abs(state[3])
    if hazards.inside_margin and abs(state[3]) <= _ESCAPE_MPS:
        margin_m = ESCAPE_SHARE * limits.margin_m
    for n in range(len(points)):
        dx, dy, room_m = points[n, 0] - state[0], points[n, 1] - state[1], points[n, _MOST_ROOM_M]
        if not points[n, _ABOVE_MPS]:
            own_m = gap_m(limits.footprint, dx, dy, cos, sin, margin_m)
            worst_m, least_m = max(worst_m, min(margin_m, room_m) - own_m), min(least_m, own_m)
        elif commanded_mps > points[n, _ABOVE_MPS]:
            own_m = gap_m(limits.footprint, dx, dy, cos, sin, room_m)
            worst_m = max(worst_m, (room_m - own_m) * (abs(state[3]) > points[n, _ABOVE_MPS]))
            least_m = min(least_m, own_m - room_m + limits.margin_m)
    return worst_m, least_m


@inner_kernel
def _braked_for(limits: Limits, state: State, elapsed_s: float) -> State:
    stop_s = min(max(abs(state[3]) / limits.accel_mps2, abs(state[4]) / limits.yaw_accel_radps2), elapsed_s)
    return advance(state, *_braked(limits, state[3], state[4], stop_s / 2), stop_s)


@inner_kernel
def _into_movers_m(
    movers: Floats, footprint: Footprint, state: State, braked: State, from_now_s: float, case: int
) -> float:
    """Where braking at once would leave a track less room than is asked, a move that misses it need leave no more.

    Otherwise the robot would freeze in the way of whoever walks at it.
    """
    worst_m = 0.0
    if len(movers) and abs(state[3]) + footprint.radius_m * abs(state[4]) > STILL_MPS:
        cos, sin = math.cos(state[2]), math.sin(state[2])
        middle_m = (footprint.front_m - footprint.rear_m) / 2
        trailing_m = min(middle_m, 0.0) if state[3] > 0.0 else max(middle_m, 0.0)
        for n in range(len(movers)):
            for ahead_s in (from_now_s, _STOPS_SHARE * from_now_s):
                x, y = movers[n, X] + movers[n, VX] * ahead_s, movers[n, Y] + movers[n, VY] * ahead_s
                dx, dy = x - state[0], y - state[1]
                leaving = (dx * cos + dy * sin - trailing_m) * math.copysign(1.0, state[3]) < -_ABREAST_M
                leaving &= abs(state[3]) > STILL_MPS  # On the spot, every corner leads.
                spread_m = movers[n, SPREAD_MPS] * from_now_s
                room_m = movers[n, RADIUS_M] + spread_m * (0.5 if leaving else 1.0)
                own_m = gap_m(footprint, dx, dy, cos, sin, room_m)
                if own_m < room_m and case == _AMONG_MOVERS:
                    else_m = gap_m(
                        footprint, x - braked[0], y - braked[1], math.cos(braked[2]), math.sin(braked[2]), room_m
                    )
                    is_slow = movers[n, VX] ** 2 + movers[n, VY] ** 2 < _TRAFFIC_MPS**2
                    least_m = movers[n, RADIUS_M] + _LEAST_SPREAD_SHARE * spread_m if is_slow else -np.inf
                    room_m = min(room_m, max(else_m - _SLACK_M, least_m))
                worst_m = max(worst_m, room_m - own_m)
    return worst_m
