"""Measurements in; pose, state and error bound out."""

import math
from dataclasses import replace

import numpy as np

from trundle.arrays import Floats, Transform
from trundle.background import Worker
from trundle.geometry.poses import exp, from_xyz_rpy, yaw_of
from trundle.localization.dead_reckoning import DeadReckoning
from trundle.localization.estimate import Estimate, Metrics, State
from trundle.localization.fusion import Belief
from trundle.localization.levelling import level_frame, up_from_scan
from trundle.localization.localizability import trust
from trundle.localization.tracker import Attempt, Tracker, middle_ns, sample_points
from trundle.maps.store import MapStore
from trundle.maps.submap_manager import SubmapManager
from trundle.sensors.deskew import Crop
from trundle.sensors.measurements import Imu, Odometry, Scan
from trundle.settings import Settings


class Localizer:
    def __init__(self, store: MapStore, settings: Settings, worker: Worker, hint: Transform | None = None) -> None:
        self._settings = settings.localization
        self._crop = Crop.of(settings)
        self._reckoning = DeadReckoning(self._settings.odometry_error_m)
        self._tracker = Tracker(self._reckoning, self._crop)
        self.submaps = SubmapManager(store, worker, settings.sensors.max_range_m, self._settings.tile_memory_mb)
        self._belief: Belief | None = None
        self._hint = hint
        self._misses = 0
        self.ahead_map: list[Floats] = []
        if hint is not None:
            self.submaps.load_now(hint[:3, 3])

    def suggest(self, hint: Transform) -> None:
        self._hint = hint

    def add_odometry(self, odometry: Odometry) -> None:
        self._reckoning.add_odometry(odometry)

    def add_imu(self, imu: Imu) -> None:
        self._reckoning.add_imu(imu)

    def add_scan(self, scan: Scan) -> Estimate:
        now_ns = middle_ns(scan)
        T_odom_base = self._reckoning.T_odom_base(scan.stamp_ns)
        T_odom_base = np.eye(4) if T_odom_base is None else T_odom_base
        starts = []
        if self._hint is not None:
            up = up_from_scan(sample_points(scan, np.zeros(6), self._crop))
            heading = from_xyz_rpy(*self._hint[:3, 3], yaw=yaw_of(self._hint))
            starts = [heading @ level_frame(up), heading @ level_frame(T_odom_base[2, :3])]
            self._belief, self._hint = Belief.at(scan.stamp_ns, heading, 1.0, 0.2), None
        if self._belief is None:
            return Estimate(scan.stamp_ns, State.LOST, None, T_odom_base, math.inf, reason="no initial pose")
        self._belief = self._tracker.predict(self._belief, now_ns)
        self._reckoning.forget_before(now_ns - 10**9)
        self.submaps.update(self._belief.T_map_base[:3, 3], now_ns, self.ahead_map)
        attempt = self._tracker.attempt(scan, self._belief, self.submaps.submap, starts)
        metrics = _metrics(attempt)
        self._misses = 0 if metrics.trust > 0.5 else self._misses + 1
        if not self._misses:
            self._belief, _ = self._belief.fused(attempt.found.T_map_base, attempt.evidence.information)
            self._tracker.accept(attempt, self._belief)
        bound_m = 3.0 * math.hypot(self._belief.horizontal_sigma_m, 0.03)
        if self._misses >= 3 or bound_m > self._settings.max_error_m:
            return Estimate(scan.stamp_ns, State.LOST, None, T_odom_base, math.inf, None, "no fit", metrics)
        state = State.DEGRADED if self._misses or bound_m > 0.3 else State.TRACKING
        T_map_base = self._belief.T_map_base @ exp(attempt.twist * (scan.stamp_ns - now_ns) * 1e-9)
        return Estimate(
            scan.stamp_ns, state, T_map_base, T_odom_base, bound_m, self._belief.covariance[:6, :6], "", metrics
        )


def _metrics(attempt: Attempt) -> Metrics:
    evidence, found = attempt.evidence, attempt.found
    metrics = Metrics(
        evidence.points,
        evidence.inliers,
        evidence.residual_m,
        evidence.upright_fit,
        evidence.worst_fit,
        evidence.see_through,
        evidence.support,
        math.degrees(evidence.weak_direction_rad),
        math.dist(found.T_map_base[:2, 3], attempt.prior.T_map_base[:2, 3]),
        found.iterations,
        found.converged,
    )
    return replace(metrics, trust=trust(metrics))
