"""Which of a recording's topics is which sensor: by the settings, a recorder's note, or type, name and layout."""

import json
import logging
import re
from functools import cached_property
from typing import Any

from trundle.bags.raw import ROLES_TOPIC
from trundle.bags.storage import Recording
from trundle.errors import InputError
from trundle.messages.image import colour_topics, info_topic_of
from trundle.messages.livox import LIVOX_TYPES
from trundle.messages.near_field import DEPTH_ENCODINGS
from trundle.messages.point_cloud import TIME_FIELDS
from trundle.messages.roles import KEYS, SHARED_TOPICS, kind_of, named_topics
from trundle.settings import SensorSettings

_log = logging.getLogger(__name__)

_TYPES = {
    "lidar": ("sensor_msgs/msg/PointCloud2", *LIVOX_TYPES),
    "odometry": ("nav_msgs/msg/Odometry",),
    "imu": ("sensor_msgs/msg/Imu",),
    "gnss": ("sensor_msgs/msg/NavSatFix",),
    "camera": ("sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage"),
    "depth": ("sensor_msgs/msg/PointCloud2",),
    "depth_image": ("sensor_msgs/msg/Image",),
    "laser": ("sensor_msgs/msg/LaserScan",),
    "range": ("sensor_msgs/msg/Range",),
    "bumper": ("std_msgs/msg/Bool",),
}
_DEPTH_NAMES = re.compile(r"depth|rgbd|stereo|camera|optical|realsense|kinect|(?<![a-z])(zed|oak|tof)(?![a-z])")
_OUR_CAMERA = re.compile(r"/more_cameras/camera_[234]/image")
_MOST_BEAMS = 128
"""A cloud with more rows is a picture."""


class TopicChoice:
    def __init__(self, recording: Recording, settings: SensorSettings) -> None:
        self._recording, self._settings = recording, settings

    def only(self, sensor: str) -> str | None:
        """The topic of a sensor that a robot has one of, such as the main `lidar`."""
        key, asked = f"sensors.{sensor}_topic", getattr(self._settings, f"{sensor}_topic")
        if asked:
            return None if asked == "none" else self._named(sensor, asked, key)
        candidates = self._unclaimed(sensor)
        if sensor == "camera":
            further = {each.removesuffix("/compressed") for each in self.more_cameras()}
            candidates = [each for each in colour_topics(candidates) if each.removesuffix("/compressed") not in further]
        if len(candidates) > 1:
            candidates = [topic for topic in candidates if topic == self._noted.get(sensor)] or candidates
        if len(candidates) > 1 and sensor == "lidar":
            ours = {*self._ours("lidar"), *self._ours("depth")}
            candidates = [each for each in candidates if each not in ours and not self._is_depth(each)] or candidates
        if len(candidates) > 1:
            others = {"lidar": "more_lidar_topics or sensors.depth_topics", "camera": "more_camera_topics"}.get(sensor)
            others_too = f", and name the others in sensors.{others}" if others else ""
            raise InputError(
                f"The bag {self._recording.path} has several {_TYPES[sensor][0]} topics: {', '.join(candidates)}. "
                f"Choose one with {key} in a --config file{others_too}."
            )
        return candidates[0] if candidates else None

    def named(self, kind: str) -> list[str] | None:
        """Sensors beside the main LiDAR, of a kind in `KEYS`. None if the settings leave them to be found."""
        if (names := named_topics(self._settings, kind)) is None:
            return None
        topics = []
        for name in names:
            noted = [each for each in self._noted.values() if each == name or each.endswith(f"/{name}")]
            if noted and noted[0] not in self._of_type(kind):
                _log.warning("%s was silent while %s was recorded.", noted[0], self._recording.path)
            else:
                topics.append(self._named(kind, noted[0] if noted else name, f"sensors.{KEYS[kind]}"))
        return topics

    def more_cameras(self) -> list[str]:
        if not (names := self._settings.more_camera_topics):  # As Trundle's recorders or simulator have them.
            ours = self._ours("camera") if self._noted else filter(_OUR_CAMERA.fullmatch, self._of_type("camera"))
            return [topic for topic in sorted(ours) if topic in self._of_type("camera")]
        whole = [next((each for each in self._noted.values() if each.endswith(f"/{name}")), name) for name in names]
        return [self._named("camera", name, "sensors.more_camera_topics") for name in whole]

    def found(self, kind: str, taken: list[str]) -> list[str]:
        """Those of the kind that the recording makes plain."""
        candidates = [topic for topic in self._unclaimed(kind) if topic not in taken]
        if kind == "depth_image" and named_topics(self._settings, "depth") == ():
            return []  # `depth_topics: none` is for no depth camera at all.
        if kind == "lidar" or self._noted:  # Any other cloud may be a filtered copy of the main one.
            return [topic for topic in self._ours(kind) if topic in candidates]
        if kind == "depth":
            return [topic for topic in candidates if topic in self._ours(kind) or self._is_depth(topic)]
        if kind == "depth_image":
            return [topic for topic in candidates if self._is_depth_image(topic)]
        if kind == "bumper" and len(candidates := [each for each in candidates if "bump" in each.lower()]) > 1:
            _log.warning("No bumper is used. Choose one of %s with sensors.bumper_topic.", ", ".join(candidates))
            return []
        return candidates

    def is_noted(self, topic: str) -> bool:
        return topic in self._noted.values()

    @cached_property
    def _noted(self) -> dict[str, str]:
        """Each role's topic on the robot, if `survey` or the black box made the recording."""
        if (note := self._recording.first(ROLES_TOPIC)) is None:
            return {}
        try:
            return {role: str(topic) for role, topic in json.loads(note.data).items()}
        except (ValueError, TypeError, AttributeError, RecursionError):
            _log.warning("The note on %s cannot be read, so topics are chosen by their types.", ROLES_TOPIC)
            return {}

    def _ours(self, kind: str) -> list[str]:
        """The topics that Trundle's recorders or simulator gave to sensors of the kind, beside the main LiDAR."""
        if self._noted:
            return [topic for role, topic in self._noted.items() if kind_of(role) == kind and role != kind]
        return [topic for topic in self._of_type(kind) if f"/{SHARED_TOPICS[kind]}/" in f"/{topic}/"]

    def _of_type(self, kind: str) -> list[str]:
        return [each.name for each in self._recording.topics if each.kind in _TYPES[kind]]

    def _unclaimed(self, kind: str) -> list[str]:
        """Neither named for another use, nor put out by the stack."""
        claimed = {name.lstrip("/") for each in KEYS for name in named_topics(self._settings, each) or ()}
        outputs = ("trundle/obstacles", "trundle/unknown", "trundle/map", "trundle/mask", "trundle/odometry")
        return [each for each in self._of_type(kind) if each.lstrip("/") not in claimed and not each.endswith(outputs)]

    def _named(self, kind: str, asked: str, key: str) -> str:
        for topic in (candidates := self._of_type(kind)):
            if topic.lstrip("/") == asked.lstrip("/"):
                return topic
        raise InputError(
            f"{key} is '{asked}', but {self._recording.path} has no {_TYPES[kind][0]} there. "
            f"Its topics of that type: {', '.join(candidates) or 'none'}."
        )

    def _is_depth(self, topic: str) -> bool:
        cloud: Any = self._recording.first(topic)
        fields = {field.name for field in getattr(cloud, "fields", ())}
        if not fields or fields & {*TIME_FIELDS, "ring"}:
            return False
        return bool(_DEPTH_NAMES.search(f"{topic} {cloud.header.frame_id}".lower()) or cloud.height > _MOST_BEAMS)

    def _is_depth_image(self, topic: str) -> bool:
        if "depth" not in topic.lower() or info_topic_of(topic) not in (each.name for each in self._recording.topics):
            return False
        return getattr(self._recording.first(topic), "encoding", "").lower() in DEPTH_ENCODINGS
