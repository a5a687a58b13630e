"""The drive as a GTSAM factor graph. Whatever may be plain wrong is robust: loops, GNSS, gravity and anchors."""

import math

import gtsam
import numpy as np

from trundle.arrays import Floats, Transform
from trundle.geometry.poses import between, level_at, yaw_of
from trundle.localization.levelling import level_frame

_DRIFT_VARIANCES_PER_M = np.array([6e-4] * 2 + [3e-4] + [0.01] * 3) ** 2
"""What no single match knows of: the recent cloud itself bends."""
_LOOP_SIGMAS = np.array([2e-3] * 3 + [0.04] * 3)
_ANCHOR_SIGMAS = np.array([3e-3] * 3 + [0.03] * 3)
_UP_SIGMA_RAD = 0.03
_FREE = 1e3


class PoseGraph:
    def __init__(self, poses: list[Transform]) -> None:
        self.poses = poses
        self._graph = gtsam.NonlinearFactorGraph()

    def add_step(self, index: int, covariance: Floats) -> None:
        """Ties a pose to the one before, as they now lie. The covariance is in the graph's axes."""
        step, axes = between(self.poses[index - 1], self.poses[index]), np.kron(np.eye(2), self.poses[index][:3, :3])
        in_body = axes.T @ covariance @ axes + np.diag(_DRIFT_VARIANCES_PER_M * (math.hypot(*step[:3, 3]) + 0.1))
        self._graph.add(
            gtsam.BetweenFactorPose3(index - 1, index, gtsam.Pose3(step), gtsam.noiseModel.Gaussian.Covariance(in_body))
        )

    def add_loop(self, earlier: int, later: int, T_earlier_later: Transform) -> None:
        noise = _robust(_noise(_LOOP_SIGMAS), gtsam.noiseModel.mEstimator.Huber.Create(3.0))
        self._graph.add(gtsam.BetweenFactorPose3(earlier, later, gtsam.Pose3(T_earlier_later), noise))

    def add_position(self, index: int, position_m: Floats, sigmas_m: Floats) -> None:
        self._graph.add(gtsam.GPSFactor(index, position_m, _robust(_noise(sigmas_m))))

    def add_anchor(self, index: int, T_map_base: Transform) -> None:
        noise = _robust(_noise(_ANCHOR_SIGMAS), gtsam.noiseModel.mEstimator.Huber.Create(2.0))
        self._graph.add(gtsam.PriorFactorPose3(index, gtsam.Pose3(T_map_base), noise))

    def add_up(self, index: int, up_base: Floats) -> None:
        """Says nothing of yaw or position."""
        pose, up = self.poses[index], up_base / np.linalg.norm(up_base)
        level = level_at(pose[:3, 3], yaw_of(pose)) @ level_frame(up)
        information = np.eye(6) / _FREE**2
        information[:3, :3] += (np.eye(3) - np.outer(up, up)) / _UP_SIGMA_RAD**2
        self._graph.add(
            gtsam.PriorFactorPose3(
                index, gtsam.Pose3(level), _robust(gtsam.noiseModel.Gaussian.Information(information))
            )
        )

    def hold_first(self) -> None:
        """Only enough to settle what nothing else does."""
        self._graph.add(gtsam.PriorFactorPose3(0, gtsam.Pose3(self.poses[0]), _noise(np.array([0.3] * 3 + [30.0] * 3))))

    def optimize(self) -> None:
        values = gtsam.Values()
        for index, pose in enumerate(self.poses):
            values.insert(index, gtsam.Pose3(pose))
        result = gtsam.LevenbergMarquardtOptimizer(self._graph, values).optimize()
        self.poses = [np.array(result.atPose3(index).matrix(), order="C") for index in range(len(self.poses))]


def _noise(sigmas: Floats) -> object:
    return gtsam.noiseModel.Diagonal.Sigmas(sigmas)


def _robust(noise: object, estimator: object | None = None) -> object:
    return gtsam.noiseModel.Robust.Create(estimator or gtsam.noiseModel.mEstimator.Cauchy.Create(1.5), noise)
