"""Livox's `CustomMsg`, read as a `PointCloud2` in one step. Unpacking it makes an object of every point."""

import struct
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import numpy as np

from trundle.errors import BadMessage

LIVOX_DRIVERS = ("livox_ros_driver2", "livox_interfaces", "livox_ros_driver")
LIVOX_TYPES = tuple(f"{driver}/msg/CustomMsg" for driver in LIVOX_DRIVERS)
_UINT32, _FLOAT32, _POINT_BYTES = 6, 7, 19
_FIELDS = tuple(
    SimpleNamespace(name=name, offset=4 * k, datatype=_FLOAT32 if k else _UINT32)
    for k, name in enumerate(("offset_time", "x", "y", "z"))
)


@dataclass(frozen=True)
class LivoxCloud:
    header: Any
    width: int
    point_step: int
    is_bigendian: bool
    data: bytes
    height: int = 1
    row_step: int = 0
    fields: tuple[Any, ...] = _FIELDS


def livox_cloud(content: bytes | memoryview, from_ros1: bool = False) -> LivoxCloud:
    """ROS 1 packs its fields, and starts with a count. CDR starts with its byte order, and aligns them after that."""
    try:
        order = "<" if from_ros1 or content[1] else ">"
        sec, nanosec, frame_bytes = struct.unpack_from(f"{order}3I", content, 4)
        timebase_at = 16 + frame_bytes if from_ros1 else 4 + (12 + frame_bytes + 7) // 8 * 8
        (count,) = struct.unpack_from(f"{order}I", content, timebase_at + 16)
        frame = bytes(content[16 : 16 + frame_bytes]).rstrip(b"\0").decode()
    except (struct.error, IndexError, UnicodeDecodeError):
        raise BadMessage("a Livox message is cut short or damaged") from None
    header = SimpleNamespace(stamp=SimpleNamespace(sec=sec, nanosec=nanosec), frame_id=frame)
    padding = bytes(not from_ros1)  # The last point has none.
    data = bytes(content[timebase_at + 20 :]) + padding
    return LivoxCloud(header, count, _POINT_BYTES + len(padding), order == ">", data)


def unpacked_cloud(message: Any) -> LivoxCloud:
    rows = np.array([(each.offset_time, each.x, each.y, each.z) for each in message.points], "<u4,<f4,<f4,<f4")
    return LivoxCloud(message.header, len(rows), rows.itemsize, False, rows.tobytes())


def livox_content(cloud: LivoxCloud) -> bytes:
    """As CDR again, for a player."""
    order, stamp, frame = ">" if cloud.is_bigendian else "<", cloud.header.stamp, cloud.header.frame_id.encode() + b"\0"
    header = struct.pack(f"{order}3I", stamp.sec, stamp.nanosec, len(frame)) + frame
    counts = struct.pack(f"{order}Q3I", stamp.sec * 10**9 + stamp.nanosec, cloud.width, 0, cloud.width)
    points = np.zeros((cloud.width, _POINT_BYTES + 1), np.uint8)
    points[:, : cloud.point_step] = np.ndarray((cloud.width, cloud.point_step), np.uint8, cloud.data)
    return bytes([0, order == "<", 0, 0]) + header + bytes(-len(header) % 8) + counts + points.tobytes()
