"""Tells ground from obstacles and drops in one scan, by walking outwards along each bearing."""

import math
from dataclasses import dataclass

import numpy as np

from trundle.arrays import Floats, Ints
from trundle.jit import inner_kernel, kernel
from trundle.settings import RobotSettings

SECTORS = 360
TALL_M = 0.3
"""Anything lower is seen only now and then, between the LiDAR's rings."""
_ELEVATION_BINS = 512
_HEADROOM_M = 0.1
_HIGHEST_M = 3.0
_EDGE_WITHIN_M, _EDGE_BEYOND_M = 3.5, 0.25
_CHASM_M = 1.5

# The columns of `Terrain.sectors`.
LOWEST_SLOPE, GROUND_M, FREE_M, FARTHEST_M = range(4)


@dataclass(frozen=True, eq=False)
class Terrain:
    """In the base frame. Sector k starts k degrees counter-clockwise from straight behind."""

    raised: Floats
    """(N, 3): x, y and height above the ground there, for all that is more than a step up."""
    drops: Floats
    """(N, 2): where the ground falls away or ends."""
    sectors: Floats
    """Per sector: the slope of the lowest ray (inf with no returns), how far level ground or an obstacle accounts for
    the view, the range of the nearest tall thing, and the range of the farthest return."""
    lidar_base: Floats


def sector_of(xy: Floats) -> Ints:
    """For offsets from the LiDAR, in the base's axes."""
    return np.floor((np.arctan2(xy[:, 1], xy[:, 0]) + math.pi) * (SECTORS / math.tau)).astype(int) % SECTORS


def survey_terrain(points_base: Floats, lidar_base: Floats, robot: RobotSettings) -> Terrain:
    offsets = points_base - lidar_base
    ranges_m = np.sqrt(offsets[:, 0] ** 2 + offsets[:, 1] ** 2)
    elevations = np.arctan2(offsets[:, 2], ranges_m)
    sectors = sector_of(offsets)
    order = _counting_order(((elevations / math.pi + 0.5) * (_ELEVATION_BINS - 1)).astype(int), np.arange(len(sectors)))
    order = _counting_order(sectors, order)
    ground_z_m = -robot.base_height_m - float(lidar_base[2])
    raised, drops, summary = _walk(offsets, ranges_m, sectors, order, ground_z_m, robot.max_step_m, robot.max_slope, robot.height_m + _HEADROOM_M)
    raised[:, :2] += lidar_base[:2]
    return Terrain(raised, drops + lidar_base[:2], summary, lidar_base)


@kernel
def _counting_order(keys: Ints, order: Ints) -> Ints:
    """`order`, stably sorted by small keys."""
    starts = np.zeros(max(SECTORS, _ELEVATION_BINS) + 1, np.int64)
    for key in keys:
        starts[key + 1] += 1
    starts, result = np.cumsum(starts), np.empty_like(order)
    for n in order:
        result[starts[keys[n]]] = n
        starts[keys[n]] += 1
    return result


@kernel
def _walk(
    offsets: Floats, ranges_m: Floats, sectors: Ints, order: Ints, ground_z_m: float, step_m: float, slope: float, roof_m: float
) -> tuple[Floats, Floats, Floats]:
    raised, drops = np.empty((len(order), 3)), np.empty((len(order) + SECTORS, 2))
    counts = np.zeros(2, np.int64)
    summary = np.zeros((SECTORS, 4))
    summary[:, LOWEST_SLOPE], summary[:, FREE_M] = np.inf, np.inf
    first = 0
    for end in range(1, len(order) + 1):
        if end == len(order) or sectors[order[end]] != sectors[order[first]]:
            row = summary[sectors[order[first]]]
            _walk_sector(offsets, ranges_m, order[first:end], ground_z_m, step_m, slope, roof_m, raised, drops, counts, row)
            first = end
    return raised[: counts[0]], drops[: counts[1]], summary


@inner_kernel
def _walk_sector(
    offsets: Floats, ranges_m: Floats, rays: Ints, ground_z_m: float, step_m: float, slope: float, roof_m: float,
    raised: Floats, drops: Floats, counts: Ints, summary: Floats,
) -> None:  # fmt: skip
    """Rays come lowest first. The ground may rise or fall by the slope; a return that is further off is not on it."""
    ground_m, last_ground, intact = 0.0, -1, True
    for n in rays:
        range_m, rise_m = max(ranges_m[n], 1e-3), offsets[n, 2] - ground_z_m
        summary[LOWEST_SLOPE] = min(summary[LOWEST_SLOPE], offsets[n, 2] / range_m)
        summary[FARTHEST_M] = max(summary[FARTHEST_M], range_m)
        run_m = range_m - ground_m
        allowed_m = slope * (min(run_m, _CHASM_M) if run_m > 0.0 else -run_m * 0.5)
        if rise_m > max(step_m, allowed_m if run_m < _CHASM_M else allowed_m + 0.3 * slope * (run_m - _CHASM_M)):
            if rise_m < _HIGHEST_M:
                raised[counts[0], 0], raised[counts[0], 1], raised[counts[0], 2] = offsets[n, 0], offsets[n, 1], rise_m
                counts[0] += 1
            if TALL_M < rise_m < roof_m:
                summary[FREE_M] = min(summary[FREE_M], range_m)
            if intact and rise_m < roof_m and (run_m < _CHASM_M or last_ground < 0 and range_m < _EDGE_WITHIN_M):
                intact, summary[GROUND_M] = False, np.inf
        elif -rise_m > max(step_m, slope * abs(run_m)):
            if intact and offsets[n, 2] < 0.0:  # Where the ray passed the ground's level, there was no ground.
                share = ground_z_m / offsets[n, 2]
                drops[counts[1], 0], drops[counts[1], 1] = offsets[n, 0] * share, offsets[n, 1] * share
                counts[1] += 1
                summary[GROUND_M] = np.inf
            intact = False
        elif run_m > 0.0:
            if intact and last_ground >= 0 and run_m > _CHASM_M and ground_m < _EDGE_WITHIN_M:
                intact = False  # Returns from beyond a hole say nothing of the hole.
            ground_z_m += min(max(rise_m, -slope * run_m), slope * run_m)
            ground_m = range_m
            if intact:
                last_ground, summary[GROUND_M] = n, range_m
    if last_ground >= 0 and summary[GROUND_M] < _EDGE_WITHIN_M:  # The ground just ends: stairs down, or a quay.
        share = 1.0 + _EDGE_BEYOND_M / ranges_m[last_ground]
        drops[counts[1], 0], drops[counts[1], 1] = offsets[last_ground, 0] * share, offsets[last_ground, 1] * share
        counts[1] += 1
