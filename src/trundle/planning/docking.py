"""Lining up at a stop with a heading: a turn on the spot, or for a base that steers, a shuttle along its line."""

import math

import numpy as np

from trundle.geometry.plane import Pose2, to_body, wrap
from trundle.robot.chassis import Limits
from trundle.robot.kinematics import STILL_MPS, State, towards

_SPIN_HZ, _SPIN_RADPS = 1.5, (0.15, 0.8)  # Enough to overcome friction, and too little to startle anyone.
_PACE_MPS, _CLOSING_HZ = (0.06, 0.4), 1.2
_ASIDE_PER_M, _STEER_PER_M = 2.0, 8.0  # Critically damped, over a quarter of a metre.
_BEGINS_M, _BEGINS_ASIDE_M, _BEGINS_RAD = 1.5, 0.4, 0.6  # Wider than hybrid A* leaves it.
_ON_LINE_M, _ON_LINE_RAD = 0.04, 0.06
_BLOCKED_S, _PATIENCE_S = 1.5, 30.0


def seen_from(goal: Pose2, pose: Pose2) -> Pose2:
    x, y = to_body(goal, np.array(pose[:2])).tolist()
    return x, y, wrap(pose[2] - goal[2])


def can_line_up(goal: Pose2, pose: Pose2) -> bool:
    x, y, yaw = seen_from(goal, pose)
    return -_BEGINS_M < x < _BEGINS_ASIDE_M and abs(y) < _BEGINS_ASIDE_M and abs(yaw) < _BEGINS_RAD


class Docking:
    def __init__(self, t: float) -> None:
        self._began_s, self._moved_s, self._gear = t, t, 1.0

    def is_overdue(self, t: float) -> bool:
        return t - self._began_s > _PATIENCE_S

    def velocity(self, t: float, goal: Pose2, state: State, limits: Limits) -> tuple[float, float]:
        """The speed and yaw rate to aim for."""
        (x, y, yaw), radius_m = seen_from(goal, state[:3]), limits.turn_radius_m
        if not radius_m:
            rate = min(max(_SPIN_HZ * abs(yaw), _SPIN_RADPS[0]), _SPIN_RADPS[1], limits.yaw_rate_radps)
            return 0.0, math.copysign(min(rate, math.sqrt(limits.yaw_accel_radps2 * abs(yaw) / 2)), -yaw)
        self._moved_s = t if abs(state[3]) > STILL_MPS else self._moved_s
        is_on_line = abs(y) < _ON_LINE_M and abs(yaw) < _ON_LINE_RAD
        has_ended = x > 0.0 if self._gear > 0 else (is_on_line and x < 0.0) or x < -_BEGINS_M - radius_m / 2
        if has_ended or t - self._moved_s > _BLOCKED_S:
            self._gear, self._moved_s = -self._gear, t
        wanted_yaw = -self._gear * towards(0.0, _ASIDE_PER_M * y, math.sqrt(abs(y) / radius_m))
        curvature = towards(0.0, self._gear * _STEER_PER_M * (wanted_yaw - yaw), 1.0 / radius_m)
        if self._gear < 0:
            speed = -min(_PACE_MPS[1], limits.reverse_mps, limits.speed_mps)
        else:
            speed = min(max(-_CLOSING_HZ * x, _PACE_MPS[0]), _PACE_MPS[1], limits.speed_mps)
        return speed, speed * curvature
