"""The tracker's robust point-to-plane matching, against a cloud that changes too often to make tables for."""

import numpy as np
from scipy.spatial import KDTree

from trundle.arrays import Floats, Ints, Transform
from trundle.geometry.normals import fit_planes
from trundle.localization import icp
from trundle.localization.icp import POINT_SIGMA_M, RESIDUAL, TOLERANCE, WEIGHT, Match, corrected, pose_error
from trundle.localization.search import LOOSE

# Neighbours are searched once per round, and each number is one step with a kernel of that width.
FINE_ROUNDS_M = ((0.5, 0.3), (0.2, 0.15), (0.12, 0.1, 0.1))
COARSE_ROUNDS_M = ((2.5, 2.5), (2.0, 1.5), (1.5, 1.0), (1.0, 0.7), (0.5, 0.3))
_FEW_POINTS = 600


class TreeMatcher:
    def __init__(self, points: Floats) -> None:
        self._tree = KDTree(points, balanced_tree=False, compact_nodes=False)
        self._planes = np.full((len(points), 7), np.nan)  # Anchor, normal and flatness, fitted on first use.

    def match(
        self, points_base: Floats, start: Transform, rounds_m: tuple[tuple[float, ...], ...] = FINE_ROUNDS_M
    ) -> Match:
        T, stiffness, terms = start, LOOSE * POINT_SIGMA_M**2, np.zeros((9, len(points_base)))
        rows = terms.T
        rows[:, TOLERANCE] = icp.ANGLE_NOISE_RAD * np.linalg.norm(points_base, axis=1)
        for scales_m in rounds_m:
            near, planes = self._nearest_planes(points_base @ T[:3, :3].T + T[:3, 3], max(2.0 * scales_m[0], 0.7))
            rows[:, :TOLERANCE] = 0.0
            rows[near, 3:6], rows[near, WEIGHT] = planes[:, 3:6], icp.surface_weight(planes[:, 6])
            for scale_m in scales_m:
                arms = points_base[near] @ T[:3, :3].T
                rows[near, :3] = np.cross(arms, planes[:, 3:6])
                rows[near, RESIDUAL] = np.einsum("ni,ni->n", arms + T[:3, 3] - planes[:, :3], planes[:, 3:6])
                hessian, gradient = icp.normal_equations(terms, len(rows), scale_m)
                T = corrected(T, np.linalg.solve(hessian + stiffness, -gradient - stiffness @ pose_error(T, start)))
        return Match(T, terms, sum(map(len, rounds_m)), True)

    def find(self, points_base: Floats, start: Transform) -> Match:
        """A quick match of some of the points, from a start that may be a metre or two off."""
        few = points_base[:: len(points_base) // _FEW_POINTS + 1]
        return self.match(few, self.match(few, start, COARSE_ROUNDS_M[2:]).T_map_base)

    def _nearest_planes(self, points: Floats, reach_m: float) -> tuple[Ints, Floats]:
        distances_m, indices = self._tree.query(points, distance_upper_bound=reach_m)
        near = np.flatnonzero(np.isfinite(distances_m))
        nearest = np.asarray(indices)[near]
        if len(new := np.unique(nearest[np.isnan(self._planes[nearest, 0])])):
            self._planes[new] = np.column_stack(fit_planes(self._tree, self._tree.data[new]))
        return near, self._planes[nearest]
