"""Ground segmentation: tells ground from obstacles and drops in one scan, by walking outwards along each bearing."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from trundle.arrays import Floats, Ints
from trundle.geometry.plane import bearing_rad
from trundle.jit import inner_kernel, kernel
from trundle.perception.outliers import without_outliers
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
_STEP_SIGMAS = 6.0

# The columns of `Terrain.sectors`.
LOWEST_SLOPE, GROUND_M, FREE_M, FARTHEST_M, DROP_M = range(5)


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


class _Rules(NamedTuple):
    step_m: float
    slope: float
    roof_m: float
    noise_m: float


def sector_of(xy: Floats) -> Ints:
    """For offsets from the LiDAR, in the base's axes."""
    return np.floor((np.arctan2(xy[:, 1], xy[:, 0]) + math.pi) * (SECTORS / math.tau)).astype(int) % SECTORS


def segment_ground(points_base: Floats, lidar_base: Floats, robot: RobotSettings) -> Terrain:
    offsets, ranges_m, sectors, elevations = _polar(points_base, np.array(lidar_base))
    order = _counting_order(sectors, _counting_order(elevations, np.arange(len(sectors))))
    ground_z_m = -robot.base_height_m - float(lidar_base[2])
    order = without_outliers(offsets, ranges_m, sectors, order, SECTORS)
    roof_m = robot.height_m + _HEADROOM_M
    rules = _Rules(robot.max_step_m, robot.max_slope, roof_m, _range_noise_m(offsets, ranges_m, elevations, order))
    raised, summary = _walk(offsets, ranges_m, sectors, order, ground_z_m, rules)
    raised[:, :2] += lidar_base[:2]
    return Terrain(raised, _drops(summary) + lidar_base[:2], summary, lidar_base)


@kernel
def _polar(points: Floats, lidar: Floats) -> tuple[Floats, Floats, Ints, Ints]:
    """Each point's offset from the LiDAR, its range on the level, its sector, and a key that rises with elevation."""
    offsets, ranges_m = np.empty_like(points), np.empty(len(points))
    sectors, elevations = np.empty(len(points), np.int16), np.empty(len(points), np.int16)
    lidar_x, lidar_y, lidar_z = lidar[0], lidar[1], lidar[2]
    for n in range(len(points)):
        x, y, z = points[n, 0] - lidar_x, points[n, 1] - lidar_y, points[n, 2] - lidar_z
        range_m = math.sqrt(x * x + y * y)
        offsets[n, 0], offsets[n, 1], offsets[n, 2], ranges_m[n] = x, y, z, range_m
        sectors[n] = np.int32((bearing_rad(x, y) + math.pi) * ((SECTORS - 1e-6) / math.tau))
        elevations[n] = np.int32((0.5 + 0.5 * z / (abs(z) + range_m + 1e-9)) * (_ELEVATION_BINS - 1))
    return offsets, ranges_m, sectors, elevations


@kernel
def _drops(sectors: Floats) -> Floats:
    """A real drop is wide. One sector alone shows a stray return, or the parallax at a shadow's edge."""
    drops, count = np.empty((2 * SECTORS, 2)), 0
    for k in range(SECTORS):
        if sectors[k, DROP_M] < np.inf and min(sectors[k - 1, DROP_M], sectors[(k + 1) % SECTORS, DROP_M]) < np.inf:
            drops[count, 0], drops[count, 1] = _outwards(k, sectors[k, DROP_M])
            count += 1
    for k in range(SECTORS):
        if _ground_ends(sectors, k):
            drops[count, 0], drops[count, 1] = _outwards(k, sectors[k, GROUND_M] + _EDGE_BEYOND_M)
            count += 1
    return drops[:count]


@inner_kernel
def _outwards(sector: int, range_m: float) -> tuple[float, float]:
    bearing = (sector + 0.5) * math.tau / SECTORS - math.pi
    return range_m * math.cos(bearing), range_m * math.sin(bearing)


@inner_kernel
def _ground_ends(sectors: Floats, k: int) -> bool:
    """Over a wide fan, with no return beyond: stairs down, or a quay."""
    if not 0.0 < sectors[k, GROUND_M] < _EDGE_WITHIN_M:
        return False
    width = 1
    for side in (-1, 1):
        for step in range(1, _EDGE_SECTORS):
            if sectors[(k + side * step) % SECTORS, GROUND_M] >= _EDGE_WITHIN_M:
                break
            width += 1
        for step in range(_EDGE_SECTORS // 2 + 1):
            if sectors[(k + side * step) % SECTORS, FARTHEST_M] == 0.0:
                return False
    return width >= _EDGE_SECTORS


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
def _range_noise_m(offsets: Floats, ranges_m: Floats, elevations: Ints, order: Ints) -> float:
    """From the median difference in height between steep rays that lie side by side."""
    counts_by_mm = np.zeros(200, np.int64)
    for place in range(1, len(order)):
        n, before = order[place], order[place - 1]
        if elevations[n] == elevations[before] and offsets[n, 2] < -0.3 * ranges_m[n]:
            along_m = abs(offsets[n, 2] - offsets[before, 2]) / _steepness(offsets, ranges_m, n)
            counts_by_mm[min(int(1000 * along_m), 199)] += 1
    total = counts_by_mm.sum()
    return float((np.cumsum(counts_by_mm) < total / 2).sum() / 954) if total > 100 else 0.0


@inner_kernel
def _steepness(offsets: Floats, ranges_m: Floats, n: int) -> float:
    """How much of an error in range shows in height."""
    return float(abs(offsets[n, 2]) / math.sqrt(offsets[n, 2] ** 2 + ranges_m[n] ** 2 + 1e-9))


@kernel
def _walk(
    offsets: Floats, ranges_m: Floats, sectors: Ints, order: Ints, ground_z_m: float, rules: _Rules
) -> tuple[Floats, Floats]:
    raised, summary = np.empty((len(order), 3)), np.zeros((SECTORS, 5))
    for sector in range(SECTORS):
        summary[sector, LOWEST_SLOPE] = summary[sector, FREE_M] = summary[sector, DROP_M] = np.inf
    first, count = 0, 0
    for end in range(1, len(order) + 1):
        if end == len(order) or sectors[order[end]] != sectors[order[first]]:
            row = summary[sectors[order[first]]]
            count += _walk_sector(offsets, ranges_m, order[first:end], ground_z_m, rules, raised[count:], row)
            first = end
    return raised[:count], summary


@inner_kernel
def _walk_sector(
    offsets: Floats, ranges_m: Floats, rays: Ints, ground_z_m: float, rules: _Rules, raised: Floats, summary: Floats
) -> int:
    """Rays come lowest first. The ground may rise or fall by the slope; a return that is further off is not on it."""
    ground_m, count, intact, slope, roof_m = 0.0, 0, True, rules.slope, rules.roof_m
    ring_before_z_m = ground_z_m  # The latest "ground" may have been a shoe, so a drop must be below this too.
    for n in rays:
        range_m, rise_m = max(ranges_m[n], 1e-3), offsets[n, 2] - ground_z_m
        summary[LOWEST_SLOPE] = min(summary[LOWEST_SLOPE], offsets[n, 2] / range_m)
        summary[FARTHEST_M] = max(summary[FARTHEST_M], range_m)
        run_m = range_m - ground_m
        # In bad weather, steep rays cannot tell a low step. It was seen by flatter ones, and is remembered.
        step_m = min(
            max(_STEP_SIGMAS * rules.noise_m * _steepness(offsets, ranges_m, n), rules.step_m), 2 * rules.step_m
        )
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
