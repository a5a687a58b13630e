"""The rays of one reading, by bearing, and what they say of a place: something is there, nothing is, or neither."""

import math
from typing import NamedTuple

import numpy as np

from trundle.arrays import Floats, Ints
from trundle.geometry.plane import Pose2, bearing_rad
from trundle.jit import inner_kernel, kernel

TALL_M = 0.3
"""Anything lower is seen only now and then, between a LiDAR's rings."""
GROUND, RAISED, BELOW = range(3)
"""What a ray ended on."""
X, Y, LOW_M, TOP_M = range(4)
"""The first columns of any table of upright things: a place in odom, and its span above the ground there."""
UNSEEN, UNDER, THROUGH, HIT, GONE = range(5)
"""No ray tells; one passed under it; one passed through it; one ended on it; it is surely gone. The highest holds."""
BIN_M, BAND_M = 0.1, 0.25
_BEYOND_M = 0.1  # Range noise and drift. A ray that ends nearer behind a thing may have ended on it.
_KERB_TOP_M = 1.5  # So much of it is raised from one place and ground from the next, and so seems to move.
_HEAD_M = 1.5  # What shows only above this is the top of a wall or a hedge, which earlier rays just cleared.
_LEVEL_M, _STRADDLE_M = 0.04, 0.35


class Rays(NamedTuple):
    """Sector k starts k sectors counter-clockwise from straight behind. Within one, the lowest ray comes first."""

    pose: Pose2
    """The sensor's place and the base's yaw, in odom."""
    starts: Ints
    ranges_m: Floats
    """On the level."""
    rises_m: Floats
    """Above the sensor."""
    ends: Ints
    ground_z_m: float
    """The ground under the sensor, from the sensor."""
    occupied: Ints
    """[sector, range bin]: a bit for each band of heights at which a ray ended on something raised."""
    nearest_tall_m: Floats
    """By sector. Infinite where the view is open, and 0 where there are no returns."""
    farthest_ground: Ints
    """Of the rays of its sector up to each, the one that ended on the ground farthest off; -1 for none."""


@inner_kernel
def polar(rays: Rays, x: float, y: float) -> tuple[int, float]:
    """The sector and range of a place in odom."""
    dx, dy, count = x - rays.pose[0], y - rays.pose[1], len(rays.starts) - 1
    turns = (bearing_rad(dx, dy) - rays.pose[2]) / math.tau + 0.5
    return int((turns - math.floor(turns)) * count) % count, max(math.sqrt(dx * dx + dy * dy), 1e-3)


@inner_kernel
def note_farthest_ground(rays: Rays, sector: int) -> None:
    farthest, farthest_m = np.int64(-1), 0.0
    for n in range(np.uint64(rays.starts[sector]), np.uint64(rays.starts[sector + 1])):
        is_farther = (rays.ends[n] == GROUND) & (rays.ranges_m[n] > farthest_m)
        farthest, farthest_m = (np.int64(n), rays.ranges_m[n]) if is_farther else (farthest, farthest_m)
        rays.farthest_ground[n] = farthest


@inner_kernel
def _ground_about(rays: Rays, sector: int, range_m: float) -> tuple[int, int]:
    """The first ray that ended on the ground beyond a range, after the last one before it that did; -1 for none."""
    first, after, end = rays.starts[sector], rays.starts[sector], rays.starts[sector + 1]
    while after < end:
        middle = (after + end) >> 1
        farthest = rays.farthest_ground[np.uint64(middle)]
        is_beyond = farthest >= 0 and rays.ranges_m[np.uint64(farthest)] > range_m
        after, end = (after, middle) if is_beyond else (middle + 1, end)
    before = after - 1 if after > first and rays.farthest_ground[after - 1] >= 0 else -1
    while before >= 0 and rays.ends[np.uint64(before)] != GROUND:
        before -= 1
    return before, after if after < rays.starts[sector + 1] else -1


@inner_kernel
def _passing(
    rays: Rays, sector: int, range_m: float, low_m: float, top_m: float, beyond_m: float, back_m: float
) -> int:
    """Heights are taken from the lower of the ground before and behind, so that no ray seems lower than it was."""
    # What was taken for ground right before the place may be the thing's own face.
    before, after = _ground_about(rays, sector, range_m - 2 * _BEYOND_M)
    ground_z_m = rays.ground_z_m if before < 0 else rays.rises_m[before]
    if after >= 0 and rays.ranges_m[after] < range_m + 1.0:
        ground_z_m = min(ground_z_m, rays.rises_m[after])
    for n in range(before - 1, rays.starts[sector] - 1, -1):
        if rays.ranges_m[n] < range_m - back_m:
            break
        ground_z_m = min(ground_z_m, rays.rises_m[n] if rays.ends[n] == GROUND else np.inf)
    found = UNSEEN
    for n in range(max(before, rays.starts[sector]), rays.starts[sector + 1]):
        height_m = rays.rises_m[n] * range_m / rays.ranges_m[n] - ground_z_m
        if height_m > top_m + 0.1:
            break
        if height_m <= top_m and rays.ends[n] != BELOW:
            if rays.ranges_m[n] > range_m + beyond_m:
                found = max(found, THROUGH if height_m >= low_m else UNDER)
            elif rays.ends[n] == RAISED and rays.ranges_m[n] > range_m - beyond_m and height_m >= low_m:
                return HIT
    return found


@kernel
def judge_marks(rays: Rays, marks: Floats, verdicts: Ints) -> None:
    """Raises each remembered thing's verdict. A drop, whose top is 0, has gone when level ground is seen across it."""
    for k in range(len(marks)):
        sector, range_m = polar(rays, marks[k, X], marks[k, Y])
        if verdicts[k] == HIT or rays.starts[sector] == rays.starts[sector + 1]:
            continue
        if marks[k, TOP_M] > 0.0:
            found = _passing(rays, sector, range_m, marks[k, LOW_M] - 0.01, marks[k, TOP_M] + 0.01, _BEYOND_M, 0.0)
            verdicts[k] = max(verdicts[k], found)
            continue
        before, after = _ground_about(rays, sector, range_m - _BEYOND_M / 2)[0], -1
        if before >= 0:
            after = _ground_about(rays, sector, range_m + _BEYOND_M)[1]
        if after >= 0 and rays.ranges_m[after] - rays.ranges_m[before] < _STRADDLE_M + 2 * _BEYOND_M:
            level = abs(rays.rises_m[after] - rays.rises_m[before]) < _LEVEL_M
            verdicts[k] = max(verdicts[k], THROUGH * level)


@kernel
def judge_room(rays: Rays, things: Floats, verdicts: Ints) -> None:
    """Raises each verdict to HIT if anything was near the thing, or THROUGH if its place and its sides were seen empty.

    Rays pass through a bush too, but some end close by.
    """
    count = len(rays.starts) - 1
    for k in range(len(things)):
        if verdicts[k] == HIT:
            continue
        (sector, range_m), low_m, top_m = polar(rays, things[k, X], things[k, Y]), things[k, LOW_M], things[k, TOP_M]
        near_m = 0.2 + 0.016 * range_m
        if _is_occupied(rays, sector, range_m, low_m, top_m, near_m):
            verdicts[k] = HIT
            continue
        slack_m, empty = (0.1 + 0.012 * range_m) * (top_m > TALL_M), low_m < _HEAD_M
        # A ring that grazes a bonnet moves with the robot, and earlier ones passed just over it, and under the car.
        from_m, to_m = low_m - 2 * slack_m - TALL_M / 2, top_m - 0.05 + 0.006 * range_m
        back_m = _KERB_TOP_M * (top_m <= TALL_M)
        for side in range(-1, 2):
            own = (sector + side) % count
            open_view = low_m < 1.2 and top_m > TALL_M + slack_m and rays.nearest_tall_m[own] > range_m + 2 * near_m
            empty = empty and (
                (open_view and count >= 360 and range_m > 10.0)
                or _passing(rays, own, range_m, from_m, to_m, near_m, back_m) == THROUGH
            )
        verdicts[k] = max(verdicts[k], THROUGH * empty)


@inner_kernel
def _is_occupied(rays: Rays, sector: int, range_m: float, low_m: float, top_m: float, near_m: float) -> bool:
    count, bins = rays.occupied.shape
    first, last = max(int((low_m - 0.1) / BAND_M), 0), min(int((top_m + 0.1) / BAND_M), 7)
    bands = (1 << (last + 1)) - (1 << min(first, 7))
    for step in range(2 * min(int(near_m / range_m * count / math.tau + 1.0), count // 8) + 1):
        own = (sector + (step + 1) // 2 * (1 - step % 2 * 2)) % count
        for k in range(max(int((range_m - near_m) / BIN_M), 0), min(int((range_m + near_m) / BIN_M) + 1, bins)):
            if rays.occupied[own, k] & bands:
                return True
    return False


@kernel
def ground_heights_m(rays: Rays, points_odom: Floats) -> Floats:
    """Above the ground under the sensor, as far as that is seen on the way to each point."""
    heights_m = np.zeros(len(points_odom))
    for k in range(len(points_odom)):
        sector, range_m = polar(rays, points_odom[k, 0], points_odom[k, 1])
        before, after = _ground_about(rays, sector, range_m)
        from_m, from_z_m = (0.0, rays.ground_z_m) if before < 0 else (rays.ranges_m[before], rays.rises_m[before])
        if after >= 0:
            from_z_m += (rays.rises_m[after] - from_z_m) * (range_m - from_m) / (rays.ranges_m[after] - from_m)
        heights_m[k] = from_z_m - rays.ground_z_m
    return heights_m


def verdicts_on(views: list[Rays], things: Floats, room: bool) -> Ints:
    """Over all sensors: of the room about each thing, or of the thing itself."""
    verdicts, things = np.zeros(len(things), np.int8), np.ascontiguousarray(things)
    for rays in views:
        (judge_room if room else judge_marks)(rays, things, verdicts)
    return verdicts
