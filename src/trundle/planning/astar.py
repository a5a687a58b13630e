"""A* on an eight-connected grid. A diagonal step needs both cells beside it free."""

import math
import operator
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from trundle.arrays import Bools, Floats, Ints
from trundle.errors import InputError, NoPath
from trundle.jit import inner_kernel, kernel

STEPS = np.array([(1, 0), (1, 1), (0, 1), (-1, 1), (-1, 0), (-1, -1), (0, -1), (1, -1)])
"""Step k heads k eighths of a turn from the first axis."""
MAX_COST = 60.0
_ROOT_2 = math.sqrt(2.0)
_BUCKETS, _BUCKETS_PER_COST = 32768, 256.0
_SAME_COST = 1e-7


def shortest_path(blocked: ArrayLike, start: Sequence[int], goal: Sequence[int]) -> Ints:
    """The (N, 2) cells of a shortest path between two (row, column) cells, both included. Raises `NoPath`."""
    grid = np.asarray(blocked, dtype=bool)
    if grid.ndim != 2:
        raise InputError(f"The grid has shape {grid.shape}; give a two-dimensional array of booleans.")
    cells = _cell(grid, start, "start"), _cell(grid, goal, "goal")
    path = cheapest_path(np.where(grid, np.uint8(0), np.uint8(255)), None, *cells)
    if tuple(path[-1]) != cells[1]:
        raise NoPath(f"No free path joins {cells[0]} and {cells[1]}.")
    return path


def cheapest_path(entries: Ints, costs: Floats | None, start: tuple[int, int], goal: tuple[int, int]) -> Ints:
    """To the goal, or if it cannot be reached, to the nearest cell that can.

    Bit k of `entries` allows step k into a cell. `costs` is per cell of length, from 1 to MAX_COST; None is all ones.
    With costs, each step is priced to the nearest 1/256 below.
    """
    width = entries.shape[1] + 2  # A blocked border saves checking bounds.
    flat_costs = np.empty(0, np.float32) if costs is None else np.pad(costs, 1).ravel()
    first, last = ((row + 1) * width + column + 1 for row, column in (start, goal))
    return np.column_stack(np.divmod(_search(np.pad(entries, 1).ravel(), flat_costs, width, first, last), width)) - 1


def _cell(grid: Bools, cell: Sequence[int], name: str) -> tuple[int, int]:
    try:
        row, column = map(operator.index, cell)
    except (TypeError, ValueError):
        raise InputError(f"The {name} is {cell}; give (row, column) as two integers.") from None
    if not (0 <= row < grid.shape[0] and 0 <= column < grid.shape[1]):
        raise InputError(f"The {name} {(row, column)} is outside the grid of shape {grid.shape}.")
    if grid[row, column]:
        raise NoPath(f"The {name} {(row, column)} is blocked.")
    return row, column


@inner_kernel
def _octile(rows: int, columns: int, diagonal: float) -> float:
    return max(abs(rows), abs(columns)) + (diagonal - 1.0) * min(abs(rows), abs(columns))


@inner_kernel
def _rounded(cost: float) -> float:
    """To a whole number of buckets. Costs that differ by less would open the same cells again and again."""
    return math.floor(cost * _BUCKETS_PER_COST) / _BUCKETS_PER_COST


@kernel
def _search(entries: Ints, costs: Floats, width: int, start: int, goal: int) -> Ints:
    """The open list is a ring of buckets of estimated total cost, each a stack, which is much faster than a heap.

    Within a bucket the order is not exact, so a cell may be opened again, and the goal's bucket is emptied before the
    search ends. That keeps the result optimal.
    """
    reached, came_by = np.full(len(entries), np.inf), np.empty(len(entries), np.uint8)
    opened = np.zeros(len(entries), np.bool_)
    tops, queue = np.full(_BUCKETS, -1, np.int32), np.empty((len(entries) // 4 + 64, 2), np.int32)
    goal_row, goal_column = divmod(goal, width)
    bucket = int(
        _octile(start // width - goal_row, start % width - goal_column, _ROOT_2 - 1 / _BUCKETS_PER_COST)
        * _BUCKETS_PER_COST
    )
    reached[start], opened[start], queue[0, 0], queue[0, 1], tops[bucket % _BUCKETS] = 0.0, True, start, -1, 0
    counts = np.array([1, 1, -1, bucket, start])  # As `_expand` unpacks them.
    while not _expand(entries, costs, width, goal, reached, came_by, opened, tops, queue, counts):
        queue = np.concatenate((queue, np.empty_like(queue)))
    cells = [goal if reached[goal] < np.inf else counts[4]]
    while cells[-1] != start:
        cells.append(cells[-1] - STEPS[came_by[cells[-1]], 0] * width - STEPS[came_by[cells[-1]], 1])
    return np.array(cells[::-1])


@inner_kernel
def _expand(
    entries: Ints, costs: Floats, width: int, goal: int, reached: Floats, came_by: Ints, opened: Bools, tops: Ints,
    queue: Ints, counts: Ints,
) -> bool:  # fmt: skip
    """True when the search is over, and False when the queue needs more room."""
    waiting, used, free, bucket, nearest = counts[0], counts[1], counts[2], counts[3], counts[4]
    goal_row, goal_column = divmod(goal, width)
    diagonal = _rounded(_ROOT_2) if len(costs) else _ROOT_2
    nearest_to_go = _octile(nearest // width - goal_row, nearest % width - goal_column, diagonal)
    while waiting and bucket <= reached[goal] * _BUCKETS_PER_COST and used + 8 < len(queue):
        entry = tops[bucket & (_BUCKETS - 1)]
        if entry < 0:
            bucket += 1
            continue
        cell, tops[bucket & (_BUCKETS - 1)] = int(np.int64(queue[entry, 0])), queue[entry, 1]
        queue[entry, 1], free, waiting = free, entry, waiting - 1
        if not opened[cell]:
            continue
        opened[cell] = False
        row = int(np.int64(np.uint32(cell) // np.uint32(width)))
        rows, columns = row - goal_row, cell - row * width - goal_column
        to_go = _octile(rows, columns, diagonal)
        if reached[cell] + to_go >= reached[goal] - _SAME_COST:
            continue
        if to_go < nearest_to_go:
            nearest, nearest_to_go = cell, to_go
        for k in range(8):
            other = np.uint64(cell + STEPS[k, 0] * width + STEPS[k, 1])
            length = _ROOT_2 if k & 1 else 1.0
            cost = reached[cell] + (_rounded(costs[other] * length) if len(costs) else length)
            if cost >= reached[other] - _SAME_COST or not entries[other] >> k & 1:
                continue
            if k & 1 and not (
                entries[np.uint64(cell + STEPS[k, 1])] and entries[np.uint64(cell + STEPS[k, 0] * width)]
            ):
                continue
            reached[other], came_by[other], opened[other] = cost, k, True
            estimate = cost + _octile(rows + STEPS[k, 0], columns + STEPS[k, 1], diagonal)
            slot = max(int(estimate * _BUCKETS_PER_COST), bucket) & (_BUCKETS - 1)
            entry, free, used = (free, queue[free, 1], used) if free >= 0 else (used, free, used + 1)
            queue[entry, 0], queue[entry, 1], tops[slot] = other, tops[slot], entry
            waiting += 1
    counts[0], counts[1], counts[2], counts[3], counts[4] = waiting, used, free, bucket, nearest
    return used + 8 < len(queue)
