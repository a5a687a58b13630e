"""What the nodes share: settings, sensor subscriptions, logging and a clean exit."""

import logging
import signal
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import rclpy
from nav_msgs.msg import Odometry
from rclpy.clock import Clock, ClockType
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.signals import SignalHandlerOptions
from sensor_msgs.msg import Imu, NavSatFix, PointCloud2
from std_srvs.srv import Trigger
from tf2_msgs.msg import TFMessage

from trundle.errors import InputError
from trundle.messages.decoder import Decoder
from trundle.sensors import measurements
from trundle.settings import load_settings

LATCHED = QoSProfile(depth=20, durability=DurabilityPolicy.TRANSIENT_LOCAL)
MAP_FRAME = "map"
_SILENCE_S = 5.0


class StackNode:
    def __init__(self, name: str) -> None:
        self.node = Node(name)
        logging.getLogger("trundle").addHandler(_ToRos(self.node))
        config = self.text_parameter("config")
        self.settings = load_settings(Path(config).expanduser() if config else None)
        self.decoder = Decoder(self.settings.sensors)
        self._heard: dict[str, bool] = {}
        self._has_odometry_topic = False

    def text_parameter(self, name: str) -> str:
        return str(self.node.declare_parameter(name, "").value)

    def map_folder(self) -> Path:
        if not (folder := self.text_parameter("map")):
            raise InputError("No map was given. Launch with map:=FOLDER.")
        return Path(folder).expanduser()

    @property
    def now_ns(self) -> int:
        return int(self.node.get_clock().now().nanoseconds)

    def subscribe(self, kind: Any, topic: str, callback: Callable[[Any], object], qos: Any = 10) -> str:
        """A bad message is named and skipped. Returns the topic's full name."""

        def receive(message: Any) -> None:
            if name in self._heard:
                self._heard[name] = True
            try:
                callback(message)
            except InputError as error:
                self.node.get_logger().warning(f"On {name}: {error}", throttle_duration_sec=_SILENCE_S)

        name = str(self.node.create_subscription(kind, topic, receive, qos).topic_name)
        return name

    def offer(self, name: str, action: Callable[[], str | None]) -> None:
        """A `Trigger` service. The action gives a reason if it refuses."""

        def serve(_: Any, response: Any) -> Any:
            response.message = action() or ""
            response.success = not response.message
            return response

        self.node.create_service(Trigger, name, serve)

    def listen(self, **handlers: Callable[[Any], object]) -> None:
        """Subscribe to sensors by name (`lidar`, `odometry`, `imu`, `gnss`). Handlers get measurements."""
        decoder = self.decoder
        sensors: dict[str, tuple[Any, str, Callable[[Any], Any], int]] = {
            "odometry": (Odometry, "odom", self._decode_odometry, 50),
            "imu": (Imu, "imu", decoder.imu, 100),
            "gnss": (NavSatFix, "fix", decoder.fix, 5),
            "lidar": (PointCloud2, "points", decoder.scan, 2),
        }
        self.subscribe(TFMessage, "/tf_static", decoder.add_transforms, LATCHED)
        self.subscribe(TFMessage, "/tf", lambda message: self._on_tf(message, handlers["odometry"]), best_effort(50))
        for sensor, (kind, default_topic, decode, depth) in sensors.items():
            topic = getattr(self.settings.sensors, f"{sensor}_topic") or default_topic
            if sensor in handlers and topic != "none":
                name = self.subscribe(kind, topic, _chained(decode, handlers[sensor]), best_effort(depth))
                if sensor in ("lidar", "odometry"):
                    self.expect(name)
        self.node.create_timer(_SILENCE_S, self._report_silence, clock=Clock(clock_type=ClockType.STEADY_TIME))

    def expect(self, topic: str) -> None:
        """Say so whenever this topic falls silent."""
        self._heard[topic] = False

    def close(self) -> None:
        """Called once, while ROS is still up."""

    def is_from_others(self, edge: measurements.Odometry) -> bool:
        """Whether an `odom -> base` transform is not the echo of one that this node sent."""
        return True

    def _decode_odometry(self, message: Any) -> Any:
        self._has_odometry_topic = True
        return self.decoder.odometry(message)

    def _on_tf(self, message: Any, handler: Callable[[Any], object]) -> None:
        odometry = self.decoder.add_transforms(message)
        if odometry is None or not self.is_from_others(odometry):
            return
        if not self._has_odometry_topic and self.settings.sensors.odometry_topic != "none":
            handler(odometry)

    def _report_silence(self) -> None:
        if silent := [name for name, heard in self._heard.items() if not heard]:
            self.node.get_logger().warning(
                f"Nothing has arrived on {' or '.join(silent)} for {_SILENCE_S:.0f} s. Check the driver, "
                "and the launch arguments points:=, odom:= and image:=.",
                throttle_duration_sec=6 * _SILENCE_S,
            )
        self._heard = dict.fromkeys(self._heard, False)


def run(make_node: Callable[[], StackNode]) -> None:
    # With our own signal handling the context outlives Ctrl-C, so the guard can still send its last zero.
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    signals: list[int] = []
    try:
        stack_node = make_node()
    except InputError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
    except KeyboardInterrupt:
        return
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda received, _: signals.append(received))
    executor = SingleThreadedExecutor()
    executor.add_node(stack_node.node)
    stack_node.node.get_logger().info("Ready.")
    try:
        while not signals:
            executor.spin_once(timeout_sec=0.1)
    finally:
        stack_node.close()
        stack_node.node.destroy_node()
        rclpy.shutdown()


def best_effort(depth: int) -> Any:
    """Matches reliable and best-effort publishers alike."""
    return QoSProfile(depth=depth, reliability=ReliabilityPolicy.BEST_EFFORT)


def _chained(decode: Callable[[Any], Any], handler: Callable[[Any], object]) -> Callable[[Any], None]:
    def receive(message: Any) -> None:
        if (measurement := decode(message)) is not None:
            handler(measurement)

    return receive


class _ToRos(logging.Handler):
    def __init__(self, node: Any) -> None:
        super().__init__(logging.WARNING)
        self._node = node

    def emit(self, record: logging.LogRecord) -> None:
        self._node.get_logger().warning(record.getMessage())
