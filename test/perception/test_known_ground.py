"""What is known to be free, what stops being so, and what the sensors beside the LiDAR add."""

import math
from dataclasses import replace

import numpy as np
import pytest
import shapely

from support.worlds import GROUND, Place, box, path
from trundle import Stack
from trundle.geometry.poses import from_xyz_rpy
from trundle.perception.coverage import Coverage
from trundle.sensors.attitude import Attitude
from trundle.sensors.measurements import Imu, Scan
from trundle.sensors.merging import merged
from trundle.settings import RobotSettings, Settings
from trundle.sim.bodies import Body
from trundle.sim.lidar import LidarSpec
from trundle.sim.scene import flat, quad

OPEN, STANDING = Place([GROUND], []), (0, 0, 0)
DOME = LidarSpec(beams=40, columns=500, elevation_deg=(-7, 52), mount=(0.2, 0, 0.55, 0, 0, 0))


def cycles(place, seconds, lidar=None, bodies=lambda t: [], vouched=True, before=None, speed_mps=0.0):
    """`before` gets the stack and the time ahead of each scan, and may give another scan in its place."""
    stack, found = Stack(None, Settings()), []
    if vouched:
        stack.confirm_clear()
    drive = place.drive(path(STANDING, (speed_mps, 0, seconds)), lidar, bodies=lambda t, pose: bodies(t - 0.1))
    for each in drive.measurements:
        if isinstance(each, Scan):
            found.append(stack.feed((before and before(stack, each.sweep_ns[1] * 1e-9, each)) or each))
        else:
            stack.feed(each)
    return found


def known_ahead_m(cycle):
    unknown = cycle.surroundings.unknown
    return unknown[(unknown[:, 0] > 0) & (np.abs(unknown[:, 1]) < 0.3), 0].min(initial=math.inf)


def marked_ahead_m(cycle):
    return cycle.obstacles[(cycle.obstacles[:, 0] > 0) & (np.abs(cycle.obstacles[:, 1]) < 0.3), 0].min(initial=math.inf)


def walking(kind, size_m, *stops):
    """Each stop is a time and a place."""
    times_s, places = [t for t, *_ in stops], np.array([xy for _, *xy in stops], float)

    def bodies(t):
        here, then = (np.array([np.interp(s, times_s, axis) for axis in places.T]) for s in (t, t + 0.1))
        velocity = (then - here) * 10
        return [Body(kind, (*here, math.atan2(velocity[1], velocity[0])), velocity, 0.0, *size_m)]

    return bodies


def test_the_blind_zone_is_unknown_until_it_is_vouched_for():
    assert known_ahead_m(cycles(OPEN, 0.5, vouched=False)[-1]) < 0.5
    assert known_ahead_m(cycles(OPEN, 8.0)[-1]) > 2.5


def test_ground_that_was_not_watched_for_long_is_unknown_again():
    stack, (scan,) = Stack(None, Settings()), OPEN.drive(path(STANDING, (0, 0, 0.1))).scans
    stack.confirm_clear()
    known_m = [known_ahead_m(stack.add_scan(t, scan.points_lidar + t * 1e-4, scan.T_base_lidar)) for t in (0, 3, 9)]
    assert (known_m[1] > 2.5, known_m[2] < 0.5) == (True, True)


@pytest.mark.parametrize("width_m", [0.6, 1.0])
def test_known_ground_ends_at_a_trench_before_any_ray_shows_a_drop(width_m):
    ground = [box(-20, -9, 6, 9, 0.0, -2), box(6 + width_m, -9, 40, 9, 0.0, -2)]
    last = cycles(Place(ground, []), 1.7, LidarSpec(), speed_mps=1.5)[-1]
    assert 5.2 < min(known_ahead_m(last), marked_ahead_m(last)) < 6.3


@pytest.mark.parametrize(("last", "is_free"), [((0.8, 0.0), False), ((0.8, -3.0), True)], ids=["stays", "comes out"])
def test_a_dog_that_goes_under_the_beams_is_there_until_it_comes_out(last, is_free):
    dog = walking("dog", (0.5, 0.2, 0.25), (0, 0.8, 3.0), (3, 0.8, 0.0), (6, *last))
    seen = cycles(OPEN, 7.0, LidarSpec(), dog)
    assert [(each.height_m < 0.35, round(each.vy)) for each in seen[15].tracks] == [(True, -1)]
    assert known_ahead_m(seen[30]) < 1.0
    assert (min(known_ahead_m(seen[-1]), marked_ahead_m(seen[-1])) > 2.5) == is_free


@pytest.mark.parametrize(("pause_s", "is_free"), [(0.01, True), (1.5, False)], ids=["walks by", "lingers"])
def test_only_someone_who_lingers_may_have_put_something_down(pause_s, is_free):
    person = walking("person", (0.5, 0.5, 1.7), (0, 1, 3), (2.3, 1, 0), (2.3 + pause_s, 1, 0), (4.6 + pause_s, 1, -3))
    last = cycles(OPEN, 6.0, LidarSpec(), person)[-1]
    assert (min(known_ahead_m(last), marked_ahead_m(last)) > 2.5) == is_free


def test_a_track_is_carried_through_an_occlusion():
    person = walking("person", (0.5, 0.5, 1.7), (0, 6, 3.6), (6, 6, -3.6))
    seen = cycles(Place([GROUND], [box(3, -0.35, 3.5, 0.35, 2.6)]), 5.0, LidarSpec(), person)
    (before,), (hidden,), (after,) = (seen[k].tracks for k in (18, 31, 45))
    assert (before.id, hidden.hidden_s > 0.1) == (after.id, True)
    assert hidden.position_sigma_m > 1.5 * after.position_sigma_m
    assert (hidden.x, hidden.y) == pytest.approx((5.9, -0.2), abs=0.45)
    assert shapely.Polygon(after.outline).distance(shapely.Point(6, -1.9)) < 0.2


def test_someone_who_has_never_moved_is_given_room_and_is_no_confirmed_track():
    seen = cycles(OPEN, 1.0, bodies=walking("person", (0.3, 0.3, 0.9), (0, 3, 0.5), (1, 3, 0.5)))[-1].surroundings
    assert (seen.tracks, len(seen.people()), seen.tentative[0].existence < 0.5) == ((), 1, True)


def test_returns_from_under_wet_ground_are_no_drops():
    def mirrored(stack, t, scan):
        points, rng = scan.points_lidar.copy(), np.random.default_rng(round(t * 10))
        wet = (np.abs(points[:, 2] + 0.9) < 0.05) & (rng.random(len(points)) < 0.3)
        points[wet] *= rng.uniform(1.5, 9.0, (wet.sum(), 1)).astype("f4")
        return replace(scan, points_lidar=points)

    last = cycles(OPEN, 2.0, LidarSpec(), before=mirrored, speed_mps=1.0)[-1]
    assert (len(last.obstacles), known_ahead_m(last) > 4.5) == (0, True)


def test_a_depth_camera_shows_the_box_under_the_lidars_beams_and_the_ground_before_it():
    place, mount = Place([GROUND], [box(1.0, -0.2, 1.2, 0.2, 0.1)]), (0.36, 0, 0.7, 0, 50, 0)
    camera = LidarSpec(
        beams=60, columns=300, elevation_deg=(-42, 35), field_of_view_deg=100, mount=mount, noise_m=0.005
    )
    (shot,) = place.drive(path(STANDING, (0, 0, 0.1)), camera).scans

    def add(stack, t, _):
        stack.add_depth(t, shot.points_lidar, shot.T_base_lidar)

    last = cycles(place, 0.5, vouched=False, before=add)[-1]
    assert (marked_ahead_m(last), known_ahead_m(last) > 0.8) == (pytest.approx(1.0, abs=0.05), True)
    assert marked_ahead_m(cycles(place, 0.5)[-1]) == math.inf


def test_a_further_lidar_is_judged_from_its_own_origin():
    """From the main one's, the ground that it sees under a table would lie behind the top."""
    place = Place([GROUND], [box(0.9, -0.3, 1.1, 0.3, 0.12), box(2.5, -1, 3.5, 1, 0.75, 0.7)])
    low = place.drive(path(STANDING, (0, 0, 0.5)), LidarSpec(mount=(0.36, 0, 0.3, 0, 15, 0), field_of_view_deg=170))
    others = iter(low.scans)
    last = cycles(place, 0.5, vouched=False, before=lambda stack, t, scan: merged(scan, [next(others)]))[-1]
    assert marked_ahead_m(last) == pytest.approx(0.9, abs=0.07)
    assert not ((last.obstacles[:, 0] > 1.3) & (last.obstacles[:, 0] < 2.4)).any()


@pytest.mark.parametrize("is_ramp", [False, True], ids=["a box", "a ramp"])
def test_a_planar_scanner_marks_a_box_and_not_the_ramp_that_its_plane_runs_into(is_ramp):
    ramp = quad(np.array([[1, -9, 0], [21, -9, 1.6], [21, 9, 1.6], [1, 9, 0]], float))
    ranges_m = (2.5 if is_ramp else 0.6) / np.cos(np.linspace(-0.3, 0.3, 61))

    def add(stack, t, _):
        stack.add_laser_scan(t, ranges_m, -0.3, 0.01, from_xyz_rpy(0.36, 0, 0.15))

    last = cycles(Place([GROUND, *[ramp] * is_ramp], []), 0.5, before=add)[-1]
    assert marked_ahead_m(last) == (math.inf if is_ramp else pytest.approx(0.96, abs=0.03))


def test_an_echo_marks_glass_which_light_does_not_clear_and_a_longer_echo_does():
    ranges_m = iter([1.5] * 5 + [None] * 10 + [math.inf] * 2)

    def add(stack, t, _):
        if (range_m := next(ranges_m)) is not None:
            stack.add_range(t, range_m, 5.0, 0.4, from_xyz_rpy(0.35, 0, 0.5))

    seen = cycles(OPEN, 1.7, before=add)
    assert [marked_ahead_m(seen[k]) for k in (4, 14, 16)] == pytest.approx([1.83, 1.83, math.inf], abs=0.04)


@pytest.mark.parametrize(("range_m", "marked_m"), [(0.707, math.inf), (1.0, 0.85), (math.inf, 0.85), (0.5, 0.7)])
def test_a_range_sensor_that_looks_down_expects_the_ground(range_m, marked_m):
    def add(stack, t, _):
        stack.add_range(t, range_m, 2.0, 0.1, from_xyz_rpy(0.35, 0, 0.5, pitch=math.pi / 4))

    assert marked_ahead_m(cycles(OPEN, 0.3, before=add)[-1]) == pytest.approx(marked_m, abs=0.02)


@pytest.mark.parametrize(
    ("lidar", "blind_m", "top_mps"),
    [
        (LidarSpec(), 1.66, (1.9, 2.3)),
        (DOME, 4.68, (1.8, 2.2)),
        (LidarSpec(beams=8), 1.66, (0.5, 0.9)),
        (LidarSpec(beams=128, columns=512, elevation_deg=(-22, 22), mount=(0.1, 0, 1.2, 0, 0, 0)), 3.07, (4.17, 9)),
    ],
    ids=["32 beams", "a dome", "8 beams", "128 beams, high up"],
)
def test_coverage_follows_from_the_beams_and_the_mount(lidar, blind_m, top_mps):
    coverage = Coverage(RobotSettings())
    coverage.add(
        Place([flat(shapely.box(-99, -99, 99, 99), 0)], [box(20, -9, 21, 9)])
        .drive(path(STANDING, (0, 0, 0.1)), lidar)
        .scans[0]
    )
    assert coverage.blind_m[180] == pytest.approx(blind_m, abs=0.05)
    assert top_mps[0] < coverage.top_speed_mps < top_mps[1]


def test_the_imu_levels_the_scan_whatever_the_robots_own_acceleration():
    attitude, T_world_base = Attitude(), from_xyz_rpy(roll=0.05, pitch=-0.1)
    for step in range(100):
        felt = np.array([0, 0, 9.81]) @ T_world_base[:3, :3] + [1.2 * (step > 0), 0, 0]
        attitude.add(Imu(step * 20_000_000, np.zeros(3), felt), 0.024 * step)
    assert attitude.R_level_base(2 * 10**9)[2] == pytest.approx(T_world_base[2, :3], abs=0.005)
    assert attitude.R_level_base(3 * 10**9) == pytest.approx(np.eye(3)), "a silent IMU is not believed"


def test_a_confirmation_lapses_while_the_lidar_is_covered():
    def covered(stack, t, scan):
        return replace(scan, points_lidar=scan.points_lidar[:0], times_s=None) if t % 100 < 2.0 else scan

    assert known_ahead_m(cycles(OPEN, 2.5, before=covered)[-1]) < 0.5


def test_a_dog_that_sets_off_from_a_post_is_low_and_keeps_its_pace_under_the_beams():
    dog = walking("dog", (0.5, 0.2, 0.3), (0, 0.9, 2.6), (1, 0.9, 2.6), (4, 0.9, -0.4))
    seen = cycles(Place([GROUND], [box(0.85, 2.9, 0.95, 3.0, 2.5)]), 3.6, LidarSpec(), dog)
    last_seen = [track for cycle in seen for track in cycle.tracks if not track.hidden_s][-1]
    assert (last_seen.height_m < 0.5, last_seen.vy < -0.7) == (True, True)
    assert known_ahead_m(seen[-1]) < 1.0
