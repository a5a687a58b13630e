"""Tells ground from obstacles and drops in one scan, by walking outwards along each bearing."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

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
_EDGE_SECTORS = 11
_CHASM_M = 1.5
_NEXT_RING_M = 0.06

# The columns of `Terrain.sectors`.
LOWEST_SLOPE, GROUND_M, FREE_M, FARTHEST_M, DROP_M = range(5)
_BEARINGS_RAD = (np.arange(SECTORS) + 0.5) * math.tau / SECTORS - math.pi
_DIRECTIONS = np.column_stack([np.cos(_BEARINGS_RAD), np.sin(_BEARINGS_RAD)])


@dataclass(frozen=True, eq=False)
class Terrain:
    """In the base frame. Sector k starts k degrees counter-clockwise from straight behind."""

    raised: Floats
    """(N, 3): x, y and height above the ground there, for all that is more than a step up."""
    drops: Floats
    """(N, 2): where the ground falls away or ends."""
    sectors: Floats
    """Per sector: the slope of the lowest ray (inf with no returns), how far level ground or an obstacle accounts for
    the view, the range of the nearest tall thing, that of the farthest return, and that of the first drop."""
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
    roof_m = robot.height_m + _HEADROOM_M
    raised, summary = _walk(offsets, ranges_m, sectors, order, ground_z_m, robot.max_step_m, robot.max_slope, roof_m)
    raised[:, :2] += lidar_base[:2]
    return Terrain(raised, _drops(summary) + lidar_base[:2], summary, lidar_base)


def _drops(sectors: Floats) -> Floats:
    """A real drop is wide. One sector alone shows a stray return, or the parallax at a shadow's edge."""
    falls = np.isfinite(sectors[:, DROP_M])
    falls &= np.roll(falls, 1) | np.roll(falls, -1)
    ground_m = sectors[:, GROUND_M]
    # Where the ground just ends, with no return beyond: stairs down, or a quay.
    ends = (ground_m > 0) & ndimage.binary_opening(np.tile(ground_m < _EDGE_WITHIN_M, 3), np.ones(_EDGE_SECTORS, bool))[
        SECTORS:-SECTORS
    ]
    ends &= ndimage.minimum_filter1d(sectors[:, FARTHEST_M], _EDGE_SECTORS, mode="wrap") > 0
    return np.vstack(
        [_DIRECTIONS[falls] * sectors[falls, DROP_M, None], _DIRECTIONS[ends] * (ground_m[ends, None] + _EDGE_BEYOND_M)]
    )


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
    offsets: Floats,
    ranges_m: Floats,
    sectors: Ints,
    order: Ints,
    ground_z_m: float,
    step_m: float,
    slope: float,
    roof_m: float,
) -> tuple[Floats, Floats]:
    raised, summary = np.empty((len(order), 3)), np.zeros((SECTORS, 5))
    for sector in range(SECTORS):
        summary[sector, LOWEST_SLOPE] = summary[sector, FREE_M] = summary[sector, DROP_M] = np.inf
    first, count = 0, 0
    for end in range(1, len(order) + 1):
        if end == len(order) or sectors[order[end]] != sectors[order[first]]:
            row = summary[sectors[order[first]]]
            count += _walk_sector(
                offsets, ranges_m, order[first:end], ground_z_m, step_m, slope, roof_m, raised[count:], row
            )
            first = end
    return raised[:count], summary


@inner_kernel
def _walk_sector(
    offsets: Floats, ranges_m: Floats, rays: Ints, ground_z_m: float, step_m: float, slope: float, roof_m: float,
    raised: Floats, summary: Floats,
) -> int:  # fmt: skip
    """Rays come lowest first. The ground may rise or fall by the slope; a return that is further off is not on it."""
    ground_m, count, intact = 0.0, 0, True
    ring_before_z_m = ground_z_m  # The latest "ground" may have been a shoe, so a drop must be below this too.
    for n in rays:
        range_m, rise_m = max(ranges_m[n], 1e-3), offsets[n, 2] - ground_z_m
        summary[LOWEST_SLOPE] = min(summary[LOWEST_SLOPE], offsets[n, 2] / range_m)
        summary[FARTHEST_M] = max(summary[FARTHEST_M], range_m)
        run_m = range_m - ground_m
        if rise_m > max(step_m, min(slope * abs(run_m), TALL_M + 0.002 * range_m)):
            if rise_m < _HIGHEST_M:
                raised[count, 0], raised[count, 1], raised[count, 2] = offsets[n, 0], offsets[n, 1], rise_m
                count += 1
            if TALL_M < rise_m < roof_m + 0.02 * range_m:
                summary[FREE_M] = min(summary[FREE_M], range_m)
            if intact and rise_m < roof_m and (run_m < _CHASM_M or (ground_m == 0.0 and range_m < _EDGE_WITHIN_M)):
                intact, summary[GROUND_M] = False, np.inf
        elif -rise_m > max(step_m, slope * abs(run_m)):
            if offsets[n, 2] > ring_before_z_m - step_m:
                ground_z_m, ground_m = offsets[n, 2], range_m
            elif intact and offsets[n, 2] < 0.0:  # Where the ray passed the ground's level, there was no ground.
                intact, summary[GROUND_M], summary[DROP_M] = False, np.inf, range_m * ground_z_m / offsets[n, 2]
        elif run_m > 0.0:
            if run_m > _CHASM_M and 0.0 < ground_m < _EDGE_WITHIN_M:
                intact = False  # Returns from beyond a hole say nothing of the hole.
            if run_m > _NEXT_RING_M:
                ring_before_z_m = ground_z_m
            ground_z_m += min(max(rise_m, -slope * run_m), slope * run_m)
            ground_m = range_m
            if intact:
                summary[GROUND_M] = range_m
    return count
