"""Wheel odometry, an IMU and GNSS, each with the errors of a cheap real one."""

import math

import numpy as np

from trundle.arrays import Floats, Transform
from trundle.geometry.geodesy import GeodeticOrigin
from trundle.geometry.plane import Pose2, drive
from trundle.geometry.poses import between, from_xyz_rpy, log, transform_points
from trundle.sensors.measurements import GnssFix, Imu, Odometry
from trundle.sim.district import WORLD_ORIGIN

_GRAVITY_MPS2 = 9.81


class Wheels:
    """Planar, 1 to 3 % long or short, turning 0.1 degrees a metre, and noisy."""

    def __init__(self, rng: np.random.Generator) -> None:
        self._rng = rng
        self._scale = 1.0 + rng.choice([-1, 1]) * rng.uniform(0.01, 0.03)
        self._turn_scale = 1.0 + rng.uniform(-0.03, 0.03)
        self._curl_radpm = rng.choice([-1, 1]) * math.radians(0.1)
        self._pose: Pose2 = (0.0, 0.0, 0.0)

    def measure(self, stamp_ns: int, distance_m: float, turn_rad: float) -> Odometry:
        noise = self._rng.standard_normal(2) * math.sqrt(abs(distance_m) + 0.3 * abs(turn_rad))
        distance_m, turn_rad = distance_m * self._scale, turn_rad * self._turn_scale + distance_m * self._curl_radpm
        self._pose = drive(self._pose, distance_m + 0.005 * noise[0], turn_rad + 0.002 * noise[1], 1.0)
        return Odometry(stamp_ns, from_xyz_rpy(self._pose[0], self._pose[1], yaw=self._pose[2]))


class InertialUnit:
    def __init__(self, rng: np.random.Generator) -> None:
        self._rng = rng
        self._gyro_bias_radps, self._accelerometer_bias_mps2 = rng.normal(0, 0.003, 3), rng.normal(0, 0.05, 3)
        self._velocity_mps: Floats | None = None

    def measure(self, stamp_ns: int, T_world_before: Transform, T_world_base: Transform, elapsed_s: float) -> Imu:
        rate = log(between(T_world_before, T_world_base))[:3] / elapsed_s
        velocity = (T_world_base[:3, 3] - T_world_before[:3, 3]) / elapsed_s
        acceleration = np.zeros(3) if self._velocity_mps is None else (velocity - self._velocity_mps) / elapsed_s
        self._velocity_mps = velocity
        force = (acceleration + np.array([0.0, 0.0, _GRAVITY_MPS2])) @ T_world_base[:3, :3]
        return Imu(
            stamp_ns,
            rate + self._gyro_bias_radps + self._rng.normal(0, 0.004, 3),
            force + self._accelerometer_bias_mps2 + self._rng.normal(0, 0.08, 3),
        )


class Receiver:
    """One fix a second that wanders by 1.5 m, with multipath jumps of 8 to 25 m that it does not own up to."""

    PERIOD_NS = 10**9
    _SIGMA_M, _MEMORY = 1.5, 0.97
    ANTENNA_BASE = np.array([-0.2, 0.0, 1.0])

    def __init__(self, rng: np.random.Generator, origin: GeodeticOrigin = WORLD_ORIGIN) -> None:
        self._rng, self._origin = rng, origin
        self._wander_m = rng.normal(0, self._SIGMA_M, 3)
        self._jump_m, self._jump_fixes = np.zeros(3), 0

    def measure(self, stamp_ns: int, T_world_base: Transform) -> GnssFix:
        fresh_m = self._rng.normal(0, self._SIGMA_M * math.sqrt(1 - self._MEMORY**2), 3)
        self._wander_m = self._MEMORY * self._wander_m + fresh_m
        self._jump_fixes -= 1
        if self._jump_fixes <= 0 and self._rng.random() < 0.02:
            bearing = self._rng.uniform(0, math.tau)
            self._jump_m = self._rng.uniform(8, 25) * np.array([math.cos(bearing), math.sin(bearing), 0.5])
            self._jump_fixes = int(self._rng.integers(2, 8))
        error_m = self._wander_m + (self._jump_m if self._jump_fixes > 0 else 0.0)
        antenna = transform_points(T_world_base, self.ANTENNA_BASE) + error_m
        latitude, longitude = self._origin.to_geodetic(antenna[:2])
        altitude_m = self._origin.altitude_m + antenna[2] - self._origin.anchor_m[2]
        return GnssFix(stamp_ns, float(latitude), float(longitude), altitude_m, self._SIGMA_M, self.ANTENNA_BASE)
