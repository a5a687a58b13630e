"""Every pose whose score is near the best, without scoring them all.

A node is a square of positions at one yaw. Its bound is the score on a grid whose cells hold the maximum over a
square of that size, which no pose in the node can beat.
"""

import numpy as np

from trundle.arrays import Floats, Ints
from trundle.jit import inner_kernel, kernel
from trundle.localization.relocalization.score_grid import FULL_SCORE, ScoreGrid, sum_shifted

_TOP_LEVEL = 2
_MAX_LEAVES = 20_000
_VECTOR_GAIN = 24


def search(grid: ScoreGrid, offsets: Ints, least: float, rival_share: float) -> tuple[Floats, int]:
    """Candidates that score above `least` and above `rival_share` of the best, and the work done, in look-ups."""
    (height, width), full, size = grid.scores.shape, FULL_SCORE * offsets.shape[1], 1 << _TOP_LEVEL
    scores, allowed = _pyramid(grid.scores), _pyramid(grid.allowed.astype(np.uint8))
    squares = allowed[_TOP_LEVEL].reshape(height, width)[::size, ::size] > 0
    if not squares.any():
        return np.empty((0, 4)), 0
    # Split by remainder, the cells that one point visits from square to square lie side by side in memory.
    phases = scores[_TOP_LEVEL].reshape(height // size, size, width // size, size).transpose(1, 3, 0, 2).reshape(-1)
    quotients, remainders = np.divmod(offsets.astype(np.int64), size)
    shifts = remainders @ [size, 1] * squares.size + quotients @ [width // size, 1]
    tops = np.flatnonzero(squares)
    bounds = _top_bounds(phases[tops[0] + shifts.min() :], shifts - shifts.min(), tops)
    rows, columns = np.divmod(tops, width // size)
    flat = (offsets[..., 0] * width + offsets[..., 1]).astype(np.int32)
    hopeful = np.flatnonzero(bounds > least * full)
    hopeful = hopeful[np.argsort(-bounds[hopeful])]
    yaws, top = np.divmod(hopeful, len(tops))
    nodes = np.column_stack([((rows * width + columns) * size)[top], yaws, bounds[hopeful]])
    leaves, lookups = _search(_by_fours(scores, width), allowed, width, flat, nodes, least * full, rival_share)
    cells = np.column_stack(np.divmod(leaves[:, 0], width)) + grid.corner
    lookups += bounds.size * offsets.shape[1] // _VECTOR_GAIN
    return np.column_stack([cells, leaves[:, 1], leaves[:, 2] / full]), lookups


@kernel
def _top_bounds(phases: Ints, shifts: Ints, tops: Ints) -> Ints:
    bounds, sums = np.empty(len(shifts) * len(tops), np.int32), np.empty(tops[-1] - tops[0] + 1, np.uint16)
    for yaw in range(len(shifts)):
        sum_shifted(sums, phases, shifts[yaw])
        for k in range(len(tops)):
            bounds[yaw * len(tops) + k] = sums[tops[k] - tops[0]]
    return bounds


def _by_fours(levels: Ints, width: int) -> Ints:
    """A byte for each child of the node at a cell, so that one look-up serves all four."""
    fours = np.empty((_TOP_LEVEL, levels.shape[1], 4), np.uint8)
    for level, child in np.ndindex(_TOP_LEVEL, 4):
        fours[level, :, child] = np.roll(levels[level], -((child % 2 + child // 2 * width) << level))
    return fours.view("<u4")[..., 0]


def _pyramid(values: Ints) -> Ints:
    """Level k holds, at each cell, the maximum over the 2**k square that starts there."""
    levels = np.empty((_TOP_LEVEL + 1, *values.shape), np.uint8)
    levels[0] = values
    for level in range(1, _TOP_LEVEL + 1):
        step, wide = 1 << (level - 1), levels[level - 1].copy()
        wide[:-step] = np.maximum(wide[:-step], wide[step:])
        levels[level] = wide
        levels[level, :, :-step] = np.maximum(wide[:, :-step], wide[:, step:])
    return levels.reshape(_TOP_LEVEL + 1, -1)


@inner_kernel
def _bounds(fours: Ints, cell: int, offsets: Ints) -> tuple[int, int, int, int]:
    even, odd = 0, 0  # Each holds two sums of 16 bits.
    for n in range(len(offsets)):
        four = int(fours[np.uint32(cell + offsets[n])])
        even, odd = even + (four & 0xFF00FF), odd + (four >> 8 & 0xFF00FF)
    return even & 0xFFFF, odd & 0xFFFF, even >> 16, odd >> 16


@kernel
def _search(
    fours: Ints, allowed: Ints, width: int, offsets: Ints, nodes: Ints, least: float, rival_share: float
) -> tuple[Ints, int]:
    """Nodes and leaves are rows of cell, yaw and bound. The nodes come best first."""
    leaves, count, scored = np.empty((_MAX_LEAVES, 3), np.int64), 0, 0
    stack = np.empty((4 * _TOP_LEVEL + 1, 3), np.int64)  # Cell, level and bound.
    for top in range(len(nodes)):
        if nodes[top, 2] <= least:
            break
        yaw, depth = nodes[top, 1], 1
        stack[0, 0], stack[0, 1], stack[0, 2] = nodes[top, 0], _TOP_LEVEL, nodes[top, 2]
        while depth:
            depth -= 1
            cell, level, bound = stack[depth, 0], stack[depth, 1], stack[depth, 2]
            if bound <= least:
                continue
            if level == 0:
                least = max(least, rival_share * bound)
                leaves[count, 0], leaves[count, 1], leaves[count, 2] = cell, yaw, bound
                count += 1
                if count == _MAX_LEAVES:  # The scan fits almost anywhere: keep the better part.
                    least = max(least, leaves[:, 2].sum() / count)
                    count = _keep_above(leaves, count, least)
                continue
            bounds, scored = _bounds(fours[level - 1], cell, offsets[yaw]), scored + 1
            for k in range(4):
                child = cell + ((k % 2 + k // 2 * width) << (level - 1))
                if allowed[level - 1, child]:
                    stack[depth, 0], stack[depth, 1], stack[depth, 2] = child, level - 1, bounds[k]
                    depth += 1
    return leaves[: _keep_above(leaves, count, least)], scored * offsets.shape[1]


@inner_kernel
def _keep_above(leaves: Ints, count: int, least: float) -> int:
    kept = 0
    for n in range(count):
        if leaves[n, 2] > least:
            leaves[kept, 0], leaves[kept, 1], leaves[kept, 2] = leaves[n, 0], leaves[n, 1], leaves[n, 2]
            kept += 1
    return kept
