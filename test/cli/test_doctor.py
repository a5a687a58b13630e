import re

import pytest
from PIL import Image

from support import succeeds, trundle
from support.near_field import mounts, range_message
from support.worlds import TOWN
from trundle.bags.checkup import check_bag
from trundle.bags.writer import BagWriter
from trundle.geometry.poses import from_xyz_rpy
from trundle.settings import RobotSettings, SensorSettings, Settings
from trundle.sim.generate import generate_district
from trundle.sim.lidar import LidarSpec
from trundle.sim.scenario import Scenario
from trundle.sim.world import World


def recorded(folder, *messages, **changes):
    scenario = Scenario(district=TOWN, start=(6, 2.4, 0), goal=(20, 2.4), people=0, traffic=0, **changes)
    world = World(generate_district(TOWN), scenario, RobotSettings())
    with BagWriter(folder / "bag") as writer:
        for each in (each for _ in range(12) for each in world.sweep()):
            writer.write(each, world.now_ns)
        for topic, message in messages:
            writer.write_message(topic, message, world.now_ns)
    return folder / "bag"


def said_of(subject, output):
    return re.search(rf"^\w+ +{subject}  +(.*)", output, re.MULTILINE)[1]


def drawing_in(output):
    return [line[2:39] for line in output.splitlines() if re.match(r"  [.x?#]{37}", line)]


def test_the_default_sensors_are_listed_and_leave_no_blind_zone(tmp_path):
    output = succeeds("doctor", recorded(tmp_path))
    assert "12 messages at 10.0 Hz" in said_of("depth 'depth3'", output)
    assert "25 degrees wide, to 5.0 m; mounted at [0.35, " in said_of("range 'range0'", output)
    assert said_of("bumper", output).startswith("/near_field/bumper")
    assert (said_of("blind zone", output), said_of("confirm_clear", output)) == ("none", "never needed")
    assert "mend" not in output


def test_a_lidar_alone_has_a_blind_zone_which_is_drawn(tmp_path):
    output = succeeds("doctor", recorded(tmp_path, near_field=None), "--picture", tmp_path / "zone.png")
    assert said_of("blind zone", output).startswith("from the body, 1.3 m ahead, 1.3 m to the left, 1.1 m behind")
    assert said_of("confirm_clear", output).startswith("needed at switch-on")
    assert re.fullmatch(r"\.+x+#+x+\.+", drawing_in(output)[9])
    assert len(Image.open(tmp_path / "zone.png").convert("RGB").getcolors(10**6)) > 10
    assert trundle("doctor", tmp_path / "bag", "--picture", tmp_path / "zone.txt").returncode == 2


def test_a_lidar_that_looks_only_forwards_and_to_the_left_is_drawn_so(tmp_path):
    lidar = LidarSpec(field_of_view_deg=120, mount=(0, 0, 0.9, 0, 0, 45))
    output = succeeds("doctor", recorded(tmp_path, near_field=None, lidar=lidar))
    rows = drawing_in(output)
    assert (rows[0][0], rows[0][-1], rows[-1][0]) == (".", "?", "?")
    assert "all behind, all to the right" in said_of("blind zone", output)


@pytest.mark.parametrize(
    ("lidar", "limit"),
    [
        (LidarSpec(beams=8), "thin bar"),
        (LidarSpec(beams=128, elevation_deg=(-7, 52), mount=(0.1, 0, 0.3, 0, 0, 0)), "drop"),
    ],
)
def test_what_limits_the_speed_is_named(tmp_path, lidar, limit):
    bag = recorded(tmp_path, near_field=None, lidar=lidar)
    checkup = check_bag(bag, Settings(robot=RobotSettings(max_speed_mps=4.0)))
    speed = checkup.findings[-1]
    assert (speed.level, f"show a {limit} only" in speed.text) == ("mend", True)
    assert f"support {checkup.coverage.top_speed_mps:.1f} m/s" in speed.text


def test_sensors_that_are_silent_unmounted_or_unknown_to_the_nodes_are_to_be_mended(tmp_path):
    extra = (
        ("/tf_static", mounts(sonar=from_xyz_rpy(0.3, 0, 0.4))),
        ("/sonar", range_message("sonar", 1.0)),
        ("/loose", range_message("nowhere", 1.0)),
    )
    bag, settings = recorded(tmp_path, *extra), Settings(sensors=SensorSettings(laser_scan_topics=["/scan"]))
    in_a_bag, live = (
        "\n".join(
            f"{f.subject}: {f.text}" for f in check_bag(bag, settings, as_the_nodes=live).findings if f.level != "ok"
        )
        for live in (False, True)
    )
    assert "/scan is in sensors.laser_scan_topics, but is silent" in in_a_bag
    assert "range 'nowhere': not used: it needs its mount in tf" in in_a_bag
    assert "/sonar is not used by the nodes until it is in sensors.range_topics" in live
    assert "near_field" not in live
