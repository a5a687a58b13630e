"""Groups points whose grid cells touch."""

import math

import numpy as np

from trundle.arrays import Floats, Ints
from trundle.jit import inner_kernel, kernel

BODY_LENGTH_M = (0.25, 1.2)
_MOST = 200
_FINE_CELL_M = 0.07
_BODY_DEPTH_M, _BODY_POINTS = 0.04, 8


def clusters(
    points: Floats, cell_m: float, reach_m: float, longest_m: float, fine_reach_m: float = 0.0
) -> tuple[Floats, Floats, Floats, Floats]:
    """For each cluster that is short enough, nearest first: its centre, a point truly on it, its length, and its width
    across the line of sight.

    Within `fine_reach_m`, the long ones are searched for people, who are one outline with a wall that they walk along.
    """
    labels = _labels(points, cell_m, reach_m)
    rows = _summaries(points, labels)
    too_long = rows[:, 4] >= longest_m
    rows = rows[~too_long & (rows[:, 5] >= 2)]
    if fine_reach_m:
        rows = np.vstack([rows, _bodies(points.compress(np.append(too_long, False)[labels], axis=0), fine_reach_m)])
    rows = rows[np.argsort(np.hypot(rows[:, 0], rows[:, 1]))[:_MOST]]
    return rows[:, :2], rows[:, 2:4], rows[:, 4], rows[:, 9]


def _bodies(points: Floats, reach_m: float) -> Floats:
    """On a fine grid a wall also falls to pieces, but they are flat."""
    rows = _summaries(points, _labels(points, _FINE_CELL_M, reach_m))
    (xx, xy, yy), length_m, count = rows[:, 6:9].T, rows[:, 4], rows[:, 5]
    least_variance = ((xx + yy) / 2 - np.hypot((xx - yy) / 2, xy)) / count
    sized = (length_m > BODY_LENGTH_M[0]) & (length_m < BODY_LENGTH_M[1]) & (count >= _BODY_POINTS)
    return rows[sized & (least_variance > _BODY_DEPTH_M**2)]


@kernel
def _labels(points: Floats, cell_m: float, reach_m: float) -> Ints:
    """From 0 up; -1 out of reach."""
    side = math.ceil(2 * reach_m / cell_m) + 3
    owners, parents = np.zeros((side, side), np.int32), np.full(len(points), -1)
    for n in range(len(points)):
        if max(abs(points[n, 0]), abs(points[n, 1])) < reach_m:
            i, j = int((points[n, 0] + reach_m) / cell_m) + 1, int((points[n, 1] + reach_m) / cell_m) + 1
            parents[n] = owners[i, j] - 1 if owners[i, j] else n
            for k in range(0 if owners[i, j] else 9):
                if owners[i + k // 3 - 1, j + k % 3 - 1]:
                    own, other = _root(parents, n), _root(parents, owners[i + k // 3 - 1, j + k % 3 - 1] - 1)
                    parents[max(own, other)] = min(own, other)
            owners[i, j] = n + 1
    labels, count = np.full(len(points), -1), 0
    for n in range(len(points)):  # A parent always comes before its child.
        if parents[n] >= 0:
            labels[n] = count if parents[n] == n else labels[parents[n]]
            count += parents[n] == n
    return labels


@inner_kernel
def _root(parents: Ints, n: int) -> int:
    while parents[n] != n:
        parents[n] = parents[parents[n]]
        n = parents[n]
    return n


@kernel
def _summaries(points: Floats, labels: Ints) -> Floats:
    """By label: the centre, the point nearest to it, the length, the number of points, sums of xx, xy and yy, and the
    width across the line of sight."""
    rows = np.zeros((labels.max() + 1 if len(labels) else 0, 10))
    for n in range(len(points)):
        if labels[n] >= 0:
            rows[labels[n], 0] += points[n, 0]
            rows[labels[n], 1] += points[n, 1]
            rows[labels[n], 5] += 1
    for k in range(len(rows)):
        rows[k, 0], rows[k, 1] = rows[k, 0] / rows[k, 5], rows[k, 1] / rows[k, 5]
    nearest_m = np.full(len(rows), np.inf)
    for n in range(len(points)):
        k = labels[n]
        if k >= 0:
            x, y = points[n, 0] - rows[k, 0], points[n, 1] - rows[k, 1]
            offset_m = math.sqrt(x * x + y * y)
            rows[k, 6], rows[k, 7], rows[k, 8] = rows[k, 6] + x * x, rows[k, 7] + x * y, rows[k, 8] + y * y
            rows[k, 4] = max(rows[k, 4], 2 * offset_m)
            across_m = abs(x * rows[k, 1] - y * rows[k, 0]) / math.sqrt(rows[k, 0] ** 2 + rows[k, 1] ** 2 + 1e-9)
            rows[k, 9] = max(rows[k, 9], 2 * across_m)
            if offset_m < nearest_m[k]:
                nearest_m[k], rows[k, 2], rows[k, 3] = offset_m, points[n, 0], points[n, 1]
    return rows
