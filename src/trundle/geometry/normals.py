"""The local surface around points of a cloud."""

import math

import numpy as np
from scipy.spatial import KDTree

from trundle.arrays import Bools, Floats
from trundle.jit import inner_kernel, kernel

_NEIGHBOURS = 16
_NEIGHBOUR_REACH_M = 2.0
_ROTATIONS = 15


def fit_planes(tree: KDTree, points: Floats) -> tuple[Floats, Floats, Floats]:
    """For each point: where it lies on the plane through its neighbours, the normal, and a flatness from 0 to 1."""
    indices = tree.query(points, _NEIGHBOURS, distance_upper_bound=_NEIGHBOUR_REACH_M)[1]
    offsets = np.ascontiguousarray(tree.data.take(indices, 0, mode="clip") - points[:, None])
    shifts, normals, flatness = _planes(offsets, np.asarray(indices) < tree.n)
    return points + shifts, normals, flatness


@kernel
def _planes(offsets: Floats, found: Bools) -> tuple[Floats, Floats, Floats]:
    shifts, normals, flatness = np.empty((len(found), 3)), np.empty((len(found), 3)), np.empty(len(found))
    weights, mean, spread, axes = np.empty(_NEIGHBOURS), np.empty(3), np.empty((3, 3)), np.empty((3, 3))
    for n in range(len(found)):
        near, normal, count = offsets[n], normals[n], 0
        for k in range(_NEIGHBOURS):
            weights[k], count = found[n, k], count + found[n, k]
        for _ in range(2):  # The second pass discounts neighbours off the plane, which keeps corners and kerbs sharp.
            _moments(near, weights, mean, spread)
            _diagonalize(spread, axes)
            least = 0 if spread[0, 0] <= min(spread[1, 1], spread[2, 2]) else 1 if spread[1, 1] <= spread[2, 2] else 2
            normal[0], normal[1], normal[2] = axes[0, least], axes[1, least], axes[2, least]
            for k in range(_NEIGHBOURS):
                weights[k] = found[n, k] / (1.0 + (_dot(near[k], normal) / 0.1) ** 2)
        thin_m = math.sqrt(max(spread[least, least], 0.0))
        wide_m = math.sqrt(max(min(spread[least - 1, least - 1], spread[least - 2, least - 2]), 0.0))
        flatness[n] = max(1.0 - (thin_m + 0.01) / (wide_m + 0.01), 0.0) * (count >= 5)
        for axis in range(3):
            shifts[n, axis] = normal[axis] * _dot(mean, normal)
    return shifts, normals, flatness


@inner_kernel
def _dot(a: Floats, b: Floats) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inner_kernel
def _moments(points: Floats, weights: Floats, mean: Floats, covariance: Floats) -> None:
    total = 0.0
    for k in range(len(points)):
        total += weights[k]
    for i in range(3):
        mean[i] = 0.0
        for k in range(len(points)):
            mean[i] += weights[k] * points[k, i]
        mean[i] /= total
        for j in range(i + 1):
            product = 0.0
            for k in range(len(points)):
                product += weights[k] * (points[k, i] - mean[i]) * (points[k, j] - mean[j])
            covariance[i, j] = covariance[j, i] = product / total


@inner_kernel
def _diagonalize(matrix: Floats, axes: Floats) -> None:
    """By Jacobi's rotations, since a call to LAPACK costs many times the work. `axes` gets the eigenvectors."""
    for k in range(9):
        axes[k // 3, k % 3] = k % 4 == 0
    for turn in range(_ROTATIONS):
        p, q, r = turn % 3, (turn + 1) % 3, (turn + 2) % 3
        off, gap = matrix[p, q], matrix[q, q] - matrix[p, p]
        if abs(off) > 1e-9 * abs(matrix[p, p] + matrix[q, q]) + 1e-30:
            tan = 2 * off / (gap + math.copysign(math.sqrt(gap * gap + 4 * off * off), gap))
            cos = 1 / math.sqrt(1 + tan * tan)
            matrix[p, p], matrix[q, q] = matrix[p, p] - tan * off, matrix[q, q] + tan * off
            matrix[p, r], matrix[q, r] = (
                cos * (matrix[p, r] - tan * matrix[q, r]),
                cos * (matrix[q, r] + tan * matrix[p, r]),
            )
            matrix[p, q], matrix[q, p], matrix[r, p], matrix[r, q] = 0.0, 0.0, matrix[p, r], matrix[q, r]
            for k in range(3):
                axes[k, p], axes[k, q] = cos * (axes[k, p] - tan * axes[k, q]), cos * (axes[k, q] + tan * axes[k, p])
