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
    best, best_yaw = _correlate(grid.scores, offsets, yaws, low[0], low[1], high[0] - low[0], high[1] - low[1])
    shares = best / (FULL_SCORE * offsets.shape[1])
    kept = grid.allowed[low[0] : high[0], low[1] : high[1]] & (shares > least)
    return np.column_stack([np.argwhere(kept) + low + grid.corner, best_yaw[kept], shares[kept]])


@kernel
def _correlate(scores: Ints, offsets: Ints, yaws: Ints, x0: int, y0: int, rows: int, columns: int) -> tuple[Ints, Ints]:
    best, best_yaw = np.zeros((rows, columns), np.uint16), np.zeros((rows, columns), np.int32)
    sums = np.empty(columns, np.uint16)
    for yaw in yaws:
        for i in range(rows):
            sums[:] = 0
            for n in range(offsets.shape[1]):
                add_row(sums, scores[x0 + i + offsets[yaw, n, 0], y0 + offsets[yaw, n, 1] :])
            for j in range(columns):
                if sums[j] > best[i, j]:
                    best[i, j], best_yaw[i, j] = sums[j], yaw
    return best, best_yaw


@inner_kernel
def add_row(sums: Ints, row: Ints) -> None:
    for j in range(len(sums)):
        sums[j] += row[j]
