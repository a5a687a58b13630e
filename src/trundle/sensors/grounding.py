"""For a base frame that tf puts above the ground, though the settings do not."""

from dataclasses import replace
from typing import Any, TypeVar, cast

from trundle.geometry.poses import from_xyz_rpy
from trundle.sensors.measurements import Cloud, Echo, Measurement, Scan

_Reading = TypeVar("_Reading", bound=Measurement)


def grounded(reading: _Reading, stated_height_m: float) -> _Reading:
    """With its mount measured from the ground, unless the settings state the base's height."""
    if stated_height_m or not isinstance(reading, Scan | Cloud | Echo) or not reading.base_height_m:
        return reading
    lift, own = from_xyz_rpy(z=reading.base_height_m), cast(Any, reading)
    if isinstance(reading, Scan):
        parts = tuple(grounded(each, 0.0) for each in reading.parts)
        return replace(own, T_base_lidar=lift @ reading.T_base_lidar, parts=parts, base_height_m=0.0)
    return replace(own, T_base_sensor=lift @ reading.T_base_sensor, base_height_m=0.0)
