"""An error-state EKF that joins dead reckoning and ICP, and calibrates the first against the second."""

import math
from dataclasses import dataclass, replace

import numpy as np

from trundle.arrays import Floats, Transform
from trundle.geometry.poses import exp, orthonormalized
from trundle.localization.dead_reckoning import Increment
from trundle.localization.icp import corrected, pose_error

# After the six numbers of the pose error come the wheels' scale error, their turn per metre and the gyro's bias.
_SCALE, _CURL, _BIAS = 6, 7, 8
_CALIBRATION_SIGMAS = np.array([0.03, 0.003, 0.01])
_CALIBRATION_LIMITS = 4 * _CALIBRATION_SIGMAS
_SCALE_WALK_PER_M, _CURL_WALK_PER_M, _BIAS_WALK_PER_S = 1e-7, 1e-9, 1e-8
_GATE = 22.5  # Chi-square with six degrees of freedom, at 99.9 %.
SIGMAS_FOR_99 = 3.04
"""A round Gaussian in the plane holds 99 % within this."""
_IDENTITY = np.eye(9)


@dataclass(frozen=True, eq=False)
class EkfState:
    """The pose at one moment. Pose errors are as in the ICP: about the robot, in the map's axes."""

    stamp_ns: int
    T_map_base: Transform
    calibration: Floats
    covariance: Floats
    """9 x 9."""

    @classmethod
    def at(cls, stamp_ns: int, T_map_base: Transform, sigma_m: float, sigma_rad: float) -> "EkfState":
        sigmas = np.concatenate([[sigma_rad] * 3, [sigma_m] * 3, _CALIBRATION_SIGMAS])
        return cls(stamp_ns, T_map_base, np.zeros(3), np.diag(sigmas**2))

    @property
    def horizontal_sigma_m(self) -> float:
        """Along the least certain direction."""
        xx, xy, yy = self.covariance[3, 3], self.covariance[3, 4], self.covariance[4, 4]
        return math.sqrt((xx + yy) / 2 + math.hypot((xx - yy) / 2, xy))

    @property
    def yaw_sigma_rad(self) -> float:
        return math.sqrt(self.covariance[2, 2])

    def calibrated(self, motion: Increment) -> Floats:
        """The motion's twist without the errors learnt so far."""
        twist = motion.twist.copy()
        if motion.from_wheels:
            twist[3:] *= 1.0 + self.calibration[0]
        if motion.from_gyro:
            twist[2] += self.calibration[2] * motion.duration_s
        elif motion.from_wheels:
            twist[2] += self.calibration[1] * twist[3]
        return twist

    def predicted(self, motion: Increment, stamp_ns: int) -> "EkfState":
        T = self.T_map_base @ exp(self.calibrated(motion))
        x, y, z = shift = T[:3, 3] - self.T_map_base[:3, 3]
        jacobian = _IDENTITY.copy()
        jacobian[3:6, :3] = [[0.0, z, -y], [-z, 0.0, x], [y, -x, 0.0]]
        if motion.from_wheels:
            jacobian[3:6, _SCALE] = shift
        if motion.from_gyro:
            jacobian[:3, _BIAS] = T[:3, 2] * motion.duration_s
        elif motion.from_wheels:
            jacobian[:3, _CURL] = T[:3, 2] * motion.twist[3]
        covariance = jacobian @ self.covariance @ jacobian.T
        R = T[:3, :3]
        covariance[:3, :3] += R * motion.variances[:3] @ R.T
        covariance[3:6, 3:6] += R * motion.variances[3:] @ R.T
        distance_m = math.hypot(x, y, z)
        covariance[_SCALE, _SCALE] += _SCALE_WALK_PER_M * distance_m
        covariance[_CURL, _CURL] += _CURL_WALK_PER_M * distance_m
        covariance[_BIAS, _BIAS] += _BIAS_WALK_PER_S * abs(motion.duration_s)
        return EkfState(stamp_ns, T, self.calibration, covariance)

    def updated(self, T_map_base: Transform, information: Floats) -> "EkfState":
        """Take in a trusted match. Directions in which it has no information are left to dead reckoning.

        If the match falls outside the gate, it is dead reckoning that failed, by slip or a frozen
        sensor: the pose follows the match, and the calibration learns nothing from it.
        """
        innovation = pose_error(T_map_base, self.T_map_base)
        covariance = self.covariance
        weight = _innovation_weight(covariance, information)
        surprised = bool(innovation @ weight @ innovation > _GATE)
        if surprised:
            covariance = covariance.copy()
            covariance[:6, :6] += np.diag([innovation[:3] @ innovation[:3]] * 3 + [innovation[3:] @ innovation[3:]] * 3)
            weight = _innovation_weight(covariance, information)
        gain = covariance[:, :6] @ weight
        step = gain @ innovation
        covariance = covariance - gain @ covariance[:6]
        pose = orthonormalized(corrected(self.T_map_base, step[:6]))
        calibration = self.calibration + (0.0 if surprised else step[6:])
        calibration = np.minimum(np.maximum(calibration, -_CALIBRATION_LIMITS), _CALIBRATION_LIMITS)
        return EkfState(self.stamp_ns, pose, calibration, (covariance + covariance.T) / 2)

    def pinned(self) -> "EkfState":
        """The same, with the pose taken as exact, so that what follows is measured from here."""
        covariance = np.zeros((9, 9))
        covariance[6:, 6:] = self.covariance[6:, 6:]
        return replace(self, covariance=covariance)

    def covariance_within(self, bound_m: float, sigmas: float) -> Floats:
        """The pose's 6 x 6 covariance, widened to agree with a bound that counts this many of its sigmas, and more."""
        covariance = self.covariance[:6, :6] * (sigmas / SIGMAS_FOR_99) ** 2
        covariance[3:, 3:] += np.eye(3) * max(
            (bound_m / SIGMAS_FOR_99) ** 2 - (sigmas * self.horizontal_sigma_m / SIGMAS_FOR_99) ** 2, 0.0
        )
        return covariance


def _innovation_weight(covariance: Floats, information: Floats) -> Floats:
    """The inverse of (P + information^-1), in a form that holds when the information is singular."""
    return np.linalg.solve(_IDENTITY[:6, :6] + information @ covariance[:6, :6], information)
