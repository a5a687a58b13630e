"""One seed of each hazard family, through the whole stack. `benchmarks/hazards.py` runs many."""

from itertools import cycle, product

import pytest
import shapely

from benchmarks import hazards
from trundle.files.documents import load_document
from trundle.settings import RobotSettings
from trundle.sim.families import FAMILIES, SENSOR_SETS, SPEEDS_MPS, TOWN, draw
from trundle.sim.generate import generate_district
from trundle.sim.scenario import Scenario
from trundle.sim.trials import run_trial
from trundle.sim.world import World

SLOW_MPS, FAST_MPS = SPEEDS_MPS
TURNS = cycle([(SLOW_MPS, "lidar"), (FAST_MPS, "default"), (SLOW_MPS, "default"), (FAST_MPS, "lidar")])
HARDEST = {"trench": (FAST_MPS, "lidar"), "chain": (FAST_MPS, "default"), "weak_brakes_stairs": (FAST_MPS, "lidar")}
CASES = dict(zip(FAMILIES, TURNS, strict=False)) | HARDEST
HARMLESS = {"passage", "rough_paving", "slope", "wet_ground", "puddle", "plants", "empty"}


@pytest.mark.parametrize(("name", "speed_mps", "sensors"), [(name, *case) for name, case in CASES.items()])
def test_the_robot_does_what_is_right(name, speed_mps, sensors):
    assert run_trial(name, 0, speed_mps, sensors)["wrong"] == []


def test_a_seed_decides_each_draw_whatever_the_sensors():
    for name, speed_mps in product(FAMILIES, SPEEDS_MPS):
        one, alone, other = (
            draw(name, seed, speed_mps, sensors).scenario.model_dump(exclude={"near_field", "seed", "description"})
            for seed, sensors in ((1, SENSOR_SETS[0]), (1, SENSOR_SETS[1]), (2, SENSOR_SETS[0]))
        )
        assert one == alone != other


def test_a_robot_that_drives_blindly_comes_to_grief_wherever_there_is_a_hazard():
    district, unharmed = generate_district(TOWN), set()
    for name in FAMILIES:
        scenario = draw(name, 0, SLOW_MPS, "lidar").scenario
        scenario = scenario.model_copy(update={"lidar": scenario.lidar.model_copy(update={"beams": 4, "columns": 128})})
        world, waited_s = World(district, scenario, RobotSettings()), 0.0
        while world.base.pose[0] < scenario.goal[0] and not (world.referee.incidents or world.referee.near_misses):
            loading = (
                bool(scenario.via) and world.base.pose[0] > scenario.via[0][0] - 1 and waited_s < scenario.loading_s
            )
            waited_s += 0.1 * loading
            world.command(0.0 if loading else SLOW_MPS, 0.0)
            list(world.sweep())
        if not (world.referee.incidents or world.referee.near_misses):
            unharmed.add(name)
    assert unharmed == HARMLESS


def test_a_way_is_left_exactly_where_a_family_says_so():
    footway, room_m = shapely.box(0, 0.9, 42, 3.9), RobotSettings().width_m / 2 + 0.15
    for name, seed in product(FAMILIES.keys() - {"dog_lead", "dog_behind"}, range(20)):
        case = draw(name, seed, FAST_MPS, "default")
        scenario = case.scenario
        walls = [wall for passage in scenario.passages for wall in passage.walls()]
        taken = [each.solid().outline for each in (*scenario.obstacles, *walls) if each.bottom_m < 1]
        taken += [each.outline() for each in (*scenario.holes, *scenario.puddles) if getattr(each, "lost", 1) == 1]
        parts = shapely.get_parts(footway.difference(shapely.union_all(taken)).buffer(-room_m))
        through = any(part.bounds[0] < 1 and part.bounds[2] > 41 for part in parts)
        assert through == case.way_left, (name, seed)


def test_the_benchmark_resumes_and_gives_its_scenarios_as_files(tmp_path, capsys):
    out = tmp_path / "runs.jsonl"
    asked = ["--families", "empty", "--speeds", "1.7", "--sensors", "default", "--workers", "1", "--out", str(out)]
    hazards.main([*asked, "--seeds", "0"])
    out.write_text(out.read_text().replace('"wrong": []', '"wrong": ["marked"]') + '{"family": "cut sh')
    capsys.readouterr()
    assert hazards.main([*asked, "--seeds", "0-1"]) == 1
    printed = capsys.readouterr()
    assert "empty 0 1.7 default FAILED: marked" in printed.err
    assert "| empty | 1 of 2 | 2 of 2 |" in printed.out
    hazards.main(["--families", "door_opens", "--seeds", "7", "--speeds", "4.17", "--sensors", "lidar", "--yaml"])
    (tmp_path / "door.yaml").write_text(capsys.readouterr().out)
    assert load_document(tmp_path / "door.yaml", Scenario, "scenario") == draw("door_opens", 7, 4.17, "lidar").scenario
