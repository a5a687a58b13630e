import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest
from rosbags.convert import convert
from rosbags.highlevel import AnyReader
from rosbags.rosbag2 import Writer
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from support import succeeds, trundle
from support.livox import livox_message
from support.worlds import path
from trundle import Stack
from trundle.bags import writer as encoding
from trundle.bags.reader import Bag
from trundle.bags.writer import BagWriter
from trundle.errors import InputError
from trundle.geometry.poses import between, from_xyz_rpy, transform_points
from trundle.geometry.trajectory import Trajectory
from trundle.sensors.measurements import GnssFix, Imu, Odometry, Scan
from trundle.settings import SensorSettings, Settings
from trundle.sim.lidar import LidarSpec


@pytest.fixture(scope="module")
def drive(town):
    return town.drive(path((6, 2.4, 0), (1.0, 0.3, 0.5)), LidarSpec(columns=128, mount=(0.1, 0, 0.9, 0, 0, 90)))


@pytest.fixture(scope="module")
def clean(drive, tmp_path_factory):
    folder = tmp_path_factory.mktemp("bags") / "clean"
    with BagWriter(folder) as writer:
        for each in drive.measurements:
            writer.write(each, each.stamp_ns + (10**8 if isinstance(each, Scan) else 0))
    return folder


def rewritten(source, target, change):
    """`change` takes a topic, a message and its receive time, and yields such triples."""
    with AnyReader([source]) as reader, BagWriter(target) as writer:
        for connection, received_ns, raw in reader.messages():
            for triple in change(connection.topic, reader.deserialize(raw, connection.msgtype), received_ns):
                writer.write_message(*triple)
    return target


def assert_same(bag, drive, kinds=(Scan, Odometry, Imu, GnssFix), **settings):
    read = list(Bag(bag, SensorSettings(**settings)).measurements())
    for kind in kinds:
        pairs = list(
            zip(*([m for m in each if isinstance(m, kind)] for each in (read, drive.measurements)), strict=True)
        )
        assert pairs
        for ours, theirs in pairs:
            assert ours.stamp_ns == theirs.stamp_ns
            for name in type(theirs).__dataclass_fields__:
                np.testing.assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-7)


def test_what_is_written_is_read(clean, drive):
    assert_same(clean, drive)


def test_a_bare_file_and_a_folder_without_metadata(clean, drive, tmp_path):
    shutil.copy(next(clean.glob("*.mcap")), tmp_path / "a.mcap")
    for bag in (tmp_path / "a.mcap", tmp_path, clean / "metadata.yaml"):
        assert_same(bag, drive)


@pytest.mark.parametrize(
    ("name", "compress", "mode"), [("db", None, "file"), ("zstd", "zstd", "message"), ("one.bag", None, "file")]
)
def test_other_storage(clean, drive, tmp_path, name, compress, mode):
    convert([clean], tmp_path / name, "sqlite3", 8, compress, mode, None, None, (), (), (), ())
    assert_same(tmp_path / name, drive)


def test_other_names_namespaces_and_leading_slashes(clean, drive, tmp_path):
    def renamed(topic, message, received_ns):
        for part in getattr(message, "transforms", [message]):
            part.header.frame_id = "/r1/" + part.header.frame_id
            if hasattr(part, "child_frame_id"):
                part.child_frame_id = "r1/" + part.child_frame_id
        yield "/r1" + topic.replace("points", "os/cloud"), message, received_ns

    assert_same(rewritten(clean, tmp_path / "bag", renamed), drive)


def without(*topics):
    return lambda topic, *rest: [(topic, *rest)] if topic not in topics else []


def test_odometry_only_as_tf(clean, drive, tmp_path):
    assert_same(rewritten(clean, tmp_path / "bag", without("/odom")), drive)


def test_a_scan_waits_for_odometry_that_was_received_after_it(clean, tmp_path):
    bag = rewritten(clean, tmp_path / "bag", lambda topic, m, ns: [(topic, m, ns + 80_000_000 * (topic == "/odom"))])
    latest_ns = 0
    for each in Bag(bag, SensorSettings()).measurements():
        latest_ns = each.stamp_ns if isinstance(each, Odometry) else latest_ns
        assert not isinstance(each, Scan) or latest_ns >= each.sweep_ns[1]


def test_two_lidars_are_listed_and_one_can_be_chosen(clean, drive, tmp_path):
    bag = rewritten(clean, tmp_path / "bag", lambda t, *rest: [(t, *rest), *[("/rear", *rest)] * (t == "/points")])
    with pytest.raises(InputError, match=r"/points, /rear\. Choose one with sensors\.lidar_topic"):
        Bag(bag, SensorSettings())
    assert_same(bag, drive, lidar_topic="rear")


def test_a_missing_mount_is_named_and_can_be_given(clean, drive, tmp_path):
    bag = rewritten(clean, tmp_path / "bag", without("/tf_static"))
    with pytest.raises(InputError, match=r"'lidar' to 'base_link'.*sensors\.lidar_mount"):
        list(Bag(bag, SensorSettings()).measurements())
    assert_same(bag, drive, [Scan], lidar_mount=(0.1, 0, 0.9, 0, 0, 90))
    assert drive.scans[0].T_base_lidar == pytest.approx(from_xyz_rpy(0.1, 0, 0.9, yaw=np.pi / 2))


def test_an_all_zero_quaternion_is_refused_by_name(clean, tmp_path):
    def zeroed(topic, message, received_ns):
        if topic == "/tf_static":
            message.transforms[-1].transform.rotation.z = message.transforms[-1].transform.rotation.w = 0.0
        yield topic, message, received_ns

    with pytest.raises(InputError, match="all-zero quaternion"):
        list(Bag(rewritten(clean, tmp_path / "bag", zeroed), SensorSettings()).measurements())


def test_gnss_with_no_fix_is_passed_over(clean, tmp_path):
    def unfixed(topic, message, received_ns):
        if topic == "/fix":
            message.status.status = -1
        yield topic, message, received_ns

    read = Bag(rewritten(clean, tmp_path / "bag", unfixed), SensorSettings()).measurements()
    assert {type(each) for each in read} == {Scan, Odometry, Imu}


@pytest.mark.parametrize("name", ["husky_no_lidar.bag", "novatel_no_metadata.db3", "velodyne_packets_only"])
def test_real_bags_without_a_cloud_say_so(data, name):
    with pytest.raises(InputError, match="has no sensor_msgs/PointCloud2 topic; it holds /"):
        Bag(data / "samples/bags" / name, SensorSettings())


@pytest.mark.parametrize("form", ["mcap", "db3", "bag", "lz4.bag", "bag.active"])
def test_a_recording_cut_by_power_loss_gives_what_came_before(town, tmp_path, caplog, form):
    drive = town.drive(path((6, 2.4, 0), (1.0, 0.3, 1.0)))
    with BagWriter(folder := tmp_path / "bag") as writer:
        for each in drive.measurements:
            writer.write(each, each.stamp_ns + (10**8 if isinstance(each, Scan) else 0))
    if form != "mcap":
        folder = tmp_path / "converted"
        target = folder if form == "db3" else folder.mkdir() or folder / "a.bag"
        convert(
            [tmp_path / "bag"], target, "sqlite3", 8, "lz4" * ("lz4" in form) or None, "file", None, None, *[()] * 4
        )
    (folder / "metadata.yaml").unlink(missing_ok=True)
    (file,) = folder.iterdir()
    file.write_bytes(file.read_bytes()[: int(0.8 * file.stat().st_size)])
    file.rename(file.with_name(f"a.{form}"))
    scans = [each for each in Bag(folder, SensorSettings()).measurements() if isinstance(each, Scan)]
    assert 5 <= len(scans) < len(drive.scans)
    assert all(
        (ours.points_lidar == theirs.points_lidar).all() for ours, theirs in zip(scans, drive.scans, strict=False)
    )
    assert "was cut short" in caplog.text


def test_an_mcap_from_ros_1_opens(data):
    file = data / "samples/bags/ouster_ros1_profile.mcap"
    with pytest.raises(InputError, match=r"os1_sensor\).*sensors\.base_frame"):
        list(Bag(file, SensorSettings()).measurements())
    bag = Bag(file, SensorSettings(base_frame="os1_sensor"))
    scans = [each for each in bag.measurements() if isinstance(each, Scan)]
    assert len(scans) == bag.scan_count > 0
    assert np.ptp(scans[0].times_s) == pytest.approx(0.1, abs=0.01)


def test_two_lidars_merge_into_the_scan_that_one_would_give(drive, tmp_path):
    T_base_rear = from_xyz_rpy(-0.3, 0.1, 0.5, 0.1, 0, 3.0)
    with BagWriter(tmp_path / "bag") as writer:
        writer._mount("rear", T_base_rear, 0)
        for scan in drive.scans:
            half = len(scan.times_s) // 2
            points = transform_points(between(T_base_rear, scan.T_base_lidar), scan.points_lidar[half:])
            rear = encoding._cloud(Scan(scan.stamp_ns + 10**7, points, scan.times_s[half:] - 0.01, T_base_rear))
            rear.header.frame_id = "rear"
            writer.write_message("/rear", rear, scan.stamp_ns)
            writer.write(
                Scan(scan.stamp_ns, scan.points_lidar[:half], scan.times_s[:half], scan.T_base_lidar), scan.stamp_ns + 1
            )
    read = Bag(tmp_path / "bag", SensorSettings(more_lidar_topics=["rear"])).measurements()
    for ours, theirs in zip(read, drive.scans, strict=True):
        assert ours.points_lidar == pytest.approx(theirs.points_lidar, abs=1e-4)
        assert ours.times_s == pytest.approx(theirs.times_s, abs=1e-6)


def test_livox_messages_are_read_by_the_definition_in_the_bag(drive, tmp_path):
    types, scan = get_typestore(Stores.ROS2_HUMBLE), drive.scans[0]
    point, cloud = "livox_ros_driver2/msg/CustomPoint", "livox_ros_driver2/msg/CustomMsg"
    types.register(get_types_from_msg("uint32 offset_time\nfloat32 x\nfloat32 y\nfloat32 z", point))
    types.register(get_types_from_msg("std_msgs/Header header\nuint64 timebase\nCustomPoint[] points", cloud))
    points = [
        types.types[point](round(t * 1e9), *xyz)
        for t, xyz in zip(scan.times_s.tolist(), scan.points_lidar, strict=True)
    ]
    message = types.types[cloud](
        encoding.header_message(scan.stamp_ns, "livox"), scan.stamp_ns, [types.types[point](0, 0, 0, 0), *points]
    )
    with Writer(tmp_path / "bag", version=8) as writer:
        writer.write(
            writer.add_connection("/livox/lidar", cloud, typestore=types), 1, types.serialize_cdr(message, cloud)
        )
    (read,) = Bag(tmp_path / "bag", SensorSettings(lidar_mount=(0, 0, 1, 0, 0, 0))).measurements()
    assert (read.points_lidar == scan.points_lidar).all()
    assert read.times_s == pytest.approx(scan.times_s, abs=1e-6)


def test_livox_messages_are_read_from_a_bag_with_no_definitions(drive, tmp_path):
    scan = drive.scans[0]
    with BagWriter(tmp_path / "mcap") as writer:
        writer.write_message("/livox/lidar", livox_message(scan), 1)
    convert([tmp_path / "mcap"], tmp_path / "bag", "sqlite3", 8, None, "file", None, None, (), (), (), ())
    with closing(sqlite3.connect(file := next(tmp_path.glob("bag/*.db3")))) as database, database:
        database.execute("DELETE FROM message_definitions")
    (read,) = Bag(file, SensorSettings(lidar_mount=(0, 0, 1, 0, 0, 0))).measurements()
    assert (read.points_lidar == scan.points_lidar).all()


def test_doctor_describes_a_good_bag_and_names_what_to_mend_in_a_bad_one(clean, tmp_path):
    good = succeeds("doctor", clean)
    for fact in (
        "/points: 5 messages at 10.0 Hz",
        "per-point time in 'time'",
        "mounted at [0.10, 0.00, 0.90, 0, 0, 90]",
    ):
        assert fact in good
    assert "mend" not in good

    def spoil(topic, message, received_ns):
        if topic == "/imu":
            message.header.stamp.sec -= 37
        if topic != "/tf_static":
            yield topic, message, received_ns

    bad = trundle("doctor", rewritten(clean, tmp_path / "bad", spoil))
    assert (bad.returncode, "imu is -36.90 s off the LiDAR" in bad.stdout, "sensors.lidar_mount" in bad.stdout) == (
        1,
        True,
        True,
    )


def test_doctor_names_a_lidar_topic_that_is_listed_but_holds_nothing(clean, tmp_path):
    convert([clean], tmp_path / "bag", "sqlite3", 8, None, "file", None, None, (), (), (), ())
    with closing(sqlite3.connect(next(tmp_path.glob("bag/*.db3")))) as database, database:
        database.execute("DELETE FROM messages WHERE topic_id = (SELECT id FROM topics WHERE name = '/points')")
    said = trundle("doctor", tmp_path / "bag")
    assert said.returncode != 0
    assert "none of its messages" in " ".join(said.stdout.split())


def transforms(*edges):
    return encoding.message("tf2_msgs/TFMessage", [encoding.edge_message(*each) for each in edges])


@pytest.mark.parametrize("dropped", ["", "/tf"])
def test_clouds_in_the_odom_frame_are_read_as_the_lidars_own(clean, drive, tmp_path, dropped):
    wheels = Trajectory((each.stamp_ns, each.T_odom_base) for each in drive.only(Odometry).measurements)
    scans = iter(drive.scans)

    def in_odom(topic, message, received_ns):
        if topic == "/points":
            scan = next(scans)
            points = transform_points(wheels.at(scan.stamp_ns, 0.1) @ scan.T_base_lidar, scan.points_lidar)
            message = encoding.cloud_message(encoding.header_message(scan.stamp_ns, "odom"), points, scan.times_s)
        return [(topic, message, received_ns)] * (topic != dropped)

    read = Bag(rewritten(clean, tmp_path / "bag", in_odom), SensorSettings()).measurements()
    for ours, theirs in zip((each for each in read if isinstance(each, Scan)), drive.scans, strict=True):
        assert ours.points_lidar == pytest.approx(theirs.points_lidar, abs=1e-4)
        assert ours.T_base_lidar == pytest.approx(theirs.T_base_lidar)


def test_an_imu_in_g_a_fix_of_unknown_status_and_a_second_parent_of_the_lidar(clean, drive, tmp_path):
    def as_drivers_do(topic, message, received_ns):
        if topic == "/imu":
            felt = message.linear_acceleration
            felt.x, felt.y, felt.z = (each / 9.80665 for each in (felt.x, felt.y, felt.z))
        if topic == "/fix":
            message.status.status = -2
        if topic == "/points":
            yield "/tf", transforms((received_ns, "unilidar_imu", "lidar", from_xyz_rpy(0.01))), received_ns - 1
        yield topic, message, received_ns

    assert_same(rewritten(clean, tmp_path / "bag", as_drivers_do), drive)


def test_livox_interfaces_messages_are_read(drive, tmp_path):
    with BagWriter(tmp_path / "bag") as writer:
        writer.write_message("/livox/lidar", livox_message(drive.scans[0], "livox_interfaces"), 1)
    (scan,) = Bag(tmp_path / "bag", SensorSettings(lidar_mount=(0, 0, 1, 0, 0, 0))).measurements()
    assert scan.points_lidar == pytest.approx(drive.scans[0].points_lidar)


def test_a_base_link_above_base_footprint_sees_what_one_on_the_ground_does(clean, tmp_path):
    def raised(topic, message, received_ns):
        if topic == "/tf_static":
            for edge in message.transforms:
                edge.transform.translation.z -= 0.33
            message.transforms += transforms((0, "base_footprint", "base_link", from_xyz_rpy(z=0.33))).transforms
        return [(topic, message, received_ns)] * (topic != "/tf")

    def obstacles(bag):
        with Stack(None, Settings()) as stack:
            return list(filter(None, map(stack.feed, Bag(bag, SensorSettings()).measurements())))[-1].obstacles

    assert len(obstacles(rewritten(clean, tmp_path / "bag", raised))) == pytest.approx(len(obstacles(clean)), rel=0.05)
