"""From the returns that stand above the ground to upright columns, and which of those the robot must keep clear of."""

import math

import numpy as np

from trundle.arrays import Bools, Floats
from trundle.geometry.voxels import voxel_groups
from trundle.jit import kernel
from trundle.perception.rays import LOW_M, TALL_M, TOP_M, X, Y

REACH_M = 14.0
UNDER_ROOF_M, RETURNS = 4, 5
"""A column's further fields: the top of its part that the robot cannot pass under, and the number of its returns."""
_SPACING_M, _FAR_SPACING_M = 0.04, 0.15
_CELL_M, _FINE_CELL_M = 0.25, 0.1
_FEWEST_LOW_RETURNS, _FEWEST_AT_ONE_METRE = 4, 12


@kernel
def columns_of(raised: Floats, robot_x: float, robot_y: float, roof_m: float) -> Floats:
    """Returns that stand over one another, as one row each."""
    keys = np.empty((len(raised), 3))
    for n in range(len(raised)):
        far = (raised[n, 0] - robot_x) ** 2 + (raised[n, 1] - robot_y) ** 2 > REACH_M**2
        spacing_m = _FAR_SPACING_M if far else _SPACING_M
        keys[n, 0], keys[n, 1], keys[n, 2] = raised[n, 0] / spacing_m, raised[n, 1] / spacing_m, far
    groups, firsts = voxel_groups(keys, 1.0)
    columns = np.zeros((len(firsts), 6))
    for k in range(len(firsts)):
        columns[k, X], columns[k, Y], columns[k, LOW_M] = raised[firsts[k], 0], raised[firsts[k], 1], np.inf
    for n in range(len(raised)):
        k, height_m = groups[n], raised[n, 2]
        columns[k, LOW_M], columns[k, TOP_M] = min(columns[k, LOW_M], height_m), max(columns[k, TOP_M], height_m)
        if height_m < roof_m:
            columns[k, UNDER_ROOF_M], columns[k, RETURNS] = (
                max(columns[k, UNDER_ROOF_M], height_m),
                columns[k, RETURNS] + 1,
            )
    return columns


@kernel
def obstacles_among(columns: Floats, robot_x: float, robot_y: float, step_m: float) -> tuple[Bools, Floats]:
    """Which columns are obstacles; and those as marks, whose span takes in their neighbours', so that a foot goes with
    its leg."""
    side, fine_side = math.ceil(2 * REACH_M / _CELL_M) + 3, math.ceil(2 * REACH_M / _FINE_CELL_M) + 3
    tops_m, counts = np.zeros((side, side), np.float32), np.zeros((side, side), np.float32)
    spans_m, found = np.zeros((fine_side, fine_side, 2), np.float32), np.zeros(len(columns), np.bool_)
    for n in range(len(columns)):
        x, y, top_m = columns[n, X] - robot_x, columns[n, Y] - robot_y, columns[n, UNDER_ROOF_M]
        found[n] = top_m > 0.0 and x * x + y * y < REACH_M**2
        if found[n]:
            i, j = int((x + REACH_M) / _CELL_M) + 1, int((y + REACH_M) / _CELL_M) + 1
            tops_m[i, j], counts[i, j] = max(tops_m[i, j], top_m), counts[i, j] + columns[n, RETURNS]
            span = spans_m[int((x + REACH_M) / _FINE_CELL_M) + 1, int((y + REACH_M) / _FINE_CELL_M) + 1]
            span[0], span[1] = min(span[0], columns[n, LOW_M] - REACH_M), max(span[1], top_m)
    marks, count = np.empty((len(columns), 4)), 0
    for n in range(len(columns)):
        if not found[n]:
            continue
        x, y, near_top_m, company = columns[n, X] - robot_x, columns[n, Y] - robot_y, 0.0, 0.0
        i, j, low_m, top_m = int((x + REACH_M) / _CELL_M), int((y + REACH_M) / _CELL_M), 0.0, 0.0
        fine_i, fine_j = int((x + REACH_M) / _FINE_CELL_M), int((y + REACH_M) / _FINE_CELL_M)
        for k in range(9):
            near_top_m, company = (
                max(near_top_m, tops_m[i + k // 3, j + k % 3]),
                company + counts[i + k // 3, j + k % 3],
            )
            span = spans_m[fine_i + k // 3, fine_j + k % 3]
            low_m, top_m = min(low_m, span[0]), max(top_m, span[1])
        # One or two returns barely over a step are range noise, and one below the knee is a raindrop.
        # A real kerb or brick gives many.
        needed = max(_FEWEST_LOW_RETURNS, _FEWEST_AT_ONE_METRE / (x * x + y * y))
        found[n] = company >= needed or near_top_m > (2 * step_m if company > 1 else max(TALL_M, 2 * step_m))
        if found[n]:
            low_m += REACH_M
            marks[count, X], marks[count, Y], marks[count, TOP_M] = columns[n, X], columns[n, Y], top_m
            marks[count, LOW_M] = low_m * (low_m > 2.5 * step_m)  # So low a thing stands on the ground.
            count += 1
    return found, marks[:count]
