"""A* on an eight-connected grid. A diagonal step needs both cells beside it free."""

import heapq
import math
import operator
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from trundle.arrays import Bools, Floats, Ints
from trundle.errors import InputError, NoPath
from trundle.jit import kernel

STEPS = np.array([(1, 0), (1, 1), (0, 1), (-1, 1), (-1, 0), (-1, -1), (0, -1), (1, -1)])
"""Step k heads k eighths of a turn from the first axis."""
_ROOT_2 = math.sqrt(2.0)


def shortest_path(blocked: ArrayLike, start: Sequence[int], goal: Sequence[int]) -> Ints:
    """The (N, 2) cells of a shortest path between two (row, column) cells, both included. Raises `NoPath`."""
    grid = np.asarray(blocked, dtype=bool)
    if grid.ndim != 2:
        raise InputError(f"The grid has shape {grid.shape}; give a two-dimensional array of booleans.")
    cells = _cell(grid, start, "start"), _cell(grid, goal, "goal")
    return cheapest_path(np.where(grid, np.uint8(0), np.uint8(255)), np.ones(grid.shape, np.float32), *cells)


def cheapest_path(entries: Ints, costs: Floats, start: tuple[int, int], goal: tuple[int, int]) -> Ints:
    """Bit k of `entries` allows step k into a cell. `costs` is per cell of length, and at least 1."""
    cells = _search(entries, costs, start, goal)
    if not len(cells):
        raise NoPath(f"No free path joins {start} and {goal}.")
    return cells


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


@kernel
def _octile(rows: int, columns: int) -> float:
    return max(abs(rows), abs(columns)) + (_ROOT_2 - 1.0) * min(abs(rows), abs(columns))


@kernel
def _search(entries: Ints, costs: Floats, start: tuple[int, int], goal: tuple[int, int]) -> Ints:
    frontier = [(0.0, start[0], start[1])]
    height, width = entries.shape
    reached = np.full((height, width), np.inf)
    came_by = np.empty((height, width), np.int8)
    closed = np.zeros((height, width), np.bool_)
    reached[start] = 0.0
    while frontier and not closed[goal]:
        _, row, column = heapq.heappop(frontier)
        if closed[row, column]:
            continue
        closed[row, column] = True
        for k in range(8):
            r, c = row + STEPS[k, 0], column + STEPS[k, 1]
            if not (0 <= r < height and 0 <= c < width and entries[r, c] >> k & 1) or closed[r, c]:
                continue
            if k & 1 and not (entries[row, c] and entries[r, column]):
                continue
            cost = reached[row, column] + costs[r, c] * (_ROOT_2 if k & 1 else 1.0)
            if cost < reached[r, c]:
                reached[r, c], came_by[r, c] = cost, k
                # The tiny excess breaks ties towards the goal, and is far below any difference between paths.
                heapq.heappush(frontier, (cost + (1.0 + 1e-9) * _octile(goal[0] - r, goal[1] - c), r, c))
    if not closed[goal]:
        return np.empty((0, 2), np.int64)
    cells = [goal]
    while cells[-1] != start:
        k = came_by[cells[-1]]
        cells.append((cells[-1][0] - STEPS[k, 0], cells[-1][1] - STEPS[k, 1]))
    return np.array(cells[::-1])
