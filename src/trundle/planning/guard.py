"""The last stage before the wheels. It knows no planner, map or network."""

import math
from dataclasses import replace

import numpy as np

from trundle.arrays import Floats
from trundle.geometry.plane import Pose2
from trundle.planning.latency import CommandLog, Outlook
from trundle.planning.robot import Command, Limits, Robot
from trundle.planning.stopping import Hazards, hazards_for, intrusion_m, stoppable_speed_mps

NOBODY = np.empty((0, 4))
_BLIND_REVERSE_MPS = 0.3
_OVERREAD_MPS = 0.12


class Guard:
    """Lets a command through only if the robot can stop after it, within what it sees."""

    def __init__(self, robot: Robot) -> None:
        self._robot = robot
        self._limits = robot.limits()
        self._log = CommandLog(robot)

    def check(
        self,
        t: float,
        wanted: Command,
        pose: Pose2,
        velocity: tuple[float, float],
        obstacles: Floats | None,
        people: Floats = NOBODY,
        sight_m: tuple[float, float] = (math.inf, math.inf),
    ) -> Command:
        """`obstacles` is None when blind. `sight_m` is how far the ground is seen ahead and behind."""
        if not all(map(math.isfinite, (t, *pose, *velocity))):
            return Command(planner=wanted.planner, reason="invalid odometry")
        outlook = self._log.outlook(t, pose, velocity)
        if obstacles is None:
            command = braking(outlook, self._limits, wanted.planner, "blind")
        elif not (math.isfinite(wanted.speed) and math.isfinite(wanted.yaw_rate)):
            command = braking(outlook, self._limits, wanted.planner, "invalid command")
        else:
            limited = self._within_limits(wanted, outlook, sight_m)
            hazards = hazards_for(outlook, self._limits, obstacles, people, (abs(limited.speed), abs(limited.yaw_rate)))
            command = self._stoppable(limited, outlook, hazards)
        command = _truly_slower(command, outlook)
        self._log.record(t, command.speed, command.yaw_rate)
        return replace(command, speed=float(command.speed), yaw_rate=float(command.yaw_rate))

    def note_stop(self, t: float) -> None:
        """The host sent a zero command of its own."""
        self._log.record(t, 0.0, 0.0)

    def _within_limits(self, wanted: Command, outlook: Outlook, sight_m: tuple[float, float]) -> Command:
        limits, reaction_s = self._limits, outlook.lead_s + outlook.standing_s
        room_m = sight_m[int(wanted.speed < 0)] - limits.half_length_m - limits.margin_m
        seen_mps = stoppable_speed_mps(room_m, reaction_s, limits.accel_mps2)
        if wanted.speed < 0 and math.isnan(sight_m[1]):
            seen_mps = _BLIND_REVERSE_MPS
        # Scale both together, so that the robot stays on the arc that was planned.
        scale = min(
            1.0,
            min(limits.speed_mps, seen_mps) / abs(wanted.speed) if wanted.speed else 1.0,
            limits.yaw_rate_radps / abs(wanted.yaw_rate) if wanted.yaw_rate else 1.0,
        )
        reason = "short sight" if seen_mps < min(abs(wanted.speed), limits.speed_mps) else wanted.reason
        return replace(wanted, speed=wanted.speed * scale, yaw_rate=wanted.yaw_rate * scale, reason=reason)

    def _stoppable(self, wanted: Command, outlook: Outlook, hazards: Hazards) -> Command:
        if intrusion_m(hazards, self._limits, float(wanted.speed), float(wanted.yaw_rate), 0.0) == 0.0:
            return wanted
        brake = braking(outlook, self._limits, wanted.planner, "obstacle")
        for share in (0.75, 0.5, 0.25, 0.1):
            speed = brake.speed + share * (wanted.speed - brake.speed)
            yaw_rate = brake.yaw_rate + share * (wanted.yaw_rate - brake.yaw_rate)
            if intrusion_m(hazards, self._limits, speed, yaw_rate, 0.0) == 0.0:
                return replace(brake, speed=speed, yaw_rate=yaw_rate)
        return least_harm(outlook, self._limits, hazards, brake)


def _truly_slower(command: Command, outlook: Outlook) -> Command:
    """Slowing is reckoned from odometry. If that reads high, as spinning wheels do, the robot would speed up."""
    measured_mps, commanded_mps = abs(outlook.state[3]), abs(outlook.commanded_mps)
    if measured_mps < commanded_mps + _OVERREAD_MPS or abs(command.speed) > measured_mps - 0.01:
        return command
    scale = commanded_mps / measured_mps
    return replace(command, speed=command.speed * scale, yaw_rate=command.yaw_rate * scale)


def braking(outlook: Outlook, limits: Limits, planner: str, reason: str) -> Command:
    """The hardest stop that stays on the present arc, which is the stop that earlier commands were checked for."""
    speed, yaw_rate = outlook.state[3:]
    braking_s = max(abs(speed) / limits.accel_mps2, abs(yaw_rate) / limits.yaw_accel_radps2)
    left = max(1.0 - outlook.period_s / braking_s, 0.0) if braking_s else 0.0
    return Command(speed * left, yaw_rate * left, planner, reason)


def least_harm(outlook: Outlook, limits: Limits, hazards: Hazards, brake: Command) -> Command:
    """When something has stepped in the way of the stop itself: brake fully, and steer to keep the most room."""
    if intrusion_m(hazards, limits, brake.speed, brake.yaw_rate, 0.0) == 0.0:
        return brake
    speed, yaw_rate = outlook.state[3:]
    speed = math.copysign(max(abs(speed) - limits.accel_mps2 * outlook.period_s, 0.0), speed)
    step = limits.yaw_accel_radps2 * outlook.period_s
    options = [brake.yaw_rate, *(yaw_rate + share * step for share in (-1.0, -0.5, 0.0, 0.5, 1.0))]
    options = [min(max(option, -limits.yaw_rate_radps), limits.yaw_rate_radps) for option in options]
    best = min(options, key=lambda option: intrusion_m(hazards, limits, speed, option, math.inf) + 0.01 * abs(option))
    return replace(brake, speed=speed, yaw_rate=best)
