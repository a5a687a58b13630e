"""What a planar scan says of remembered obstacles and of occlusions, for `Navigator`, whose hits have no height."""

import math

import numpy as np

from trundle.arrays import Floats, Ints
from trundle.geometry.plane import Pose2, bearing_rad
from trundle.jit import kernel
from trundle.perception.occlusions import occlusions_of
from trundle.perception.rays import GONE, UNSEEN

_SECTORS = 360
_SAME_SURFACE_M, _FACING_M = 0.12, 0.3  # Range noise and drift; the depth over 3 degrees of a surface that faces us.
_SURE_RANGE_M = 2.0  # Any sensor sees this far, and its rays are dense here.


class Horizon:
    def __init__(self, field_of_view_rad: float) -> None:
        self._half_view_rad, self._range_m = field_of_view_rad / 2, _SURE_RANGE_M

    @property
    def sees_behind(self) -> bool:
        return self._half_view_rad > 3.1

    def note_seen(self, pose: Pose2, seen: Floats) -> None:
        """Anything that is reported shows how wide and how far the sensor sees."""
        if len(seen):
            offsets = seen - pose[:2]
            bearings = np.abs((np.arctan2(offsets[:, 1], offsets[:, 0]) - pose[2] + math.pi) % math.tau - math.pi)
            # Hits a little past the edge may only be stale by a moment of turning.
            if bearings.max() > self._half_view_rad + 0.35:
                self._half_view_rad = math.pi if bearings.max() > 2.7 else float(bearings.max()) - 0.2
            self._range_m = max(self._range_m, float(np.hypot(*offsets.T).max()))

    def verdicts_on(self, marks: Floats, pose: Pose2, hits: Floats) -> Ints:
        """Whatever is in view gives way to the fresh hits."""
        return _verdicts(marks, _nearest_m(np.ascontiguousarray(hits), pose), pose, self._half_view_rad, self._range_m)


def occlusions_among(hits: Floats, pose: Pose2) -> Floats:
    return occlusions_of((pose[0], pose[1], math.pi), _nearest_m(np.ascontiguousarray(hits), pose))


@kernel
def _nearest_m(hits: Floats, pose: Pose2) -> Floats:
    """By degree from the x axis."""
    per_rad = _SECTORS / math.tau
    nearest_m = np.full(_SECTORS, np.inf)
    for n in range(len(hits)):
        dx, dy = hits[n, 0] - pose[0], hits[n, 1] - pose[1]
        sector = math.floor(bearing_rad(dx, dy) * per_rad) % _SECTORS
        nearest_m[sector] = min(nearest_m[sector], math.sqrt(dx * dx + dy * dy))
    return nearest_m


@kernel
def _verdicts(points: Floats, nearest_m: Floats, pose: Pose2, half_view_rad: float, range_m: float) -> Ints:
    verdicts, per_rad = np.empty(len(points), np.int8), _SECTORS / math.tau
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
        verdicts[n] = UNSEEN if outside or distance_m > min(seen_m, range_m) else GONE
    return verdicts
