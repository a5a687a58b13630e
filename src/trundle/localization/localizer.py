"""Measurements in; pose, state and error bound out."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from trundle.arrays import Floats, Transform
from trundle.background import Worker
from trundle.geometry.poses import between, exp, level_at, orthonormalized, yaw_of
from trundle.localization.confidence import Confidence
from trundle.localization.dead_reckoning import DeadReckoning
from trundle.localization.ekf import SIGMAS_FOR_99, EkfState
from trundle.localization.estimate import Estimate, Metrics, State
from trundle.localization.health import Event, Health, Mode
from trundle.localization.levelling import level_frame, up_from_scan
from trundle.localization.localizability import FEWEST_INLIERS, LEAST_SUPPORT, SURE, load_boundary, metrics_of
from trundle.localization.recovery import Found, Recovery
from trundle.localization.relocalization.query import View, Window
from trundle.localization.tracker import Attempt, Tracker, beyond_prior_m, middle_ns, sample_points
from trundle.maps.places import Quality
from trundle.maps.store import MapStore
from trundle.maps.submap_manager import SubmapManager
from trundle.sensors.deskew import Crop
from trundle.sensors.measurements import GnssFix, Imu, Odometry, Scan
from trundle.sensors.odometer import CLOCK_JUMP_NS
from trundle.settings import Settings

_TRACKING_BOUND_M, _UNFIXED_BOUND_M = 0.4, 0.25
_HINT_SIGMA_M, _HINT_SIGMA_RAD, _HINT_WINDOW_M = 1.0, 0.2, 8.0
_FOUND_SIGMA_M, _FOUND_SIGMA_RAD = 0.2, 0.02
_CANDIDATE_TRIES, _CANDIDATE_WAIT_NS = 3, 3 * 10**9
_RESUME_SIGMA_M = 1.0
_LATEST_SCAN_NS = 3 * 10**9


@dataclass(eq=False)
class _Candidate:
    """A pose that is not reported until a scan bears it out."""

    belief: EkfState
    since_ns: int
    is_hint: bool
    tries: int = 0


class Localizer:
    def __init__(
        self,
        store: MapStore,
        settings: Settings,
        tile_worker: Worker,
        search_worker: Worker,
        hint: Transform | None = None,
    ) -> None:
        self._settings = settings.localization
        self._store, self._search_worker, self._first_hint = store, search_worker, hint
        self._crop, self._quality = Crop.of(settings), Quality(store)
        self._boundary = load_boundary(self._settings.boundary_file)
        self._reckoning = DeadReckoning(self._settings.odometry_error_m)
        self.submaps = SubmapManager(store, tile_worker, settings.sensors.max_range_m, self._settings.tile_memory_mb)
        self._start()

    def _start(self) -> None:
        """Also runs when time jumps back, so that a looped bag's second pass equals its first."""
        self._tracker = Tracker(self._reckoning, self._crop)
        self._reckoning.coasting_twist = None
        self._recovery = Recovery(self._store, self._boundary, self._search_worker)
        self._belief: EkfState | None = None
        self._smooth: EkfState | None = None
        self._candidate: _Candidate | None = None
        self._likely: tuple[Floats, Transform] | None = None
        self._hint, self._health = self._first_hint, Health()
        self._last_scan_ns: int | None = None
        self._residual_m = 0.0
        self._confidence = Confidence()
        if self._hint is not None:
            self.submaps.load_now(self._hint[:3, 3])

    def suggest(self, hint: Transform) -> None:
        """Only position and yaw are taken, and only as a hint. Until a scan bears it out, the robot is lost."""
        self._hint, self._belief, self._health = hint, None, self._health.after(Event.FORGET)
        self._recovery.stand_down()

    def relocalize(self) -> None:
        """Forget the pose, and search as after a cold start."""
        self._hint, self._belief, self._candidate, self._health = None, None, None, self._health.after(Event.FORGET)
        self._recovery.stand_down()

    def add(self, measurement: Odometry | Imu | GnssFix) -> None:
        self._reckoning.add(measurement)
        if isinstance(measurement, GnssFix):
            believed = None if self._health.is_lost or self._belief is None else self._belief.T_map_base[:3, 3]
            self._recovery.add_fix(measurement, believed)
        if self._smooth is None or measurement.stamp_ns - self._smooth.stamp_ns > 2 * _LATEST_SCAN_NS:
            self._carry_to(measurement.stamp_ns - _LATEST_SCAN_NS)  # Keeps the buffers short while scans are away.

    def belief_at(self, stamp_ns: int) -> EkfState | None:
        """The smooth pose with its covariance at any moment since the last scan; None while lost."""
        return None if self._health.is_lost or self._belief is None else self._tracker.predict(self._belief, stamp_ns)

    @property
    def _in_doubt(self) -> bool:
        return self._health.is_lost or not self._confidence.proven or self._recovery.disputed

    def add_scan(self, scan: Scan, ahead_map: Sequence[Floats] = ()) -> Estimate:
        """`ahead_map` holds places on the route whose tiles should be fetched early."""
        now_ns = middle_ns(scan)
        if self._last_scan_ns is not None and now_ns < self._last_scan_ns - CLOCK_JUMP_NS:
            self._start()
        self._last_scan_ns = now_ns
        smooth = self._carry_to(now_ns)
        self._take_suggestions(scan, smooth)
        if (focus_m := self._focus(now_ns)) is not None:
            self.submaps.update(focus_m, now_ns, ahead_map)
        attempt, metrics = self._try_candidate(scan) or self._track(scan)
        state, reason, bound_m = self._judge(metrics)
        twist = self._reckoning.sweep_twist(scan) if attempt is None else attempt.twist
        if self._in_doubt:
            self._search(scan, twist, smooth)
        else:
            self._recovery.stand_down()
        T_middle_stamp = exp(twist * ((scan.stamp_ns - now_ns) * 1e-9))
        wheeled = self._reckoning.T_odom_base(scan.stamp_ns)
        belief = None if state is State.LOST else self._belief
        return Estimate(
            scan.stamp_ns,
            state,
            None if belief is None else belief.T_map_base @ T_middle_stamp,
            smooth @ T_middle_stamp if wheeled is None else wheeled,
            bound_m,
            wheeled is not None,
            None if belief is None else belief.covariance_within(bound_m, self._boundary.bound_per_sigma),
            reason,
            metrics,
        )

    def _focus(self, now_ns: int) -> Floats | None:
        """Where tiles are wanted. With no pose at all, fetching them by GNSS saves a wait once one is found."""
        if (belief := self._candidate.belief if self._candidate else self._belief) is not None:
            return belief.T_map_base[:3, 3]
        window = self._recovery.gnss_window(now_ns)
        return None if window is None else window.centre_m

    def _carry_to(self, stamp_ns: int) -> Transform:
        """Dead-reckon every pose that we hold. Returns the one in our own smooth frame, which is never corrected."""
        predict = self._tracker.predict
        self._belief = self._belief and predict(self._belief, stamp_ns)
        if self._candidate:
            self._candidate.belief = predict(self._candidate.belief, stamp_ns)
        wheeled = self._reckoning.T_odom_base(stamp_ns)
        pose = (
            np.eye(4)
            if self._smooth is None
            else predict(self._smooth, stamp_ns).T_map_base
            if wheeled is None
            else wheeled
        )
        self._smooth = EkfState.at(stamp_ns, orthonormalized(pose), 0.0, 0.0)
        self._reckoning.forget_before(stamp_ns - _LATEST_SCAN_NS)
        return self._smooth.T_map_base

    def _take_suggestions(self, scan: Scan, smooth: Transform) -> None:
        now_ns = middle_ns(scan)
        if self._hint is not None:
            heading, self._hint = level_at(self._hint[:3, 3], yaw_of(self._hint)), None
            belief = self._tracker.predict(EkfState.at(scan.stamp_ns, heading, _HINT_SIGMA_M, _HINT_SIGMA_RAD), now_ns)
            gnss = self._recovery.gnss_window(now_ns)
            if gnss is None or gnss.holds(heading[:3, 3]):
                self._candidate = _Candidate(belief, now_ns, is_hint=True)
            self._likely = (heading[:2, 3], smooth)
        in_doubt = self._in_doubt
        if (found := self._recovery.poll(now_ns)) is not None and in_doubt:
            self._candidate = _Candidate(self._carried(found, now_ns, smooth), now_ns, is_hint=False)

    def _carried(self, found: Found, now_ns: int, smooth: Transform) -> EkfState:
        step = between(found.T_odom_base, smooth)
        travelled_m, elapsed_s = math.hypot(*step[:3, 3]), (now_ns - found.stamp_ns) * 1e-9
        if not self._reckoning.has_wheels_at(now_ns):
            return EkfState.at(
                now_ns, found.T_map_base, min(_FOUND_SIGMA_M + 5.0 * elapsed_s, 3.0), min(elapsed_s, 0.6)
            )
        return EkfState.at(
            now_ns, found.T_map_base @ step, _FOUND_SIGMA_M + 0.05 * travelled_m, _FOUND_SIGMA_RAD + 0.01 * travelled_m
        )

    def _try_candidate(self, scan: Scan) -> tuple[Attempt, Metrics] | None:
        """If the scan bears the candidate out, it becomes the belief."""
        if (candidate := self._candidate) is None:
            return None
        prior = candidate.belief
        if (
            not self.submaps.covers(prior.T_map_base[:3, 3])
            and prior.stamp_ns - candidate.since_ns < _CANDIDATE_WAIT_NS
        ):
            return None
        starts = self._tilted(scan, prior.T_map_base) if candidate.is_hint else []
        attempt = self._tracker.attempt(scan, prior, self.submaps.submap, starts)
        metrics = self._metrics(attempt)
        candidate.tries += 1
        if metrics.trust < 0.5 or metrics.support < LEAST_SUPPORT:
            self._candidate = candidate if candidate.tries < _CANDIDATE_TRIES else None
            return (attempt, metrics) if self._belief is None else None
        self._belief = EkfState.at(prior.stamp_ns, attempt.found.T_map_base, _FOUND_SIGMA_M, _HINT_SIGMA_RAD)
        self._tracker.restart()
        self._accept(attempt, self._belief)
        self._confidence.start(metrics, verified=not candidate.is_hint)
        self._candidate, self._likely = None, None
        self._note(Event.FOUND)
        return attempt, metrics

    def _tilted(self, scan: Scan, hint: Transform) -> list[Transform]:
        """A hint has no roll or pitch, so try each source's idea of which way is up."""
        ups = [up_from_scan(sample_points(scan, np.zeros(6), self._crop)), self._reckoning.up_base]
        if (wheeled := self._reckoning.T_odom_base(scan.stamp_ns)) is not None:
            ups.append(wheeled[2, :3])
        return [level_at(hint[:3, 3], yaw_of(hint)) @ level_frame(up) for up in ups if up is not None]

    def _track(self, scan: Scan) -> tuple[Attempt | None, Metrics]:
        if (prior := self._belief) is None:
            return None, Metrics()
        attempt = self._tracker.attempt(scan, prior, self.submaps.submap)
        metrics = self._metrics(attempt)
        was_lost = self._health.is_lost
        self._note(event := self._event_of(attempt, metrics))
        if event is Event.FIT and not self._health.is_lost:
            self._accept(attempt, prior)
            if was_lost:
                self._candidate = None
                self._confidence.start(metrics, verified=True)
        elif event is Event.MISFIT and not was_lost:
            self._confidence.doubt()
        return attempt, metrics

    def _event_of(self, attempt: Attempt, metrics: Metrics) -> Event:
        sigma_m = attempt.prior.horizontal_sigma_m
        if self._health.is_lost:
            fits = metrics.trust >= SURE and metrics.support >= LEAST_SUPPORT and sigma_m < _RESUME_SIGMA_M
        else:
            fits = self._confidence.believes(metrics, attempt.found.T_map_base[:3, 3], sigma_m)
        # Bare ground neither bears a pose out nor speaks against it.
        is_bare = metrics.support < LEAST_SUPPORT and metrics.points - metrics.inliers < FEWEST_INLIERS / 3
        blind = is_bare or metrics.points < FEWEST_INLIERS or not self.submaps.covers(attempt.prior.T_map_base[:3, 3])
        return Event.FIT if fits else Event.BLIND if blind else Event.MISFIT

    def _note(self, event: Event) -> None:
        was_lost, self._health = self._health.is_lost, self._health.after(event)
        if self._health.is_lost and not was_lost:
            self._reckoning.coasting_twist = None

    def _accept(self, attempt: Attempt, prior: EkfState) -> None:
        self._belief = prior.updated(attempt.found.T_map_base, attempt.evidence.information)
        self._tracker.accept(attempt.found.score, self._belief)
        self._residual_m = attempt.evidence.residual_m

    def _metrics(self, attempt: Attempt) -> Metrics:
        metrics = metrics_of(attempt.found, attempt.evidence, beyond_prior_m(attempt.found, attempt.prior))
        return replace(metrics, trust=self._boundary.trust(metrics))

    def _judge(self, metrics: Metrics) -> tuple[State, str, float]:
        """The state, the reason for it and the error bound."""
        limit_m, problems = self._settings.max_error_m, self.submaps.problems
        sigma_m = math.inf if self._belief is None else self._belief.horizontal_sigma_m
        bound_m = self._boundary.error_bound_m(sigma_m, self._residual_m)
        least_m = SIGMAS_FOR_99 * self._settings.map_error_m
        if math.hypot(bound_m, least_m) > limit_m and not self._health.is_lost:
            self._note(Event.BOUND_TOO_WIDE)
        maps_m = 0.0 if self._belief is None else self._quality.error_m(self._belief.T_map_base[:3, 3])
        bound_m = max(math.hypot(bound_m, least_m), maps_m + bound_m * (maps_m > least_m))
        limit_m = max(limit_m, bound_m)
        if self._health.is_lost:
            return State.LOST, "; ".join([self._recovery.status, *problems[:1]]), math.inf
        if self._health.mode is Mode.MISFITTING:
            return State.DEGRADED, "the scan does not fit the map", limit_m
        if not self._confidence.proven:
            return State.DEGRADED, "the fit is not yet convincing", limit_m
        if self._recovery.disputed:
            return State.DEGRADED, "GNSS puts the robot elsewhere", limit_m
        if self._health.mode is Mode.COASTING:
            return State.DEGRADED, problems[0] if problems else "too few points, or tiles not yet read", bound_m
        if metrics.support < LEAST_SUPPORT and (metrics.trust < SURE or bound_m > _UNFIXED_BOUND_M):
            return State.DEGRADED, f"nothing fixes the position along {metrics.weak_direction_deg:.0f} degrees", bound_m
        if self._belief and not self.submaps.covers(self._belief.T_map_base[:3, 3]):
            return State.DEGRADED, problems[0] if problems else "tiles not yet read", bound_m
        return (
            (State.DEGRADED, "the map is poor here" if maps_m > bound_m / 2 else "wide error bound", bound_m)
            if bound_m > _TRACKING_BOUND_M
            else (State.TRACKING, "", bound_m)
        )

    def _search(self, scan: Scan, twist: Floats, smooth: Transform) -> None:
        if self._candidate is not None and not self._candidate.is_hint:
            return
        likely = None
        if self._belief is not None and self._health.mode is Mode.DRIFTED:
            likely = Window(self._belief.T_map_base[:2, 3], _HINT_WINDOW_M + 3.0 * self._belief.horizontal_sigma_m)
        elif self._likely is not None:
            likely = Window(self._likely[0], _HINT_WINDOW_M + math.dist(self._likely[1][:3, 3], smooth[:3, 3]))
        view = View(sample_points(scan, twist, self._crop), scan.T_base_lidar[:3, 3].copy(), np.eye(4))
        now_ns = middle_ns(scan)
        self._recovery.ask(now_ns, smooth, view, likely, self._reckoning.has_wheels_at(now_ns))
