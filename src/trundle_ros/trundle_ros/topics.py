"""The robot's sensors as topics."""

from importlib import import_module
from importlib.util import find_spec
from typing import Any

from nav_msgs.msg import Odometry
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import CameraInfo, CompressedImage, Image, Imu, LaserScan, NavSatFix, PointCloud2, Range
from std_msgs.msg import Bool

from trundle.errors import InputError
from trundle.messages.image import info_topic_of
from trundle.messages.livox import LIVOX_DRIVERS
from trundle.messages.roles import DEPTH_INFO, SHARED_TOPICS, camera_roles, kind_of, named_topics, roles_of
from trundle.settings import SensorSettings

LATCHED = QoSProfile(depth=20, durability=DurabilityPolicy.TRANSIENT_LOCAL)
LATCHED_LAST = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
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
_FURTHER = {
    "lidar": PointCloud2,
    "depth": PointCloud2,
    "depth_image": Image,
    "laser": LaserScan,
    "range": Range,
    "bumper": Bool,
}


def sensor_topics(node: Any, settings: SensorSettings) -> dict[str, tuple[Any, str]]:
    """Each sensor's message type and full topic name, as the settings and the remappings have them."""
    topics = {
        sensor: (kind, node.resolve_topic_name(name))
        for sensor, (kind, default) in _DEFAULTS.items()
        if (name := getattr(settings, f"{sensor}_topic") or default) != "none"
    }
    for sensor, kind in _FURTHER.items():
        if (named := named_topics(settings, sensor)) is None:
            named = (SHARED_TOPICS[sensor],) if sensor in SHARED_TOPICS else ()
        names = [node.resolve_topic_name(name) for name in named]
        topics |= {role: (kind, name) for role, name in roles_of(sensor, names).items()}
        if kind is Image:
            topics |= {role: (CameraInfo, info_topic_of(name)) for role, name in roles_of(DEPTH_INFO, names).items()}
    if settings.livox_messages:
        if not (driver := next(filter(find_spec, LIVOX_DRIVERS), None)):
            raise InputError(
                "sensors.livox_messages needs livox_ros_driver2 or livox_interfaces. Source that workspace."
            )
        livox = type_named(f"{driver}/msg/CustomMsg")
        topics |= {sensor: (livox, name) for sensor, (_, name) in topics.items() if kind_of(sensor) == "lidar"}
    if "camera" in topics:
        roles = camera_roles([topics["camera"][1], *map(node.resolve_topic_name, settings.more_camera_topics)])
        for role, name in roles.items():
            picture_kind = CompressedImage if name.endswith("/compressed") else Image
            topics[role] = picture_kind if kind_of(role) == "camera" else CameraInfo, name
    return topics


def best_effort(depth: int) -> Any:
    """Matches reliable and best-effort publishers alike."""
    return QoSProfile(depth=depth, reliability=ReliabilityPolicy.BEST_EFFORT)


def type_name(kind: Any) -> str:
    return f"{kind.__module__.partition('.')[0]}/msg/{kind.__name__}"


def type_named(name: str) -> Any:
    package, _, kind = name.split("/")
    return getattr(import_module(f"{package}.msg"), kind)
