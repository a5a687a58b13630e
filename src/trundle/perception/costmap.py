"""The costmap: a grid that knows, for each cell, the nearest obstacle point. The points keep their exact positions."""

import math
from typing import NamedTuple

import numpy as np

from trundle.arrays import Floats, Ints
from trundle.geometry.voxels import thin
from trundle.jit import inner_kernel, kernel
from trundle.robot.chassis import Limits
from trundle.robot.footprint import gap_m

COMFORT_M = 0.35
"""Room beyond this is worth nothing more."""
_CLOSE_M = 2.0  # Within it the robot will squeeze past soon, so points are kept finer than the cells.


class Costmap(NamedTuple):
    x0_m: float
    y0_m: float
    cell_m: float
    reach_m: float
    """Distances are capped at this."""
    squared_m2: Floats
    """[x, y]: the squared distance from the cell's centre."""
    nearest: Ints
    points: Floats

    def clearance_m(self, xy: Floats) -> float:
        """To the nearest obstacle, or `reach_m` if that is less."""
        return point_clearance_m(self, float(xy[0]), float(xy[1]))


def costmap_around(xy: Floats, half_size_m: float, cell_m: float, points: Floats, limits: Limits) -> Costmap:
    side = 2 * math.ceil(half_size_m / cell_m)
    x0_m, y0_m = (np.floor(xy / cell_m) - side // 2) * cell_m  # Cells stay put as the robot moves.
    reach_m = limits.footprint.radius_m + limits.margin_m + COMFORT_M
    offsets_m = np.maximum(np.abs(points[:, 0] - xy[0]), np.abs(points[:, 1] - xy[1]))
    close = points.compress(offsets_m < _CLOSE_M, axis=0)
    far = points.compress((offsets_m >= _CLOSE_M) & (offsets_m < half_size_m + reach_m), axis=0)
    kept = np.vstack([thin(close, cell_m / 2), thin(far, 1.4 * cell_m)])
    squared_m2, nearest = _stamp(kept, float(x0_m), float(y0_m), cell_m, side, reach_m)
    return Costmap(float(x0_m), float(y0_m), cell_m, reach_m, squared_m2, nearest, kept)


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
def nearest_to(costmap: Costmap, x: float, y: float) -> int:
    """An index into `costmap.points`, or -1 if none is within reach."""
    i, j = math.floor((x - costmap.x0_m) / costmap.cell_m), math.floor((y - costmap.y0_m) / costmap.cell_m)
    return costmap.nearest[i, j] if 0 <= i < costmap.nearest.shape[0] and 0 <= j < costmap.nearest.shape[1] else -1


@inner_kernel
def point_clearance_m(costmap: Costmap, x: float, y: float) -> float:
    n = nearest_to(costmap, x, y)
    return costmap.reach_m if n < 0 else math.sqrt((costmap.points[n, 0] - x) ** 2 + (costmap.points[n, 1] - y) ** 2)


@inner_kernel
def footprint_gap_m(costmap: Costmap, limits: Limits, x: float, y: float, cos: float, sin: float) -> float:
    """From the footprint to the nearest obstacle, capped at the margin plus the comfort."""
    least_m, probes, last = limits.margin_m + COMFORT_M, limits.footprint.probes, -1
    if nearest_to(costmap, x, y) < 0:
        return least_m
    for k in range(len(probes)):
        n = nearest_to(
            costmap, x + probes[k, 0] * cos - probes[k, 1] * sin, y + probes[k, 0] * sin + probes[k, 1] * cos
        )
        if n >= 0 and n != last:
            dx, dy, last = costmap.points[n, 0] - x, costmap.points[n, 1] - y, n
            least_m = min(least_m, gap_m(limits.footprint, dx, dy, cos, sin, least_m))
    return least_m


@inner_kernel
def footprint_fits(costmap: Costmap, limits: Limits, x: float, y: float, cos: float, sin: float, room_m: float) -> bool:
    """Whether `footprint_gap_m` is at least `room_m`. The obstacle nearest to the body's middle mostly settles it."""
    shape, probes = limits.footprint, limits.footprint.probes
    ahead_m, half_length_m = (shape.front_m - shape.rear_m) / 2, (shape.front_m + shape.rear_m) / 2
    for k in range(-1, len(probes)):
        along_m, across_m = (ahead_m, shape.middle_y_m) if k < 0 else (probes[k, 0], probes[k, 1])
        px, py = x + along_m * cos - across_m * sin, y + along_m * sin + across_m * cos
        n = nearest_to(costmap, px, py)
        if n >= 0:
            ox, oy = costmap.points[n, 0], costmap.points[n, 1]
            if gap_m(shape, ox - x, oy - y, cos, sin, room_m) < room_m:
                return False
            clear_m = math.sqrt(half_length_m**2 + shape.half_width_m**2) + room_m + costmap.cell_m
            if k < 0 and (ox - px) ** 2 + (oy - py) ** 2 > clear_m**2:
                break
    return True


@inner_kernel
def least_gap_m(costmap: Costmap, limits: Limits, path: Floats) -> float:
    """Along a finely sampled path, with the robot facing along it."""
    least_m = limits.margin_m + COMFORT_M
    for n in range(1, len(path)):
        dx, dy = path[n, 0] - path[n - 1, 0], path[n, 1] - path[n - 1, 1]
        length_m = math.sqrt(dx * dx + dy * dy)
        if length_m > 0.0:
            least_m = min(
                least_m, footprint_gap_m(costmap, limits, path[n, 0], path[n, 1], dx / length_m, dy / length_m)
            )
    return least_m
