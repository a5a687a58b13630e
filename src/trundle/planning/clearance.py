"""A grid that knows, for each cell, the nearest obstacle point. The points keep their exact positions."""

import math
from typing import NamedTuple

import numpy as np

from trundle.arrays import Floats, Ints
from trundle.geometry.voxels import thin
from trundle.jit import inner_kernel, kernel
from trundle.planning.footprint import gap_to
from trundle.planning.robot import Limits

COMFORT_M = 0.35
"""Room beyond this is worth nothing more."""


class Clearance(NamedTuple):
    x0_m: float
    y0_m: float
    cell_m: float
    reach_m: float
    """Distances are capped at this."""
    squared_m2: Floats
    """[x, y]: the squared distance from the cell's centre."""
    nearest: Ints
    points: Floats


def clearance_around(xy: Floats, half_size_m: float, cell_m: float, points: Floats, limits: Limits) -> Clearance:
    side = 2 * math.ceil(half_size_m / cell_m)
    x0_m, y0_m = (np.floor(xy / cell_m) - side // 2) * cell_m  # Cells stay put as the robot moves.
    reach_m = math.hypot(limits.half_length_m, limits.half_width_m) + limits.margin_m + COMFORT_M
    offsets_m = np.maximum(np.abs(points[:, 0] - xy[0]), np.abs(points[:, 1] - xy[1]))
    close = points.compress(offsets_m < 2.0, axis=0)
    far = points.compress((offsets_m >= 2.0) & (offsets_m < half_size_m + reach_m), axis=0)
    kept = np.vstack([thin(close, cell_m / 2), thin(far, 1.4 * cell_m)])
    squared_m2, nearest = _stamp(kept, float(x0_m), float(y0_m), cell_m, side, reach_m)
    return Clearance(float(x0_m), float(y0_m), cell_m, reach_m, squared_m2, nearest, kept)


@kernel
def _stamp(points: Floats, x0_m: float, y0_m: float, cell_m: float, side: int, reach_m: float) -> tuple[Floats, Ints]:
    squared_m2 = np.full((side, side), reach_m**2, np.float32)
    nearest = np.full((side, side), -1, np.int32)
    reach = math.ceil(reach_m / cell_m)
    across_m2 = np.empty(2 * reach + 1, np.float32)
    for n in range(len(points)):
        x, y = (points[n, 0] - x0_m) / cell_m - 0.5, (points[n, 1] - y0_m) / cell_m - 0.5
        first, end = max(round(y) - reach, 0), min(round(y) + reach + 1, side)
        for j in range(first, end):
            across_m2[j - first] = ((j - y) * cell_m) ** 2
        for i in range(max(round(x) - reach, 0), min(round(x) + reach + 1, side) if first < end else 0):
            along_m2 = np.float32(((i - x) * cell_m) ** 2)
            _keep_nearer(squared_m2[i, first:end], nearest[i, first:end], across_m2, along_m2, np.int32(n))
    return squared_m2, nearest


@inner_kernel
def _keep_nearer(squared_m2: Floats, nearest: Ints, across_m2: Floats, along_m2: np.float32, index: np.int32) -> None:
    for j in range(len(squared_m2)):
        if along_m2 + across_m2[j] < squared_m2[j]:
            squared_m2[j], nearest[j] = along_m2 + across_m2[j], index


@inner_kernel
def nearest_to(field: Clearance, x: float, y: float) -> int:
    """An index into `field.points`, or -1 if none is within reach."""
    i, j = math.floor((x - field.x0_m) / field.cell_m), math.floor((y - field.y0_m) / field.cell_m)
    return field.nearest[i, j] if 0 <= i < field.nearest.shape[0] and 0 <= j < field.nearest.shape[1] else -1


@inner_kernel
def point_clearance_m(field: Clearance, x: float, y: float) -> float:
    n = nearest_to(field, x, y)
    return field.reach_m if n < 0 else math.sqrt((field.points[n, 0] - x) ** 2 + (field.points[n, 1] - y) ** 2)


@inner_kernel
def footprint_gap_m(field: Clearance, limits: Limits, x: float, y: float, cos: float, sin: float) -> float:
    """From the rectangle to the nearest obstacle, capped at the margin plus the comfort."""
    gap_m = limits.margin_m + COMFORT_M
    if nearest_to(field, x, y) < 0:
        return gap_m
    for along in (-1.0, 0.0, 1.0):
        for across in (-1.0, 0.0, 1.0):
            a, b = along * limits.half_length_m, across * limits.half_width_m
            n = nearest_to(field, x + a * cos - b * sin, y + a * sin + b * cos)
            if n >= 0:
                gap_m = min(gap_m, gap_to(limits, field.points[n, 0] - x, field.points[n, 1] - y, cos, sin))
    return gap_m


@inner_kernel
def least_gap_m(field: Clearance, limits: Limits, path: Floats) -> float:
    """Along a finely sampled path, with the robot facing along it."""
    gap_m = limits.margin_m + COMFORT_M
    for n in range(1, len(path)):
        dx, dy = path[n, 0] - path[n - 1, 0], path[n, 1] - path[n - 1, 1]
        length_m = math.sqrt(dx * dx + dy * dy)
        if length_m > 0.0:
            gap_m = min(gap_m, footprint_gap_m(field, limits, path[n, 0], path[n, 1], dx / length_m, dy / length_m))
    return gap_m
