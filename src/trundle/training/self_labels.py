"""Labels for a survey's pictures, from where the robot drove, the map's roads and what the LiDAR saw."""

import math
from collections.abc import Iterable
from enum import IntEnum
from functools import lru_cache

import cv2
import numpy as np
import shapely
from scipy import ndimage
from scipy.spatial import KDTree

from trundle.arrays import Bools, Floats, Ints, Pixels, Transform
from trundle.geometry.poses import inverse, transform_points
from trundle.geometry.trajectory import Trajectory
from trundle.jit import kernel
from trundle.maps.footways import CROSSING, read_network
from trundle.maps.relief import filled
from trundle.maps.store import MapStore
from trundle.maps.tile import POINT_SPACING_M
from trundle.models.labelled import IGNORED
from trundle.robot.chassis import Robot
from trundle.sensors.measurements import Picture
from trundle.settings import RobotSettings

_REACH_M, _CELL_M = 10.0, POINT_SPACING_M
_SIDE = round(2 * _REACH_M / _CELL_M)
_RAISED_M, _HEADROOM_M = 0.3, 2.0
_KERB_M, _KERB_WITHIN_M = (0.08, 0.3), 4.0
_ROAD_EDGE_M = 1.0  # A street map's widths are guesses.
_LONGEST_STEP_M = 5.0
_ABOVE_ALL_GROUND = 0.15
"""The slope of a ray that no street rises to meet."""
_GREEN_TRACK_SHARE = 0.2
_LEVEL_M, _ALIKE_SIGMAS = 0.05, 2.5


class Label(IntEnum):
    OTHER = 0
    ROAD = 1
    PAVEMENT = 2
    GRASS = 3
    GROUND = 4
    """Of a kind that nothing tells."""


class Labeller:
    def __init__(self, store: MapStore, poses: Trajectory, robot: RobotSettings) -> None:
        self._store, self._points_of = store, lru_cache(16)(store.points)
        self._half_width_m, self._base_height_m = Robot.of(robot).shape.half_width_m, robot.base_height_m
        places = poses.positions()
        pieces = np.split(places, np.flatnonzero(np.linalg.norm(np.diff(places, axis=0), axis=1) > _LONGEST_STEP_M) + 1)
        self._track = np.vstack([_resampled(piece) for piece in pieces])
        self._track_tree, network = KDTree(self._track[:, :2]), read_network(store.folder)
        roads = [(shapely.LineString(road.points), road.width_m / 2) for road in network.roads]
        self._roads = _joined(line.buffer(max(half_m - _ROAD_EDGE_M, 0.5)) for line, half_m in roads)
        unsure = [(shapely.LineString(w.points), w.width_m / 2) for w in network.ways if w.kind in (CROSSING, "shared")]
        self._maybe_road = _joined(line.buffer(half_m, cap_style="flat") for line, half_m in unsure)

    def label(self, picture: Picture, T_map_base: Transform, scan_map: Floats) -> Pixels:
        """`scan_map` is a scan of the same moment, which shows who stands in the way."""
        T_map_ground = T_map_base.copy()
        T_map_ground[:3, 3] -= (height_m := self._base_height_m or picture.base_height_m) * T_map_base[:3, 2]
        near = [self._points_of(key) for key in self._store.keys_near(T_map_base[:2, 3], _REACH_M)]
        floor, top = _relief(transform_points(inverse(T_map_ground), np.vstack([scan_map, *near])))
        rows, columns = np.indices(picture.rgb.shape[:2]).reshape(2, -1)
        rays = np.column_stack([columns, rows, np.ones(len(rows))]) @ np.linalg.inv(picture.intrinsics).T
        rays = (rays / np.linalg.norm(rays, axis=1, keepdims=True)) @ picture.T_base_camera[:3, :3].T
        hits, cells = _march(floor, top, picture.T_base_camera[:3, 3] + (0.0, 0.0, height_m), rays)
        is_ground = (cells >= 0) & (top == floor).ravel()[cells]
        ids = np.where((cells >= 0) | (rays[:, 2] > _ABOVE_ALL_GROUND), Label.OTHER, IGNORED).astype(np.uint8)
        colours = cv2.blur(picture.rgb, (picture.rgb.shape[1] // 40 | 1,) * 2).reshape(-1, 3)[is_ground]
        ids[is_ground] = self._of_ground(hits[is_ground], floor, T_map_ground, colours)
        return _without_borders(ids.reshape(picture.rgb.shape[:2]))

    def _of_ground(self, points: Floats, floor: Floats, T_map_ground: Transform, colours: Pixels) -> Ints:
        points_map = transform_points(T_map_ground, points)
        apart_m, nearest = self._track_tree.query(points_map[:, :2])
        # Along the robot's own vertical, so that a street's slope does not pass for a kerb.
        below_m = (self._track[nearest] - points_map) @ T_map_ground[:3, 2] - self._base_height_m
        is_driven = (apart_m < self._half_width_m) & (np.abs(below_m) < _RAISED_M)
        is_road, may_be_road = (
            shapely.contains_xy(area, *points_map[:, :2].T) for area in (self._roads, self._maybe_road)
        )
        is_below_kerb = (apart_m < _KERB_WITHIN_M) & (below_m > _KERB_M[0]) & (below_m < _KERB_M[1])
        track = transform_points(inverse(T_map_ground), self._track[nearest[is_below_kerb]])
        is_below_kerb[is_below_kerb] = _steepest_fall_m(floor, track, points[is_below_kerb]) > 0.75 * _KERB_M[0]
        is_green, is_walked = _is_green(colours), is_driven & ~may_be_road
        is_level = (apart_m < _KERB_WITHIN_M) & (np.abs(below_m) < _LEVEL_M)
        in_order = [
            (is_walked, Label.PAVEMENT),
            (is_green & ~is_driven & (is_green[is_driven].sum() <= _GREEN_TRACK_SHARE * is_driven.sum()), Label.GRASS),
            (is_road | is_below_kerb, Label.ROAD),
            (is_level & _looks_like(colours, is_walked), Label.PAVEMENT),
        ]
        return np.select([where for where, _ in in_order], [label for _, label in in_order], Label.GROUND)


def _resampled(places: Floats) -> Floats:
    stations_m = np.concatenate([[0.0], np.cumsum(np.linalg.norm(np.diff(places, axis=0), axis=1))])
    wanted_m = np.arange(0.0, stations_m[-1] + 0.1, 0.1)
    return np.column_stack([np.interp(wanted_m, stations_m, axis) for axis in places.T])


def _steepest_fall_m(floor: Floats, starts: Floats, ends: Floats) -> Floats:
    """Within a fifth of each way, which tells a kerb from a camber."""
    cells = (np.linspace(starts[:, :2], ends[:, :2], 16) + _REACH_M) // _CELL_M
    heights_m = floor[tuple(np.moveaxis(cells.clip(0, _SIDE - 1).astype(int), 2, 0))]
    return (heights_m[:-3] - heights_m[3:]).max(axis=0)


def _joined(areas: Iterable[shapely.Geometry]) -> shapely.Geometry:
    shapely.prepare(joined := shapely.union_all(list(areas)))
    return joined


def _looks_like(rgb: Pixels, is_sample: Bools) -> Bools:
    """By hue, and loosely by brightness, which a shadow changes."""
    if is_sample.sum() < 50:
        return np.zeros(len(rgb), bool)
    red, green, blue = np.log(rgb.T + 8.0)
    shades = np.column_stack([red - green, blue - green, green])
    spread = shades[is_sample].std(axis=0) + np.array([0.015, 0.015, 0.15])
    return np.linalg.norm((shades - np.median(shades[is_sample], axis=0)) / spread, axis=1) < _ALIKE_SIGMAS


def _is_green(rgb: Pixels) -> Bools:
    red, green, blue = rgb.T.astype(np.float32)
    return (green > 0.97 * red) & (green > 1.3 * blue + 8)


def _relief(points: Floats) -> tuple[Floats, Floats]:
    """The height of the ground round the robot, and of what stands on it. Gaps take the nearest ground's."""
    cells = np.floor((points[:, :2] + _REACH_M) / _CELL_M).astype(int)
    kept = ((cells >= 0) & (cells < _SIDE)).all(axis=1) & (np.abs(points[:, 2]) < _HEADROOM_M)
    (i, j), heights_m = cells[kept].T, points[kept, 2]
    lowest, highest = np.full((_SIDE, _SIDE), np.inf), np.full((_SIDE, _SIDE), -np.inf)
    np.minimum.at(lowest, (i, j), heights_m)
    np.maximum.at(highest, (i, j), heights_m)
    lowest[_SIDE // 2, _SIDE // 2] = 0.0
    around = ndimage.median_filter(ndimage.minimum_filter(lowest, 7), 5)
    is_bare = np.isfinite(lowest) & (np.maximum(highest, lowest) < around + _RAISED_M)
    is_bare[_SIDE // 2, _SIDE // 2] = True
    floor = ndimage.median_filter(filled(lowest, is_bare), 3)
    return floor, np.where(highest > floor + _RAISED_M, highest, floor)


def _without_borders(ids: Pixels) -> Pixels:
    """Poses and cells are too coarse for a label's edge to be right."""
    kernel_ = np.ones((2 * math.ceil(ids.shape[1] / 200) + 1,) * 2, np.uint8)
    return np.where(cv2.morphologyEx(ids, cv2.MORPH_GRADIENT, kernel_) > 0, IGNORED, ids).astype(np.uint8)


@kernel
def _march(floor: Floats, top: Floats, eye: Floats, rays: Floats) -> tuple[Floats, Ints]:
    """Where each ray meets the relief, and the flat index of that cell; -1 if it does not."""
    hits, cells = np.zeros_like(rays), np.full(len(rays), -1)
    for n in range(len(rays)):
        for step in range(3, int(_REACH_M / 0.1)):
            x, y, z = (
                eye[0] + 0.1 * step * rays[n, 0],
                eye[1] + 0.1 * step * rays[n, 1],
                eye[2] + 0.1 * step * rays[n, 2],
            )
            i, j = math.floor((x + _REACH_M) / _CELL_M), math.floor((y + _REACH_M) / _CELL_M)
            if not (0 <= i < _SIDE and 0 <= j < _SIDE):
                break
            if z <= top[i, j]:
                back_m = min((floor[i, j] - z) / -rays[n, 2], 0.1) if z < floor[i, j] and rays[n, 2] < 0 else 0.0
                hits[n, 0], hits[n, 1], hits[n, 2] = x - back_m * rays[n, 0], y - back_m * rays[n, 1], floor[i, j]
                cells[n] = i * _SIDE + j
                break
    return hits, cells
