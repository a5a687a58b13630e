"""Sends what the nodes tell each other through its message and back, and prints the fields that came out changed."""

import json
from dataclasses import fields

import numpy as np
from geometry_msgs.msg import Point
from rclpy.serialization import deserialize_message, serialize_message

from trundle.geometry.poses import from_xyz_rpy
from trundle.localization.estimate import Estimate, Metrics, State
from trundle.mission.permission import Signal
from trundle.perception.acting import Acting
from trundle.perception.ground import Ground
from trundle.perception.surroundings import Surroundings
from trundle.perception.track import Track
from trundle.robot.command import Command
from trundle.safety.state import SafetyState
from trundle_msgs.msg import SignalPhase
from trundle_ros import convert, reports

STAMP_NS = 1_700_000_000_123_456_789


def wired(message):
    return deserialize_message(serialize_message(message), type(message))


def same(sent, got):
    if np.asarray(sent).dtype.kind == "f":
        return np.shape(sent) == np.shape(got) and np.allclose(sent, got)
    return np.array_equal(sent, got)


def changed(sent, got):
    return [field.name for field in fields(sent) if not same(getattr(sent, field.name), getattr(got, field.name))]


def surroundings(obstacles):
    sent = Surroundings(
        STAMP_NS,
        obstacles,
        sight_m=(9.0, 4.0),
        tracks=(Track(7, "car", 1.0, 2.0, 3.0, 4.0, 4.2, 1.7, 0.3, 1.4, 0.1, 0.2, 0.9, 0.6),),
        tall=np.array([[5.5, -6.5]]),
        lidar_pose=(1.0, -2.0, 0.5),
        range_m=np.array([60.0, 0.0, 30.0]),
        tentative=(Track(9, "person", -1.0, 0.5, 0.75, 0.0),),
        lasting=None if obstacles is None else 2 * obstacles,
        unknown=np.array([[3.0, 1.0], [1.0, 0.5]]),
        unvouched=np.array([[1.0, 0.5]]),
        occlusions=np.array([[7.0, -2.25]]),
    )
    for value in (sent, sent.tracks[0]):  # A new field has to be given a value above, and so be carried.
        unset = [each.name for each in fields(value) if getattr(value, each.name) is each.default is not None]
        assert not unset, unset
    return changed(sent, convert.surroundings_from(wired(convert.surroundings_message(sent, "odom"))))


def estimate():
    in_map, in_odom = from_xyz_rpy(1.0, 2.0, 3.0, 0.1, 0.2, 0.3), from_xyz_rpy(4.0, 5.0, yaw=-1.0)
    metrics = Metrics(900, 800, 0.125, 0.25, 0.375, 0.5, 0.625, 0.75, 40.0, 0.0625, 5, True, 0.875)
    covariance = np.arange(36.0).reshape(6, 6)
    sent = Estimate(STAMP_NS, State.DEGRADED, in_map, in_odom, 0.25, False, covariance, "few points", metrics)
    return changed(sent, reports.estimate_from(wired(reports.estimate_message(sent, 1.5))))


def ground():
    sent = Ground(STAMP_NS, np.array([3.0, -4.0]), np.array([[-1, 0, 50], [100, 0, 0]], np.int8))
    return changed(sent, convert.ground_from(wired(convert.ground_message(sent, "odom"))))


def safety():
    sent = SafetyState(STAMP_NS, Command(0.3, -0.7), "obstacle", True, True)
    return changed(sent, convert.safety_from(wired(convert.safety_message(sent, "base_link"))))


def acting(track):
    sent = Acting("waving", 0.75, 1.0, 2.0, track, True)
    return changed(sent, *convert.actions_from(wired(convert.actions_message(STAMP_NS, "odom", (sent,)))))


def signal():
    full = SignalPhase(header=convert.header(STAMP_NS, "map"), walk=True, time_left_s=7.5, place=[Point(x=1.0, y=2.0)])
    bare = reports.signal_from(wired(SignalPhase(walk=True)), STAMP_NS)
    unknown = ["bare"] * (not (bare.stamp_ns == STAMP_NS and np.isnan(bare.time_left_s) and bare.place_map is None))
    return changed(Signal(STAMP_NS, True, 7.5, (1.0, 2.0)), reports.signal_from(wired(full), 0)) + unknown


if __name__ == "__main__":
    views = {"seen": np.array([[1.5, 2.5]]), "clear": np.empty((0, 2)), "blind": None}
    rest = {
        "estimate": estimate(),
        "ground": ground(),
        "safety": safety(),
        "signal": signal(),
        "tracked": acting(0),
        "untracked": acting(None),
    }
    print(json.dumps({name: surroundings(obstacles) for name, obstacles in views.items()} | rest))
