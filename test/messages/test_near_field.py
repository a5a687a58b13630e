import math
from dataclasses import replace

import numpy as np
import pytest

from support.near_field import camera_info, depth_image, header, laser_scan, mounts, range_message
from trundle.bags.writer import cloud_message
from trundle.errors import BadMessage, InputError
from trundle.geometry.poses import T_BODY_OPTICAL, from_xyz_rpy, transform_points
from trundle.messages.decoder import Decoder
from trundle.sensors.from_arrays import cloud_of, echo_of, laser_scan_of
from trundle.sensors.measurements import Odometry, Scan
from trundle.sensors.merging import merged
from trundle.sensors.screening import Screen
from trundle.settings import SensorSettings

T_BASE_SENSOR = from_xyz_rpy(0.3, 0.0, 0.5)


@pytest.fixture
def decoder():
    decoder = Decoder(SensorSettings())
    decoder.add_transforms(mounts(front=T_BASE_SENSOR, rear=np.eye(4), optical=T_BASE_SENSOR @ T_BODY_OPTICAL))
    return decoder


@pytest.mark.parametrize(
    ("reading", "limits_m", "meant_m"),
    [
        (1.5, (0.2, 4.0), 1.5),
        (math.inf, (0.2, 4.0), math.inf),
        (4.0, (0.2, 4.0), math.inf),
        (5.0, (0.2, 4.0), math.inf),
        (-math.inf, (0.2, 4.0), 0.05),
        (math.nan, (0.2, 4.0), None),
        (0.1, (0.2, 4.0), None),
        (0.0, (0.0, 4.0), None),
        (-math.inf, (0.8, 0.8), 0.05),
        (math.inf, (0.8, 0.8), math.inf),
    ],
)
def test_a_range_is_read_by_rep_117(decoder, reading, limits_m, meant_m):
    echo = decoder.decode("range 1", range_message("front", reading, *limits_m))
    assert (echo and echo.range_m) == meant_m


def test_a_laser_scan_keeps_its_returns_and_what_is_too_close(decoder):
    ranges_m = [2.0, math.nan, math.inf, 0.0, 0.05, 10.0, 11.0, -math.inf]
    cloud = decoder.decode("laser 1", laser_scan("front", ranges_m, math.pi / 2, -math.pi / 14))
    assert cloud.planar
    assert cloud.points_sensor == pytest.approx(np.array([[0, 2, 0], [0.05, 0, 0]]), abs=1e-6)


@pytest.mark.parametrize(
    ("role", "message", "complaint"),
    [
        ("range 1", range_message("front", 1.0, 0.0, 0.0), "max_range"),
        ("range 1", replace(range_message("front", 1.0), field_of_view=30.0), "radians"),
        ("laser 1", laser_scan("front", [1.0], math.nan, 0.1), "finite angles"),
        ("depth_image 1", replace(depth_image("optical", np.ones((4, 4), "f4")), encoding="rgb8"), "16UC1"),
        ("depth_image 1", replace(depth_image("optical", np.ones((4, 4), "f4")), height=5), "do not hold"),
    ],
)
def test_a_senseless_message_is_named(decoder, role, message, complaint):
    decoder.decode("depth_info 1", camera_info("optical", 4, 4))
    with pytest.raises(BadMessage, match=complaint):
        decoder.decode(role, message)


def test_sensors_are_told_apart_by_frame_and_by_topic_and_need_a_mount(decoder, caplog):
    heard = [("range 1", "front"), ("range 1", "rear"), ("range 2", "front"), ("range 1", "front")]
    names = [decoder.decode(role, range_message(frame, 1.0)).sensor for role, frame in heard]
    assert (len(set(names)), names[0]) == (3, names[3])
    assert decoder.decode("range 1", range_message("loose", 1.0), "/sonar") is None
    assert "/sonar is not used while no transform joins 'loose'" in caplog.text


@pytest.mark.parametrize("organized", [True, False])
def test_a_dense_cloud_is_thinned_evenly_and_no_thin_pole_or_bar_is_lost(decoder, organized):
    rows, columns = np.mgrid[:480, :640]
    message = cloud_message(header("front"), np.dstack([rows + 1, columns, 0 * rows]).reshape(-1, 3), None)
    if organized:
        message = replace(message, height=480, width=640, row_step=640 * 12)
    points = decoder.decode("depth 1", message).points_sensor
    assert 11_500 < len(points) <= 12_000
    assert (len(set(points[:, 0])), len(set(points[:, 1]))) == (480, 640)
    counts = np.histogram2d(*points[:, :2].T, bins=12)[0]
    assert 0.8 < counts.min() / counts.mean() < counts.max() / counts.mean() < 1.2


@pytest.mark.parametrize(("frame", "depths"), [("optical", np.float32(2)), ("front", np.uint16(2000))])
def test_a_depth_image_of_a_wall_gives_that_wall_once_it_is_calibrated(decoder, frame, depths):
    pixels = np.full((480, 640), depths)
    pixels[:240] = 0
    assert decoder.decode("depth_image 1", depth_image(frame, pixels)) is None
    decoder.decode("depth_info 1", camera_info(frame, 640, 480))
    cloud = decoder.decode("depth_image 1", depth_image(frame, pixels))
    points_base = transform_points(cloud.T_base_sensor, cloud.points_sensor)
    assert points_base.min(axis=0) == pytest.approx([2.3, -2.0, -1.0], abs=0.02)
    assert points_base.max(axis=0) == pytest.approx([2.3, 2.0, 0.5], abs=0.02)


def test_a_distorted_depth_image_is_straightened(decoder):
    decoder.decode("depth_info 1", replace(camera_info("optical", 64, 48), d=np.array([0.1, 0, 0, 0, 0])))
    image = depth_image("optical", np.ones((48, 64), "f4"))
    raw, rectified = (
        decoder.decode("depth_image 1", image, f"/depth/{name}").points_sensor[:, :2] for name in ("raw", "image_rect")
    )
    assert raw * (1 + 0.1 * (raw**2).sum(axis=1, keepdims=True)) == pytest.approx(rectified, abs=2e-3)


def test_a_frozen_depth_camera_or_further_lidar_is_dropped_and_the_others_are_not():
    screen, rng = Screen(), np.random.default_rng(0)
    stuck = rng.random((100, 3))
    for step in range(3):
        screen.fault_of(Odometry(step, from_xyz_rpy(0.1 * step)))
        faults = [
            screen.fault_of(cloud_of(step, points, np.eye(4), name))
            for name, points in (("rear", stuck), ("front", rng.random((100, 3))))
        ]
        lidars = [(rng.random((100, 3)), 1.0), (stuck, 0.2), (rng.random((70, 3)), 0.4)]
        main, *others = (Scan(step, points, None, from_xyz_rpy(z=z)) for points, z in lidars)
        scan = screen.without_frozen_parts(merged(main, others))
    assert faults == ["The cloud of 'rear' does not change though the robot has moved", ""]
    assert (len(scan.points_lidar), scan.parts) == (170, (main, others[1]))


def test_plain_arrays_give_the_same_readings():
    grid = np.ones((480, 640, 3))
    grid[:240] = np.nan
    assert len(cloud_of(1.0, grid, T_BASE_SENSOR, "front").points_sensor) == pytest.approx(6000, rel=0.05)
    assert cloud_of(1.0, [], T_BASE_SENSOR, "front").points_sensor.shape == (0, 3)
    scan = laser_scan_of(1.0, [1.0, math.inf, 2.0], 0.0, math.pi / 4, T_BASE_SENSOR, "front")
    assert scan.points_sensor == pytest.approx(np.array([[1, 0, 0], [0, 2, 0]]), abs=1e-6)
    echoes = [echo_of(1.0, reading, 4.0, 0.4, T_BASE_SENSOR, "front") for reading in (1.0, 4.0, math.nan)]
    assert [each and each.range_m for each in echoes] == [1.0, math.inf, None]


@pytest.mark.parametrize(
    ("make", "arguments", "complaint"),
    [
        (cloud_of, (np.ones((5, 4)), np.eye(4), "a"), r"\(N, 3\)"),
        (cloud_of, (np.ones((5, 3)), np.eye(4), ""), "give a name"),
        (cloud_of, (np.ones((5, 3)), np.full((4, 4), np.nan), "a"), "not finite"),
        (laser_scan_of, (np.ones(270), -135, 1, np.eye(4), "a"), "in radians"),
        (laser_scan_of, (np.ones((2, 9)), 0, 0.1, np.eye(4), "a"), "one range for each beam"),
        (echo_of, (1.0, 4.0, 25, np.eye(4), "a"), "0 to pi radians"),
        (echo_of, (1.0, math.inf, 0.4, np.eye(4), "a"), "max_range_m"),
        (echo_of, ("far", 4.0, 0.4, np.eye(4), "a"), "not made of numbers"),
    ],
)
def test_bad_arrays_are_refused_with_the_cure(make, arguments, complaint):
    with pytest.raises(InputError, match=complaint):
        make(0.0, *arguments)
