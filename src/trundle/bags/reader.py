"""A bag as a stream of measurements."""

import itertools
import logging
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from rosbags.highlevel import AnyReader
from rosbags.interfaces import Connection
from rosbags.typesys import Stores, get_typestore

from trundle.errors import BadMessage, InputError, MissingTransform, TrundleError
from trundle.files.progress import Progress, quiet
from trundle.messages.decoder import Decoder
from trundle.messages.image import colour_topics, info_topic_of, is_rectified
from trundle.sensors.measurements import Measurement, Odometry, Scan
from trundle.settings import SensorSettings

_log = logging.getLogger(__name__)

_TF_TYPES = ("tf2_msgs/msg/TFMessage", "tf/msg/tfMessage")
_SENSOR_TYPES = {
    "lidar": ("sensor_msgs/msg/PointCloud2",),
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
        self._files = _storage_paths(path)
        with self._open() as reader:
            connections = [connection for connection in reader.connections if connection.msgcount]
        sensors = [sensor for sensor in _SENSOR_TYPES if with_camera or sensor != "camera"]
        self.topics = {sensor: topic for sensor in sensors if (topic := self._choose_topic(sensor, connections))}
        if "camera" in self.topics:
            self.topics["camera_info"] = info_topic_of(self.topics["camera"])
        elif with_camera:
            _log.warning("The bag %s has no pictures, so the robot is taken to drive without its camera.", path)
        if "lidar" not in self.topics:
            found = ", ".join(sorted({f"{c.topic} ({c.msgtype})" for c in connections})) or "no messages"
            raise InputError(
                f"The bag {path} has no sensor_msgs/PointCloud2 topic; it holds {found}. "
                "Record the LiDAR driver's point cloud; raw packets must first go through the driver."
            )
        self.scan_count = sum(c.msgcount for c in connections if c.topic == self.topics["lidar"])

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

    def _decoded(self) -> Iterator[tuple[int, Measurement]]:
        decoder = Decoder(self._settings)
        tf_is_odometry = "odometry" not in self.topics and self._settings.odometry_topic != "none"
        decode: dict[str, Any] = {
            "lidar": decoder.scan,
            "odometry": decoder.odometry,
            "imu": decoder.imu,
            "gnss": decoder.fix,
        }
        decode["camera"] = partial(decoder.picture, rectified=is_rectified(self.topics.get("camera", "")))
        decode["camera_info"] = decoder.add_camera_info
        decode_topic: dict[str, Any] = {topic: decode[sensor] for sensor, topic in self.topics.items()}
        skipped: Counter[tuple[str, str]] = Counter()
        scans = 0
        with self._open() as reader:
            transforms = [c for c in reader.connections if c.msgtype in _TF_TYPES]
            _read_mounts(reader, transforms, decoder)
            wanted = [c for c in reader.connections if c.topic in decode_topic] + transforms
            for connection, received_ns, raw in reader.messages(wanted):
                message = reader.deserialize(raw, connection.msgtype)
                try:
                    measurement = decode_topic.get(connection.topic, decoder.add_transforms)(message)
                except BadMessage as error:
                    skipped[connection.topic, str(error)] += 1
                    continue
                except MissingTransform as error:
                    raise MissingTransform(" ".join([*(f"In tf, {why}." for _, why in skipped), str(error)])) from None
                if measurement is not None and (tf_is_odometry or connection.topic in decode_topic):
                    scans += isinstance(measurement, Scan)
                    yield received_ns, measurement
        for (topic, why), count in skipped.most_common(5):
            if not scans and topic == self.topics["lidar"]:
                raise InputError(f"No scan on {topic} in {self.path} is usable: {why}. Check the LiDAR driver.")
            _log.warning("Skipped %d messages on %s: %s.", count, topic, why)

    def _choose_topic(self, sensor: str, connections: list[Connection]) -> str | None:
        key, message_type = f"sensors.{sensor}_topic", " or ".join(_SENSOR_TYPES[sensor])
        candidates = sorted({c.topic for c in connections if c.msgtype in _SENSOR_TYPES[sensor]})
        asked = getattr(self._settings, f"{sensor}_topic")
        if asked == "none":
            return None
        if asked:
            for topic in candidates:
                if topic.lstrip("/") == asked.lstrip("/"):
                    return topic
            raise InputError(
                f"{key} is '{asked}', but {self.path} has no {message_type} there. "
                f"Its topics of that type: {', '.join(candidates) or 'none'}."
            )
        if sensor == "camera":
            candidates = colour_topics(candidates)
        if len(candidates) > 1:
            raise InputError(
                f"The bag {self.path} has several {message_type} topics: {', '.join(candidates)}. "
                f"Choose one with {key} in a --config file."
            )
        return candidates[0] if candidates else None

    @contextmanager
    def _open(self) -> Iterator[AnyReader]:
        try:
            with AnyReader(self._files, default_typestore=get_typestore(Stores.ROS2_HUMBLE)) as reader:
                yield reader
        except TrundleError:
            raise
        except Exception as error:  # Damaged files surface as errors of sqlite, zstd, struct and more.
            raise InputError(
                f"Cannot read the bag {self.path}: {str(error).rstrip('.') or type(error).__name__}. Give a ROS 2 bag "
                "folder or an .mcap, .db3 or .bag file; mend a damaged one with `mcap recover` or `ros2 bag reindex`."
            ) from None


def _read_mounts(reader: AnyReader, transforms: list[Connection], decoder: Decoder) -> None:
    """A recorder may get the first scan before the mounts, so look ahead for them."""
    static = [c for c in transforms if c.topic.endswith("tf_static")]
    for connections, stop_ns in ((transforms, reader.start_time + _MOUNT_WAIT_NS), (static, None)):
        for connection, _, raw in reader.messages(connections, stop=stop_ns) if connections else ():
            try:
                decoder.add_transforms(reader.deserialize(raw, connection.msgtype))
            except BadMessage as error:
                if connection in static:
                    raise InputError(f"On {connection.topic}, {error}. Mend the publisher and record again.") from None


def _storage_paths(path: Path) -> list[Path]:
    if not path.exists():
        raise InputError(f"The bag {path} does not exist. Check the path.")
    if path.name == "metadata.yaml":
        return [path.parent]
    if path.is_file() or (path / "metadata.yaml").exists():
        return [path]
    files = sorted(file for file in path.iterdir() if file.suffix in (".mcap", ".db3", ".bag"))
    if not files:
        raise InputError(
            f"{path} is not a bag: it has no metadata.yaml and no .mcap, .db3 or .bag file. Check the path."
        )
    return files
