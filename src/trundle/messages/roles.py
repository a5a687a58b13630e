"""A role says what a topic is to Trundle: a kind such as `imu`, with a number where there may be several: `depth 2`."""

from collections.abc import Iterable

from trundle.errors import InputError
from trundle.messages.image import info_topic_of
from trundle.settings import SensorSettings

MORE_LIDAR = "lidar "
"""With a number, the role of each further LiDAR."""
NEAR_FIELD = ("depth", "depth_image", "laser", "range", "bumper")
DEPTH_INFO = "depth_info"
"""The calibration of the `depth_image` with the same number."""
KEYS = {
    "lidar": "more_lidar_topics",
    "depth": "depth_topics",
    "depth_image": "depth_image_topics",
    "laser": "laser_scan_topics",
    "range": "range_topics",
    "bumper": "bumper_topic",
}
"""The settings that name the sensors beside the main LiDAR."""
SHARED_TOPICS = {kind: f"near_field/{kind}" for kind in KEYS if kind != "depth_image"}
"""Where the nodes listen if those settings are empty. Sensors that share a topic are told apart by their frames."""


def kind_of(role: str) -> str:
    return role.partition(" ")[0]


def roles_of(kind: str, topics: Iterable[str]) -> dict[str, str]:
    """The main LiDAR is the first of its kind, so the further ones count from 2."""
    return {f"{kind} {number}": topic for number, topic in enumerate(topics, 2 if kind == "lidar" else 1)}


def camera_roles(topics: Iterable[str]) -> dict[str, str]:
    """Of the main camera and then the further ones, each with its calibration."""
    roles: dict[str, str] = {}
    for number, topic in enumerate(topics, 1):
        suffix = f" {number}" * (number > 1)
        roles |= {f"camera{suffix}": topic, f"camera_info{suffix}": info_topic_of(topic)}
    if len(set(roles.values())) < len(roles):
        raise InputError("Two cameras would share a camera_info. Give each a namespace of its own, as in /left/image.")
    return roles


def named_topics(settings: SensorSettings, kind: str) -> tuple[str, ...] | None:
    """None if the settings leave them to be found."""
    named = getattr(settings, KEYS[kind])
    names = (named,) if isinstance(named, str) else named
    return tuple(name for name in names if name != "none") if named else None
