"""The map from above, as relocalization searches it: how much stands upright in each square metre."""

import numpy as np
from scipy import ndimage

from trundle.arrays import Bools, Floats, Ints

CELL_M = 1.0
UNSEEN, OPEN, SOLID = 0, 1, 5
"""A cell's value is UNSEEN, or OPEN plus its number of upright half-metre voxels, up to SOLID."""

_FLOOR_CELL_M = 2.0
_ABOVE_FLOOR_M = 0.7


def is_level(normals: Floats, flatness: Floats) -> Bools:
    return (np.abs(normals[:, 2]) > 0.85) & (flatness > 0.5)


def is_upright(points: Floats, normals: Floats, flatness: Floats) -> Bools:
    """For a cloud whose z is up: not ground, not a ceiling, and not low clutter. Scans and maps share this rule."""
    if not len(points):
        return np.zeros(0, bool)
    cells = np.floor((points[:, :2] - points[:, :2].min(axis=0)) / _FLOOR_CELL_M).astype(int)
    floor_m = np.full(cells.max(axis=0) + 1, np.inf)
    np.minimum.at(floor_m, tuple(cells.T), points[:, 2])
    raised = points[:, 2] > ndimage.minimum_filter(floor_m, 3)[tuple(cells.T)] + _ABOVE_FLOOR_M
    wall = (np.abs(normals[:, 2]) < 0.3) & (flatness > 0.6)
    return wall | (raised & ~is_level(normals, flatness))


def draw_plan(points: Floats, normals: Floats, flatness: Floats, side: int) -> Ints:
    """From one point per half-metre voxel, all within the square."""
    cells = np.clip(points[:, :2] // CELL_M, 0, side - 1).astype(int) @ [side, 1]
    upright = np.bincount(cells[is_upright(points, normals, flatness)], minlength=side**2)
    seen = np.bincount(cells, minlength=side**2) > 0
    return np.minimum(seen + upright, SOLID).astype(np.uint8).reshape(side, side)
