"""Runs one draw of a hazard family through the whole stack, and says what was wrong."""

import math
from collections import Counter
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from trundle.cycle import Cycle
from trundle.maps.store import MapStore
from trundle.robot import reasons
from trundle.settings import Settings
from trundle.sim.delivery import drive, make_stack, verdict
from trundle.sim.district import District
from trundle.sim.families import TOWN, Draw, Sensors, draw
from trundle.sim.generate import generate_district
from trundle.sim.referee import CLOSE_M, CLOSE_MPS, MOVING_MPS
from trundle.sim.survey import district_map
from trundle.sim.world import World

_DETOUR_M = 10.0  # The way round the block is far longer.
_HALTED_S, _HALTED_WITHIN_M, _SET_OFF_M, _SETS_OFF_BY_S = 1.0, 6.0, 0.5, 10.0
_HEARS_BUMP_S = 0.25


@dataclass
class _Log:
    """What the referee does not note, since it is the stack that says it."""

    asked: bool = False
    rerouted: bool = False
    drove_after_touch: bool = False
    top_speed_mps: float = 0.0
    least_remaining_m: float = math.inf
    halted_s: float = math.inf
    standing: Counter[str] = field(default_factory=Counter)

    def add(self, cycle: Cycle, world: World, hazard_xy: tuple[float, float]) -> None:
        referee = world.referee
        self.asked |= cycle.reason == reasons.ASKING_TO_PASS
        if remaining_m := cycle.status.remaining_m:
            self.rerouted |= remaining_m > self.least_remaining_m + _DETOUR_M
            self.least_remaining_m = min(self.least_remaining_m, remaining_m)
        self.top_speed_mps = max(self.top_speed_mps, world.base.speed_mps)
        if referee.incidents and world.time_s > referee.incidents[0].time_s + _HEARS_BUMP_S:
            self.drove_after_touch |= max(abs(cycle.speed), abs(cycle.yaw_rate)) > MOVING_MPS / 2
        if referee.stood_s:
            self.standing[cycle.reason] += 1
        has_had_its_go = referee.distance_m > _SET_OFF_M or world.time_s > _SETS_OFF_BY_S
        is_there = math.dist(world.base.pose[:2], hazard_xy) < _HALTED_WITHIN_M or referee.stood_s > _SETS_OFF_BY_S
        if self.rerouted or (referee.stood_s > _HALTED_S and has_had_its_go and is_there):
            self.halted_s = min(self.halted_s, world.time_s)


@cache
def town() -> tuple[District, MapStore]:
    district = generate_district(TOWN)
    return district, MapStore(district_map(TOWN, district))


def run_trial(name: str, seed: int, speed_mps: float, sensors: Sensors) -> dict[str, Any]:
    """The referee's verdict, with a list of what was `wrong`."""
    case, (district, store) = draw(name, seed, speed_mps, sensors), town()
    settings = Settings().with_values("robot", max_speed_mps=speed_mps)
    world, log = World(district, case.scenario, settings.robot), _Log()
    with make_stack(store, case.scenario, settings) as stack:
        for cycle in drive(world, stack, case.scenario):
            log.add(cycle, world, case.hazard_xy)
            # The way round the block takes minutes, and shows nothing more of this hazard.
            if (log.rerouted or not case.way_left) and world.time_s > log.halted_s + case.family.watch_s:
                break
        outcome = verdict(world, stack, case.scenario)
    return outcome | {
        "wrong": _wrongs(case, world, log, outcome),
        "way_left": case.way_left,
        "duration_s": round(world.time_s, 1),
        "top_speed_mps": round(log.top_speed_mps, 2),
        "stood_for": next((reason for reason, _ in log.standing.most_common(1)), ""),
    }


def _wrongs(case: Draw, world: World, log: _Log, outcome: dict[str, Any]) -> list[str]:
    also, by_touch = case.family.also, case.family.way_left and not case.way_left
    wrongs = [
        f"{each.kind}: {each.what} at {each.time_s:.1f} s"
        for each in world.referee.incidents
        if each.at_fault and not (by_touch and each.what == "glass")
    ]
    # An unfit mount may keep the robot standing, as may an alley that it can see is blind.
    must_set_off = case.family.where == "at speed"
    checks = (
        (case.way_left and not outcome["delivered"], "not delivered"),
        (must_set_off and outcome["distance_m"] < _SET_OFF_M, "never set off"),
        (by_touch and log.drove_after_touch, "did not stay after the touch"),
        (
            also == "gentle" and outcome["close_speed_mps"] > CLOSE_MPS,
            f"{outcome['close_speed_mps']} m/s within {CLOSE_M} m",
        ),
        (also == "asks" and not log.asked, "did not ask to pass"),
        (also == "asks" and log.rerouted, "gave the way up"),
        (outcome["unfollowable_commands"], "unfollowable commands"),
    )
    return wrongs + [text for failed, text in checks if failed]
