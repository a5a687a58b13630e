"""The embedded simulator as a robot on ROS topics, for the tests and the latency benchmark."""

import time
from importlib import import_module

import rclpy
from geometry_msgs.msg import Twist, TwistStamped
from rclpy.executors import SingleThreadedExecutor
from rosgraph_msgs.msg import Clock

from trundle.bags.writer import Encoder
from trundle.messages.roles import SHARED_TOPICS
from trundle.settings import Settings
from trundle.sim.generate import generate_district
from trundle.sim.world import World
from trundle_ros import convert
from trundle_ros.topics import LATCHED


class SimRobot:
    """It starts no nodes, but respawns those of its launch while it waits."""

    def __init__(self, launch, scenario, namespace="/", stamped=False):
        self.launch, self.world = launch, World(generate_district(scenario.district), scenario, Settings().robot)
        self.node, self._executor = rclpy.create_node("robot", namespace=namespace), SingleThreadedExecutor()
        self._executor.add_node(self.node)
        self.commands, self._publishers, self.encoder = [], {}, Encoder(self.publish)
        self._clock = self.node.create_publisher(Clock, "/clock", 10)
        self.node.create_subscription(TwistStamped if stamped else Twist, "cmd_vel", self._on_command, 100)

    def publish(self, raw):
        if raw.topic not in self._publishers:
            package, _, name = raw.kind.split("/")
            topic = raw.topic if raw.topic.startswith("/tf") else raw.topic.lstrip("/")
            topic = SHARED_TOPICS["lidar"] if topic.startswith(SHARED_TOPICS["lidar"]) else topic
            kind = getattr(import_module(f"{package}.msg"), name)
            self._publishers[raw.topic] = self.node.create_publisher(kind, topic, LATCHED if raw.is_latched else 20)
        self._publishers[raw.topic].publish(bytes(raw.content))

    def spin(self, duration_s, until=lambda: False):
        end_s = time.monotonic() + duration_s
        while not until() and (left_s := end_s - time.monotonic()) > 0:
            self._executor.spin_once(timeout_sec=min(left_s, 0.01))
            self.launch.tend()
        return until()

    def sweep(self, start_s=None):
        """One turn of the LiDAR: in real time from `start_s`, or else at twice that. Gives the end of the sweep."""
        first_ns, told_ns = self.world.now_ns, 0
        for measurement in self.world.sweep():
            if self.world.now_ns != told_ns:
                told_ns = self.world.now_ns
                self.spin(0.01 if start_s is None else start_s + (told_ns - first_ns) * 1e-9 - time.monotonic())
                self._clock.publish(Clock(clock=convert.header(told_ns, "").stamp))
            self.scan_sent_ns = time.time_ns()
            self.encoder.write(measurement, told_ns)
        return measurement.sweep_ns[1]

    def _on_command(self, message):
        command = convert.command_from(message)
        self.commands.append((self.world.now_ns, command.speed, command.yaw_rate))
        self.world.command(command.speed, command.yaw_rate)
