"""Keeps a searched path from cycle to cycle: it stays until it closes or a clearly better one turns up."""

import math
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from trundle.arrays import Floats
from trundle.errors import NoPath
from trundle.geometry.plane import Polyline
from trundle.perception.costmap import Costmap, costmap_around, least_gap_m
from trundle.planning.grid_planner import SPACING_M, path_cost, plan_on_grid, relaxed
from trundle.planning.informed_rrt import Problem, plan_informed
from trundle.robot.chassis import Limits

_WIDE_M, _WIDE_CELL_M = 24.0, 0.1  # The way round a parked lorry or a forecourt, at the cost of the near costmap.
_REPLAN_S = 0.25  # Every third cycle. In between, the old path is checked and relaxed.
_LOYALTY_M = 0.3  # A path that is shorter by less is not worth a swerve.
_DEAD_END_M, _REJOINED_M = 1.5, 1.5  # It stands this far from what blocks it; and within this of the line, it is on it.
_SAMPLES, _KNOT_SPACING_M = 250, 1.0  # About a millisecond a cycle, each improving on the last.
_SAMPLED_POINTS = 75  # As far as the robot gets while people can be predicted.


class PathPlanner(Protocol):
    def plan(
        self, costmap: Costmap, limits: Limits, start: Floats, goal: Floats, shunned: Floats
    ) -> tuple[Floats, bool]:
        """An (N, 2) path from the start, and whether it gets there. If not, it leads as near as it can.

        `shunned` holds places where the robot got stuck.
        """


class AStar:
    plan = staticmethod(plan_on_grid)


@dataclass(frozen=True, eq=False)
class LocalMap:
    """One cycle's costmap, and where to go in it."""

    xy: Floats
    line: Polyline
    target: Floats
    """The farthest point of the line that is on the grid."""
    lasting: Floats
    """All that the costmap is made from, which reaches beyond it."""
    costmap: Costmap
    limits: Limits


class GridSearch:
    def __init__(self, planner: PathPlanner) -> None:
        self._planner = planner
        self._shunned: Floats = np.empty((0, 2))
        self.reset()

    def reset(self) -> None:
        self.path: Floats = np.empty((0, 2))
        self.blocked_at: Floats | None = None
        """Set while the path leads only up to something that there is no way round."""
        self._planned_s = -math.inf
        self._wide = False

    @property
    def on_detour(self) -> bool:
        """The way round leaves the small grid, so a clear view ahead means nothing."""
        return self._wide

    @property
    def at_dead_end(self) -> bool:
        return self.blocked_at is not None and len(self.path) * SPACING_M < _DEAD_END_M

    def shun(self, xy: Floats) -> None:
        """The robot got stuck there."""
        self._shunned = np.vstack([self._shunned[-20:], xy])
        self.reset()

    def update(self, t: float, now: LocalMap) -> Floats:
        old = _rest_of(self.path, now)
        if 0.0 <= t - self._planned_s < _REPLAN_S * (1 + self._wide) and (old is not None or self.at_dead_end):
            self.path = self.path if old is None else old
            return self.path
        self._planned_s, self.path = t, self._search(now)
        if old is not None and self.blocked_at is None:
            onward = Polyline(np.vstack([now.xy, old[min(3, len(old) - 1) :], self.path[-1]])).resampled(SPACING_M)
            cost, new_cost = (path_cost(now.costmap, now.limits, path) for path in (onward, self.path))
            if least_gap_m(now.costmap, now.limits, onward[3:]) > 0.0 and cost < new_cost + _LOYALTY_M:
                self.path = relaxed(now.costmap, now.limits, onward)
        return self.path

    def _search(self, now: LocalMap) -> Floats:
        """Nearby first. A long way round may leave the small grid, or be no way at all, so then look wider."""
        if not self._wide:
            path, reached = self._plan(now.costmap, now, now.target)
            self.blocked_at = None if reached else _just_beyond(path, now)
            window_m = now.costmap.cell_m * len(now.costmap.nearest)
            if len(path) * SPACING_M < math.dist(now.xy, now.target) + 0.3 * window_m and (
                reached or not self._is_short(path)
            ):
                return path
        wide, target = (
            costmap_around(now.xy, _WIDE_M, _WIDE_CELL_M, now.lasting, now.limits),
            now.line.at(_WIDE_M - 1.0),
        )
        far_path, reached = self._plan(wide, now, target)
        # The small grid aims at a point on the line, which may be in a dead end, so stay wide until back on the line.
        strays_m = max(math.dist(point, now.line.at(now.line.station_of(point))) for point in far_path[::10])
        was_wide, self._wide = self._wide, reached and strays_m > _REJOINED_M
        self.blocked_at = None if reached else _just_beyond(far_path, now)
        return far_path if reached or was_wide else path

    def _plan(self, costmap: Costmap, now: LocalMap, goal: Floats) -> tuple[Floats, bool]:
        path, reached = self._planner.plan(costmap, now.limits, now.xy, goal, self._shunned)
        return Polyline(np.vstack([now.xy, np.reshape(path, (-1, 2))])).resampled(SPACING_M), reached

    @staticmethod
    def _is_short(path: Floats) -> bool:
        return len(path) * SPACING_M < 2 * _DEAD_END_M


class CrowdSearch:
    def __init__(self) -> None:
        self._path: Floats = np.empty((0, 2))
        self._searches = 0

    def update(self, now: LocalMap, people: Floats, otherwise: Floats) -> Floats:
        """Improves on last cycle's path, or on `otherwise`, which is also the answer if sampling finds nothing."""
        rest = _rest_of(self._path, now)
        known = Polyline(np.vstack([now.xy, (otherwise if rest is None else rest)[1:]])).resampled(_KNOT_SPACING_M)
        self._searches += 1
        try:
            plan = plan_informed(
                Problem(
                    now.costmap, now.limits, now.xy, otherwise[min(len(otherwise) - 1, _SAMPLED_POINTS)].copy(), people
                ),
                _SAMPLES,
                self._searches,
                known,
            )
            self._path = relaxed(now.costmap, now.limits, Polyline(plan.path).resampled(SPACING_M))
        except NoPath:
            self._path = otherwise
        return self._path


def _rest_of(path: Floats, now: LocalMap) -> Floats | None:
    """What is left of an earlier path, if the robot is still on it and it is still open."""
    if len(path) < 2:
        return None
    line = Polyline(path)
    rest = Polyline(line.cut(line.station_of(now.xy, 0.0, 1.5), line.length_m)).resampled(SPACING_M)
    if len(rest) < 3 or math.dist(rest[0], now.xy) > 0.5:
        return None
    rest = relaxed(now.costmap, now.limits, rest)
    return rest if least_gap_m(now.costmap, now.limits, rest[3:]) > 0.0 else None


def _just_beyond(path: Floats, now: LocalMap) -> Floats:
    return now.line.at(now.line.station_of(path[-1]) + now.limits.footprint.front_m + 0.3)
