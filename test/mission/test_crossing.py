"""The parts of a crossing, each alone. `test/sim/test_roads.py` drives them together."""

import math
from dataclasses import replace

import numpy as np
import pytest

from trundle.maps.footways import CROSSING, Network, Road
from trundle.mission.gaps import Gaps, Move
from trundle.mission.lane_watch import LaneWatch, hidden_among, sight_needed_m
from trundle.mission.permission import Permission, Signal
from trundle.mission.ramps import is_on_wheels
from trundle.mission.route import Mission
from trundle.mission.site import site_of
from trundle.mission.sites import Sites
from trundle.mission.traffic import Threat, Traffic
from trundle.perception.track import Track
from trundle.robot import reasons
from trundle.robot.chassis import Robot
from trundle.settings import RobotSettings

ROBOT, LIMIT_MPS = Robot.of(RobotSettings()), 50 / 3.6


def mission(*points, kind=CROSSING):
    return Mission(kind, np.array(points, float), np.full(len(points) - 1, 3.0))


def road(*points, width_m=10.0, **rest):
    return Road(np.array(points, float), width_m, **rest)


MAIN = road((5, -100), (5, 100))
SITE = site_of(mission((-1, 0), (11, 0)), [MAIN], [])
"""The map's x is across this road, and its y along."""


@pytest.mark.parametrize("known", ["road", "kerbs"])
def test_a_skewed_crossing_knows_its_roads_direction_and_width(known):
    kerbs = [np.array([[x, -20.0], [x, 20.0]]) for x in (0, 10)]
    line = mission((-1, -0.5), (11, 5.5))
    site = site_of(line, [MAIN], []) if known == "road" else site_of(line, [], kerbs)
    (near, _), (far, along) = site.to_road(np.array([[3.0, 0.0], [3.0, 50.0]]))
    assert (far - near, along) == pytest.approx((0, 47.5), abs=0.01)
    assert site.width_m == pytest.approx(10, abs=0.25)
    assert not site.is_guessed
    assert site_of(line, [], []).is_guessed


def test_a_site_follows_a_bend_and_knows_side_roads_ends_and_one_way_traffic():
    roads = [road((5, 30), (5, -20), oneway=True), road((5, -20), (25, -70)), road((-50, 30), (5, 30), (60, 30))]
    site = site_of(mission((-1, 0), (11, 0)), roads, [])
    assert site.to_road(np.array([[17.0, -50.0]]))[0] == pytest.approx((5, -52.3), abs=0.3)
    assert (site.flow, site.mouths_m, site.ends_m) == (-1, (30,), (-math.inf, pytest.approx(30)))
    assert site_of(mission((-1, 0), (11, 0)), [road((5, -10), (5, 10))], []).ends_m == (-math.inf, math.inf)


@pytest.mark.parametrize(("island_m", "crossings"), [(0.9, 1), (3.0, 2)])
def test_an_island_is_waited_on_only_if_the_robot_fits(island_m, crossings):
    roads = [road((x, -90), (x, 90), width_m=4.0) for x in (2, 6 + island_m)]
    first, second = mission((-1, 0), (4, 0)), mission((4 + island_m, 0), (9 + island_m, 0))
    route = [first, mission((4, 0), (4 + island_m, 0), kind="sidewalk"), second]
    assert len(Sites(Network(roads=roads), ROBOT.shape).along(route)[1]) == crossings


def heard(permission, *phases):
    """Each is seconds, whether it shows walk, and the time left at its start. Returns the time at the end."""
    t = 0.0
    for for_s, walk, left_s in phases:
        for k in range(round(2 * for_s)):
            permission.hear(Signal(round((t := t + 0.5) * 1e9), walk, left_s - k / 2))
    return t


RED = (3, False, math.nan)


@pytest.mark.parametrize(
    ("phases", "refusal"),
    [
        ([], reasons.NO_SIGNAL),
        ([RED], reasons.NOT_GREEN),
        ([(2, True, 30)], reasons.NOT_GREEN),
        ([RED, (2, True, 30)], ""),
        ([RED, (20, True, 30)], ""),
        ([RED, (25, True, 30)], reasons.NOT_GREEN),
        ([RED, (5, True, 20), RED, (2, True, 20)], ""),
        ([RED, (5, True, 20), RED, (4.5, True, 20)], reasons.NOT_GREEN),
        ([RED, (2, True, math.nan)], ""),
        ([RED, (8, True, math.nan)], reasons.NOT_GREEN),
    ],
)
def test_a_green_must_be_seen_to_begin_and_last_long_enough(phases, refusal):
    permission = Permission(replace(SITE, needs="signal"), True)
    t = heard(permission, *phases)
    assert permission.refusal(t, 9.0, False) == refusal
    assert permission.refusal(t + 2, 9.0, False) == reasons.NO_SIGNAL


@pytest.mark.parametrize("order", [1, -1])
def test_of_two_signals_at_a_corner_only_its_own_is_obeyed(order):
    def refusal(*own):
        permission = Permission(replace(SITE, needs="signal"), True)
        for t, walk in enumerate(own):
            for shown, place in ((walk, (5.0, 0.0)), (not walk, (-1.0, 2.5)))[::order]:
                permission.hear(Signal(t * 10**9, shown, 30.0, place))
        return permission.refusal(len(own) - 1, 9.0, False)

    assert (refusal(False, True), refusal(True, False), refusal(True, True)) == ("", *[reasons.NOT_GREEN] * 2)


def test_another_crossings_signal_is_not_obeyed():
    permission = Permission(replace(SITE, needs="signal"), True)
    for t, walk in ((1, False), (2, True)):
        permission.hear(Signal(t * 10**9, walk, 30.0, (16.0, 8.0)))
    assert permission.refusal(2.0, 9.0, False) == reasons.NO_SIGNAL


@pytest.mark.parametrize(
    ("site", "waits", "lets"),
    [
        ({}, True, ["bool", "operator"]),
        ({}, False, ["nobody", "green", "bool", "operator"]),
        ({"signal": True}, False, ["green", "bool", "operator"]),
        ({"needs": "gap"}, True, ["nobody", "green", "bool", "operator"]),
        ({"needs": "operator"}, False, ["bool", "operator"]),
        ({"needs": "gap", "rails": True}, False, ["operator"]),
    ],
)
def test_who_lets_the_robot_cross(site, waits, lets):
    tried = {who: Permission(replace(SITE, **site), waits) for who in ("nobody", "green", "bool", "operator", "on red")}
    t = heard(tried["green"], RED, (1, True, 30))
    heard(tried["on red"], (t, False, math.nan))
    tried["bool"].bool_until_s = tried["operator"].operator_until_s = tried["on red"].operator_until_s = 9.0
    assert [who for who, each in tried.items() if not each.refusal(t, 9.0, False)] == lets


def car(x, y, vx, vy):
    return Track(1, "car", x, y, vx, vy, 4.4, 1.8)


def threats(*tracks):
    return Traffic(SITE, 0.75, LIMIT_MPS).threats(list(tracks))


def test_a_car_threatens_its_lane_until_it_has_passed():
    (threat,) = threats(car(6.5, -45, 0, LIMIT_MPS))
    assert threat.across_m[0] < 5.6 < 7.4 < threat.across_m[1]
    assert threat.times_s[0] == pytest.approx(3.0, abs=0.1)
    assert threats(car(6.5, 6, 0, LIMIT_MPS)) == []


@pytest.mark.parametrize(("walker_until_s", "poised_until_s"), [(0.0, 2.5), (6.0, 8.4)])
def test_a_driver_who_stopped_in_a_turn_may_move_off_once_the_people_have_crossed(walker_until_s, poised_until_s):
    traffic, poised_s = Traffic(SITE, 0.75, LIMIT_MPS), []
    traffic.threats([car(-1.0, 5.0, 1.2, -0.8)], 0.0)
    for t in np.arange(1, 120) / 10:
        walkers = [Track(2, "person", 1.0 + t, 0.0, 1.0, 0.0)] * int(t < walker_until_s)
        assert traffic.threats([car(-0.5, 4.6, 0.0, 0.0), *walkers], t) == []
        poised_s += [t] * any(each.times_s[0] < 2 for each in traffic.poised(t))
    assert (poised_s[0], poised_s[-1]) == (0.1, pytest.approx(poised_until_s, abs=0.15))


def test_a_slow_car_on_the_side_road_may_turn_in_and_a_fast_one_will_not():
    turning = threats(car(-10, 12, 5, 0))
    assert any(each.across_m[0] < 3.5 < each.across_m[1] and each.times_s[0] < 4.5 for each in turning)
    assert threats(car(-10, 12, 13, 0)) == []


def test_nobody_comes_through_a_driver_who_has_stopped_but_somebody_may_come_past():
    assert threats(car(3.5, 6, 0, 0), car(3.5, 25, 0, -6)) == []
    assert len(threats(car(3.5, 6, 0, 0), car(6.5, 25, 0, -6))) == 1


@pytest.mark.parametrize(
    ("across_m", "times_s", "move"),
    [(1.5, (9.0, 10.0), "on"), (1.5, (3.0, 4.0), "holds"), (6.5, (2.0, 3.0), "on")],
)
def test_a_car_in_the_far_lane_is_waited_for_short_of_it_unless_the_robot_gets_through(across_m, times_s, move):
    gaps = Gaps(SITE, ROBOT)
    best = gaps.best([Threat((5.3, 7.7), times_s)], 1.0 + across_m, 1.7, (0.2, 12.0), Move(1), 0.1)
    assert (best.sign, "on" if best.hold_m is None else "holds") == (1, move)
    assert (best.hold_m or 0.0) < gaps.front_at_m(5.3)


def test_it_never_plans_to_stand_on_rails():
    gaps = Gaps(replace(SITE, rails=True), ROBOT)
    assert gaps.best([Threat((5.3, 7.7), (3.0, 4.0))], 2.5, 1.7, (0.2, 12.0), Move(1), 0.1).hold_m is None


def outline(from_x, to_x, from_y, to_y):
    """The side and the end of a vehicle that face the robot."""
    side, end = np.arange(from_y, to_y, 0.15 * np.sign(to_y)), np.arange(from_x, to_x, 0.15)
    return np.vstack([np.column_stack([np.full(len(side), from_x), side]), np.column_stack([end, 0 * end + from_y])])


def watched(tall_at, site=SITE):
    watch = LaneWatch(site, LIMIT_MPS)
    for t in np.arange(0.0, 9.0, 0.1):
        watch.see(t, np.array([-0.8, 0.0]), tall_at(t), site.to_road(tall_at(t)), [])
    return watch


def test_a_parked_van_hides_the_road_and_is_a_shelter_and_one_in_a_lane_is_a_driver():
    assert watched(lambda t: np.empty((0, 2))).unseen(sight_needed_m(LIMIT_MPS)) == []
    parked, waiting = watched(lambda t: outline(0.2, 2.1, 3, 8)), watched(lambda t: outline(2.6, 4.5, 3, 8))
    assert parked.unseen(sight_needed_m(LIMIT_MPS))
    assert parked.shelter_m() == pytest.approx(2.0, abs=0.15)
    assert (waiting.shelter_m(), waiting.waiting_m()) == (0.0, [pytest.approx(2.5, abs=0.5)])


def test_slow_traffic_is_no_shelter_nor_is_anything_on_a_road_with_no_room_to_park():
    assert watched(lambda t: outline(0.5, 2.3, 23 - 2.2 * t, 27.4 - 2.2 * t)).shelter_m() == 0.0
    narrow = site_of(mission((-1, 0), (7.5, 0)), [road((3.25, -100), (3.25, 100), width_m=6.5)], [])
    assert watched(lambda t: outline(0.6, 2.4, 3, 8), narrow).shelter_m() == 0.0


def test_a_shadow_is_where_plain_geometry_puts_it():
    cells = np.random.default_rng(0).uniform(-30, 30, (2000, 2))
    wall = np.column_stack([np.full(21, 5.0), np.linspace(-2, 2, 21)])
    slopes, hidden = np.abs(cells[:, 1] / cells[:, 0]), hidden_among(cells, wall)
    assert hidden[(cells[:, 0] > 5.5) & (slopes < 0.4)].all()
    assert not hidden[(cells[:, 0] < 4.9) | (slopes > 0.44)].any()


@pytest.mark.parametrize(("limit_kmh", "fastest_kmh"), [(None, 50), (30, 40), (45, 50), (70, 70)])
def test_a_roads_limit_sets_the_traffic_to_look_for(limit_kmh, fastest_kmh):
    site = site_of(mission((-1, 0), (11, 0)), [replace(MAIN, limit_kmh=limit_kmh)], [])
    assert site.fastest_mps(50.0) == pytest.approx(fastest_kmh / 3.6)


@pytest.mark.parametrize(
    ("braking_mps2", "is_green", "counts"), [(2.5, True, False), (2.5, False, True), (0.8, True, True)]
)
def test_on_green_a_driver_who_is_stopping_in_time_is_no_threat(braking_mps2, is_green, counts):
    traffic = Traffic(SITE, 0.7, LIMIT_MPS)
    for t in np.arange(8) / 10:
        car = Track(1, "car", 3.0, 24 - 9 * t + braking_mps2 * t**2 / 2, 0.0, braking_mps2 * t - 9, 4.4, 1.8)
        threats = traffic.threats([car], t, is_green)
    assert bool(threats) == counts


@pytest.mark.parametrize(
    ("size_m", "yaw_deg", "needs_ramp"),
    [
        ((0.4, 0.3, 1.7), 90, False),
        ((0.4, 0.3, 1.3), 90, False),  # A child, or someone whose head is above the beams.
        ((2.4, 0.4, 1.7), 90, False),  # People abreast.
        ((0.7, 0.2, 1.3), 90, True),
        ((1.4, 0.6, 1.7), 0, True),
    ],
)
def test_wheelchairs_and_prams_need_the_ramp_and_walkers_do_not(size_m, yaw_deg, needs_ramp):
    track = Track(1, "person", 5.0, 0.0, -1.2, 0.0, *size_m[:2], math.radians(yaw_deg), size_m[2])
    assert is_on_wheels(track) == needs_ramp


def test_a_group_on_the_crossing_is_no_vehicle():
    assert threats(Track(1, "bicycle", 5.0, -0.5, -1.7, -1.7, 2.4, 0.4)) == []
    assert threats(Track(1, "bicycle", 5.0, 9.0, 0.0, -2.4, 1.8, 0.6))


def test_neither_a_walker_nor_a_car_parked_opposite_is_a_driver_who_waits():
    assert watched(lambda t: outline(3.0, 3.4, 1.0, 1.4)).waiting_m() == []
    assert watched(lambda t: outline(7.7, 9.5, 3, 8)).waiting_m() == []


@pytest.mark.parametrize(("vx", "vy", "forbids"), [(0.0, -4.0, False), (2.5, -3.1, True)])
def test_on_green_only_those_who_turn_are_expected_to_speed_up(vx, vy, forbids):
    found = Traffic(SITE, 0.75, LIMIT_MPS).threats([car(-2.0 if vx else 3.0, 21, vx, vy)], 0.0, True)
    assert found
    assert any(each.weight == 1.0 for each in found) == forbids


@pytest.mark.parametrize(
    ("resumes", "times_s", "sign"), [(True, (9.5, 10.0), 1), (False, (9.5, 10.0), -1), (True, (1.0, 4.0), -1)]
)
def test_a_retreat_is_given_up_once_the_lane_is_free(resumes, times_s, sign):
    threat = Threat((0.5, 4.7), times_s)
    assert Gaps(SITE, ROBOT).best([threat], 1.6, -0.5, (0.2, 12.0), Move(-1), 0.1, resumes).sign == sign


def test_the_time_to_clear_the_road_outlasts_the_green():
    permission = Permission(replace(SITE, needs="signal"), True)
    heard(permission, RED, (5, True, 10), RED)
    assert permission.clear_by_s == pytest.approx(13.5)


def test_a_driver_who_was_seen_to_brake_for_the_light_is_believed_while_they_go_on_slowing():
    traffic, y, speed_mps, counted = Traffic(SITE, 0.7, LIMIT_MPS), 26.0, 9.0, []
    for k in range(16):
        speed_mps -= 0.25 if k < 7 else 0.02
        counted.append(bool(traffic.threats([car(3.0, y := y - speed_mps / 10, 0.0, -speed_mps)], k / 10, True)))
    assert counted[0]
    assert not any(counted[6:])


def test_a_step_beside_the_middle_of_a_road_is_not_its_kerb():
    kerbs = [np.array([[x, -20.0], [x, 20.0]]) for x in (4.4, 7.0)]
    site = site_of(mission((1, 0), (9, 0)), [road((5, -100), (5, 100), width_m=3.5)], kerbs)
    assert site.kerbs_m == pytest.approx((2.4, 6.0))


def test_a_car_that_is_close_by_is_a_threat_though_its_heading_swings():
    assert any(each.across_m[0] < 8.5 < each.across_m[1] for each in threats(car(8.5, 7, 3.0, -8.5)))
