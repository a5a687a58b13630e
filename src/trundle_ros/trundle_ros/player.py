"""Plays a bag's sensors into the stack, with /clock. Topics are found by type, as `trundle replay` finds them."""

import sys
import time
from collections.abc import Container, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import rclpy.clock
from diagnostic_msgs.msg import DiagnosticArray
from nav_msgs.msg import Odometry
from rclpy.node import Node
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import CompressedImage
from tf2_msgs.msg import TFMessage

from trundle.bags.raw import RANGE, TYPES
from trundle.bags.reader import Bag
from trundle.bags.writer import cloud_message
from trundle.errors import BadMessage, InputError
from trundle.messages.decoder import stamp_of
from trundle.messages.livox import LIVOX_TYPES, LivoxCloud, livox_content
from trundle.messages.point_cloud import decode_cloud
from trundle.messages.roles import DEPTH_INFO, kind_of, roles_of
from trundle.sensors.measurements import Cloud
from trundle.settings import load_settings
from trundle_msgs.msg import Localization
from trundle_ros import convert
from trundle_ros.host import spin
from trundle_ros.topics import LATCHED, MAP_FRAME, sensor_topics, type_name

_NEEDED = ("localization", "perception", "planning", "guard")
_DEPTH_IMAGES = ("depth_image", DEPTH_INFO)
_CLOCK_NS = 20_000_000
_ANSWER_S, _LOST_PAUSE_S = 5.0, 0.1
_MOST_UNREAD, _READ_S = 20, 2.0


class Player(Node):  # type: ignore[misc]
    """At a `rate` of 0, it goes on as soon as localization has answered, and gaps are skipped."""

    def __init__(self) -> None:
        super().__init__("player")
        config, path = (self.declare_parameter(name, "").value for name in ("config", "bag"))
        self._rate = self.declare_parameter("rate", 1.0).value
        settings = load_settings(Path(config).expanduser() if config else None)
        self._bag = Bag(Path(path).expanduser(), settings.sensors, settings.uses_camera)
        topics = sensor_topics(self, settings.sensors)
        if "camera" in self._bag.topics and self._bag.topics["camera"].endswith("/compressed") != (
            topics["camera"][0] is CompressedImage
        ):
            raise InputError(f"The bag's pictures are on {self._bag.topics['camera']}. Launch with image:= that name.")
        outlets = {
            role: topics[_outlet(role, topics)]
            for role in self._bag.topics
            if role in topics or not role.startswith("camera")
        }
        publishers = {outlet: self.create_publisher(*outlet, 100) for outlet in set(outlets.values())}
        self._out = {role: publishers[outlet] for role, outlet in outlets.items()}
        self._as_clouds = [role for role in outlets if role not in topics and kind_of(role) in _DEPTH_IMAGES]
        self._decoder = self._bag.decoder()
        self._out |= {
            "tf": self.create_publisher(TFMessage, "/tf", 100),
            "tf_static": self.create_publisher(TFMessage, "/tf_static", LATCHED),
        }
        self._clock_out = self.create_publisher(Clock, "/clock", 10)
        self._active: set[str] = set()
        self._free_at_s, self.is_done = 0.0, False
        self.create_subscription(DiagnosticArray, "/diagnostics", self._on_diagnostics, 20)
        self.create_subscription(Localization, "trundle/localization", self._on_answer, 10)
        self._read_ns: int | None = None
        """The newest odometry that localization has answered; None while it answers none, as when it is lost."""
        if not self._rate:
            self.create_subscription(Odometry, "trundle/odometry", self._on_odometry_read, 1)
        self._steps = self._play()
        self.create_timer(0.002, self._step, clock=rclpy.clock.Clock(clock_type=rclpy.clock.ClockType.STEADY_TIME))

    def _on_diagnostics(self, message: Any) -> None:
        self._active |= {
            each.name.rpartition("/")[2] for each in message.status if each.values and each.values[0].value == "True"
        }

    def _on_answer(self, message: Any) -> None:
        # The relocalizer runs in real time, so do not race ahead of it.
        self._free_at_s = time.monotonic() + _LOST_PAUSE_S * (message.state == Localization.LOST)

    def _on_odometry_read(self, message: Any) -> None:
        self._read_ns = stamp_of(message)

    def _until_read(self, stamp_ns: int) -> Iterator[bool]:
        """On a busy computer, odometry would otherwise overflow its queue, or be overtaken by the scan."""
        until_s = time.monotonic() + _READ_S
        while self._read_ns is not None and self._read_ns < stamp_ns:
            if time.monotonic() > until_s:
                self._read_ns = None
            yield False

    def _step(self) -> None:
        self.is_done = next(self._steps, True)

    def _play(self) -> Iterator[bool]:
        """Yields whenever it has to wait."""
        while not self._active.issuperset(_NEEDED):
            yield False
        began_s, first_ns, clock_ns = time.monotonic(), None, 0
        unread_ns: list[int] = []
        for role, received_ns, message in self._bag.messages():
            first_ns = received_ns if first_ns is None else first_ns
            while (
                self._rate
                and (now_ns := first_ns + round((time.monotonic() - began_s) * self._rate * 1e9)) < received_ns
            ):
                clock_ns = self._tell_time(now_ns, clock_ns)
                yield False
            if not self._rate:
                yield False  # Gives the nodes time for each message, as their queues are short.
                if unread_ns and (role == "lidar" or len(unread_ns) >= _MOST_UNREAD):
                    yield from self._until_read(unread_ns[-1])
                    unread_ns.clear()
                if role == "odometry":
                    unread_ns.append(stamp_of(message))
            clock_ns = self._tell_time(received_ns, clock_ns)
            if role.startswith("tf"):  # The run that was recorded had a `map -> odom` of its own.
                message.transforms = [
                    edge for edge in message.transforms if edge.header.frame_id.lstrip("/") != MAP_FRAME
                ]
            self._publish(role, message)
            self._free_at_s = time.monotonic() + _ANSWER_S * (role == "lidar" and not self._rate)
            while not self._rate and time.monotonic() < self._free_at_s:
                yield False
        self.get_logger().info("The bag has ended.")

    def _publish(self, role: str, message: Any) -> None:
        if role not in self._out:  # A further camera that the settings do not name.
            return
        kind = type_name(self._out[role].msg_type)
        if role in self._as_clouds:
            cloud = None
            with suppress(BadMessage):
                cloud = self._decoder.decode(role, message, self._bag.topics[role])
            if not isinstance(cloud, Cloud):
                return
            message = cloud_message(message.header, cloud.points_sensor, None)
        elif isinstance(message, LivoxCloud):
            if kind in LIVOX_TYPES:
                self._out[role].publish(livox_content(message))
                return
            message = cloud_message(message.header, *decode_cloud(message, stamp_of(message)))
        elif kind == RANGE:  # ROS 1's has no variance.
            message.variance = getattr(message, "variance", 0.0)
        elif kind in LIVOX_TYPES:
            raise InputError("sensors.livox_messages is true, but the bag holds PointCloud2. Set it to false.")
        self._out[role].publish(bytes(TYPES.serialize_cdr(message, kind)))

    def _tell_time(self, now_ns: int, last_ns: int) -> int:
        if now_ns - last_ns < _CLOCK_NS:
            return last_ns
        self._clock_out.publish(Clock(clock=convert.header(now_ns, "").stamp))
        return now_ns


def _outlet(role: str, topics: Container[str]) -> str:
    """A sensor that the settings do not name goes to its kind's shared topic, and a depth image there as a cloud."""
    if role in topics:
        return role
    return "depth 1" if kind_of(role) in _DEPTH_IMAGES else next(iter(roles_of(kind_of(role), [""])))


def main() -> None:
    try:
        spin(Player, lambda player: player.is_done, lambda _: time.sleep(0.5))
    except InputError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
