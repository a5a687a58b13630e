"""How the robot moved between two moments, from its wheels and gyro, or failing those from its last matches."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from trundle.arrays import Floats, Transform
from trundle.geometry.poses import between, exp, log, orthonormalized
from trundle.geometry.trajectory import Trajectory
from trundle.localization.standing import GYRO, WHEELS, Standing
from trundle.sensors.measurements import Imu, Measurement, Odometry, Scan
from trundle.sensors.odometer import CLOCK_JUMP_NS, is_jump

WHEEL_REACH_S = 0.6
"""How far from a sample wheel odometry is still interpolated or extrapolated."""
_GYRO_REACH_S = 0.12
_GYRO_GAP_S = 0.25
_GYRO_DISAGREES_RADPS = 0.5
_SPINS_RADPS, _UPRIGHT = 3.0, 0.8
_COAST_S = 3.0
_ACCELERATION_MPS2, _TURN_ACCELERATION_RADPS2 = 2.0, 2.0
_GRAVITY_SMOOTHING_S = 0.5


@dataclass(frozen=True, eq=False)
class Increment:
    twist: Floats
    """The whole displacement, as the logarithm of T_earlier_later."""
    variances: Floats
    """Of its six numbers."""
    duration_s: float
    from_wheels: bool
    from_gyro: bool


class DeadReckoning:
    def __init__(self, odometry_error_m: float) -> None:
        self._odometry_error_m = odometry_error_m
        self.wheels = Trajectory()
        self._attitude = Trajectory()
        self._last_imu: Imu | None = None
        self._up_base: Floats | None = None
        self._standings, self._left_out = {name: Standing(name) for name in (GYRO, WHEELS)}, set[str]()
        self.coasting_twist: Floats | None = None
        """Per second. The tracker sets it from its matches, for when the wheels are silent."""

    @property
    def up_base(self) -> Floats | None:
        """Which way is up, by the accelerometer, unless that makes no sense for a robot on its wheels."""
        up = self._up_base
        return up if up is not None and self._uses(GYRO) and up[2] > _UPRIGHT * math.hypot(*up) else None

    @contextmanager
    def without(self, *sensors: str) -> Iterator[None]:
        before, self._left_out = self._left_out, {*self._left_out, *sensors}
        try:
            yield
        finally:
            self._left_out = before

    def judge(self, from_ns: int, to_ns: int, seen: Floats) -> None:
        """Holds the gyro and the wheels to the twist that the LiDAR saw."""
        elapsed_s = (to_ns - from_ns) * 1e-9
        if (turned := _displacement(self._attitude, from_ns, to_ns, _GYRO_REACH_S)) is not None:
            self._standings[GYRO].compare(turned[:3], seen[:3], elapsed_s)
        if (wheeled := _displacement(self.wheels, from_ns, to_ns, WHEEL_REACH_S)) is not None:
            # With no gyro to replace it, a wrong turn counts too, as the way that it moves a point a metre off.
            lever_m = float(turned is None or not self._uses(GYRO))
            own, seen = (np.array([each[3], each[4], each[2] * lever_m]) for each in (wheeled, seen))
            self._standings[WHEELS].compare(own, seen, elapsed_s)

    def has_wheels_at(self, stamp_ns: int) -> bool:
        return self._uses(WHEELS) and self.T_odom_base(stamp_ns) is not None

    def _uses(self, sensor: str) -> bool:
        return sensor not in self._left_out and not self._standings[sensor].has_failed

    def add(self, measurement: Measurement) -> None:
        if isinstance(measurement, Odometry):
            self._add_odometry(measurement)
        elif isinstance(measurement, Imu):
            self._add_imu(measurement)

    def _add_odometry(self, odometry: Odometry) -> None:
        if is_jump(self.wheels, odometry):
            self.wheels = Trajectory()
        self.wheels.add(odometry.stamp_ns, odometry.T_odom_base)

    def _add_imu(self, imu: Imu) -> None:
        last = self._last_imu
        if last is not None and 0 <= last.stamp_ns - imu.stamp_ns < CLOCK_JUMP_NS:
            return
        self._last_imu = imu
        elapsed_s = math.inf if last is None else (imu.stamp_ns - last.stamp_ns) * 1e-9
        if last is None or not 0 < elapsed_s <= _GYRO_GAP_S:
            self._attitude = Trajectory([(imu.stamp_ns, np.eye(4))])
            self._up_base = imu.acceleration_mps2 if imu.acceleration_mps2.any() else None
            return
        turn = np.zeros(6)
        turn[:3] = (imu.angular_velocity_radps + last.angular_velocity_radps) * (elapsed_s / 2)
        step = exp(turn)
        self._attitude.add(imu.stamp_ns, self._attitude.poses[-1] @ step)
        if self._up_base is not None:
            share = elapsed_s / _GRAVITY_SMOOTHING_S
            carried = self._up_base @ step[:3, :3] if self._standings[GYRO].is_proven else self._up_base
            self._up_base = (1 - share) * carried + share * imu.acceleration_mps2

    def forget_before(self, stamp_ns: int) -> None:
        self.wheels.forget_before(stamp_ns)
        self._attitude.forget_before(stamp_ns)
        if len(self._attitude):
            self._attitude.poses[-1] = orthonormalized(self._attitude.poses[-1])

    def T_odom_base(self, stamp_ns: int) -> Transform | None:
        return self.wheels.at(stamp_ns, WHEEL_REACH_S)

    def sweep_twist(self, scan: Scan) -> Floats:
        """Per second."""
        first_ns, last_ns = scan.sweep_ns
        return (
            np.zeros(6) if first_ns == last_ns else self.motion(first_ns, last_ns).twist / ((last_ns - first_ns) * 1e-9)
        )

    def motion(self, from_ns: int, to_ns: int) -> Increment:
        duration_s = (to_ns - from_ns) * 1e-9
        elapsed_s = abs(duration_s)
        wheeled = _displacement(self.wheels, from_ns, to_ns, WHEEL_REACH_S) if self._uses(WHEELS) else None
        turned = _displacement(self._attitude, from_ns, to_ns, _GYRO_REACH_S) if self._uses(GYRO) else None
        if wheeled is not None:
            twist = wheeled
            distance_m = math.hypot(*twist[3:])
            # Wheels know nothing of roll and pitch, and slip most in turns.
            tilt, yaw = 1e-3 * distance_m, 1e-4 * distance_m + 2e-3 * abs(twist[2])
            along = self._odometry_error_m**2 * distance_m + 1e-4 * abs(twist[2])
            variances = np.array([tilt, tilt, yaw, along, along, along]) + 2e-5 * elapsed_s
        else:
            known = self.coasting_twist is not None
            twist = np.zeros(6) if self.coasting_twist is None else self.coasting_twist * duration_s
            twist *= min(1.0, _COAST_S / max(elapsed_s, 1e-9))
            coast_s = min(elapsed_s, _COAST_S)
            turn_rad = min(_TURN_ACCELERATION_RADPS2 * coast_s**2 / 2 + 0.2 * coast_s, 0.6)
            shift_m = min(_ACCELERATION_MPS2 * coast_s**2 / 2 + (0.3 if known else 10.0) * coast_s, 3.0)
            variances = np.array([turn_rad / 4, turn_rad / 4, turn_rad, shift_m, shift_m, shift_m / 4]) ** 2
        if turned is not None and not self._standings[GYRO].is_proven:
            # Until the LiDAR has borne it out, a gyro is believed only where it says nothing surprising.
            miss_radps = math.dist(turned[:3], twist[:3]) / max(elapsed_s, 1e-9)
            turned = None if miss_radps > (_GYRO_DISAGREES_RADPS if wheeled is not None else _SPINS_RADPS) else turned
        if turned is not None:
            # Wheels slip and gyros freeze: when the two disagree, follow the gyro but keep the doubt.
            doubt_rad = abs(turned[2] - twist[2]) if wheeled is not None else 0.0
            twist[:3] = turned[:3]
            variances[:3] = np.array([4e-4, 4e-4, 2e-5]) * elapsed_s + 1e-4 * np.abs(turned[:3])
            variances[2] += doubt_rad**2 if doubt_rad > _GYRO_DISAGREES_RADPS * elapsed_s else 0.0
        return Increment(twist, variances, duration_s, wheeled is not None, turned is not None)


def _displacement(trajectory: Trajectory, from_ns: int, to_ns: int, reach_s: float) -> Floats | None:
    first, last = trajectory.at(from_ns, reach_s), trajectory.at(to_ns, reach_s)
    return None if first is None or last is None else log(between(first, last))
