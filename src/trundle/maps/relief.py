"""The ground of a map, filled in where the survey was sparse, and what stands on it."""

from dataclasses import dataclass
from functools import lru_cache
from itertools import product

import cv2
import numpy as np
import shapely
from scipy import ndimage

from trundle.arrays import Bools, Floats
from trundle.maps.store import MapStore
from trundle.maps.tile import TILE_M, TileKey

CELL_M = 0.25
_HALO_M, _ROUGH_M = 12.0, 1.0
_WIDEST_THING, _STEEPEST = 7, 0.4
"""In rough cells: anything narrower that rises is not ground. Nor is what rises more steeply."""
_GROUND_M, _RAISED_M = 0.2, 0.18
_DRIVEN_M, _HEADROOM_M = 0.55, 2.2
_LONGEST_STEP_M = 5.0


@dataclass(frozen=True, eq=False)
class TileRelief:
    corner_m: Floats
    ground_m: Floats
    """[x, y] heights, CELL_M apart from the corner to the far edges."""
    raised: Floats
    """(N, 4): x, y, z and the height above the ground."""


class Relief:
    """Where levels are stacked it has the lowest. Whatever the map shows on the survey's own track was passing by."""

    def __init__(self, store: MapStore) -> None:
        self.store, self._points_of = store, lru_cache(32)(store.points)
        self.tile = lru_cache(256)(self._tile)
        track = store.trajectory().positions()[:, :2]
        steps = np.stack([track[:-1], track[1:]], axis=1)
        self._track = shapely.STRtree(
            np.asarray(shapely.linestrings(steps[np.hypot(*np.diff(track, axis=0).T) < _LONGEST_STEP_M]))
        )

    def ground_m(self, xy: Floats) -> float:
        """That of the nearest tile, if it is off the map."""
        key = min(
            self.store.tile_checksums, key=lambda each: np.hypot(*(self.store.corner_m(each)[:2] + TILE_M / 2 - xy))
        )
        tile = self.tile(key)
        return float(_at(tile.ground_m, (xy[None] - tile.corner_m) / CELL_M)[0])

    def is_driven(self, xy: Floats) -> Bools:
        driven = np.zeros(len(xy), bool)
        driven[self._track.query(np.asarray(shapely.points(xy)), "dwithin", _DRIVEN_M)[0]] = True
        return driven

    def _tile(self, key: TileKey) -> TileRelief:
        around = [
            each
            for i, j in product((-1, 0, 1), repeat=2)
            if (each := (key[0] + i, key[1] + j)) in self.store.tile_checksums
        ]
        corner_m, points = self.store.corner_m(key)[:2], np.vstack([self._points_of(each) for each in around])
        points = points[(np.abs(points[:, :2] - corner_m - TILE_M / 2) < TILE_M / 2 + _HALO_M).all(axis=1)]
        if not len(points):
            points = np.array([[*corner_m, self.store.grid_origin_m[2]]])
        offsets_m, heights_m = points[:, :2] - corner_m + _HALO_M, points[:, 2]
        ground_m = _fine_ground(offsets_m, heights_m, _rough_ground(offsets_m, heights_m))
        above_m = heights_m - _at(ground_m, offsets_m / CELL_M)
        own = (above_m > _RAISED_M) & ((offsets_m >= _HALO_M) & (offsets_m < _HALO_M + TILE_M)).all(axis=1)
        raised = np.column_stack([points, above_m])[own]
        raised = raised[(raised[:, 3] > _HEADROOM_M) | ~self.is_driven(raised[:, :2])]
        inner = slice(round(_HALO_M / CELL_M), round((_HALO_M + TILE_M) / CELL_M) + 1)
        return TileRelief(corner_m, ground_m[inner, inner].copy(), raised)


def _at(grid: Floats, cells: Floats) -> Floats:
    return ndimage.map_coordinates(grid, cells.T, order=1, mode="nearest")


def filled(grid: Floats, known: Bools) -> Floats:
    """Each cell that is not known takes the nearest that is."""
    return grid[tuple(ndimage.distance_transform_edt(~known, return_distances=False, return_indices=True))]


def _rough_ground(offsets_m: Floats, heights_m: Floats) -> Floats:
    lowest = np.full((round((TILE_M + 2 * _HALO_M) / _ROUGH_M) + 1,) * 2, np.inf)
    np.minimum.at(lowest, tuple(np.rint(offsets_m / _ROUGH_M).astype(int).T), heights_m)
    # The median is rid of reflections from under the ground.
    under = ndimage.grey_opening(ndimage.median_filter(filled(lowest, np.isfinite(lowest)), 3), _WIDEST_THING)
    cone = -_STEEPEST * _ROUGH_M * np.hypot(*(np.indices((3, 3)) - 1))
    for _ in range(round(_HALO_M / _ROUGH_M)):
        under = ndimage.grey_erosion(under, structure=cone, mode="nearest")
    is_ground = np.abs(lowest - under) < 1.5 * _GROUND_M
    return ndimage.gaussian_filter(filled(lowest, is_ground) if is_ground.any() else under, 1.0)


def _fine_ground(offsets_m: Floats, heights_m: Floats, rough_m: Floats) -> Floats:
    """A median keeps kerbs and loses noise. Gaps take after what is round them."""
    side = round((TILE_M + 2 * _HALO_M) / CELL_M) + 1
    rises_m = heights_m - _at(rough_m, offsets_m / _ROUGH_M)
    cells = np.rint(offsets_m / CELL_M).astype(int) @ [side, 1]
    is_bare = np.bincount(cells, (rises_m > 2 * _GROUND_M) & (rises_m < 1.0), side**2)[cells] == 0
    own = (np.abs(rises_m) < _GROUND_M) & is_bare
    counts, sums = (
        np.bincount(cells[own], each, side**2).reshape(side, side) for each in (np.ones(own.sum()), rises_m[own])
    )
    rise_m = np.zeros((side, side))
    for cells_wide in (6.0, 2.0, 0.6):
        near_sums, near_counts = (ndimage.gaussian_filter(each, cells_wide) for each in (sums, counts))
        doubt = 0.05 / cells_wide**2
        rise_m = (near_sums + doubt * rise_m) / (near_counts + doubt)
    base_m = _at(rough_m, np.indices((side, side)).reshape(2, -1).T * CELL_M / _ROUGH_M).reshape(side, side)
    level_m = float(base_m.mean())
    return cv2.medianBlur((base_m - level_m + rise_m).astype(np.float32), 5).astype(float) + level_m
