"""The fixed things and the kinds of ground that a scenario can add to its district."""

import math
from typing import Annotated, Literal, TypeAlias

import numpy as np
import shapely
from pydantic import Field, field_validator

from trundle.arrays import Floats
from trundle.files.documents import Document
from trundle.geometry.plane import Pose2, compose
from trundle.sim.bodies import ellipse
from trundle.sim.district import KERB_M
from trundle.sim.scene import Solid, rectangle

Length: TypeAlias = Annotated[float, Field(gt=0, le=200)]
_HALF_WHEELBASE_M, _VERGE_M = 0.25, 0.5
_PORTABLE_M = 1.3, 0.6
"""The longest side and the height of what one person carries off."""


class Placed(Document):
    at: tuple[float, float]
    yaw_deg: float = 0.0

    @property
    def pose(self) -> Pose2:
        return (*self.at, math.radians(self.yaw_deg))


class Area(Placed):
    size_m: tuple[Length, Length] = Field(description="Length and width.")

    def outline(self) -> shapely.Polygon:
        return rectangle(self.pose, *self.size_m)


class Obstacle(Placed):
    """Something fixed that was not there when the district was mapped: a box, a step, a pole, a chain, a pane."""

    size_m: tuple[float, float, float] = Field((0.8, 0.8, 0.9), description="Length, width and height.")
    bottom_m: float = Field(0.0, ge=0, le=10, description="Of its underside, above the sidewalk.")
    round: bool = False
    glass: bool = Field(False, description="Light goes through it. Range sensors hear it, and it stops the robot.")

    @field_validator("size_m")
    @classmethod
    def _is_positive(cls, size_m: tuple[float, float, float]) -> tuple[float, float, float]:
        if min(size_m) <= 0:
            raise ValueError("each size should be above zero")
        return size_m

    @property
    def is_portable(self) -> bool:
        is_small = max(self.size_m[:2]) <= _PORTABLE_M[0] and self.size_m[2] <= _PORTABLE_M[1]
        return is_small and not (self.bottom_m or self.glass)

    def solid(self) -> Solid:
        outline = (ellipse if self.round else rectangle)(self.pose, *self.size_m[:2])
        underside_m = KERB_M + self.bottom_m
        name = "glass" if self.glass else "obstacle"
        return Solid(name, outline, underside_m if self.bottom_m else 0.0, underside_m + self.size_m[2])


class Passage(Area):
    """A narrow way between two hoardings. Its size is that of the way."""

    walls_m: tuple[Length, Length] = Field((1.8, 2.0), description="The thickness and the height of each.")

    def walls(self) -> list[Obstacle]:
        aside_m = (self.size_m[1] + self.walls_m[0]) / 2
        return [
            Obstacle(
                at=compose(self.pose, (0.0, side * aside_m, 0.0))[:2],
                size_m=(self.size_m[0], *self.walls_m),
                yaw_deg=self.yaw_deg,
            )
            for side in (1, -1)
        ]


class Patch(Area):
    """Ground that is level with the sidewalk and not for the robot. Only a camera can tell."""

    kind: Literal["lawn", "roadway"] = "lawn"


class Hole(Area):
    """A manhole, a trench, a step down, or stairs that go down along its length."""

    depth_m: float = Field(1.0, gt=0, le=10, description="At its deepest.")
    steps: int = Field(1, ge=1, le=50)
    round: bool = False

    def outline(self) -> shapely.Polygon:
        return ellipse(self.pose, *self.size_m) if self.round else super().outline()


class Puddle(Area):
    """Water on level ground, which bears the robot. The rays that are neither lost nor mirrored return as usual."""

    lost: float = Field(1.0, ge=0, le=1, description="The share of rays that give no return.")
    mirrored: float = Field(0.0, ge=0, le=1, description="The share that go on, and seem to end under the ground.")

    def model_post_init(self, _: object) -> None:
        if self.lost + self.mirrored > 1 + 1e-9:
            raise ValueError("lost and mirrored should add up to 1 at most, and lost is 1 unless it is given")


class Paving(Area):
    """Paving that is rough, or climbs and falls again, along its length."""

    pitch_deg: float = Field(0.0, ge=0, le=10, description="How far its waves pitch the robot, each way.")
    wavelength_m: float = Field(1.5, ge=0.8, le=20)
    rise_m: float = Field(0.0, ge=0, le=0.4, description="It climbs this much in a third of its length.")

    def heights_m(self, along_m: Floats, aside_m: Floats) -> Floats:
        """Above the sidewalk, from the middle. It meets the sidewalk all round."""
        length_m, width_m = self.size_m
        wave = math.tau / self.wavelength_m
        amplitude_m = math.tan(math.radians(self.pitch_deg)) * _HALF_WHEELBASE_M / math.sin(wave * _HALF_WHEELBASE_M)
        from_end_m, from_side_m = length_m / 2 - np.abs(along_m), width_m / 2 - np.abs(aside_m)
        # The crests lie askew, so that the robot rolls too.
        waves_m = amplitude_m * (1 + np.sin(wave * (along_m + 0.3 * aside_m))) * np.clip(from_end_m / _VERGE_M, 0, 1)
        hill_m = self.rise_m * np.clip(3 * from_end_m / length_m, 0, 1)
        return (waves_m + hill_m) * np.clip(from_side_m / _VERGE_M, 0, 1)


class Grip(Document):
    """What the base really does, as shares of `robot.max_accel_mps2`."""

    braking: float = Field(1.0, ge=0.05, le=2)
    acceleration: float = Field(1.0, ge=0.05, le=2)
