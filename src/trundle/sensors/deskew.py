"""Bringing a scan's points into the base frame at one instant."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from trundle.arrays import Floats, Transform
from trundle.geometry.poses import exp
from trundle.jit import kernel
from trundle.robot.footprint import Footprint, gap_m, shape_of
from trundle.sensors.measurements import Scan
from trundle.settings import RobotSettings, Settings

_KNOTS = 128  # One pose per 0.8 ms of a 10 Hz sweep: under 2 mm of error at 4 m/s.
_GOLDEN_FRACTION = 0.6180339887498949
_NO_TIMES = np.empty(0, np.float32)


@dataclass(frozen=True, eq=False)
class Crop:
    """Which returns are kept: those within range and outside the robot's own body."""

    max_range_m: float
    body: Footprint

    @classmethod
    def around(cls, robot: RobotSettings, max_range_m: float) -> "Crop":
        return cls(max_range_m, shape_of(robot))

    @classmethod
    def of(cls, settings: Settings) -> "Crop":
        return cls.around(settings.robot, settings.sensors.max_range_m)


def deskew(scan: Scan, twist: Floats, crop: Crop, at_ns: int | None = None, max_points: int | None = None) -> Floats:
    """The kept points in the base frame at `at_ns` (by default the stamp), given the base's twist per second.

    With `max_points`, an even sample of the scan is used.
    """
    at_s = 0.0 if at_ns is None else (at_ns - scan.stamp_ns) * 1e-9
    first_s, last_s = ((stamp_ns - scan.stamp_ns) * 1e-9 for stamp_ns in scan.sweep_ns)
    knots = _knot_poses(twist, first_s - at_s, last_s - at_s, _KNOTS if last_s > first_s else 1)
    points, times_s = scan.points_lidar, _NO_TIMES if scan.times_s is None else scan.times_s
    if max_points and len(points) > max_points:
        chosen = (_even_shares(max_points) * len(points)).astype(np.intp)
        points, times_s = points.take(chosen, 0), times_s.take(chosen) if len(times_s) else times_s
    return _deskew(
        points,
        times_s,
        scan.T_base_lidar,
        knots,
        first_s,
        (_KNOTS - 1) / (last_s - first_s) if last_s > first_s else 0.0,
        float(crop.max_range_m),
        crop.body,
    )


@cache
def _even_shares(count: int) -> Floats:
    """A plain stride can fall in step with the rings and see only one of them, so it is jittered."""
    steps = np.arange(count)
    return (steps + steps * _GOLDEN_FRACTION % 1) / count


@kernel
def _knot_poses(twist: Floats, from_s: float, to_s: float, count: int) -> Floats:
    knots = np.empty((count, 4, 4))
    for k in range(count):
        pose = exp(twist * (from_s + (to_s - from_s) * k / max(count - 1, 1)))
        for i in range(4):
            for j in range(4):
                knots[k, i, j] = pose[i, j]
    return knots


@kernel
def _deskew(
    points: Floats,
    times_s: Floats,
    T: Transform,
    knots: Floats,
    first_s: float,
    knots_per_s: float,
    max_range_m: float,
    body: Footprint,
) -> Floats:
    result, kept = np.empty((len(points), 3)), 0
    for i in range(len(points)):
        px, py, pz = float(points[i, 0]), float(points[i, 1]), float(points[i, 2])
        if not px * px + py * py + pz * pz <= max_range_m**2:
            continue
        x = T[0, 0] * px + T[0, 1] * py + T[0, 2] * pz + T[0, 3]
        y = T[1, 0] * px + T[1, 1] * py + T[1, 2] * pz + T[1, 3]
        z = T[2, 0] * px + T[2, 1] * py + T[2, 2] * pz + T[2, 3]
        if x * x + y * y < body.radius_m**2 and gap_m(body, x, y, 1.0, 0.0, 0.0) < 0.0:
            continue
        k = min(max(int((times_s[i] - first_s) * knots_per_s + 0.5), 0), len(knots) - 1) if len(times_s) else 0
        for axis in range(3):
            result[kept, axis] = knots[k, axis, 0] * x + knots[k, axis, 1] * y + knots[k, axis, 2] * z
            result[kept, axis] += knots[k, axis, 3]
        kept += 1
    return result[:kept]
