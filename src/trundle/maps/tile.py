"""One square of the map, in the form that scan matching reads."""

from dataclasses import dataclass
from itertools import product
from typing import TypeAlias

import numpy as np
from scipy.spatial import KDTree

from trundle.arrays import Floats, Ints
from trundle.geometry.normals import fit_planes
from trundle.geometry.voxels import thin
from trundle.maps.plan import CELL_M, draw_plan

TILE_M = 32.0
TILE_CELLS = round(TILE_M / CELL_M)
POINT_SPACING_M = 0.25
FINE_M, COARSE_M = 0.5, 2.0
HALO_M = 2 * COARSE_M
"""How far into its neighbours a tile's tables look."""
HEIGHT_LIMIT_M = 16_000.0

# The columns of a cell, all int16.
LEVEL, POINT, NORMAL, FLATNESS = 0, 1, 4, 7
MM_PER_M, UNIT = 1000.0, 32767.0

_AROUND = np.array(list(product((-1.0, 0.0, 1.0), repeat=3)))

TileKey: TypeAlias = tuple[int, int]


@dataclass(frozen=True, eq=False)
class PlaneTable:
    """For each voxel on or next to a surface, the nearest piece of that surface. One look-up replaces a tree search.

    Cells are sorted by x, y and level; those of ground column c are `cells[columns[c]:columns[c + 1]]`. A cell holds
    its level, a surface point in millimetres from the voxel's centre, the normal there and how flat the surface is.
    """

    columns: Ints
    cells: Ints

    def is_sound(self, voxel_m: float) -> bool:
        """Kernels do not check bounds, so a table from disk is checked once."""
        return (
            self.columns.dtype == np.int32
            and self.columns.shape == (round(TILE_M / voxel_m) ** 2 + 1,)
            and self.cells.dtype == np.int16
            and self.cells.shape == (self.columns[-1], 8)
            and self.columns[0] == 0
            and bool((self.columns[1:] >= self.columns[:-1]).all())
        )


@dataclass(frozen=True, eq=False)
class Tile:
    """Coordinates are from the tile's own corner, so float32 is exact enough anywhere on Earth."""

    points: Floats
    fine: PlaneTable
    coarse: PlaneTable
    plan: Ints


def make_tile(points: Floats, halo: Floats) -> Tile:
    """`halo` holds the neighbouring tiles' points near the border, in this tile's coordinates."""
    tree = KDTree(np.vstack([points, halo]), balanced_tree=False)
    fine = _plane_table(tree, FINE_M)
    return Tile(points.astype(np.float32), fine, _plane_table(tree, COARSE_M), draw_plan(*surfels(fine), TILE_CELLS))


def surfels(fine: PlaneTable) -> tuple[Floats, Floats, Floats]:
    """The point, normal and flatness of each voxel that the surface truly passes through."""
    columns = np.repeat(np.arange(len(fine.columns) - 1), np.diff(fine.columns))
    offsets_m = fine.cells[:, POINT : POINT + 3] / MM_PER_M
    own = (np.abs(offsets_m) <= FINE_M / 2).all(axis=1)
    voxels = np.column_stack([*np.divmod(columns[own], round(TILE_M / FINE_M)), fine.cells[own, LEVEL]])
    cells = fine.cells[own] / UNIT
    return (voxels + 0.5) * FINE_M + offsets_m[own], cells[:, NORMAL : NORMAL + 3], cells[:, FLATNESS]


def _plane_table(tree: KDTree, voxel_m: float) -> PlaneTable:
    side = round(TILE_M / voxel_m)
    occupied = np.floor(thin(tree.data, voxel_m) / voxel_m)
    voxels = thin((occupied[:, None] + _AROUND).reshape(-1, 3), 1.0)
    voxels = voxels[((voxels[:, :2] >= 0) & (voxels[:, :2] < side)).all(axis=1)]
    voxels = voxels[np.lexsort(voxels.T[::-1])]
    centres = (voxels + 0.5) * voxel_m
    distances_m, nearest = tree.query(centres, distance_upper_bound=1.6 * voxel_m)
    near = np.isfinite(distances_m)
    used, surfel_of = np.unique(np.asarray(nearest)[near], return_inverse=True)
    anchors, normals, flatness = fit_planes(tree, tree.data[used])
    cells = np.column_stack(
        [
            voxels[near, 2],
            (anchors[surfel_of] - centres[near]) * MM_PER_M,
            normals[surfel_of] * UNIT,
            flatness[surfel_of] * UNIT,
        ]
    )
    counts = np.bincount((voxels[near, 0] * side + voxels[near, 1]).astype(int), minlength=side**2)
    return PlaneTable(np.concatenate([[0], np.cumsum(counts)]).astype(np.int32), np.rint(cells).astype(np.int16))
