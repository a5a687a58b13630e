"""The robot's sensors as topics."""

from typing import Any

from nav_msgs.msg import Odometry
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import CameraInfo, CompressedImage, Image, Imu, NavSatFix, PointCloud2

from trundle.messages.image import info_topic_of
from trundle.settings import SensorSettings

LATCHED = QoSProfile(depth=20, durability=DurabilityPolicy.TRANSIENT_LOCAL)
MAP_FRAME = "map"
_DEFAULTS = {
    "odometry": (Odometry, "odom"),
    "imu": (Imu, "imu"),
    "gnss": (NavSatFix, "fix"),
    "lidar": (PointCloud2, "points"),
    "camera": (Image, "image"),
}


def sensor_topics(node: Any, settings: SensorSettings) -> dict[str, tuple[Any, str]]:
    """Each sensor's message type and full topic name, as the settings and the remappings have them."""
    topics = {
        sensor: (kind, node.resolve_topic_name(name))
        for sensor, (kind, default) in _DEFAULTS.items()
        if (name := getattr(settings, f"{sensor}_topic") or default) != "none"
    }
    if "camera" in topics:
        name = topics["camera"][1]
        topics["camera"] = CompressedImage if name.endswith("/compressed") else Image, name
        topics["camera_info"] = CameraInfo, info_topic_of(name)
    return topics


def best_effort(depth: int) -> Any:
    """Matches reliable and best-effort publishers alike."""
    return QoSProfile(depth=depth, reliability=ReliabilityPolicy.BEST_EFFORT)


def type_name(kind: Any) -> str:
    return f"{kind.__module__.partition('.')[0]}/msg/{kind.__name__}"
