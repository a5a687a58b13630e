"""One small critic per cost term, each over the whole batch of rollouts. Costs are in seconds of delay."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from trundle.arrays import Floats, Ints
from trundle.control.rollouts import BLOCKED, LEAST_MPS, STEP_S, STEPS, TO_GO_S, YAW, Rollouts, Start, V, W, X, Y
from trundle.geometry.plane import norm
from trundle.jit import inner_kernel, kernel
from trundle.perception import prediction
from trundle.perception.costmap import COMFORT_M
from trundle.perception.world import World
from trundle.robot import reasons
from trundle.robot.chassis import Limits
from trundle.robot.footprint import Footprint, box_gap_m

_CONTACT_S = 18.0  # For each second of touching someone who walks.
_OWN_PER_MPS = 0.25  # The robot's own speed adds little, since the check stops it short of whoever it drives at.
_SHUFFLING, _STROLLING_MPS = 0.1, 0.5  # The share for someone who stands, and the pace from which all of it counts.
_PERSONAL_SPACE_S = 0.4  # For each second right beside someone.
_PERSONAL_SPACE_M = 0.8  # An arm's length.
_DILUTING_M = 0.8  # A spread that is wider than the robot and a person leaves much room to miss on either side.
_RISK_REACH_M = 1.4  # With so much room there is time to answer any surprise.
_HASTE_S, _BRUSHING_MPS, _MPS_PER_M = 5.0, 0.6, 1.8  # The pace for passing close, and how it grows with the room.
_BOLDNESS = 0.9  # A crowd may never thin, so the longer the robot has waited, the less room it waits for.
_FADING_S = 2.0  # A forecast so far ahead counts about a third.
_PEOPLE_REACH_S = 3.0  # Beyond a rollout.
_WALKING_MPS = 2.0  # A brisk one.
_DEAD_END_S, _DEAD_END_S_PER_MPS = 0.15, 1.0  # For each second run up against something: a crawl there is cheap.
_SQUEEZE_S, _SQUEEZE_STANDING = (
    0.5,
    0.2,
)  # For each second with no room to spare; the share for standing so.
_TURNING_S, _REVERSING_S = 0.1, 0.5  # For each second of the sharpest turn, and each metre backwards.
_TOUCHING_M, _LEAST_SPREAD_M = 0.05, 0.1  # A track's error in size and in place.
_SPLITTING_S, _SPLITTING_M = 3.0, 0.6  # For each second between two who are together; half of the way between them.
_REVERSAL_S, _STEERING_S, STRAIGHT_RADPS = 0.15, 0.04, 0.01  # For steering the other way; for each rad/s of change.
_CHATTER_S, SETTLING_S = 0.5, 0.7  # More for doing so right after the last time, fading over that long.
_OVERSPEED_S = 8.0  # For each metre that is covered too fast to make the limit's stop, even with full braking.


@dataclass(frozen=True, eq=False)
class Scene:
    """What the rollouts are judged against."""

    world: World
    limits: Limits
    start: Start
    lead_s: float
    """From the world's moment to the rollouts' start."""
    steered: float = 0.0
    """Positive if the robot last steered left; 1 just after it changed to that side, and then fading."""
    held: float = 0.0
    """The share of the last few seconds in which the robot held back for people."""

    @property
    def near(self) -> Ints:
        """Which people of the forecast can matter."""
        states = self.world.forecast.states
        reach_m = 2.0 + _PEOPLE_REACH_S * (self.limits.speed_mps + np.hypot(*states[:, 2:].T))
        return np.flatnonzero(np.hypot(*(states[:, :2] - self.start.state[:2]).T) < reach_m)


class Critic(Protocol):
    reason: str
    """What is reported when this critic is why the robot is slow."""

    def costs(self, rollouts: Rollouts, scene: Scene) -> Floats:
        """One for each rollout, in seconds of delay. Infinity rules it out."""


@dataclass
class _Function:
    reason: str
    function: Callable[[Rollouts, Scene], Floats]

    def costs(self, rollouts: Rollouts, scene: Scene) -> Floats:
        return self.function(rollouts, scene)


def progress(rollouts: Rollouts, scene: Scene) -> Floats:
    """The mean counts too, or else a detour could always be put off for one more cycle."""
    return 0.5 * rollouts.table[:, -1, TO_GO_S] + rollouts.table[:, :, TO_GO_S].mean(axis=1)


def dead_end(rollouts: Rollouts, scene: Scene) -> Floats:
    """Meeting an obstacle soon and fast is worse than late and slowly."""
    rates = _DEAD_END_S + _DEAD_END_S_PER_MPS * np.abs(rollouts.speed)
    return (rollouts.table[:, :, BLOCKED] * rates).sum(axis=1) * STEP_S


def squeeze(rollouts: Rollouts, scene: Scene) -> Floats:
    tightness = np.minimum(1.0 - (rollouts.gap_m - scene.limits.margin_m) / COMFORT_M, 1.0)
    paces = np.abs(rollouts.speed) / max(scene.limits.speed_mps, LEAST_MPS)
    weights = (_SQUEEZE_STANDING + paces) * (1.0 - rollouts.table[:, :, BLOCKED])
    return (tightness**2 * tightness * weights).sum(axis=1) * STEP_S * _SQUEEZE_S


def effort(rollouts: Rollouts, scene: Scene) -> Floats:
    return _effort(rollouts.table, scene.start.state[4], scene.steered, scene.limits.yaw_rate_radps)


def overspeed(rollouts: Rollouts, scene: Scene) -> Floats:
    """A limit leaves room for ordinary braking. Only when that room is used up is harder braking worth its price."""
    limits = scene.limits
    borne_mps = limits.speed_mps * math.sqrt(limits.accel_mps2 / limits.comfort_accel_mps2)
    return (
        _OVERSPEED_S * STEP_S * np.maximum(np.abs(rollouts.speed) - borne_mps, 0.0).sum(axis=1) * bool(limits.speed_mps)
    )


def people(rollouts: Rollouts, scene: Scene) -> Floats:
    forecast, near = scene.world.forecast, scene.near
    paths, radii_m, spreads_m = forecast.paths[near], forecast.radii_m[near], forecast.spreads_m[near]
    costs = _people(rollouts.table, paths, radii_m, spreads_m, scene.lead_s, scene.limits.footprint)
    return (costs + _splitting(rollouts.table, forecast.bonds, scene.lead_s)) * (1.0 - _BOLDNESS * scene.held)


CRITICS: tuple[Critic, ...] = (
    _Function(reasons.TURNING, progress),
    _Function(reasons.OBSTACLE, dead_end),
    _Function(reasons.TIGHT_PLACE, squeeze),
    _Function(reasons.TURNING, effort),
    _Function(reasons.TURNING, overspeed),
    _Function(reasons.AVOIDING_PEOPLE, people),
)


@kernel
def _effort(rollouts: Floats, start_radps: float, steered: float, most_radps: float) -> Floats:
    """Turning, weaving and reversing. Above a walking pace a sharp turn would tip the load, too."""
    costs = np.zeros(len(rollouts))
    for k in range(len(rollouts)):
        before_radps, side = start_radps, steered
        for step in range(STEPS):
            speed, yaw_rate = rollouts[k, step, V], rollouts[k, step, W]
            tipping = (max(speed - _WALKING_MPS, 0.0) * yaw_rate) ** 2
            costs[k] += STEP_S * (_TURNING_S * (yaw_rate / most_radps) ** 2 + _REVERSING_S * max(-speed, 0.0) + tipping)
            costs[k] += _STEERING_S * abs(yaw_rate - before_radps)
            if abs(yaw_rate) > STRAIGHT_RADPS and yaw_rate * side <= 0.0:
                costs[k] += _REVERSAL_S + _CHATTER_S * abs(side)
                side = math.copysign(1.0, yaw_rate)
            side *= math.exp(-STEP_S / SETTLING_S)
            before_radps = yaw_rate
    return costs


@kernel
def _people(
    rollouts: Floats, paths: Floats, radii_m: Floats, spreads_m: Floats, lead_s: float, footprint: Footprint
) -> Floats:
    """Each step meets each person where they are expected at that time. Later forecasts count less."""
    costs, now = np.zeros(len(rollouts)), np.empty((5, len(rollouts)))
    for step in range(STEPS if len(paths) else 0):
        ahead_s, low_x, low_y, high_x, high_y = lead_s + (step + 1) * STEP_S, np.inf, np.inf, -np.inf, -np.inf
        index = min(round(ahead_s / prediction.STEP_S), prediction.STEPS - 1)
        weight = STEP_S * math.exp(-ahead_s / _FADING_S)
        for k in range(len(rollouts)):
            x, y, yaw = rollouts[k, step, X], rollouts[k, step, Y], rollouts[k, step, YAW]
            now[0, k], now[1, k], now[2, k], now[3, k] = x, y, math.cos(yaw), math.sin(yaw)
            now[4, k] = abs(rollouts[k, step, V])
            low_x, low_y, high_x, high_y = min(low_x, x), min(low_y, y), max(high_x, x), max(high_y, y)
        for n in range(len(paths)):
            x, y, reach_m = paths[n, index, 0], paths[n, index, 1], footprint.radius_m + radii_m[n] + _RISK_REACH_M
            if norm(max(low_x - x, x - high_x, 0.0), max(low_y - y, y - high_y, 0.0)) <= reach_m:
                stride_m = norm(x - paths[n, index - 1, 0], y - paths[n, index - 1, 1])
                walking = min(_SHUFFLING + stride_m / prediction.STEP_S / _STROLLING_MPS, 1.0)
                _meet(costs, now, (x, y, radii_m[n], spreads_m[n, index], walking), weight, footprint)
    return costs


@inner_kernel
def _meet(costs: Floats, now: Floats, person: tuple[float, ...], weight: float, footprint: Footprint) -> None:
    """`now` has rows of x, y, cosine, sine and speed. With no branch, the loop is vectorized."""
    x, y, radius_m, spread_m, walking = person
    for k in range(len(costs)):
        dx, dy, cos, sin, speed = x - now[0, k], y - now[1, k], now[2, k], now[3, k], now[4, k]
        round_m = norm(dx, dy) - footprint.radius_m - radius_m
        gap_m = max(box_gap_m(footprint, dx * cos + dy * sin, dy * cos - dx * sin) - radius_m, round_m)
        cost = _CONTACT_S * _risk(gap_m, spread_m) * (walking + _OWN_PER_MPS * speed)
        cost += _PERSONAL_SPACE_S * max(1.0 - gap_m * (1 / _PERSONAL_SPACE_M), 0.0) ** 2
        cost += _HASTE_S * max(speed - _BRUSHING_MPS - _MPS_PER_M * max(gap_m, 0.0), 0.0)
        costs[k] += weight * cost * (round_m <= _RISK_REACH_M)


@inner_kernel
def _risk(gap_m: float, spread_m: float) -> float:
    """The chance of a contact, and more for a deep one.

    Walkers' misses have a long tail: half are over a third of the spread, and one in forty is over twice the spread.
    """
    clear_m = gap_m - _TOUCHING_M
    tail = 0.5 / (1.0 + (3.0 / (spread_m + _LEAST_SPREAD_M) * clear_m) ** 2)
    chance = tail * max(1.0 - clear_m * (1 / _RISK_REACH_M), 0.0) if clear_m > 0.0 else 1.0 - tail - clear_m
    return chance * (1.0 / (1.0 + (spread_m / _DILUTING_M) ** 2))


@kernel
def _splitting(rollouts: Floats, bonds: Floats, lead_s: float) -> Floats:
    """Passing between people who are together."""
    costs = np.zeros(len(rollouts))
    for step in range(0, STEPS, 2):
        index = min(round((lead_s + (step + 1) * STEP_S) / prediction.STEP_S), prediction.STEPS - 1)
        for k in range(len(rollouts)):
            for n in range(len(bonds)):
                dx, dy = bonds[n, index, 0] - rollouts[k, step, X], bonds[n, index, 1] - rollouts[k, step, Y]
                costs[k] += 2 * STEP_S * _SPLITTING_S * max(1.0 - (dx * dx + dy * dy) * (1 / _SPLITTING_M**2), 0.0)
    return costs
