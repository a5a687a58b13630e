"""The last moments of wheel odometry, as perception, planning and the guard use it."""

import math

import numpy as np

from trundle.arrays import Floats, Transform
from trundle.geometry.plane import Pose2, compose, frame_between, wrap
from trundle.geometry.poses import inverse, planar
from trundle.geometry.trajectory import Trajectory
from trundle.robot.kinematics import Motion
from trundle.sensors.measurements import Odometry

CLOCK_JUMP_NS = 2 * 10**9
"""A stamp that is older than the last by less than this is only late."""
_VELOCITY_WINDOW_NS = 40_000_000  # Two samples at 50 Hz: enough to even out the jitter of their stamps.
_REACH_S = 0.25  # Two missed samples at 10 Hz, the slowest odometry that the robot drives on.
_JUMP_M, _FASTEST_MPS = 1.0, 50.0  # Bags may come from cars.
_LEAP_M, _LEAP_RAD = 0.1, 0.15  # Beyond the noise of any wheels, and about the margin at the footprint's corners.
_HARDEST_MPS2, _HARDEST_RADPS2 = 10.0, 50.0  # The most that the settings allow.
_LATE_IN_A_ROW = 3  # Late samples come among fresh ones. With none between them, the clock has gone back.


class ResetWatch:
    """For whoever holds things in the odom frame."""

    def __init__(self) -> None:
        self._origin: Pose2 | None = None

    def old_frame(self, origin: Pose2) -> Pose2 | None:
        """If odometry was reset since the last call: where the frame of then lies in the present one."""
        before, self._origin = self._origin, origin
        return None if before is None or before == origin else frame_between(origin, before)


def is_jump(track: Trajectory, odometry: Odometry) -> bool:
    """Whether odometry starts anew here, whatever it moves on, as when its driver restarts or a bag loops."""
    if not len(track):
        return False
    elapsed_ns = odometry.stamp_ns - track.stamps_ns[-1]
    moved_m = math.dist(odometry.T_odom_base[:3, 3], track.poses[-1][:3, 3])
    return elapsed_ns < -CLOCK_JUMP_NS or moved_m > _JUMP_M + _FASTEST_MPS * abs(elapsed_ns) * 1e-9


class Odometer:
    """When odometry is reset, its past is carried into the new frame, and `origin` tells others to do the same."""

    def __init__(self) -> None:
        self._track = Trajectory()
        self._late, self._reset_s = 0, -math.inf
        self._velocities: dict[int, tuple[float, float]] = {}
        """By stamp, until the next sample. The guard, perception and planning all ask."""
        self.origin: Pose2 = (0.0, 0.0, 0.0)

    def add(self, odometry: Odometry) -> None:
        stamp_ns, track = odometry.stamp_ns, self._track
        late = len(track) > 0 and track.stamps_ns[-1] - stamp_ns > _REACH_S * 1e9
        self._late = self._late + 1 if late else 0
        if 0 < self._late < _LATE_IN_A_ROW:
            return
        if len(track) and (T_new_old := self._reset_at(odometry, late)) is not None:
            self.origin, self._reset_s = compose(planar(T_new_old), self.origin), stamp_ns * 1e-9
            track.poses = [T_new_old @ pose for pose in track.poses]
        if late:
            self._track, self._late, self._reset_s = Trajectory(), 0, stamp_ns * 1e-9
        self._track.add(stamp_ns, odometry.T_odom_base)
        self._track.forget_before(stamp_ns - CLOCK_JUMP_NS)
        self._velocities.clear()

    def pose(self, stamp_ns: int) -> Pose2 | None:
        """None if odometry is silent around then."""
        T_odom_base = None if self._late else self._track.at(stamp_ns, _REACH_S)
        return None if T_odom_base is None else planar(T_odom_base)

    def twist(self, from_ns: int, to_ns: int) -> Floats:
        twist = self._track.twist(from_ns, to_ns, _REACH_S)
        return np.zeros(6) if twist is None else twist

    def velocity(self) -> tuple[float, float]:
        """The latest speed and yaw rate."""
        return self._velocity_at(self._track.stamps_ns[-1] if len(self._track) else 0)

    def motion(self, now_ns: int) -> Motion | None:
        """What was measured last, with no extrapolation. None if odometry is silent."""
        stamps_ns = self._track.stamps_ns
        if not stamps_ns or now_ns - stamps_ns[-1] > _REACH_S * 1e9:
            return None
        if (pose := self.pose(stamp_ns := min(now_ns, stamps_ns[-1]))) is None:
            return None
        span_s = min(max(stamps_ns[-1] - stamps_ns[-2:][0], _VELOCITY_WINDOW_NS) * 1e-9, _REACH_S)
        return Motion(stamp_ns * 1e-9, pose, self._velocity_at(stamp_ns), span_s / 2, self.origin, self._reset_s)

    def _velocity_at(self, stamp_ns: int) -> tuple[float, float]:
        if stamp_ns not in self._velocities:
            twist = self.twist(stamp_ns - _VELOCITY_WINDOW_NS, stamp_ns)
            self._velocities[stamp_ns] = float(twist[3]), float(twist[2])
        return self._velocities[stamp_ns]

    def _reset_at(self, odometry: Odometry, clock_jumped: bool) -> Transform | None:
        """The old frame's pose in the new one, if the robot cannot have got to where odometry now puts it."""
        track, (speed_mps, yaw_rate_radps) = self._track, self.velocity()
        gap_s = _REACH_S if clock_jumped else abs(odometry.stamp_ns - track.stamps_ns[-1]) * 1e-9
        expected = None if clock_jumped else track.at(odometry.stamp_ns, _REACH_S)
        expected = track.poses[-1] if expected is None else expected
        (*expected_xy, expected_yaw), (*xy, yaw) = planar(expected), planar(odometry.T_odom_base)
        speeding_s2 = min(gap_s, _REACH_S) ** 2 / 2  # After that, the guard stops a robot that has no odometry.
        leaps = (
            math.dist(xy, expected_xy) > _LEAP_M + abs(speed_mps) * gap_s + _HARDEST_MPS2 * speeding_s2
            or abs(wrap(yaw - expected_yaw)) > _LEAP_RAD + abs(yaw_rate_radps) * gap_s + _HARDEST_RADPS2 * speeding_s2
        )
        is_reset = leaps if len(track) > 1 else is_jump(track, odometry)  # One sample gives no speed to go by.
        return odometry.T_odom_base @ inverse(expected) if is_reset else None
