"""Commands take a while to reach the wheels. This follows those on the way, and learns how long the while is."""

import math
from collections import deque
from dataclasses import dataclass
from itertools import pairwise

from trundle.geometry.plane import Pose2, drive
from trundle.planning.footprint import State
from trundle.planning.robot import Robot

_DELAY_FACTORS = (1.0, 0.0, 0.5, 0.75, 1.5, 2.0)
_MEMORY_S = 5.0
_USUAL_PERIOD_S = 0.1
BASE_TIMEOUT_S = 0.3
"""A base obeys a command for this long if no other follows."""


@dataclass(frozen=True)
class Outlook:
    """What a command given now has to work with."""

    state: State
    """When it takes effect."""
    lead_s: float
    """How long until then."""
    period_s: float
    """How long until the next command."""
    hold_s: float
    """How long it may stay in force: the period, and the part of the robot's stated delay that is not in use."""
    standing_s: float
    """The same if no other follows."""
    commanded_mps: float
    """The speed when it takes effect, going by the commands alone and not by odometry."""


class CommandLog:
    def __init__(self, robot: Robot) -> None:
        self._robot = robot
        self._commands: deque[tuple[float, float, float]] = deque()
        self._misfits = dict.fromkeys((factor * robot.delay for factor in _DELAY_FACTORS), 0.0)
        self._observed: tuple[float, tuple[float, float]] | None = None
        self._periods_s: deque[float] = deque([_USUAL_PERIOD_S], maxlen=5)
        self._commanded_mps = 0.0

    def record(self, t: float, speed: float, yaw_rate: float) -> None:
        while self._commands and self._commands[-1][0] >= t:
            self._commands.pop()
        self._commands.append((t, speed, yaw_rate))
        while len(self._commands) > 1 and self._commands[1][0] < t - 2 * self._robot.delay - 1.0:
            self._commands.popleft()

    def outlook(self, t: float, pose: Pose2, velocity: tuple[float, float]) -> Outlook:
        last_s = self._observed[0] if self._observed else -math.inf
        self._learn(t, velocity)
        delay_s = min(self._misfits, key=lambda delay_s: self._misfits[delay_s])
        self._commanded_mps = self._obeyed_mps(last_s, t, delay_s) if 0.0 <= t - last_s < 1.0 else velocity[0]
        period_s = min(max(sorted(self._periods_s)[len(self._periods_s) // 2], 0.02), 0.5)
        state = self._follow((*pose, *velocity), t, t + delay_s, delay_s)
        hold_s = period_s + max(self._robot.delay - delay_s, 0.0)
        return Outlook(
            state,
            delay_s,
            period_s,
            hold_s,
            hold_s + max(BASE_TIMEOUT_S - period_s, 0.0),
            self._obeyed_mps(t, t + delay_s, delay_s),
        )

    def _obeyed_mps(self, from_s: float, to_s: float, delay_s: float) -> float:
        return self._follow((0.0, 0.0, 0.0, self._commanded_mps, 0.0), from_s, to_s, delay_s)[3]

    def _learn(self, t: float, velocity: tuple[float, float]) -> None:
        """Score each candidate delay by how well it explains the change in velocity."""
        if self._observed is not None and 0.0 < (elapsed_s := t - self._observed[0]) < 1.0:
            self._periods_s.append(elapsed_s)
            for delay_s, misfit in self._misfits.items():
                *_, speed, yaw_rate = self._follow((0.0, 0.0, 0.0, *self._observed[1]), t - elapsed_s, t, delay_s)
                miss = abs(speed - velocity[0]) + self._robot.radius * abs(yaw_rate - velocity[1])
                self._misfits[delay_s] = misfit * math.exp(-elapsed_s / _MEMORY_S) + round(miss, 6)
        self._observed = (t, velocity)

    def _follow(self, state: State, from_s: float, to_s: float, delay_s: float) -> State:
        pose, (speed, yaw_rate) = state[:3], state[3:]
        commands = [(-math.inf, speed, yaw_rate), *self._commands, (math.inf, 0.0, 0.0)]
        for (sent_s, *target), (next_s, *_) in pairwise(commands):
            duration_s = min(next_s + delay_s, to_s) - max(sent_s + delay_s, from_s)
            if duration_s > 1e-6:
                speed, mean_speed = _ramp(speed, target[0], self._robot.max_accel, duration_s)
                yaw_rate, mean_yaw_rate = _ramp(yaw_rate, target[1], self._robot.max_yaw_accel, duration_s)
                pose = drive(pose, mean_speed, mean_yaw_rate, duration_s)
        return (*pose, speed, yaw_rate)


def _ramp(value: float, target: float, rate: float, duration_s: float) -> tuple[float, float]:
    """The final and the mean value."""
    change = min(max(target - value, -rate * duration_s), rate * duration_s)
    return value + change, value + change * (1.0 - abs(change) / (2 * rate * duration_s))
