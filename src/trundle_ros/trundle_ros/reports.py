"""Localization's and the mission's reports as ROS messages. They are apart so that the guard need not load either."""

import math
from array import array
from dataclasses import astuple
from typing import Any

import numpy as np
from geometry_msgs.msg import Point

from trundle.arrays import Floats, Transform
from trundle.localization.estimate import Estimate, Metrics, State
from trundle.messages.decoder import decode_pose, stamp_of
from trundle.mission.permission import Signal
from trundle.mission.status import Status
from trundle.robot.command import Command, SpeedLimit
from trundle_msgs import msg as interfaces
from trundle_ros.convert import header, pose_message
from trundle_ros.topics import MAP_FRAME

_POSITION_FIRST = np.ix_([3, 4, 5, 0, 1, 2], [3, 4, 5, 0, 1, 2])


def fill_pose(message: Any, T: Transform, covariance: Floats) -> None:
    """For a `PoseWithCovariance`."""
    message.pose, message.covariance = pose_message(T), covariance[_POSITION_FIRST].reshape(-1)


def estimate_message(estimate: Estimate, duration_ms: float) -> Any:
    message = interfaces.Localization(
        header=header(estimate.stamp_ns, MAP_FRAME),
        state=estimate.state.value,
        reason=estimate.reason,
        error_bound_m=float(estimate.error_bound_m),
        evidence=array("f", astuple(estimate.metrics)),
        duration_ms=duration_ms,
        has_wheels=estimate.has_wheels,
        pose_in_odom=pose_message(estimate.T_odom_base),
    )
    if estimate.T_map_base is not None and estimate.covariance is not None:
        fill_pose(message.pose_in_map, estimate.T_map_base, estimate.covariance)
    return message


def estimate_from(message: Any) -> Estimate:
    in_map, in_odom = (
        decode_pose(p.position, p.orientation, "a pose") for p in (message.pose_in_map.pose, message.pose_in_odom)
    )
    state, covariance = State(message.state), np.reshape(message.pose_in_map.covariance, (6, 6))[_POSITION_FIRST]
    pose = None if state is State.LOST else in_map
    known = message.error_bound_m, message.has_wheels, covariance, message.reason, Metrics(*message.evidence)
    return Estimate(stamp_of(message), state, pose, in_odom, *known)


def mission_message(stamp_ns: int, status: Status, command: Command, cause: str, limits: tuple[SpeedLimit, ...]) -> Any:
    return interfaces.Mission(
        header=header(stamp_ns, MAP_FRAME),
        phase=status.phase.value,
        reason=status.failure or command.reason,
        needs_help=status.trouble,
        intent=status.intent.value,
        planner=command.planner,
        planner_cause=cause,
        distance_m=float(status.remaining_m),
        eta_s=float(status.eta_s),
        fallen_people=[Point(x=x, y=y) for x, y in status.fallen_map.tolist()],
        limits_mps=array("f", [limit.speed_mps for limit in limits]),
        limit_reasons=[limit.reason for limit in limits],
    )


def signal_from(message: Any, now_ns: int) -> Signal:
    left_s = message.time_left_s if message.time_left_s >= 0.0 else math.nan
    return Signal(stamp_of(message) or now_ns, message.walk, left_s, next(((p.x, p.y) for p in message.place), None))
