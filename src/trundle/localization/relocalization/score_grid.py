"""What a scan's upright points earn on each cell of the map's plan, and the correlative match that adds it up."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from trundle.arrays import Bools, Floats, Ints
from trundle.jit import inner_kernel, kernel
from trundle.localization.relocalization.query import REACH_M, Window
from trundle.maps.plan import CELL_M, OPEN, SOLID, UNSEEN
from trundle.maps.tile import TILE_CELLS, TileKey

MARGIN_TILES = math.ceil((REACH_M + 2 * CELL_M) / (TILE_CELLS * CELL_M))
FULL_SCORE = 255
YAWS = 240
DISTINCT_CELLS, _DISTINCT_YAWS = 2.5, 6
_HITS = np.interp(np.arange(256), [OPEN, OPEN + 1, SOLID], [0.0, 0.6, 1.0]).astype(np.float32)

# The columns of a table of candidates. x and y are in cells from the map's grid origin, and yaw counts in YAWS.
X, Y, YAW, SCORE = range(4)


@dataclass(frozen=True, eq=False)
class ScoreGrid:
    """Some tiles in which the robot may be, with a margin as wide as a scan around them."""

    corner: Ints
    scores: Ints
    allowed: Bools


def score_grid(
    plan_of: Callable[[TileKey], Ints | None], low: TileKey, high: TileKey, grid_origin_m: Floats, window: Window | None
) -> ScoreGrid:
    """For the tiles from `low` to `high`, both included."""
    first, count = np.array(low) - MARGIN_TILES, np.array(high) - low + 1 + 2 * MARGIN_TILES
    plan = np.zeros((count[0], TILE_CELLS, count[1], TILE_CELLS), np.uint8)
    for i, j in np.ndindex(*count):
        if (tile := plan_of((int(first[0]) + i, int(first[1]) + j))) is not None:
            plan[i, :, j] = tile
    plan = plan.reshape(count * TILE_CELLS)
    hits = _HITS[plan]
    hits = np.maximum(hits, 0.55 * ndimage.maximum_filter(hits, 3))
    # Landing on something is weak evidence where nearly everything is something, as in a wood.
    scores = np.rint(FULL_SCORE * hits * (1.0 - 0.7 * ndimage.uniform_filter(hits, 9))).astype(np.uint8)
    allowed, margin = np.zeros(plan.shape, bool), MARGIN_TILES * TILE_CELLS
    allowed[margin:-margin, margin:-margin] = ndimage.maximum_filter(plan != UNSEEN, 5)[margin:-margin, margin:-margin]
    if window is not None:
        x, y = (window.centre_m - grid_origin_m[:2]) / CELL_M - first * TILE_CELLS
        rows, columns = np.ogrid[: plan.shape[0], : plan.shape[1]]
        allowed &= np.hypot(rows - x, columns - y) <= window.radius_m / CELL_M
    return ScoreGrid(first * TILE_CELLS, scores, allowed)


def turned_offsets(sample_m: Floats) -> Ints:
    """(YAWS, N, 2): the cell that each point falls in at each yaw, for a robot on the corner of cell (0, 0)."""
    yaws = np.arange(YAWS) * math.tau / YAWS
    turned = (sample_m[:, 0] + 1j * sample_m[:, 1]) * np.exp(1j * yaws)[:, None] / CELL_M
    return np.floor(np.stack([turned.real, turned.imag], axis=-1)).astype(np.int32)


def correlate(grid: ScoreGrid, offsets: Ints, low: Ints, high: Ints, yaws: Ints, least: float = 0.0) -> Floats:
    """Score every allowed pose in a box of cells. Gives each cell's best yaw, if it has over the least score."""
    margin = MARGIN_TILES * TILE_CELLS
    low, high = (
        np.maximum(low - grid.corner, margin),
        np.minimum(high - grid.corner, np.array(grid.scores.shape) - margin),
    )
    if (high <= low).any():
        return np.empty((0, 4))
    width = grid.scores.shape[1]
    from_corner = (offsets[yaws] + low).astype(np.int64) @ [width, 1]
    best, best_yaw = _correlate(grid.scores.reshape(-1), width, from_corner, yaws, *(high - low).tolist())
    shares = best / (FULL_SCORE * offsets.shape[1])
    kept = grid.allowed[low[0] : high[0], low[1] : high[1]] & (shares > least)
    return np.column_stack([np.argwhere(kept) + low + grid.corner, best_yaw[kept], shares[kept]])


@kernel
def _correlate(scores: Ints, width: int, shifts: Ints, yaws: Ints, rows: int, columns: int) -> tuple[Ints, Ints]:
    best, best_yaw = np.zeros((rows, columns), np.uint16), np.zeros((rows, columns), np.int32)
    sums = np.empty(columns, np.uint16)
    for k in range(len(yaws)):
        for i in range(rows):
            sum_shifted(sums, scores[i * width :], shifts[k])
            for j in range(columns):
                if sums[j] > best[i, j]:
                    best[i, j], best_yaw[i, j] = sums[j], yaws[k]
    return best, best_yaw


@inner_kernel
def sum_shifted(sums: Ints, values: Ints, shifts: Ints) -> None:
    """sums[j] = sum(values[j + shifts]). Four at a time, since it is the loads and stores of `sums` that cost."""
    for j in range(len(sums)):
        sums[j] = 0
    for n in range(0, len(shifts) - 3, 4):
        a, b, c, d = values[shifts[n] :], values[shifts[n + 1] :], values[shifts[n + 2] :], values[shifts[n + 3] :]
        for j in range(len(sums)):
            sums[j] += a[j] + b[j] + c[j] + d[j]
    for n in range(len(shifts) // 4 * 4, len(shifts)):
        a = values[shifts[n] :]
        for j in range(len(sums)):
            sums[j] += a[j]


def distinct(candidates: Floats, count: int, cells: float = DISTINCT_CELLS) -> Floats:
    """The best few, best first, no two of which are near in both place and yaw."""
    ranked = candidates[np.argsort(-candidates[:, SCORE], kind="stable")].astype(float, order="C")
    return ranked[_first_distinct(ranked, count, cells)]


@kernel
def _first_distinct(ranked: Floats, count: int, cells: float) -> Ints:
    kept, found = np.empty(count, np.int64), 0
    for n in range(len(ranked)):
        for k in kept[:found]:
            is_near = (ranked[n, X] - ranked[k, X]) ** 2 + (ranked[n, Y] - ranked[k, Y]) ** 2 <= cells**2
            if is_near and abs((ranked[n, YAW] - ranked[k, YAW] + YAWS / 2) % YAWS - YAWS / 2) <= _DISTINCT_YAWS:
                break
        else:
            kept[found], found = n, found + 1
            if found == count:
                break
    return kept[:found]
