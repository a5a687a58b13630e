"""Users' own classes, named in the settings."""

from pkgutil import resolve_name
from typing import Any

from trundle.errors import InputError
from trundle.robot.chassis import Robot


def load_plugin(name: str, protocol: Any, robot: Robot) -> Any:
    """An instance of `module:Class`. Nothing but a class with the protocol's methods is ever called."""
    try:
        found = resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(
            f"The plugin '{name}' cannot be imported: {error}. Give 'module:Class', installed or on PYTHONPATH."
        ) from None
    methods = [key for key, value in vars(protocol).items() if callable(value) and not key.startswith("_")]
    if not isinstance(found, type) or not all(callable(getattr(found, key, None)) for key in methods):
        raise InputError(f"The plugin '{name}' is no {protocol.__name__}: give a class with `{'`, `'.join(methods)}`.")
    return found() if found.__init__ is object.__init__ else found(robot)  # type: ignore[misc]
