"""Which way is up, from the IMU, by a complementary filter."""

import math
from collections import deque

import numpy as np

from trundle.arrays import Floats
from trundle.sensors.measurements import Imu

_GRAVITY_MPS2 = 9.81
_MEMORY_S = 5.0  # Speeding up to a walk then tilts the estimate by under 2 degrees, even if the wheels do not tell.
_BIAS_MEMORY_S, _MOST_BIAS_RADPS = 2.0, 0.03
_SETTLING_S, _LEAP_MPS = 0.5, 0.3
"""A young estimate has little to average. If the speed leaps then, it is odometry that is only now being heard."""
_STANDING_MPS = 0.001
_SILENT_NS = 250_000_000
_STEEPEST_RAD = math.radians(20)  # No sidewalk is steeper, so beyond this the IMU's mount or units are wrong.


class Attitude:
    def __init__(self) -> None:
        self._rates: deque[tuple[int, Floats]] = deque(maxlen=400)
        self._up, self._bias_radps = (0.0, 0.0, 1.0), np.zeros(3)
        self._age_s = self._speed_mps = 0.0

    def add(self, imu: Imu, speed_mps: float) -> None:
        """`speed_mps` is the wheels', by which the robot's own acceleration is told from gravity."""
        elapsed_ns = imu.stamp_ns - self._rates[-1][0] if self._rates else -1
        leapt = abs(speed_mps - self._speed_mps) > (_LEAP_MPS if self._speed_mps else _LEAP_MPS / 3)
        if not 0 <= elapsed_ns < _SILENT_NS or (leapt and self._age_s < 2 * _SETTLING_S):
            self._rates.clear()
            self._age_s, self._speed_mps, elapsed_ns = 0.0, speed_mps, 0
        step_s, rate = elapsed_ns * 1e-9, imu.angular_velocity_radps - self._bias_radps
        if abs(speed_mps) < _STANDING_MPS and np.abs(rate).max() < _MOST_BIAS_RADPS:
            self._bias_radps = self._bias_radps + rate * step_s / _BIAS_MEMORY_S
        self._rates.append((imu.stamp_ns, rate))
        (p, q, r), (x, y, z), (ax, ay, az) = rate.tolist(), self._up, imu.acceleration_mps2.tolist()
        turned = x + step_s * (y * r - z * q), y + step_s * (z * p - x * r), z + step_s * (x * q - y * p)
        own_mps2 = (speed_mps - self._speed_mps) / step_s if step_s else 0.0
        felt = ax - own_mps2, ay - speed_mps * r, az
        self._age_s, self._speed_mps = self._age_s + step_s, speed_mps
        share = step_s / min(self._age_s, _MEMORY_S) if self._age_s else 1.0
        x, y, z = (old + share * (new / _GRAVITY_MPS2 - old) for old, new in zip(turned, felt, strict=True))
        self._up = x, y, z

    def R_level_base(self, stamp_ns: int) -> Floats:
        """Takes out roll and pitch. With no IMU, or one that makes no sense, it is the identity."""
        x, y, z = self._up
        length = math.hypot(x, y, z)
        if not self._is_heard(stamp_ns) or not 0.7 < length < 1.3 or z < length * math.cos(_STEEPEST_RAD):
            return np.eye(3)
        if self._speed_mps and self._age_s < _SETTLING_S:
            return np.eye(3)
        x, y, z = x / length, y / length, z / length
        k = 1.0 / (1.0 + z)
        return np.array([[1 - k * x * x, -k * x * y, -x], [-k * x * y, 1 - k * y * y, -y], [x, y, z]])

    def with_rocking(self, twist: Floats, from_ns: int, to_ns: int) -> Floats:
        """Wheels know nothing of how fast the base rolls and pitches."""
        rates = [rate for stamp_ns, rate in list(self._rates)[-60:] if from_ns < stamp_ns <= to_ns]
        if not rates or np.abs(rocking := np.mean(rates, axis=0)[:2]).max() > 1.0:
            return twist
        return np.concatenate([rocking, twist[2:]])

    def _is_heard(self, stamp_ns: int) -> bool:
        return bool(self._rates) and abs(stamp_ns - self._rates[-1][0]) < _SILENT_NS
