"""Commands take a while to reach the wheels. This follows those on the way, and learns how long the while is."""

import math
from collections import deque
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from trundle.geometry.plane import drive
from trundle.robot.braking import SHARES, BrakingGauge
from trundle.robot.chassis import Robot
from trundle.robot.kinematics import Motion, State

BASE_TIMEOUT_S = 0.3
"""A base obeys a command for this long if no other follows."""
_DELAY_FACTORS = (1.0, 0.0, 0.5, 0.75, 1.5, 2.0)  # Times the stated delay, which wins a tie by coming first.
_MEMORY_S = 5.0  # Long enough to span a stretch at a steady speed, which tells nothing.
_USUAL_PERIOD_S, _PERIODS_S = 0.1, (0.02, 0.5)  # Until it is measured; from a joystick's to the slowest that is borne.
_SCALE_ERROR, _CHANGE_MPS = 0.04, 0.12  # Of wheels; and a difference in speed that is not their noise.
_PAUSE_S = 1.0  # After a longer one, earlier commands say nothing of the speed.


@dataclass(frozen=True)
class Outlook:
    """What a command given now has to work with."""

    state: State
    """When it takes effect, going by odometry."""
    commanded: tuple[float, float]
    """The speed and yaw rate then, going by the commands alone."""
    lead_s: float
    """How long until then."""
    period_s: float
    """How long until the next command."""
    hold_s: float
    """How long it stays in force: the period, and the part of the robot's stated delay that is not in use."""
    standing_s: float
    """The same if no other command follows."""
    robot: Robot
    """With the braking that has been measured."""
    stated_accel_mps2: float
    """What a hard stop asks for all the same, since the measure may be too low."""


class CommandLog:
    def __init__(self, robot: Robot) -> None:
        self._robot, self._radius_m = robot, robot.shape.radius_m
        self._gauge, self._as_measured = BrakingGauge(), {1.0: robot}
        self._commands: deque[tuple[float, float, float]] = deque()
        self._misfits = dict.fromkeys((factor * robot.delay for factor in _DELAY_FACTORS), 0.0)
        self._periods_s: deque[float] = deque([_USUAL_PERIOD_S], maxlen=5)
        self._observed: Motion | None = None
        self._obeyed = (-math.inf, 0.0, 0.0)
        """The time of the last cycle, and the velocity then by the commands alone."""

    def record(self, t: float, speed: float, yaw_rate: float) -> None:
        while self._commands and self._commands[-1][0] >= t:
            self._commands.pop()
        if not self._commands or self._commands[-1][1:] != (speed, yaw_rate):
            self._commands.append((t, speed, yaw_rate))
        while len(self._commands) > 1 and self._commands[1][0] < t - 2 * self._robot.delay - _PAUSE_S:
            self._commands.popleft()

    def observe(self, t: float, motion: Motion) -> None:
        """Once a cycle, before its outlook."""
        (last_s, *obeyed), before, self._observed = self._obeyed, self._observed, motion
        if before is None or not 0.0 <= t - last_s < _PAUSE_S:
            self._obeyed = (t, *motion.velocity)
            return
        if t > last_s:
            self._periods_s.append(t - last_s)
        self._learn(before, motion)
        self._obeyed = (t, *self._velocity_after(obeyed[0], obeyed[1], last_s, t, self._delay_s, 1.0))

    def outlook(self, t: float, motion: Motion) -> Outlook:
        """From the moment of the last odometry, the robot is taken to have obeyed its commands."""
        delay_s, (obeyed_s, *obeyed) = self._delay_s, self._obeyed
        period_s = min(max(sorted(self._periods_s)[len(self._periods_s) // 2], _PERIODS_S[0]), _PERIODS_S[1])
        velocity = self._velocity_after(
            *motion.velocity, motion.t - motion.velocity_age_s, motion.t, delay_s, self._gauge.share
        )
        state = self._follow((*motion.pose, *velocity), motion.t, t + delay_s, delay_s, self._gauge.share)
        commanded = self._velocity_after(obeyed[0], obeyed[1], obeyed_s, t + delay_s, delay_s, 1.0)
        unused_s = max(self._robot.delay - delay_s, 0.0)
        holds_s = period_s + unused_s, max(period_s, BASE_TIMEOUT_S) + unused_s
        return Outlook(state, commanded, delay_s, period_s, *holds_s, self._measured, self._robot.max_accel)

    @property
    def _measured(self) -> Robot:
        if (share := self._gauge.share) not in self._as_measured:
            self._as_measured[share] = replace(self._robot, max_accel=share * self._robot.max_accel)
        return self._as_measured[share]

    @property
    def _delay_s(self) -> float:
        return min(self._misfits, key=self._misfits.__getitem__)

    def _learn(self, before: Motion, now: Motion) -> None:
        """Score each candidate delay, and braking, by how well it explains the change in velocity."""
        from_s, to_s = before.t - before.velocity_age_s, now.t - now.velocity_age_s
        for delay_s, misfit in self._misfits.items() if to_s > from_s else ():
            speed, yaw_rate = self._velocity_after(*before.velocity, from_s, to_s, delay_s, self._gauge.share)
            miss = abs(speed - now.velocity[0]) + self._radius_m * abs(yaw_rate - now.velocity[1])
            self._misfits[delay_s] = misfit * math.exp((from_s - to_s) / _MEMORY_S) + round(miss, 4)
        # At a steady command, only the error in the wheels' scale would be scored.
        asked_mps = self._asked_mps(to_s)
        if to_s > from_s and abs(asked_mps - before.velocity[0]) > _SCALE_ERROR * abs(asked_mps) + _CHANGE_MPS:
            start = (0.0, 0.0, 0.0, *before.velocity)
            expected = [self._follow(start, from_s, to_s, self._delay_s, share)[3] for share in SHARES]
            self._gauge.score(before.velocity[0], now.velocity[0], np.array(expected))
        self._gauge.age(max(to_s - from_s, 0.0))

    def _asked_mps(self, t: float) -> float:
        return next((speed for sent_s, speed, _ in reversed(self._commands) if sent_s + self._delay_s <= t), 0.0)

    def _velocity_after(
        self, speed: float, yaw_rate: float, from_s: float, to_s: float, delay_s: float, share: float
    ) -> tuple[float, float]:
        return self._follow((0.0, 0.0, 0.0, speed, yaw_rate), from_s, to_s, delay_s, share)[3:]

    def _follow(self, state: State, from_s: float, to_s: float, delay_s: float, share: float) -> State:
        pose, (speed, yaw_rate) = state[:3], state[3:]
        commands = [(-math.inf, speed, yaw_rate), *self._commands, (math.inf, 0.0, 0.0)]
        for (sent_s, target_mps, target_radps), (next_s, _, _) in pairwise(commands):
            if next_s + delay_s <= from_s:
                continue
            duration_s = min(next_s + delay_s, to_s) - max(sent_s + delay_s, from_s)
            if duration_s > 1e-6:
                speed, mean_speed = _ramp(speed, target_mps, share * self._robot.max_accel, duration_s)
                yaw_rate, mean_yaw_rate = _ramp(yaw_rate, target_radps, self._robot.max_yaw_accel, duration_s)
                pose = drive(pose, mean_speed, mean_yaw_rate, duration_s)
        return (*pose, speed, yaw_rate)


def _ramp(value: float, target: float, rate: float, duration_s: float) -> tuple[float, float]:
    """The final and the mean value."""
    change = min(max(target - value, -rate * duration_s), rate * duration_s)
    return value + change, value + change * (1.0 - abs(change) / (2 * rate * duration_s))
