"""What a match says about itself: how well it fits, and which directions it pins down."""

import math
from dataclasses import dataclass

import numpy as np

from trundle.arrays import Floats, Transform
from trundle.jit import inner_kernel, kernel
from trundle.localization.icp import INLIER_M, POINT_SIGMA_M, RESIDUAL, TOLERANCE, WEIGHT, Match, surface_weight
from trundle.maps.submap import Planes, Submap, find_cell
from trundle.maps.tile import FLATNESS, MM_PER_M, NORMAL, POINT, UNIT

_LEVER_M = 10.0
_SCALE = np.array([1 / _LEVER_M] * 3 + [1.0] * 3)
_FACING = 0.3
"""A point speaks for a direction only if its surface faces that way this much; less is noise in the normals."""
_CHANCE_SUPPORT = 1.5
_RAYS, _BEARINGS = 160, 24
_BEHIND_M = 0.7
_NEAR_M = 3.0
"""Nearer than this, one mapped passer-by would stand in the way of most rays."""


@dataclass(frozen=True, eq=False)
class Evidence:
    points: int
    inliers: int
    residual_m: float
    """RMS over the inliers."""
    upright_fit: float
    """The inliers' share of the points that are not on level ground, which fits almost anywhere."""
    worst_fit: float
    """In the worst horizontal direction, the inliers' share of the points near a surface that faces that way."""
    see_through: float
    """The share of rays that pass through a mapped wall. People and new objects only stop rays short."""
    breadth: float
    """The share of all bearings in which something upright fits. A narrow view fits many places."""
    support: float
    """How many points' worth of surface holds the weakest horizontal direction."""
    weak_direction_rad: float
    information: Floats
    """6 x 6, with no information left in the directions that the scan does not constrain."""


def evidence_of(found: Match, points_base: Floats, lidar_base: Floats, submap: Submap) -> Evidence:
    inliers, residual_m, upright_fit, hessian = _inlier_sums(found.rows)
    fitting, near = _support_along(found.rows, _COMPASS)
    weakest = int(np.argmin(fitting))
    T_submap_base = found.T_map_base.copy()
    T_submap_base[:3, 3] -= submap.corner_m
    return Evidence(
        points=len(points_base),
        inliers=inliers,
        residual_m=residual_m,
        upright_fit=upright_fit,
        worst_fit=float(np.min((fitting + 1.0) / (near + 2.0))),
        see_through=_see_through(points_base, found.rows, lidar_base, T_submap_base, submap.fine),
        breadth=_breadth(points_base, found.rows),
        support=float(fitting[weakest]),
        weak_direction_rad=float(_COMPASS_RAD[weakest]),
        information=_information(found.rows, hessian),
    )


_COMPASS_RAD = np.arange(12) * math.pi / 12
_COMPASS = np.column_stack([np.zeros((12, 3)), np.cos(_COMPASS_RAD), np.sin(_COMPASS_RAD), np.zeros(12)])


def upright_fit_of(found: Match) -> float:
    return _inlier_sums(found.rows)[2]


def information_of(found: Match) -> Floats:
    return _information(found.rows, _inlier_sums(found.rows)[3])


def _information(rows: Floats, hessian: Floats) -> Floats:
    """Along each principal direction, count again only the points that truly face it."""
    directions = np.linalg.eigh(hessian * np.outer(_SCALE, _SCALE))[1]
    supports = _support_along(rows, np.ascontiguousarray(directions.T * _SCALE))[0]
    unscaled = directions / _SCALE[:, None]
    return unscaled * np.maximum(supports - _CHANCE_SUPPORT, 0.0) @ unscaled.T / POINT_SIGMA_M**2


def weakest_direction(normals: Floats, flatness: Floats) -> tuple[float, float]:
    """The support and direction that a perfect match on these surfaces would report."""
    rows = np.zeros((len(normals), 9))
    rows[:, 3:6], rows[:, WEIGHT] = normals, surface_weight(flatness)
    fitting = _support_along(rows, _COMPASS)[0]
    return float(fitting.min()), float(_COMPASS_RAD[np.argmin(fitting)])


@inner_kernel
def _is_inlier(rows: Floats, n: int) -> bool:
    return rows[n, WEIGHT] > 0.0 and abs(rows[n, RESIDUAL]) < INLIER_M + rows[n, TOLERANCE]


@inner_kernel
def _is_level(rows: Floats, n: int) -> bool:
    return abs(rows[n, 5]) > 0.9 and rows[n, WEIGHT] > 0.4


@kernel
def _inlier_sums(rows: Floats) -> tuple[int, float, float, Floats]:
    hessian = np.zeros((6, 6))
    inliers, level, squares_m2 = 0, 0, 0.0
    for n in range(len(rows)):
        if _is_inlier(rows, n):
            inliers += 1
            level += _is_level(rows, n)
            squares_m2 += rows[n, RESIDUAL] ** 2
            for i in range(6):
                for j in range(6):
                    hessian[i, j] += rows[n, WEIGHT] * rows[n, i] * rows[n, j]
    return inliers, math.sqrt(squares_m2 / max(inliers, 1)), (inliers - level) / (len(rows) - level + 1), hessian


@kernel
def _breadth(points: Floats, rows: Floats) -> float:
    counts = np.zeros(_BEARINGS)
    for n in range(0, len(rows), len(rows) // 500 + 1):
        if _is_inlier(rows, n) and not _is_level(rows, n):
            counts[math.floor(math.atan2(points[n, 1], points[n, 0]) * _BEARINGS / math.tau) % _BEARINGS] += 0.5
    return np.minimum(counts, 1.0).mean()


@kernel
def _support_along(rows: Floats, directions: Floats) -> tuple[Floats, Floats]:
    """Per direction: the weight of the inliers that face it, and of all points near a surface that does."""
    fitting, near = np.zeros(len(directions)), np.zeros(len(directions))
    for n in range(len(rows)):
        if rows[n, WEIGHT] == 0.0:
            continue
        inlier = 1.0 if _is_inlier(rows, n) else 0.0
        for k in range(len(directions)):
            facing = 0.0
            for i in range(6):
                facing += rows[n, i] * directions[k, i]
            share = rows[n, WEIGHT] * facing**2 if abs(facing) > _FACING else 0.0
            near[k] += share
            fitting[k] += share * inlier
    return fitting, near


@kernel
def _see_through(points: Floats, rows: Floats, lidar: Floats, T: Transform, planes: Planes) -> float:
    origin, ray = np.empty(3), np.empty(3)
    for axis in range(3):
        origin[axis] = T[axis, 0] * lidar[0] + T[axis, 1] * lidar[1] + T[axis, 2] * lidar[2] + T[axis, 3]
    upright = 0
    for n in range(len(points)):
        upright += not (_is_inlier(rows, n) and _is_level(rows, n))
    cast, through, seen = 0, 0, 0
    for n in range(len(points)):
        if _is_inlier(rows, n) and _is_level(rows, n):
            continue
        seen += 1
        if seen * _RAYS < (cast + 1) * upright:
            continue
        for axis in range(3):
            ray[axis] = T[axis, 0] * points[n, 0] + T[axis, 1] * points[n, 1] + T[axis, 2] * points[n, 2]
            ray[axis] += T[axis, 3] - origin[axis]
        cast += 1
        through += _crosses_surface(planes, origin, ray)
    return through / max(cast, 1)


@inner_kernel
def _crosses_surface(planes: Planes, origin: Floats, ray: Floats) -> bool:
    """Whether a ray passes close by a flat piece of the map and ends well behind it."""
    cells, voxel_m = planes.cells, planes.voxel_m
    steps = int(math.sqrt(ray[0] ** 2 + ray[1] ** 2 + ray[2] ** 2) / (1.5 * voxel_m))
    for step in range(int(_NEAR_M / (1.5 * voxel_m)), steps):
        share = step / steps
        vx = math.floor((origin[0] + share * ray[0]) / voxel_m)
        vy = math.floor((origin[1] + share * ray[1]) / voxel_m)
        vz = math.floor((origin[2] + share * ray[2]) / voxel_m)
        cell = find_cell(planes, vx, vy, vz)
        if cell < 0 or cells[cell, FLATNESS] < 0.75 * UNIT:
            continue
        px = (vx + 0.5) * voxel_m + cells[cell, POINT] / MM_PER_M - origin[0]
        py = (vy + 0.5) * voxel_m + cells[cell, POINT + 1] / MM_PER_M - origin[1]
        pz = (vz + 0.5) * voxel_m + cells[cell, POINT + 2] / MM_PER_M - origin[2]
        nx, ny, nz = cells[cell, NORMAL] / UNIT, cells[cell, NORMAL + 1] / UNIT, cells[cell, NORMAL + 2] / UNIT
        depth_m = nx * ray[0] + ny * ray[1] + nz * ray[2]
        hit = (nx * px + ny * py + nz * pz) / depth_m
        if hit > 0.0 and (1.0 - hit) * abs(depth_m) > _BEHIND_M:
            miss_m2 = (hit * ray[0] - px) ** 2 + (hit * ray[1] - py) ** 2 + (hit * ray[2] - pz) ** 2
            if miss_m2 < (0.7 * voxel_m) ** 2:
                return True
    return False
