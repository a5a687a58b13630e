"""The costmap's obstacle layer. It keeps what is now occluded, so that a search does not enter a dead end twice."""

import math

import numpy as np

from trundle.arrays import Bools, Floats
from trundle.geometry.plane import Pose2, bearing_rad
from trundle.geometry.voxels import thin
from trundle.jit import kernel

_SECTORS = 360
_REACH_M = 30.0  # Beyond the widest search.
_SPACING_M, _FAR_SPACING_M = 0.03, 0.08  # Under a cell of the near and of the wide costmap.
_SAME_SURFACE_M, _FACING_M = 0.12, 0.3  # Range noise and drift; the depth over 3 degrees of a surface that faces us.
_SURE_RANGE_M = 2.0  # Any sensor sees this far, and its rays are dense here.


class ObstacleLayer:
    def __init__(self, field_of_view_rad: float) -> None:
        self.points: Floats = np.empty((0, 2))
        self.half_view_rad = field_of_view_rad / 2
        self._range_m = _SURE_RANGE_M

    @property
    def sees_behind(self) -> bool:
        return self.half_view_rad > 3.1

    def note_seen(self, pose: Pose2, seen: Floats) -> None:
        """Anything that is reported shows how wide and how far the sensor sees."""
        if len(seen):
            offsets = seen - pose[:2]
            bearings = np.abs((np.arctan2(offsets[:, 1], offsets[:, 0]) - pose[2] + math.pi) % math.tau - math.pi)
            # Hits a little past the edge may only be stale by a moment of turning.
            if bearings.max() > self.half_view_rad + 0.35:
                self.half_view_rad = math.pi if bearings.max() > 2.7 else float(bearings.max()) - 0.2
            self._range_m = max(self._range_m, float(np.hypot(*offsets.T).max()))

    def update(self, pose: Pose2, hits: Floats, lasting: Bools) -> None:
        """Hits that are not `lasting` are on people: they hide what is behind them, but are not kept."""
        hidden = _hidden(self.points, hits, pose, self.half_view_rad, self._range_m)
        close = np.hypot(*(self.points - pose[:2]).T) < _SURE_RANGE_M
        near, far = self.points.compress(hidden & close, axis=0), self.points.compress(hidden & ~close, axis=0)
        self.points = thin(np.vstack([hits.compress(lasting, axis=0), near, thin(far, _FAR_SPACING_M)]), _SPACING_M)


@kernel
def _hidden(points: Floats, hits: Floats, pose: Pose2, half_view_rad: float, range_m: float) -> Bools:
    per_rad = _SECTORS / math.tau
    nearest_m = np.full(_SECTORS, np.inf)
    for n in range(len(hits)):
        dx, dy = hits[n, 0] - pose[0], hits[n, 1] - pose[1]
        sector = math.floor(bearing_rad(dx, dy) * per_rad) % _SECTORS
        nearest_m[sector] = min(nearest_m[sector], math.sqrt(dx * dx + dy * dy))
    hidden = np.empty(len(points), np.bool_)
    for n in range(len(points)):
        dx, dy = points[n, 0] - pose[0], points[n, 1] - pose[1]
        distance_m, bearing = math.sqrt(dx * dx + dy * dy), bearing_rad(dx, dy)
        sector = math.floor(bearing * per_rad)
        left_m, own_m, right_m = (
            nearest_m[(sector + 1) % _SECTORS],
            nearest_m[sector % _SECTORS],
            nearest_m[(sector - 1) % _SECTORS],
        )
        seen_m = min(left_m, own_m, right_m)
        # Fresh hits replace old ones on a surface that faces us. One seen edge-on gives too few to stand for it.
        seen_m += (
            _SAME_SURFACE_M
            if max(left_m, own_m, right_m) < seen_m + _FACING_M or distance_m < _SURE_RANGE_M
            else -_SAME_SURFACE_M
        )
        outside = abs((bearing - pose[2] + math.pi) % math.tau - math.pi) > half_view_rad - 0.03 and half_view_rad < 3.1
        hidden[n] = distance_m < _REACH_M and (outside or distance_m > min(seen_m, range_m))
    return hidden
