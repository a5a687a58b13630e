"""Points in, tiles out, in memory that does not grow with the input."""

import shutil
from collections.abc import Callable
from functools import lru_cache
from itertools import product
from pathlib import Path

import numpy as np

from trundle.arrays import Bools, Floats
from trundle.errors import InputError
from trundle.files.progress import Progress
from trundle.geometry.voxels import centroids
from trundle.maps.manifest import TileEntry
from trundle.maps.store import MapStore, tile_name, write_tile
from trundle.maps.tile import HALO_M, HEIGHT_LIMIT_M, POINT_SPACING_M, TILE_M, TileKey, make_tile

MAX_REACH_M = 200_000.0
MAX_TILES = 200_000
_BATCH_POINTS = 1_000_000


def grid_origin_for(first_position_m: Floats) -> Floats:
    """The grid moves with the data, so that a map at UTM size has the very same voxels as one near zero.

    The odd offset keeps flat ground, and walls at round coordinates, off the borders between voxels.
    """
    return first_position_m - 0.45 * POINT_SPACING_M


class TileBuilder:
    """Averages points per voxel, spilling each tile's share to a file under the map's folder until `write`."""

    def __init__(self, folder: Path, grid_origin_m: Floats) -> None:
        self.grid_origin_m = grid_origin_m
        self._folder = folder
        self._spill = folder / "spill"
        self._spill.mkdir()
        self._batch: list[Floats] = []
        self._batch_points = 0
        self._keys: set[TileKey] = set()

    def add(self, points_map: Floats) -> None:
        points = points_map - self.grid_origin_m
        if len(points) and (np.abs(points[:, :2]).max() > MAX_REACH_M or np.abs(points[:, 2]).max() > HEIGHT_LIMIT_M):
            raise InputError(
                f"The points spread over more than the limit of {MAX_REACH_M / 1000:.0f} km, or "
                f"{HEIGHT_LIMIT_M / 1000:.0f} km in height. Check that all are in metres and in one frame."
            )
        self._batch.append(centroids(np.column_stack([points, np.ones(len(points))]), POINT_SPACING_M))
        self._batch_points += len(self._batch[-1])
        if self._batch_points >= _BATCH_POINTS:
            self._flush()

    def inherit(self, old: MapStore) -> tuple[TileEntry, ...]:
        """Add an old map's points to the tiles touched so far. Its other tiles are copied, and returned."""
        self._flush()
        touched, copied = set(self._keys), []
        (self._folder / "tiles").mkdir(exist_ok=True)
        for key, sha256 in old.tile_checksums.items():
            points = old.points(key)
            if key in touched:
                with self._spill_path(key).open("ab") as file:
                    file.write(np.column_stack([points - old.corner_m(key), np.ones(len(points))]).tobytes())
            else:
                shutil.copyfile(old.folder / tile_name(key), self._folder / tile_name(key))
                copied.append(TileEntry(x=key[0], y=key[1], points=len(points), sha256=sha256))
        return tuple(copied)

    def write(self, progress: Progress, keep: Callable[[Floats, Floats], Bools] | None = None) -> tuple[TileEntry, ...]:
        """`keep` is given a tile's corner and its points, and says which of them stay."""
        self._flush()
        if not self._keys:
            raise InputError("There are no points to make a map from. Check the input, and sensors.max_range_m.")
        keys = sorted(self._keys)
        for key in progress(keys, "Merging tiles", len(keys)):
            points = self._merged_points(key)
            corner_m = self.grid_origin_m + np.array([key[0] * TILE_M, key[1] * TILE_M, 0.0])
            points[slice(None) if keep is None else keep(corner_m, points)].tofile(self._spill_path(key))
        points_of = lru_cache(maxsize=32)(lambda key: np.fromfile(self._spill_path(key)).reshape(-1, 3))
        entries = []
        for x, y in progress(keys, "Writing tiles", len(keys)):
            if not len(points_of((x, y))):
                continue
            halo = [np.empty((0, 3))]
            for dx, dy in product((-1, 0, 1), repeat=2):
                if (dx or dy) and (x + dx, y + dy) in self._keys:
                    shifted = points_of((x + dx, y + dy)) + np.array([dx * TILE_M, dy * TILE_M, 0.0])
                    halo.append(shifted[(np.abs(shifted[:, :2] - TILE_M / 2) < TILE_M / 2 + HALO_M).all(axis=1)])
            entries.append(write_tile(self._folder, (x, y), make_tile(points_of((x, y)), np.vstack(halo))))
        shutil.rmtree(self._spill)
        return tuple(entries)

    def _flush(self) -> None:
        if not self._batch_points:
            return
        rows = centroids(np.vstack(self._batch), POINT_SPACING_M)
        self._batch, self._batch_points = [], 0
        keys = np.floor(rows[:, :2] / TILE_M)
        rows[:, :2] -= keys * TILE_M
        order = np.lexsort(keys.T)
        starts = np.flatnonzero(np.diff(keys[order], axis=0).any(axis=1)) + 1
        if len(starts) > MAX_TILES or len(self._keys) > MAX_TILES:
            raise InputError(f"The map would have over the limit of {MAX_TILES:,} tiles. Check that points are metres.")
        for share in np.split(order, starts):
            key = (int(keys[share[0], 0]), int(keys[share[0], 1]))
            self._keys.add(key)
            with self._spill_path(key).open("ab") as file:
                file.write(rows[share].tobytes())

    def _merged_points(self, key: TileKey) -> Floats:
        merged: Floats = np.empty((0, 4))
        with self._spill_path(key).open("rb") as file:
            while len(rows := np.fromfile(file, count=4 * _BATCH_POINTS).reshape(-1, 4)):
                merged = centroids(np.vstack([merged, rows]), POINT_SPACING_M)
        return merged[:, :3]

    def _spill_path(self, key: TileKey) -> Path:
        return self._spill / f"{key[0]}_{key[1]}"
