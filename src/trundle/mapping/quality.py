"""How far off a pose may be for the map's own faults: passes that disagree, and poses that do not fit their scans."""

import math
from itertools import pairwise

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from trundle.arrays import Floats
from trundle.errors import JobFailed
from trundle.files.progress import Progress
from trundle.geometry.poses import between
from trundle.geometry.voxels import thin
from trundle.localization.evidence import evidence_of
from trundle.localization.icp import match
from trundle.localization.localizability import FEWEST_INLIERS, load_boundary, metrics_of
from trundle.localization.search import LOOSE
from trundle.mapping.keyframes import Keyframe, Keyframes
from trundle.mapping.loops import disagreements, every_few_metres
from trundle.mapping.tree_matcher import TreeMatcher
from trundle.maps.places import read_places
from trundle.maps.store import MapStore
from trundle.maps.submap_manager import load_submap

_FITTED_EVERY_M, _SUBMAP_M, _SIGHT_M = 1.5, 20.0, 60.0
_FIT_REACH_M, _DOUBLED_REACH_M = 4.0, 30.0  # A second copy of a wall draws the matches of whoever sees it.
_LEAST_TRUSTED_SHARE, _PAIRS, _LEAST_SCORE, _MOST_MISS_M = 0.5, 40, 0.15, 0.4


def measured_faults(keyframes: Keyframes, store: MapStore, progress: Progress) -> Floats:
    """Rows of a position, the error that was measured there and how far it reaches. Refuses a map that is no use."""
    poses = [frame.T_map_base for frame in keyframes.frames]
    tried, boundary, centre_m = every_few_metres(poses, _FITTED_EVERY_M), load_boundary(None), np.full(3, np.inf)
    moves_m, trusted = [], []
    for frame in (keyframes.frames[index] for index in progress(tried, "Checking the map", len(tried))):
        if math.dist(centre_m, frame.T_map_base[:3, 3]) > _SUBMAP_M:
            submap = load_submap(store, centre_m := frame.T_map_base[:3, 3], _SIGHT_M + _SUBMAP_M)
        points = thin(keyframes.points_base(frame), 0.5)
        points = np.ascontiguousarray(points[:: len(points) // 2000 + 1])
        found = match(points, submap, frame.T_map_base, LOOSE)
        trusted.append(boundary.trust(metrics_of(found, evidence_of(found, points, frame.lidar_base, submap))) > 0.5)
        moves_m.append(math.dist(found.T_map_base[:2, 3], frame.T_map_base[:2, 3]))
    # Each scan is in the map, and would fit even a heap of them. So they must fit one another too.
    pairs = list(pairwise(keyframes.frames[index] for index in tried))
    agreeing = [_agree(keyframes, *pair) for pair in pairs[:: len(pairs) // _PAIRS + 1]]
    if (share := min(np.mean(trusted), np.mean(agreeing or 1.0))) < _LEAST_TRUSTED_SHARE:
        raise JobFailed(
            f"Only {share:.0%} of the drive's own scans could be localized in the map, so it was not "
            "written. Check the sensors with `trundle doctor`, and any poses; or survey where more stands upright."
        )
    rows = [(*poses[index][:3, 3], move_m, _FIT_REACH_M) for index, move_m in zip(tried, moves_m, strict=True)]
    if passes := list(disagreements(keyframes, poses, progress)):
        # One measurement in a row of them may be a false loop.
        gaps_m = ndimage.median_filter([gap_m for *_, gap_m in passes], 3, mode="nearest")
        for (*pair, _), gap_m in zip(passes, gaps_m, strict=True):
            rows += [(*poses[index][:3, 3], gap_m, _DOUBLED_REACH_M) for index in pair]
    return np.array(rows)


def _agree(keyframes: Keyframes, first: Keyframe, second: Keyframe) -> bool:
    target, source = (thin(keyframes.points_base(frame), 0.3) for frame in (first, second))
    if min(len(target), len(source)) < FEWEST_INLIERS:
        return False
    found = TreeMatcher(target).find(source, step := between(first.T_map_base, second.T_map_base))
    return found.score > _LEAST_SCORE and math.dist(found.T_map_base[:3, 3], step[:3, 3]) < _MOST_MISS_M


def earlier_faults(store: MapStore) -> Floats:
    places = read_places(store)
    return np.column_stack([places.positions_m, places.error_m, np.full(len(places.positions_m), _FIT_REACH_M / 2)])


def errors_at(positions_m: Floats, faults: Floats) -> Floats:
    """The worst that reaches each place, fading out over half as far again. NaN where none was measured."""
    errors_m, tree = np.full(len(positions_m), np.nan), KDTree(positions_m)
    for *position_m, error_m, reach_m in faults.tolist():
        near = np.array(tree.query_ball_point(position_m, 1.5 * reach_m), int)
        shares = np.minimum(3.0 - 2.0 * np.linalg.norm(positions_m[near] - position_m, axis=1) / reach_m, 1.0)
        errors_m[near] = np.fmax(errors_m[near], error_m * shares)
    return errors_m
