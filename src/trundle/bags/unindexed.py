"""Files that `rosbags` cannot open, read front to back: those that were cut short, and MCAP from ROS 1."""

import io
import sqlite3
import struct
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import BinaryIO

from mcap.records import Channel, Header, Message, Schema
from mcap.stream_reader import StreamReader
from rosbags.rosbag1 import reader as ros1
from rosbags.typesys.msg import normalize_msgtype

from trundle.bags.raw import RawMessage

_MCAP_MAGIC, _ROS1_MAGIC, _SQLITE_MAGIC = b"\x89MCAP0\r\n", b"#ROSBAG V2.0\n", b"SQLite format 3\0"
_LARGEST_RECORD = 2**30


def is_cut(file: Path) -> bool:
    size = file.stat().st_size
    with file.open("rb") as content:
        head = content.read(100)
        if head.startswith(_SQLITE_MAGIC) and len(head) == 100:
            page_bytes, pages = struct.unpack_from(">H10xI", head, 16)
            return bool(size < (65536 if page_bytes == 1 else page_bytes) * pages)
        if head.startswith(_ROS1_MAGIC):
            content.seek(len(_ROS1_MAGIC))
            return not 0 < ros1.Header.read(content).get_uint64("index_pos") <= size
        content.seek(max(size - len(_MCAP_MAGIC), 1))
        return file.suffix == ".mcap" and _MCAP_MAGIC.startswith(head[:8]) and content.read() != _MCAP_MAGIC


def is_from_ros1(file: Path) -> bool:
    if file.suffix != ".mcap":
        return file.suffix != ".db3"
    with file.open("rb") as content:
        first = next(StreamReader(content, record_size_limit=_LARGEST_RECORD).records)
    return isinstance(first, Header) and first.profile == "ros1"


def read_through(file: Path) -> Iterator[RawMessage]:
    try:
        yield from {".mcap": _mcap, ".db3": _sqlite}.get(file.suffix, _rosbag1)(file)
    except Exception:  # A cut shows as an error of whatever was being read.
        if not is_cut(file):
            raise


def _mcap(file: Path) -> Iterator[RawMessage]:
    kinds, topics = {0: ""}, {}
    with file.open("rb") as content:
        for record in StreamReader(content, record_size_limit=_LARGEST_RECORD).records:
            if isinstance(record, Schema):
                kinds[record.id] = normalize_msgtype(record.name)
            elif isinstance(record, Channel):
                topics[record.id] = record.topic, kinds[record.schema_id]
            elif isinstance(record, Message):
                yield RawMessage(*topics[record.channel_id], record.log_time, record.data)


def _sqlite(file: Path) -> Iterator[RawMessage]:
    with closing(sqlite3.connect(f"{file.resolve().as_uri()}?immutable=1", uri=True)) as database:
        database.execute("PRAGMA writable_schema=ON")  # Else a file that is shorter than it says is refused whole.
        topics = {key: rest for key, *rest in database.execute("SELECT id, name, type FROM topics")}
        for key, received_ns, content in database.execute("SELECT topic_id, timestamp, data FROM messages ORDER BY id"):
            yield RawMessage(topics[key][0], topics[key][1], received_ns, content)


def _rosbag1(file: Path) -> Iterator[RawMessage]:
    topics = {}
    with file.open("rb") as content:
        content.seek(len(_ROS1_MAGIC))
        for header, body in _records(content):
            if header.get_uint8("op") == ros1.RecordType.CONNECTION:
                details = ros1.Header.read(io.BytesIO(struct.pack("<I", len(body)) + body))
                topics[header.get_uint32("conn")] = (
                    header.get_string("topic"),
                    normalize_msgtype(details.get_string("type")),
                )
            elif header.get_uint8("op") == ros1.RecordType.MSGDATA:
                yield RawMessage(*topics[header.get_uint32("conn")], header.get_time("time"), body)


def _records(content: BinaryIO, in_chunk: bool = False) -> Iterator[tuple[ros1.Header, bytes]]:
    """A chunk's records follow its header as they are, unless they are compressed."""
    while content.read(1):
        content.seek(-1, io.SEEK_CUR)
        header, size = ros1.Header.read(content), min(ros1.read_uint32(content), _LARGEST_RECORD)
        if in_chunk or header.get_uint8("op") != ros1.RecordType.CHUNK:
            yield header, ros1.read_bytes(content, size)
        elif (compression := header.get_string("compression")) != "none":
            yield from _records(io.BytesIO(ros1.decompressors[compression](ros1.read_bytes(content, size))), True)
