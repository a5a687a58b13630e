"""The points of a `sensor_msgs/PointCloud2`."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from trundle.arrays import Floats
from trundle.errors import BadMessage
from trundle.sensors.measurements import MAX_POINTS
from trundle.sensors.thinning import even_sample

_SCALAR_TYPES = {1: "i1", 2: "u1", 3: "i2", 4: "u2", 5: "i4", 6: "u4", 7: "f4", 8: "f8"}
TIME_FIELDS = ("time", "t", "timestamp", "offset_time", "time_stamp")
_LONGEST_SWEEP_S = 0.55
_SHORTEST_SWEEP_S = _LONGEST_SWEEP_S / 1000


def decode_cloud(message: Any, stamp_ns: int, thinned: bool = False) -> tuple[Floats, Floats | None]:
    """The valid points, and their times after the stamp if the cloud has usable ones. `thinned` is for depth."""
    if message.width * message.height > MAX_POINTS:
        raise BadMessage(f"a cloud of {message.width * message.height:,} points is over the limit of {MAX_POINTS:,}")
    if message.width * message.height == 0:
        return np.empty((0, 3), np.float32), None
    fields = {field.name: field for field in message.fields}
    if not all(axis in fields for axis in "xyz"):
        raise BadMessage(f"a cloud has the fields {', '.join(fields) or 'none'}, but needs x, y and z")
    sample = even_sample(message.height, message.width) if thinned else None
    points = np.empty((*(sample[0].shape if sample else (message.height, message.width)), 3), np.float32)
    with np.errstate(all="ignore"):
        for index, axis in enumerate("xyz"):
            points[..., index] = _column(message, fields[axis])[sample or ...]
        flat = points.reshape(-1, 3)
        squared_ranges = np.einsum("ij,ij->i", flat, flat)
        valid = np.isfinite(squared_ranges) & (squared_ranges > 1e-6)  # Drivers write zeros for no return.
        keep = slice(None) if valid.all() else valid
        name = next((name for name in TIME_FIELDS if name in fields and not thinned), None)
        times_s = _seconds_after(_column(message, fields[name]).reshape(-1)[keep], stamp_ns) if name else None
    return flat[keep], times_s


def _column(message: Any, field: Any) -> NDArray[Any]:
    if field.datatype not in _SCALAR_TYPES:
        raise BadMessage(f"a cloud's field '{field.name}' has the unknown datatype {field.datatype}")
    scalar = np.dtype((">" if message.is_bigendian else "<") + _SCALAR_TYPES[field.datatype])
    row_bytes = max(message.row_step, message.width * message.point_step)  # Some drivers leave row_step at zero.
    needed = (message.height - 1) * row_bytes + message.width * message.point_step
    if field.offset + scalar.itemsize > message.point_step or needed > len(message.data):
        raise BadMessage(f"a cloud's {len(message.data)} bytes do not hold the points and fields that it announces")
    shape, strides = (message.height, message.width), (row_bytes, message.point_step)
    return np.ndarray(shape, scalar, message.data, field.offset, strides)


def _seconds_after(raw: NDArray[Any], stamp_ns: int) -> Floats | None:
    """Drivers agree on neither name, unit nor epoch, but only one unit makes the span that of a sweep."""
    if not len(raw):
        return None
    times = raw.astype(float)
    span = float(np.ptp(times))
    for unit_s in (1.0, 1e-3, 1e-6, 1e-9):
        if _SHORTEST_SWEEP_S < span * unit_s <= _LONGEST_SWEEP_S:
            times *= unit_s
            for epoch_s in (0.0, stamp_ns * 1e-9):
                if np.abs(times - epoch_s).max() < 2 * _LONGEST_SWEEP_S:
                    return (times - epoch_s).astype(np.float32)
            return (times - times.min()).astype(np.float32)  # The sensor's own clock: the stamp is its first point.
    return None
