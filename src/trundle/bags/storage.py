"""The files of a recording, as topics and messages."""

import logging
import weakref
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mcap.records import Channel, Header, Message, Schema
from mcap.stream_reader import StreamReader
from rosbags.highlevel import AnyReader
from rosbags.typesys import Stores, get_typestore
from rosbags.typesys.msg import normalize_msgtype

from trundle.bags.raw import TYPES
from trundle.errors import InputError, TrundleError

_log = logging.getLogger(__name__)
_MCAP_MAGIC = b"\x89MCAP0\r\n"
_LARGEST_RECORD = 2**30


@dataclass(frozen=True)
class Topic:
    name: str
    kind: str
    """Such as `sensor_msgs/msg/Imu`."""
    count: int


class Recording:
    """`rosbags` reads it by its index. An MCAP file that was cut short, or is from ROS 1, is read front to back."""

    def __init__(self, path: Path) -> None:
        self.path, self._files = path, _storage_paths(path)
        counts: Counter[tuple[str, str]] = Counter()
        with self._named_errors():
            mcaps = [
                each for file in self._files for each in (_in_order(file.glob("*.mcap")) if file.is_dir() else [file])
            ]
            mcaps = [file for file in mcaps if file.suffix == ".mcap"]
            self._streamed = mcaps if any(_is_cut(file) or _profile(file) == "ros1" for file in mcaps) else []
            if self._streamed:
                counts.update((channel.topic, kind) for channel, kind, _ in self._stream())
            else:
                self._reader = AnyReader(self._files, default_typestore=TYPES)
                self._reader.open()
                weakref.finalize(self, self._reader.close)
                for connection in self._reader.connections:
                    counts[connection.topic, connection.msgtype] += connection.msgcount
        for file in filter(_is_cut, self._streamed):
            _log.warning("%s was cut short, as by a power loss. Everything up to its last whole chunk is read.", file)
        self.topics = [Topic(name, kind, count) for (name, kind), count in sorted(counts.items()) if count]

    def messages(self, names: Collection[str], within_ns: int | None = None) -> Iterator[tuple[str, int, Any]]:
        """Topic, time received and message; with `within_ns`, only that far from the start."""
        if not names:
            return
        with self._named_errors():
            if self._streamed:
                yield from self._streamed_messages(names, within_ns)
                return
            reader = self._reader
            wanted = [connection for connection in reader.connections if connection.topic in names]
            stop_ns = None if within_ns is None else reader.start_time + within_ns
            for connection, received_ns, raw in reader.messages(wanted, stop=stop_ns) if wanted else ():
                yield connection.topic, received_ns, reader.deserialize(raw, connection.msgtype)

    def _streamed_messages(self, names: Collection[str], within_ns: int | None) -> Iterator[tuple[str, int, Any]]:
        ros1, ros2, first_ns = get_typestore(Stores.ROS1_NOETIC), TYPES, None
        ros1.register({name: ros2.fielddefs[name] for name in ["tf2_msgs/msg/TFMessage"]})
        for channel, kind, record in self._stream():
            first_ns = record.log_time if first_ns is None else first_ns
            if within_ns is not None and record.log_time > first_ns + within_ns:
                return
            if channel.topic in names:
                decode = ros1.deserialize_ros1 if channel.message_encoding == "ros1" else ros2.deserialize_cdr
                yield (
                    channel.topic,
                    record.log_time,
                    decode(record.data, kind.replace("tf/msg/tfM", "tf2_msgs/msg/TFM")),
                )

    def _stream(self) -> Iterator[tuple[Channel, str, Message]]:
        for file in self._streamed:
            kinds, channels = {0: ""}, {}
            with file.open("rb") as content:
                records = StreamReader(content, record_size_limit=_LARGEST_RECORD).records
                try:
                    for record in records:
                        if isinstance(record, Schema):
                            kinds[record.id] = normalize_msgtype(record.name)
                        elif isinstance(record, Channel):
                            channels[record.id] = record
                        elif isinstance(record, Message):
                            channel = channels[record.channel_id]
                            yield channel, kinds[channel.schema_id], record
                except Exception:  # A cut shows as an error of whatever was being read.
                    if not _is_cut(file):
                        raise

    @contextmanager
    def _named_errors(self) -> Iterator[None]:
        try:
            yield
        except TrundleError:
            raise
        except Exception as error:  # Damaged files surface as errors of sqlite, zstd, struct and more.
            raise InputError(
                f"Cannot read the bag {self.path}: {str(error).rstrip('.') or type(error).__name__}. Give a ROS 2 bag "
                "folder or an .mcap, .db3 or .bag file; mend a damaged one with `mcap recover` or `ros2 bag reindex`."
            ) from None


def _is_cut(file: Path) -> bool:
    with file.open("rb") as content:
        head = content.read(len(_MCAP_MAGIC))
        content.seek(max(file.stat().st_size - len(_MCAP_MAGIC), 1))
        return _MCAP_MAGIC.startswith(head) and content.read() != _MCAP_MAGIC


def _profile(file: Path) -> str:
    with file.open("rb") as content:
        first = next(StreamReader(content, record_size_limit=_LARGEST_RECORD).records)
    return first.profile if isinstance(first, Header) else ""


def _in_order(files: Iterable[Path]) -> list[Path]:
    """`_10` comes after `_9`."""
    return sorted(
        (file for file in files if not file.name.startswith(".")), key=lambda file: (len(file.name), file.name)
    )


def _storage_paths(path: Path) -> list[Path]:
    if not path.exists():
        raise InputError(f"The bag {path} does not exist. Check the path.")
    if path.name == "metadata.yaml":
        return [path.parent]
    if path.is_file() or ((path / "metadata.yaml").exists() and (path / "metadata.yaml").stat().st_size):
        return [path]
    files = _in_order(file for file in path.iterdir() if file.suffix in (".mcap", ".db3", ".bag"))
    if not files:
        raise InputError(
            f"{path} is not a bag: it has no metadata.yaml and no .mcap, .db3 or .bag file. Check the path."
        )
    return files
