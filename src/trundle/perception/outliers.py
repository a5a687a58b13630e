"""Outlier removal. Rain, snow and dust give lone returns close by, where even a cane is met by several rays."""

import numpy as np

from trundle.arrays import Floats
from trundle.jit import inner_kernel, kernel
from trundle.perception.returns import Returns, elevation_bin, only

_REACH_M, _COMPANY = 15.0, 2
_CLOSE_M, _CLOSE_COMPANY = 1.2, 4
_NEAR_M, _MOST_SHARE = 5.0, 0.03
"""If more of the near returns are alone, the scan is just sparse, and any of them may be an obstacle."""


@kernel
def without_outliers(returns: Returns) -> Returns:
    starts, z_m, ranges_m = returns.starts, returns.z_m, returns.ranges_m
    kept, near, near_lost = np.ones(len(z_m), np.bool_), 0, 0
    for sector in range(len(starts) - 1):
        first, end = starts[sector], starts[sector + 1]
        for n in range(first, end):  # Its neighbours nearly always settle it.
            company = 0
            for other in (max(n - 2, first), max(n - 1, first), min(n + 1, end - 1), min(n + 2, end - 1)):
                company += _are_together(z_m, ranges_m, n, other)
            range_m = ranges_m[np.uint64(n)]
            kept[np.uint64(n)] = (company >= _needed(range_m)) & (n >= first + 2) & (n < end - 2)
            near += range_m < _NEAR_M
        for n in range(first, end):
            if not kept[n]:
                kept[n] = _has_company(returns, sector, n)
                near_lost += (not kept[n]) and ranges_m[n] < _NEAR_M
    return only(returns, kept) if near_lost < _MOST_SHARE * near else returns


@inner_kernel
def _needed(range_m: float) -> int:
    return (range_m < _REACH_M) * _COMPANY + (range_m < _CLOSE_M) * (_CLOSE_COMPANY - _COMPANY)


@inner_kernel
def _room_m(range_m: float) -> tuple[float, float]:
    """In depth and in height."""
    return 0.1 + 0.02 * range_m, 0.03 + 0.04 * range_m


@inner_kernel
def _are_together(z_m: Floats, ranges_m: Floats, n: int, other: int) -> bool:
    own, its = np.uint64(n), np.uint64(other)
    depth_m, height_m = _room_m(ranges_m[own])
    return (abs(ranges_m[its] - ranges_m[own]) < depth_m) & (abs(z_m[its] - z_m[own]) < height_m)


@inner_kernel
def _has_company(returns: Returns, sector: int, n: int) -> bool:
    """In its sector and the two beside it, at the elevations where any could be."""
    starts, _, _, z_m, ranges_m, elevations = returns
    missing, (depth_m, height_m), count = _needed(ranges_m[n]), _room_m(ranges_m[n]), len(starts) - 1
    low_m, high_m = z_m[n] - height_m, z_m[n] + height_m
    near_m, far_m = max(ranges_m[n] - depth_m, 0.0), ranges_m[n] + depth_m
    lowest = elevation_bin(low_m, near_m if low_m < 0.0 else far_m)
    highest = elevation_bin(high_m, far_m if high_m < 0.0 else near_m)
    for k in (sector, (sector + 1) % count, (sector - 1) % count):
        other, end = starts[k], starts[k + 1]
        while other < end:
            middle = (other + end) // 2
            other, end = (middle + 1, end) if elevations[middle] < lowest else (other, middle)
        while missing and other < starts[k + 1] and elevations[other] <= highest:
            missing -= (other != n) & _are_together(z_m, ranges_m, n, other)
            other += 1
    return not missing
