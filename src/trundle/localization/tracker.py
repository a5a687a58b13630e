"""Follows the robot from scan to scan: predict, deskew, match. Whether to believe the match is decided elsewhere."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from trundle.arrays import Floats, Transform
from trundle.geometry.poses import between, exp, log
from trundle.geometry.voxels import thin
from trundle.localization.dead_reckoning import DeadReckoning
from trundle.localization.ekf import EkfState
from trundle.localization.evidence import Evidence, evidence_of
from trundle.localization.icp import Match
from trundle.localization.search import Matcher, against, best_match, fan
from trundle.localization.standing import GYRO, WHEELS
from trundle.maps.submap import Submap
from trundle.sensors.deskew import Crop, deskew
from trundle.sensors.measurements import Scan

_SAMPLE_POINTS = 4000
_VOXEL_M = 0.7
_ENOUGH_POINTS = 600
_STEP_NS = 250_000_000
_MAX_STEPS = 40
_SURE_M, _SURE_RAD = 0.3, 0.06
_SCORE_DROP = 0.1
_RESKEW_M = 0.03
_JUDGED_NS, _DIFFERS_RAD = 25 * 10**8, 0.02


@dataclass(frozen=True, eq=False)
class Attempt:
    """One scan matched from one prior. Poses are at the middle of the sweep, where an error in deskew cancels."""

    prior: EkfState
    found: Match
    evidence: Evidence
    twist: Floats
    """Per second, during the sweep."""


def beyond_prior_m(found: Match, prior: EkfState) -> float:
    """How much farther a match moved than dead reckoning can have erred."""
    return max(math.dist(found.T_map_base[:2, 3], prior.T_map_base[:2, 3]) - 3.0 * prior.horizontal_sigma_m, 0.0)


def middle_ns(scan: Scan) -> int:
    return sum(scan.sweep_ns) // 2


def sample_points(scan: Scan, twist: Floats, crop: Crop) -> Floats:
    """A few thousand deskewed points, spread over the scene rather than crowded at the robot's feet."""
    sample = deskew(scan, twist, crop, middle_ns(scan), _SAMPLE_POINTS)
    points = thin(sample, _VOXEL_M)
    return points if len(points) >= _ENOUGH_POINTS else thin(sample, _VOXEL_M / 2)


class Tracker:
    def __init__(self, reckoning: DeadReckoning, crop: Crop) -> None:
        self._reckoning = reckoning
        self._crop = crop
        self._usual_score = 1.0
        self._last: EkfState | None = None
        self._last_step: Transform = np.eye(4)

    def predict(self, belief: EkfState, stamp_ns: int) -> EkfState:
        """Carry a belief to another moment, in steps short enough to follow the turns between."""
        from_ns = belief.stamp_ns
        whole = self._reckoning.motion(from_ns, stamp_ns)
        steps = min(abs(stamp_ns - from_ns) // _STEP_NS + 1, _MAX_STEPS)
        if steps == 1 or not (whole.from_wheels and whole.from_gyro):
            return belief.predicted(whole, stamp_ns)
        for step in range(1, steps + 1):
            to_ns = from_ns + (stamp_ns - from_ns) * step // steps
            belief = belief.predicted(self._reckoning.motion(belief.stamp_ns, to_ns), to_ns)
        return belief

    def attempt(self, scan: Scan, prior: EkfState, submap: Submap, other_starts: Sequence[Transform] = ()) -> Attempt:
        found, points, twist = self.align(scan, prior, against(submap), other_starts)
        return Attempt(prior, found, evidence_of(found, points, scan.T_base_lidar[:3, 3].copy(), submap), twist)

    def align(
        self, scan: Scan, prior: EkfState, matcher: Matcher, other_starts: Sequence[Transform] = ()
    ) -> tuple[Match, Floats, Floats]:
        """The match, the points that it used and the twist that they were deskewed with.

        A poor match is tried again without each sensor that makes a difference to where it starts.
        """
        best = self._aligned(scan, prior, matcher, other_starts)
        last, starts = self._last, [prior.T_map_base]
        if last is None or not 0 < prior.stamp_ns - last.stamp_ns < _JUDGED_NS:
            return best
        for sensors in ((GYRO,), (WHEELS,), (GYRO, WHEELS)) if best[0].score < self._usual_score - _SCORE_DROP else ():
            with self._reckoning.without(*sensors):
                other = self.predict(last, prior.stamp_ns)
                steps = [log(between(start, other.T_map_base)) for start in starts]
                if all(math.hypot(*step[:3]) > _DIFFERS_RAD or math.hypot(*step[3:]) > _SURE_M for step in steps):
                    starts.append(other.T_map_base)
                    tried = self._aligned(scan, other, matcher, ())
                    best = tried if tried[0].score > best[0].score + _SCORE_DROP / 2 else best
        return best

    def _aligned(
        self, scan: Scan, prior: EkfState, matcher: Matcher, other_starts: Sequence[Transform]
    ) -> tuple[Match, Floats, Floats]:
        twist = self._reckoning.sweep_twist(scan)
        points = sample_points(scan, twist, self._crop)
        found = matcher(points, prior.T_map_base, False)
        unsure = prior.horizontal_sigma_m > _SURE_M or prior.yaw_sigma_rad > _SURE_RAD
        if len(points) and (other_starts or unsure or found.score < self._usual_score - _SCORE_DROP):
            found = best_match(points, matcher, [*self._starts(prior), *other_starts], found)
        if (measured := self._measured_twist(scan, found, twist)) is not None:
            twist, points = measured, sample_points(scan, measured, self._crop)
            found = matcher(points, found.T_map_base, False)
        return found, points, twist

    def accept(self, score: float, belief: EkfState) -> None:
        """Learn from a trusted match how well scans usually fit, and how the robot is moving."""
        self._usual_score += 0.3 * (score - self._usual_score)
        if self._last is not None and belief.stamp_ns > self._last.stamp_ns:
            self._last_step = between(self._last.T_map_base, belief.T_map_base)
            if belief.stamp_ns - self._last.stamp_ns < _JUDGED_NS:
                self._reckoning.judge(self._last.stamp_ns, belief.stamp_ns, log(self._last_step))
            self._reckoning.coasting_twist = log(self._last_step) / ((belief.stamp_ns - self._last.stamp_ns) * 1e-9)
        self._last = belief

    def restart(self) -> None:
        """The next pose does not follow from the last, so their difference is no velocity."""
        self._last = None

    def _starts(self, prior: EkfState) -> list[Transform]:
        reach_m, turn_rad = min(prior.horizontal_sigma_m, 3.0), min(prior.yaw_sigma_rad, 0.6)
        yaws = [k * max(turn_rad, 0.15) / 2 for k in range(-4, 5) if abs(k) <= 2 or turn_rad > 0.2]
        starts = fan(prior.T_map_base, yaws, [k * reach_m for k in (-1, 1, 2)] if reach_m > 0.7 else ())
        if self._last is not None and not self._reckoning.has_wheels_at(prior.stamp_ns):
            # Across a pause, or in a bag of keyframes, time says little: try standing still, and the same step again.
            starts += [self._last.T_map_base, *fan(self._last.T_map_base @ self._last_step, yaws)]
        return starts

    def _measured_twist(self, scan: Scan, found: Match, assumed: Floats) -> Floats | None:
        """Without wheels the sweep's twist was a guess. Gives the one that the match implies, if it matters."""
        first_ns, last_ns = scan.sweep_ns
        if self._last is None or first_ns == last_ns or self._reckoning.has_wheels_at(last_ns):
            return None
        elapsed_s, sweep_s = (middle_ns(scan) - self._last.stamp_ns) * 1e-9, (last_ns - first_ns) * 1e-9
        if not 0.0 < elapsed_s < 3.5 * sweep_s:
            return None
        measured = log(between(self._last.T_map_base, found.T_map_base)) / elapsed_s
        if self._reckoning.motion(first_ns, last_ns).from_gyro:
            measured[:3] = assumed[:3]
        moved = exp((measured - assumed) * sweep_s / 2) @ np.array([10.0, 0.0, 0.0, 1.0])
        return measured if np.linalg.norm(moved[:3] - [10.0, 0.0, 0.0]) > _RESKEW_M else None
