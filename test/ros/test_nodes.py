"""The launch file's nodes as separate rclpy processes, fed from a recorded bag. `make ros` builds what they need."""

from dataclasses import replace

import numpy as np
import pytest

from support.workspace import printed_by, recorded_run
from trundle.bags.reader import Bag
from trundle.files.tum import read_tum
from trundle.geometry.poses import from_quaternion
from trundle.robot.braking import SHARES
from trundle.robot.chassis import Robot
from trundle.robot.kinematics import sighted_speed_mps
from trundle.sensors.measurements import Odometry
from trundle.settings import RobotSettings, SensorSettings

GOAL_X = 30  # Far enough past the box, whose corner slows the robot, to regain full speed.


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return recorded_run(tmp_path_factory.mktemp("ros"), GOAL_X)


@pytest.fixture(scope="module")
def heard(run):
    return printed_by(
        run, "play_into_nodes.py", run / "bag", GOAL_X, 2.4, f"map:={run / 'map'}", f"config:={run / 'config.yaml'}"
    )


def test_it_finds_itself_with_no_initial_pose_and_publishes_the_pose(heard, run):
    truth = read_tum(run / "ground_truth.tum")
    assert heard["states"][0] == "lost"
    assert len(heard["poses"]) > 0.6 * len(truth)
    for stamp_ns, *pose in heard["poses"]:
        assert from_quaternion(pose[:3], pose[3:]) == pytest.approx(truth.at(stamp_ns), abs=0.06)


def test_map_to_odom_puts_the_odometry_on_the_truth(heard, run):
    truth = read_tum(run / "ground_truth.tum")
    odometry = {
        m.stamp_ns: m.T_odom_base for m in Bag(run / "bag", SensorSettings()).measurements() if isinstance(m, Odometry)
    }
    edges = [
        (stamp_ns, pose)
        for stamp_ns, *frames, pose in heard["tf"]
        if frames == ["map", "odom"] and stamp_ns in truth.stamps_ns
    ]
    assert len(edges) > 0.5 * len(truth)
    for stamp_ns, pose in edges:
        assert from_quaternion(pose[:3], pose[3:]) @ odometry[stamp_ns] == pytest.approx(truth.at(stamp_ns), abs=0.08)


def test_odom_to_base_is_published_only_while_nobody_else_does(heard):
    stamps_ns = [
        stamp_ns
        for stamp_ns, *frames, _ in heard["tf"]
        if frames == ["odom", "base_link"] and stamp_ns not in heard["played_tf"]
    ]
    assert len(stamps_ns) > 50
    assert min(stamps_ns) > max(heard["played_tf"]) + 10**9
    assert len([edge for edge in heard["tf"] if edge[1] == "odom" and edge[0] in heard["played_tf"]]) == len(
        heard["played_tf"]
    )


def test_cmd_vel_drives_steers_round_the_obstacle_and_stops_when_the_sensors_do(heard, run):
    stamps_ns, speeds, yaw_rates = np.array(heard["cmd_vel"]).T
    assert not speeds[stamps_ns <= heard["poses"][0][0]].any()
    # The recorded robot ignores the emergency stop, so its brakes are taken to be at their weakest.
    weakest = replace(robot := Robot.of(RobotSettings()), max_accel=SHARES[-1] * robot.max_accel)
    assert speeds.max() == pytest.approx(sighted_speed_mps(weakest, 3.28), abs=0.02)
    assert np.abs(yaw_rates).max() > 0.15
    assert speeds[stamps_ns <= heard["end_ns"]][-1] > 0.5
    after = stamps_ns >= heard["end_ns"] + 0.3e9
    assert after.any()
    assert not speeds[after].any()


def test_the_lawn_is_published_as_costs_where_it_lies(heard, run):
    truth = read_tum(run / "ground_truth.tum")
    odometry = {
        m.stamp_ns: m.T_odom_base for m in Bag(run / "bag", SensorSettings()).measurements() if isinstance(m, Odometry)
    }
    stamp_ns, cells = max(heard["lawn"], key=lambda each: len(each[1]))
    points = np.column_stack([cells, np.zeros(len(cells)), np.ones(len(cells))])
    x, y = (truth.at(stamp_ns) @ np.linalg.inv(odometry[stamp_ns]) @ points.T)[:2]
    assert len(cells) > 250
    assert np.mean((np.abs(x - 10) < 2.3) & (np.abs(y - 0.6) < 0.8)) > 0.8


def test_the_emergency_stop_holds_until_released_and_a_crossing_cannot_be_permitted_in_advance(heard):
    assert not any(
        speed or yaw_rate for stamp_ns, speed, yaw_rate in heard["cmd_vel"] if stamp_ns < heard["released_ns"]
    )
    assert [service for service, done in heard["services"].items() if not done] == ["permit_crossing"]
