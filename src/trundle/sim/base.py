"""A base with limited acceleration, reverse speed and turning radius, a delay and a command timeout."""

from collections import deque

from trundle.geometry.plane import Pose2, drive
from trundle.settings import RobotSettings
from trundle.sim.props import Grip

COMMAND_TIMEOUT_NS = 300_000_000


class Base:
    def __init__(self, limits: RobotSettings, pose: Pose2, delay_s: float, grip: Grip | None = None) -> None:
        grip = grip or Grip()
        self.braking_mps2 = grip.braking * limits.max_accel_mps2
        self._accel_mps2 = grip.acceleration * limits.max_accel_mps2
        self._limits = limits
        self._delay_ns = round(delay_s * 1e9)
        self._on_the_way: deque[tuple[int, float, float]] = deque()
        self._target = (0, 0.0, 0.0)
        self.pose = pose
        self.speed_mps = self.yaw_rate_radps = 0.0

    def command(self, now_ns: int, speed_mps: float, yaw_rate_radps: float) -> None:
        self._on_the_way.append((now_ns + self._delay_ns, speed_mps, yaw_rate_radps))

    def set_down(self, pose: Pose2) -> None:
        self.pose, self.speed_mps, self.yaw_rate_radps = pose, 0.0, 0.0

    def step(self, now_ns: int, duration_s: float) -> tuple[float, float]:
        """Move on from `now_ns`. Returns the distance driven and the angle turned."""
        while self._on_the_way and self._on_the_way[0][0] <= now_ns:
            self._target = self._on_the_way.popleft()
        speed, yaw_rate = self._target[1:] if now_ns - self._target[0] <= COMMAND_TIMEOUT_NS else (0.0, 0.0)
        speed = max(speed, -self._limits.max_reverse_speed_mps)
        slowing = (speed - self.speed_mps) * self.speed_mps < 0
        speed = _towards(self.speed_mps, speed, (self.braking_mps2 if slowing else self._accel_mps2) * duration_s)
        yaw_rate = _towards(self.yaw_rate_radps, yaw_rate, self._limits.max_yaw_accel_radps2 * duration_s)
        if radius_m := self._limits.min_turn_radius_m:
            yaw_rate = _towards(0.0, yaw_rate, abs(speed) / radius_m)
        distance_m, turn_rad = (
            (self.speed_mps + speed) * duration_s / 2,
            (self.yaw_rate_radps + yaw_rate) * duration_s / 2,
        )
        self.pose = drive(self.pose, distance_m, turn_rad, 1.0)
        self.speed_mps, self.yaw_rate_radps = speed, yaw_rate
        return distance_m, turn_rad


def _towards(value: float, target: float, step: float) -> float:
    return min(max(target, value - step), value + step)
