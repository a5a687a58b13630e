"""Whether given poses are the base's, on the scans' clock. The motion from scan to scan is the referee."""

import logging
import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from trundle.arrays import Transform
from trundle.errors import InputError
from trundle.geometry.poses import between, inverse, log
from trundle.geometry.trajectory import Trajectory
from trundle.geometry.voxels import thin
from trundle.localization.dead_reckoning import DeadReckoning
from trundle.mapping.tree_matcher import TreeMatcher
from trundle.sensors.deskew import Crop, deskew
from trundle.sensors.measurements import Measurement, Scan

_log = logging.getLogger(__name__)
_STEP_M, _STEP_RAD, _FARTHEST_M = 1.0, 0.15, 5.0
_ENOUGH_STEPS, _ENOUGH_RAD, _MOST_STEPS, _FEWEST_STEPS = 50, 3.0, 300, 4
_LEAST_SCORE, _LEVER_M = 0.2, 5.0
_OFFSETS_S = np.arange(-1.0, 1.01, 0.04)
_CLEARLY, _NOISE_M, _MISFIT_SHARE = 0.6, 0.015, 0.3


@dataclass(frozen=True, eq=False)
class _Step:
    from_ns: int
    to_ns: int
    T_from_to: Transform


def checked_poses(poses: Trajectory, drive: Iterable[Measurement], crop: Crop) -> Trajectory:
    """As given, or put right if they turn out to be the LiDAR's or to be stamped up to a second off."""
    steps, stamps_ns, T_base_lidar = _measured_steps(poses, drive, crop)
    if len(steps) < _FEWEST_STEPS:
        return poses
    fits = [(*_best_offset(poses, steps, T, stamps_ns), T) for T in (np.eye(4), T_base_lidar)]
    is_of_lidar = fits[1][0] < _CLEARLY * fits[0][0] - _NOISE_M
    miss_m, offset_ns, T_base_given = fits[is_of_lidar]
    if miss_m > _MISFIT_SHARE * np.mean([_size_m(step.T_from_to) for step in steps]):
        raise InputError(
            f"The poses do not fit the scans: from one to the next they are {miss_m:.2f} m off. Give this drive's "
            "base_link poses in metres, and check the LiDAR's mount with `trundle doctor`."
        )
    if is_of_lidar:
        _log.warning("The poses move as the LiDAR does, not the base, so they are taken to be the LiDAR's.")
    if offset_ns:
        _log.warning("The poses are stamped %+.3f s off the scans, which is taken out.", offset_ns * 1e-9)
    T_given_base = inverse(T_base_given)
    return Trajectory(
        (t - offset_ns, pose @ T_given_base) for t, pose in zip(poses.stamps_ns, poses.poses, strict=True)
    )


def _size_m(T: Transform) -> float:
    return math.hypot(*T[:3, 3]) + _LEVER_M * math.hypot(*log(T)[:3])


def _measured_steps(
    poses: Trajectory, drive: Iterable[Measurement], crop: Crop
) -> tuple[list[_Step], list[int], Transform]:
    reckoning, steps, stamps_ns, turned_rad = DeadReckoning(0.0), list[_Step](), [], 0.0
    last: tuple[int, Transform, Transform | None, TreeMatcher] | None = None
    T_base_lidar: Transform = np.eye(4)
    for scan in drive:
        reckoning.add(scan)
        if not isinstance(scan, Scan) or (pose := poses.at(scan.stamp_ns, 1.5)) is None:
            continue
        stamps_ns.append(scan.stamp_ns)
        reckoning.forget_before(scan.stamp_ns - 10**9)
        given, T_base_lidar = between(last[1] if last else pose, pose), scan.T_base_lidar
        if last and math.hypot(*given[:3, 3]) < _STEP_M and math.hypot(*log(given)[:3]) < _STEP_RAD:
            continue
        points, wheeled = (
            thin(deskew(scan, reckoning.sweep_twist(scan), crop), 0.3),
            reckoning.T_odom_base(scan.stamp_ns),
        )
        if len(points) < 100:
            continue
        if last and (math.hypot(*given[:3, 3]) < _FARTHEST_M or not steps):
            starts = [given, T_base_lidar @ given @ inverse(T_base_lidar)]
            starts += [np.eye(4) if wheeled is None or last[2] is None else between(last[2], wheeled)]
            starts = [T for k, T in enumerate(starts) if all(_size_m(between(T, other)) > 0.5 for other in starts[:k])]
            found = max((last[3].find(points, start) for start in starts), key=lambda each: each.score)
            if found.score > _LEAST_SCORE:
                steps.append(_Step(last[0], scan.stamp_ns, found.T_map_base))
                turned_rad += math.hypot(*log(found.T_map_base)[:3])
        last = scan.stamp_ns, pose, wheeled, TreeMatcher(points)
        if len(steps) >= (_ENOUGH_STEPS if turned_rad > _ENOUGH_RAD else _MOST_STEPS):
            break
    return steps, stamps_ns, T_base_lidar


def _best_offset(
    poses: Trajectory, steps: list[_Step], T_base_given: Transform, scans_ns: list[int]
) -> tuple[float, int]:
    """The mean miss, and what the poses' clock is ahead by."""
    T_given_base = inverse(T_base_given)

    def miss_m(offset_ns: int) -> float:
        misses_m = [
            _size_m(between(step.T_from_to, T_base_given @ between(first, last) @ T_given_base))
            for step in steps
            if (first := poses.at(step.from_ns + offset_ns, math.inf)) is not None
            and (last := poses.at(step.to_ns + offset_ns, math.inf)) is not None
        ]
        return float(np.mean(np.sort(misses_m)[: round(0.95 * len(misses_m))]))

    best_ns = min((_OFFSETS_S * 1e9).round().astype(int).tolist(), key=miss_m)
    best_ns = min(range(best_ns - 30_000_000, best_ns + 30_000_001, 5_000_000), key=miss_m)
    # Most SLAMs give one pose for each scan, and then the offset is known exactly.
    stamps_ns, wanted_ns = np.array(poses.stamps_ns), np.array(scans_ns) + best_ns
    after = np.searchsorted(stamps_ns, wanted_ns - 40_000_000).clip(max=len(stamps_ns) - 1)
    gaps_ns = stamps_ns[after] - wanted_ns
    if np.quantile(np.abs(gaps_ns), 0.8) < 40_000_000 and np.median(np.diff(stamps_ns)) > 80_000_000:
        best_ns += int(np.median(gaps_ns))
    return (miss_m(best_ns), best_ns) if miss_m(best_ns) < _CLEARLY * miss_m(0) - _NOISE_M / 3 else (miss_m(0), 0)
