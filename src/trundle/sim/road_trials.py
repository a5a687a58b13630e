"""Runs one draw of a family of crossings through the whole stack, and says what was wrong."""

from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from trundle.mission.status import Phase
from trundle.settings import Settings
from trundle.sim.delivery import drive, make_stack, verdict
from trundle.sim.generate import generate_district
from trundle.sim.road_families import ROAD_FAMILIES, draw_crossing
from trundle.sim.robots_map import robots_map
from trundle.sim.scenario import Scenario
from trundle.sim.world import World

MOST_ROAD_S = 20.0
_BACK_FOR_S = 2.0


def cross(scenario: Scenario, until_back: bool = False) -> dict[str, Any]:
    """The referee's verdict, with its `incidents`, and how the robot waited and crossed."""
    settings, district = Settings(), generate_district(scenario.district)
    world, waits, entered_s = World(district, scenario, settings.robot), Counter[str](), None
    stood_on_road_s = on_red_s = 0.0
    with (
        TemporaryDirectory() as scratch,
        make_stack(robots_map(scenario, district, Path(scratch)), scenario, settings) as stack,
    ):
        for cycle in drive(world, stack, scenario):
            waits[cycle.reason] += cycle.status.phase is Phase.WAITING
            if world.referee.on_road_for_s:
                entered_s = entered_s or round(world.time_s, 1)
                stood_on_road_s += 0.1 * bool(world.referee.stood_s)
                on_red_s += 0.1 * bool((signal := world.signal()) and not signal[0])
            elif until_back and entered_s and world.referee.stood_s > _BACK_FOR_S:
                break
        outcome = verdict(world, stack, scenario)
    return outcome | {
        "incidents": [f"{each.kind}: {each.what} at {each.time_s:.1f} s" for each in world.referee.incidents],
        "duration_s": round(world.time_s, 1),
        "waited_s": round(waits.total() / 10, 1),
        "waited_for": waits.most_common(1)[0][0],
        "entered_s": entered_s,
        "stood_on_road_s": round(stood_on_road_s, 1),
        "on_red_s": round(on_red_s, 1),
        "ended_on_road": bool(world.referee.on_road_for_s),
    }


def run_road_trial(name: str, seed: int) -> dict[str, Any]:
    """With a list of what was `wrong`. Any contact is, whoever's fault it was."""
    family, scenario = ROAD_FAMILIES[name], draw_crossing(name, seed)
    run, rules = cross(scenario, until_back=not family.way_left), scenario.crossings
    fresh_s = rules.signal.cycle_s - rules.signal.offset_s if rules.signal else rules.permitted_from_s
    checks = (
        (family.way_left and not run["delivered"], "not delivered"),
        (run["longest_road_s"] >= MOST_ROAD_S, f"{run['longest_road_s']} s on the road"),
        (run["ended_on_road"], "ended on the road"),
        (family.stays_off and run["entered_s"], "entered the road"),
        (run["entered_s"] and run["entered_s"] < fresh_s, "did not wait for permission, or a fresh green"),
        (run["on_red_s"], "was on the road on red"),
        (rules.rails and run["stood_on_road_s"], "stood on the rails"),
    )
    return run | {"wrong": run["incidents"] + [text for failed, text in checks if failed]}
