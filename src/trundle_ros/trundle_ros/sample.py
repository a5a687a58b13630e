"""`sample BAG SECONDS STAMPED`: for `trundle doctor`, records the live sensors, and writes its own findings beside."""

import json
import sys
import time
from contextlib import closing
from dataclasses import astuple
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import rclpy

from trundle.bags.finding import Finding
from trundle.bags.raw import RawMessage, RawWriter
from trundle.messages.livox import LIVOX_TYPES
from trundle_ros.base_check import base_findings, middleware_findings
from trundle_ros.dds import keep_to_this_machine
from trundle_ros.topics import LATCHED, best_effort, type_named

_SENSORS = ("PointCloud2", "Imu", "NavSatFix", "Image", "CompressedImage", "CameraInfo", "LaserScan", "Range")
_KINDS = {f"sensor_msgs/msg/{name}" for name in _SENSORS}
_KINDS |= {"nav_msgs/msg/Odometry", "tf2_msgs/msg/TFMessage", "std_msgs/msg/Bool", *LIVOX_TYPES}
_DISCOVERY_S = 2.0


def main() -> None:
    bag, seconds, sends_stamped = Path(sys.argv[1]), float(sys.argv[2]), sys.argv[3] == "True"
    keep_to_this_machine()
    rclpy.init()
    node, heard = rclpy.create_node("trundle_doctor"), list[RawMessage]()

    def keep(topic: str, kind: str, content: bytes) -> None:
        heard.append(RawMessage(topic, kind, time.time_ns(), content))

    time.sleep(_DISCOVERY_S)
    findings = [*middleware_findings(), *base_findings(node, sends_stamped)]
    for topic, (kind, *_) in node.get_topic_names_and_types():
        if kind in _KINDS and not find_spec(package := kind.partition("/")[0]):
            findings.append(Finding("lidar", f"{topic} cannot be read. Source the workspace of {package}", "mend"))
        elif kind in _KINDS and "/trundle/" not in topic:
            qos = LATCHED if topic.endswith("tf_static") else best_effort(100)
            node.create_subscription(type_named(kind), topic, partial(keep, topic, kind), qos, raw=True)
    end_s = time.monotonic() + seconds
    while time.monotonic() < end_s:
        rclpy.spin_once(node, timeout_sec=0.1)
    with closing(RawWriter(bag)) as writer:
        for message in heard:
            writer.write(message)
    bag.with_suffix(".json").write_text(json.dumps([astuple(each) for each in findings]), encoding="utf-8")


if __name__ == "__main__":
    main()
