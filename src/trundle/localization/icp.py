"""Scan-to-map ICP: robust point-to-plane, by Gauss-Newton, with one table look-up a point.

A pose error here is a rotation about the robot, then a translation, both in the map's axes.
"""

import math
from dataclasses import dataclass

import numpy as np

from trundle.arrays import Floats, Transform
from trundle.geometry.poses import exp, log
from trundle.jit import inner_kernel, kernel
from trundle.maps.submap import Planes, Submap, find_cell
from trundle.maps.tile import FLATNESS, MM_PER_M, NORMAL, POINT, UNIT

POINT_SIGMA_M = 0.1
"""Wider than a LiDAR's noise, because neighbouring points share the map's errors."""
INLIER_M = 0.15

# The robust kernel's width at each iteration; the last repeats until the pose settles.
_FINE_SCALES_M = np.array([0.6, 0.4, 0.25, 0.15])
_COARSE_SCALES_M = np.array([3.0, 3.0, 2.0, 2.0, 1.5, 1.0, 0.7])
_MAX_ITERATIONS = 16
_SETTLED_M = 0.002
_LEVER_M = 10.0
ANGLE_NOISE_RAD = 0.002
_LEAST_WEIGHT = 0.1

# The columns of `Match.rows`.
JACOBIAN, RESIDUAL, WEIGHT, TOLERANCE = 0, 6, 7, 8


@dataclass(frozen=True, eq=False)
class Match:
    T_map_base: Transform
    rows: Floats
    """One row per scan point: its Jacobian, residual, surface weight (0 if no surface is near) and tolerance."""
    iterations: int
    converged: bool

    @property
    def score(self) -> float:
        """From 0 to 1: how much of the scan lies on the map. For choosing among matches of one scan."""
        return _score(self.rows)


def match(points_base: Floats, submap: Submap, T_map_base: Transform, stiffness: Floats, coarse: bool = False) -> Match:
    """Align from a starting pose. `stiffness` is an information matrix that holds the pose to its start.

    The fine table draws in errors up to about 0.7 m, the coarse one up to about 3 m, with less precision.
    """
    planes, scales_m = (submap.coarse, _COARSE_SCALES_M) if coarse else (submap.fine, _FINE_SCALES_M)
    T = T_map_base.copy()
    T[:3, 3] -= submap.corner_m
    rows = np.empty((len(points_base), 9))
    iterations, converged = _align(points_base, planes, T, stiffness * POINT_SIGMA_M**2, scales_m, rows)
    T[:3, 3] += submap.corner_m
    return Match(T, rows, iterations, converged)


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
    points: Floats, planes: Planes, T: Transform, stiffness: Floats, scales_m: Floats, rows: Floats
) -> tuple[int, bool]:
    moved = np.zeros(6)
    settled_m = _SETTLED_M * (planes.voxel_m / 0.5) ** 2
    for iteration in range(_MAX_ITERATIONS):
        _linearize(points, planes, T, rows)
        hessian, gradient = normal_equations(rows, scales_m[min(iteration, len(scales_m) - 1)])
        for i in range(6):
            for j in range(6):
                hessian[i, j] += stiffness[i, j] + (1e-6 if i == j else 0.0)
                gradient[i] += stiffness[i, j] * moved[j]
        step = np.linalg.solve(hessian, -gradient)
        _apply(T, step)
        size_m2 = 0.0
        for i in range(6):
            moved[i] += step[i]
            size_m2 += (step[i] * (_LEVER_M if i < 3 else 1.0)) ** 2
        if iteration >= len(scales_m) - 1 and size_m2 < settled_m**2:
            return iteration + 1, True
    return _MAX_ITERATIONS, size_m2 < (5 * settled_m) ** 2  # Points that hop between voxels can keep it twitching.


@inner_kernel
def _linearize(points: Floats, planes: Planes, T: Transform, rows: Floats) -> None:
    per_m, cells = 1.0 / planes.voxel_m, planes.cells
    for i in range(len(points)):
        ax = T[0, 0] * points[i, 0] + T[0, 1] * points[i, 1] + T[0, 2] * points[i, 2]
        ay = T[1, 0] * points[i, 0] + T[1, 1] * points[i, 1] + T[1, 2] * points[i, 2]
        az = T[2, 0] * points[i, 0] + T[2, 1] * points[i, 1] + T[2, 2] * points[i, 2]
        x, y, z = ax + T[0, 3], ay + T[1, 3], az + T[2, 3]
        vx, vy, vz = math.floor(x * per_m), math.floor(y * per_m), math.floor(z * per_m)
        cell = find_cell(planes, vx, vy, vz)
        rows[i, TOLERANCE] = ANGLE_NOISE_RAD * math.sqrt(ax * ax + ay * ay + az * az)
        if cell < 0:
            for column in range(WEIGHT + 1):
                rows[i, column] = 0.0
            continue
        nx, ny = cells[cell, NORMAL] * (1 / UNIT), cells[cell, NORMAL + 1] * (1 / UNIT)
        nz = cells[cell, NORMAL + 2] * (1 / UNIT)
        rows[i, 0], rows[i, 1], rows[i, 2] = ay * nz - az * ny, az * nx - ax * nz, ax * ny - ay * nx
        rows[i, 3], rows[i, 4], rows[i, 5] = nx, ny, nz
        rows[i, RESIDUAL] = (
            nx * (x - (vx + 0.5) * planes.voxel_m - cells[cell, POINT] * (1 / MM_PER_M))
            + ny * (y - (vy + 0.5) * planes.voxel_m - cells[cell, POINT + 1] * (1 / MM_PER_M))
            + nz * (z - (vz + 0.5) * planes.voxel_m - cells[cell, POINT + 2] * (1 / MM_PER_M))
        )
        rows[i, WEIGHT] = _LEAST_WEIGHT + (1.0 - _LEAST_WEIGHT) * (cells[cell, FLATNESS] * (1 / UNIT)) ** 2


@kernel
def normal_equations(rows: Floats, scale_m: float) -> tuple[Floats, Floats]:
    sums = np.zeros((6, 8))
    for n in range(len(rows)):
        if rows[n, WEIGHT] == 0.0:
            continue
        width_m2 = (scale_m + rows[n, TOLERANCE]) ** 2
        weight = rows[n, WEIGHT] * (width_m2 / (width_m2 + rows[n, RESIDUAL] ** 2)) ** 2  # Geman-McClure.
        for i in range(6):
            weighted = weight * rows[n, i]
            for j in range(i, RESIDUAL + 1):
                sums[i, j] += weighted * rows[n, j]
    hessian, gradient = np.empty((6, 6)), np.empty(6)
    for i in range(6):
        gradient[i] = sums[i, RESIDUAL]
        for j in range(i, 6):
            hessian[i, j] = hessian[j, i] = sums[i, j]
    return hessian, gradient


@inner_kernel
def _score(rows: Floats) -> float:
    total = 0.0
    for n in range(len(rows)):
        if rows[n, WEIGHT] > 0.0:
            total += 1.0 / (1.0 + (rows[n, RESIDUAL] / (INLIER_M + rows[n, TOLERANCE])) ** 4)
    return total / max(len(rows), 1)
