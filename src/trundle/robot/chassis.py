"""The robot as every stage knows it."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from trundle.errors import InputError
from trundle.robot.footprint import Corners, Footprint, footprint_of, rectangle_corners
from trundle.settings import SPEED_CAP_MPS, RobotSettings, checked_outline

_DEFAULTS = RobotSettings()
_MOST_COMFORT_SHARE = 0.6  # Of full braking. The rest is the reserve for emergencies, however weak the base.
_MAY_BE_ZERO = ("margin", "delay", "min_turn_radius", "max_reverse_speed")


class Limits(NamedTuple):
    """A `Robot` in the form that kernels take, with the speed limit in force."""

    footprint: Footprint
    margin_m: float
    speed_mps: float
    reverse_mps: float
    yaw_rate_radps: float
    turn_radius_m: float
    accel_mps2: float
    yaw_accel_radps2: float
    comfort_accel_mps2: float
    comfort_jerk_mps3: float


@dataclass(frozen=True)
class Robot:
    """Metres, seconds and radians. Its pose is that of the base frame, the point that does not slip sideways."""

    length: float
    width: float
    """Of a rectangle centred on the base frame, unless there is a `footprint`."""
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
    footprint: Corners | None = None
    min_turn_radius: float = _DEFAULTS.min_turn_radius_m
    max_reverse_speed: float = _DEFAULTS.max_reverse_speed_mps
    comfort_accel: float = _DEFAULTS.comfort_accel_mps2
    comfort_jerk: float = _DEFAULTS.comfort_jerk_mps3

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if name != "footprint" and not (
                math.isfinite(value) and (value > 0 or (name in _MAY_BE_ZERO and value == 0))
            ):
                raise InputError(f"Robot.{name} is {value}; give a finite number above zero.")
        if self.field_of_view > math.tau + 1e-6:
            raise InputError(f"Robot.field_of_view is {self.field_of_view}; give radians, at most 2 pi.")
        if self.footprint is not None:
            try:
                object.__setattr__(self, "footprint", checked_outline(self.footprint))
            except ValueError as error:
                raise InputError(f"Robot.footprint: {error}.") from None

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
            settings.footprint_m,
            settings.min_turn_radius_m,
            settings.max_reverse_speed_mps,
            settings.comfort_accel_mps2,
            settings.comfort_jerk_mps3,
        )

    @property
    def shape(self) -> Footprint:
        return footprint_of(self.footprint or rectangle_corners(self.length, self.width))

    @property
    def top_speed(self) -> float:
        return min(self.max_speed, SPEED_CAP_MPS)

    @property
    def usual_accel(self) -> float:
        """What ordinary driving may use."""
        return min(self.comfort_accel, _MOST_COMFORT_SHARE * self.max_accel)

    @property
    def easing_s(self) -> float:
        """How much later than at once ordinary braking takes hold, for its limit on jerk."""
        return self.usual_accel / self.comfort_jerk / 2

    def limits(self, speed_limit_mps: float = math.inf) -> Limits:
        speed_mps = min(self.top_speed, speed_limit_mps)
        speeds = speed_mps, min(self.max_reverse_speed, speed_mps), self.max_yaw_rate
        changes = self.max_accel, self.max_yaw_accel, self.usual_accel, self.comfort_jerk
        return Limits(self.shape, *map(float, (self.margin, *speeds, self.min_turn_radius, *changes)))
