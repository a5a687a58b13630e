"""One small critic per cost term, each over the whole batch of rollouts. Costs are in seconds of delay."""

import math

import numpy as np

from trundle.arrays import Floats
from trundle.jit import kernel
from trundle.planning import crowd
from trundle.planning.clearance import COMFORT_M
from trundle.planning.footprint import State, gap_to
from trundle.planning.robot import Limits
from trundle.planning.rollouts import BLOCKED, GAP, STEP_S, STEPS, TO_GO_S, YAW, V, W, X, Y
from trundle.planning.stopping import PERSON_RADIUS_M

_CONTACT_S, _PERSONAL_SPACE_S = 12.0, 0.6
_PERSONAL_SPACE_M = 0.8
_BLUR_SHARE = 0.3
_HASTE_S, _BRUSHING_MPS, _MPS_PER_M = 5.0, 0.6, 1.8
_WALKING_MPS = 2.0
_SPLITTING_S, _SPLITTING_M = 3.0, 0.6


def progress(rollouts: Floats) -> Floats:
    """The mean counts too, or else a detour could always be put off for one more cycle."""
    return 0.5 * rollouts[:, -1, TO_GO_S] + rollouts[:, :, TO_GO_S].mean(axis=1)


def dead_end(rollouts: Floats) -> Floats:
    """Meeting an obstacle soon and fast is worse than late and slowly."""
    return (rollouts[:, :, BLOCKED] * (0.3 + np.abs(rollouts[:, :, V]))).sum(axis=1) * STEP_S * 0.3


def squeeze(rollouts: Floats, limits: Limits) -> Floats:
    tightness = np.minimum(1.0 - (rollouts[:, :, GAP] - limits.margin_m) / COMFORT_M, 1.0)
    weights = (0.2 + np.abs(rollouts[:, :, V]) / limits.speed_mps) * (1.0 - rollouts[:, :, BLOCKED])
    return (tightness**2 * tightness * weights).sum(axis=1) * STEP_S * 0.5


def effort(rollouts: Floats, start: State, limits: Limits) -> Floats:
    turning = ((rollouts[:, :, W] / limits.yaw_rate_radps) ** 2).sum(axis=1) * STEP_S
    reversing = np.maximum(-rollouts[:, :, V], 0.0).sum(axis=1) * STEP_S
    return (
        0.1 * turning + 0.5 * reversing + 0.02 * np.abs(rollouts[:, 0, W] - start[4]) / limits.yaw_accel_radps2 / STEP_S
    )


def swerving(rollouts: Floats) -> Floats:
    """Above a walking pace, a sharp turn would tip the load, and leaves no room to stop in."""
    return ((np.maximum(rollouts[:, :, V] - _WALKING_MPS, 0.0) * rollouts[:, :, W]) ** 2).sum(axis=1) * STEP_S


@kernel
def people(rollouts: Floats, paths: Floats, spreads_m: Floats, lead_s: float, limits: Limits) -> Floats:
    """Each step meets each person where they are expected at that time. Later forecasts are vaguer and count less."""
    costs = np.zeros(len(rollouts))
    reach_m = math.hypot(limits.half_length_m, limits.half_width_m) + PERSON_RADIUS_M + 1.5 * _PERSONAL_SPACE_M
    for step in range(STEPS):
        ahead_s = lead_s + (step + 1) * STEP_S
        index = min(round(ahead_s / crowd.STEP_S), crowd.STEPS - 1)
        weight = STEP_S * math.exp(-ahead_s / 2.0)
        for k in range(len(rollouts)):
            cos, sin = math.cos(rollouts[k, step, YAW]), math.sin(rollouts[k, step, YAW])
            for n in range(len(paths)):
                dx, dy = paths[n, index, 0] - rollouts[k, step, X], paths[n, index, 1] - rollouts[k, step, Y]
                if dx * dx + dy * dy > reach_m**2:
                    continue
                gap_m = gap_to(limits, dx, dy, cos, sin) - PERSON_RADIUS_M
                closing_mps = max(
                    rollouts[k, step, V] * (dx * cos + dy * sin) / math.sqrt(dx * dx + dy * dy + 1e-9), 0.0
                )
                contact = 1.0 / (1.0 + math.exp((gap_m - 0.05) / (0.03 + _BLUR_SHARE * spreads_m[n, index]))) + max(
                    -gap_m, 0.0
                )
                intrusion = max(1.0 - gap_m / _PERSONAL_SPACE_M, 0.0) ** 2
                haste_mps = max(abs(rollouts[k, step, V]) - _BRUSHING_MPS - _MPS_PER_M * max(gap_m, 0.0), 0.0)
                costs[k] += weight * _HASTE_S * haste_mps
                costs[k] += weight * (_CONTACT_S * contact + _PERSONAL_SPACE_S * intrusion) * (1.0 + 0.5 * closing_mps)
    return costs


@kernel
def splitting(rollouts: Floats, bonds: Floats, lead_s: float) -> Floats:
    """Passing between people who are together."""
    costs = np.zeros(len(rollouts))
    for step in range(0, STEPS, 2):
        index = min(round((lead_s + (step + 1) * STEP_S) / crowd.STEP_S), crowd.STEPS - 1)
        for k in range(len(rollouts)):
            for n in range(len(bonds)):
                squared_m2 = (bonds[n, index, 0] - rollouts[k, step, X]) ** 2 + (
                    bonds[n, index, 1] - rollouts[k, step, Y]
                ) ** 2
                costs[k] += 2 * STEP_S * _SPLITTING_S * max(1.0 - squared_m2 / _SPLITTING_M**2, 0.0)
    return costs
