"""Treats scans of a recording as cold starts."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from trundle.arrays import Transform
from trundle.geometry.poses import exp
from trundle.localization.dead_reckoning import DeadReckoning
from trundle.localization.relocalization.query import Query, Refusal, View, Window
from trundle.localization.relocalization.relocalizer import Relocalizer
from trundle.localization.tracker import middle_ns, sample_points
from trundle.maps.store import MapStore
from trundle.sensors.deskew import Crop
from trundle.sensors.measurements import GnssFix, Measurement, Scan
from trundle.settings import Settings


@dataclass(frozen=True, eq=False)
class ColdStart:
    """One scan and the latest fix. Odometry serves only to deskew it."""

    stamp_ns: int
    query: Query
    T_middle_stamp: Transform

    def solve(self, relocalizer: Relocalizer) -> Transform | Refusal:
        """The pose at the scan's stamp."""
        outcome = relocalizer.answer(self.query).outcome
        return outcome if isinstance(outcome, Refusal) else outcome @ self.T_middle_stamp


def cold_starts(
    drive: Iterable[Measurement], store: MapStore, settings: Settings, every: int = 1, use_gnss: bool = True
) -> Iterator[ColdStart]:
    reckoning, crop = DeadReckoning(settings.localization.odometry_error_m), Crop.of(settings)
    fix, scans = None, 0
    for measurement in drive:
        reckoning.add(measurement)
        if isinstance(measurement, GnssFix) and use_gnss:
            fix = measurement
        if isinstance(scan := measurement, Scan):
            if scans % every == 0:
                now_ns, twist = middle_ns(scan), reckoning.sweep_twist(scan)
                view = View(sample_points(scan, twist, crop), scan.T_base_lidar[:3, 3].copy(), np.eye(4))
                window = Window.around_fix(fix, store.geodetic_origin, now_ns)
                query = Query((view,), (window, None) if window else (None,))
                yield ColdStart(scan.stamp_ns, query, exp(twist * ((scan.stamp_ns - now_ns) * 1e-9)))
            scans += 1
            reckoning.forget_before(scan.stamp_ns - 10**9)
