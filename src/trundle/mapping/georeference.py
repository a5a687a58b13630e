"""A drive's GNSS fixes, and the geodetic origin that they give its map."""

from collections.abc import Iterable, Iterator

import numpy as np

from trundle.arrays import Transform
from trundle.geometry.geodesy import GeodeticOrigin, fit_origin
from trundle.geometry.poses import transform_points
from trundle.geometry.trajectory import Trajectory
from trundle.sensors.measurements import GnssFix, Measurement

_SPACING_NS = 400_000_000
_REACH_S = 1.5


class FixLog:
    def __init__(self) -> None:
        self._fixes: list[GnssFix] = []

    def tap(self, drive: Iterable[Measurement]) -> Iterator[Measurement]:
        for measurement in drive:
            if isinstance(fix := measurement, GnssFix) and (
                not self._fixes or abs(fix.stamp_ns - self._fixes[-1].stamp_ns) >= _SPACING_NS
            ):
                self._fixes.append(fix)
            yield measurement

    def along(self, track: Trajectory) -> list[tuple[GnssFix, Transform]]:
        """Each fix that was taken on the track, with the pose then."""
        during = (fix for fix in self._fixes if track.stamps_ns[0] <= fix.stamp_ns <= track.stamps_ns[-1])
        return [(fix, pose) for fix in during if (pose := track.at(fix.stamp_ns, _REACH_S)) is not None]

    def fit(self, track: Trajectory) -> GeodeticOrigin | None:
        pairs = self.along(track)
        antennas = np.array([transform_points(pose, fix.antenna_base) for fix, pose in pairs])
        return fit_origin(
            antennas, np.array([(fix.latitude_deg, fix.longitude_deg, fix.altitude_m) for fix, _ in pairs])
        )
