"""Measurements from the plain numbers that `Stack` is given."""

import math

import numpy as np
from numpy.typing import ArrayLike

from trundle.arguments import array, numbers, rows, transform
from trundle.arrays import Transform
from trundle.errors import InputError
from trundle.sensors.measurements import MAX_POINTS, Cloud, Echo, Imu, Scan
from trundle.sensors.ranging import echo_range_m, laser_points
from trundle.sensors.thinning import even_sample

_LATEST_S = 9e9  # Nanoseconds fit 64 bits until then. More is a stamp in some smaller unit.
_LONGEST_SWEEP_S = 1.0


def stamp_ns_of(t: float) -> int:
    if not abs(seconds := numbers([t], 1, "time", "seconds")[0]) < _LATEST_S:
        raise InputError(f"The time is {t}; give seconds.")
    return round(seconds * 1e9)


def imu_of(t: float, angular_velocity: ArrayLike, acceleration: ArrayLike) -> Imu | None:
    """None if the sensor has failed."""
    rate = np.array(numbers(angular_velocity, 3, "angular velocity", "(x, y, z)"))
    imu = Imu(stamp_ns_of(t), rate, np.array(numbers(acceleration, 3, "acceleration", "(x, y, z)")))
    return imu if imu.is_sound else None


def scan_of(t: float, points: ArrayLike, T_base_lidar: ArrayLike, times: ArrayLike | None) -> Scan:
    """Points that are not finite, as beams with no return give, are left out."""
    stamp_ns, cloud, T = stamp_ns_of(t), rows(points, 3, "points", np.float32), transform(T_base_lidar, "T_base_lidar")
    if len(cloud) > MAX_POINTS:
        raise InputError(f"The scan has {len(cloud):,} points, and the limit is {MAX_POINTS:,}. Thin it.")
    if not np.isfinite(T).all():
        raise InputError("`T_base_lidar` is not finite.")
    kept = np.isfinite(cloud[:, 0]) & np.isfinite(cloud[:, 1]) & np.isfinite(cloud[:, 2])
    if times is None:
        return Scan(stamp_ns, cloud.compress(kept, axis=0), None, T)
    if (times_s := array(times, "times", "seconds")).shape != (len(cloud),):
        raise InputError(f"`times` has shape {times_s.shape}; give one for each of the {len(cloud)} points.")
    kept &= np.isfinite(times_s)
    offsets_s = min(times_s[kept], times_s[kept] - t, key=lambda each: np.abs(each).max(initial=0.0))
    if np.abs(offsets_s).max(initial=0.0) > _LONGEST_SWEEP_S:
        raise InputError(f"`times` is over {_LONGEST_SWEEP_S:.0f} s from `t`; give seconds, from `t` or on its clock.")
    return Scan(stamp_ns, cloud.compress(kept, axis=0), offsets_s.astype(np.float32), T)


def cloud_of(t: float, points: ArrayLike, T_base_sensor: ArrayLike, sensor: str) -> Cloud:
    """A depth camera's (N, 3) or (height, width, 3) points. They are thinned, and those with no depth left out."""
    stamp_ns, T = stamp_ns_of(t), _mount(T_base_sensor, sensor)
    grid = array(points, "points", "an (N, 3) array", np.float32)
    if grid.ndim != 3 or grid.shape[2] != 3:
        grid = rows(grid, 3, "points", np.float32)[None]
    cloud = grid[even_sample(*grid.shape[:2]) or ...].reshape(-1, 3)
    return Cloud(stamp_ns, sensor, cloud.compress(np.isfinite(cloud).all(axis=1) & cloud.any(axis=1), axis=0), T)


def laser_scan_of(
    t: float, ranges_m: ArrayLike, first_rad: float, step_rad: float, T_base_sensor: ArrayLike, sensor: str
) -> Cloud:
    """Angles are about the scanner's z axis. NaN, +Inf and 0 are no return, and -Inf is one too close to measure."""
    stamp_ns, T = stamp_ns_of(t), _mount(T_base_sensor, sensor)
    if (beams_m := array(ranges_m, "ranges_m", "metres")).ndim != 1 or len(beams_m) > MAX_POINTS:
        raise InputError(f"`ranges_m` has shape {beams_m.shape}; give one range for each beam.")
    first_rad, step_rad = numbers([first_rad, step_rad], 2, "first angle and step", "two numbers, in radians")
    if not (abs(first_rad) < 2.1 * math.pi and 0 < abs(step_rad) * max(len(beams_m) - 1, 1) < 2.1 * math.pi):
        raise InputError(
            f"{len(beams_m)} beams from {first_rad:g} in steps of {step_rad:g} are not a fan of up to a turn; "
            "give `first_rad` and `step_rad` in radians."
        )
    return Cloud(stamp_ns, sensor, laser_points(beams_m, first_rad, step_rad), T, planar=True)


def echo_of(
    t: float, range_m: float, max_range_m: float, field_of_view_rad: float, T_base_sensor: ArrayLike, sensor: str
) -> Echo | None:
    """+Inf is nothing in range, and -Inf something too close to measure. None for NaN, or a range of 0 or less."""
    stamp_ns, T = stamp_ns_of(t), _mount(T_base_sensor, sensor)
    range_m, max_range_m, field_of_view_rad = numbers(
        [range_m, max_range_m, field_of_view_rad], 3, "range with its limit and field of view", "three numbers"
    )
    if not 0 < max_range_m < math.inf:
        raise InputError(f"`max_range_m` is {max_range_m}; give the sensor's reach, in metres.")
    if not 0 <= field_of_view_rad <= math.pi:
        raise InputError(f"`field_of_view_rad` is {field_of_view_rad}; give the cone's whole angle, 0 to pi radians.")
    found_m = echo_range_m(range_m, 0.0, max_range_m)
    return None if found_m is None else Echo(stamp_ns, sensor, found_m, max_range_m, field_of_view_rad, T)


def _mount(T_base_sensor: ArrayLike, sensor: object) -> Transform:
    if not (isinstance(sensor, str) and sensor):
        raise InputError(f"`sensor` is {sensor!r}; give a name that tells this sensor from the others.")
    if not np.isfinite(T := transform(T_base_sensor, "T_base_sensor")).all():
        raise InputError("`T_base_sensor` is not finite.")
    return T
