"""Trundle: an autonomy stack for sidewalk delivery robots."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from trundle.errors import NoPath
    from trundle.planning.astar import shortest_path
    from trundle.planning.navigator import Navigator
    from trundle.planning.robot import Command, Robot

__all__ = ["Command", "Navigator", "NoPath", "Robot", "shortest_path"]

_MODULE_OF = {
    "Command": "planning.robot",
    "Navigator": "planning.navigator",
    "NoPath": "errors",
    "Robot": "planning.robot",
    "shortest_path": "planning.astar",
}


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `trundle --help` does not wait for Numba.
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'trundle' has no attribute {name!r}")
    return getattr(import_module(f"trundle.{_MODULE_OF[name]}"), name)
