"""Drops what a stuck driver keeps sending, so that the stack sees a silent sensor and not a world that stands still."""

import math
from dataclasses import dataclass

import numpy as np

from trundle.arrays import Tensor, Transform
from trundle.geometry.poses import between, log
from trundle.sensors.measurements import Cloud, Imu, Measurement, Odometry, Picture, Scan
from trundle.sensors.merging import merged

_MOVED = 0.02
"""In metres or radians. A simulated sensor with no noise repeats itself while the robot stands."""


@dataclass
class _Last:
    stamp_ns: int
    content: Tensor
    T_odom_base: Transform | None
    """When the content was new."""
    frozen: bool = False


class Screen:
    def __init__(self) -> None:
        self._last: dict[str, _Last] = {}
        self._T_odom_base: Transform | None = None

    def fault_of(self, measurement: Measurement) -> str:
        """Empty if the measurement is to be used."""
        match measurement:
            case Odometry():
                self._T_odom_base = measurement.T_odom_base
                return ""
            case Scan():
                main = measurement.parts[0] if measurement.parts else measurement
                return self._judge(main, main.points_lidar, "scan")
            case Cloud():
                name = f"{'laser scan' if measurement.planar else 'cloud'} of '{measurement.sensor}'"
                return self._judge(measurement, measurement.points_sensor, name)
            case Picture():
                return self._judge(measurement, measurement.rgb, "picture")
            case Imu():
                return self._judge(
                    measurement,
                    np.append(measurement.angular_velocity_radps, measurement.acceleration_mps2),
                    "IMU reading",
                )
        return ""

    def without_frozen_parts(self, scan: Scan) -> Scan:
        """A further LiDAR that is stuck costs only its own points."""
        live = [
            part
            for part in scan.parts[1:]
            if not self._judge(part, part.points_lidar, f"scan from {part.T_base_lidar[:3, 3].round(1)}")
        ]
        return scan if len(live) == len(scan.parts[1:]) else merged(scan.parts[0], live)

    def _judge(self, measurement: Measurement, content: Tensor, name: str) -> str:
        last, now = self._last.get(name), self._T_odom_base
        # The first rows differ nearly always, which spares comparing the rest.
        if last is None or not (
            content.size and np.array_equal(content[:4], last.content[:4]) and np.array_equal(content, last.content)
        ):
            self._last[name] = _Last(measurement.stamp_ns, content, now)
            return ""
        if measurement.stamp_ns == last.stamp_ns:
            return f"The same {name} came twice"
        last.stamp_ns, last.T_odom_base = measurement.stamp_ns, now if last.T_odom_base is None else last.T_odom_base
        if now is not None and last.T_odom_base is not None:
            last.frozen |= math.hypot(*log(between(last.T_odom_base, now))) > _MOVED
        return f"The {name} does not change though the robot has moved" * last.frozen
