"""Run in the workspace: `replay_bag.py [argument:=value ...]` runs replay.launch.xml and prints the poses as JSON."""

import json
import os
import sys

import rclpy
from geometry_msgs.msg import PoseWithCovarianceStamped
from launcher import Launch
from sensor_msgs.msg import LaserScan, PointCloud2, Range

from trundle.messages.decoder import stamp_of

launch, poses = Launch("replay.launch.xml", dict(word.split(":=") for word in sys.argv[1:])), {}
os.environ.update(launch.environment)
rclpy.init(args=[])
node = rclpy.create_node("listener")


def keep(message):
    poses[stamp_of(message)] = message.pose.pose.position.x, message.pose.pose.position.y


node.create_subscription(PoseWithCovarianceStamped, "/trundle/pose", keep, 100)
near_field = set()
for kind, name in ((PointCloud2, "lidar"), (PointCloud2, "depth"), (LaserScan, "laser"), (Range, "range")):
    node.create_subscription(kind, f"/near_field/{name}", lambda m: near_field.add(m.header.frame_id), 10)
with launch:
    while (status := launch.programs["player"].process.poll()) is None:
        rclpy.spin_once(node, timeout_sec=0.05)
    topics = [name for name, _ in node.get_topic_names_and_types()]
print(json.dumps({"status": status, "poses": poses, "topics": topics, "near_field": sorted(near_field)}))
