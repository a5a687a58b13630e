"""A bag as a stream of measurements."""

import itertools
import logging
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from trundle.bags.storage import Recording, Topic
from trundle.errors import BadMessage, InputError, MissingTransform
from trundle.files.progress import Progress, quiet
from trundle.messages.decoder import MORE_LIDAR, Decoder
from trundle.messages.image import colour_topics, info_topic_of
from trundle.sensors.measurements import Measurement, Odometry, Scan
from trundle.settings import SensorSettings

_log = logging.getLogger(__name__)

_TF_TYPES = ("tf2_msgs/msg/TFMessage", "tf/msg/tfMessage")
_SENSOR_TYPES = {
    "lidar": ("sensor_msgs/msg/PointCloud2", "livox_ros_driver/msg/CustomMsg", "livox_ros_driver2/msg/CustomMsg"),
    "odometry": ("nav_msgs/msg/Odometry",),
    "imu": ("sensor_msgs/msg/Imu",),
    "gnss": ("sensor_msgs/msg/NavSatFix",),
    "camera": ("sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage"),
}
_MOUNT_WAIT_NS = 5 * 10**9
_ODOMETRY_WAIT_NS = 150_000_000


class Bag:
    """A ROS 2 or ROS 1 recording. Topics are chosen, and bad input is refused, on construction."""

    def __init__(self, path: Path, settings: SensorSettings, with_camera: bool = False) -> None:
        self.path = path
        self._settings = settings
        self._recording = Recording(path)
        recorded = self._recording.topics
        self._transform_roles = {
            each.name: "tf_static" if each.name.endswith("tf_static") else "tf"
            for each in recorded
            if each.kind in _TF_TYPES
        }
        sensors = [sensor for sensor in _SENSOR_TYPES if with_camera or sensor != "camera"]
        self.topics = {sensor: topic for sensor in sensors if (topic := self._choose_topic(sensor, recorded))}
        for index, name in enumerate(settings.more_lidar_topics):
            self.topics[f"{MORE_LIDAR}{index + 2}"] = self._named_topic(
                "lidar", name, "sensors.more_lidar_topics", recorded
            )
        if "camera" in self.topics:
            self.topics["camera_info"] = info_topic_of(self.topics["camera"])
        elif with_camera:
            _log.warning("The bag %s has no pictures, so the robot is taken to drive without its camera.", path)
        if "lidar" not in self.topics:
            found = ", ".join(sorted({f"{c.name} ({c.kind})" for c in recorded})) or "no messages"
            raise InputError(
                f"The bag {path} has no sensor_msgs/PointCloud2 topic; it holds {found}. "
                "Record the LiDAR driver's point cloud; raw packets must first go through the driver."
            )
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
        roles = self._transform_roles | {topic: sensor for sensor, topic in self.topics.items()}
        for topic, received_ns, message in self._recording.messages(roles):
            yield roles[topic], received_ns, message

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
                measurement = decoder.decode(role, message, self.topics.get(role, ""))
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

    def _choose_topic(self, sensor: str, recorded: list[Topic]) -> str | None:
        key, asked = f"sensors.{sensor}_topic", getattr(self._settings, f"{sensor}_topic")
        if asked:
            return None if asked == "none" else self._named_topic(sensor, asked, key, recorded)
        more = {name.lstrip("/") for name in self._settings.more_lidar_topics}
        candidates = [c.name for c in recorded if c.kind in _SENSOR_TYPES[sensor] and c.name.lstrip("/") not in more]
        candidates = colour_topics(candidates) if sensor == "camera" else candidates
        if len(candidates) > 1:
            raise InputError(
                f"The bag {self.path} has several {_SENSOR_TYPES[sensor][0]} topics: {', '.join(candidates)}. "
                f"Choose one with {key} in a --config file"
                + (", and merge others into it with sensors.more_lidar_topics." if sensor == "lidar" else ".")
            )
        return candidates[0] if candidates else None

    def _named_topic(self, sensor: str, asked: str, key: str, recorded: list[Topic]) -> str:
        candidates = [c.name for c in recorded if c.kind in _SENSOR_TYPES[sensor]]
        for topic in candidates:
            if topic.lstrip("/") == asked.lstrip("/"):
                return topic
        raise InputError(
            f"{key} is '{asked}', but {self.path} has no {_SENSOR_TYPES[sensor][0]} there. "
            f"Its topics of that type: {', '.join(candidates) or 'none'}."
        )
