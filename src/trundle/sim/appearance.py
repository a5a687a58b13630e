"""How the simulated world looks on one day: its light, its colours and the grain of its surfaces."""

import math
from typing import NamedTuple

import numpy as np

from trundle.arrays import Bools, Floats, Ints, Pixels
from trundle.jit import inner_kernel, kernel

CLASSES = ("sky", "building", "pole", "road", "pavement", "tree", "grass", "car", "pedestrian", "obstacle")
SKY, BUILDING, POLE, ROAD, PAVEMENT, TREE, GRASS, CAR, PEDESTRIAN, OBSTACLE = range(len(CLASSES))


class Look(NamedTuple):
    colours: Floats
    """By class."""
    towards_sun: Floats
    sunshine: float
    """The share of the light that casts shadows."""
    slab_m: float
    salt: float
    setts: bool
    """Small dark stones in pale mortar, in place of slabs."""


def random_look(rng: np.random.Generator, setts: bool = False) -> Look:
    """The brightness of road, pavement and grass overlaps, so that it alone does not tell them apart."""
    colours = rng.uniform(0.25, 0.6, (len(CLASSES), 1)) * np.ones(3)
    colours[SKY] = np.array([0.8, 0.82, 0.85]) - rng.random() * np.array([0.45, 0.25, 0.0])
    colours[ROAD] = rng.uniform(0.16, 0.42) * np.array([0.97, 1.0, 1.04])
    colours[PAVEMENT] = rng.uniform(0.36, 0.68) * (1 + rng.random() ** 2 * np.array([0.15, -0.12, -0.25]))
    colours[GRASS] = rng.uniform(0.28, 0.5) * np.array([rng.uniform(0.45, 1.0), 1.0, rng.uniform(0.25, 0.5)])
    colours[TREE] = rng.uniform(0.2, 0.4) * np.array([0.6, 1.0, 0.4])
    if setts:
        colours[PAVEMENT] = 0.5 * colours[PAVEMENT].mean() * np.array([1.1, 0.88, 1.05])
    bearing, elevation = rng.uniform(0, math.tau), rng.uniform(0.35, 1.2)
    sun = np.array([math.cos(bearing), math.sin(bearing), math.tan(elevation)]) * math.cos(elevation)
    return Look(colours, sun, rng.uniform(0.0, 0.6), rng.uniform(0.25, 0.8), rng.uniform(0, 1000), setts)


@kernel
def shade(
    look: Look, classes: Pixels, things: Ints, points: Floats, normals: Floats, blurs_m: Floats, sunlit: Bools
) -> Floats:
    """(N, 3) from 0 to about 1. `things` tells one building or person from the next; `blurs_m` is a pixel's size."""
    rgb = np.empty((len(classes), 3), np.float32)
    for n in range(len(classes)):
        kind, x, y, z = classes[n], points[n, 0] + look.salt, points[n, 1], points[n, 2]
        length = math.sqrt(normals[n, 0] ** 2 + normals[n, 1] ** 2 + normals[n, 2] ** 2) + 1e-12
        facing = (
            normals[n, 0] * look.towards_sun[0]
            + normals[n, 1] * look.towards_sun[1]
            + normals[n, 2] * look.towards_sun[2]
        )
        light = 1.05 - look.sunshine + 1.3 * look.sunshine * sunlit[n] * abs(facing) / length
        light *= (0.8 + 0.2 * abs(normals[n, 2]) / length) * _grain(kind, x, y, z, blurs_m[n], look.slab_m, look.setts)
        for channel in range(3):
            colour = look.colours[kind, channel]
            if kind in (BUILDING, CAR, PEDESTRIAN, OBSTACLE):
                part = things[n] + 0.5 * (kind == PEDESTRIAN and z > 0.95) + look.salt
                spread = 0.35 if kind == BUILDING else 1.3
                colour = (0.15 + 0.55 * _hash(part, 0.0)) * (1.0 + spread * (_hash(part, channel + 1.0) - 0.5))
            elif kind == TREE and z < 2.4:
                colour = 0.3 - 0.07 * channel
            rgb[n, channel] = colour if kind == SKY else colour * light
    return rgb


@inner_kernel
def _grain(kind: int, x: float, y: float, z: float, blur_m: float, slab_m: float, setts: bool) -> float:
    """Brightness about 1. Detail that is finer than a pixel fades, as it does through a lens."""
    if kind == BUILDING:
        return 0.45 if 0.25 < (x + y) / 2.6 % 1.0 < 0.75 and 0.35 < z / 3.0 % 1.0 < 0.8 else 1.0
    if kind == CAR:
        return 0.3 if z < 0.35 or 1.0 < z < 1.35 else 1.0
    if kind == TREE:
        return 0.6 + 0.8 * _noise(4 * (x + z), 4 * (y - z))
    stains = 1.0 + 0.25 * (_noise(0.7 * x, 0.7 * y) - 0.5)
    if kind == ROAD:
        return stains + 0.3 * (_noise(40 * x, 40 * y) - 0.5) * min(0.025 / blur_m, 1.0)
    if kind == GRASS:
        tufts = (_noise(25 * x, 25 * y) - 0.5) * min(0.04 / blur_m, 1.0) + 0.6 * (_noise(6 * x, 6 * y) - 0.5)
        return stains + 0.8 * tufts
    if kind == PAVEMENT and setts:
        row, column = 6 * (x + y), 6 * (x - y)
        stone = 0.6 if min(row % 1.0, column % 1.0) < 0.15 else 0.5 * (_hash(math.floor(row), math.floor(column)) - 0.9)
        return stains + stone * min(0.05 / blur_m, 1.0)
    if kind == PAVEMENT:
        joint_m = min(abs(x / slab_m % 1.0 - 0.5), abs(y / slab_m % 1.0 - 0.5)) * slab_m
        slab = 0.14 * (_hash(math.floor(x / slab_m + 0.5), math.floor(y / slab_m + 0.5)) - 0.5)
        return stains + slab - 0.45 * min(0.03 / blur_m, 1.0) * max(1.0 - joint_m / max(blur_m, 0.015), 0.0)
    return stains


@inner_kernel
def _noise(x: float, y: float) -> float:
    i, j = math.floor(x), math.floor(y)
    low = _hash(i, j) + (x - i) * (_hash(i + 1, j) - _hash(i, j))
    return low + (y - j) * (_hash(i, j + 1) + (x - i) * (_hash(i + 1, j + 1) - _hash(i, j + 1)) - low)


@inner_kernel
def _hash(a: float, b: float) -> float:
    mixed = (int(2 * a) * 73856093 ^ int(2 * b) * 19349663) & 0x7FFFFFFF
    mixed = ((mixed ^ (mixed >> 13)) * 1274126177) & 0x7FFFFFFF
    return ((mixed ^ (mixed >> 16)) & 0xFFFF) / 65536.0
