"""Run in .venv-ros: starts the launch file's nodes, plays a bag into them, and prints what they said as JSON.

It plays in lockstep on simulated time, so the result does not depend on the machine's speed.
Usage: play_into_nodes.py BAG GOAL_X GOAL_Y [launch_argument:=value ...]
"""

import json
import os
import sys
import time
from pathlib import Path

import rclpy
from geometry_msgs.msg import PoseStamped, PoseWithCovarianceStamped, Twist, TwistStamped
from launcher import Launch
from nav_msgs.msg import OccupancyGrid, Odometry
from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import DurabilityPolicy, QoSProfile, qos_profile_sensor_data
from rosbags.highlevel import AnyReader
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import CameraInfo, Image, Imu, NavSatFix, PointCloud2, Range
from std_msgs.msg import Bool
from std_srvs.srv import Trigger
from tf2_msgs.msg import TFMessage

from trundle.messages.decoder import stamp_of
from trundle_msgs.msg import Localization


def xyz_quaternion(position, q):
    return [position.x, position.y, position.z, q.x, q.y, q.z, q.w]


class Player:
    def __init__(self, children):
        self.children = children
        self.node = node = rclpy.create_node("player")
        self.executor = SingleThreadedExecutor()
        self.executor.add_node(node)
        self.now_ns = 0
        self.heard = {"poses": [], "tf": [], "cmd_vel": [], "states": [], "planned": [], "played_tf": [], "lawn": []}
        latched = QoSProfile(depth=10, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        self.publishers = {
            "/points": node.create_publisher(PointCloud2, "/lidar/cloud", qos_profile_sensor_data),
            "/odom": node.create_publisher(Odometry, "/odom", 50),
            "/imu": node.create_publisher(Imu, "/imu", 50),
            "/fix": node.create_publisher(NavSatFix, "/fix", 50),
            "/camera/image": node.create_publisher(Image, "/camera/image", 5),
            "/camera/camera_info": node.create_publisher(CameraInfo, "/camera/camera_info", 5),
            "/near_field/depth": node.create_publisher(PointCloud2, "/near_field/depth", 20),
            "/near_field/range": node.create_publisher(Range, "/near_field/range", 20),
            "/near_field/bumper": node.create_publisher(Bool, "/near_field/bumper", 20),
            "/tf": node.create_publisher(TFMessage, "/tf", 50),
            "/tf_static": node.create_publisher(TFMessage, "/tf_static", latched),
        }
        self.clock = node.create_publisher(Clock, "/clock", 10)
        self.goal = node.create_publisher(PoseStamped, "/goal_pose", 1)
        self.record(PoseWithCovarianceStamped, "/trundle/pose", "poses", self.pose_row)
        node.create_subscription(TFMessage, "/tf", self.on_tf, 100)
        self.record(Twist, "/cmd_vel", "cmd_vel", lambda m: [self.now_ns, m.linear.x, m.angular.z])
        self.record(Localization, "/trundle/localization", "states", lambda m: m.state)
        self.record(TwistStamped, "/trundle/cmd_vel_planned", "planned", stamp_of)
        self.record(OccupancyGrid, "/trundle/ground", "lawn", self.lawn_cells)

    @staticmethod
    def lawn_cells(message):
        info, corner = message.info, message.info.origin.position
        cells = [divmod(index, info.width) for index, cost in enumerate(message.data) if cost == 100]
        size = info.resolution
        return stamp_of(message), [(corner.x + (i + 0.5) * size, corner.y + (j + 0.5) * size) for j, i in cells]

    def record(self, kind, topic, key, row):
        self.node.create_subscription(kind, topic, lambda message: self.heard[key].append(row(message)), 100)

    @staticmethod
    def pose_row(message):
        return [stamp_of(message), *xyz_quaternion(message.pose.pose.position, message.pose.pose.orientation)]

    def on_tf(self, message):
        for edge in message.transforms:
            pose = xyz_quaternion(edge.transform.translation, edge.transform.rotation)
            self.heard["tf"].append([stamp_of(edge), edge.header.frame_id, edge.child_frame_id, pose])

    def spin(self, duration_s, until=lambda: False):
        deadline = time.monotonic() + duration_s
        while time.monotonic() < deadline and not until():
            self.executor.spin_once(timeout_sec=0.005)
            assert all(child.poll() is None for child in self.children), "a node died"
        return until()

    def call(self, service):
        client = self.node.create_client(Trigger, f"/trundle/{service}")
        assert self.spin(30, client.service_is_ready), f"{service} is not offered"
        future = client.call_async(Trigger.Request())
        assert self.spin(30, future.done)
        return future.result().success

    def set_time(self, now_ns):
        self.now_ns, clock = now_ns, Clock()
        clock.clock.sec, clock.clock.nanosec = divmod(now_ns, 10**9)
        self.clock.publish(clock)

    def play(self, bag, goal_xy):
        ready = lambda: self.publishers["/points"].get_subscription_count() == 4 and self.goal.get_subscription_count()  # noqa: E731
        assert self.spin(400, ready), "the nodes did not come up"
        assert self.spin(400, lambda: self.publishers["/camera/image"].get_subscription_count() == 2)
        self.spin(2.0)
        services = ("permit_crossing", "pause", "resume", "cancel", "emergency_stop")
        self.heard["services"] = {service: self.call(service) for service in services}
        goal = PoseStamped()
        goal.header.frame_id, (goal.pose.position.x, goal.pose.position.y) = "map", goal_xy
        self.goal.publish(goal)
        scans = 0
        with AnyReader([bag]) as reader:
            # It ends at full speed, and after its first part nothing else publishes odom -> base_link.
            for connection, received_ns, raw in reader.messages(stop=reader.end_time - 2 * 10**9):
                if connection.topic == "/tf":
                    if received_ns > reader.start_time + 3 * 10**9:
                        continue
                    self.heard["played_tf"].append(received_ns)
                if received_ns > self.now_ns:
                    self.set_time(received_ns)
                if connection.topic == "/points":
                    self.spin(0.03 if self.heard["poses"] else 0.5)  # The relocalizer runs in real time.
                self.publishers[connection.topic].publish(bytes(raw))
                if connection.topic == "/points":
                    scans += 1
                    done = lambda count=scans: len(self.heard["states"]) == len(self.heard["planned"]) == count  # noqa: E731
                    assert self.spin(30, done), f"scan {scans} got no answer"
                    self.spin(0.02)
                    if len(self.heard["poses"]) >= 10 and "released_ns" not in self.heard:
                        self.heard["released_ns"] = self.now_ns
                        self.call("release_emergency_stop")
        self.spin(0.3)
        self.heard["end_ns"] = self.now_ns
        for _ in range(20):  # Time goes on, but the sensors have stopped.
            self.set_time(self.now_ns + 25_000_000)
            self.spin(0.05)


def main():
    arguments = dict(word.split(":=") for word in sys.argv[4:]) | {"use_sim_time": "true", "points": "/lidar/cloud"}
    launch = Launch("robot.launch.xml", arguments)
    os.environ.update(launch.environment)
    with launch:
        rclpy.init(args=[])
        player = Player([program.process for program in launch.programs.values()])
        player.play(Path(sys.argv[1]), map(float, sys.argv[2:4]))
    print(json.dumps(player.heard))


if __name__ == "__main__":
    main()
