"""The controller, a dynamic window approach: of the commands within reach, the best from which the robot can stop.

The window is that of ordinary driving. It is widened to the base's limits only if that avoids something much worse.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from trundle.arrays import Floats, Ints
from trundle.control.critics import CRITICS, SETTLING_S, STRAIGHT_RADPS, Critic, Scene
from trundle.control.rollouts import (
    AIM_MPS,
    DURATION_S,
    SPEED,
    THEN_SPEED,
    TURN_S,
    VIGOUR,
    Start,
    V,
    W,
    manoeuvres,
    roll_out,
)
from trundle.geometry.plane import Polyline
from trundle.jit import kernel
from trundle.perception.costmap import Costmap
from trundle.perception.world import World
from trundle.planning.plan import Path, Plan
from trundle.plugins import load_plugin
from trundle.robot import reasons
from trundle.robot.chassis import Limits, Robot
from trundle.robot.command import Command, SpeedLimit
from trundle.robot.delay import Outlook
from trundle.robot.kinematics import steerable_radps, stopping_distance_m, towards
from trundle.safety.stopping import Hazards, braking, hazards_for, intrusion_m, least_harm

_WINDOWS = ((0.0, 0.0), (0.5, 0.6), (1.0, 1.3))  # Ever wider: the vigour, and its price in seconds of delay.
_LOYALTY_S = 0.04  # For going on with last cycle's manoeuvre, so that noise does not choose between equals.
_RESERVE_S = 0.04  # The guard checks a command this much later, and should still find nothing to change.
_LEADING_MPS = 0.4  # How far commands may run ahead of a base that does not follow.
_NEAR_A_STOP_S = 0.5  # With this much more than gentle braking takes, it is not the stop that slows the robot.
_PATIENCE_S = 3.0  # About as long as a group takes to walk by.
_SAME_MPS = 0.01  # Under any step of ordinary driving.


@dataclass(frozen=True, eq=False)
class _Choice:
    cost: float
    move: Floats
    first: Floats
    """Its rollout's first step."""
    blamed: str
    """The reason of the critic that most prefers it to driving on at the limit."""


class Controller:
    def __init__(self, robot: Robot, plugins: Sequence[str] = ()) -> None:
        self._robot = robot
        self._critics: list[Critic] = [*CRITICS, *(load_plugin(name, Critic, robot) for name in plugins)]
        self._last_move: Floats | None = None
        self._last_mps = self._accel_mps2 = self._steered = self._held = 0.0

    def command(self, world: World, plan: Plan, outlook: Outlook) -> Command:
        limit, able = plan.limits[0], outlook.robot.limits()
        start, move = self._start(outlook, able), None
        if plan.velocity is not None:
            (speed, yaw_rate), reason = _step_towards(plan.velocity, start, able), reasons.LINING_UP
            if intrusion_m(hazards := self._hazards(plan, outlook, able), able, speed, yaw_rate, 0.0):
                (speed, yaw_rate), reason = least_harm(outlook, able, hazards), reasons.OBSTACLE
        elif plan.path is None or plan.costmap is None:
            (speed, yaw_rate), reason = braking(outlook, able), limit.reason
        else:
            scene = Scene(
                world, outlook.robot.limits(limit.speed_mps), start, outlook.lead_s, self._steered, self._held
            )
            hazards = self._hazards(plan, outlook, able)
            if isinstance(choice := self._best(scene, plan.path, plan.costmap, hazards), str):
                (speed, yaw_rate), reason = least_harm(outlook, able, hazards), choice
            else:
                move, (speed, yaw_rate) = choice.move, choice.first[V : W + 1].tolist()
                speed = min(max(speed, -able.reverse_mps), able.speed_mps)
                reason = self._reason(choice, start, limit, plan.path) if speed < able.speed_mps - 1e-6 else ""
        yaw_rate = steerable_radps(able, speed, yaw_rate) * (abs(yaw_rate) > STRAIGHT_RADPS)
        self._held += ((reason == reasons.AVOIDING_PEOPLE) - self._held) * outlook.period_s / _PATIENCE_S
        self._remember(move, start, speed, yaw_rate)
        return Command(speed, yaw_rate, plan.planner, reason)

    def _start(self, outlook: Outlook, able: Limits) -> Start:
        """From the commands, since starting from odometry would hand its noise on to the wheels."""
        speed, yaw_rate = outlook.commanded
        speed = towards(0.0, speed, abs(outlook.state[3]) + _LEADING_MPS)
        accel_mps2 = self._accel_mps2 * (abs(speed - self._last_mps) < 5 * _SAME_MPS)
        return Start(
            (*outlook.state[:3], speed, yaw_rate), towards(0.0, accel_mps2, able.comfort_accel_mps2), outlook.period_s
        )

    def _hazards(self, plan: Plan, outlook: Outlook, able: Limits) -> Hazards:
        later = replace(outlook, hold_s=outlook.hold_s + _RESERVE_S, standing_s=outlook.standing_s + _RESERVE_S)
        fastest = abs(outlook.commanded[0]) + able.accel_mps2 * outlook.period_s, able.yaw_rate_radps
        return hazards_for(later, able, plan.risks, fastest)

    def _best(self, scene: Scene, path: Path, costmap: Costmap, hazards: Hazards) -> _Choice | str:
        """Or the reason why nothing will do."""
        may_reverse = bool(scene.world.sees_behind and scene.limits.reverse_mps and not (path.backwards or path.exact))
        best, floor_s = None, -math.inf
        for vigour, price_s in _WINDOWS:
            if best is not None and best.cost <= floor_s + price_s:
                break
            moves = manoeuvres(bool(len(scene.near)), may_reverse, vigour)
            if not scene.limits.speed_mps and not scene.start.state[3]:
                moves = moves[:1]
            loyal = [self._last_move] if self._last_move is not None and scene.limits.speed_mps and not vigour else []
            moves = np.vstack([moves, *loyal])
            rollouts = roll_out(moves, scene.start, path, costmap, scene.limits)
            terms = np.array([critic.costs(rollouts, scene) for critic in self._critics], float)
            floor_s = floor_s if vigour else terms[0].min()
            terms[0] = np.maximum(terms[0], floor_s)  # Progress alone is no reason for a wider window.
            costs = np.nan_to_num(terms.sum(axis=0) + price_s, nan=math.inf, posinf=math.inf)
            costs[-1] -= _LOYALTY_S * len(loyal)
            order = np.argsort(costs, kind="stable")[: np.count_nonzero(costs < (best.cost if best else math.inf))]
            commands = np.ascontiguousarray(rollouts.table[:, 0, V : W + 1])
            if (index := _first_stoppable(commands, order, hazards, scene.limits)) >= 0:
                saved_s = np.nan_to_num(terms[:, 0] - np.minimum(terms[:, index], 1e9))
                blamed = self._critics[int(saved_s.argmax())].reason if costs[index] <= costs[0] else reasons.OBSTACLE
                best = _Choice(costs[index], moves[index], rollouts.table[index, 0], blamed)
        vetoes = (critic.reason for critic, own in zip(self._critics, terms, strict=True) if not np.isfinite(own).any())
        return best or next(vetoes, reasons.OBSTACLE)

    def _reason(self, choice: _Choice, start: Start, limit: SpeedLimit, path: Path) -> str:
        """What keeps the robot from going faster in this cycle."""
        aim_mps, speed_mps = abs(choice.first[AIM_MPS]), abs(choice.first[V])
        if limit.speed_mps < min(speed_mps + _SAME_MPS, self._robot.top_speed):
            return limit.reason
        if aim_mps > speed_mps + _SAME_MPS and speed_mps > abs(start.state[3]):
            return reasons.SPEEDING_UP
        braking_m = stopping_distance_m(speed_mps, _NEAR_A_STOP_S, self._robot.usual_accel / 2)
        stops_for = path.stops_for if Polyline(path.points).length_m < braking_m + self._robot.shape.radius_m else ""
        pursues = choice.move[DURATION_S] <= 0
        if choice.move[THEN_SPEED if pursues else SPEED] < 1.0:
            return (stops_for if choice.blamed == reasons.TURNING else "") or choice.blamed
        return reasons.SPEEDING_UP if aim_mps > speed_mps + _SAME_MPS else stops_for or reasons.TURNING

    def _remember(self, move: Floats | None, start: Start, speed: float, yaw_rate: float) -> None:
        self._last_mps, self._accel_mps2 = speed, (speed - start.state[3]) / start.period_s * bool(speed)
        if yaw_rate * self._steered <= 0.0 and yaw_rate:
            self._steered = math.copysign(1.0, yaw_rate)
        self._steered = math.copysign(
            max(abs(self._steered) * math.exp(-start.period_s / SETTLING_S), 1e-6), self._steered
        )
        self._last_move = None if move is None else move.copy()
        if self._last_move is not None:
            self._last_move[[TURN_S, DURATION_S]] -= start.period_s
            self._last_move[VIGOUR] = 0.0


def _step_towards(velocity: tuple[float, float], start: Start, able: Limits) -> tuple[float, float]:
    """As in ordinary driving, and on the same arc while the speed changes."""
    share = able.comfort_accel_mps2 / able.accel_mps2 * start.period_s
    speed = towards(start.state[3], velocity[0], share * able.accel_mps2)
    aim_radps = velocity[1] * (max(speed / velocity[0], 0.0) if velocity[0] else 1.0)
    return speed, steerable_radps(able, speed, towards(start.state[4], aim_radps, share * able.yaw_accel_radps2))


@kernel
def _first_stoppable(commands: Floats, order: Ints, hazards: Hazards, limits: Limits) -> int:
    for rank in range(len(order)):
        speed, yaw_rate = commands[order[rank], 0], commands[order[rank], 1]
        tried = False
        for earlier in order[:rank]:  # Many manoeuvres start alike.
            tried |= commands[earlier, 0] == speed and commands[earlier, 1] == yaw_rate
        if not tried and intrusion_m(hazards, limits, speed, yaw_rate, 0.0) == 0.0:
            return order[rank]
    return -1
