"""The LiDAR's own motion shows up the other sensors, and given poses."""

import math
import re
from dataclasses import replace

import numpy as np
import pytest
from ruamel.yaml import YAML

from support.worlds import GROUND, Drive, Place, clutter, localize, path, scratch
from trundle.bags.cross_check import cross_check
from trundle.bags.reader import Bag
from trundle.bags.writer import BagWriter
from trundle.errors import InputError
from trundle.geometry.poses import between, from_xyz_rpy, log
from trundle.geometry.trajectory import Trajectory
from trundle.mapping.from_drive import build_map
from trundle.mapping.pose_check import checked_poses
from trundle.maps.store import MapStore
from trundle.sensors.deskew import Crop
from trundle.sensors.measurements import Imu, Odometry, Scan
from trundle.settings import Settings
from trundle.sim.lidar import LidarSpec

YARD = Place([GROUND], clutter(1, (-20, 40), (9, 22), 30) + clutter(2, (-20, 40), (-22, -8), 30))
WEAVE = path((0, 0, 0), (1.0, 0, 1), (2.0, 0.6, 1.5), (1.0, -0.7, 2), (2.2, 0, 1.5), (1.2, 0.6, 1.5), (2.0, 0, 1))
MIRROR = np.diag([1.0, -1.0, 1.0, 1.0])


def wheels_times(scale):
    return lambda m: replace(
        m, T_odom_base=m.T_odom_base * np.where(np.arange(4) == 3, [[scale], [scale], [1], [1]], 1)
    )


def imu_turned(**angles):
    R = from_xyz_rpy(**angles)[:3, :3]
    return lambda m: Imu(m.stamp_ns, R @ m.angular_velocity_radps, R @ m.acceleration_mps2)


def lidar_moved(**change):
    return lambda m: replace(m, T_base_lidar=m.T_base_lidar @ from_xyz_rpy(**change))


def late(m):
    return replace(m, stamp_ns=m.stamp_ns + 200_000_000)


FAULTS = {
    "degrees": (Imu, lambda m: replace(m, angular_velocity_radps=np.degrees(m.angular_velocity_radps)), "gyro_scale"),
    "gyro's sign": (Imu, lambda m: replace(m, angular_velocity_radps=-m.angular_velocity_radps), "gyro_scale"),
    "upside down": (Imu, imu_turned(roll=math.pi), "imu_rotation_deg"),
    "on its side": (Imu, imu_turned(pitch=math.pi / 2), "imu_rotation_deg"),
    "late gyro": (Imu, late, "imu_time_offset_s"),
    "backwards": (Odometry, wheels_times(-1.0), "lidar_mount|odometry_scale"),
    "twice": (Odometry, wheels_times(2.0), "odometry_scale"),
    "mirrored": (Odometry, lambda m: replace(m, T_odom_base=MIRROR @ m.T_odom_base @ MIRROR), "odometry_mirrored"),
    "late wheels": (Odometry, late, "odometry_time_offset_s"),
    "yawed": (Scan, lidar_moved(yaw=math.pi / 2), "lidar_mount"),
    "turned round": (Scan, lidar_moved(yaw=math.pi), "lidar_mount"),
    "pitched": (Scan, lidar_moved(pitch=0.2), "lidar_mount"),
    "too low": (Scan, lidar_moved(z=-0.3), "base_height_m"),
}


@pytest.fixture(scope="module")
def drive():
    return YARD.drive(WEAVE, LidarSpec(columns=360))


@pytest.fixture(scope="module")
def store():
    return YARD.map(WEAVE, scratch(), every=3)


def spoilt(drive, name):
    kind, spoil, _ = FAULTS[name]
    return Drive([spoil(each) if isinstance(each, kind) else each for each in drive.measurements], drive.truth)


def to_mend(measurements, settings):
    return [each.text for each in cross_check(measurements, settings) if each.level != "ok"]


def test_sound_sensors_pass(drive):
    findings = cross_check(drive.measurements, Settings())
    assert [(each.subject, each.level) for each in findings] == [("mount", "ok"), ("wheels", "ok"), ("gyro", "ok")]


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_is_named_with_a_setting_that_mends_it(drive, tmp_path, name):
    (said,) = to_mend((faulty := spoilt(drive, name)).measurements, Settings())
    section, key, value = re.search(r"Set (\w+)\.(\w+): (\[.*?\]|[^ ,]+)", said).groups()
    assert re.fullmatch(FAULTS[name][2], key)
    settings = Settings.model_validate({section: {key: YAML(typ="safe").load(value)}})
    with BagWriter(tmp_path / "bag") as writer:
        for each in faulty.measurements:
            writer.write(each, each.stamp_ns)
    assert to_mend(Bag(tmp_path / "bag", settings.sensors).measurements(), settings) == []


@pytest.mark.parametrize(
    "name", ["degrees", "gyro's sign", "upside down", "on its side", "backwards", "twice", "mirrored"]
)
def test_mapping_and_localization_do_not_believe_a_sensor_that_fails(drive, store, tmp_path, caplog, name):
    run = localize(faulty := spoilt(drive, name), store)
    assert (run.rmse_m < 0.08, run.states[-40:]) == (True, ["tracking"] * 40)
    build_map(faulty.measurements, None, tmp_path / "map", Settings())
    track = MapStore(tmp_path / "map").trajectory()
    ours, true = (
        between(each.at(track.stamps_ns[0], 1), each.at(track.stamps_ns[-1], 1)) for each in (track, drive.truth)
    )
    assert np.abs(log(between(ours, true))).max() < 0.2
    assert track.poses[-1][2, 2] > 0.99
    assert name == "mirrored" or "contradicts" in caplog.text


@pytest.mark.parametrize(("of_lidar", "offset_s"), [(False, 0.0), (True, 0.0), (False, 0.2), (True, -0.3)])
def test_poses_of_the_lidar_or_on_another_clock_are_recognised(of_lidar, offset_s):
    drive = YARD.drive(WEAVE, LidarSpec(columns=360))
    T_said = drive.scans[0].T_base_lidar @ (turn := from_xyz_rpy(yaw=math.pi / 2))
    scans = {
        each: replace(each, T_base_lidar=T_said, points_lidar=each.points_lidar @ turn[:3, :3].astype("f4"))
        for each in drive.scans
    }
    given = Trajectory(
        (each.stamp_ns + round(offset_s * 1e9), drive.truth.at(each.stamp_ns) @ (T_said if of_lidar else np.eye(4)))
        for each in drive.scans
    )
    poses = checked_poses(given, [scans.get(each, each) for each in drive.measurements], Crop.of(Settings()))
    for each in drive.scans[5:-5]:
        assert poses.at(each.stamp_ns, 0.1) == pytest.approx(drive.truth.at(each.stamp_ns), abs=0.03)


def test_poses_that_fit_no_reading_are_refused(drive):
    in_feet = [wheels_times(3.28)(Odometry(0, pose)).T_odom_base for pose in drive.truth.poses]
    with pytest.raises(InputError, match="do not fit the scans"):
        checked_poses(
            Trajectory(zip(drive.truth.stamps_ns, in_feet, strict=True)), drive.measurements, Crop.of(Settings())
        )
