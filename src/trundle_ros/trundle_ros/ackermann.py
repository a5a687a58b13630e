"""Commands as `ackermann_msgs`, for a base that takes a steering angle."""

import math
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from trundle.errors import InputError
from trundle.robot.command import Command

TOPIC = "ackermann_cmd"


class AckermannOutput:
    def __init__(self, host: Any, wheelbase_m: float) -> None:
        if not find_spec("ackermann_msgs"):
            raise InputError(
                "robot.ackermann_wheelbase_m needs ackermann_msgs. Install ros-$ROS_DISTRO-ackermann-msgs."
            )
        self._kind = import_module("ackermann_msgs.msg").AckermannDriveStamped
        self._publisher, self._wheelbase_m = host.create_publisher(self._kind, TOPIC, 10), wheelbase_m
        self._steering_rad = 0.0

    def send(self, command: Command, header: Any) -> None:
        """A stop keeps the steering where it is, so that the robot brakes along its arc."""
        if command.speed:
            self._steering_rad = math.atan(self._wheelbase_m * command.yaw_rate / command.speed)
        message = self._kind(header=header)
        message.drive.speed, message.drive.steering_angle = float(command.speed), self._steering_rad
        self._publisher.publish(message)
