"""Ground segmentation: tells ground from obstacles and drops in one reading, by walking outwards along each bearing."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from trundle.arrays import Floats
from trundle.geometry.plane import Pose2, to_world
from trundle.jit import inner_kernel, kernel
from trundle.perception.outliers import without_outliers
from trundle.perception.rays import BAND_M, BELOW, BIN_M, GROUND, RAISED, TALL_M, Rays, note_farthest_ground
from trundle.perception.returns import SECTORS, Returns, directions_of, in_order
from trundle.settings import RobotSettings

HEADROOM_M = 0.1
HOLE_M = 0.2
"""A return vouches for the ground this far towards its sensor, so a wider hole stays unknown."""
GRAZING = 0.095
"""The slope of the flattest ray that vouches for anything. A flatter one passes over a hole without falling a step."""
_HIGHEST_M = 3.0
_LOW_THING_M = 0.1  # So much can lie under a ray that vouches.
_EDGE_WITHIN_M, _EDGE_PER_HEIGHT, _EDGE_BEYOND_M = 3.5, 4.0, 0.15  # Farther off, wet or dark paving returns nothing.
_EDGE_SECTORS = 11
_CHASM_M = 1.5
_NEXT_RING_M = 0.06
_STEP_SIGMAS = 6.0
_POINTING_RAD, _POINTING_WITHIN_M = 0.003, 5.0
"""Neighbouring beams disagree by so much. Farther off, the slope between their rings covers it."""
_MIRRORED_M = 0.3  # Deeper than any kerb, and this far under ground that is seen.
_RAYS_A_SECTOR = 20  # Fewer cannot be walked, so a sparse sensor gets wider sectors.
_GROUND_M, _DROP_M = range(2)


@dataclass(frozen=True, eq=False)
class Terrain:
    """In the odom frame."""

    raised: Floats
    """(N, 3): x, y and height above the ground there, for all that is more than a step up."""
    drops: Floats
    """(N, 2): where the ground falls away or ends."""
    rays: Rays
    vouched: Floats
    """(N, 3): x and y of the returns on level ground, and how far towards the sensor each shows it to be free."""


class _Rules(NamedTuple):
    step_m: float
    slope: float
    roof_m: float
    noise_m: float
    edge_within_m: float


def segment_ground(
    points_base: Floats, sensor_base: Floats, R_level_base: Floats, pose: Pose2, robot: RobotSettings, is_main: bool
) -> Terrain:
    """`pose` is the base's in odom. Only the main LiDAR looks to the horizon, so only there does ground that ends
    mean a drop."""
    sensor, height_m = R_level_base @ sensor_base, robot.base_height_m + float(sensor_base[2])
    reading = points_base, np.array(sensor_base, float), R_level_base
    (sectors, elevations), count = directions_of(*reading), SECTORS
    if not is_main:
        per_degree = len(sectors) / max(int(np.count_nonzero(np.bincount(sectors // 10))), 1) / 10
        width = next((each for each in (1, 2, 3, 4) if each * per_degree >= _RAYS_A_SECTOR), 5)
        sectors, count = sectors // np.uint16(width), SECTORS // width
    returns = in_order(*reading, sectors, elevations, count)
    if count == SECTORS:  # In a sparse reading, any return is alone.
        returns = without_outliers(returns)
    noise_m = _range_noise_m(returns)
    edge_within_m = min(_EDGE_WITHIN_M, _EDGE_PER_HEIGHT * height_m) * is_main
    rules = _Rules(robot.max_step_m, robot.max_slope, robot.height_m + HEADROOM_M, noise_m, edge_within_m)
    x, y = to_world(pose, sensor[:2]).tolist()
    rays = _rays((x, y, float(pose[2])), returns, -height_m)
    raised, vouched, summary = _walk(returns, rays, rules)
    return Terrain(raised, _drops(summary, rays, edge_within_m), rays, vouched)


@kernel
def _rays(pose: Pose2, returns: Returns, ground_z_m: float) -> Rays:
    """Yet to be walked."""
    ranges_m, total, count, farthest_m = returns.ranges_m, len(returns.z_m), len(returns.starts) - 1, 0.0
    for n in range(total):
        ranges_m[n], farthest_m = max(ranges_m[n], 1e-3), max(farthest_m, ranges_m[n])
    occupied, ends = np.zeros((count, int(farthest_m / BIN_M) + 1), np.uint8), np.zeros(total, np.int8)
    tall_m, farthest = np.zeros(count), np.empty(total, np.int32)
    return Rays(pose, returns.starts, ranges_m, returns.z_m, ends, ground_z_m, occupied, tall_m, farthest)


@kernel
def _drops(summary: Floats, rays: Rays, edge_within_m: float) -> Floats:
    """A real drop is wide. One sector alone shows a stray return, or the parallax at a shadow's edge."""
    drops, count, sectors = np.empty((len(summary), 2)), 0, len(summary)
    for k in range(sectors):
        range_m = summary[k, _DROP_M]
        if range_m == np.inf or min(summary[k - 1, _DROP_M], summary[(k + 1) % sectors, _DROP_M]) == np.inf:
            if not _ground_ends(summary, rays, k, edge_within_m):
                continue
            range_m = summary[k, _GROUND_M] + _EDGE_BEYOND_M
        bearing = (k + 0.5) * math.tau / sectors - math.pi + rays.pose[2]
        drops[count, 0] = rays.pose[0] + range_m * math.cos(bearing)
        drops[count, 1] = rays.pose[1] + range_m * math.sin(bearing)
        count += 1
    return drops[:count]


@inner_kernel
def _ground_ends(summary: Floats, rays: Rays, k: int, within_m: float) -> bool:
    """Over a wide fan, with no return beyond: stairs down, a quay, or water."""
    if not 0.0 < summary[k, _GROUND_M] < within_m:
        return False
    width, count = 1, len(summary)
    for side in (-1, 1):
        for step in range(1, _EDGE_SECTORS):
            if summary[(k + side * step) % count, _GROUND_M] >= within_m:
                break
            width += 1
        for step in range(_EDGE_SECTORS // 2 + 1):
            if rays.nearest_tall_m[(k + side * step) % count] == 0.0:
                return False
    return width >= _EDGE_SECTORS


@kernel
def _range_noise_m(returns: Returns) -> float:
    """From the median difference in height between steep rays that lie side by side."""
    counts_by_mm, z_m, ranges_m, elevations = np.zeros(200, np.int64), returns.z_m, returns.ranges_m, returns.elevations
    for n in range(1, len(z_m)):
        if z_m[n] < -0.3 * ranges_m[n] and elevations[n] == elevations[n - 1]:
            along_m = abs(z_m[n] - z_m[n - 1]) / _steepness(z_m[n], ranges_m[n])
            counts_by_mm[min(int(1000 * along_m), 199)] += 1
    total = counts_by_mm.sum()
    return float((np.cumsum(counts_by_mm) < total / 2).sum() / 954) if total > 100 else 0.0


@inner_kernel
def _steepness(z_m: float, range_m: float) -> float:
    """How much of an error in range shows in height."""
    return abs(z_m) / math.sqrt(z_m**2 + range_m**2 + 1e-9)


@kernel
def _walk(returns: Returns, rays: Rays, rules: _Rules) -> tuple[Floats, Floats, Floats]:
    """The raised returns, those that vouch, and by sector how far the ground is whole and where it first drops."""
    total, summary = len(rays.ends), np.zeros((len(rays.starts) - 1, 2))
    sizes_m, cos, sin = np.zeros(total), math.cos(rays.pose[2]), math.sin(rays.pose[2])
    for sector in range(len(summary)):
        _walk_sector(rays, sector, rules, sizes_m, summary[sector])
        note_farthest_ground(rays, sector)
    # Raised ones fill the first half, and those that vouch the second.
    rows, raised_end, vouched_end = np.empty((2 * total, 3)), 0, total
    for n in range(total):
        if sizes_m[n] > 0.0:
            x, y, is_raised = returns.x_m[n], returns.y_m[n], rays.ends[n] == RAISED
            k = np.uint64(raised_end if is_raised else vouched_end)
            rows[k, 0], rows[k, 1] = rays.pose[0] + x * cos - y * sin, rays.pose[1] + x * sin + y * cos
            rows[k, 2], raised_end, vouched_end = sizes_m[n], raised_end + is_raised, vouched_end + (not is_raised)
    return rows[:raised_end], rows[total:vouched_end], summary


@inner_kernel
def _ground_before_z_m(rays: Rays, first: int, n: int) -> float:
    for k in range(n - 1, first - 1, -1):
        if rays.ends[k] == GROUND and rays.ranges_m[k] < rays.ranges_m[n]:
            return rays.rises_m[k]
    return rays.ground_z_m


@inner_kernel
def _walk_sector(rays: Rays, sector: int, rules: _Rules, sizes_m: Floats, summary: Floats) -> None:
    """The ground may rise or fall by the slope; a return that is further off is not on it.

    `sizes_m` gets the height of each raised return, and the length that each other one vouches for.
    """
    first, end = rays.starts[sector], rays.starts[sector + 1]
    ground_m, ground_z_m, intact, slope, roof_m = 0.0, rays.ground_z_m, True, rules.slope, rules.roof_m
    ring_before_z_m = ground_z_m  # The latest "ground" may have been a shoe, or a stray from under the ground.
    summary[_DROP_M], rays.nearest_tall_m[sector] = np.inf, np.inf if end > first else 0.0
    for n in range(first, end):
        range_m, z_m, step_m = rays.ranges_m[np.uint64(n)], rays.rises_m[np.uint64(n)], rules.step_m
        rise_m, run_m = z_m - ground_z_m, range_m - ground_m
        # In bad weather, steep rays cannot tell a low step. It was seen by flatter ones, and is remembered.
        if _STEP_SIGMAS * rules.noise_m * abs(z_m) > step_m * range_m:
            step_m = min(max(_STEP_SIGMAS * rules.noise_m * _steepness(z_m, range_m), step_m), 2 * step_m)
        step_m = max(step_m, rules.step_m + _POINTING_RAD * min(range_m, _POINTING_WITHIN_M))
        if -rise_m > step_m and _is_mirrored(rays, n, end, ground_z_m, step_m):
            rays.ends[n] = BELOW
        elif ring_before_z_m - ground_z_m > step_m and abs(z_m - ring_before_z_m) < min(step_m, rise_m - slope * run_m):
            ground_z_m, ground_m = z_m, range_m
        elif rise_m > max(step_m, min(slope * abs(run_m), TALL_M + 0.002 * range_m)):
            if run_m < -_CHASM_M and rise_m > TALL_M:  # Lower rays went under it, to ground that may lie lower.
                rise_m = max(z_m - _ground_before_z_m(rays, first, n), TALL_M)
            rays.ends[n], sizes_m[n] = RAISED, rise_m * (rise_m < _HIGHEST_M)
            rays.occupied[sector, int(range_m / BIN_M)] |= (1 << int(rise_m / BAND_M)) if rise_m < 8 * BAND_M else 0
            if TALL_M < rise_m < roof_m + 0.02 * range_m:
                rays.nearest_tall_m[sector] = min(rays.nearest_tall_m[sector], range_m)
            if intact and rise_m < roof_m and (run_m < _CHASM_M or (ground_m == 0.0 and range_m < _EDGE_WITHIN_M)):
                intact, summary[_GROUND_M] = False, np.inf
        elif -rise_m > max(step_m, slope * abs(run_m)):
            if z_m > ring_before_z_m - step_m:
                ground_z_m, ground_m = z_m, range_m
                continue
            rays.ends[n] = BELOW
            if intact and z_m < 0.0:  # Where the ray passed the ground's level, there was no ground.
                passed_m = range_m * ground_z_m / z_m
                intact, summary[_GROUND_M], summary[_DROP_M] = False, np.inf, min(passed_m, (passed_m + ground_m) / 2)
                summary[_DROP_M] = max(summary[_DROP_M], passed_m - HOLE_M)
        else:
            if z_m < -GRAZING * range_m and abs(rise_m) < max(rules.step_m, 0.5 * slope * run_m * (ground_m == 0.0)):
                sizes_m[n] = HOLE_M if run_m < HOLE_M else min(HOLE_M, -_LOW_THING_M * range_m / z_m)
            if run_m <= 0.0:
                continue
            if run_m > _CHASM_M and 0.0 < ground_m < rules.edge_within_m:
                intact = False  # Returns from beyond a hole say nothing of the hole.
            if run_m > _NEXT_RING_M:
                ring_before_z_m = ground_z_m
            ground_z_m += min(max(rise_m, -slope * run_m), slope * run_m)
            ground_m = range_m
            if intact:
                summary[_GROUND_M] = range_m


@inner_kernel
def _is_mirrored(rays: Rays, n: int, end: int, ground_z_m: float, step_m: float) -> bool:
    """A return from under ground that a higher ray meets is a reflection: a real hole's far wall would stop it."""
    for later in range(n + 1, end if ground_z_m - rays.rises_m[n] > _MIRRORED_M else 0):
        if rays.ranges_m[later] < rays.ranges_m[n] - _MIRRORED_M and abs(rays.rises_m[later] - ground_z_m) < step_m:
            return True
    return False
