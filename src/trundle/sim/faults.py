"""Things that go wrong between the simulated world and the stack."""

from collections import deque
from contextlib import suppress
from dataclasses import replace
from typing import Any, Literal

import numpy as np
from pydantic import Field

from trundle.arrays import Floats, Transform
from trundle.bags.raw import TYPES, RawMessage
from trundle.bags.writer import Encoder
from trundle.errors import BadMessage
from trundle.files.documents import Document
from trundle.geometry.poses import between, exp, log
from trundle.maps.store import MapStore, tile_name
from trundle.messages.decoder import Decoder
from trundle.sensors.measurements import Bump, Cloud, Echo, GnssFix, Imu, Measurement, Odometry, Picture, Scan
from trundle.settings import SensorSettings

_SENSORS = {"lidar": Scan, "odometry": Odometry, "imu": Imu, "gnss": GnssFix, "camera": Picture}
_SENSORS |= {"depth": Cloud, "range": Echo, "bumper": Bump}
_ROLES = {"/points": "lidar", "/odom": "odometry", "/imu": "imu", "/fix": "gnss", "/tf_static": "tf_static"}
_AMOUNTS = {"delayed": 0.5, "clock_jump": -30.0, "wheel_slip": 1.6}


class Fault(Document):
    kind: Literal[
        "dropped",
        "frozen",
        "delayed",
        "duplicated",
        "nan",
        "clock_jump",
        "wheel_slip",
        "corrupt_tile",
        "inference_stall",
    ]
    sensor: Literal["lidar", "odometry", "imu", "gnss", "camera", "depth", "range", "bumper"] | None = Field(
        None, description="For the first five kinds."
    )
    at_s: float = Field(ge=0)
    for_s: float = Field(3.0, gt=0, description="A clock that jumps stays so.")
    amount: float | None = Field(
        None, ge=-1e6, le=1e6, description="Seconds of delay or jump, or odometry's factor in a slip."
    )

    def model_post_init(self, _: object) -> None:
        if (self.sensor is None) == (self.kind in ("dropped", "frozen", "delayed", "duplicated", "nan")):
            raise ValueError(f"a fault of the kind '{self.kind}' takes {'a' if self.sensor is None else 'no'} sensor")
        if (self.kind, self.sensor) == ("nan", "camera"):
            raise ValueError("a picture cannot hold NaN")
        if self.kind == "nan" and self.sensor in ("depth", "range", "bumper"):
            raise ValueError("'nan' is for the LiDAR, odometry, the IMU and GNSS; use 'dropped'")

    def is_on(self, time_s: float) -> bool:
        return self.at_s <= time_s and (self.kind == "clock_jump" or time_s < self.at_s + self.for_s)

    @property
    def size(self) -> float:
        return _AMOUNTS.get(self.kind, 0.0) if self.amount is None else self.amount


class SpoilableStore(MapStore):
    """A map on a disk that misreads one tile."""

    spoilt_at: Floats | None = None

    def _read(self, name: str) -> bytes:
        spoilt = self.spoilt_at is not None and name == tile_name(self.key_of(self.spoilt_at))
        return super()._read(name)[:: -1 if spoilt else 1]


class Saboteur:
    def __init__(self, faults: tuple[Fault, ...]) -> None:
        self._faults = faults
        self._last: dict[tuple[type, str], Measurement] = {}
        self._late: deque[tuple[float, Measurement]] = deque()
        self._wheels: tuple[Transform, Transform] = np.eye(4), np.eye(4)

    def is_on(self, kind: str, time_s: float) -> bool:
        return any(fault.kind == kind and fault.is_on(time_s) for fault in self._faults)

    def clock_offset_ns(self, time_s: float) -> int:
        return round(
            1e9 * sum(fault.size for fault in self._faults if fault.kind == "clock_jump" and fault.is_on(time_s))
        )

    def spoil(self, measurement: Measurement, time_s: float) -> list[Measurement]:
        """What reaches the stack now."""
        if not self._faults:
            return [measurement]
        measurement = _later(self._slipped(measurement, time_s), self.clock_offset_ns(time_s))
        arriving: list[Measurement] = []
        while self._late and self._late[0][0] <= time_s:
            arriving.append(self._late.popleft()[1])
        kind = type(measurement)
        source = kind, getattr(measurement, "sensor", "")
        fault = next((f for f in self._faults if f.sensor and _SENSORS[f.sensor] is kind and f.is_on(time_s)), None)
        if fault is None:
            self._last[source] = measurement
            return [*arriving, measurement]
        if fault.kind == "delayed":
            self._late.append((time_s + fault.size, measurement))
        if fault.kind == "frozen":  # With fresh stamps, which is the harder case.
            last = self._last.setdefault(source, measurement)
            arriving.append(_later(last, measurement.stamp_ns - last.stamp_ns))
        return (
            arriving
            + [measurement] * (2 * (fault.kind == "duplicated"))
            + (_as_nan(measurement) if fault.kind == "nan" else [])
        )

    def _slipped(self, measurement: Measurement, time_s: float) -> Measurement:
        if not isinstance(measurement, Odometry):
            return measurement
        factor = np.prod([fault.size for fault in self._faults if fault.kind == "wheel_slip" and fault.is_on(time_s)])
        true, told = self._wheels
        self._wheels = measurement.T_odom_base, told @ exp(factor * log(between(true, measurement.T_odom_base)))
        return replace(measurement, T_odom_base=self._wheels[1])


def _later(measurement: Measurement, by_ns: int) -> Measurement:
    if isinstance(measurement, Scan):
        parts = tuple(replace(part, stamp_ns=part.stamp_ns + by_ns) for part in measurement.parts)
        measurement = replace(measurement, parts=parts)
    return replace(measurement, stamp_ns=measurement.stamp_ns + by_ns)


def _as_nan(measurement: Measurement) -> list[Measurement]:
    """Through real messages and the real decoder, which is where NaN has to be caught."""
    messages: list[RawMessage] = []
    decoder, decoded = Decoder(SensorSettings()), []
    Encoder(messages.append).write(measurement, 0)
    for raw in [each for each in messages if each.topic in _ROLES]:
        message: Any = TYPES.deserialize_cdr(raw.content, raw.kind)
        match raw.topic:
            case "/points":
                message.data = np.full(len(message.data) // 4, np.nan, "<f4").view(np.uint8)
            case "/odom":
                message.pose.pose.position.x = message.pose.pose.orientation.w = np.nan
            case "/imu":
                message.angular_velocity.z = message.linear_acceleration.x = np.nan
            case "/fix":
                message.latitude = message.longitude = np.nan
        with suppress(BadMessage):
            decoded.append(decoder.decode(_ROLES[raw.topic], message))
    return [each for each in decoded if each is not None]
