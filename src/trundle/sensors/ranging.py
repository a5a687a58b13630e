"""What the distances of laser scanners and range sensors mean, by REP 117."""

import math

import numpy as np

from trundle.arrays import Floats

_TOUCHING_M = 0.05
"""A thing that is too close to measure may be anywhere nearer, so it is put at the sensor's face."""


def laser_points(
    ranges_m: Floats, first_rad: float, step_rad: float, limits_m: tuple[float, float] = (0.0, math.inf)
) -> Floats:
    """(N, 3) in the scanner's frame. -Inf is a return; NaN, +Inf and whatever is outside the limits are not."""
    too_close = ranges_m == -np.inf
    # Older drivers write zero or the greatest range for no return.
    beams = np.flatnonzero(
        too_close | ((ranges_m > 0) & (ranges_m >= limits_m[0]) & (ranges_m < min(limits_m[1], 1e6)))
    )
    kept_m, angles_rad = np.where(too_close, _TOUCHING_M, ranges_m)[beams], first_rad + step_rad * beams
    return np.column_stack([kept_m * np.cos(angles_rad), kept_m * np.sin(angles_rad), 0 * kept_m]).astype(np.float32)


def echo_range_m(range_m: float, min_range_m: float, max_range_m: float) -> float | None:
    """Infinite if nothing is in range, and None if the reading says nothing."""
    if range_m == -math.inf:
        return min(_TOUCHING_M, max_range_m)
    if range_m >= max_range_m:  # Older drivers write the greatest range, or more, for no echo.
        return math.inf
    return range_m if range_m > 0 and range_m >= min_range_m else None
