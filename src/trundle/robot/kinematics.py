"""How the base moves and stops. It follows arcs, no tighter than its turning radius, and does not slip sideways."""

import math
from dataclasses import dataclass
from typing import TypeAlias

from trundle.geometry.plane import Pose2
from trundle.jit import inner_kernel
from trundle.robot.chassis import Limits, Robot

State: TypeAlias = tuple[float, float, float, float, float]
"""x, y, yaw, speed and yaw rate."""
STILL_MPS = 0.05  # Wheel odometry's noise hides anything slower.
_SETTLING_S = 0.5  # The tracker needs this long to confirm its tracks again.
_ABSURD_MPS, _ABSURD_RADPS = 10.0, 20.0  # Over twice the most that the settings allow.


@dataclass(frozen=True)
class Motion:
    """The latest that odometry has told."""

    t: float
    pose: Pose2
    velocity: tuple[float, float]
    """Speed and yaw rate."""
    velocity_age_s: float = 0.0
    """A velocity from two poses is that of the moment between them."""
    origin: Pose2 = (0.0, 0.0, 0.0)
    """Where the first odom frame lies in the present one. It changes when odometry is reset."""
    reset_s: float = -math.inf

    @property
    def is_valid(self) -> bool:
        speed_mps, yaw_rate_radps = map(abs, self.velocity)
        return math.isfinite(self.t + sum(self.pose)) and speed_mps < _ABSURD_MPS and yaw_rate_radps < _ABSURD_RADPS

    @property
    def was_just_reset(self) -> bool:
        return abs(self.t - self.reset_s) < _SETTLING_S


def stopping_distance_m(speed_mps: float, reaction_s: float, accel_mps2: float) -> float:
    return abs(speed_mps) * reaction_s + speed_mps**2 / (2 * accel_mps2)


def stoppable_speed_mps(distance_m: float, reaction_s: float, accel_mps2: float) -> float:
    return accel_mps2 * (math.sqrt(reaction_s**2 + 2 * max(distance_m, 0.0) / accel_mps2) - reaction_s)


def sighted_speed_mps(robot: Robot, sight_m: float) -> float:
    """From which ordinary braking stops the robot within a distance of its base frame, a scan and a half late."""
    room_m = sight_m - robot.shape.front_m - robot.margin
    return stoppable_speed_mps(room_m, robot.delay + robot.easing_s + 0.15, robot.usual_accel)


@inner_kernel
def towards(value: float, target: float, step: float) -> float:
    return min(max(target, value - step), value + step)


@inner_kernel
def sharpest_radps(limits: Limits, speed_mps: float) -> float:
    if limits.turn_radius_m == 0.0:
        return limits.yaw_rate_radps
    return min(limits.yaw_rate_radps, abs(speed_mps) / limits.turn_radius_m)


@inner_kernel
def steerable_radps(limits: Limits, speed_mps: float, yaw_rate_radps: float) -> float:
    """The nearest yaw rate that the base can make at a speed."""
    return towards(0.0, yaw_rate_radps, sharpest_radps(limits, speed_mps))


@inner_kernel
def eased(limits: Limits, speed_mps: float, accel_mps2: float, target_mps: float, step_s: float) -> tuple[float, float]:
    """The next speed and acceleration on the way to a target, within the limits of ordinary driving."""
    miss_mps, notch_mps2 = target_mps - speed_mps, limits.comfort_jerk_mps3 * step_s
    # The most that can be wound down, a notch each step, just as the target is reached.
    notches = math.floor(math.sqrt(0.25 + 2 * abs(miss_mps) / (notch_mps2 * step_s)) - 0.5)
    most_mps2 = min(abs(miss_mps) / step_s / (notches + 1) + notch_mps2 * notches / 2, limits.comfort_accel_mps2)
    accel_mps2 = towards(accel_mps2, math.copysign(most_mps2, miss_mps), notch_mps2)
    next_mps = speed_mps + accel_mps2 * step_s
    if abs(next_mps) < 1e-9 or (next_mps * speed_mps <= 0.0 and next_mps * target_mps <= 0.0):
        return 0.0, 0.0  # Braking ends at a standstill.
    return next_mps, accel_mps2


@inner_kernel
def advance(state: State, speed_mps: float, yaw_rate_radps: float, duration_s: float) -> State:
    """The state after moving at a given velocity."""
    heading = state[2] + yaw_rate_radps * duration_s / 2
    distance_m = speed_mps * duration_s
    x, y = state[0] + distance_m * math.cos(heading), state[1] + distance_m * math.sin(heading)
    return x, y, state[2] + yaw_rate_radps * duration_s, speed_mps, yaw_rate_radps
