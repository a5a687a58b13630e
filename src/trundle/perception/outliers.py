"""Outlier removal. Rain, snow and dust give lone returns close by, where even a cane is met by several rays."""

import numpy as np

from trundle.arrays import Floats, Ints
from trundle.jit import inner_kernel, kernel

_REACH_M, _COMPANY = 15.0, 2
_CLOSE_M, _CLOSE_COMPANY = 1.2, 4
_NEAR_M, _MOST_SHARE = 5.0, 0.03
"""If more of the near returns are alone, the scan is just sparse, and any of them may be an obstacle."""


@kernel
def without_outliers(offsets: Floats, ranges_m: Floats, sectors: Ints, order: Ints, sector_count: int) -> Ints:
    """`order` runs through the points by sector, and within one by elevation."""
    starts = np.zeros(sector_count + 1, np.int64)
    for sector in sectors:
        starts[sector + 1] += 1
    starts, kept, count, near, near_kept = np.cumsum(starts), np.empty_like(order), 0, 0, 0
    for place in range(len(order)):
        n, sector = order[place], np.int64(sectors[order[place]])
        missing = 0 if ranges_m[n] >= _REACH_M else _CLOSE_COMPANY if ranges_m[n] < _CLOSE_M else _COMPANY
        near += ranges_m[n] < _NEAR_M
        first, end = max(place - 2, starts[sector]), min(place + 3, starts[sector + 1])
        if _still_missing(missing, offsets, ranges_m, order, first, end, n):  # Its neighbours nearly always settle it.
            for k in (sector, (sector + 1) % sector_count, (sector - 1) % sector_count):
                missing = _still_missing(missing, offsets, ranges_m, order, starts[k], starts[k + 1], n)
            if missing:
                continue
        kept[count] = n
        count, near_kept = count + 1, near_kept + (ranges_m[n] < _NEAR_M)
    return kept[:count] if near - near_kept < _MOST_SHARE * near else order


@inner_kernel
def _still_missing(missing: int, offsets: Floats, ranges_m: Floats, order: Ints, first: int, end: int, n: int) -> int:
    """How many companions a point lacks after those in a stretch of the order."""
    depth_m, height_m = 0.1 + 0.02 * ranges_m[n], 0.03 + 0.04 * ranges_m[n]
    for place in range(first, end):
        if not missing:
            break
        other = order[place]
        level = abs(offsets[other, 2] - offsets[n, 2]) < height_m
        missing -= (other != n) & (abs(ranges_m[other] - ranges_m[n]) < depth_m) & level
    return missing
