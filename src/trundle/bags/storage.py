"""The files of a recording, as topics and messages."""

import logging
import weakref
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rosbags.highlevel import AnyReader

from trundle.bags.raw import RANGE, ROS1_TYPES, TYPES, in_jazzy_form
from trundle.bags.unindexed import is_cut, is_from_ros1, read_through
from trundle.errors import InputError, TrundleError
from trundle.messages.livox import LIVOX_TYPES, livox_cloud, unpacked_cloud

_log = logging.getLogger(__name__)
_SUFFIXES = (".mcap", ".db3", ".bag", ".active")


@dataclass(frozen=True)
class Topic:
    name: str
    kind: str
    """Such as `sensor_msgs/msg/Imu`."""
    count: int


class Recording:
    """`rosbags` reads it by its index. With no index that it can use, the files are read front to back."""

    def __init__(self, path: Path) -> None:
        self.path, self._files = path, _storage_paths(path)
        self._firsts: dict[str, Any] = {}
        counts: Counter[tuple[str, str]] = Counter()
        with self._named_errors():
            parts = [each for file in self._files for each in (_parts(file) if file.is_dir() else [file])]
            cut = [file for file in parts if is_cut(file)]
            unusable = cut or any(file.suffix == ".mcap" and is_from_ros1(file) for file in parts)
            self._streamed = parts if unusable else []
            if self._streamed:
                held = {file: Counter((raw.topic, raw.kind) for raw in read_through(file)) for file in parts}
                self._from_ros1 = {file for file in parts if held[file] and is_from_ros1(file)}
                counts = sum(held.values(), counts)
            else:
                self._reader = AnyReader(self._files, default_typestore=TYPES)
                self._reader.open()
                weakref.finalize(self, self._reader.close)
                for connection in self._reader.connections:
                    counts[connection.topic, connection.msgtype] += connection.msgcount
        for file in cut:
            _log.warning("%s was cut short, as by a power loss. Everything before the cut is read.", file)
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
                if connection.msgtype == RANGE and reader.is2:  # The bag may not say whose definition it follows.
                    yield connection.topic, received_ns, _from_cdr(raw, RANGE)
                elif connection.msgtype in LIVOX_TYPES:
                    yield connection.topic, received_ns, _livox(reader, raw, connection.msgtype)
                else:
                    yield connection.topic, received_ns, reader.deserialize(raw, connection.msgtype)

    def first(self, name: str) -> Any:
        """The topic's first message, or None."""
        if name not in self._firsts and any(topic.name == name for topic in self.topics):
            self._firsts[name] = next((message for _, _, message in self.messages([name])), None)
        return self._firsts.get(name)

    def _streamed_messages(self, names: Collection[str], within_ns: int | None) -> Iterator[tuple[str, int, Any]]:
        first_ns = None
        for file in self._streamed:
            for raw in read_through(file):
                first_ns = raw.received_ns if first_ns is None else first_ns
                if within_ns is not None and raw.received_ns > first_ns + within_ns:
                    return
                if raw.topic in names:
                    decode = _from_ros1 if file in self._from_ros1 else _from_cdr
                    kind = raw.kind.replace("tf/msg/tfM", "tf2_msgs/msg/TFM")
                    yield raw.topic, raw.received_ns, decode(raw.content, kind)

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


def _from_cdr(content: bytes | memoryview, kind: str) -> Any:
    return livox_cloud(content) if kind in LIVOX_TYPES else TYPES.deserialize_cdr(in_jazzy_form(kind, content), kind)


def _livox(reader: AnyReader, content: bytes, kind: str) -> Any:
    """A fork of the driver may have other fields, and then the bag's own definition is followed."""
    names = kind, kind.replace("CustomMsg", "CustomPoint")
    if all(reader.typestore.fielddefs[name] == TYPES.fielddefs[name] for name in names):
        return livox_cloud(content, not reader.is2)
    return unpacked_cloud(reader.deserialize(content, kind))


def _from_ros1(content: bytes | memoryview, kind: str) -> Any:
    return livox_cloud(content, True) if kind in LIVOX_TYPES else ROS1_TYPES.deserialize_ros1(content, kind)


def _parts(folder: Path) -> list[Path]:
    """`_10` comes after `_9`."""
    files = (file for file in folder.iterdir() if file.suffix in _SUFFIXES and not file.name.startswith("."))
    return sorted(files, key=lambda file: (len(file.name), file.name))


def _storage_paths(path: Path) -> list[Path]:
    if not path.exists():
        raise InputError(f"The bag {path} does not exist. Check the path.")
    if path.name == "metadata.yaml":
        return [path.parent]
    if path.is_file() or ((path / "metadata.yaml").exists() and (path / "metadata.yaml").stat().st_size):
        return [path]
    files = _parts(path)
    if not files:
        raise InputError(
            f"{path} is not a bag: it has no metadata.yaml and no .mcap, .db3 or .bag file. Check the path."
        )
    return files
