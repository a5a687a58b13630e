import math
from dataclasses import replace

import numpy as np
import pytest

from support.worlds import START_NS, Drive, localize, path
from trundle.background import ModelledWorker
from trundle.geometry.poses import from_xyz_rpy, transform_points
from trundle.localization.ekf import SIGMAS_FOR_99
from trundle.localization.localizer import Localizer
from trundle.sensors.measurements import GnssFix, Imu, Odometry, Scan
from trundle.settings import Settings
from trundle.sim.bodies import Body
from trundle.sim.lidar import LidarSpec

FAST_CORNER = path((10, -3, math.pi), (4.0, 0.0, 2.2), (4.0, -1.0, 1.56), (4.0, 0.0, 1.5))
WALK = path((6, 2.4, 0), (1.5, 0.0, 4.0))


@pytest.fixture(scope="module")
def corner(town):
    return town.drive(FAST_CORNER)


@pytest.fixture(scope="module")
def walk(town):
    return town.drive(WALK)


def with_scans(drive, change):
    return Drive([change(each) if isinstance(each, Scan) else each for each in drive.measurements], drive.truth)


def test_a_fast_turn_is_tracked_and_needs_deskew(town, corner):
    run = localize(corner, town.store)
    assert set(run.states) == {"tracking"}
    assert run.rmse_m < 0.03
    assert np.mean(run.errors_m < run.bounds_m) >= 0.99
    skewed = localize(with_scans(corner, lambda scan: replace(scan, times_s=None)), town.store)
    assert np.nanmean(skewed.errors_m) > 5 * run.rmse_m


def test_times_before_the_stamp_deskew_alike(town, corner):
    ended = with_scans(corner, lambda s: replace(s, stamp_ns=s.stamp_ns + 10**8, times_s=s.times_s - np.float32(0.1)))
    assert localize(ended, town.store).rmse_m < 0.03


@pytest.mark.parametrize("kinds", [(Odometry,), (Imu,), ()], ids=["wheels", "gyro", "nothing"])
def test_tracks_with_what_there_is(town, corner, kinds):
    run = localize(corner.only(Scan, *kinds), town.store)
    assert not np.isnan(run.errors_m).any()
    assert np.median(run.errors_m) < 0.03
    assert run.worst_claim_m < 0.35


def test_every_other_scan_dropped_gives_no_bias_in_turns(town):
    assert localize(town.drive(FAST_CORNER, every=2), town.store).rmse_m < 0.03


@pytest.mark.parametrize(
    "lidar",
    [
        LidarSpec(field_of_view_deg=70),
        LidarSpec(field_of_view_deg=180, columns=512),
        LidarSpec(mount=(0, 0, 1.2, 180, 0, 0), elevation_deg=(-12, 30), columns=512),
        LidarSpec(mount=(0.2, 0.1, 1.0, 0, 20, 0), columns=512),
        LidarSpec(mount=(0, 0, 0.9, 0, 0, 135), columns=512),
        LidarSpec(mount=(0, 0, 0.9, 0, 25, 0), elevation_deg=(0, 85), columns=512),
    ],
    ids=["70 degrees", "180 degrees", "upside down", "tilted", "yawed", "tilted dome"],
)
def test_other_lidars_work_with_the_default_settings(town, lidar):
    assert localize(town.drive(FAST_CORNER, lidar), town.store).rmse_m < 0.06


@pytest.mark.parametrize("kinds", [(Odometry,), ()], ids=["odometry", "search"])
def test_a_hint_without_roll_and_pitch_gives_a_pose_on_the_first_scan(town, walk, kinds):
    T_level_base = from_xyz_rpy(roll=0.3, pitch=-0.55)

    def tilted(each):
        if isinstance(each, Scan):
            return replace(each, T_base_lidar=T_level_base.T @ each.T_base_lidar)
        return replace(each, T_odom_base=each.T_odom_base @ T_level_base)

    drive = Drive([tilted(each) for each in walk.only(Scan, *kinds).measurements], walk.truth)
    assert localize(drive, town.store, from_xyz_rpy(6.6, 2.0, 0.0, yaw=0.1)).errors_m.max() < 0.2


def test_returns_from_the_robots_own_body_are_ignored(town, walk):
    body = np.random.default_rng(0).uniform((-0.4, -0.25, -0.5), (0.2, 0.25, 0.0), (20_000, 3)).astype(np.float32)
    drive = with_scans(
        walk,
        lambda s: replace(
            s, points_lidar=np.vstack([s.points_lidar, body]), times_s=np.append(s.times_s, 0 * body[:, 0])
        ),
    )
    assert localize(drive, town.store).rmse_m < 0.03


@pytest.mark.parametrize("count", [0, 5])
def test_a_covered_sensor_claims_no_fix_and_recovers(town, walk, count):
    def covered(scan):
        hidden = 1.0 <= (scan.stamp_ns - START_NS) * 1e-9 < 2.5
        return replace(scan, points_lidar=scan.points_lidar[:count], times_s=scan.times_s[:count]) if hidden else scan

    run = localize(with_scans(walk, covered), town.store)
    assert "tracking" not in run.states[10:25]
    assert run.states[24] == "lost"
    assert run.states[-8:] == ["tracking"] * 8
    assert run.worst_claim_m < 0.1


def test_a_gap_of_40_s_is_neither_lost_nor_a_clock_jump(town):
    drive = town.drive(path((6, 2.4, 0), (1.5, 0, 1), (0, 0, 40), (1.5, 0, 2)), every=10)
    kept = [m for m in drive.measurements if not (isinstance(m, Scan) and 1 < (m.stamp_ns - START_NS) * 1e-9 < 41.5)]
    for kinds in [(Scan, Odometry, Imu), (Scan,)]:
        run = localize(Drive(kept, drive.truth).only(*kinds), town.store)
        assert set(run.states) == {"tracking"}
        assert run.errors_m[-1] < 0.1


def test_the_second_pass_of_a_looped_bag_equals_the_first(town, walk):
    errors_m = localize(Drive(walk.measurements * 2, walk.truth), town.store).errors_m.reshape(2, -1)
    assert errors_m[1] == pytest.approx(errors_m[0], abs=1e-4)


def test_frozen_wheels_are_overruled_by_the_matches(town, walk):
    def frozen(each):
        return replace(each, T_odom_base=np.eye(4)) if isinstance(each, Odometry) else each

    run = localize(Drive(list(map(frozen, walk.measurements)), walk.truth), town.store)
    assert run.errors_m.max() < 0.2


def test_a_late_scan_is_fused_at_its_own_time(town, walk):
    measurements = list(walk.measurements)
    late = measurements.pop(measurements.index(walk.scans[20]))
    measurements.insert(measurements.index(walk.scans[24]) + 1, late)
    run = localize(Drive(measurements, walk.truth), town.store)
    assert set(run.states) == {"tracking"}
    assert run.errors_m.max() < 0.05


def test_the_pose_is_smooth_at_odometry_rate_and_its_covariance_grows_between_scans(town, walk):
    worker = ModelledWorker(0.0)
    localizer, beliefs = Localizer(town.store, Settings(), worker, worker, walk.truth.poses[0]), []
    for each in walk.measurements:
        localizer.add_scan(each) if isinstance(each, Scan) else localizer.add(each)
        if isinstance(each, Odometry) and (belief := localizer.belief_at(each.stamp_ns)):
            beliefs.append(belief)
    errors_m = np.array([b.T_map_base[:2, 3] - walk.truth.at(b.stamp_ns)[:2, 3] for b in beliefs])
    assert len(beliefs) > 190
    assert np.abs(errors_m).max() < 0.05
    assert np.abs(np.diff(errors_m, axis=0)).max() < 0.04
    assert (np.diff([belief.horizontal_sigma_m for belief in beliefs[50:55]]) > 0).all()


def test_a_crowd_around_the_robot_widens_the_bound(town, walk):
    def crowd(t, pose):
        angles = np.arange(13) * math.tau / 16
        xy = transform_points(from_xyz_rpy(*pose[:2]), np.column_stack([np.cos(angles), np.sin(angles), 0 * angles]))
        return [
            Body("person", (x, y, a), np.array([1.5, 0]), 0.1, 0.5, 0.5, 1.8)
            for (x, y, _), a in zip(xy, angles, strict=True)
            if t > 1
        ]

    run, alone = localize(town.drive(WALK, bodies=crowd), town.store), localize(walk, town.store)
    assert (run.errors_m < run.bounds_m).all()
    floor_m = SIGMAS_FOR_99 * Settings().localization.map_error_m
    crowded_m, alone_m = (math.sqrt(each.bounds_m[15:].mean() ** 2 - floor_m**2) for each in (run, alone))
    assert crowded_m > 1.3 * alone_m


def test_gnss_jumps_do_not_move_the_pose(town, walk):
    def jumped(each):
        return replace(each, latitude_deg=each.latitude_deg + 25 / 111_000) if isinstance(each, GnssFix) else each

    run = localize(Drive(list(map(jumped, walk.measurements)), walk.truth), town.store)
    assert set(run.states) == {"tracking"}
    assert run.rmse_m < 0.03
