"""The last moments of wheel odometry, as perception, planning and the guard use it."""

import math

import numpy as np

from trundle.arrays import Floats
from trundle.geometry.plane import Pose2
from trundle.geometry.poses import planar
from trundle.geometry.trajectory import Trajectory
from trundle.sensors.measurements import Odometry

CLOCK_JUMP_NS = 2 * 10**9
"""A stamp that is older than the last by less than this is only late."""
_VELOCITY_WINDOW_NS = 40_000_000
_REACH_S = 0.25
_JUMP_M, _FASTEST_MPS = 1.0, 50.0


def is_jump(track: Trajectory, odometry: Odometry) -> bool:
    """Whether odometry starts anew here, as it does when its driver restarts or a bag loops."""
    if not len(track):
        return False
    elapsed_ns = odometry.stamp_ns - track.stamps_ns[-1]
    moved_m = math.dist(odometry.T_odom_base[:3, 3], track.poses[-1][:3, 3])
    return elapsed_ns < -CLOCK_JUMP_NS or moved_m > _JUMP_M + _FASTEST_MPS * abs(elapsed_ns) * 1e-9


class Odometer:
    def __init__(self) -> None:
        self._track = Trajectory()

    def add(self, odometry: Odometry) -> None:
        if is_jump(self._track, odometry):
            self._track = Trajectory()
        self._track.add(odometry.stamp_ns, odometry.T_odom_base)
        self._track.forget_before(odometry.stamp_ns - CLOCK_JUMP_NS)

    def pose(self, stamp_ns: int) -> Pose2 | None:
        """None if odometry is silent around then."""
        T_odom_base = self._track.at(stamp_ns, _REACH_S)
        return None if T_odom_base is None else planar(T_odom_base)

    def twist(self, from_ns: int, to_ns: int) -> Floats:
        twist = self._track.twist(from_ns, to_ns, _REACH_S)
        return np.zeros(6) if twist is None else twist

    def velocity(self) -> tuple[float, float]:
        """The latest speed and yaw rate."""
        latest_ns = self._track.stamps_ns[-1] if len(self._track) else 0
        twist = self.twist(latest_ns - _VELOCITY_WINDOW_NS, latest_ns)
        return float(twist[3]), float(twist[2])
