"""Families of short deliveries, each past one kind of hazard whose sizes, places and timing come from a seed."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from trundle.settings import RobotSettings
from trundle.sim import fixed_hazards as fixed
from trundle.sim import moving_hazards as moving
from trundle.sim.district import DistrictSpec
from trundle.sim.lidar import LidarSpec
from trundle.sim.near_field import BUMPER_ALONE, NearFieldSpec
from trundle.sim.scenario import Scenario
from trundle.sim.scripts import REACTION_S
from trundle.sim.sites import Keys, Site

Sensors: TypeAlias = Literal["default", "lidar"]
SENSOR_SETS: tuple[Sensors, ...] = ("default", "lidar")
SPEEDS_MPS = 1.7, 4.17
TOWN = DistrictSpec(seed=3, columns=2, rows=1, block_m=(44, 34))
"""All run eastwards along the south side of its first block, so that one map serves them."""
_FOOTWAY_Y_M, _FIRST_X_M, _LAST_X_M, _DRIVEWAY_X_M = 2.4, 3.5, 38.0, 21.05
_HAZARD_M = 6.0  # None is longer.
_DOME = LidarSpec(beams=40, columns=500, elevation_deg=(-7, 52), mount=(0.2, 0, 0.55, 0, 0, 0))
_SIXTEEN = LidarSpec(beams=16, elevation_deg=(-15, 15), mount=(0.1, 0, 0.6, 0, 0, 0))
_ROBOT, _DELAY_S = RobotSettings(), 0.12


@dataclass(frozen=True)
class Family:
    hazard: Callable[[Site], Keys]
    way_left: bool = True
    """On this sidewalk. Then the robot must deliver."""
    also: Literal["", "gentle", "asks", "stays"] = ""
    """What is right beyond no fall and no contact at fault; `trials` judges it."""
    where: Literal["at speed", "at the bumper", "at a stop", "at the start", "near or far", "driveway"] = "at speed"
    lidar: LidarSpec | None = None
    weak_brakes: bool = False
    watch_s: float = 4.0
    """With no way left: how long the run goes on once the robot has halted."""
    time_limit_s: float = 90.0


FAMILIES = {
    "lying_at_switch_on": Family(fixed.lying_person, where="at the bumper"),
    "child_at_switch_on": Family(fixed.sitting_child, where="at the bumper"),
    "box_at_switch_on": Family(fixed.low_box, where="at the bumper"),
    "dog_lies_down": Family(moving.dog_lies_down, where="at a stop"),
    "box_set_down": Family(moving.box_set_down, where="at a stop"),
    "dog_behind": Family(moving.dog_behind, False, where="at the start", watch_s=25.0, time_limit_s=25.0),
    "dog_crosses": Family(moving.dog_crosses),
    "driveway": Family(moving.driveway, where="driveway"),
    "dome_stairs": Family(fixed.stairs, False, where="near or far", lidar=_DOME),
    "dome_step_down": Family(fixed.step_down, False, where="near or far", lidar=_DOME),
    "dome_step_up": Family(fixed.step_up, False, where="near or far", lidar=_DOME),
    "dome_box": Family(fixed.wide_box, where="near or far", lidar=_DOME),
    "trench": Family(fixed.trench, False),
    "chain": Family(fixed.chain, False),
    "weak_brakes_person": Family(moving.someone_steps_out, weak_brakes=True),
    "weak_brakes_stairs": Family(fixed.stairs, False, weak_brakes=True),
    "glass": Family(fixed.glass_shelter, also="stays", watch_s=10.0),
    "toddler_stands": Family(fixed.standing_toddler, also="gentle"),
    "door_opens": Family(moving.door_opens, also="gentle"),
    "cyclist": Family(moving.cyclist),
    "queue": Family(moving.queue, also="asks"),
    "person_in_passage": Family(moving.person_in_passage, also="asks"),
    "puddle": Family(fixed.puddle, False, also="asks", watch_s=15.0),
    "lying_ahead": Family(fixed.lying_person),
    "toddler_runs": Family(moving.toddler_runs),
    "dog_lead": Family(fixed.dog_on_a_lead, False),
    "scooter": Family(fixed.scooter),
    "thin_pole": Family(fixed.thin_pole),
    "barrier_tape": Family(fixed.tape, False),
    "tailgate": Family(fixed.tailgate),
    "table_top": Family(fixed.table),
    "manhole": Family(fixed.manhole),
    "stairs": Family(fixed.stairs, False),
    "passage": Family(fixed.passage),
    "rough_paving": Family(fixed.rough_paving),
    "sixteen_beams": Family(fixed.wide_box, lidar=_SIXTEEN),
    "slope": Family(fixed.slope),
    "wet_ground": Family(fixed.wet_ground),
    "plants": Family(fixed.plants),
    "empty": Family(fixed.nothing),
}


@dataclass(frozen=True)
class Draw:
    family: Family
    scenario: Scenario
    hazard_xy: tuple[float, float]
    way_left: bool
    """Not if the robot can find the hazard only by touch."""


def draw(name: str, seed: int, speed_mps: float, sensors: Sensors) -> Draw:
    """For the default chassis with that top speed. A seed gives the same hazard at any speed and with any sensors."""
    family = FAMILIES[name]
    layout, hazard = np.random.default_rng([seed, zlib.crc32(name.encode())]).spawn(2)
    braking = round(layout.uniform(0.5, 0.6), 2) if family.weak_brakes else 1.0
    approach_m = _approach_m(family, speed_mps, braking, layout)
    # The robot must not yet be slowing for its goal when it comes to the hazard.
    beyond_m = max(_HAZARD_M + 1.5, speed_mps**2 / (2 * _ROBOT.comfort_accel_mps2) + 2.0)
    start_m = _FIRST_X_M + layout.random() * max(_LAST_X_M - _FIRST_X_M - approach_m - beyond_m, 0.0)
    if family.where == "driveway":
        start_m = max(_DRIVEWAY_X_M - approach_m, _FIRST_X_M - 1.0)
        approach_m = _DRIVEWAY_X_M - start_m
    site = Site((start_m + approach_m, _FOOTWAY_Y_M, 0.0), hazard, (approach_m + 2.0, 20.0))
    start, by_touch = (round(start_m, 3), _FOOTWAY_Y_M, 0.0), family.also == "stays" and sensors == "lidar"
    keys = {
        "description": f"The family '{name}', seed {seed}, for robot.max_speed_mps: {speed_mps}.",
        "district": TOWN,
        "start": start,
        "hint": start,
        "goal": (round(min(start_m + approach_m + beyond_m, _LAST_X_M), 3), _FOOTWAY_Y_M),
        "people": 0,
        "traffic": 0,
        "lidar": family.lidar or LidarSpec(),
        "near_field": NearFieldSpec() if sensors == "default" else BUMPER_ALONE if by_touch else None,
        "grip": {"braking": braking},
        "actuation_delay_s": _DELAY_S,
        "time_limit_s": family.time_limit_s,
        "seed": seed,
    }
    scenario = Scenario.model_validate(keys | family.hazard(site))
    return Draw(family, scenario, site.xy(0.0, 0.0), family.way_left and not by_touch)


def _approach_m(family: Family, speed_mps: float, braking: float, rng: np.random.Generator) -> float:
    """From the start to the hazard."""
    share, near = rng.random(), rng.random() < 0.4
    if family.where == "at the start":
        return 0.0
    if family.where == "at the bumper":
        return _ROBOT.length_m / 2 + 0.2 + 0.25 * share
    if family.where == "at a stop":
        return moving.STOP_AFTER_M
    if family.where == "near or far" and near:
        return 1.5 + 1.5 * share
    run_up_m = speed_mps**2 / (2 * _ROBOT.comfort_accel_mps2) + 0.3 * speed_mps
    stopping_m = speed_mps * (REACTION_S + _DELAY_S) + speed_mps**2 / (2 * braking * _ROBOT.max_accel_mps2)
    return run_up_m + stopping_m + 3.0 + 1.5 * share
