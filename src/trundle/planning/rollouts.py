"""The futures that DWA chooses among. Each makes one manoeuvre, within the robot's limits, then follows the guide."""

import math

import numpy as np

from trundle.arrays import Floats
from trundle.jit import inner_kernel, kernel
from trundle.planning.clearance import Clearance, footprint_gap_m
from trundle.planning.footprint import State, advance, towards
from trundle.planning.robot import Limits
from trundle.planning.stopping import ESCAPE_SHARE

STEP_S = 0.1
STEPS = 28

# The columns of a manoeuvre.
SPEED, YAW_RATE, TURN_S, DURATION_S, THEN_SPEED, LOOK_S = range(6)
# The columns of a rollout: the state, then the gap to obstacles, the time still needed and whether it has been stopped.
X, Y, YAW, V, W, GAP, TO_GO_S, BLOCKED = range(8)
# The columns of a guide after x and y.
REMAINING_M, GUIDE_SPEED = 2, 3

_BRAKING_SHARE = 0.7
_ARRIVED_M = 0.04


def manoeuvres(limits: Limits, reverse_mps: float, among_people: bool) -> Floats:
    top = limits.speed_mps
    rows = [
        (0.0, 0.0, 0.0, 0.0, top * share, look_s) for share in (1.0, 0.8, 0.6, 0.4, 0.2) for look_s in (0.2, 0.35, 0.6)
    ]
    speeds = [top * share for share in (1.0, 0.7, 0.4, 0.15, 0.0)] + ([-reverse_mps] if reverse_mps else [])
    turns = [limits.yaw_rate_radps * share for share in (0.0, -1.0, -0.55, -0.3, -0.12, 0.12, 0.3, 0.55, 1.0)]
    timings = [(0.2, 0.2), (0.5, 0.5), (0.5, 1.2)] + ([(0.5, 2.8), (0.9, 2.0)] if among_people else [])
    rows += [
        (v, w, *timing, max(v, 0.5 * top) if among_people or v > 0 else top, 0.35)
        for v in speeds
        for w in turns
        for timing in timings
    ]
    rows += [(v, w, 0.3, 0.3, top, 0.35) for v in speeds[1:] for w in turns]
    return np.array(rows)


@kernel
def make_guide(path: Floats, limits: Limits, stops: bool) -> Floats:
    """Add to an evenly sampled path the distance left and a speed from which its bends, and its end, can be made."""
    guide = np.zeros((len(path), 4))
    for n in range(len(path) - 1, -1, -1):
        guide[n, X], guide[n, Y] = path[n, 0], path[n, 1]
        if n == len(path) - 1:
            guide[n, GUIDE_SPEED] = 0.0 if stops else limits.speed_mps
            continue
        step_m = math.hypot(path[n + 1, 0] - path[n, 0], path[n + 1, 1] - path[n, 1])
        guide[n, REMAINING_M] = guide[n + 1, REMAINING_M] + step_m
        speed = math.sqrt(guide[n + 1, GUIDE_SPEED] ** 2 + 2 * _BRAKING_SHARE * limits.accel_mps2 * step_m)
        if 3 <= n < len(path) - 3:
            before = math.atan2(path[n, 1] - path[n - 3, 1], path[n, 0] - path[n - 3, 0])
            after = math.atan2(path[n + 3, 1] - path[n, 1], path[n + 3, 0] - path[n, 0])
            speed = min(speed, max(0.8 * limits.yaw_rate_radps * 3 * step_m / (abs(_wrap(after - before)) + 1e-9), 0.3))
        guide[n, GUIDE_SPEED] = min(speed, limits.speed_mps)
    return guide


@inner_kernel
def _wrap(angle_rad: float) -> float:
    return angle_rad - math.tau * math.floor(angle_rad / math.tau + 0.5)


@kernel
def roll_out(moves: Floats, start: State, period_s: float, guide: Floats, field: Clearance, limits: Limits) -> Floats:
    """(manoeuvres, STEPS, 8). The first step's velocity is in the dynamic window, and is the command."""
    rollouts = np.empty((len(moves), STEPS, 8))
    start_gap_m = footprint_gap_m(field, limits, start[0], start[1], math.cos(start[2]), math.sin(start[2]))
    needed_m = (
        limits.margin_m if start_gap_m >= limits.margin_m else min(ESCAPE_SHARE * limits.margin_m, start_gap_m - 1e-4)
    )
    first = _nearest_ahead(guide, 0, start[0], start[1], 15)
    for k in range(len(moves)):
        _roll(
            rollouts[k],
            moves[k],
            start,
            period_s,
            guide,
            first,
            field,
            limits,
            needed_m,
        )
    return rollouts


@inner_kernel
def _roll(
    out: Floats, move: Floats, state: State, period_s: float, guide: Floats, at: int, field: Clearance, limits: Limits,
    needed_m: float,
) -> None:  # fmt: skip
    blocked, gap_m, to_go_s = False, needed_m, -1.0
    speed, yaw_rate, off_rad = _follow(guide, at, state, limits, move[THEN_SPEED], move[LOOK_S])
    for step in range(STEPS):
        if not blocked:
            elapsed_s = (step + 0.5) * STEP_S
            if elapsed_s < move[DURATION_S]:
                speed, yaw_rate = move[SPEED], move[YAW_RATE] if elapsed_s < move[TURN_S] else 0.0
            window_s = period_s if step == 0 else STEP_S
            v = towards(state[3], speed, limits.accel_mps2 * window_s)
            w = towards(state[4], yaw_rate, limits.yaw_accel_radps2 * window_s)
            moved = advance(state, v, w, STEP_S)
            gap_m = footprint_gap_m(field, limits, moved[0], moved[1], math.cos(moved[2]), math.sin(moved[2]))
            blocked = gap_m < needed_m
            state = (state[0], state[1], state[2], v, w) if blocked else moved
            if not blocked or to_go_s < 0.0:
                at = _nearest_ahead(guide, at, state[0], state[1], 8)
                speed, yaw_rate, off_rad = _follow(guide, at, state, limits, move[THEN_SPEED], move[LOOK_S])
                to_go_s = _time_to_go(guide, at, state, limits, off_rad)
        out[step, X], out[step, Y], out[step, YAW], out[step, V], out[step, W] = state
        out[step, GAP], out[step, TO_GO_S], out[step, BLOCKED] = gap_m, to_go_s, blocked


@inner_kernel
def _nearest_ahead(guide: Floats, at: int, x: float, y: float, reach: int) -> int:
    """Looks only a little way along the guide, so that a hairpin is not cut through its wall."""
    best, best_m2 = at, np.inf
    for n in range(max(at - 3, 0), min(at + reach + 1, len(guide))):
        squared_m2 = (guide[n, X] - x) ** 2 + (guide[n, Y] - y) ** 2
        if squared_m2 < best_m2:
            best, best_m2 = n, squared_m2
    return best


@inner_kernel
def _follow(
    guide: Floats, at: int, state: State, limits: Limits, top_mps: float, look_s: float
) -> tuple[float, float, float]:
    """Pure pursuit: the speed and yaw rate to aim for, and the heading error."""
    last = len(guide) - 1
    aside_m = math.sqrt((guide[at, X] - state[0]) ** 2 + (guide[at, Y] - state[1]) ** 2)
    look_m = max(limits.half_length_m + look_s * abs(state[3]), 2.0 * aside_m)
    aim = min(at + int(look_m * last / max(guide[0, REMAINING_M], 1e-6)) + 1, last)
    dx, dy = guide[aim, X] - state[0], guide[aim, Y] - state[1]
    distance_m = math.sqrt(dx * dx + dy * dy)
    if aim == last and distance_m < _ARRIVED_M:
        return 0.0, 0.0, 0.0
    off_rad = _wrap(math.atan2(dy, dx) - state[2])
    speed = min(top_mps, guide[min(at + 1, last), GUIDE_SPEED])
    if aim == last and guide[last, GUIDE_SPEED] == 0.0:
        speed = min(top_mps, math.sqrt(2 * _BRAKING_SHARE * limits.accel_mps2 * distance_m), 3.0 * distance_m)
    speed *= min(max(1.35 - abs(off_rad), 0.0), 1.0)
    gain = max(2.0 * abs(state[3]) / distance_m, 3.0)
    turn = min(gain * abs(off_rad), math.sqrt(limits.yaw_accel_radps2 * abs(off_rad)), limits.yaw_rate_radps)
    return speed, math.copysign(turn, off_rad), off_rad


@inner_kernel
def _time_to_go(guide: Floats, at: int, state: State, limits: Limits, off_rad: float) -> float:
    ahead = min(at + 10, len(guide) - 1)
    chord_m = math.hypot(guide[ahead, X] - guide[at, X], guide[ahead, Y] - guide[at, Y])
    distance_m = math.hypot(guide[ahead, X] - state[0], guide[ahead, Y] - state[1]) - chord_m + guide[at, REMAINING_M]
    return distance_m / limits.speed_mps + 0.5 * max(abs(off_rad) - 0.3, 0.0) / limits.yaw_rate_radps * min(
        distance_m * 5, 1.0
    )
