import math
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial import KDTree

from support.worlds import GROUND, Drive, Place, box, clutter, localize, path
from trundle.errors import InputError, JobFailed
from trundle.geometry.plane import fit_rigid, to_world
from trundle.geometry.poses import from_xyz_rpy
from trundle.geometry.trajectory import Trajectory
from trundle.mapping import slam
from trundle.mapping.from_drive import build_map
from trundle.maps.places import read_places
from trundle.maps.store import MapStore
from trundle.sensors.measurements import Odometry, Scan
from trundle.settings import Settings
from trundle.sim.bodies import Body
from trundle.sim.district import WORLD_ORIGIN

STREET = Place([GROUND], clutter(1, (-20, 130), (5, 20), 70) + clutter(2, (-20, 130), (-24, -9), 70))
FIRST_PART = path((0, 0, 0), (2, 0, 15))


def build(drive, folder, poses=None, **options):
    build_map(drive.measurements, poses, folder, Settings(), **options)
    return MapStore(folder)


def points_in(store, low, high):
    points = np.vstack([store.points(key) for key in store.tile_checksums])
    return points[((points > low) & (points < high)).all(axis=1)]


def shape_error_m(store, truth):
    track = store.trajectory()
    ours, theirs = track.positions()[:, :2], np.array([truth.at(stamp, 0.1)[:2, 3] for stamp in track.stamps_ns])
    return math.sqrt(((to_world(fit_rigid(ours, theirs), ours) - theirs) ** 2).sum(axis=1).mean())


def test_the_geodetic_origin_is_fitted_with_its_heading(town):
    origin, corner = town.store.geodetic_origin, np.array([90.0, 30.0])
    assert origin.heading_deg == pytest.approx(WORLD_ORIGIN.heading_deg, abs=2.0)
    assert origin.to_map(WORLD_ORIGIN.to_geodetic(corner)) == pytest.approx(corner, abs=2.5)


@pytest.mark.parametrize("offset", [(388096.0, 3948996.0, 0.0), (412.3456, 5572094.155411, 88.8)])
def test_a_map_at_utm_size_gives_the_same_errors(tmp_path, offset):
    survey, patrol = STREET.drive(FIRST_PART, every=8), STREET.drive(path((3, 1, 0), (2, 0, 3)), seed=1)
    errors_m = []
    for name, shift in (("near", np.eye(4)), ("far", from_xyz_rpy(*offset))):
        mapped, driven = (
            Trajectory(zip(d.truth.stamps_ns, shift @ d.truth.poses, strict=True)) for d in (survey, patrol)
        )
        errors_m.append(localize(Drive(patrol.measurements, driven), build(survey, tmp_path / name, mapped)).errors_m)
    assert errors_m[1] == pytest.approx(errors_m[0], abs=1e-3)


def test_people_and_passing_cars_are_left_out_and_poles_stay(tmp_path):
    def traffic(t, pose):
        walker = Body("person", (30 - 1.2 * t, 2.0, math.pi), np.array([-1.2, 0]), 0.0, 0.5, 0.5, 1.8)
        return [walker, Body("car", (-20 + 6 * t, -4.0, 0), np.array([6.0, 0]), 0.0, 4.3, 1.8, 1.5)]

    place = Place([GROUND], [*STREET.things, box(15, 3.5, 15.15, 3.65, 4.0)])
    busy = place.map(FIRST_PART, tmp_path / "map", every=3, bodies=traffic)
    seen = sum(
        len(scan.points_lidar) for scan in Place([GROUND - 50], []).drive(FIRST_PART, every=3, bodies=traffic).scans
    )
    assert seen > 10_000
    assert len(points_in(busy, (0, -5.5, 0.4), (30, 3, 2))) < 60
    assert len(points_in(busy, (14.8, 3.3, 0.4), (15.4, 3.9, 2))) >= 5


@pytest.fixture(scope="module")
def lap(town):
    """Once round a block, and on along its first side again."""
    corner = (2.0, 0.785, 2.0)
    return town.drive(
        path((4, -3, 0), (3, 0, 13), corner, (3, 0, 11), corner, (3, 0, 14.4), corner, (3, 0, 11), corner, (3, 0, 9)),
        every=4,
    )


@pytest.mark.parametrize("kinds", [(object,), (Scan,)], ids=["all sensors", "LiDAR alone"])
def test_a_drive_is_mapped_with_no_poses(lap, tmp_path, kinds):
    store = build(lap.only(*kinds), tmp_path / "map")
    assert len(store.trajectory()) == len(lap.scans)
    assert shape_error_m(store, lap.truth) < 0.2
    assert (store.geodetic_origin is not None) == (object in kinds)


def test_a_loop_is_closed_across_metres_of_drift(lap, tmp_path, monkeypatch):
    """For 45 m the LiDAR is covered and the wheels run long, so only the revisit can put the drive right."""
    first, last = lap.scans[55].stamp_ns, lap.scans[95].stamp_ns

    def spoilt(each):
        if isinstance(each, Scan):
            return (
                replace(each, points_lidar=each.points_lidar[:0], times_s=None)
                if first < each.stamp_ns < last
                else each
            )
        share = min(max((each.stamp_ns - first) / (last - first), 0.0), 1.0)
        return replace(each, T_odom_base=from_xyz_rpy(-2.0 * share, 1.5 * share) @ each.T_odom_base)

    def gap_m(store):
        track = store.trajectory()
        early, late = (track.stamps_ns[index] for index in (15, -5))
        return math.dist(*((np.linalg.inv(poses.at(early)) @ poses.at(late))[:2, 3] for poses in (track, lap.truth)))

    drive = Drive([spoilt(each) for each in lap.only(Scan, Odometry).measurements], lap.truth)
    assert gap_m(build(drive, tmp_path / "closed")) < 0.15
    monkeypatch.setattr(slam, "close_loops", lambda *arguments: 0)
    assert gap_m(build(drive, tmp_path / "open")) > 1.0


def test_a_later_drive_extends_a_map_and_replaces_what_changed(tmp_path):
    before, after = (Place([GROUND], [*STREET.things, box(x, -4, x + 3, -2, 2.5)]) for x in (18, 25))
    old = before.map(FIRST_PART, tmp_path / "map")
    assert len(points_in(old, (17.5, -4.5, 0.5), (21.5, -1.5, 3))) > 150
    later = after.drive(path((8, 1, 0), (3, 0, 34)), every=3, seed=4)
    later.measurements = [replace(m, stamp_ns=m.stamp_ns + 10**14) for m in later.measurements]
    new = build(later, tmp_path / "map", onto=old)
    assert len(points_in(new, (17.5, -4.5, 0.5), (21.5, -1.5, 3))) < 15
    assert len(points_in(new, (24.5, -4.5, 0.5), (28.5, -1.5, 3))) > 150
    assert KDTree(new.trajectory().positions()).query([0, 0, 0])[0] < 0.1
    assert localize(after.drive(path((95, 0, 0), (2, 0, 2))), new).errors_m.max() < 0.3


def test_a_drive_that_never_enters_the_map_leaves_it_alone(town, tmp_path):
    with pytest.raises(JobFailed, match="never found"):
        build(STREET.drive(path((0, 0, 0), (2, 0, 2)), every=5), tmp_path / "map", onto=town.store)
    assert not list(tmp_path.iterdir())


def test_poses_from_another_time_are_refused_with_both_spans(tmp_path):
    with pytest.raises(InputError, match=r"scans span 1600000000\.0 .* poses 0\.0 to 1\.0"):
        build(
            STREET.drive(path((0, 0, 0), (2, 0, 0.3))),
            tmp_path / "map",
            Trajectory([(0, np.eye(4)), (10**9, np.eye(4))]),
        )


def test_keyframes_with_no_odometry_are_refused_rather_than_mapped_wrongly(tmp_path):
    with pytest.raises(InputError, match="no odometry"):
        build(STREET.drive(path((0, 0, 0), (2, 0, 4)), every=10).only(Scan), tmp_path / "map")


def shifted(poses, shift_at):
    shares = np.linspace(0, 1, len(poses))
    return Trajectory((t, shift_at(k) @ pose) for t, pose, k in zip(poses.stamps_ns, poses.poses, shares, strict=True))


def test_passes_that_disagree_are_measured_counted_in_the_bound_and_closed_by_refining(town, lap, tmp_path):
    given = shifted(lap.truth, lambda share: from_xyz_rpy(y=0.8 * min(max(share - 0.3, 0) / 0.4, 1)))
    store = build(lap, tmp_path / "doubled", given)
    places = read_places(store)
    assert places.error_m[places.positions_m[:, 1] < 0].max() == pytest.approx(0.8, abs=0.15)
    run = localize(town.drive(path((14, -3, 0), (2, 0, 2)), seed=3), store)
    assert (run.bounds_m > 0.7).all()
    assert "tracking" not in run.states
    store = build(lap, tmp_path / "refined", given, refine=True)
    assert read_places(store).error_m.max() < 0.1
    assert (
        np.abs(store.trajectory().positions() - [given.at(t)[:3, 3] for t in store.trajectory().stamps_ns]).max() < 0.6
    )


def test_a_map_that_its_own_scans_do_not_fit_is_not_written(tmp_path):
    drive, rng = STREET.drive(FIRST_PART, every=3), np.random.default_rng(0)
    with pytest.raises(JobFailed, match="not written"):
        build(
            drive,
            tmp_path / "map",
            shifted(drive.truth, lambda _: from_xyz_rpy(*rng.normal(0, 0.7, 2))),
        )
    assert not list(tmp_path.iterdir())


def test_given_poses_are_laid_onto_the_old_map_or_refused_and_a_crowd_leaves_no_ghosts(town, tmp_path):
    rng, old = np.random.default_rng(0), STREET.map(FIRST_PART, tmp_path / "old")
    starts, speeds = rng.uniform((0, -6), (30, 4), (30, 2)), rng.uniform(-1.4, 1.4, 30)

    def crowd(t, pose):
        places = starts + np.outer(speeds * t, (1, 0))
        people = [
            Body("person", (*xy, 0), np.array([v, 0]), 0.0, 0.5, 0.5, 1.8) for xy, v in zip(places, speeds, strict=True)
        ]
        return [each for each in people if math.dist(each.pose[:2], pose[:2]) > 0.9]

    later = STREET.drive(path((3, 1, 0), (1.5, 0, 14)), every=2, seed=4, bodies=crowd)
    new = build(later, tmp_path / "new", shifted(later.truth, lambda _: from_xyz_rpy(1.5, -1.3)), onto=old)
    assert new.trajectory().at(stamp := later.scans[-2].stamp_ns) == pytest.approx(later.truth.at(stamp), abs=0.05)
    assert (
        len(points_in(new, (-15, -7, 0.4), (45, 4.5, 2.2))) < len(points_in(old, (-15, -7, 0.4), (45, 4.5, 2.2))) + 60
    )
    elsewhere = town.drive(path((4, -3, 0), (3, 0, 3)), every=4)
    with pytest.raises(JobFailed, match="never found"):
        build(elsewhere.only(Scan, Odometry), tmp_path / "old", elsewhere.truth, onto=old)
    assert MapStore(tmp_path / "old").fingerprint == old.fingerprint
