"""Lets a command through only if the chassis can follow it and then stop, within what the robot sees."""

import math
from dataclasses import dataclass, field

import numpy as np

from trundle.arrays import Floats
from trundle.robot import reasons
from trundle.robot.chassis import Limits
from trundle.robot.delay import Outlook
from trundle.robot.kinematics import steerable_radps, stoppable_speed_mps
from trundle.safety.risks import Risks
from trundle.safety.stopping import hazards_for, intrusion_m, least_harm, reason_against

BLIND_REVERSE_MPS = 0.3  # With no view behind: slow enough for anyone there to step away.
_SHARES = (0.75, 0.5, 0.25, 0.1)  # Of the way from full braking to the wanted command.


@dataclass(frozen=True, eq=False)
class View:
    """What the guard has seen for itself, in the odom frame."""

    stamp_ns: int
    obstacles: Floats | None
    """From ground segmentation, with those in the blind zone. None when blind."""
    sight_m: tuple[float, float] = (math.inf, math.inf)
    """How far the sensors see ahead and behind. Behind is NaN if none looks there."""
    returns: Floats = field(default_factory=lambda: np.empty((0, 2)))
    """Raw ones, which owe nothing to perception."""
    risks: Risks = field(default_factory=Risks)
    """All but the obstacles."""


def sight_speed_mps(sight_m: tuple[float, float], backwards: bool, outlook: Outlook, limits: Limits) -> float:
    if backwards and math.isnan(sight_m[1]):
        return BLIND_REVERSE_MPS
    body_m = limits.footprint.rear_m if backwards else limits.footprint.front_m
    room_m = sight_m[backwards] - body_m - limits.margin_m
    return stoppable_speed_mps(room_m, outlook.lead_s + outlook.standing_s, limits.accel_mps2)


def checked(speed: float, yaw_rate: float, outlook: Outlook, view: View, risks: Risks) -> tuple[float, float, str]:
    """The speed and yaw rate to send, and why if they are not those wanted."""
    limits = outlook.robot.limits()
    seen_mps = sight_speed_mps(view.sight_m, speed < 0, outlook, limits)
    able_mps = limits.reverse_mps if speed < 0 else limits.speed_mps
    # Scale both together, so that the robot stays on the arc that was planned.
    scale = min(
        1.0,
        min(able_mps, seen_mps) / abs(speed) if speed else 1.0,
        limits.yaw_rate_radps / abs(yaw_rate) if yaw_rate else 1.0,
    )
    limited = speed * scale, steerable_radps(limits, speed * scale, yaw_rate * scale)
    reason = reasons.SHORT_SIGHT if seen_mps < min(abs(speed), able_mps) else reasons.CHASSIS
    reason = reason if math.dist(limited, (speed, yaw_rate)) > 1e-6 else ""
    hazards = hazards_for(outlook, limits, risks, (abs(limited[0]), abs(limited[1])), view.returns)
    if intrusion_m(hazards, limits, *limited, 0.0) == 0.0:
        return *limited, reason
    brake, against = least_harm(outlook, limits, hazards), reason_against(outlook, limits, risks, *limited)
    for share in _SHARES:
        speed, yaw_rate = (slow + share * (fast - slow) for slow, fast in zip(brake, limited, strict=True))
        yaw_rate = steerable_radps(limits, speed, yaw_rate)
        if intrusion_m(hazards, limits, speed, yaw_rate, 0.0) == 0.0:
            return speed, yaw_rate, against
    if abs(limited[0]) < abs(brake[0]) and not limited[1]:  # Whoever asks for a harder stop gets it.
        return *limited, reason
    return *brake, against
