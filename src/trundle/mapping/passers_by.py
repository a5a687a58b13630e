"""Removes what was only passing: a point through which more rays went than ended on it."""

import math
from functools import lru_cache

import numpy as np
from scipy.spatial import KDTree

from trundle.arrays import Bools, Floats, Ints
from trundle.geometry.poses import transform_points
from trundle.geometry.voxels import thin
from trundle.jit import inner_kernel
from trundle.mapping.keyframes import Keyframes
from trundle.maps.store import MapStore
from trundle.maps.tile import POINT_SPACING_M, TILE_M

_REACH_M = 30.0
_RAY_RADIUS_M = 0.11
_SHORT_SHARE, _SHORT_M = 0.85, 0.3
"""A ray skims the surface that it ends on, so its last part is no evidence."""
_LEVELS = 256
_THROUGH_PER_HIT = 1.5
_NEW_HITS, _NEW_THROUGH_PER_HIT, _SAME_M, _PERSON_M = 5, 0.5, 0.22, 2.2


class PassersBy:
    def __init__(self, keyframes: Keyframes, onto: MapStore | None = None) -> None:
        self._keyframes, self._onto = keyframes, onto
        self._positions = np.array([frame.T_map_base[:3, 3] for frame in keyframes.frames])
        self._rays = lru_cache(maxsize=200)(self._read_rays)

    def lasting(self, corner_m: Floats, points: Floats) -> Bools:
        """Which of a tile's points stay. They are in the tile's coordinates, one per voxel."""
        outside_m = np.maximum(np.abs(self._positions[:, :2] - corner_m[:2] - TILE_M / 2) - TILE_M / 2, 0.0)
        near = np.flatnonzero(np.hypot(*outside_m.T) < _REACH_M)
        if not len(near) or not len(points):
            return np.ones(len(points), bool)
        side = round(TILE_M / POINT_SPACING_M)
        floor = math.floor(
            max(points[:, 2].min(), self._positions[near, 2].min() - corner_m[2] - 8.0) / POINT_SPACING_M
        )
        origin_m = np.array([0.0, 0.0, floor * POINT_SPACING_M])
        voxels = np.floor((points - origin_m) / POINT_SPACING_M).astype(int)
        inside = ((voxels >= 0) & (voxels < [side, side, _LEVELS])).all(axis=1)
        grid = np.full((side, side, voxels[inside, 2].max(initial=0) + 1), -1, np.int32)
        grid[tuple(voxels[inside].T)] = np.flatnonzero(inside)
        votes = np.zeros((len(points), 3), np.int32)  # Hits, passes, and the last scan that voted.
        for number, index in enumerate(near, 1):
            lidar_m, ends_m = self._rays(int(index))
            _vote(grid, points - origin_m, lidar_m - corner_m - origin_m, ends_m - (corner_m + origin_m), number, votes)
        is_proven = (votes[:, 0] >= _NEW_HITS) & (votes[:, 1] <= _NEW_THROUGH_PER_HIT * votes[:, 0])
        return (votes[:, 1] <= _THROUGH_PER_HIT * np.maximum(votes[:, 0], 1)) & (
            is_proven | ~self._is_new(corner_m, points)
        )

    def _is_new(self, corner_m: Floats, points: Floats) -> Bools:
        """Where the old map has only ground, within a person's height of it. The old survey saw through that."""
        key = self._onto and self._onto.key_of(corner_m + TILE_M / 2)
        if self._onto is None or key not in self._onto.tile_checksums:
            return np.zeros(len(points), bool)
        old = self._onto.points(key) - corner_m
        gaps_m, nearest = KDTree(old).query(points, distance_upper_bound=_PERSON_M)
        is_new = np.isfinite(gaps_m) & (gaps_m > _SAME_M)
        is_new[is_new] = points[is_new, 2] > old[np.asarray(nearest)[is_new], 2] - _SAME_M
        return is_new

    def _read_rays(self, index: int) -> tuple[Floats, Floats]:
        frame = self._keyframes.frames[index]
        points = thin(self._keyframes.points_base(frame), 0.2)
        return transform_points(frame.T_map_base, frame.lidar_base), transform_points(frame.T_map_base, points)


@inner_kernel
def _vote(grid: Ints, points: Floats, lidar: Floats, ends: Floats, scan: int, votes: Ints) -> None:
    """Each scan has one vote per point, and a hit comes first."""
    for n in range(len(ends)):
        index = _point_at(grid, ends[n, 0], ends[n, 1], ends[n, 2])
        if index >= 0 and votes[index, 2] != scan:
            votes[index, 0], votes[index, 2] = votes[index, 0] + 1, scan
    for n in range(len(ends)):
        dx, dy, dz = ends[n, 0] - lidar[0], ends[n, 1] - lidar[1], ends[n, 2] - lidar[2]
        range_m = math.sqrt(dx * dx + dy * dy + dz * dz) + 1e-9
        dx, dy, dz = dx / range_m, dy / range_m, dz / range_m
        from_m, to_m = 0.0, min(_SHORT_SHARE * range_m - _SHORT_M, _REACH_M)
        for start, rate in ((lidar[0], dx), (lidar[1], dy)):  # Only the part within the tile.
            rate = rate if abs(rate) > 1e-9 else 1e-9
            from_m = max(from_m, min(-start / rate, (TILE_M - start) / rate))
            to_m = min(to_m, max(-start / rate, (TILE_M - start) / rate))
        while from_m < to_m:
            index = _point_at(grid, lidar[0] + dx * from_m, lidar[1] + dy * from_m, lidar[2] + dz * from_m)
            from_m += 0.6 * POINT_SPACING_M
            if index >= 0 and votes[index, 2] != scan:
                x, y, z = points[index, 0] - lidar[0], points[index, 1] - lidar[1], points[index, 2] - lidar[2]
                if x * x + y * y + z * z - (x * dx + y * dy + z * dz) ** 2 < _RAY_RADIUS_M**2:
                    votes[index, 1], votes[index, 2] = votes[index, 1] + 1, scan


@inner_kernel
def _point_at(grid: Ints, x: float, y: float, z: float) -> int:
    i, j, k = math.floor(x / POINT_SPACING_M), math.floor(y / POINT_SPACING_M), math.floor(z / POINT_SPACING_M)
    return grid[i, j, k] if 0 <= i < grid.shape[0] and 0 <= j < grid.shape[1] and 0 <= k < grid.shape[2] else -1
