"""Notices inputs that have gone quiet or wrong."""

from trundle.robot import reasons
from trundle.robot.kinematics import Motion

STALE_NS = 240_000_000  # One missed scan at 10 Hz is borne. With a tick's delay, braking starts within 0.3 s.
_PUSHING_MPS, _PUSHING_RADPS = 0.1, 0.3  # Less may not overcome a base's friction.
_STILL_MPS, _STILL_RADPS = 0.005, 0.01  # Dead encoders give exact zeros, but for rounding.
_ANSWER_S, _RETRY_S = 0.3, 3.0  # Time to get going beyond the stated delay; the wait before another try.


def fault_of(now_ns: int, motion: Motion | None, scan_ns: int | None, command_ns: int | None) -> str:
    if motion is None:
        return reasons.NO_ODOMETRY
    if not motion.is_valid:
        return reasons.INVALID_ODOMETRY
    if motion.was_just_reset:
        return reasons.ODOMETRY_RESET
    if scan_ns is None or abs(now_ns - scan_ns) > STALE_NS:
        return reasons.NO_SCAN
    return reasons.NO_COMMAND if command_ns is None or abs(now_ns - command_ns) > STALE_NS else ""


class EncoderWatch:
    """With dead encoders the robot would drive on while it seems to stand. It tries again now and then."""

    def __init__(self, delay_s: float) -> None:
        self._answer_s = delay_s + _ANSWER_S
        self._pushed_since_s: float | None = None

    def are_dead(self, t: float, motion: Motion, speed: float, yaw_rate: float) -> bool:
        measured_mps, measured_radps = map(abs, motion.velocity)
        # A gyro may keep the heading alive while the encoders are dead.
        if measured_mps > _STILL_MPS or (measured_radps > _STILL_RADPS and abs(speed) <= _PUSHING_MPS):
            self._pushed_since_s = None
        elif self._pushed_since_s is None or not 0 <= t - self._pushed_since_s < _RETRY_S:
            self._pushed_since_s = t if abs(speed) > _PUSHING_MPS or abs(yaw_rate) > _PUSHING_RADPS else None
        else:
            return t - self._pushed_since_s > self._answer_s
        return False
