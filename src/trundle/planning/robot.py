"""The robot as the planners know it, and what they tell it."""

import math
from dataclasses import dataclass, fields
from typing import NamedTuple

from trundle.errors import InputError
from trundle.settings import SPEED_CAP_MPS, RobotSettings


class Limits(NamedTuple):
    """A `Robot` in the form that kernels take."""

    half_length_m: float
    half_width_m: float
    margin_m: float
    speed_mps: float
    yaw_rate_radps: float
    accel_mps2: float
    yaw_accel_radps2: float


@dataclass(frozen=True)
class Robot:
    """A differential-drive rectangle, centred on its pose. Metres, seconds and radians."""

    length: float
    width: float
    max_speed: float
    """Held to 15 km/h."""
    max_yaw_rate: float
    max_accel: float
    max_yaw_accel: float
    margin: float = 0.03
    """The room that is always kept. The planners leave more wherever there is more."""
    delay: float = 0.1
    """The longest time from an observation until the wheels answer its command."""
    field_of_view: float = math.radians(270)
    """The forward sector in which no hit means no obstacle. It widens by itself if hits come from outside it."""

    def __post_init__(self) -> None:
        for field in fields(self):
            value, may_be_zero = getattr(self, field.name), field.name in ("margin", "delay")
            if not (math.isfinite(value) and (value > 0 or (may_be_zero and value == 0))):
                raise InputError(f"Robot.{field.name} is {value}; give a finite number above zero.")
        if self.field_of_view > math.tau + 1e-6:
            raise InputError(f"Robot.field_of_view is {self.field_of_view}; give radians, at most 2 pi.")

    @classmethod
    def of(cls, settings: RobotSettings) -> "Robot":
        return cls(
            settings.length_m,
            settings.width_m,
            settings.max_speed_mps,
            settings.max_yaw_rate_radps,
            settings.max_accel_mps2,
            settings.max_yaw_accel_radps2,
            settings.margin_m,
            settings.delay_s,
            math.radians(settings.field_of_view_deg),
        )

    @property
    def radius(self) -> float:
        """To a corner."""
        return math.hypot(self.length, self.width) / 2

    def limits(self, speed_limit_mps: float = math.inf) -> Limits:
        speed_mps = min(self.max_speed, speed_limit_mps, SPEED_CAP_MPS)
        values = self.length / 2, self.width / 2, self.margin, speed_mps
        return Limits(*map(float, (*values, self.max_yaw_rate, self.max_accel, self.max_yaw_accel)))


@dataclass(frozen=True)
class Command:
    speed: float = 0.0
    yaw_rate: float = 0.0
    planner: str = "dwa"
    """Which planner is guiding: `astar`, `informed` or `dwa`."""
    reason: str = ""
    """Why the robot is held back, if it is."""
