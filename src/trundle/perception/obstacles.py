"""From what stands above the ground, or drops below it, to the points that the robot must keep clear of."""

import math

import numpy as np

from trundle.arrays import Floats
from trundle.geometry.voxels import voxel_groups
from trundle.jit import kernel
from trundle.perception.ground_segmentation import TALL_M, Terrain
from trundle.settings import RobotSettings

_REACH_M = 14.0
_SPACING_M = 0.04
_CELL_M = 0.25
_SIDE = math.ceil(2 * _REACH_M / _CELL_M) + 3
_FEWEST_LOW_RETURNS, _FEWEST_AT_ONE_METRE = 4, 12


def obstacles_with_tops(terrain: Terrain, robot: RobotSettings) -> Floats:
    """(N, 3): x, y and the height of the tallest thing close by, so that a foot is not remembered as a kerb."""
    return _obstacles(terrain.raised, terrain.drops, robot.height_m + 0.1, float(robot.max_step_m))


@kernel
def _obstacles(raised: Floats, drops: Floats, roof_m: float, step_m: float) -> Floats:
    points, count, first_drop = np.empty((len(raised) + len(drops), 2)), 0, 0
    tops_m, counts = np.zeros((_SIDE, _SIDE)), np.zeros((_SIDE, _SIDE), np.int32)
    for n in range(len(points)):
        is_drop = n >= len(raised)
        row = drops[n - len(raised)] if is_drop else raised[n]
        x, y, z = row[0], row[1], 0.0 if is_drop else row[2]
        if z < roof_m and x * x + y * y < _REACH_M**2:
            i, j = int((x + _REACH_M) / _CELL_M) + 1, int((y + _REACH_M) / _CELL_M) + 1
            points[count, 0], points[count, 1], tops_m[i, j] = x, y, max(tops_m[i, j], z)
            counts[i, j] += 1
            count += 1
            first_drop += not is_drop
    kept = voxel_groups(points[:count], _SPACING_M)[1]
    found, count = np.empty((len(kept), 3)), 0
    for n in kept:
        x, y, top_m, company = points[n, 0], points[n, 1], 0.0, 0
        i, j = int((x + _REACH_M) / _CELL_M), int((y + _REACH_M) / _CELL_M)
        for k in range(9):
            top_m, company = max(top_m, tops_m[i + k // 3, j + k % 3]), company + counts[i + k // 3, j + k % 3]
        # One or two returns barely over a step are range noise, and one below the knee is a raindrop.
        # A real kerb or brick gives many.
        needed = max(_FEWEST_LOW_RETURNS, _FEWEST_AT_ONE_METRE / (x * x + y * y))
        if company >= needed or top_m > (2 * step_m if company > 1 else max(TALL_M, 2 * step_m)) or n >= first_drop:
            found[count, 0], found[count, 1], found[count, 2] = x, y, top_m
            count += 1
    return found[:count]
