"""The robot's outline: any polygon, in the base frame."""

import math
from functools import cache
from typing import NamedTuple, TypeAlias

import numpy as np

from trundle.arrays import Bools, Floats
from trundle.jit import inner_kernel, kernel
from trundle.settings import RobotSettings

Corners: TypeAlias = tuple[tuple[float, float], ...]
_PROBE_SPACING_M = 0.4  # Then the obstacle that is nearest to the outline is nearest to some probe, to within 3 cm.


class Footprint(NamedTuple):
    """In the form that kernels take. The first five fields are its bounding box."""

    front_m: float
    rear_m: float
    """Both measured from the base frame, and so positive."""
    middle_y_m: float
    half_width_m: float
    is_box: bool
    radius_m: float
    """From the base frame to the farthest corner."""
    inner_radius_m: float
    """From the base frame to the nearest edge."""
    corners: Floats
    probes: Floats
    """Places all over the box, at which a costmap is asked for its nearest obstacle."""


def rectangle_corners(length_m: float, width_m: float) -> Corners:
    return tuple((x * length_m / 2, y * width_m / 2) for x, y in ((1, 1), (-1, 1), (-1, -1), (1, -1)))


def shape_of(robot: RobotSettings) -> Footprint:
    return footprint_of(robot.footprint_m or rectangle_corners(robot.length_m, robot.width_m))


@cache
def footprint_of(outline: Corners) -> Footprint:
    corners = np.array(outline, float)
    low, high, edges = corners.min(axis=0), corners.max(axis=0), np.roll(corners, -1, axis=0) - corners
    area_m2 = abs((corners[:, 0] * edges[:, 1] - corners[:, 1] * edges[:, 0]).sum()) / 2
    xs, ys = (
        np.linspace(a, b, max(math.ceil((b - a) / _PROBE_SPACING_M), 2) + 1) for a, b in zip(low, high, strict=True)
    )
    return Footprint(
        float(high[0]),
        float(-low[0]),
        float(high[1] + low[1]) / 2,
        float(high[1] - low[1]) / 2,
        math.isclose(area_m2, np.prod(high - low)),
        float(np.hypot(*corners.T).max()),
        max(-_polygon_gap_m(corners, 0.0, 0.0), 0.0),
        corners,
        np.array([(x, y) for x in xs for y in ys]),
    )


@inner_kernel
def box_gap_m(footprint: Footprint, x: float, y: float) -> float:
    """From the bounding box to a point in the base frame: never more than the true gap, and much quicker."""
    along = max(x - footprint.front_m, -footprint.rear_m - x)
    across = abs(y - footprint.middle_y_m) - footprint.half_width_m
    return math.sqrt(along * along + across * across) if along > 0.0 and across > 0.0 else max(along, across)


@inner_kernel
def gap_m(footprint: Footprint, dx: float, dy: float, cos: float, sin: float, up_to_m: float) -> float:
    """To a point that is (dx, dy) from the base, which has that heading; negative inside.

    A gap of `up_to_m` or more may come out too small, but never under `up_to_m`.
    """
    x, y = dx * cos + dy * sin, dy * cos - dx * sin
    boxed_m = box_gap_m(footprint, x, y)
    return boxed_m if footprint.is_box or boxed_m >= up_to_m else _polygon_gap_m(footprint.corners, x, y)


@kernel
def covers(footprint: Footprint, points_base: Floats, margin_m: float) -> Bools:
    inside = np.empty(len(points_base), np.bool_)
    for n in range(len(points_base)):
        inside[n] = gap_m(footprint, points_base[n, 0], points_base[n, 1], 1.0, 0.0, margin_m) < margin_m
    return inside


@inner_kernel
def _polygon_gap_m(corners: Floats, x: float, y: float) -> float:
    least_m2, inside = np.inf, False
    for n in range(len(corners)):
        ex, ey = corners[n, 0] - corners[n - 1, 0], corners[n, 1] - corners[n - 1, 1]
        px, py = x - corners[n - 1, 0], y - corners[n - 1, 1]
        share = min(max((px * ex + py * ey) / (ex * ex + ey * ey + 1e-18), 0.0), 1.0)
        least_m2 = min(least_m2, (px - share * ex) ** 2 + (py - share * ey) ** 2)
        if (py >= 0.0) != (py >= ey) and px < ex * py / ey:
            inside = not inside
    return -math.sqrt(least_m2) if inside else math.sqrt(least_m2)
