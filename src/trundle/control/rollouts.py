"""The futures that DWA chooses among. Each makes one manoeuvre, within the robot's limits, then pursues the path."""

import math
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from trundle.arrays import Floats
from trundle.geometry.plane import norm
from trundle.jit import inner_kernel, kernel
from trundle.perception.costmap import COMFORT_M, Costmap, footprint_gap_m, nearest_to
from trundle.planning.grid_planner import SPACING_M
from trundle.planning.plan import Path
from trundle.planning.pursuit import carrot, nearest_ahead, wrapped
from trundle.robot.chassis import Limits
from trundle.robot.kinematics import State, advance, eased, sharpest_radps, steerable_radps, towards
from trundle.safety.stopping import ESCAPE_SHARE

STEP_S, STEPS = 0.1, 28  # Long enough to step round someone, and no longer than they can be predicted well.

# The columns of a manoeuvre. Speeds are shares of the limit and turns of the sharpest; vigour is 0 in ordinary
# driving and 1 at the base's limits.
SPEED, TURN, TURN_S, DURATION_S, THEN_SPEED, LOOK_S, VIGOUR = range(7)
# The columns of a rollout: the state; the gap to obstacles; the time still needed; whether it has run into something;
# and the speed that it is making for.
X, Y, YAW, V, W, GAP, TO_GO_S, BLOCKED, AIM_MPS = range(9)
# The columns of a guide after x and y.
REMAINING_M, GUIDE_SPEED = 2, 3

_BRAKING_SHARE = 0.7  # Of ordinary braking. The rest makes up for the lag of its onset.
_LEAD_S = 0.3  # A speed is asked for this early, for that lag.
_ARRIVED_M, _CLOSING_HZ = 0.04, 1.8  # The last of a stop is made in proportion to the distance left.
LEAST_MPS = 0.3  # For any bend, and for the value of time while the robot is told to stop.
_TURNING_HZ = 2.0  # How briskly the robot turns towards its path when it is too slow for pursuit to do that.
_STRAIGHT_RAD = 0.012  # Less than this off is localization's noise, and no reason to steer.
_FACING_SLACK_RAD = 0.3  # So little off costs no time, since it is made up on the way.
_FACING_RAD = 1.35  # Farther off than this, a base that can turn on the spot does only that.


@dataclass(frozen=True, eq=False)
class Rollouts:
    """Each is (manoeuvres, STEPS), a step being STEP_S. The first step's velocity would be the command."""

    table: Floats

    @property
    def xy(self) -> Floats:
        return self.table[:, :, X : Y + 1]

    @property
    def yaw(self) -> Floats:
        return self.table[:, :, YAW]

    @property
    def speed(self) -> Floats:
        return self.table[:, :, V]

    @property
    def yaw_rate(self) -> Floats:
        return self.table[:, :, W]

    @property
    def gap_m(self) -> Floats:
        return self.table[:, :, GAP]


class Start(NamedTuple):
    state: State
    accel_mps2: float
    period_s: float


class _Guide(NamedTuple):
    rows: Floats
    gear: float
    top_mps: float
    look_m: float
    look_share: float


@cache
def manoeuvres(among_people: bool, may_reverse: bool, vigour: float) -> Floats:
    """The first pursues the path at the limit, in the usual way."""
    looks_s = (0.6, 0.3, 1.0)
    rows = [(0.0, 0.0, 0.0, 0.0, share, look_s) for share in (1.0, 0.8, 0.6, 0.4, 0.2, 0.0) for look_s in looks_s]
    speeds = [1.0, 0.7, 0.35, 0.0] + [-1.0] * may_reverse
    turns = (0.0, -1.0, -0.5, -0.25, -0.1, 0.1, 0.25, 0.5, 1.0)
    timings = [(0.3, 0.3), (0.7, 0.7), (0.6, 1.4)] + ([(0.6, 2.8), (1.1, 2.0)] if among_people else [])
    rows += [
        (v, w, *timing, max(v, 0.5) if among_people or v > 0 else 1.0, looks_s[0])
        for v in speeds
        for w in turns
        for timing in timings
    ]
    return np.column_stack([rows, np.full(len(rows), vigour)])


def roll_out(moves: Floats, start: Start, path: Path, costmap: Costmap, limits: Limits) -> Rollouts:
    gear, top_mps = (-1.0, limits.reverse_mps) if path.backwards else (1.0, limits.speed_mps)
    look_m, look_share = (0.0, 0.5) if path.exact else (0.5 * limits.turn_radius_m, 1.0)
    points = path.points
    if not path.stops_for:  # No rollout may reach the end of a path that runs on, and turn back for it.
        count = math.ceil(STEPS * STEP_S * top_mps / 2 / SPACING_M)
        points = np.vstack([points, points[-1] + np.arange(1, count + 1)[:, None] * (points[-1] - points[-2])])
    guide = _Guide(_speeds_along(points, limits, top_mps, bool(path.stops_for)), gear, top_mps, look_m, look_share)
    return Rollouts(_roll_all(moves, start, guide, costmap, limits))


@kernel
def _speeds_along(path: Floats, limits: Limits, top_mps: float, stops: bool) -> Floats:
    """Adds to a path the distance left, and a speed from which its bends and its end can be made."""
    guide = np.zeros((len(path), 4))
    for n in range(len(path) - 1, -1, -1):
        guide[n, X], guide[n, Y] = path[n, 0], path[n, 1]
        if n == len(path) - 1:
            guide[n, GUIDE_SPEED] = 0.0 if stops else top_mps
            continue
        step_m = norm(path[n + 1, 0] - path[n, 0], path[n + 1, 1] - path[n, 1])
        guide[n, REMAINING_M] = guide[n + 1, REMAINING_M] + step_m
        speed = math.sqrt(guide[n + 1, GUIDE_SPEED] ** 2 + 2 * _BRAKING_SHARE * limits.comfort_accel_mps2 * step_m)
        if 4 <= n < len(path) - 4:
            before = math.atan2(path[n, 1] - path[n - 4, 1], path[n, 0] - path[n - 4, 0])
            after = math.atan2(path[n + 4, 1] - path[n, 1], path[n + 4, 0] - path[n, 0])
            speed = min(
                speed, max(limits.yaw_rate_radps * 4 * step_m / (abs(wrapped(after - before)) + 1e-9), LEAST_MPS)
            )
        guide[n, GUIDE_SPEED] = min(speed, top_mps)
    return guide


@kernel
def _roll_all(moves: Floats, start: Start, guide: _Guide, costmap: Costmap, limits: Limits) -> Floats:
    rollouts, (x, y, yaw) = np.empty((len(moves), STEPS, 9)), start.state[:3]
    own_m = footprint_gap_m(costmap, limits, x, y, math.cos(yaw), math.sin(yaw))
    needed_m = limits.margin_m if own_m >= limits.margin_m else min(ESCAPE_SHARE * limits.margin_m, own_m - 1e-4)
    first = nearest_ahead(guide.rows, 0, x, y, 15)
    for k in range(len(moves)):
        _roll(rollouts[k], moves[k], start, guide, first, costmap, limits, needed_m)
    return rollouts


@inner_kernel
def _roll(
    out: Floats, move: Floats, start: Start, guide: _Guide, at: int, costmap: Costmap, limits: Limits, needed_m: float
) -> None:
    state, accel_mps2, blocked, gap_m, to_go_s = start.state, start.accel_mps2, False, needed_m, -1.0
    most_mps2 = limits.comfort_accel_mps2 + move[VIGOUR] * (limits.accel_mps2 - limits.comfort_accel_mps2)
    speed, yaw_rate, off_rad = _pursue(guide, at, state, limits, move)
    aim_mps = speed
    for step in range(STEPS):
        if not blocked:
            elapsed_s, window_s = (step + 0.5) * STEP_S, start.period_s if step == 0 else STEP_S
            if elapsed_s < move[DURATION_S]:
                speed = move[SPEED] * (guide.gear * guide.top_mps if move[SPEED] >= 0.0 else limits.reverse_mps)
                yaw_rate = move[TURN] * sharpest_radps(limits, state[3]) if elapsed_s < move[TURN_S] else 0.0
            v, accel_mps2 = eased(limits, state[3], accel_mps2, speed, window_s)
            if move[VIGOUR] > 0.0:
                v = towards(state[3], speed, most_mps2 * window_s)
            w = towards(state[4], yaw_rate, limits.yaw_accel_radps2 * most_mps2 / limits.accel_mps2 * window_s)
            moved, aim_mps = advance(state, v, steerable_radps(limits, v, w), STEP_S), speed
            gap_m = limits.margin_m + COMFORT_M
            if nearest_to(costmap, moved[0], moved[1]) >= 0:  # Or else the sine and cosine are spared.
                gap_m = footprint_gap_m(costmap, limits, moved[0], moved[1], math.cos(moved[2]), math.sin(moved[2]))
            blocked = gap_m < needed_m
            state = (state[0], state[1], state[2], v, moved[4]) if blocked else moved
            if not blocked or to_go_s < 0.0:
                at = nearest_ahead(guide.rows, at, state[0], state[1], 8)
                speed, yaw_rate, off_rad = _pursue(guide, at, state, limits, move)
                to_go_s = _time_to_go_s(guide, at, state, limits, off_rad)
        out[step, X], out[step, Y], out[step, YAW], out[step, V], out[step, W] = state
        out[step, GAP], out[step, TO_GO_S], out[step, BLOCKED], out[step, AIM_MPS] = gap_m, to_go_s, blocked, aim_mps


@inner_kernel
def _pursue(guide: _Guide, at: int, state: State, limits: Limits, move: Floats) -> tuple[float, float, float]:
    """The speed and yaw rate to aim for, and the heading error."""
    rows, pace_mps, steers = guide.rows, abs(state[3]), limits.turn_radius_m > 0.0
    look_m = guide.look_m + guide.look_share * move[LOOK_S] * pace_mps
    facing = state[2] + math.pi * (guide.gear < 0.0)
    distance_m, off_rad, at_end = carrot(rows, at, state[0], state[1], facing, look_m)
    if at_end and distance_m < _ARRIVED_M:
        return 0.0, 0.0, 0.0
    speed = guide.top_mps * move[THEN_SPEED]
    if at_end and rows[-1, GUIDE_SPEED] == 0.0:
        room_m = max(distance_m - _LEAD_S * pace_mps, 0.0)
        speed = min(speed, math.sqrt(2 * _BRAKING_SHARE * limits.comfort_accel_mps2 * room_m), _CLOSING_HZ * distance_m)
    else:
        soon = min(at + 1 + int(_LEAD_S * pace_mps * len(rows) / max(rows[0, REMAINING_M], 1e-6)), len(rows) - 1)
        speed = min(speed, rows[min(at + 1, len(rows) - 1), GUIDE_SPEED], max(rows[soon, GUIDE_SPEED], LEAST_MPS))
    speed *= min(max((math.pi / 2 + _FACING_SLACK_RAD if steers else _FACING_RAD) - abs(off_rad), 0.0), 1.0)
    beyond_rad = max(abs(off_rad) - _STRAIGHT_RAD, 0.0)
    turn = 2.0 * pace_mps * math.sin(min(beyond_rad, math.pi / 2)) / distance_m
    if not steers and guide.top_mps > 0.0:
        turn = max(turn, _TURNING_HZ * beyond_rad)
    # No faster than it can stop turning again by the time that it faces the right way.
    turn = min(turn, math.sqrt(limits.yaw_accel_radps2 * limits.comfort_accel_mps2 / limits.accel_mps2 * beyond_rad))
    return guide.gear * speed, math.copysign(turn, off_rad), off_rad


@inner_kernel
def _time_to_go_s(guide: _Guide, at: int, state: State, limits: Limits, off_rad: float) -> float:
    rows, pace_mps = guide.rows, max(guide.top_mps, LEAST_MPS)
    ahead = min(at + 10, len(rows) - 1)
    chord_m = norm(rows[ahead, X] - rows[at, X], rows[ahead, Y] - rows[at, Y])
    distance_m = norm(rows[ahead, X] - state[0], rows[ahead, Y] - state[1]) - chord_m + rows[at, REMAINING_M]
    turning_s = max(abs(off_rad) - _FACING_SLACK_RAD, 0.0) / sharpest_radps(limits, pace_mps)
    # Half of a turn is made while driving on, and at the goal the heading no longer matters.
    return distance_m / pace_mps + 0.5 * turning_s * min(distance_m * 5, 1.0)
