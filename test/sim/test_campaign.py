import json

import pytest

from trundle.settings import Settings
from trundle.sim import campaign
from trundle.sim.generate import generate_district, random_scenario
from trundle.sim.world import World


def test_an_interrupted_campaign_resumes_and_sums_its_deliveries(tmp_path):
    def interrupted(items, label, total):
        yield from items
        if label == "Delivering":
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        campaign.run_campaign(1, 5, Settings(), tmp_path / "run", interrupted)
    (first,) = tmp_path.glob(".run.resume-*/0001/summary.json")
    finished = first.read_text()
    summary = campaign.run_campaign(2, 5, Settings(), tmp_path / "run")
    runs = [path.read_text() for path in sorted(tmp_path.glob("run/deliveries/*/summary.json"))]
    assert runs[0] == finished, "timings would differ had it run again"
    assert (summary["deliveries"], summary["delivered"], summary["at_fault_collisions"], summary["left_walkable"]) == (
        2,
        2,
        0,
        0,
    )
    assert summary["falls"] == 0
    for key in ("distance_m", "near_misses", "interventions", "confirmations", "road_s"):
        assert summary[key] == pytest.approx(sum(json.loads(run)[key] for run in runs))
    assert [path.name for path in tmp_path.iterdir()] == ["run"]


def test_generated_deliveries_hold_every_kind_of_hazard():
    scenarios = [random_scenario(5, index) for index in range(16)]
    assert scenarios[0] == random_scenario(5, 0)
    district = generate_district(scenarios[0].district)
    worlds = [World(district, scenario, Settings().robot) for scenario in scenarios]
    kinds = {actor.body.kind for world in worlds for actor in world.actors}
    assert kinds == {"person", "child", "dog", "bicycle", "car", "door", "plant"}
    walkers = {(walker.kind, walker.heedless) for world in worlds for walker in world.walkers}
    assert walkers == {(kind, heedless) for kind in ("person", "child", "dog") for heedless in (False, True)}

    def every(key):
        return [each for scenario in scenarios for each in getattr(scenario, key)]

    assert {hole.steps > 1 for hole in every("holes")} == {False, True}
    assert {puddle.mirrored > 0 for puddle in every("puddles")} == {False, True}
    assert {paving.rise_m > 0 for paving in every("paving")} == {False, True}
    assert {(each.glass, each.bottom_m > 0) for each in every("obstacles")} == {(0, 0), (1, 0), (0, 1)}
    assert every("passages")
    assert {scenario.grip.braking < 1 for scenario in scenarios} == {False, True}
    alone = [scenario for scenario in scenarios if scenario.near_field is None]
    assert 0 < len(alone) < 8
    assert not [each for scenario in alone for each in scenario.obstacles if each.glass]
