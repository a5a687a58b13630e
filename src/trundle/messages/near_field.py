"""The contents of a `sensor_msgs/LaserScan`, a `Range` and a depth `Image`."""

import math
from typing import Any

import numpy as np

from trundle.arrays import Floats
from trundle.errors import BadMessage
from trundle.messages.lens import Lens
from trundle.sensors.measurements import MAX_POINTS
from trundle.sensors.ranging import echo_range_m, laser_points
from trundle.sensors.thinning import even_sample

DEPTH_ENCODINGS = {"32fc1": ("f4", 1.0), "16uc1": ("u2", 1e-3), "mono16": ("u2", 1e-3)}
"""A pixel's type, and its unit in metres, by REP 118."""
_FARTHEST_M = 1e3


def decode_laser_scan(message: Any) -> Floats:
    if not (abs(message.angle_min) + abs(message.angle_increment) < 100 and message.range_min < message.range_max):
        raise BadMessage("a laser scan needs finite angles in radians, and a range_max above its range_min")
    if len(message.ranges) > MAX_POINTS:
        raise BadMessage(f"a laser scan of {len(message.ranges):,} beams is over the limit of {MAX_POINTS:,}")
    limits_m = message.range_min, message.range_max
    return laser_points(np.asarray(message.ranges, float), message.angle_min, message.angle_increment, limits_m)


def decode_range(message: Any) -> float | None:
    if not (0 < message.max_range < math.inf and message.min_range <= message.max_range):
        raise BadMessage("a range sensor needs a finite max_range above 0, and no less than its min_range")
    if not 0 <= message.field_of_view <= math.pi + 1e-6:
        raise BadMessage(f"a range sensor's field_of_view is {message.field_of_view:g}; it should be 0 to pi radians")
    return echo_range_m(float(message.range), message.min_range, message.max_range)


def decode_depth_image(message: Any, lens: Lens, rectified: bool) -> Floats:
    """(N, 3) in the camera's optical frame, thinned."""
    if message.encoding.lower() not in DEPTH_ENCODINGS:
        raise BadMessage(f"a depth image is '{message.encoding}'; have the driver send 16UC1 or 32FC1")
    code, unit_m = DEPTH_ENCODINGS[message.encoding.lower()]
    scalar, height, width = np.dtype((">" if message.is_bigendian else "<") + code), message.height, message.width
    row_bytes = max(message.step, width * scalar.itemsize)
    if not height * width or (height - 1) * row_bytes + width * scalar.itemsize > len(message.data):
        raise BadMessage(f"a depth image's {len(message.data)} bytes do not hold the {width} x {height} it announces")
    rows, columns = even_sample(height, width) or np.divmod(np.arange(height * width), width)
    pixels = np.ndarray((height, width), scalar, message.data, 0, (row_bytes, scalar.itemsize))
    with np.errstate(all="ignore"):
        depths_m = pixels[rows, columns] * unit_m
        valid = (depths_m > 0) & (depths_m < _FARTHEST_M)
    rays = lens.rays(np.column_stack([columns[valid], rows[valid]]).astype(float), (width, height), rectified)
    return (rays * depths_m[valid, None]).astype(np.float32)
