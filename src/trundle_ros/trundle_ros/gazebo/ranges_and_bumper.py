"""The range sensors and the bumper. Gazebo has neither message, so they are made here, whichever bridge runs."""

import math
from typing import Any

from sensor_msgs.msg import Range
from std_msgs.msg import Bool

from trundle.messages.roles import SHARED_TOPICS
from trundle.sim.near_field import Rig
from trundle_ros.convert import header
from trundle_ros.gazebo.link import Link, frame_of, stamp_ns

_REPEAT_NS = 100_000_000
_RELEASE_NS = 100_000_000
"""Gazebo tells of contacts while they last, and never that one has ended."""


class RangesAndBumper:
    def __init__(self, node: Any, rig: Rig) -> None:
        self._link, self._pressed, self._told_ns = Link(), False, 0
        self._bumper = node.create_publisher(Bool, SHARED_TOPICS["bumper"], 10) if rig.bumper else None
        if rig.ranges:
            ranges = node.create_publisher(Range, SHARED_TOPICS["range"], len(rig.ranges))
            topic = f"/{SHARED_TOPICS['range']}"
            self._link.subscribe("laserscan", "LaserScan", topic, lambda fan: ranges.publish(_nearest(fan)))

    def feel(self, now_ns: int, touched_ns: int | None) -> None:
        pressed = touched_ns is not None and now_ns - touched_ns < _RELEASE_NS
        if self._bumper is not None and (pressed != self._pressed or now_ns - self._told_ns >= _REPEAT_NS):
            self._pressed, self._told_ns = pressed, now_ns
            self._bumper.publish(Bool(data=pressed))

    def close(self) -> None:
        self._link.close()


def _nearest(fan: Any) -> Any:
    """Of a bundle of rays over the sensor's cone."""
    return Range(
        header=header(stamp_ns(fan), frame_of(fan)),
        field_of_view=fan.angle_max - fan.angle_min,
        min_range=fan.range_min,
        max_range=fan.range_max,
        range=min((each for each in fan.ranges if not math.isnan(each)), default=math.nan),
    )
