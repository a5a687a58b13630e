"""The settings as ROS parameters, such as `robot.width_m`. One that is given at launch overrides the file."""

import json
from pathlib import Path
from typing import Any

from pydantic.fields import FieldInfo
from rcl_interfaces.msg import FloatingPointRange, IntegerRange, ParameterDescriptor, SetParametersResult

from trundle.files.documents import validate
from trundle.settings import Settings, load_settings


def take_overrides(node: Any) -> dict[str, Any]:
    """All that were given with a dot in their name, misspelt ones too."""
    given = node.get_parameters_by_prefix("")
    overrides = {name: each.value for name, each in given.items() if "." in name and not name.startswith("qos_")}
    for name in overrides:
        node.undeclare_parameter(name)

    def refuse_changes(changes: list[Any]) -> Any:
        fixed = any("." in each.name and node.has_parameter(each.name) for each in changes)
        return SetParametersResult(
            successful=not fixed, reason="All nodes must agree: change the settings file." * fixed
        )

    node.add_on_set_parameters_callback(refuse_changes)
    return overrides


def value_of(node: Any, name: str, default: Any = "") -> Any:
    return node.get_parameter(name).value if node.has_parameter(name) else default


def settings_of(node: Any, overrides: dict[str, Any]) -> Settings:
    config = value_of(node, "config")
    values = load_settings(Path(config).expanduser() if config else None).model_dump(mode="json")
    for name, value in overrides.items():
        section, _, key = name.partition(".")
        values.setdefault(section, {})[key] = None if value == "" else value
    return validate(values, Settings, f"The parameters of {node.get_name()}")


def declare(node: Any, settings: Settings) -> None:
    for section, keys in settings:
        for key, value in keys.model_dump(mode="json").items():
            descriptor = _descriptor(type(keys).model_fields[key], value)
            value = json.dumps(value) if key == "footprint_m" and value else value  # A parameter cannot nest.
            node.declare_parameter(f"{section}.{key}", "" if value in (None, []) else value, descriptor, True)


def undeclare(node: Any) -> None:
    for section in Settings.model_fields:
        for key in node.get_parameters_by_prefix(section):
            node.undeclare_parameter(f"{section}.{key}")


def _descriptor(field: FieldInfo, value: Any) -> Any:
    descriptor = ParameterDescriptor(description=field.description, dynamic_typing=True)
    bounds = {
        kind: getattr(each, kind) for each in field.metadata for kind in ("gt", "ge", "le") if hasattr(each, kind)
    }
    low, high = bounds.get("ge", bounds.get("gt")), bounds.get("le", 10**9)
    if low is not None and isinstance(value, float):
        descriptor.floating_point_range = [FloatingPointRange(from_value=float(low), to_value=float(high))]
    elif low is not None and isinstance(value, int):
        descriptor.integer_range = [IntegerRange(from_value=low, to_value=high, step=1)]
    return descriptor
