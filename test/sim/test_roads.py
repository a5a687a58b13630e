"""One seed of each family of crossings through the whole stack, and the traffic itself. Benchmarks run many."""

import sys

import numpy as np
import pytest
import shapely

from trundle.errors import InputError
from trundle.geometry.plane import compose
from trundle.geometry.poses import from_xyz_rpy
from trundle.settings import RobotSettings
from trundle.sim.generate import generate_district
from trundle.sim.puppets import Puppets
from trundle.sim.road_families import ROAD_FAMILIES, draw_crossing
from trundle.sim.road_trials import cross, run_road_trial
from trundle.sim.scenario import load_scenario
from trundle.sim.world import World


def world_of(scenario):
    return World(generate_district(scenario.district), scenario, RobotSettings())


@pytest.mark.parametrize(("seed", "name"), list(enumerate(ROAD_FAMILIES)))
def test_the_robot_does_what_is_right(seed, name):
    assert run_road_trial(name, seed % 2)["wrong"] == []


@pytest.mark.parametrize("name", ["turning_car", "far_ramp_bins", "far_ramp_people", "far_ramp_fills", "wheelchair"])
def test_a_robot_that_drives_blindly_over_comes_to_grief(name):
    scenario = draw_crossing(name, 0)
    world = world_of(scenario.model_copy(update={"lidar": scenario.lidar.model_copy(update={"beams": 4})}))
    while world.time_s < 10 and not world.referee.incidents:
        world.command(1.7, 0.0)
        list(world.sweep())
    assert [each.kind for each in world.referee.incidents] == ["contact"]


def test_the_referee_sees_a_start_on_red():
    scenario = draw_crossing("stale_green", 0)
    plan = scenario.crossings.signal.model_copy(update={"offset_s": 20.0})
    rules = scenario.crossings.model_copy(update={"signal": plan})
    world = world_of(scenario.model_copy(update={"crossings": rules, "traffic": 0}))
    while world.time_s < 3:
        world.command(1.7, 0.0)
        list(world.sweep())
    assert [each.kind for each in world.referee.incidents] == ["against_signal"]


def test_it_crosses_on_sumos_green_with_no_operator():
    scenario = load_scenario("sumo")
    start = (-9.0, -6.0, 0.0)
    run = cross(scenario.model_copy(update={"start": start, "hint": start, "goal": (9.0, -6.0), "people": 0}))
    assert (run["delivered"], run["incidents"], run["on_red_s"]) == (1, [], 0)


def test_sumo_brings_cars_bicycles_people_and_both_phases_and_keeps_them_out_of_the_houses():
    world, kinds, phases = world_of(load_scenario("sumo").model_copy(update={"traffic": 400})), set(), set()
    houses = shapely.union_all([solid.outline for solid in world.solids if solid.name == "building"])
    for step in range(1500):
        bodies = world.move_traffic(world.base.pose, 0.0, step / 10)
        kinds |= {each.kind for each in bodies}
        phases.add(world.signal()[0])
        assert not any(shapely.contains_xy(houses, *each.pose[:2]) for each in bodies)
    assert (kinds, phases) == ({"car", "bicycle", "person"}, {True, False})


def test_without_the_extra_it_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "libsumo", None)
    with pytest.raises(InputError, match=r"trundle\[sumo\]"):
        world_of(load_scenario("sumo"))


def test_gazebos_models_show_only_where_there_are_vehicles_and_show_all_that_are_near():
    scenario = draw_crossing("busy_junction", 0)
    world, puppets = world_of(scenario), Puppets(scenario)
    places, robot, near_count = dict.fromkeys(puppets.models, ((0.0, 0.0, 0.0), puppets.under_m)), world.base.pose, 0
    for step in range(300):
        bodies = world.move_traffic(robot, 0.0, step / 10)
        poses = {name: from_xyz_rpy(x, y, z, yaw=yaw) for name, ((x, y, yaw), z) in places.items()}
        twists, shown = puppets.follow(bodies, poses, robot)
        for name, (vx, vy, vz, yaw_rate) in twists.items():
            places[name] = compose(places[name][0], (vx / 10, vy / 10, yaw_rate / 10)), places[name][1] + vz / 10
        for some, others in ((shown, bodies), (bodies, shown))[: 1 + (step > 15)]:
            for body in (each for each in some if np.hypot(*np.subtract(each.pose[:2], robot[:2])) < 30):
                assert min(np.hypot(*np.subtract(body.pose[:2], each.pose[:2])) for each in others) < 2.0
                near_count += 1
    assert near_count > 100
