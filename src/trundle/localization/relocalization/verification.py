"""From a pose on the plan to one in six degrees of freedom, and whether it holds."""

import math
from dataclasses import dataclass

import numpy as np
import small_gicp

from trundle.arrays import Floats, Transform
from trundle.geometry.nearness import are_near
from trundle.geometry.poses import between, from_xyz_rpy, log, transform_points
from trundle.geometry.voxels import voxel_groups
from trundle.jit import kernel
from trundle.localization.evidence import evidence_of, upright_fit_of
from trundle.localization.icp import match
from trundle.localization.localizability import Boundary, metrics_of
from trundle.localization.relocalization.query import Outline, View
from trundle.localization.search import LOOSE, against, best_match
from trundle.maps.submap import Planes, Submap
from trundle.maps.tile import LEVEL, MM_PER_M, NORMAL, POINT, UNIT

_HEIGHT_BIN_M, _HEIGHT_BINS = 0.25, 2048
_VOTERS, _SCOUT_VOTERS = 500, 120
_GICP_AGREES_M, _GICP_AGREES_RAD = 0.3, math.radians(1.5)
_GICP_POINTS = 50


@dataclass(frozen=True, eq=False)
class Fit:
    T_map_base: Transform
    trust: float
    upright_fit: float
    support: float


def fit_at(
    pose: tuple[float, float, float], outline: Outline, views: tuple[View, ...], submap: Submap, boundary: Boundary
) -> Fit:
    """Find the height, align the latest view, then see whether the earlier ones fit as well."""
    start = _lifted(pose, outline, submap, _VOTERS) @ outline.T_level_base
    points = views[0].points_base
    latest = best_match(points, against(submap), [start], match(points, submap, start, LOOSE))
    founds = [
        latest,
        *(match(view.points_base, submap, latest.T_map_base @ view.T_latest_base, LOOSE) for view in views[1:]),
    ]
    metrics = [
        metrics_of(found, evidence_of(found, view.points_base, view.lidar_base, submap))
        for found, view in zip(founds, views, strict=True)
    ]
    trusts = [boundary.trust(each) for each in metrics]
    return Fit(
        latest.T_map_base,
        min(trusts[0], float(np.median(trusts))) if trusts[0] < 0.5 else float(np.median(trusts)),
        float(np.mean([each.upright_fit for each in metrics])),
        metrics[0].support,
    )


def scouted(pose: tuple[float, float, float], outline: Outline, submap: Submap) -> float:
    """A tenth of the work of `fit_at`, and enough to rank places: how well a few of the upright points fit."""
    found = match(outline.scouts_level, submap, _lifted(pose, outline, submap, _SCOUT_VOTERS), LOOSE, True)
    return upright_fit_of(match(outline.scouts_level, submap, found.T_map_base, LOOSE))


def _lifted(pose: tuple[float, float, float], outline: Outline, submap: Submap, voters: int) -> Transform:
    """T_map_level."""
    T, stride = from_xyz_rpy(pose[0], pose[1], yaw=pose[2]), max(len(outline.points_level) // voters, 1)
    points = transform_points(T, outline.points_level[::stride]) - np.append(submap.corner_m[:2], 0.0)
    T[2, 3] = submap.corner_m[2] + _vote_height(points, outline.level[::stride].copy(), submap.fine)
    return T


def confirm_with_gicp(points_base: Floats, T_map_base: Transform, points_map: Floats) -> Transform | None:
    """A second opinion from another method on the raw points. Gives its pose, or None if it goes elsewhere."""
    target = transform_points(between(T_map_base, np.eye(4)), points_map)
    groups, _ = voxel_groups(np.vstack([points_base, target]), 1.5)  # Only the map near the scan is worth preparing.
    target = target[groups[len(points_base) :] <= groups[: len(points_base)].max(initial=-1)]
    if min(len(target), len(points_base)) < _GICP_POINTS:
        return None
    source = points_base[are_near(points_base, target, 1.0)]
    if len(source) < _GICP_POINTS:
        return None
    result = small_gicp.align(
        target, source, downsampling_resolution=0.25, max_correspondence_distance=0.6, max_iterations=15
    )
    step = log(np.ascontiguousarray(result.T_target_source))
    agrees = np.linalg.norm(step[3:]) < _GICP_AGREES_M and np.linalg.norm(step[:3]) < _GICP_AGREES_RAD
    return T_map_base @ result.T_target_source if agrees else None


@kernel
def _vote_height(points: Floats, level: Floats, planes: Planes) -> float:
    """Each point votes for the lifts that would put it on a surface like its own, so bridges and tunnels work too."""
    votes, base_m, mask = np.zeros(_HEIGHT_BINS), np.nan, (1 << planes.side_bits) - 1
    for n in range(len(points)):
        x, y = math.floor(points[n, 0] / planes.voxel_m), math.floor(points[n, 1] / planes.voxel_m)
        tile_x, tile_y = x >> planes.side_bits, y >> planes.side_bits
        if not (0 <= tile_x < planes.slot_of_tile.shape[0] and 0 <= tile_y < planes.slot_of_tile.shape[1]):
            continue
        slot, column = planes.slot_of_tile[tile_x, tile_y], (x & mask) << planes.side_bits | (y & mask)
        first, end = (
            (planes.columns[slot, column], planes.columns[slot, column + 1])
            if slot >= 0
            else (np.int32(0), np.int32(0))
        )
        for cell in range(first, end):
            lift_m = (
                (planes.cells[cell, LEVEL] + 0.5) * planes.voxel_m
                + planes.cells[cell, POINT + 2] / MM_PER_M
                - points[n, 2]
            )
            base_m = lift_m - _HEIGHT_BINS * _HEIGHT_BIN_M / 2 if math.isnan(base_m) else base_m
            alike = (abs(planes.cells[cell, NORMAL + 2]) > 0.85 * UNIT) == (level[n] > 0.0)
            middle = int((lift_m - base_m) / _HEIGHT_BIN_M)
            for k in range(max(middle - 2, 0), min(middle + 3, _HEIGHT_BINS)):
                votes[k] += (3 - abs(k - middle)) * (1.0 if alike else 0.3) / math.sqrt(end - first)
    return 0.0 if math.isnan(base_m) else base_m + (np.argmax(votes) + 0.5) * _HEIGHT_BIN_M
