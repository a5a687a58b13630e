import json
import sqlite3
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from rosbags.convert import convert
from rosbags.rosbag2 import Writer
from rosbags.typesys import Stores, get_typestore

from support.near_field import camera_info, depth_image, header, laser_scan, mounts, range_message
from trundle.bags.raw import RANGE, ROLES_TOPIC
from trundle.bags.reader import Bag
from trundle.bags.storage import Recording
from trundle.bags.writer import BagWriter, cloud_message, message
from trundle.errors import InputError
from trundle.files.documents import validate
from trundle.geometry.poses import from_xyz_rpy
from trundle.sensors.measurements import Bump, Cloud, Echo, Scan
from trundle.settings import RobotSettings, SensorSettings
from trundle.sim.district import DistrictSpec
from trundle.sim.generate import generate_district
from trundle.sim.lidar import LidarSpec
from trundle.sim.near_field import LaserScanSpec, NearFieldSpec
from trundle.sim.scenario import Scenario
from trundle.sim.world import World

POINTS = np.random.default_rng(0).uniform(1, 3, (300, 3))
MOUNTS = mounts(
    top=from_xyz_rpy(0.1, 0, 0.9),
    laser=from_xyz_rpy(0.35, 0, 0.2),
    front=from_xyz_rpy(0.35, 0, 0.6),
    front_optical=from_xyz_rpy(0.35, 0, 0.6),
    base_footprint=from_xyz_rpy(z=-0.1),
)


def cloud(frame, timed=False):
    return cloud_message(header(frame), POINTS, np.linspace(0, 0.1, len(POINTS)) if timed else None)


def bag_of(folder, topics):
    with BagWriter(folder / "bag") as writer:
        for received_ns, (topic, content) in enumerate({"/tf_static": MOUNTS, **topics}.items()):
            writer.write_message(topic, content, received_ns)
    return folder / "bag"


@pytest.mark.parametrize("storage", ["mcap", "sqlite3"])
def test_all_that_the_simulator_senses_comes_back_with_no_settings(tmp_path, storage):
    rig = NearFieldSpec(
        lidars=[LidarSpec(columns=128, mount=(x, 0, 0.7, 0, 0, 0)) for x in (-0.3, 0.3)],
        laser_scans=[LaserScanSpec(mount=(0.4, 0, 0.3, 0, 0, 0))],
    )
    district = DistrictSpec(seed=3, columns=1, rows=1)
    scenario = Scenario(district=district, start=(6, 2.4, 0), goal=(20, 2.4), people=0, near_field=rig)
    world, sent = World(generate_district(district), scenario, RobotSettings()), []
    with BagWriter(path := tmp_path / "bag") as writer:
        for each in (each for _ in range(3) for each in world.sweep()):
            writer.write(each, world.now_ns)
            sent.append(each)
    if storage != "mcap":
        convert([path], path := tmp_path / "other", storage, 8, None, "file", None, None, (), (), (), ())
    read = list(Bag(path, SensorSettings()).measurements())
    for kind in (Scan, Cloud, Echo, Bump):
        pairs = list(zip(*([m for m in each if isinstance(m, kind)] for each in (read, sent)), strict=True))
        assert pairs
        for ours, theirs in pairs:
            assert len(getattr(ours, "parts", ())) == 3 * (kind is Scan)
            for name in kind.__dataclass_fields__.keys() - {"parts"}:
                got, wanted = getattr(ours, name), getattr(theirs, name)
                if name == "points_sensor" and theirs.planar:  # Its beams may begin elsewhere in the fan.
                    got, wanted = (each[np.argsort(np.arctan2(each[:, 1], each[:, 0]))] for each in (got, wanted))
                assert np.allclose(got, wanted, rtol=0, atol=1e-4) if name != "sensor" else got == wanted
    without = Bag(path, SensorSettings(), with_near_field=False).measurements()
    assert not {type(each) for each in without} & {Cloud, Echo, Bump}


@pytest.mark.parametrize(
    ("topic", "content"),
    [
        ("/front/depth/color/points", cloud("front")),
        ("/zed2/point_cloud", cloud("front")),
        ("/front/points", cloud("front_optical")),
        ("/front/points", replace(cloud("front"), height=150, width=2, row_step=24)),
    ],
)
def test_a_depth_cloud_is_known_by_its_name_frame_or_layout(tmp_path, topic, content):
    bag = bag_of(tmp_path, {topic: content, "/os/points": cloud("top"), "/trundle/obstacles": cloud("odom")})
    assert Bag(bag, SensorSettings()).topics == {"lidar": "/os/points", "depth 1": topic}
    assert Bag(bag, SensorSettings(depth_topics="none")).topics == {"lidar": "/os/points"}


def test_a_cloud_that_could_be_either_has_to_be_named(tmp_path):
    bag = bag_of(tmp_path, {"/a": cloud("front"), "/b": cloud("top", timed=True)})
    with pytest.raises(InputError, match=r"/a, /b\. Choose one .* sensors\.depth_topics"):
        Bag(bag, SensorSettings())
    assert Bag(bag, SensorSettings(depth_topics=["a"])).topics == {"lidar": "/b", "depth 1": "/a"}
    with pytest.raises(InputError, match=r"sensors\.range_topics is 'a', but .* no sensor_msgs/msg/Range"):
        Bag(bag, SensorSettings(lidar_topic="b", range_topics=["a"]))
    with pytest.raises(InputError, match="'a' is named twice"):
        validate({"lidar_topic": "a", "depth_topics": ["a"]}, SensorSettings, "robot.yaml")


@pytest.mark.parametrize("frame", ["top", "base_link", "base_footprint"])
def test_a_scan_that_was_flattened_from_the_cloud_is_left_out_unless_it_is_named(tmp_path, frame):
    scans = {"/scan": laser_scan(frame, [1.0]), "/low": laser_scan("laser", [1.0])}
    bag = bag_of(tmp_path, {"/points": cloud("top"), **scans})
    assert Bag(bag, SensorSettings()).topics == {"lidar": "/points", "laser 1": "/low"}
    assert Bag(bag, SensorSettings(laser_scan_topics=["scan"])).topics["laser 1"] == "/scan"


def test_depth_images_ranges_and_a_bumper_are_found_and_other_flags_are_not(tmp_path):
    topics = {
        "/d435/depth/camera_info": camera_info("front", 8, 6),
        "/d435/depth/image_rect_raw": depth_image("front", np.full((6, 8), 900, np.uint16)),
        "/sonar": range_message("front", 1.0),
        "/lid_open": message("std_msgs/Bool", False),
        "/base/bumper": message("std_msgs/Bool", True),
        "/points": cloud("top"),
    }
    depth, echo, bump, _ = Bag(bag_of(tmp_path, topics), SensorSettings()).measurements()
    assert depth.points_sensor[:, 0] == pytest.approx([0.9] * 48)
    assert (echo.range_m, bump.pressed, bump.stamp_ns) == (1.0, True, 5)


def test_the_recorders_note_settles_what_no_name_shows(tmp_path):
    roles = {"lidar": "/c", "lidar 2": "/a", "depth 1": "/b", "laser 1": "/d", "bumper 1": "/e"}
    note = message("std_msgs/String", json.dumps(roles | {"range 1": "/silent"}))
    others = {"/d": laser_scan("top", [1.0]), "/e": message("std_msgs/Bool", False), ROLES_TOPIC: note}
    bag = bag_of(tmp_path, {**dict.fromkeys(("/a", "/b", "/c"), cloud("top")), **others})
    assert Bag(bag, SensorSettings()).topics == roles


@pytest.mark.parametrize("release", [Stores.ROS2_HUMBLE, Stores.ROS2_JAZZY])
@pytest.mark.parametrize("frame", ["a", "ab", "abc", "abcd"])
def test_a_range_is_read_with_or_without_its_variance_from_a_bag_with_no_definitions(tmp_path, release, frame):
    types = get_typestore(release)
    with Writer(tmp_path / "bag", version=8) as writer:
        content = types.serialize_cdr(range_message(frame, 1.5), RANGE)
        writer.write(writer.add_connection("/sonar", RANGE, typestore=types), 1, content)
    with closing(sqlite3.connect(file := next(tmp_path.glob("bag/*.db3")))) as database, database:
        database.execute("DELETE FROM message_definitions")
    assert Recording(file).first("/sonar").range == 1.5


def test_a_named_sensor_that_was_silent_does_not_bar_the_recorders_bag(tmp_path, caplog):
    note = message("std_msgs/String", json.dumps({"lidar": "/r1/points", "range 1": "/r1/a", "range 2": "/r1/b"}))
    bag = bag_of(tmp_path, {"/r1/points": cloud("top"), "/r1/b": range_message("front", 1.0), ROLES_TOPIC: note})
    assert Bag(bag, SensorSettings(range_topics=["a", "b"])).topics == {"lidar": "/r1/points", "range 1": "/r1/b"}
    assert "/r1/a was silent" in caplog.text
