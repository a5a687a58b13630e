"""Gazebo's own transport, whose modules carry a version in their names before Jetty."""

from collections.abc import Callable
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from trundle.errors import InputError

_VERSIONS = {"": "", "14": "11", "13": "10"}
"""Of gz.transport and gz.msgs, in Jetty, Ionic and Harmonic."""


@cache
def _packages() -> tuple[str, str]:
    for transport, messages in _VERSIONS.items() if find_spec("gz") else ():
        if find_spec(f"gz.transport{transport}"):
            return f"gz.transport{transport}", f"gz.msgs{messages}"
    raise InputError("Gazebo's Python modules are missing. Install python3-gz-transport13 and python3-gz-msgs10.")


def message_type(module: str, name: str) -> Any:
    return getattr(import_module(f"{_packages()[1]}.{module}_pb2"), name)


def stamp_ns(message: Any) -> int:
    return int(message.header.stamp.sec * 10**9 + message.header.stamp.nsec)


def frame_of(message: Any) -> str:
    return next((each.value[0] for each in message.header.data if each.key == "frame_id"), "")


class Link:
    """Callbacks come in Gazebo's threads."""

    def __init__(self) -> None:
        self._node = import_module(_packages()[0]).Node()
        self._topics: list[str] = []
        self._drives: dict[str, Any] = {}

    def subscribe(self, module: str, name: str, topic: str, callback: Callable[[Any], object]) -> None:
        self._node.subscribe(message_type(module, name), topic, callback)
        self._topics.append(topic)

    def drive(self, topic: str, x_mps: float, y_mps: float = 0.0, z_mps: float = 0.0, yaw_radps: float = 0.0) -> None:
        twist = message_type("twist", "Twist")()
        twist.linear.x, twist.linear.y, twist.linear.z, twist.angular.z = x_mps, y_mps, z_mps, yaw_radps
        if topic not in self._drives:
            self._drives[topic] = self._node.advertise(topic, type(twist))
        self._drives[topic].publish(twist)

    def close(self) -> None:
        for topic in self._topics:
            self._node.unsubscribe(topic)
