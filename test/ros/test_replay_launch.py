from dataclasses import replace

import numpy as np

from support import succeeds
from support.near_field import camera_info, depth_image, laser_scan, mounts, range_message
from support.workspace import printed_by
from support.worlds import path
from trundle.bags.writer import BagWriter, message
from trundle.files.tum import read_tum
from trundle.geometry.poses import from_xyz_rpy
from trundle.sensors.measurements import Scan
from trundle.sensors.merging import merged
from trundle.sim.lidar import LidarSpec


def test_the_nodes_and_trundle_replay_agree_on_the_campus(data, tmp_path):
    bag, folder, hint = data / "campus/patrol", tmp_path / "map", "-0.3,-0.2,-0.7,107"
    succeeds("map", "build", data / "campus/survey", "--poses", data / "campus/survey.tum", "-o", folder)
    succeeds("replay", bag, "--map", folder, f"--initial-pose={hint}", "-o", tmp_path / "run")
    heard = printed_by(tmp_path, "replay_bag.py", f"bag:={bag}", f"map:={folder}", f"initial_pose:={hint}", "rate:=0")
    direct = read_tum(tmp_path / "run/trajectory.tum")
    gaps_m = [np.hypot(*(direct.at(int(stamp), 1e-5)[:2, 3] - xy)) for stamp, xy in heard["poses"].items()]
    assert (heard["status"], len(gaps_m) >= 0.99 * len(direct)) == (0, True)
    assert np.sqrt(np.mean(np.square(gaps_m))) < 0.02
    assert ("/replay/cmd_vel" in heard["topics"], "/cmd_vel" in heard["topics"]) == (True, False)


def test_a_bags_near_field_sensors_reach_the_nodes_with_no_settings(town, tmp_path):
    drive, T_base_front = (
        town.drive(path((6, 2.4, 0), (1.5, 0.3, 1.0)), LidarSpec(columns=256)),
        from_xyz_rpy(0.4, 0, 0.5),
    )
    others = {
        "/d435/depth/camera_info": camera_info("d435", 8, 6),
        "/d435/depth/image_rect_raw": depth_image("d435", np.full((6, 8), 900, np.uint16)),
        "/left_sonar": range_message("left", 1.0),
        "/right_sonar": range_message("right", 1.0),
        "/scan": laser_scan("laser", [1.0]),
        "/bumper": message("std_msgs/Bool", False),
    }
    with BagWriter(tmp_path / "bag") as writer:
        writer.write_message(
            "/tf_static",
            mounts(**dict.fromkeys(("d435", "left", "right", "laser"), T_base_front)),
            drive.scans[0].stamp_ns,
        )
        for each in drive.measurements:
            if not isinstance(each, Scan):
                writer.write(each, each.stamp_ns)
                continue
            for topic, content in others.items():
                writer.write_message(topic, content, each.sweep_ns[1])
            rear = replace(
                each, points_lidar=each.points_lidar[:9], times_s=None, T_base_lidar=from_xyz_rpy(-0.3, 0, 0.7)
            )
            writer.write(merged(each, [rear]), each.sweep_ns[1])
    arguments = f"bag:={tmp_path}/bag", f"map:={town.store.folder}", "initial_pose:=6,2.4,0.1,0", "rate:=0"
    heard = printed_by(tmp_path, "replay_bag.py", *arguments)
    assert (heard["status"], heard["near_field"]) == (0, ["d435", "laser", "left", "lidar_2", "right"])
    assert heard["poses"]
