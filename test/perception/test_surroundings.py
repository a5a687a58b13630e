import math
from dataclasses import replace

import numpy as np
import pytest
import shapely

from support.worlds import GROUND, Place, box, path
from trundle.geometry.plane import frame_between, to_world
from trundle.geometry.poses import planar
from trundle.perception.perception import Perception
from trundle.perception.track import Track
from trundle.sensors.measurements import Odometry, Scan
from trundle.sensors.odometer import Odometer
from trundle.settings import Settings
from trundle.sim.bodies import Body
from trundle.sim.lidar import LidarSpec
from trundle.sim.scene import Solid, flat, quad


def looks(place, poses, lidar=None, change=lambda scan: scan, **options):
    """Each scan's surroundings, with the pose of the odom frame in the world."""
    drive, odometer = place.drive(poses, lidar or LidarSpec(), **options), Odometer()
    perception, seen = Perception(Settings(), odometer), []
    for each in drive.measurements:
        if isinstance(each, Odometry):
            odometer.add(each)
        elif isinstance(each, Scan):
            look = perception.look(change(each))
            seen.append(
                (look, frame_between(planar(drive.truth.at(look.stamp_ns, 0.01)), odometer.pose(look.stamp_ns)))
            )
    return seen


def obstacles_in(look, frame, x0, y0, x1, y1):
    points = to_world(frame, look.obstacles)
    return points[((points > (x0, y0)) & (points < (x1, y1))).all(axis=1)]


STORM = LidarSpec(noise_m=0.035, dropout=0.15, clutter=0.003)
APPROACH = path((0, 0, 0), (1.5, 0, 2.6), (0, 0, 3))
"""Ends standing at x = 3.9, with x = 4.8 deep in the blind zone."""


@pytest.mark.parametrize(
    "ground",
    [
        [GROUND, box(4.8, -9, 20, 9, 0.12)],
        [GROUND - (0, 0, 0.12), flat(shapely.box(-20, -9, 4.8, 9), 0.0)],
        [
            flat(shapely.box(-20, -9, 4.8, 9), 0.0),
            *(box(4.8, -9, 5.1 + 0.3 * k, 9, -0.17 * (k + 1), -9) for k in range(30)),
        ],
        [flat(shapely.box(-20, -9, 4.8, 9), 0.0)],
        [GROUND, box(4.8, -0.4, 5.1, 0.4, 0.1)],
    ],
    ids=["kerb up", "kerb down", "stairs down", "no return at all", "a brick"],
)
@pytest.mark.parametrize("lidar", [None, STORM], ids=["dry", "storm"])
def test_steps_are_obstacles_and_are_remembered_in_the_blind_zone(ground, lidar):
    look, frame = looks(Place(ground, []), APPROACH, lidar)[-1]
    assert 4.55 < obstacles_in(look, frame, 3, -0.3, 9, 0.3)[:, 0].min() < 5.0


@pytest.mark.parametrize(
    ("ground", "things"),
    [
        ([GROUND, quad(np.array([[2, -9, 0], [52, -9, 4], [52, 9, 4], [2, 9, 0]], float))], []),
        (
            [
                flat(shapely.box(-20, -9, 2, 9), 0.0),
                quad(np.array([[2, -9, 0], [52, -9, -4], [52, 9, -4], [2, 9, 0]], float)),
            ],
            [],
        ),
        ([GROUND, box(2, -9, 20, 9, 0.03)], []),
        ([GROUND], [box(2, -9, 8, 9, 2.5, 1.4)]),
    ],
    ids=["8 % up", "8 % down", "a low lip", "an awning"],
)
def test_what_can_be_driven_over_or_under_is_no_obstacle(ground, things):
    for look, frame in looks(Place(ground, things), path((0, 0, 0), (1.5, 0, 4))):
        x = to_world(frame, np.array(look.lidar_pose[:2]))[0]
        assert not len(obstacles_in(look, frame, x, -2, x + 6, 2))
        assert look.sight_m[0] > 3


@pytest.mark.parametrize("mount", [(0, 0, 0.9, 180, 0, 0), (0.2, 0, 0.9, 0, 20, 0), (0, 0.1, 0.9, 0, 0, 120)], ids=str)
def test_any_mount_sees_the_same_box(mount):
    lidar = LidarSpec(mount=mount, elevation_deg=(-12, 30) if mount[3] else (-30, 12))
    look, frame = looks(Place([GROUND], [box(4, -0.5, 5, 0.5, 0.8)]), path((0, 0, 0), (1, 0, 1)), lidar)[-1]
    assert obstacles_in(look, frame, 1, -2, 6, 2).min(axis=0) == pytest.approx([4, -0.5], abs=0.12)


@pytest.mark.parametrize(
    ("lidar", "side_m"),
    [
        (LidarSpec(clutter=0.003), 0.02),
        (LidarSpec(beams=16, elevation_deg=(-15, 15)), 0.02),
        (LidarSpec(beams=8, columns=128), 0.15),
    ],
    ids=["in snow", "16 beams", "a sparse scan"],
)
def test_a_thin_post_is_an_obstacle_and_snow_is_not(lidar, side_m):
    seen = looks(Place([GROUND], [box(3, 0, 3 + side_m, side_m, 0.9)]), path((0, 0, 0), (0.5, 0, 2)), lidar)
    posts = [len(obstacles_in(look, frame, 2.8, -0.2, 3.3, 0.3)) for look, frame in seen]
    assert min(posts) > 0
    assert sum(len(obstacles_in(look, frame, -1, -3, 6, 3)) for look, frame in seen) - sum(posts) <= 10


def test_a_long_wait_in_a_storm_does_not_fence_the_robot_in():
    seen = looks(Place([GROUND], []), path((0, 0, 0), (0, 0, 30)), STORM)
    counts = [len(obstacles_in(look, frame, -3, -3, 3, 3)) for look, frame in seen]
    assert np.median(counts[-100:]) == 0


@pytest.mark.parametrize("count", [0, 5])
def test_a_covered_sensor_is_blind_not_clear(count):
    covered = looks(
        Place([GROUND], []),
        path((0, 0, 0), (1, 0, 0.2)),
        change=lambda s: replace(s, points_lidar=s.points_lidar[:count], times_s=None),
    )
    assert covered[-1][0].obstacles is None


def test_a_covered_front_gives_no_sight_ahead():
    def cover(scan):
        kept = scan.points_lidar[:, 0] < 0.5 * np.abs(scan.points_lidar[:, 1])
        return replace(scan, points_lidar=scan.points_lidar[kept], times_s=scan.times_s[kept])

    ahead_m, behind_m = looks(Place([GROUND], []), path((0, 0, 0), (1, 0, 0.2)), change=cover)[-1][0].sight_m
    assert ahead_m < 0.35
    assert behind_m > 5


def test_a_chain_is_measured_from_the_ground_under_it_and_not_from_a_road_beyond():
    ground = [GROUND - (0, 0, 0.3), flat(shapely.box(-20, -9, 15, 9), 0.0)]
    chain = Solid("chain", shapely.box(7, -2, 7.02, 2), 0.865, 0.885).triangles()
    look, frame = looks(Place(ground, [chain]), path((0, 0, 0), (0, 0, 0.4)))[-1]
    assert len(obstacles_in(look, frame, 6.8, -1, 7.2, 1)) > 15


def test_someone_who_walks_by_leaves_no_ghost():
    def passing(t, pose):
        return [
            Body("person", (3 - 1.4 * t, 0.8, math.pi), np.array([-1.4, 0]), 0.0, 0.5, 0.5, 1.7, 0.17 * math.sin(6 * t))
        ]

    look, frame = looks(Place([GROUND], []), path((0, 0, 0), (0, 0, 5)), bodies=passing)[-1]
    assert not len(obstacles_in(look, frame, -2.5, -3, 4, 3))


def test_people_bicycles_and_cars_are_tracked_and_told_apart(town):
    movers = {
        "person": ((22, 3.0), -1.3, 0.5, 0.5, 1.7),
        "bicycle": ((6, -3.3), 4.5, 1.8, 0.6, 1.75),
        "car": ((55, -6.5), -12.0, 4.4, 1.8, 1.5),
    }

    def bodies(t, pose):
        return [
            Body(kind, (x + v * (t - 0.1), y, 0), np.array([v, 0]), 0.0, *size)
            for kind, ((x, y), v, *size) in movers.items()
        ]

    bare = Place(town.ground, [box(-20, 4, 80, 10), box(-20, -20, 80, -14)])
    look, frame = looks(bare, path((10, 2, 0), (1.5, 0, 2.5)), bodies=bodies)[-1]
    found = {m.kind: (*to_world(frame, np.array([m.x, m.y])), m.vx) for m in look.tracks}
    assert len(look.tracks) == 3
    for kind, ((x, y), speed, length_m, *_) in movers.items():
        assert found[kind] == pytest.approx((x + 2.5 * speed, y, speed), abs=0.3 + length_m / 2)


def test_a_car_with_only_sky_behind_it_is_followed_from_50_m():
    def coming(t, pose):
        return [Body("car", (6, 66 - 13.9 * t, -math.pi / 2), np.array([0, -13.9]), 0.0, 4.4, 1.8, 1.5)]

    look, _ = looks(Place([flat(shapely.box(-30, -30, 30, 30), 0)], []), path((0, 0, 0), (1.7, 0, 1.1)), bodies=coming)[
        -1
    ]
    assert [(each.kind, round(each.vy)) for each in look.tracks] == [("car", pytest.approx(-14, abs=1))]


def test_a_cars_discs_cover_its_corners_and_a_riders_their_wheels():
    car, rider = Track(1, "car", 0, 0, 1, 0, 4.4, 1.8, 0, 1.5), Track(2, "bicycle", 0, 0, 6, 0, 0.4, 0.3, 1.5, 1.7)
    for track, places in ((car, car.outline), (rider, [(0.85, 0.0)])):
        assert all(any(math.dist(xy, disc[:2]) <= disc[2] for disc in track.discs()) for xy in places)


def test_a_car_that_parks_stops_being_a_mover():
    def parking(t, pose):
        return [Body("car", (30 - 5 * min(t, 2), -8, 0), np.array([-5.0 * (t < 2), 0]), 0.0, 4.4, 1.8, 1.5)]

    seen = looks(Place([GROUND], [box(-40, -20, 80, -14)]), path((0, 0, 0), (0, 0, 9)), bodies=parking)
    assert [len(seen[scan][0].tracks) for scan in (18, 50, -1)] == [1, 1, 0]


def test_nothing_seems_to_move_near_the_robot_in_a_still_street(town):
    seen = looks(town, path((5, 2.4, 0), (1.7, 0, 12)))
    assert sum(each.speed_mps > 0 for look, _ in seen for each in look.near_tracks()) <= 10


@pytest.mark.parametrize("gap_m", [0.2, 0.3])
def test_someone_who_walks_along_a_wall_is_followed(gap_m):
    def walking(t, pose):
        return [Body("person", (7 - 1.3 * (t - 0.1), 1.25 - gap_m, 0), np.array([-1.3, 0]), 0.0, 0.5, 0.5, 1.7)]

    seen = looks(Place([GROUND], [box(-20, 1.5, 40, 5)]), path((0, 0, 0), (1.0, 0, 4)), bodies=walking)
    assert np.mean([len(look.people()) == 1 for look, _ in seen[10:]]) > 0.9


def test_someone_who_comes_from_behind_a_hedge_is_followed():
    def coming(t, pose):
        return [Body("person", (9 - 1.4 * (t - 0.1), 0.5, math.pi), np.array([-1.4, 0]), 0.0, 0.5, 0.5, 1.7)]

    look, frame = looks(Place([GROUND], [box(4, -3, 4.3, 3, 0.8)]), path((0, 0, 0), (0, 0, 2)), bodies=coming)[-1]
    (suspect,) = look.near_tracks()
    assert (*to_world(frame, np.array([suspect.x, suspect.y])), suspect.vx) == pytest.approx((6.2, 0.5, -1.4), abs=0.3)


@pytest.mark.parametrize("start_m", [0.0, 0.04, 0.08, 0.12])
def test_the_side_of_a_building_seen_edge_on_is_nobody(start_m):
    """Its few columns of returns slide along it, towards the robot, as the robot comes abreast."""
    place = Place([GROUND], [box(5, 2.7, 15, 11)])
    seen = looks(place, path((3 + start_m, 0, 0), (1.7, 0, 1.6)))
    near = [m for look, frame in seen for m in look.tentative if to_world(frame, np.array([m.x, m.y]))[0] < 5.3]
    assert near == []
