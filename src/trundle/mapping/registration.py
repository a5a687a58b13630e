"""small_gicp, with bounded work and the evidence that mapping needs."""

from dataclasses import dataclass

import numpy as np
import small_gicp

from trundle.arrays import Floats, Transform

FEWEST_POINTS = 50
_VOXEL_M = 0.25
_MAX_ITERATIONS = 20
_DEGENERATE_SHARE = 0.004
"""GICP gives every point a thousandth of its weight along its surface, so a direction near that share is free."""


@dataclass(frozen=True, eq=False)
class Registration:
    T_target_source: Transform
    overlap: float
    """The share of the source's points with a target point within the last search distance."""
    free_directions: Floats
    """(K, 3) unit vectors in the source frame along which the scene does not fix the position."""


class Cloud:
    """Points made ready for registration. They must be finite and at least FEWEST_POINTS, or small_gicp may abort."""

    def __init__(self, points: Floats) -> None:
        self.points, self.tree = small_gicp.preprocess_points(points, _VOXEL_M, num_neighbors=15)


def register(target: Cloud, source: Cloud, start: Transform, distances_m: tuple[float, ...]) -> Registration:
    """One descent for each search distance, widest first."""
    T = start
    for distance_m in distances_m:
        result = small_gicp.align(
            target.points, source.points, target.tree, T, max_correspondence_distance=distance_m,
            max_iterations=_MAX_ITERATIONS, rotation_epsilon=3e-4,
        )  # fmt: skip
        T = np.array(result.T_target_source)
        if not np.isfinite(T).all() or not result.num_inliers:
            return Registration(start, 0.0, np.eye(3))
    strengths, directions = np.linalg.eigh(np.array(result.H)[3:, 3:])
    free = directions.T[strengths < _DEGENERATE_SHARE * strengths.sum()]
    return Registration(T, result.num_inliers / source.points.size(), free)
