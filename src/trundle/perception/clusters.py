"""Groups columns whose grid cells touch. Rays spread with range, so the cells grow with it."""

import math

import numpy as np

from trundle.arrays import Bools, Floats, Ints
from trundle.jit import inner_kernel, kernel
from trundle.perception.rays import HIT, LOW_M, TALL_M, THROUGH, TOP_M, X, Y

LENGTH_M, ACROSS_M, HEIGHT_M, COLUMNS, ARRIVED, STOOD, RANGE_M, UPRIGHT_M, REST = range(2, 11)
"""A cluster's fields after x and y: its size; its width across the line of sight; how many columns it has, and how
many stand where there was room a moment ago, or something; its range; the longest span of one of its columns;
and, if it is a good part of something longer, the cluster that is the rest of that, or else -1."""
_BANDS = ((0.0, 12.0, 0.18), (11.0, 26.0, 0.35), (24.0, 200.0, 0.6))  # From, to, and the cell. They overlap.
LOWEST_M, _LOW_WITHIN_M = 0.14, 10.0  # Over most kerbs; farther off, a dog falls between the rings.
_OVERHEAD_M = 1.9
_LONGEST_M, _BODY_M = 14.0, 1.3
_FEWEST_ARRIVED, _LEAST_STOOD_SHARE = 4, 0.15
_NOSE_SHARE = 0.25
_MOST = 250


def clusters(columns: Floats, verdicts: Ints, x: float, y: float) -> tuple[Ints, Floats]:
    """Each column's cluster, or -1, and the clusters, the nearest first. `verdicts` are an earlier scan's.

    Someone who walks along a wall, or steps from behind a van, is one outline with it, but has only just arrived.
    """
    ranges_m, arrived = np.hypot(columns[:, X] - x, columns[:, Y] - y), verdicts == THROUGH
    low = (columns[:, TOP_M] > LOWEST_M) & (ranges_m < _LOW_WITHIN_M)
    labels = _labels(columns, (low | (columns[:, TOP_M] > TALL_M)) & (columns[:, LOW_M] < _OVERHEAD_M), x, y)
    rows = _summaries(columns, labels, verdicts, x, y)
    scenery = (rows[:, LENGTH_M] > _BODY_M) & (rows[:, STOOD] > _LEAST_STOOD_SHARE * rows[:, COLUMNS])
    if (split := arrived & np.append(scenery | (rows[:, LENGTH_M] > _LONGEST_M), False)[labels]).any():
        parts = _labels(columns, split, x, y)
        split &= np.bincount(parts[split])[parts] >= _FEWEST_ARRIVED
        before, labels, wholes = labels, np.where(split, parts + len(rows), labels), rows
        rows = _summaries(columns, labels, verdicts, x, y)
        sizeable = split & (rows[labels, COLUMNS] > _NOSE_SHARE * wholes[before, COLUMNS])
        rows[labels[sizeable], REST] = before[sizeable]
    kept = np.flatnonzero((rows[:, LENGTH_M] < _LONGEST_M) & (rows[:, COLUMNS] >= 2))
    # Far off, what has just arrived comes before nearer clutter.
    kept = kept[np.argsort(rows[kept, RANGE_M] / (1 + 3 * (rows[kept, ARRIVED] > 0)))[:_MOST]]
    ranks = np.full(len(rows) + 1, -1)
    ranks[kept] = np.arange(len(kept))
    rows[:, REST] = ranks[rows[:, REST].astype(int)]
    return ranks[labels], rows[kept]


@kernel
def _labels(columns: Floats, used: Bools, robot_x: float, robot_y: float) -> Ints:
    """From 0 up; -1 for those not used."""
    parents, ranges_m, farthest_m = np.full(len(columns), -1), np.zeros(len(columns)), 0.0
    for n in range(len(columns)):
        ranges_m[n] = math.sqrt((columns[n, X] - robot_x) ** 2 + (columns[n, Y] - robot_y) ** 2)
        if used[n]:
            parents[n], farthest_m = n, max(farthest_m, ranges_m[n])
    for from_m, to_m, cell_m in _BANDS:
        reach_m = min(to_m, farthest_m + cell_m) * (farthest_m >= from_m)
        side = math.ceil(2 * reach_m / cell_m) + 3
        owners = np.zeros((side, side), np.int32)
        for n in range(len(columns)):
            if used[n] and from_m <= ranges_m[n] < reach_m:
                i = int((columns[n, X] - robot_x + reach_m) / cell_m) + 1
                j = int((columns[n, Y] - robot_y + reach_m) / cell_m) + 1
                for k in range(4 if owners[i, j] else 0, 5 if owners[i, j] else 9):
                    if owners[i + k // 3 - 1, j + k % 3 - 1]:
                        own, other = _root(parents, n), _root(parents, owners[i + k // 3 - 1, j + k % 3 - 1] - 1)
                        parents[max(own, other)] = min(own, other)
                owners[i, j] = n + 1
    labels, count = np.full(len(columns), -1), 0
    for n in range(len(columns)):  # A parent always comes before its child.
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
def _summaries(columns: Floats, labels: Ints, verdicts: Ints, robot_x: float, robot_y: float) -> Floats:
    rows = np.zeros((labels.max() + 1 if len(labels) else 0, 11))
    for n in range(len(columns)):
        k = labels[n]
        if k >= 0:
            rows[k, X], rows[k, Y] = rows[k, X] + columns[n, X], rows[k, Y] + columns[n, Y]
            rows[k, COLUMNS], rows[k, ARRIVED] = rows[k, COLUMNS] + 1, rows[k, ARRIVED] + (verdicts[n] == THROUGH)
            rows[k, STOOD] += verdicts[n] == HIT
            rows[k, UPRIGHT_M] = max(rows[k, UPRIGHT_M], columns[n, TOP_M] - columns[n, LOW_M])
            rows[k, HEIGHT_M] = max(rows[k, HEIGHT_M], columns[n, TOP_M])
    for k in range(len(rows)):
        rows[k, X], rows[k, Y] = rows[k, X] / max(rows[k, COLUMNS], 1), rows[k, Y] / max(rows[k, COLUMNS], 1)
        rows[k, REST] = -1.0
        rows[k, RANGE_M] = math.sqrt((rows[k, X] - robot_x) ** 2 + (rows[k, Y] - robot_y) ** 2) + 1e-9
    for n in range(len(columns)):
        k = labels[n]
        if k >= 0:
            x, y = columns[n, X] - rows[k, X], columns[n, Y] - rows[k, Y]
            across_m = abs(x * (rows[k, Y] - robot_y) - y * (rows[k, X] - robot_x)) / rows[k, RANGE_M]
            rows[k, LENGTH_M] = max(rows[k, LENGTH_M], 2 * math.sqrt(x * x + y * y))
            rows[k, ACROSS_M] = max(rows[k, ACROSS_M], 2 * across_m)
    return rows
