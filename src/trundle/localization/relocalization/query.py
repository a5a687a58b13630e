"""What the relocalizer is asked, and what it answers."""

import math
from dataclasses import dataclass
from enum import Enum
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from trundle.arrays import Floats, Transform
from trundle.geometry.geodesy import GeodeticOrigin
from trundle.geometry.normals import fit_planes
from trundle.geometry.poses import transform_points
from trundle.geometry.voxels import thin
from trundle.localization.levelling import level_frame, up_from_scan
from trundle.maps.plan import CELL_M, is_level, is_upright
from trundle.sensors.measurements import GnssFix

GNSS_SLACK_M = 30.0
REACH_M = 60.0
_PLAN_POINTS = 240
_DEFAULT_SIGMA_M = 2.0
_FIX_AGE_S, _FASTEST_MPS = 5.0, 15.0


class Refusal(str, Enum):
    TOO_FEW_POINTS = "too_few_points"
    NOT_IN_MAP = "not_in_map"
    AMBIGUOUS_PLACE = "ambiguous_place"


@dataclass(frozen=True, eq=False)
class Window:
    centre_m: Floats
    radius_m: float

    @classmethod
    def around_fix(cls, fix: GnssFix | None, origin: GeodeticOrigin | None, now_ns: int) -> "Window | None":
        """Multipath puts a fix tens of metres off whatever the receiver claims, so its claim only adds to that."""
        if fix is None or origin is None or (age_s := abs(now_ns - fix.stamp_ns) * 1e-9) > _FIX_AGE_S:
            return None
        sigma_m = math.hypot(fix.sigma_m or _DEFAULT_SIGMA_M, origin.fit_error_m)
        radius_m = GNSS_SLACK_M + 3.0 * sigma_m + max(age_s - 0.5, 0.0) * _FASTEST_MPS
        return cls(origin.to_map(np.array([fix.latitude_deg, fix.longitude_deg])), radius_m)

    def holds(self, xy: Floats) -> bool:
        return math.dist(xy[:2], self.centre_m) <= self.radius_m


@dataclass(frozen=True, eq=False)
class View:
    """One scan, deskewed and sampled."""

    points_base: Floats
    lidar_base: Floats
    T_latest_base: Transform
    """Where it was taken from, by dead reckoning, as seen from the query's latest scan."""


@dataclass(frozen=True, eq=False)
class Query:
    views: tuple[View, ...]
    """The latest first."""
    windows: tuple[Window | None, ...] = (None,)
    """Searched in turn until one holds a place that fits. None is the whole map."""


@dataclass(frozen=True, eq=False)
class Answer:
    outcome: Transform | Refusal
    """T_map_base of the latest view, or why there is none."""
    work_s: float
    """The work done, counted and priced at a desktop core's speed, so that replay's latency is repeatable."""


@dataclass(frozen=True, eq=False)
class Outline:
    """A query's points turned level, and seen from above."""

    T_level_base: Transform
    upright_m: Floats
    """(N, 2): one point per plan cell with something upright in it."""
    sample_m: Floats
    """Few enough of them to search with."""
    points_level: Floats
    level: Floats
    """For each of those points, 1 if it is on a level surface and 0 if not."""

    @cached_property
    def scouts_level(self) -> Floats:
        """A few of those points, most of them upright."""
        kinds = ((self.points_level[self.level == 0], 120), (self.points_level[self.level == 1], 40))
        return np.vstack([points[:: len(points) // count + 1] for points, count in kinds])

    @property
    def is_narrow(self) -> bool:
        """Such an outline fits many places on the plan about as well as its own."""
        bearings = np.unique(np.arctan2(*self.sample_m.T) // (math.tau / 24))
        return len(bearings) < 16 or len(self.sample_m) < _PLAN_POINTS / 2


def outline_of(query: Query) -> Outline:
    merged = np.vstack([transform_points(view.T_latest_base, view.points_base) for view in query.views])
    merged = thin(merged[np.linalg.norm(merged, axis=1) < REACH_M], 0.4)
    T_level_base = level_frame(up_from_scan(merged))
    points = transform_points(T_level_base, merged)
    if len(points) < 5:
        return Outline(T_level_base, np.empty((0, 2)), np.empty((0, 2)), points, np.zeros(len(points)))
    _, normals, flatness = fit_planes(KDTree(points), points)
    upright = thin(points[is_upright(points, normals, flatness), :2], CELL_M)
    sample, spacing_m = upright, CELL_M
    while len(sample) > _PLAN_POINTS:  # Coarser cells thin out tree crowns sooner than walls and poles.
        spacing_m *= 1.15
        sample = thin(upright, spacing_m)
    return Outline(T_level_base, upright, sample, points, is_level(normals, flatness).astype(float))
