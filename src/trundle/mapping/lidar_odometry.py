"""Places each scan against the last stretch of the drive."""

import math
from dataclasses import dataclass

import numpy as np

from trundle.arrays import Floats, Transform
from trundle.geometry.poses import between, log, transform_points
from trundle.geometry.voxels import thin, voxel_groups
from trundle.localization.dead_reckoning import DeadReckoning
from trundle.localization.ekf import EkfState
from trundle.localization.evidence import information_of
from trundle.localization.icp import Match
from trundle.localization.levelling import level_frame, up_from_scan
from trundle.localization.tracker import Tracker, middle_ns, sample_points
from trundle.mapping.tree_matcher import COARSE_ROUNDS_M, TreeMatcher
from trundle.sensors.deskew import Crop, deskew
from trundle.sensors.measurements import Scan

_FEWEST_POINTS = 50
_TARGET_VOXEL_M, _TARGET_POINTS = 0.25, 80_000
_MEMORY_M = 50.0
_REFRESH_M, _REFRESH_RAD, _REFRESH_SCORE = 0.8, 0.2, 0.6
_LEAST_SCORE = 0.15


@dataclass(frozen=True, eq=False)
class Step:
    """At the middle of a sweep."""

    stamp_ns: int
    T_odom_base: Transform
    twist: Floats
    covariance: Floats
    """6 x 6, of this pose from the last, in the odom frame's axes."""


class LidarOdometry:
    """Its frame starts level at the first scan."""

    def __init__(self, reckoning: DeadReckoning, crop: Crop) -> None:
        self._reckoning, self._crop = reckoning, crop
        self._tracker = Tracker(reckoning, crop)
        self._belief: EkfState | None = None
        self._memory: Floats = np.empty((0, 4))  # x, y, z and the distance driven when it was seen.
        self._target: TreeMatcher | None = None
        self._refreshed_at: Transform = np.eye(4)
        self._driven_m = 0.0

    def place(self, scan: Scan) -> Step:
        now_ns, twist, score = middle_ns(scan), self._reckoning.sweep_twist(scan), 0.0
        if self._belief is None:
            up = self._reckoning.up_base
            belief = EkfState.at(
                now_ns,
                level_frame(up_from_scan(sample_points(scan, twist, self._crop)) if up is None else up),
                0.0,
                0.0,
            )
            self._tracker.accept(1.0, belief)
        else:
            belief = self._tracker.predict(self._belief.pinned(), now_ns)
            if self._target is not None and len(scan.points_lidar) >= _FEWEST_POINTS:
                found, _, twist = self._tracker.align(scan, belief, self._match)
                if (score := found.score) > _LEAST_SCORE:
                    belief = belief.updated(found.T_map_base, information_of(found))
                    self._tracker.accept(score, belief)
            self._driven_m += math.dist(belief.T_map_base[:3, 3], self._belief.T_map_base[:3, 3])
        self._belief = belief
        step = Step(now_ns, belief.T_map_base, twist, belief.covariance[:6, :6])
        moved = log(between(self._refreshed_at, step.T_odom_base))
        if math.hypot(*moved[3:]) > _REFRESH_M or math.hypot(*moved[:3]) > _REFRESH_RAD or score < _REFRESH_SCORE:
            self._remember(scan, step)
        self._reckoning.forget_before(now_ns - 10**9)
        return step

    def _match(self, points_base: Floats, start: Transform, coarse: bool) -> Match:
        assert self._target is not None
        return (
            self._target.match(points_base, start, COARSE_ROUNDS_M)
            if coarse
            else self._target.match(points_base, start)
        )

    def _remember(self, scan: Scan, step: Step) -> None:
        points = transform_points(
            step.T_odom_base, thin(deskew(scan, step.twist, self._crop, step.stamp_ns), _TARGET_VOXEL_M)
        )
        fresh = np.column_stack([points, np.full(len(points), self._driven_m)])
        # The older point wins a voxel, so that a surface stays where it was first seen.
        rows = np.vstack([self._memory[self._memory[:, 3] > self._driven_m - _MEMORY_M], fresh])
        self._memory = rows[voxel_groups(rows[:, :3].copy(), _TARGET_VOXEL_M)[1]]
        if len(self._memory) > _TARGET_POINTS:
            ranges_m = np.linalg.norm(self._memory[:, :3] - step.T_odom_base[:3, 3], axis=1)
            staleness_m = ranges_m + 2.0 * (self._driven_m - self._memory[:, 3])
            self._memory = self._memory[staleness_m <= np.partition(staleness_m, _TARGET_POINTS)[_TARGET_POINTS]]
        self._target = TreeMatcher(self._memory[:, :3].copy()) if len(self._memory) >= _FEWEST_POINTS else None
        self._refreshed_at = step.T_odom_base
