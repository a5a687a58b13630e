"""Describes the places of a finished map, and forecasts how well each constrains a pose."""

import math
from collections import defaultdict
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from trundle.arrays import Floats, Ints
from trundle.files.progress import Progress
from trundle.geometry.voxels import thin, voxel_groups
from trundle.jit import kernel
from trundle.localization.evidence import weakest_direction
from trundle.maps.places import RING_M, RINGS, SECTORS, Places, describe
from trundle.maps.plan import CELL_M, OPEN, is_level
from trundle.maps.store import MapStore
from trundle.maps.submap import Planes, find_cell, join_tiles
from trundle.maps.tile import FLATNESS, MM_PER_M, NORMAL, POINT, TILE_M, UNIT, TileKey, surfels

_ON_SURVEY_M, _ON_GROUND_M = 2.0, 5.0
_EYE_M = 0.9
_SIGHT_M = RINGS * RING_M
_AZIMUTHS, _ELEVATIONS = np.meshgrid(np.arange(180) * math.tau / 180, np.radians([-3.0, 0.5, 3.0, 6.0, 10.0]))
_RAYS = np.stack(
    [np.cos(_ELEVATIONS) * np.cos(_AZIMUTHS), np.cos(_ELEVATIONS) * np.sin(_AZIMUTHS), np.sin(_ELEVATIONS)], axis=-1
).reshape(-1, 3)


def survey_places(store: MapStore, progress: Progress) -> tuple[Places, NDArray[np.uint16]]:
    """Along the survey drive if there was one, and otherwise on all open ground."""
    tables, plan = lru_cache(maxsize=64)(store.tables), lru_cache(maxsize=1024)(store.plan)
    on_survey: dict[TileKey, list[Floats]] = defaultdict(list)
    for position in store.grid_origin_m + thin(store.trajectory().positions() - store.grid_origin_m, _ON_SURVEY_M):
        on_survey[store.key_of(position)].append(position)
    rows, descriptors = [], []
    keys = sorted(on_survey or store.tile_checksums)
    for key in progress(keys, "Describing places", len(keys)):
        corner_m = store.corner_m(key)
        positions = on_survey[key] if on_survey else corner_m + _open_ground(*surfels(tables(key)[0]), plan(key))
        if not len(positions):
            continue
        near = store.keys_near(corner_m + TILE_M / 2, _SIGHT_M + TILE_M * 0.71)
        submap = join_tiles(store.grid_origin_m, {other: tables(other) for other in near})
        upright = [store.corner_m(other)[:2] + (np.argwhere(plan(other) > OPEN + 1) + 0.5) * CELL_M for other in near]
        upright_m = np.vstack([np.empty((0, 2)), *upright])
        for position in positions:
            hits = _cast(submap.fine, position - submap.corner_m + [0.0, 0.0, _EYE_M], _RAYS)
            hits = hits[voxel_groups(hits[:, :3].copy(), 0.7)[1]]
            rows.append([*position, *weakest_direction(hits[:, 3:6], hits[:, 6])])
            descriptors.append(describe(upright_m - position[:2]))
    table = np.array(rows).reshape(-1, 5)
    return Places(table[:, :3], table[:, 3], table[:, 4], np.full(len(table), np.nan)), np.array(
        descriptors, np.uint16
    ).reshape(-1, SECTORS)


def _open_ground(points: Floats, normals: Floats, flatness: Floats, plan: Ints) -> Floats:
    cells = np.clip(points[:, :2] // CELL_M, 0, len(plan) - 1).astype(int)
    ground = points[is_level(normals, flatness) & (plan[tuple(cells.T)] == OPEN)]
    ground = ground[
        np.argsort(ground[:, 2] // 2.0 + np.hypot(*(ground[:, :2] % _ON_GROUND_M - _ON_GROUND_M / 2).T) / 10)
    ]
    return ground[voxel_groups(ground[:, :2].copy(), _ON_GROUND_M)[1]]


@kernel
def _cast(planes: Planes, eye: Floats, rays: Floats) -> Floats:
    """What a LiDAR would see: rows of point, normal and flatness."""
    hits, count, cells, voxel_m = np.empty((len(rays), 7)), 0, planes.cells, planes.voxel_m
    voxel, offset = np.empty(3, np.int64), np.empty(3)
    for n in range(len(rays)):
        for step in range(3, int(_SIGHT_M / voxel_m)):
            for axis in range(3):
                voxel[axis] = math.floor((eye[axis] + rays[n, axis] * step * voxel_m) / voxel_m)
            cell = find_cell(planes, voxel[0], voxel[1], voxel[2])
            if cell < 0:
                continue
            along_m, squared_m2 = 0.0, 0.0
            for axis in range(3):
                offset[axis] = (voxel[axis] + 0.5) * voxel_m + cells[cell, POINT + axis] / MM_PER_M - eye[axis]
                along_m, squared_m2 = along_m + offset[axis] * rays[n, axis], squared_m2 + offset[axis] ** 2
            if squared_m2 - along_m**2 < (voxel_m / 2) ** 2:
                for axis in range(3):
                    hits[count, axis], hits[count, 3 + axis] = offset[axis], cells[cell, NORMAL + axis] / UNIT
                hits[count, 6] = cells[cell, FLATNESS] / UNIT
                count += 1
                break
    return hits[:count]
