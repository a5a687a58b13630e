"""The rectangle and how it moves. A state is x, y, yaw, speed and yaw rate."""

import math
from typing import TypeAlias

from trundle.jit import inner_kernel
from trundle.planning.robot import Limits

State: TypeAlias = tuple[float, float, float, float, float]


@inner_kernel
def gap_to(limits: Limits, dx: float, dy: float, cos: float, sin: float) -> float:
    """From the footprint to a point that is (dx, dy) from its centre; negative inside."""
    along = abs(dx * cos + dy * sin) - limits.half_length_m
    across = abs(dy * cos - dx * sin) - limits.half_width_m
    return math.sqrt(along * along + across * across) if along > 0.0 and across > 0.0 else max(along, across)


@inner_kernel
def towards(value: float, target: float, step: float) -> float:
    return min(max(target, value - step), value + step)


@inner_kernel
def advance(state: State, speed_mps: float, yaw_rate_radps: float, duration_s: float) -> State:
    """The state after moving at a given velocity."""
    heading = state[2] + yaw_rate_radps * duration_s / 2
    distance_m = speed_mps * duration_s
    x, y = state[0] + distance_m * math.cos(heading), state[1] + distance_m * math.sin(heading)
    return x, y, state[2] + yaw_rate_radps * duration_s, speed_mps, yaw_rate_radps
