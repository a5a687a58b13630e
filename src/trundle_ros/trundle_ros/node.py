"""What the parts of the stack share: subscriptions, services and timers that work only while the node is active."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from rclpy.clock import Clock, ClockType
from std_srvs.srv import Trigger
from tf2_msgs.msg import TFMessage

from trundle.errors import BadMessage, InputError
from trundle.files.cache import state_folder
from trundle.messages.decoder import Decoder
from trundle.messages.livox import LIVOX_TYPES, livox_cloud
from trundle.messages.roles import DEPTH_INFO, KEYS, NEAR_FIELD, kind_of, named_topics
from trundle.sensors import measurements
from trundle.sensors.screening import Screen
from trundle_ros.clocks import Clocks
from trundle_ros.host import ERROR, OK, WARN, Health, Host
from trundle_ros.roll_call import RollCall
from trundle_ros.topics import LATCHED, best_effort, sensor_topics, type_name

_SILENCE_S = 5.0
_DEPTHS = {"odometry": 50, "imu": 100, "gnss": 5, "lidar": 2, "camera": 1, "camera_info": 1, "depth_image": 1}
_SHARED_DEPTH = 16
"""For a topic that several sensors may share, each of which sends at the same moment."""


class StackNode:
    def __init__(self, host: Host) -> None:
        self.node, self.settings = host, host.settings
        self.decoder = Decoder(self.settings.sensors)
        self._needed, self._near_field = RollCall(), RollCall()
        self._screen, self._clocks = Screen(), Clocks(host.argument("use_sim_time", False))
        self._has_odometry_topic = False

    def map_folder(self) -> Path:
        if not (folder := self.node.argument("map")):
            raise InputError("No map was given. Launch with map:=FOLDER.")
        return Path(folder).expanduser()

    def own_file(self, name: str) -> Path:
        """For this robot, in a folder that outlasts a reboot."""
        return state_folder() / f"{name}{self.node.get_namespace().rstrip('/').replace('/', '-')}"

    @property
    def now_ns(self) -> int:
        return int(self.node.get_clock().now().nanoseconds)

    def subscribe(
        self, kind: Any, topic: str, callback: Callable[[Any], object], qos: Any = 10, raw: bool = False
    ) -> Any:
        """A bad message is named and skipped."""

        def receive(message: Any) -> None:
            self._needed.hear(topic)
            try:
                if self.node.is_active or qos is LATCHED:
                    callback(message)
            except InputError as error:
                self.node.get_logger().warning(f"On {topic}: {error}", throttle_duration_sec=_SILENCE_S)

        return self.node.create_subscription(kind, topic, receive, qos, raw=raw)

    def every(self, period_s: float, action: Callable[[], object], steady: bool = False) -> None:
        """By the robot's clock, which may be simulated, or else by a steady one."""
        clock = Clock(clock_type=ClockType.STEADY_TIME) if steady else None
        self.node.create_timer(period_s, lambda: self.node.is_active and action(), clock=clock)

    def offer(self, name: str, action: Callable[[], str | None]) -> None:
        """A `Trigger` service. The action gives a reason if it refuses."""

        def serve(_: Any, response: Any) -> Any:
            try:
                response.message = action() or ""
            except InputError as error:
                response.message = str(error)
            response.success = not response.message
            return response

        self.node.create_service(Trigger, name, serve)

    def listen(self, every_camera: bool = False, **handlers: Callable[[Any], object]) -> None:
        """Handlers get measurements, by sensor: `lidar`, `odometry`, `imu`, `gnss`, `camera` or `near_field`."""
        decoder, topics = self.decoder, sensor_topics(self.node, self.settings.sensors)
        if "camera" in handlers:
            handlers["camera_info"] = handlers["camera"]
        if "near_field" in handlers:
            handlers |= dict.fromkeys((*NEAR_FIELD, DEPTH_INFO), handlers["near_field"])
        self.subscribe(TFMessage, "/tf_static", decoder.add_transforms, LATCHED)
        self.subscribe(TFMessage, "/tf", lambda message: self._on_tf(message, handlers["odometry"]), best_effort(50))
        # Of messages that wait together, a scan is taken last, so that its cycle has all that came with it.
        for role, (message_type, topic) in sorted(topics.items(), key=lambda each: each[0] == "lidar"):
            if (kind := kind_of(role)) not in handlers or (
                kind.startswith("camera") and role != kind and not every_camera
            ):
                continue
            is_shared = role != kind and kind in KEYS and named_topics(self.settings.sensors, kind) is None
            qos = best_effort(_SHARED_DEPTH if is_shared else _DEPTHS.get(kind, _SHARED_DEPTH))
            is_livox = type_name(message_type) in LIVOX_TYPES
            self.subscribe(message_type, topic, partial(self._on_sensor, role, topic, handlers[kind]), qos, is_livox)
            if not is_shared and (kind in ("lidar", "odometry") or role == "camera"):
                self._needed.expect(topic)
            elif not is_shared and kind in (*NEAR_FIELD, "camera"):
                self._near_field.expect(topic)
        self._odometry_topic = topics["odometry"][1] if "odometry" in topics else None
        self.every(_SILENCE_S, self._report_silence, steady=True)

    def health(self) -> Health:
        if self._needed.silent:
            return ERROR, f"nothing on {' or '.join(self._needed.silent)}", {}
        if self._clocks.fault:
            return ERROR, self._clocks.fault, {}
        level, summary, details = self.own_health()
        if silent := ", ".join(self._near_field.silent):  # The robot drives on, within what the others show.
            return max(level, WARN), f"{summary}; nothing usable from {silent}", details | {"silent_sensors": silent}
        return level, summary, details

    def own_health(self) -> Health:
        return OK, "running", {}

    def stand_down(self) -> None:
        """Called as the node stops being active."""

    def close(self) -> None:
        """Called once, while ROS is still up."""

    def is_from_others(self, edge: measurements.Odometry) -> bool:
        """Whether an `odom -> base` transform is not the echo of one that this node sent."""
        return True

    def _on_sensor(self, sensor: str, topic: str, handler: Callable[[Any], object], message: Any) -> None:
        self._has_odometry_topic |= sensor == "odometry"
        message, now_ns = livox_cloud(message) if isinstance(message, bytes) else message, self.now_ns
        if (measurement := self.decoder.decode(sensor, message, topic, now_ns)) is None:
            return
        if sensor in ("lidar", "odometry"):
            self._clocks.compare(topic, measurement.stamp_ns, now_ns)
        if fault := self._screen.fault_of(measurement):
            raise BadMessage(f"{fault}, so it is not used. Check the driver.")
        if isinstance(measurement, measurements.Scan):
            measurement = self._screen.without_frozen_parts(measurement)
        elif isinstance(measurement, measurements.NearField):
            self._near_field.hear(topic)
            self._near_field.hear(getattr(measurement, "sensor", topic), from_now_on=True)
        elif isinstance(measurement, measurements.Picture) and measurement.camera > 1:
            self._near_field.hear(topic)
        handler(measurement)

    def _on_tf(self, message: Any, handler: Callable[[Any], object]) -> None:
        odometry = self.decoder.add_transforms(message)
        if (
            odometry is not None
            and self.is_from_others(odometry)
            and self._odometry_topic
            and not self._has_odometry_topic
        ):
            self._needed.hear(self._odometry_topic)
            self._screen.fault_of(odometry)
            handler(odometry)

    def _report_silence(self) -> None:
        if self._clocks.fault:
            self.node.get_logger().error(self._clocks.fault, throttle_duration_sec=6 * _SILENCE_S)
        if silent := self._needed.call():
            self.node.get_logger().warning(
                f"Nothing has arrived on {' or '.join(silent)} for {_SILENCE_S:.0f} s. Check the driver, "
                "and the launch arguments points:=, odom:= and image:=.",
                throttle_duration_sec=6 * _SILENCE_S,
            )
        if silent := self._near_field.call():
            self.node.get_logger().warning(
                f"Nothing usable has come from {', '.join(silent)} for {_SILENCE_S:.0f} s. Check the driver, "
                "the mount in tf, and for a depth image its camera_info.",
                throttle_duration_sec=6 * _SILENCE_S,
            )
