"""The embedded simulator as a robot on ROS topics: sensors, a battery and a base."""

import sys
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

import rclpy
from geometry_msgs.msg import Point, Twist, TwistStamped
from rclpy.executors import SingleThreadedExecutor
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import BatteryState

from trundle.bags.raw import RawMessage
from trundle.bags.writer import Encoder
from trundle.errors import TrundleError
from trundle.messages.decoder import stamp_of
from trundle.messages.roles import SHARED_TOPICS
from trundle.sensors.measurements import Measurement, Scan
from trundle.settings import Settings
from trundle.sim.lidar import SWEEP_S
from trundle.sim.rehearsal import district_of
from trundle.sim.robots_map import robots_map
from trundle.sim.scenario import Scenario, load_scenario
from trundle.sim.world import World
from trundle_msgs.msg import Mission, SignalPhase
from trundle_ros import convert, parameters
from trundle_ros.host import signals_told
from trundle_ros.topics import LATCHED_LAST, type_named

_BEHIND_S, _PATIENCE_S = 0.15, 1.0


class SimRobot:
    def __init__(self, node: Any, scenario: Scenario, settings: Settings, keeps_time: bool = True) -> None:
        """With `keeps_time` it sends /clock. Otherwise its stamps are the computer's, as a real robot's are."""
        self.world = World(district_of(scenario, settings.robot), scenario, settings.robot)
        self.node, self._executor, self._range_m = node, SingleThreadedExecutor(), settings.battery.range_km * 1e3
        self._executor.add_node(node)
        self.charge, self.scan_sent_ns, self._ahead_ns = 1.0, 0, 0
        self._publishers, self.encoder = dict[str, Any](), Encoder(self.publish)
        self._clock = node.create_publisher(Clock, "/clock", 10) if keeps_time else None
        self._battery = node.create_publisher(BatteryState, "battery_state", 1)
        self._signal = node.create_publisher(SignalPhase, "trundle/signal_phase", 10)
        node.create_subscription(
            TwistStamped if settings.robot.stamped_commands else Twist, "cmd_vel", self.on_command, 100
        )

    def publish(self, raw: RawMessage) -> None:
        if raw.topic not in self._publishers:
            topic = raw.topic if raw.topic.startswith("/tf") else raw.topic.lstrip("/")
            topic = SHARED_TOPICS["lidar"] if topic.startswith(SHARED_TOPICS["lidar"]) else topic
            qos = LATCHED_LAST if raw.is_latched else 20
            self._publishers[raw.topic] = self.node.create_publisher(type_named(raw.kind), topic, qos)
        self._publishers[raw.topic].publish(bytes(raw.content))

    def spin(self, duration_s: float, until: Callable[[], object] = bool) -> bool:
        end_s = time.monotonic() + duration_s
        self._executor.spin_once(timeout_sec=0.0)
        while not until() and (left_s := end_s - time.monotonic()) > 0:
            self._executor.spin_once(timeout_sec=min(left_s, 0.01))
        return bool(until())

    def sweep(self, start_s: float | None = None) -> int:
        """One turn of the LiDAR: in real time from `start_s`, or else at twice that. Gives the end of the sweep."""
        world, first_ns, told_ns, before_m = self.world, self.world.now_ns, 0, self.world.referee.distance_m
        if self._clock is None and start_s is not None:
            self._ahead_ns = time.time_ns() + round((start_s - time.monotonic()) * 1e9) - first_ns
        for measurement in world.sweep():
            if world.now_ns != told_ns:
                told_ns = world.now_ns
                self.spin(0.01 if start_s is None else start_s + (told_ns - first_ns) * 1e-9 - time.monotonic())
                if self._clock:
                    self._clock.publish(Clock(clock=convert.header(told_ns, "").stamp))
            self.scan_sent_ns = time.time_ns()
            self.encoder.write(_later(measurement, self._ahead_ns), told_ns + self._ahead_ns)
        self.charge = max(self.charge - (world.referee.distance_m - before_m) / self._range_m, 0.0)
        header = convert.header(told_ns + self._ahead_ns, "map")
        if not round(world.time_s / SWEEP_S) % 10:
            self._battery.publish(BatteryState(header=header, percentage=self.charge, present=True))
        for walk, left_s, (x, y) in world.signals_heard():
            place = [Point(x=float(x), y=float(y))]
            self._signal.publish(SignalPhase(header=header, walk=bool(walk), time_left_s=float(left_s), place=place))
        return cast(Scan, measurement).sweep_ns[1] + self._ahead_ns

    def on_command(self, message: Any) -> None:
        command = convert.command_from(message)
        self.world.command(command.speed, command.yaw_rate)


def _later(measurement: Measurement, by_ns: int) -> Measurement:
    if isinstance(measurement, Scan) and measurement.parts:
        parts = tuple(replace(each, stamp_ns=each.stamp_ns + by_ns) for each in measurement.parts)
        measurement = replace(measurement, parts=parts)
    return replace(measurement, stamp_ns=measurement.stamp_ns + by_ns)


def map_for(node: Any, settings: Settings, scratch: Path) -> Path:
    scenario = load_scenario(parameters.value_of(node, "scenario", "demo"))
    node.get_logger().info("Finding the district's map. The first time, it is surveyed, which takes a minute or two.")
    return robots_map(scenario, district_of(scenario, settings.robot), scratch).folder


def main() -> None:
    told = signals_told()
    node = rclpy.create_node("sim_robot", automatically_declare_parameters_from_overrides=True)
    keeps_time, log = parameters.value_of(node, "use_sim_time", False), node.get_logger()
    try:
        scenario = load_scenario(parameters.value_of(node, "scenario", "demo"))
        robot = SimRobot(node, scenario, parameters.settings_of(node, parameters.take_overrides(node)), keeps_time)
    except TrundleError as error:
        log.error(str(error))
        sys.exit(2)
    log.info(f"The robot is on. To deliver: ros2 run trundle_ros deliver {scenario.goal[0]:g},{scenario.goal[1]:g}")
    answered_ns, incidents, start_s = [0], robot.world.referee.incidents, time.monotonic()
    node.create_subscription(Mission, "trundle/mission", lambda m: answered_ns.__setitem__(0, stamp_of(m)), 1)
    while not told:
        known, end_ns = len(incidents), robot.sweep(start_s)
        for incident in incidents[known:]:
            log.warning(f"The referee saw {incident}")
        if keeps_time and end_ns - answered_ns[0] < 3 * SWEEP_S * 1e9:  # A slow computer slows the world.
            robot.spin(_PATIENCE_S, lambda: answered_ns[0] >= end_ns - SWEEP_S * 1e9 / 2)  # noqa: B023
        start_s += SWEEP_S
        if time.monotonic() - start_s > _BEHIND_S * (not keeps_time):
            start_s = time.monotonic()
    node.destroy_node()
    rclpy.shutdown()
