"""Measurements from the plain numbers that `Stack` is given."""

import numpy as np
from numpy.typing import ArrayLike

from trundle.arguments import array, numbers, rows, transform
from trundle.errors import InputError
from trundle.sensors.measurements import MAX_POINTS, Imu, Scan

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
