"""Trundle: an autonomy stack for sidewalk delivery robots."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from trundle.errors import NoPath
    from trundle.navigator import Navigator
    from trundle.perception.track import Track
    from trundle.planning.astar import shortest_path
    from trundle.robot.chassis import Robot
    from trundle.robot.command import Command, SpeedLimit
    from trundle.stack import Stack

__all__ = ["Command", "Navigator", "NoPath", "Robot", "SpeedLimit", "Stack", "Track", "shortest_path"]

_MODULE_OF = {
    "Command": "robot.command",
    "Navigator": "navigator",
    "NoPath": "errors",
    "Robot": "robot.chassis",
    "SpeedLimit": "robot.command",
    "Stack": "stack",
    "Track": "perception.tracking",
    "shortest_path": "planning.astar",
}


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `trundle --help` does not wait for Numba.
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'trundle' has no attribute {name!r}")
    return getattr(import_module(f"trundle.{_MODULE_OF[name]}"), name)
