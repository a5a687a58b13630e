"""One immutable value per sensor reading. Stamps are integer nanoseconds."""

from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

from trundle.arrays import Floats, Pixels, Transform

MAX_POINTS = 4_000_000


@dataclass(frozen=True, eq=False)
class Scan:
    stamp_ns: int
    points_lidar: Floats
    """(N, 3) float32, all finite."""
    times_s: Floats | None
    """(N,) float32 time of each point after the stamp, possibly negative; None if the sensor gives none."""
    T_base_lidar: Transform
    parts: tuple["Scan", ...] = ()
    """If it was merged from several LiDARs: each one's own scan, the main one first."""
    base_height_m: float = 0.0
    """Above the ground, by tf; 0 if that does not tell."""

    @cached_property
    def sweep_ns(self) -> tuple[int, int]:
        """The stamps of the first and last points."""
        if self.times_s is None or not len(self.times_s):
            return self.stamp_ns, self.stamp_ns
        first_s, last_s = float(self.times_s.min()), float(self.times_s.max())
        return self.stamp_ns + round(first_s * 1e9), self.stamp_ns + round(last_s * 1e9)


@dataclass(frozen=True, eq=False)
class Odometry:
    stamp_ns: int
    T_odom_base: Transform


@dataclass(frozen=True, eq=False)
class Imu:
    """Both vectors are in the base frame's axes."""

    stamp_ns: int
    angular_velocity_radps: Floats
    acceleration_mps2: Floats
    """Points up at rest."""

    @property
    def is_sound(self) -> bool:
        """Finite, and within the range of any real IMU."""
        return bool((abs(self.angular_velocity_radps) < 100.0).all() and (abs(self.acceleration_mps2) < 1e4).all())


@dataclass(frozen=True, eq=False)
class GnssFix:
    stamp_ns: int
    latitude_deg: float
    longitude_deg: float
    altitude_m: float
    sigma_m: float | None
    """The receiver's own horizontal standard deviation, if it gives one."""
    antenna_base: Floats


@dataclass(frozen=True, eq=False)
class Picture:
    """From a pinhole camera: distortion has been taken out."""

    stamp_ns: int
    rgb: Pixels
    intrinsics: Floats
    """3 x 3, from the camera's frame to pixels."""
    T_base_camera: Transform
    """The camera's frame is the optical one: x right, y down, z forward."""
    poses: dict[int, Floats] | None = None
    """People's joints by person, from a simulated camera that stands in for the pose model."""
    base_height_m: float = 0.0
    camera: int = 1
    """The main one, which looks ahead, is the first."""


@dataclass(frozen=True, eq=False)
class Cloud:
    """From a depth camera or a planar laser scanner. It shows what is near, and is neither mapped nor matched."""

    stamp_ns: int
    sensor: str
    """Tells one sensor from another."""
    points_sensor: Floats
    """(N, 3) float32, all finite."""
    T_base_sensor: Transform
    planar: bool = False
    base_height_m: float = 0.0


@dataclass(frozen=True, eq=False)
class Echo:
    """From a sonar, a radar or a time-of-flight sensor, which gives the nearest thing in a cone about its x axis."""

    stamp_ns: int
    sensor: str
    range_m: float
    """Infinite if nothing is within `max_range_m`."""
    max_range_m: float
    field_of_view_rad: float
    T_base_sensor: Transform
    base_height_m: float = 0.0


@dataclass(frozen=True, eq=False)
class Bump:
    stamp_ns: int
    pressed: bool


NearField: TypeAlias = Cloud | Echo | Bump
Measurement: TypeAlias = Scan | Odometry | Imu | GnssFix | Picture | NearField
