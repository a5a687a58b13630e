"""`sample BAG SECONDS`: records whatever sensors are on the network for a moment, for `trundle doctor`."""

import sys
import time
from contextlib import closing
from functools import partial
from pathlib import Path

import rclpy
from nav_msgs.msg import Odometry
from sensor_msgs.msg import CameraInfo, CompressedImage, Image, Imu, LaserScan, NavSatFix, PointCloud2, Range
from std_msgs.msg import Bool
from tf2_msgs.msg import TFMessage

from trundle.bags.raw import RawMessage, RawWriter
from trundle_ros.dds import use_shipped_profile
from trundle_ros.topics import LATCHED, best_effort, type_name

_KINDS = {
    type_name(kind): kind
    for kind in (PointCloud2, Odometry, Imu, NavSatFix, Image, CompressedImage, CameraInfo, TFMessage)
} | {type_name(kind): kind for kind in (LaserScan, Range, Bool)}
_DISCOVERY_S = 2.0


def main() -> None:
    use_shipped_profile()
    rclpy.init()
    node, heard = rclpy.create_node("trundle_doctor"), list[RawMessage]()

    def keep(topic: str, kind: str, content: bytes) -> None:
        heard.append(RawMessage(topic, kind, time.time_ns(), content))

    time.sleep(_DISCOVERY_S)
    for topic, (kind, *_) in node.get_topic_names_and_types():
        if kind in _KINDS and "/trundle/" not in topic:
            qos = LATCHED if topic.endswith("tf_static") else best_effort(100)
            node.create_subscription(_KINDS[kind], topic, partial(keep, topic, kind), qos, raw=True)
    end_s = time.monotonic() + float(sys.argv[2])
    while time.monotonic() < end_s:
        rclpy.spin_once(node, timeout_sec=0.1)
    with closing(RawWriter(Path(sys.argv[1]))) as writer:
        for message in heard:
            writer.write(message)


if __name__ == "__main__":
    main()
