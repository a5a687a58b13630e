"""Scan-to-map ICP: robust point-to-plane, by Gauss-Newton, with one table look-up a point.

A pose error here is a rotation about the robot, then a translation, both in the map's axes.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from trundle.arrays import Floats, Transform
from trundle.geometry.poses import exp, log
from trundle.jit import inner_kernel, kernel, summing_kernel
from trundle.maps.submap import Planes, Submap, find_cell
from trundle.maps.tile import FLATNESS, MM_PER_M, NORMAL, POINT, UNIT

POINT_SIGMA_M = 0.1
"""Wider than a LiDAR's noise, because neighbouring points share the map's errors."""
INLIER_M = 0.15

# The robust kernel's width at each iteration; the last repeats until the pose settles.
_FINE_SCALES_M = np.array([0.6, 0.4, 0.25, 0.15])
_COARSE_SCALES_M = np.array([3.0, 3.0, 2.0, 2.0, 1.5, 1.0, 0.7])
_MAX_ITERATIONS = 16
_ROUGH_POINTS = 400
"""Enough for the first steps, which only bring the pose near."""
_SETTLED_M = 0.002
_LEVER_M = 10.0
ANGLE_NOISE_RAD = 0.002
_LEAST_WEIGHT = 0.1

# The rows of `Match.terms`, after the six of the Jacobian.
RESIDUAL, WEIGHT, TOLERANCE = 6, 7, 8


@dataclass(frozen=True, eq=False)
class Match:
    T_map_base: Transform
    terms: Floats
    """One column per scan point: its Jacobian, residual, surface weight (0 if no surface is near) and tolerance."""
    iterations: int
    converged: bool

    @cached_property
    def score(self) -> float:
        """From 0 to 1: how much of the scan lies on the map. For choosing among matches of one scan."""
        return _score(self.terms)


def match(points_base: Floats, submap: Submap, T_map_base: Transform, stiffness: Floats, coarse: bool = False) -> Match:
    """Align from a starting pose. `stiffness` is an information matrix that holds the pose to its start.

    The fine table draws in errors up to about 0.7 m, the coarse one up to about 3 m, with less precision.
    """
    planes, scales_m = (submap.coarse, _COARSE_SCALES_M) if coarse else (submap.fine, _FINE_SCALES_M)
    T = T_map_base.copy()
    T[:3, 3] -= submap.corner_m
    terms = np.empty((9, len(points_base)))
    iterations, converged = _align(points_base, planes, T, stiffness * POINT_SIGMA_M**2, scales_m, terms)
    T[:3, 3] += submap.corner_m
    return Match(T, terms, iterations, converged)


def pose_error(T_map_base: Transform, T_map_reference: Transform) -> Floats:
    """The error that `corrected` turns the reference into the pose with."""
    turn = np.eye(4)
    turn[:3, :3] = T_map_base[:3, :3] @ T_map_reference[:3, :3].T
    error = log(turn)
    error[3:] = T_map_base[:3, 3] - T_map_reference[:3, 3]
    return error


def surface_weight(flatness: Floats) -> Floats:
    return _LEAST_WEIGHT + (1.0 - _LEAST_WEIGHT) * flatness**2


def corrected(T_map_base: Transform, error: Floats) -> Transform:
    T = T_map_base.copy()
    _apply(T, error)
    return T


@kernel
def _apply(T: Transform, error: Floats) -> None:
    turn = exp(np.array([error[0], error[1], error[2], 0.0, 0.0, 0.0]))
    for j in range(3):
        x, y, z = T[0, j], T[1, j], T[2, j]
        for i in range(3):
            T[i, j] = turn[i, 0] * x + turn[i, 1] * y + turn[i, 2] * z
        T[j, 3] += error[3 + j]


@kernel
def _align(
    points: Floats, planes: Planes, T: Transform, stiffness: Floats, scales_m: Floats, terms: Floats
) -> tuple[int, bool]:
    moved, step = np.zeros(6), np.empty(6)
    settled_m = _SETTLED_M * (planes.voxel_m / 0.5) ** 2
    for iteration in range(_MAX_ITERATIONS):
        stride = max(len(points) // _ROUGH_POINTS, 1) if iteration < len(scales_m) - 2 else 1
        _linearize(points, stride, planes, T, terms)
        hessian, gradient = normal_equations(terms, len(points) // stride, scales_m[min(iteration, len(scales_m) - 1)])
        for i in range(6):
            for j in range(6):
                hessian[i, j] += stiffness[i, j] / stride + (1e-6 if i == j else 0.0)
                gradient[i] += stiffness[i, j] / stride * moved[j]
        _descend(hessian, gradient, step)
        _apply(T, step)
        size_m2 = 0.0
        for i in range(6):
            moved[i] += step[i]
            size_m2 += (step[i] * (_LEVER_M if i < 3 else 1.0)) ** 2
        if iteration >= len(scales_m) - 1 and size_m2 < settled_m**2:
            return iteration + 1, True
    return _MAX_ITERATIONS, size_m2 < (5 * settled_m) ** 2  # Points that hop between voxels can keep it twitching.


@inner_kernel
def _descend(hessian: Floats, gradient: Floats, step: Floats) -> None:
    """Sets the step to -hessian^-1 gradient. It is positive definite, and Numba takes seconds to compile `solve`."""
    for k in range(6):
        for i in range(6):
            if i != k:
                share = hessian[i, k] / hessian[k, k]
                gradient[i] -= share * gradient[k]
                for j in range(k, 6):
                    hessian[i, j] -= share * hessian[k, j]
    for k in range(6):
        step[k] = -gradient[k] / hessian[k, k]


@inner_kernel
def _linearize(points: Floats, stride: int, planes: Planes, T: Transform, terms: Floats) -> None:
    per_m, cells = 1.0 / planes.voxel_m, planes.cells
    for i in range(len(points) // stride):
        px, py, pz = points[i * stride, 0], points[i * stride, 1], points[i * stride, 2]
        ax = T[0, 0] * px + T[0, 1] * py + T[0, 2] * pz
        ay = T[1, 0] * px + T[1, 1] * py + T[1, 2] * pz
        az = T[2, 0] * px + T[2, 1] * py + T[2, 2] * pz
        x, y, z = ax + T[0, 3], ay + T[1, 3], az + T[2, 3]
        vx, vy, vz = math.floor(x * per_m), math.floor(y * per_m), math.floor(z * per_m)
        cell = find_cell(planes, vx, vy, vz)
        terms[TOLERANCE, i] = ANGLE_NOISE_RAD * math.sqrt(ax * ax + ay * ay + az * az)
        if cell < 0:
            for row in range(WEIGHT + 1):
                terms[row, i] = 0.0
            continue
        nx, ny = cells[cell, NORMAL] * (1 / UNIT), cells[cell, NORMAL + 1] * (1 / UNIT)
        nz = cells[cell, NORMAL + 2] * (1 / UNIT)
        terms[0, i], terms[1, i], terms[2, i] = ay * nz - az * ny, az * nx - ax * nz, ax * ny - ay * nx
        terms[3, i], terms[4, i], terms[5, i] = nx, ny, nz
        terms[RESIDUAL, i] = (
            nx * (x - (vx + 0.5) * planes.voxel_m - cells[cell, POINT] * (1 / MM_PER_M))
            + ny * (y - (vy + 0.5) * planes.voxel_m - cells[cell, POINT + 1] * (1 / MM_PER_M))
            + nz * (z - (vz + 0.5) * planes.voxel_m - cells[cell, POINT + 2] * (1 / MM_PER_M))
        )
        terms[WEIGHT, i] = _LEAST_WEIGHT + (1.0 - _LEAST_WEIGHT) * (cells[cell, FLATNESS] * (1 / UNIT)) ** 2


@kernel
def normal_equations(terms: Floats, count: int, scale_m: float) -> tuple[Floats, Floats]:
    """From the first so many points."""
    weights = np.empty(count)
    for n in range(len(weights)):
        width_m2 = (scale_m + terms[TOLERANCE, n]) ** 2
        weights[n] = terms[WEIGHT, n] * (width_m2 / (width_m2 + terms[RESIDUAL, n] ** 2)) ** 2  # Geman-McClure.
    return weighted_sums(terms, weights)


@kernel
def weighted_sums(terms: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """J'WJ and J'Wr."""
    hessian, gradient = np.empty((6, 6)), np.empty(6)
    for i in range(6):
        gradient[i] = _product(terms[i], weights, terms[RESIDUAL])
        for j in range(i, 6):
            hessian[i, j] = hessian[j, i] = _product(terms[i], weights, terms[j])
    return hessian, gradient


@summing_kernel
def _product(first: Floats, weights: Floats, second: Floats) -> float:
    total = 0.0
    for n in range(len(weights)):
        total += first[n] * weights[n] * second[n]
    return total


@summing_kernel
def _score(terms: Floats) -> float:
    total = 0.0
    for n in range(terms.shape[1]):
        total += (terms[WEIGHT, n] > 0.0) / (1.0 + (terms[RESIDUAL, n] / (INLIER_M + terms[TOLERANCE, n])) ** 4)
    return total / max(terms.shape[1], 1)
