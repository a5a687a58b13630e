"""The edges of what blocks the view, from behind which someone may step out."""

import math

import numpy as np

from trundle.arrays import Floats
from trundle.geometry.plane import Pose2
from trundle.jit import kernel

_REACH_M = 12.0
_BODY_M = 0.4  # A shadow that is narrower hides nobody, and whoever is hidden is this far behind the edge.
_DEEP_M = 0.6


@kernel
def occlusions_of(pose: Pose2, nearest_m: Floats) -> Floats:
    """(N, 2) in odom: the nearest place behind each edge where a hidden person's body may begin.

    `nearest_m` is the range of the nearest tall thing, by sector from straight behind a sensor with that pose.
    """
    count, found = len(nearest_m), 0
    places, sector_rad = np.empty((2 * count, 2)), math.tau / count
    for k in range(count):
        range_m = nearest_m[k]
        for side in (-1, 1):
            if not 0.0 < range_m < _REACH_M:
                continue
            # A wall seen at a glancing angle also leaps in range, but by steps that grow evenly.
            leap_m = _DEEP_M + 3.0 * min(max(range_m - nearest_m[(k - side) % count], 0.0), 1.0)
            hides = min(nearest_m[(k + side) % count], nearest_m[(k + 2 * side) % count]) > range_m + leap_m
            for step in range(1, math.ceil(_BODY_M / (range_m + _BODY_M) / sector_rad) + 1 if hides else 0):
                hides = hides and nearest_m[(k - side * step) % count] < range_m + _BODY_M
            if hides:
                bearing = (k + 0.5) * sector_rad - math.pi + pose[2]
                places[found, 0] = pose[0] + (range_m + _BODY_M) * math.cos(bearing)
                places[found, 1] = pose[1] + (range_m + _BODY_M) * math.sin(bearing)
                found += 1
    return places[:found].copy()
