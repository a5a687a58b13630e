"""One reading's returns, levelled about their sensor and laid out in the order in which they are walked."""

import math
from typing import NamedTuple

import numpy as np

from trundle.arrays import Bools, Floats, Ints
from trundle.geometry.plane import bearing_rad
from trundle.jit import inner_kernel, kernel

SECTORS = 360
_ELEVATION_BINS = 512


class Returns(NamedTuple):
    """By sector from straight behind, and within one by elevation. Lengths are from the sensor."""

    starts: Ints
    """Of each sector, and the end of the last."""
    x_m: Floats
    y_m: Floats
    z_m: Floats
    ranges_m: Floats
    """On the level."""
    elevations: Ints


def sector_of(xy: Floats) -> Ints:
    """For offsets in the base's axes."""
    return np.floor((np.arctan2(xy[:, 1], xy[:, 0]) + math.pi) * (SECTORS / math.tau)).astype(int) % SECTORS


@inner_kernel
def elevation_bin(z_m: float, range_m: float) -> int:
    return int((0.5 + 0.5 * z_m / (abs(z_m) + range_m + 1e-9)) * (_ELEVATION_BINS - 1))


@inner_kernel
def _levelled(flat: Floats, n: int, sensor: Floats, R: Floats) -> tuple[float, float, float]:
    px, py, pz = flat[np.uint64(3 * n)], flat[np.uint64(3 * n + 1)], flat[np.uint64(3 * n + 2)]
    px, py, pz = px - sensor[0], py - sensor[1], pz - sensor[2]
    x, y = R[0, 0] * px + R[0, 1] * py + R[0, 2] * pz, R[1, 0] * px + R[1, 1] * py + R[1, 2] * pz
    return x, y, R[2, 0] * px + R[2, 1] * py + R[2, 2] * pz


@kernel
def directions_of(points: Floats, sensor: Floats, R: Floats) -> tuple[Ints, Ints]:
    """Each point's sector, and its elevation's bin."""
    flat, sectors, elevations = points.ravel(), np.empty(len(points), np.uint16), np.empty(len(points), np.uint16)
    for n in range(len(points)):
        x, y, z = _levelled(flat, n, sensor, R)
        sectors[n] = np.int32((bearing_rad(x, y) + math.pi) * ((SECTORS - 1e-6) / math.tau))
        elevations[n] = elevation_bin(z, math.sqrt(x * x + y * y))
    return sectors, elevations


@kernel
def in_order(points: Floats, sensor: Floats, R: Floats, sectors: Ints, elevations: Ints, sector_count: int) -> Returns:
    total, flat = len(points), points.ravel()
    upwards = _stably_by(elevations, _ELEVATION_BINS, np.arange(total).astype(np.uint32))[0]
    order, starts = _stably_by(sectors, sector_count, upwards)
    x_m, y_m, z_m, ranges_m = np.empty(total), np.empty(total), np.empty(total), np.empty(total)
    own = np.empty_like(elevations)
    for place in range(total):
        x, y, z = _levelled(flat, int(order[place]), sensor, R)
        x_m[place], y_m[place], z_m[place], ranges_m[place] = x, y, z, math.sqrt(x * x + y * y)
        own[place] = elevations[order[place]]
    return Returns(starts, x_m, y_m, z_m, ranges_m, own)


@kernel
def _stably_by(keys: Ints, key_count: int, order: Ints) -> tuple[Ints, Ints]:
    """A counting sort of `order`, and where each key starts in it."""
    starts, result = np.zeros(key_count + 1, np.int64), np.empty_like(order)
    for key in keys:
        starts[key + np.uint64(1)] += 1
    for key in range(key_count):
        starts[key + 1] += starts[key]
    places = starts.copy()
    for n in order:
        result[np.uint64(places[keys[n]])] = n
        places[keys[n]] += 1
    return result, starts


@kernel
def only(returns: Returns, kept: Bools) -> Returns:
    """In place."""
    starts, x_m, y_m, z_m, ranges_m, elevations = returns
    first, count = 0, 0
    for sector in range(1, len(starts)):
        for n in range(np.uint64(first), np.uint64(starts[sector])):
            k, count = np.uint64(count), count + kept[n]
            x_m[k], y_m[k], z_m[k], ranges_m[k], elevations[k] = x_m[n], y_m[n], z_m[n], ranges_m[n], elevations[n]
        first, starts[sector] = starts[sector], count
    return Returns(starts, x_m[:count], y_m[:count], z_m[:count], ranges_m[:count], elevations[:count])
