"""The whole stack in closed loop, judged by the referee."""

import math
import shutil
from dataclasses import replace

import numpy as np
import pytest
import shapely

from support.deliveries import CROSSING_Y, FAR_SIGHTED, KERBS_X, OVER_THE_ROAD, Delivery
from support.worlds import TOWN
from trundle.maps.footways import Network, Zone, read_network, write_network
from trundle.maps.store import MapStore
from trundle.mission.status import Phase
from trundle.perception import tracking
from trundle.sensors.measurements import Scan
from trundle.settings import Settings
from trundle.sim.delivery import simulate
from trundle.sim.generate import generate_district
from trundle.sim.scenario import Scenario, load_scenario, shipped_scenarios
from trundle.sim.world import World


def test_it_stops_at_the_kerb_until_it_is_permitted_to_cross(town):
    run = Delivery(town.store, operator=False, **OVER_THE_ROAD).wait(0.5)
    run.mission.permit_crossing(2**62)  # Too early to count.
    run.wait(12)
    assert (run.mission.phase, run.cycle.command.reason) == (Phase.WAITING, "waiting for permission to cross")
    assert run.base.pose[0] + 0.45 < KERBS_X[0]
    run.mission.permit_crossing(run.world.now_ns + 30 * 10**9)
    run.assert_delivered()


def test_it_crosses_in_traffic_from_behind_vans(town):
    vans = [(KERBS_X[0] + 1.1, CROSSING_Y + side * 4.7, 90) for side in (1, -1)]
    run = Delivery(town.store, vans=vans, traffic=300, seed=1, time_limit_s=150, **OVER_THE_ROAD)
    run.until(lambda: run.mission.phase is Phase.CROSSING)
    assert run.base.pose[0] > KERBS_X[0] + 1.0, "it has crept forward to see"
    run.assert_delivered()


@pytest.mark.parametrize("order", ["pause", "cancel"])
def test_an_order_to_stop_waits_until_the_road_is_cleared(town, order):
    run = Delivery(town.store, operator=False, **OVER_THE_ROAD)
    run.until(lambda: run.stack.permit_crossing() or run.base.pose[0] > KERBS_X[0] + 2)
    getattr(run.stack, order)()
    run.wait(10)
    assert run.mission.phase is {"pause": Phase.PAUSED, "cancel": Phase.IDLE}[order]
    assert (run.base.speed_mps, run.base.pose[0] - 0.45 > KERBS_X[1]) == (0, True)
    if order == "pause":
        run.mission.resume()
        run.assert_delivered()


def test_lost_on_the_road_it_finishes_the_crossing_on_odometry_and_then_stops(town, monkeypatch):
    run = Delivery(town.store, **OVER_THE_ROAD)
    run.until(lambda: run.base.pose[0] > KERBS_X[0] + 2)
    add_scan = run.stack.localizer.add_scan
    with monkeypatch.context() as patch:
        patch.setattr(
            run.stack.localizer,
            "add_scan",
            lambda s, ahead_map: add_scan(Scan(s.stamp_ns, s.points_lidar[:0], None, s.T_base_lidar)),
        )
        run.wait(10)
    assert (run.cycle.estimate.state.value, run.base.speed_mps) == ("lost", 0)
    assert KERBS_X[1] + 0.45 < run.base.pose[0]
    assert math.dist(run.base.pose[:2], OVER_THE_ROAD["goal"]) > 2
    run.assert_delivered()


def test_after_a_kidnap_it_stops_finds_itself_and_delivers(town):
    Delivery(
        town.store, start=(6, 2.4, 0), goal=(20, 2.4), people=6, kidnaps=[{"at_s": 4, "to": (2.4, 14, -90)}]
    ).assert_delivered()


def test_it_stops_at_a_pickup_keeps_right_and_does_not_slow_at_tile_borders(town):
    run = Delivery(town.store, start=(2.4, 12, -90), via=[(2.4, 8)], goal=(38, 2.4), parked_share=0)
    run.until(lambda: run.mission.phase is Phase.PAUSED)
    assert math.dist(run.base.pose[:2], (2.4, 8)) < 0.3
    run.assert_delivered()
    x, y, speeds = np.array(run.track).T
    assert speeds[(x > 10) & (x < 36)].min() > 1.3
    assert np.median(y[(x > 12) & (x < 32)]) == pytest.approx(1.9, abs=0.15)


def test_a_blocked_sidewalk_is_routed_around(town):
    run = Delivery(
        town.store,
        start=(8, 2.4, 0),
        goal=(22, 2.4),
        obstacles=[{"at": (15, 3.2), "size_m": (0.4, 6.6, 1)}],
        time_limit_s=160,
    )
    run.assert_delivered()
    assert "rerouted round a blocked way" in [switch.cause for switch in run.stack.driver.switches]
    assert np.array(run.track)[:, 1].max() > 25


def test_slow_and_keep_out_zones_are_obeyed(town, tmp_path):
    folder, out = shutil.copytree(town.store.folder, tmp_path / "map"), shapely.box(19, 0, 21, 2.1)
    write_network(
        folder,
        Network(read_network(folder).ways, [Zone("slow", shapely.box(11, 0, 14, 5), 0.5), Zone("keep_out", out)]),
    )
    run = Delivery(MapStore(folder), start=(6, 2.4, 0), goal=(26, 2.4))
    run.assert_delivered()
    x, y, speeds = np.array(run.track).T
    assert speeds[(x > 10.65) & (x < 14.35)].max() <= 0.5 + 1e-6
    assert out.distance(shapely.MultiPoint(np.column_stack([x, y]))) > 0.275


@pytest.mark.parametrize("starts_within_m", [2.2, 2.8, 3.4])
def test_someone_who_steps_from_behind_a_van_is_not_driven_into(town, starts_within_m):
    van, walker = (
        {"at": (16, 0.1), "size_m": (5.4, 1.9, 2.3)},
        {"path": [(19.1, 0.4), (19.1, 3.7)], "starts_within_m": starts_within_m},
    )
    run = Delivery(
        town.store, start=(8, 2.4, 0), goal=(26, 2.4), obstacles=[van], walkers=[walker], parked_share=0
    ).until()
    assert not [incident for incident in run.world.referee.incidents if incident.at_fault]
    assert run.mission.phase is Phase.DELIVERED


@pytest.mark.parametrize("x", [10.4, 12.0])
def test_someone_who_comes_out_from_behind_the_person_ahead_is_not_driven_into(town, x):
    walkers = [{"path": [(7.6, 1.9), (40, 1.9)]}, {"path": [(2 * x - 7.6, 1.9), (x, 1.9), (x - 0.8, 2.8), (0, 2.8)]}]
    run = Delivery(town.store, start=(6, 1.9, 0), hint=(6, 1.9, 0), goal=(16, 2.4), walkers=walkers).until()
    # These walkers are blind, and may walk into a robot that has stopped for them.
    assert not [incident for incident in run.world.referee.incidents if incident.at_fault]
    assert run.mission.phase is Phase.DELIVERED


def test_someone_who_veers_in_with_no_proof_that_they_move_is_not_driven_into(town, monkeypatch):
    """As in a crowd, where no ray has passed through the place that they step into."""
    monkeypatch.setattr(tracking, "verdicts_on", lambda views, things, room: np.zeros(len(things), np.int8))
    walker = {"path": [(19, 3.1), (13.2, 3.1), (12, 1.9), (0, 1.9)]}
    run = Delivery(town.store, start=(6, 1.9, 0), hint=(6, 1.9, 0), goal=(16, 2.4), walkers=[walker]).until()
    assert not [incident for incident in run.world.referee.incidents if incident.at_fault]
    assert run.mission.phase is Phase.DELIVERED


def test_a_fast_robot_leaves_room_for_someone_who_comes_round_the_corner(town):
    run = Delivery(
        town.store,
        Settings().with_values("robot", max_speed_mps=4.1),
        start=(18, 2.4, 180),
        hint=(18, 2.4, 180),
        goal=(2.4, 9),
        walkers=[{"path": [(3.1, 12.4), (3.1, 1)]}],
        obstacles=[{"at": (5.4, 5.4), "size_m": (2.8, 2.8, 2.2)}],
        parked_share=0,
        lidar=FAR_SIGHTED,
    )
    run.assert_delivered()
    assert max(speed_mps for *_, speed_mps in run.track) > 3
    assert run.world.referee.closest_person_m > 0.8


def test_a_fast_robot_comes_off_the_road_at_walking_pace(town):
    run = Delivery(
        town.store,
        Settings().with_values("robot", max_speed_mps=4.1),
        **OVER_THE_ROAD,
        parked_share=0,
        lidar=FAR_SIGHTED,
    )
    run.assert_delivered()
    x, _, speeds_mps = np.array(run.track).T
    assert speeds_mps[(x > KERBS_X[1] + 0.5) & (x < KERBS_X[1] + 1.0)].max() < 2.2 < speeds_mps.max()


def test_a_covered_lidar_stops_the_robot(town, monkeypatch):
    run = Delivery(town.store, start=(6, 2.4, 0), goal=(30, 2.4)).wait(3)
    feed, x = run.stack.feed, run.base.pose[0]
    assert run.base.speed_mps > 1.5
    monkeypatch.setattr(
        run.stack,
        "feed",
        lambda m, now_ns: feed(
            replace(m, points_lidar=m.points_lidar[:5], times_s=m.times_s[-5:]) if isinstance(m, Scan) else m, now_ns
        ),
    )
    run.wait(2)
    assert (run.base.speed_mps, run.cycle.command.reason) == (0, "blind")
    assert run.base.pose[0] - x < 1.7 * 0.3 + 1.7**2 / 4


def test_a_delivery_succeeds_with_the_street_map_2_m_off(tmp_path):
    scenario = Scenario(district=TOWN, footway_offset_m=(1.2, -1.6), people=5, traffic=0, **OVER_THE_ROAD)
    summary = simulate("off", scenario, Settings(), tmp_path / "run")
    assert (summary["delivered"], summary["collisions"], summary["left_walkable"]) == (1, 0, 0)


@pytest.mark.parametrize("name", shipped_scenarios())
def test_shipped_scenarios_load_and_start_on_a_sidewalk(name):
    scenario = load_scenario(name)
    assert World(generate_district(scenario.district), scenario, Settings().robot).referee.incidents == []


def test_ordinary_driving_keeps_to_its_own_acceleration_and_jerk_and_hardly_weaves(town):
    run, commands = Delivery(town.store, start=(6, 2.4, 0), goal=(30, 2.4), obstacles=[{"at": (18, 1.9)}]), []
    run.until(lambda: commands.append((run.cycle.speed, run.cycle.yaw_rate)))
    run.assert_delivered()
    speeds, yaw_rates = np.array(commands).T
    assert np.mean(np.abs(np.diff(speeds)) > 0.12 + 1e-3) < 0.03
    assert np.mean(np.abs(np.diff(speeds, 2)) > 0.03 + 1e-3) < 0.06
    assert np.count_nonzero(np.diff(np.sign(yaw_rates[yaw_rates != 0]))) < 12
