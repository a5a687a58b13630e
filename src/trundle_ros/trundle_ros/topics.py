"""The robot's sensors as topics."""

from importlib import import_module
from importlib.util import find_spec
from typing import Any

from nav_msgs.msg import Odometry
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import CameraInfo, CompressedImage, Image, Imu, NavSatFix, PointCloud2

from trundle.errors import InputError
from trundle.messages.decoder import MORE_LIDAR
from trundle.messages.image import info_topic_of
from trundle.settings import SensorSettings

LATCHED = QoSProfile(depth=20, durability=DurabilityPolicy.TRANSIENT_LOCAL)
MAP_FRAME = "map"
CONFIRMED_CLEAR = "trundle/confirmed_clear"
"""The guard serves `trundle/confirm_clear`, and passes it on to perception here."""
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
    for index, name in enumerate(settings.more_lidar_topics):
        topics[f"{MORE_LIDAR}{index + 2}"] = PointCloud2, node.resolve_topic_name(name)
    if settings.livox_messages:
        if not find_spec("livox_ros_driver2"):
            raise InputError("sensors.livox_messages needs livox_ros_driver2. Source that driver's workspace.")
        livox = import_module("livox_ros_driver2.msg").CustomMsg
        topics |= {sensor: (livox, name) for sensor, (kind, name) in topics.items() if kind is PointCloud2}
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
