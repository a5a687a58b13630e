"""Finds the ends of walls and vans from behind which someone may step out."""

import math

import numpy as np

from trundle.arrays import Floats
from trundle.geometry.plane import bearing_rad
from trundle.jit import kernel

_HIDES_M, _DEEP_M = 0.8, 1.0  # Wider than a person or a pole; with room for someone behind it.
_BEARINGS = 180  # At 5 m, one spans about a thinned point.
_PATCH_M, _OPEN_M = 0.15, 20.0  # What one thinned point stands for; and farther than any corner matters.


def blind_corners(points: Floats) -> Floats:
    """The far ends of what is wide enough to hide a person. All is in the robot's frame."""
    points = points.compress(np.maximum(np.abs(points[:, 0]), np.abs(points[:, 1])) < 12.0, axis=0)
    nearest, nearest_m = _horizon(points)
    found = []
    for side in (1, -1):
        ahead = np.arange(2, _BEARINGS // 4) * side
        # A wall seen at a glancing angle also jumps in range, but stays on its line.
        beyond_m = nearest_m[ahead - side] * np.abs(np.sin((ahead - side + 0.5) * math.tau / _BEARINGS))
        jumps = (nearest_m[ahead - side] - nearest_m[ahead] > _DEEP_M) & (nearest_m[ahead] < 5.0)
        leaves_line = (beyond_m > np.abs(nearest[ahead, 1]) + 0.3) | (nearest_m[ahead - side] == _OPEN_M)
        for end in nearest[ahead[jumps & leaves_line]]:
            if np.ptp(points[np.hypot(*(points - end).T) < 1.2], axis=0).max() > _HIDES_M:
                found.append(end)
    return np.reshape(found, (-1, 2))


@kernel
def _horizon(points: Floats) -> tuple[Floats, Floats]:
    """The nearest point on each bearing, and its range. The points are thinned, so each stands for a patch of wall."""
    nearest, nearest_m = np.zeros((_BEARINGS, 2)), np.full(_BEARINGS, _OPEN_M)
    for n in range(len(points)):
        x, y = points[n, 0], points[n, 1]
        range_m = max(math.sqrt(x * x + y * y), _PATCH_M)
        middle, half = bearing_rad(x, y) / math.tau * _BEARINGS, _PATCH_M / range_m / math.tau * _BEARINGS
        for k in range(math.floor(middle - half), math.floor(middle + half) + 1):
            if range_m < nearest_m[k % _BEARINGS]:
                nearest[k % _BEARINGS, 0], nearest[k % _BEARINGS, 1], nearest_m[k % _BEARINGS] = x, y, range_m
    return nearest, nearest_m
