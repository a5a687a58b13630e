"""What a match says about itself: how well it fits, and which directions it pins down."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.linalg.lapack import dsyev

from trundle.arrays import Floats, Ints, Transform
from trundle.jit import inner_kernel, kernel, summing_kernel
from trundle.localization.icp import (
    INLIER_M,
    POINT_SIGMA_M,
    RESIDUAL,
    TOLERANCE,
    WEIGHT,
    Match,
    surface_weight,
    weighted_sums,
)
from trundle.maps.submap import Planes, Submap, find_cell
from trundle.maps.tile import FLATNESS, MM_PER_M, NORMAL, POINT, UNIT

_LEVER_M = 10.0
_SCALE = np.array([1 / _LEVER_M] * 3 + [1.0] * 3)
_SCALES = np.outer(_SCALE, _SCALE)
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
    terms = found.terms
    weights, upright, inliers, residual_m, upright_fit = _inliers(terms)
    fitting, near = _support_along(terms, weights, _COMPASS)
    weakest = int(fitting.argmin())
    T_submap_base = found.T_map_base.copy()
    T_submap_base[:3, 3] -= submap.corner_m
    return Evidence(
        points=len(points_base),
        inliers=inliers,
        residual_m=residual_m,
        upright_fit=upright_fit,
        worst_fit=min(((fitting + 1.0) / (near + 2.0)).tolist()),
        see_through=_see_through(points_base, upright, lidar_base, T_submap_base, submap.fine),
        breadth=_breadth(points_base, terms, weights),
        support=float(fitting[weakest]),
        weak_direction_rad=float(_COMPASS_RAD[weakest]),
        information=_information(terms, weights),
    )


_COMPASS_RAD = np.arange(12) * math.pi / 12
_COMPASS = np.column_stack([np.zeros((12, 3)), np.cos(_COMPASS_RAD), np.sin(_COMPASS_RAD), np.zeros(12)])


def upright_fit_of(found: Match) -> float:
    return _inliers(found.terms)[4]


def information_of(found: Match) -> Floats:
    return _information(found.terms, _inliers(found.terms)[0])


def _information(terms: Floats, weights: Floats) -> Floats:
    """Along each principal direction, count again only the points that truly face it."""
    directions = dsyev(weighted_sums(terms, weights)[0] * _SCALES)[1].T
    supports = _support_along(terms, weights, directions * _SCALE)[0]
    unscaled = directions / (_SCALE * POINT_SIGMA_M)
    return unscaled.T * np.maximum(supports - _CHANCE_SUPPORT, 0.0) @ unscaled


def weakest_direction(normals: Floats, flatness: Floats) -> tuple[float, float]:
    """The support and direction that a perfect match on these surfaces would report."""
    terms = np.zeros((9, len(normals)))
    terms[3:6], terms[WEIGHT] = normals.T, surface_weight(flatness)
    fitting = _support_along(terms, terms[WEIGHT], _COMPASS)[0]
    return float(fitting.min()), float(_COMPASS_RAD[np.argmin(fitting)])


@inner_kernel
def _is_level(terms: Floats, n: int) -> bool:
    return (abs(terms[5, n]) > 0.9) & (terms[WEIGHT, n] > 0.4)


@kernel
def _inliers(terms: Floats) -> tuple[Floats, Ints, int, float, float]:
    """Each point's weight if it fits, those not on level ground, and `inliers`, `residual_m` and `upright_fit`."""
    weights, upright = np.empty(terms.shape[1]), np.empty(terms.shape[1], np.int64)
    inliers, count, squares_m2 = 0, 0, 0.0
    for n in range(len(weights)):
        fits = (terms[WEIGHT, n] > 0.0) & (abs(terms[RESIDUAL, n]) < INLIER_M + terms[TOLERANCE, n])
        weights[n], upright[count] = terms[WEIGHT, n] * fits, n
        inliers += fits
        count += not fits & _is_level(terms, n)
        squares_m2 += terms[RESIDUAL, n] ** 2 * fits
    upright_fit = (inliers - len(weights) + count) / (count + 1)
    return weights, upright[:count], inliers, math.sqrt(squares_m2 / max(inliers, 1)), upright_fit


@kernel
def _breadth(points: Floats, terms: Floats, weights: Floats) -> float:
    counts, total = np.zeros(_BEARINGS), 0
    for n in range(0, len(weights), len(weights) // 500 + 1):
        if weights[n] > 0.0 and not _is_level(terms, n):
            bearing = math.floor(math.atan2(points[n, 1], points[n, 0]) * _BEARINGS / math.tau) % _BEARINGS
            counts[bearing] += 1
            total += counts[bearing] <= 2
    return total / (2 * _BEARINGS)


@kernel
def _support_along(terms: Floats, weights: Floats, directions: Floats) -> tuple[Floats, Floats]:
    """Per direction: the weight of the inliers that face it, and of all points near a surface that does."""
    fitting, near = np.empty(len(directions)), np.empty(len(directions))
    for k in range(len(directions)):
        fitting[k], near[k] = _support(terms, weights, directions[k])
    return fitting, near


@summing_kernel
def _support(terms: Floats, weights: Floats, direction: Floats) -> tuple[float, float]:
    fitting, near = 0.0, 0.0
    for n in range(len(weights)):
        facing = 0.0
        for i in range(6):
            facing += terms[i, n] * direction[i]
        share = facing**2 * (abs(facing) > _FACING)
        near += share * terms[WEIGHT, n]
        fitting += share * weights[n]
    return fitting, near


@kernel
def _see_through(points: Floats, upright: Ints, lidar: Floats, T: Transform, planes: Planes) -> float:
    origin, ray = np.empty(3), np.empty(3)
    for axis in range(3):
        origin[axis] = T[axis, 0] * lidar[0] + T[axis, 1] * lidar[1] + T[axis, 2] * lidar[2] + T[axis, 3]
    cast, through = min(_RAYS, len(upright)), 0
    for k in range(cast):
        n = upright[((k + 1) * len(upright) - 1) // cast]
        for axis in range(3):
            ray[axis] = T[axis, 0] * points[n, 0] + T[axis, 1] * points[n, 1] + T[axis, 2] * points[n, 2]
            ray[axis] += T[axis, 3] - origin[axis]
        through += _crosses_surface(planes, origin, ray)
    return through / max(cast, 1)


@inner_kernel
def _crosses_surface(planes: Planes, origin: Floats, ray: Floats) -> bool:
    """Whether a ray passes close by a flat piece of the map and ends well behind it."""
    cells, voxel_m = planes.cells, planes.voxel_m
    steps = int(math.sqrt(ray[0] ** 2 + ray[1] ** 2 + ray[2] ** 2) / (1.5 * voxel_m))
    per_m, per_step = 1.0 / voxel_m, 1.0 / steps
    for step in range(int(_NEAR_M / (1.5 * voxel_m)), steps):
        share = step * per_step
        vx = math.floor((origin[0] + share * ray[0]) * per_m)
        vy = math.floor((origin[1] + share * ray[1]) * per_m)
        vz = math.floor((origin[2] + share * ray[2]) * per_m)
        cell = find_cell(planes, vx, vy, vz)
        if cell < 0 or cells[cell, FLATNESS] < 0.75 * UNIT:
            continue
        px = (vx + 0.5) * voxel_m + cells[cell, POINT] * (1 / MM_PER_M) - origin[0]
        py = (vy + 0.5) * voxel_m + cells[cell, POINT + 1] * (1 / MM_PER_M) - origin[1]
        pz = (vz + 0.5) * voxel_m + cells[cell, POINT + 2] * (1 / MM_PER_M) - origin[2]
        nx, ny, nz = (
            cells[cell, NORMAL] * (1 / UNIT),
            cells[cell, NORMAL + 1] * (1 / UNIT),
            cells[cell, NORMAL + 2] * (1 / UNIT),
        )
        depth_m = nx * ray[0] + ny * ray[1] + nz * ray[2]
        hit = (nx * px + ny * py + nz * pz) / depth_m
        if hit > 0.0 and (1.0 - hit) * abs(depth_m) > _BEHIND_M:
            miss_m2 = (hit * ray[0] - px) ** 2 + (hit * ray[1] - py) ** 2 + (hit * ray[2] - pz) ** 2
            if miss_m2 < (0.7 * voxel_m) ** 2:
                return True
    return False
