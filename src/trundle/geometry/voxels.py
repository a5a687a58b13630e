"""Thinning point clouds on a cubic grid."""

import numpy as np

from trundle.arrays import Floats, Ints
from trundle.jit import kernel

AXIS_BITS = 21
"""A key holds three indices of this many bits, so the grid repeats after 2**21 voxels."""


@kernel
def voxel_groups(points: Floats, voxel_m: float) -> tuple[Ints, Ints]:
    """Number the occupied voxels in order of appearance: each point's voxel, and each voxel's first point."""
    slot_bits = 4
    while 1 << slot_bits < 2 * len(points):
        slot_bits += 1
    slots = np.full(1 << slot_bits, -1, np.int32)
    keys = np.empty(len(points), np.int64)
    groups, firsts = np.empty(len(points), np.int64), np.empty(len(points), np.int64)
    count = 0
    for i in range(len(points)):
        key = 0
        for axis in range(points.shape[1]):
            key = key << AXIS_BITS | int(np.floor(points[i, axis] / voxel_m)) & ((1 << AXIS_BITS) - 1)
        slot = (key * -0x61C8864680B583EB >> (64 - slot_bits)) & (len(slots) - 1)  # Fibonacci hashing.
        while slots[slot] >= 0 and keys[slots[slot]] != key:
            slot = (slot + 1) & (len(slots) - 1)
        if slots[slot] < 0:
            slots[slot], keys[count], firsts[count] = count, key, i
            count += 1
        groups[i] = slots[slot]
    return groups, firsts[:count]


def thin(points: Floats, voxel_m: float) -> Floats:
    """The first point in each voxel, for points of two or three dimensions."""
    return points.take(voxel_groups(np.ascontiguousarray(points, dtype=float), voxel_m)[1], axis=0)


def centroids(weighted_points: Floats, voxel_m: float) -> Floats:
    """Merge (N, 4) rows of x, y, z and weight into one such row per voxel."""
    points, weights = np.ascontiguousarray(weighted_points[:, :3], dtype=float), weighted_points[:, 3]
    groups, _ = voxel_groups(points, voxel_m)
    totals = np.bincount(groups, weights)
    return np.column_stack([*(np.bincount(groups, points[:, axis] * weights) / totals for axis in range(3)), totals])
