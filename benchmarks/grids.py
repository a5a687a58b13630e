"""A* on the Moving AI city grids, beside pyastar2d."""

from time import perf_counter

import numpy as np
import pyastar2d

from benchmarks.common import data, table
from trundle import shortest_path


def load(name):
    blocked = np.array([list(line) for line in data(f"movingai/{name}.map").read_text().splitlines()[4:]]) != "."
    rows = np.loadtxt(data(f"movingai/{name}.map.scen"), skiprows=1, usecols=range(4, 9))
    return blocked, [((int(y0), int(x0)), (int(y1), int(x1)), length) for x0, y0, x1, y1, length in rows]


def timed(search, problems):
    times_ms, excess = [], []
    for start, goal, optimal in problems:
        began = perf_counter()
        cells = search(start, goal)
        times_ms.append((perf_counter() - began) * 1e3)
        excess.append(np.hypot(*np.diff(cells, axis=0).T).sum() / optimal - 1)
    return np.median(times_ms), np.array(excess)


def main():
    shortest_path(np.zeros((2, 2), bool), (0, 0), (1, 1))
    rows = []
    for name in ("Berlin_0_512", "Paris_0_512", "Boston_0_1024"):
        blocked, problems = load(name)
        weights = np.where(blocked, np.inf, 1.0).astype(np.float32)
        ours_ms, ours = timed(lambda a, b, blocked=blocked: shortest_path(blocked, a, b), problems)
        theirs_ms, theirs = timed(
            lambda a, b, weights=weights: pyastar2d.astar_path(weights, a, b, allow_diagonal=True), problems
        )
        rows.append(
            [
                name,
                f"{(np.abs(ours) < 1e-6).sum()} of {len(problems)}",
                f"{ours_ms:.2f}",
                f"{theirs_ms:.2f}",
                f"{theirs_ms / ours_ms:.1f}",
                f"{theirs.mean():.0%}",
            ]
        )
    table(["Grid", "Optimal", "Trundle, median ms", "pyastar2d", "Times Trundle's", "Its paths are longer by"], rows)
