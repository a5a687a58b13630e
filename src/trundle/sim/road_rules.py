"""A scenario's keys for its drivers and its crossings."""

import math
from typing import Literal, TypeAlias

from pydantic import Field

from trundle.arrays import Floats
from trundle.files.documents import Document
from trundle.maps.footways import Needs

Manner: TypeAlias = Literal["attentive", "heedless", "gives_way"]
_AMBER_S, _ALL_RED_S = 6.0, 2.0


class Drivers(Document):
    turning_share: float = Field(0.0, ge=0, le=1, description="Those who turn off at a junction, at 18 km/h.")
    giving_way_share: float = Field(0.0, ge=0, le=1, description="Those who stop for a robot that waits, for a while.")
    heedless_share: float = Field(0.0, ge=0, le=1, description="Those who never brake for it.")

    def model_post_init(self, _: object) -> None:
        if self.giving_way_share + self.heedless_share > 1:
            raise ValueError("giving_way_share and heedless_share should add up to 1 at most")


class ScriptedVehicle(Document):
    """It appears at the start of its path, at speed."""

    path: tuple[tuple[float, float], ...] = Field(min_length=2, max_length=1000)
    kind: Literal["car", "van", "bicycle"] = "car"
    speed_mps: float = Field(8.0, gt=0, le=30)
    driver: Manner = "heedless"
    patience_s: float = Field(10.0, ge=0, description="How long one who gives way waits.")
    at_s: float = Field(0.0, ge=0, description="It appears no sooner than this,")
    robot_near: tuple[float, float, float] | None = Field(None, description="and once the robot is at x, y, radius.")

    def is_due(self, time_s: float, robot_xy: Floats) -> bool:
        return time_s >= self.at_s and (
            not self.robot_near or math.dist(self.robot_near[:2], robot_xy) < self.robot_near[2]
        )


class SignalPlan(Document):
    """The same at every crossing."""

    cycle_s: float = Field(60.0, ge=15, le=300)
    walk_s: float = Field(15.0, ge=1, le=200)
    offset_s: float = Field(
        0.0, ge=0, description="How far into the cycle it is at switch-on. A cycle begins with walk."
    )
    counts_down: bool = Field(True, description="The robot is told the time left.")

    def model_post_init(self, _: object) -> None:
        if self.walk_s + _AMBER_S + _ALL_RED_S >= self.cycle_s:
            raise ValueError(f"cycle_s should be over {_AMBER_S + _ALL_RED_S:.0f} s longer than walk_s")

    def at(self, time_s: float) -> tuple[bool, float]:
        left_s = self.walk_s - (time_s + self.offset_s) % self.cycle_s
        return left_s > 0.0, left_s if self.counts_down and left_s > 0.0 else math.nan

    def stops_traffic(self, time_s: float) -> bool:
        return (time_s + self.offset_s + _AMBER_S) % self.cycle_s < _AMBER_S + self.walk_s + _ALL_RED_S


class CrossingRules(Document):
    needs: Needs | None = Field(None, description="As the robot's map has it, for every crossing.")
    rails: bool = Field(False, description="The map has rails on every road.")
    roads_known: bool = Field(True, description="Otherwise the map has only footways, as one that was taught.")
    signal: SignalPlan | None = None
    permitted_from_s: float = Field(0.0, ge=0, description="The operator permits no crossing before this.")
