"""A bag as a stream of measurements."""

import itertools
import logging
import math
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from trundle.bags.choice import TopicChoice
from trundle.bags.storage import Recording
from trundle.errors import BadMessage, InputError, MissingTransform
from trundle.files.progress import Progress, quiet
from trundle.messages.decoder import Decoder
from trundle.messages.image import info_topic_of
from trundle.messages.roles import DEPTH_INFO, NEAR_FIELD, camera_roles, kind_of, roles_of
from trundle.sensors.measurements import Measurement, Odometry, Scan
from trundle.settings import SensorSettings

_log = logging.getLogger(__name__)

_TF_TYPES = ("tf2_msgs/msg/TFMessage", "tf/msg/tfMessage")
_SINGLE = ("lidar", "odometry", "imu", "gnss", "camera")
_SAME_PLACE_M = 0.03
_MOUNT_WAIT_NS = 5 * 10**9
_ODOMETRY_WAIT_NS = 150_000_000


class Bag:
    """A ROS 2 or ROS 1 recording. Topics are chosen, and bad input is refused, on construction."""

    def __init__(
        self, path: Path, settings: SensorSettings, with_camera: bool = False, with_near_field: bool = True
    ) -> None:
        self.path = path
        self._settings = settings
        self._recording = Recording(path)
        recorded = self._recording.topics
        self._transform_roles = {
            each.name: "tf_static" if each.name.endswith("tf_static") else "tf"
            for each in recorded
            if each.kind in _TF_TYPES
        }
        choice = TopicChoice(self._recording, settings)
        sensors = [sensor for sensor in _SINGLE if with_camera or sensor != "camera"]
        self.topics = {sensor: topic for sensor in sensors if (topic := choice.only(sensor))}
        """By role."""
        more = choice.named("lidar")
        self.topics |= roles_of("lidar", choice.found("lidar", list(self.topics.values())) if more is None else more)
        if "camera" in self.topics:
            self.topics |= camera_roles([self.topics["camera"], *choice.more_cameras()])
        elif with_camera:
            _log.warning("The bag %s has no pictures, so the robot is taken to drive without its camera.", path)
        if "lidar" not in self.topics:
            found = ", ".join(sorted({f"{c.name} ({c.kind})" for c in recorded})) or "no messages"
            raise InputError(
                f"The bag {path} has no sensor_msgs/PointCloud2 topic; it holds {found}. "
                "Record the LiDAR driver's point cloud; raw packets must first go through the driver."
            )
        if with_near_field:
            self._choose_near_field(choice)
        self.scan_count = sum(c.count for c in recorded if c.name == self.topics["lidar"])

    def measurements(self, progress: Progress = quiet, label: str = "Reading scans") -> Iterator[Measurement]:
        """In the order received, except that a scan waits briefly for the odometry that covers it."""
        ticks = iter(progress(itertools.count(), label, self.scan_count))
        for measurement in self._in_order():
            if isinstance(measurement, Scan):
                next(ticks)
            yield measurement

    def _in_order(self) -> Iterator[Measurement]:
        held: tuple[int, Scan] | None = None
        odometry_ns = -1
        for received_ns, measurement in self._decoded():
            if held and (isinstance(measurement, Scan) or received_ns > held[0] + _ODOMETRY_WAIT_NS):
                yield held[1]
                held = None
            if isinstance(measurement, Scan):
                held = (received_ns, measurement)
            else:
                odometry_ns = measurement.stamp_ns if isinstance(measurement, Odometry) else odometry_ns
                yield measurement
            if held and odometry_ns >= held[1].sweep_ns[1]:
                yield held[1]
                held = None
        if held:
            yield held[1]

    def messages(self) -> Iterator[tuple[str, int, Any]]:
        """As recorded, each with its time received and its role: a key of `topics`, `tf` or `tf_static`."""
        roles = {topic: [role] for topic, role in self._transform_roles.items()}
        for role, topic in self.topics.items():  # Pictures and depth images may share a camera_info.
            roles.setdefault(topic, []).append(role)
        for topic, received_ns, message in self._recording.messages(roles):
            for role in roles[topic]:
                yield role, received_ns, message

    def decoder(self) -> Decoder:
        """Knowing the mounts: a recorder may get the first scan before them, so look ahead."""
        decoder, static = (
            Decoder(self._settings),
            [t for t, role in self._transform_roles.items() if role == "tf_static"],
        )
        for topics, within_ns in ((self._transform_roles, _MOUNT_WAIT_NS), (static, None)):
            for topic, _, message in self._recording.messages(topics, within_ns):
                try:
                    decoder.add_transforms(message)
                except BadMessage as error:
                    if topic in static:
                        raise InputError(f"On {topic}, {error}. Mend the publisher and record again.") from None
        return decoder

    def _decoded(self) -> Iterator[tuple[int, Measurement]]:
        decoder = self.decoder()
        tf_is_odometry = "odometry" not in self.topics and self._settings.odometry_topic != "none"
        skipped: Counter[tuple[str, str]] = Counter()
        scans = 0
        for role, received_ns, message in self.messages():
            try:
                measurement = decoder.decode(role, message, self.topics.get(role, ""), received_ns)
            except BadMessage as error:
                skipped[self.topics.get(role, role), str(error)] += 1
                continue
            except MissingTransform as error:
                raise MissingTransform(" ".join([*(f"In tf, {why}." for _, why in skipped), str(error)])) from None
            if measurement is not None and (tf_is_odometry or role in self.topics):
                scans += isinstance(measurement, Scan)
                yield received_ns, measurement
        for (topic, why), count in skipped.most_common(5):
            if not scans and topic == self.topics["lidar"]:
                raise InputError(f"No scan on {topic} in {self.path} is usable: {why}. Check the LiDAR driver.")
            _log.warning("Skipped %d messages on %s: %s.", count, topic, why)

    def _choose_near_field(self, choice: TopicChoice) -> None:
        for kind in NEAR_FIELD:
            if (topics := choice.named(kind)) is None:
                # A camera's depth images and its clouds show the same.
                has_other_form = {
                    "depth": self._settings.depth_image_topics not in ((), ("none",)),
                    "depth_image": "depth 1" in self.topics or self._settings.depth_topics,
                }.get(kind)
                topics = [
                    topic
                    for topic in choice.found(kind, list(self.topics.values()))
                    if choice.is_noted(topic) or not (has_other_form or (kind == "laser" and self._is_derived(topic)))
                ]
            self.topics |= roles_of(kind, topics)
            if kind == "depth_image":
                self.topics |= roles_of(DEPTH_INFO, map(info_topic_of, topics))

    def _is_derived(self, laser_topic: str) -> bool:
        """A scan that was flattened from a cloud is at a LiDAR or the base frame, and has no heights to be trusted."""
        decoder, lidars = self.decoder(), [topic for role, topic in self.topics.items() if kind_of(role) == "lidar"]
        if (scan := self._recording.first(laser_topic)) is None:
            return False
        try:
            at_base = decoder.mount_of(scan)[:3, 3]
        except MissingTransform:
            return False  # It will be named, and not used.
        origins = [np.array([0.0, 0.0, min(at_base[2], 0.0)])]
        for cloud in filter(None, map(self._recording.first, lidars)):
            with suppress(MissingTransform):
                origins.append(decoder.mount_of(cloud)[:3, 3])
        return any(math.dist(at_base, origin) < _SAME_PLACE_M for origin in origins)
