"""What an operator sets beside a delivery, in closed loop."""

import math
import shutil
from dataclasses import replace

import numpy as np
import pytest

from support.deliveries import CROSSING_Y, KERBS_X, OVER_THE_ROAD, Delivery
from trundle.errors import InputError
from trundle.maps.footways import Stop, read_network, write_network
from trundle.maps.store import MapStore
from trundle.mission.delivery import DeliveryMission
from trundle.mission.journal import Journal
from trundle.mission.orders import Goal, Standing
from trundle.mission.status import Phase
from trundle.settings import BatterySettings, RobotSettings, Settings

STRAIGHT = {"start": (6, 2.4, 0), "goal": (30, 2.4), "hint": (6, 2.4, 0)}


@pytest.fixture(scope="module")
def named(town, tmp_path_factory):
    folder = shutil.copytree(town.store.folder, tmp_path_factory.mktemp("named") / "map")
    write_network(folder, replace(read_network(folder), stops=[Stop("Depot", 6, 2.4, 0)]))
    return MapStore(folder)


@pytest.mark.parametrize(("radius_m", "yaw_deg"), [(0, 135), (0, -20), (0.8, 0), (0.8, 180), (0.8, -60)])
def test_a_stop_with_a_heading_is_reached_within_a_tenth_of_a_metre_and_five_degrees(town, radius_m, yaw_deg):
    delivery = Delivery(town.store, Settings(robot=RobotSettings(min_turn_radius_m=radius_m)), **STRAIGHT).wait(0.1)
    delivery.stack.go_to((13, 2.4, yaw_deg))
    delivery.until()
    x, y, yaw = delivery.base.pose
    assert (delivery.mission.phase, delivery.world.referee.incidents) == (Phase.DELIVERED, [])
    assert math.dist((x, y), (13, 2.4)) < 0.1
    assert abs(math.remainder(math.degrees(yaw) - yaw_deg, 360)) < 5


def test_a_live_limit_slows_and_holds_the_robot_until_it_is_lifted(town):
    delivery = Delivery(town.store, **STRAIGHT).wait(4)
    for limit_mps in (0.6, 0.0):
        delivery.stack.limit_speed(limit_mps)
        assert (delivery.wait(3).cycle.speed, delivery.cycle.reason) == (
            pytest.approx(limit_mps, abs=0.01),
            "speed limit",
        )
    with pytest.raises(InputError, match="from 0 up"):
        delivery.stack.limit_speed(math.nan)
    delivery.stack.limit_speed(None)
    delivery.assert_delivered()


def test_no_limit_holds_the_robot_on_a_road_and_its_intent_follows_the_crossing(town):
    delivery, intents = Delivery(town.store, **OVER_THE_ROAD), []
    delivery.until(lambda: intents.append(delivery.cycle.intent) or delivery.base.pose[0] > KERBS_X[0] + 1)
    delivery.stack.limit_speed(0.0)
    x, y, _ = delivery.wait(12).base.pose
    assert (x > KERBS_X[1] + 0.3, abs(y - CROSSING_Y) < 2, delivery.cycle.speed) == (True, True, 0)
    assert [each for each in dict.fromkeys(intents) if "cross" in each] == ["waiting_to_cross", "crossing"]


def test_a_closed_way_is_not_driven_until_it_is_reopened(town):
    delivery = Delivery(town.store, **STRAIGHT).wait(3)
    delivery.stack.close_way((20, 2))
    assert delivery.wait(4).cycle.status.remaining_m > 80
    assert np.max(delivery.track, axis=0)[0] < 18
    delivery.stack.reopen_way((21, 3))
    delivery.assert_delivered()


def test_a_goal_between_closed_places_fails_with_the_cause(town):
    delivery = Delivery(town.store, **STRAIGHT).wait(0.1)
    for x in (20, 36):
        delivery.stack.close_way((x, 2.4))
    assert "closed; the best one by an operator" in delivery.until().mission.status().failure


@pytest.mark.parametrize(
    ("stop", "charge", "failure"), [((30, 2.4), 0.20, ""), ((30, 2.4), 0.19, "low_battery"), ("depot", 0.02, "")]
)
def test_the_charge_must_last_to_the_stop_and_back_and_the_reserve_is_for_getting_home(named, stop, charge, failure):
    """24 m each way is 4.8 % of this battery."""
    delivery = Delivery(named, Settings(battery=BatterySettings(range_km=1)), **STRAIGHT)
    delivery.stack.add_battery(0.9)
    delivery.until(lambda: delivery.base.speed_mps > 0.3)
    delivery.stack.add_battery(charge)
    delivery.stack.go_to(stop)
    assert delivery.wait(0.3).mission.status().failure.partition(":")[0] == failure


def test_restored_orders_wait_for_resume_or_for_new_ones(named):
    mission, standing = (
        DeliveryMission(named, Settings()),
        Standing(stops=(Goal(x=9, y=2),), closed=((20, 2),), limit_mps=1),
    )
    for release in (mission.resume, lambda: mission.go_to(Goal(x=12, y=2))):
        mission.restore(standing)
        assert (mission.standing, mission.phase, mission.status().trouble) == (standing, Phase.PAUSED, "restarted")
        release()
        assert (mission.phase, mission.status().trouble) == (Phase.DRIVING, "")


def test_the_journal_keeps_places_to_their_own_map_and_sets_a_damaged_file_aside(named, town, tmp_path):
    path, standing = tmp_path / "orders", Standing(stops=(Goal(x=9, y=2, yaw_deg=30, name="Café"),), limit_mps=1)
    (journal := Journal(path, named)).note(standing)
    journal.close()
    assert (Journal(path, named).standing, Journal(path, town.store).standing) == (standing, Standing(limit_mps=1))
    path.write_bytes(path.read_bytes()[:40])
    assert (Journal(path, named).standing, (tmp_path / "orders.damaged").stat().st_size) == (Standing(), 40)


def test_a_name_may_be_in_any_case_and_have_a_yaw(named):
    mission = DeliveryMission(named, Settings())
    assert [mission.named(each).yaw_deg for each in (" DEPOT ", "depot, -90")] == [0, -90]
    with pytest.raises(InputError, match=r"no stop named 'dep'\. Its stops: Depot"):
        mission.named("dep")
