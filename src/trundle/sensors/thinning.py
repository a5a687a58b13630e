"""A depth camera's pixels, thinned to as many as perception needs."""

from functools import lru_cache

import numpy as np

from trundle.arrays import Ints

DEPTH_POINTS = 12_000
_SPARED = 1.5
"""A cloud that is hardly denser is kept whole: thinning it would save little and leave gaps."""
_GOLDEN, _PLASTIC = 1.618033988749895, 1.324717957244746


@lru_cache(maxsize=16)
def even_sample(height: int, width: int) -> tuple[Ints, Ints] | None:
    """Rows and columns, or None to keep all. They are off any grid, between whose lines a pole or a bar could hide."""
    if height * width <= _SPARED * DEPTH_POINTS:
        return None
    steps = np.arange(DEPTH_POINTS)
    if min(height, width) == 1:  # One from each equal stretch of the list.
        flat = ((steps + steps * _GOLDEN % 1) * (height * width / DEPTH_POINTS)).astype(int)
    else:  # The R2 low-discrepancy sequence.
        flat = (steps / _PLASTIC % 1 * height).astype(int) * width + (steps / _PLASTIC**2 % 1 * width).astype(int)
    return np.divmod(np.unique(flat), width)
