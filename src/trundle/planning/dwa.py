"""The dynamic window approach: of the commands within reach, take the best from which the robot can still stop."""

from functools import lru_cache

import numpy as np

from trundle.arrays import Floats, Ints
from trundle.jit import kernel
from trundle.planning import critics
from trundle.planning.clearance import Clearance
from trundle.planning.crowd import Forecast
from trundle.planning.guard import braking, least_harm
from trundle.planning.latency import Outlook
from trundle.planning.robot import Command, Limits
from trundle.planning.rollouts import DURATION_S, TURN_S, V, W, make_guide, manoeuvres, roll_out
from trundle.planning.stopping import Hazards, hazards_for, intrusion_m

_LOYALTY_S = 0.02
_PEOPLE_REACH_S = 3.0
_manoeuvres = lru_cache(maxsize=128)(manoeuvres)


class Dwa:
    def __init__(self) -> None:
        self._last_move: Floats | None = None

    def command(
        self,
        outlook: Outlook,
        limits: Limits,
        path: Floats,
        stops: bool,
        field: Clearance,
        hits: Floats,
        forecast: Forecast,
        reverse_mps: float,
    ) -> Command:
        """Follow an evenly sampled path, which ends in a stop or runs on. `hits` is all that must not be touched."""
        reach_m = 2.0 + _PEOPLE_REACH_S * (limits.speed_mps + np.hypot(*forecast.states[:, 2:].T))
        near = np.hypot(*(forecast.states[:, :2] - outlook.state[:2]).T) < reach_m
        paths = forecast.paths[near]
        moves = _manoeuvres(limits, reverse_mps, bool(len(paths)))
        if self._last_move is not None and abs(self._last_move[0]) <= limits.speed_mps:
            moves = np.vstack([moves, np.minimum(self._last_move, [np.inf] * 4 + [limits.speed_mps, np.inf])])
        rollouts = roll_out(moves, outlook.state, outlook.period_s, make_guide(path, limits, stops), field, limits)
        costs = (
            critics.progress(rollouts)
            + critics.dead_end(rollouts)
            + critics.squeeze(rollouts, limits)
            + critics.effort(rollouts, outlook.state, limits)
            + critics.swerving(rollouts)
            + critics.people(rollouts, paths, forecast.spreads_m[near], outlook.lead_s, limits)
            + critics.splitting(rollouts, forecast.bonds, outlook.lead_s)
        )
        costs[-1] -= _LOYALTY_S if self._last_move is not None else 0.0
        commands = np.ascontiguousarray(rollouts[:, 0, V : W + 1])
        hazards = hazards_for(outlook, limits, hits, forecast.states, tuple(np.abs(commands).max(axis=0)))
        best = _first_stoppable(commands, np.argsort(costs, kind="stable"), hazards, limits)
        if best < 0:
            self._last_move = None
            return least_harm(outlook, limits, hazards, braking(outlook, limits, "dwa", "obstacle"))
        self._last_move = moves[best].copy()
        self._last_move[[TURN_S, DURATION_S]] -= outlook.period_s
        if self._last_move[DURATION_S] <= 0:
            self._last_move = None
        return Command(float(commands[best, 0]), float(commands[best, 1]))

    def checked(
        self, outlook: Outlook, limits: Limits, wanted: Command, hits: Floats, forecast: Forecast
    ) -> Command | None:
        """A command from elsewhere, if the robot can stop after it."""
        hazards = hazards_for(outlook, limits, hits, forecast.states, (abs(wanted.speed), abs(wanted.yaw_rate)))
        return wanted if intrusion_m(hazards, limits, wanted.speed, wanted.yaw_rate, 0.0) == 0.0 else None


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
