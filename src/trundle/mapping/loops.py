"""Finds where a drive comes back to a place, and measures how the two visits lie."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
from scipy.spatial import KDTree

from trundle.arrays import Floats, Transform
from trundle.files.progress import Progress
from trundle.geometry.nearness import are_near
from trundle.geometry.normals import fit_planes
from trundle.geometry.poses import between, from_xyz_rpy, inverse, level_at, log, transform_points
from trundle.geometry.voxels import thin
from trundle.localization.relocalization.query import REACH_M, Window
from trundle.localization.relocalization.score_grid import SCORE, YAWS, correlate, score_grid, turned_offsets
from trundle.mapping.keyframes import Keyframes
from trundle.mapping.registration import FEWEST_POINTS, Cloud, register
from trundle.maps.plan import CELL_M, draw_plan, is_upright
from trundle.maps.tile import TILE_CELLS

if TYPE_CHECKING:  # GTSAM is slow to import.
    from trundle.mapping.pose_graph import PoseGraph

_EVERY_M, _APART_M = 6.0, 40.0
_SAME_PLACE_M, _IN_SIGHT_M = 10.0, 25.0
_DRIFT_SHARE, _LEAST_DRIFT_M, _MOST_DRIFT_M, _DRIFT_WITH_GNSS_M = 0.03, 1.0, 30.0, 6.0
_TARGET_SPAN_M, _SOURCE_SPAN_M, _MOST_FRAMES = 16.0, 3.0, 20
_PLAN_TILES, _PLAN_POINTS, _PLAN_YAWS = 6, 240, 10
_LEAST_FIT, _FIT_M = 0.55, 0.3
_RIVAL_SHARE, _RIVAL_M = 0.9, 3.0
_AGREE_M, _AGREE_RAD = 0.5, 0.02
_WORTH_SOLVING_M = 0.5


def close_loops(keyframes: Keyframes, graph: "PoseGraph", has_gnss: bool, progress: Progress) -> int:
    """Adds them to the graph and returns how many. A loop that would move the drive far needs a second that agrees."""
    stations_m, tried = _stations_m(graph.poses), every_few_metres(graph.poses, _EVERY_M)
    closed: list[tuple[float, float]] = []
    waiting: tuple[int, int, Transform] | None = None
    for later in progress(tried, "Closing loops", len(tried)):
        for earlier, drift_m in _revisited(graph.poses, stations_m, later, closed, has_gnss):
            if (measured := _measure(keyframes, graph.poses, stations_m, earlier, later, drift_m)) is None:
                continue
            loops = [(earlier, later, measured)]
            far = math.dist((graph.poses[earlier] @ measured)[:3, 3], graph.poses[later][:3, 3]) > _WORTH_SOLVING_M
            if far and not (waiting and _agree(graph.poses, waiting, loops[0])):
                waiting = loops[0]
                continue
            for loop in loops + ([waiting] if far and waiting else []):
                graph.add_loop(*loop)
                closed.append((stations_m[loop[0]], stations_m[loop[1]]))
            waiting = None
            if far:
                graph.optimize()
    return len(closed)


def disagreements(keyframes: Keyframes, poses: list[Transform], progress: Progress) -> Iterator[tuple[int, int, float]]:
    """Keyframes of two passes by one place, and how far apart the passes put it."""
    stations_m, tried = _stations_m(poses), every_few_metres(poses, 2 * _EVERY_M)
    for later in progress(tried, "Comparing passes", len(tried)):
        count = int(np.searchsorted(stations_m, stations_m[later] - _APART_M))
        distances_m = np.hypot(*(np.reshape([pose[:2, 3] for pose in poses[:count]], (-1, 2)) - poses[later][:2, 3]).T)
        # Along a straight, what lies behind is no other pass.
        is_other = distances_m < np.minimum(_IN_SIGHT_M, (stations_m[later] - stations_m[:count]) / 2)
        if is_other.any():
            earlier = int(np.argmin(np.where(is_other, distances_m, np.inf)))
            for drift_m in (_LEAST_DRIFT_M, _DRIFT_WITH_GNSS_M):
                if (measured := _measure(keyframes, poses, stations_m, earlier, later, drift_m)) is not None:
                    yield earlier, later, math.dist((poses[earlier] @ measured)[:2, 3], poses[later][:2, 3])
                    break


def every_few_metres(poses: list[Transform], spacing_m: float) -> list[int]:
    stations_m = _stations_m(poses)
    return np.unique(np.searchsorted(stations_m, np.arange(0.0, max(stations_m[-1], 1e-9), spacing_m))).tolist()


def _stations_m(poses: list[Transform]) -> Floats:
    return np.append(0.0, np.cumsum(np.linalg.norm(np.diff([pose[:3, 3] for pose in poses], axis=0), axis=1)))


def _revisited(
    poses: list[Transform], stations_m: Floats, later: int, closed: list[tuple[float, float]], has_gnss: bool
) -> Iterator[tuple[int, float]]:
    """The earlier keyframe most likely to be at this place, if any, and how far the two may have drifted apart."""
    count = int(np.searchsorted(stations_m, stations_m[later] - _APART_M))
    if not count:
        return
    between_m = stations_m[later] - stations_m[:count]
    for first_m, second_m in closed[-50:]:  # A closed loop is a short cut for drift.
        between_m = np.minimum(between_m, abs(stations_m[later] - second_m) + np.abs(stations_m[:count] - first_m))
    drifts_m = np.minimum(_LEAST_DRIFT_M + _DRIFT_SHARE * between_m, _DRIFT_WITH_GNSS_M if has_gnss else _MOST_DRIFT_M)
    distances_m = np.hypot(*(np.array([pose[:2, 3] for pose in poses[:count]]) - poses[later][:2, 3]).T)
    earlier = int(np.argmin(np.where(distances_m < _SAME_PLACE_M + drifts_m, distances_m, np.inf)))
    if distances_m[earlier] < _SAME_PLACE_M + drifts_m[earlier]:
        yield earlier, float(drifts_m[earlier])


def _measure(
    keyframes: Keyframes, poses: list[Transform], stations_m: Floats, earlier: int, later: int, drift_m: float
) -> Transform | None:
    """T_earlier_later. Both clouds are in the map's axes, about their own keyframes."""
    target = _cloud_about(keyframes, poses, stations_m, earlier, _TARGET_SPAN_M)
    source = _cloud_about(keyframes, poses, stations_m, later, _SOURCE_SPAN_M)
    if min(len(target), len(source)) < 10 * FEWEST_POINTS:
        return None
    sparse = thin(source, 0.6)
    upright = sparse[is_upright(sparse, *fit_planes(KDTree(source), sparse)[1:])]
    start: Transform | None = from_xyz_rpy(*(poses[later][:3, 3] - poses[earlier][:3, 3]))
    if start is not None and drift_m > 2 * _LEAST_DRIFT_M and len(upright) >= FEWEST_POINTS:
        start = _search_plan(target, source, upright, start[:2, 3], drift_m)
    if start is None or len(upright) < FEWEST_POINTS:
        return None
    found = register(Cloud(target), Cloud(sparse), start, (2.0, 0.8, 0.4))
    fits = are_near(transform_points(found.T_target_source, upright), target, _FIT_M)
    if len(found.free_directions) or fits.mean() < _LEAST_FIT:
        return None
    return inverse(_turn_of(poses[earlier])) @ found.T_target_source @ _turn_of(poses[later])


def _search_plan(
    target: Floats, source: Floats, upright: Floats, expected_m: Floats, drift_m: float
) -> Transform | None:
    """The relocalizer's grid match, on a plan of the earlier visit. None if two offsets fit."""
    side = _PLAN_TILES * TILE_CELLS
    corner_m = np.array([-side * CELL_M / 2] * 2 + [0.0])
    voxels = thin(target, 0.5)
    plan = draw_plan(voxels - corner_m, *fit_planes(KDTree(voxels), voxels)[1:], side)
    tiles = {
        (i, j): np.hsplit(rows, _PLAN_TILES)[j]
        for i, rows in enumerate(np.vsplit(plan, _PLAN_TILES))
        for j in range(_PLAN_TILES)
    }
    grid = score_grid(tiles.get, (0, 0), (_PLAN_TILES - 1,) * 2, corner_m, Window(expected_m, drift_m + CELL_M))
    sample = thin(upright[:, :2], CELL_M)
    offsets = turned_offsets(sample[:: math.ceil(len(sample) / _PLAN_POINTS)])
    cell, reach = np.round((expected_m - corner_m[:2]) / CELL_M).astype(int), math.ceil(drift_m / CELL_M) + 1
    scored = correlate(grid, offsets, cell - reach, cell + reach + 1, np.arange(-_PLAN_YAWS, _PLAN_YAWS + 1) % YAWS)
    if not len(scored):
        return None
    x, y, yaw, best = scored[np.argmax(scored[:, SCORE])]
    if (
        scored[np.hypot(scored[:, 0] - x, scored[:, 1] - y) > _RIVAL_M / CELL_M, SCORE].max(initial=0)
        > _RIVAL_SHARE * best
    ):
        return None
    start = level_at((corner_m[:2] + np.array([x, y]) * CELL_M), yaw * math.tau / YAWS)
    floors = [cloud[np.argsort(cloud[:, 2])] for cloud in (target, transform_points(start, source))]
    floors = [cloud[np.unique(cloud[:, :2] // 2.0, axis=0, return_index=True)[1]] for cloud in floors]
    nearest = KDTree(floors[0][:, :2]).query(floors[1][:, :2])[1]
    start[2, 3] = np.median(floors[0][nearest, 2] - floors[1][:, 2])
    return start


def _cloud_about(
    keyframes: Keyframes, poses: list[Transform], stations_m: Floats, middle: int, span_m: float
) -> Floats:
    near = np.flatnonzero(np.abs(stations_m - stations_m[middle]) <= span_m)
    clouds = [
        transform_points(poses[index], thin(keyframes.points_base(keyframes.frames[index]), 0.3)) - poses[middle][:3, 3]
        for index in near[:: math.ceil(len(near) / _MOST_FRAMES)]
    ]
    points = thin(np.vstack(clouds), 0.3)
    return points[np.linalg.norm(points, axis=1) < REACH_M - 10.0]


def _turn_of(pose: Transform) -> Transform:
    return from_xyz_rpy(*-pose[:3, 3]) @ pose


def _agree(poses: list[Transform], first: tuple[int, int, Transform], second: tuple[int, int, Transform]) -> bool:
    """Whether going round both loops and the drive between them comes back to the start."""
    by_first = poses[first[0]] @ first[2] @ between(poses[first[1]], poses[second[1]])
    miss = log(between(by_first, poses[second[0]] @ second[2]))
    return math.hypot(*miss[3:]) < _AGREE_M and math.hypot(*miss[:3]) < _AGREE_RAD
