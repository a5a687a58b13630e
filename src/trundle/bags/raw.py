"""Serialized messages, written to a bag as they came."""

from dataclasses import dataclass
from itertools import product
from pathlib import Path

from rosbags.interfaces import Connection, Qos, QosDurability, QosHistory, QosLiveliness, QosReliability, QosTime
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from trundle.messages.livox import LIVOX_DRIVERS

_LIVOX = {
    "CustomPoint": "uint32 offset_time\nfloat32 x\nfloat32 y\nfloat32 z\nuint8 reflectivity\nuint8 tag\nuint8 line",
    "CustomMsg": "std_msgs/Header header\nuint64 timebase\nuint32 point_num\nuint8 lidar_id\nuint8[3] rsvd\n"
    "CustomPoint[] points",
}
TYPES, ROS1_TYPES = get_typestore(Stores.ROS2_JAZZY), get_typestore(Stores.ROS1_NOETIC)
"""For messages that come with no definition, as they do from a topic, a cut file or a bag recorded on Humble."""
ROS1_TYPES.register({name: TYPES.fielddefs[name] for name in ["tf2_msgs/msg/TFMessage"]})
for _types, _driver, _name in product((TYPES, ROS1_TYPES), LIVOX_DRIVERS, _LIVOX):
    _types.register(get_types_from_msg(_LIVOX[_name], f"{_driver}/msg/{_name}"))

RANGE = "sensor_msgs/msg/Range"
ROLES_TOPIC = "/trundle/sensor_roles"
"""A recorder's note of which topic was which sensor: a `std_msgs/String` of JSON, from role to topic."""

_FRAME_AT = 16
"""In a serialized message with a header: after the encoding, the stamp and the length of the frame's name."""

_FOREVER = QosTime(9223372036, 854775807)
_LATCHED = Qos(
    QosHistory.KEEP_LAST, 10, QosReliability.RELIABLE, QosDurability.TRANSIENT_LOCAL,
    _FOREVER, _FOREVER, QosLiveliness.AUTOMATIC, _FOREVER, False,
)  # fmt: skip


@dataclass(frozen=True)
class RawMessage:
    topic: str
    kind: str
    """Such as `sensor_msgs/msg/Imu`."""
    received_ns: int
    content: bytes | memoryview

    @property
    def is_latched(self) -> bool:
        return self.topic.endswith("tf_static") or self.topic == ROLES_TOPIC


def in_jazzy_form(kind: str, content: bytes | memoryview) -> bytes | memoryview:
    """Humble's `Range` lacks the last field, `variance`, for which 0 is unknown. Humble reads Jazzy's as it is."""
    if kind != RANGE or len(content) < _FRAME_AT:
        return content
    frame_bytes = int.from_bytes(content[_FRAME_AT - 4 : _FRAME_AT], "little" if content[1] else "big")
    humble_bytes = (_FRAME_AT + frame_bytes + 4) // 4 * 4 + 16  # A byte, padding, and four floats.
    return bytes(content) + bytes(4) if len(content) == humble_bytes else content


class RawWriter:
    """MCAP, in a new folder."""

    def __init__(self, path: Path) -> None:
        self._writer = Writer(path, version=8, storage_plugin=StoragePlugin.MCAP)
        self._connections: dict[str, Connection] = {}
        self._writer.open()

    def write(self, message: RawMessage) -> None:
        if message.topic not in self._connections:
            self._connections[message.topic] = self._writer.add_connection(
                message.topic, message.kind, typestore=TYPES, offered_qos_profiles=[_LATCHED] * message.is_latched
            )
        content = in_jazzy_form(message.kind, message.content)
        self._writer.write(self._connections[message.topic], message.received_ns, content)

    def close(self) -> None:
        self._writer.close()
