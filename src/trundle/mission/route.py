"""The cheapest way over the footway graph, cut into missions where the robot must stop."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import groupby
from typing import Any, cast

import numpy as np
import shapely
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components, dijkstra
from scipy.spatial import KDTree

from trundle.arrays import Floats, Ints
from trundle.errors import NoRoute
from trundle.geometry.plane import Polyline
from trundle.maps.footways import CROSSING, TOO_NARROW, Footway, Needs, Network, Zone
from trundle.maps.places import WEAK_SUPPORT, Places

_PIECE_M = 3.0  # About a sidewalk's width, so that one piece closed is one way closed.
_CROSSING_COST_M = 30.0  # What could be driven in the usual wait at a kerb.
_SLOW_COST, _WEAK_COST, _UNMAPPED_COST, _MAPPED_WITHIN_M = 2.0, 2.0, 3.0, 25.0
"""Times the length: for half the speed; where the robot may get lost; and farther than that from any surveyed place."""
_BARRED_COST_M = 1e7  # More than any detour, but finite, so that the failure can name what closes the best way.
_SNAP_SLACK_M = 2.0  # The error of a street map.
_CLOSED_BEYOND_M = 0.4  # More than a corridor's slack.
_BLOCK_RADIUS_M = 1.0  # A blockage three times as far from a way is not on it.


@dataclass(frozen=True, eq=False)
class Mission:
    """A stretch that is driven without a planned stop."""

    kind: str
    points: Floats
    widths_m: Floats
    """One for each segment."""
    osm_ways: tuple[int, ...] = ()
    signal: bool = False
    needs: Needs | None = None
    islands_m: tuple[tuple[float, float], ...] = ()


def strictest(needs: list[Needs | None]) -> Needs | None:
    """Of the parts of one crossing. One that is not set may need an operator."""
    return min(needs, key=("operator", None, "signal", "gap").index)


class RoutePlanner:
    """Ways are cut into short pieces, so that a zone, a weak spot or a blockage affects only where it is."""

    def __init__(self, network: Network, places: Places | None = None, least_width_m: float = 0.0) -> None:
        self._ways = network.ways
        ends, self._way_of = _pieces(network.ways)
        self._nodes, index = np.unique(ends.reshape(-1, 2).round(3), axis=0, return_inverse=True)
        self._edges = index.reshape(-1, 2)
        self._tree = shapely.STRtree(np.asarray(shapely.linestrings(ends)))
        self._crosses = np.array([way.kind == CROSSING for way in network.ways], bool)[self._way_of]
        reasons = [way.barred or TOO_NARROW * (way.width_m < least_width_m) for way in network.ways]
        self._barred = np.array(reasons, object)[self._way_of]
        self._layers = np.array([way.layer for way in network.ways], int)[self._way_of]
        self._rates = np.array([_rate(way) for way in network.ways])[self._way_of]
        for zone in network.zones:
            inside = self._tree.query(zone.area, "intersects")
            if zone.kind == "keep_out":
                self._barred[inside] = "a keep-out zone"
            else:
                self._rates[inside] *= _SLOW_COST
        if places is not None and len(places.support) and len(ends):
            gaps_m, nearest = KDTree(places.positions_m[:, :2]).query(ends.mean(axis=1))
            weakness = np.clip(2.0 - places.support[nearest] / (WEAK_SUPPORT / 2), 0.0, 1.0)
            self._rates *= np.where(gaps_m > _MAPPED_WITHIN_M, _UNMAPPED_COST, 1.0 + _WEAK_COST * weakness)
        open_ends = self._edges[self._barred == ""].T
        links = coo_array(
            (np.ones(open_ends.shape[1]), (open_ends[0], open_ends[1])), shape=(len(self._nodes) + 1,) * 2
        )
        self._parts = connected_components(links.tocsr(), False)[1]
        self._blocked_until_s, self._closed = np.full(len(ends), -np.inf), np.zeros(len(ends), bool)

    def across(self, xy: Floats, reach_m: float) -> Zone | None:
        """A disc that spans the nearest way, if there is one within reach."""
        point = shapely.Point(xy)
        for piece in self._tree.query_nearest(point, reach_m, all_matches=False):
            foot = shapely.get_point(shapely.shortest_line(self._tree.geometries[piece], point), 0)
            return Zone("keep_out", foot.buffer(self._ways[self._way_of[piece]].width_m / 2 + _CLOSED_BEYOND_M))
        return None

    def close(self, zones: list[Zone]) -> None:
        """In place of those that were closed before."""
        self._closed[:] = False
        for zone in zones:
            self._closed[self._tree.query(zone.area.centroid, "dwithin", _CLOSED_BEYOND_M)] = True

    def block(self, xy: Floats, until_s: float) -> None:
        """Remember that there is no way through here."""
        if len(self._edges):
            point = shapely.Point(xy)
            reach_m = float(shapely.distance(self._tree.geometries[self._tree.nearest(point)], point)) + 0.1
            self._blocked_until_s[self._tree.query(point, "dwithin", min(reach_m, 3 * _BLOCK_RADIUS_M))] = until_s

    def plan(
        self,
        start: Floats,
        goal: Floats,
        reach_m: float,
        now_s: float = 0.0,
        to_the_ends: bool = False,
        is_covered: Callable[[], bool] | None = None,
    ) -> list[Mission]:
        """Both ends must be within `reach_m` of a usable way. The route runs between the nearest points on the ways,
        or with `to_the_ends` on to the ends themselves. Where one way passes over another, an end is on the one
        nearest the ground, unless `is_covered` tells whether there is anything above the start."""
        if not len(self._edges):
            raise NoRoute("There are no footways. Add them with `trundle map footways`.")
        barred = np.where((self._barred == "") & (self._blocked_until_s > now_s), "a blocked way", self._barred)
        barred = np.where(self._closed, "an operator", barred)
        (firsts, first_feet), (lasts, last_feet) = (
            self._snap(start, "start", reach_m, barred, is_covered),
            self._snap(goal, "goal", reach_m, barred, None),
        )
        # Each foot is a new node, tied to the ends of its piece and to any other foot on that piece.
        nodes, on = np.vstack([self._nodes, first_feet, last_feet]), np.concatenate([firsts, lasts])
        feet = len(self._nodes) + np.arange(len(on))
        shared = np.argwhere(firsts[:, None] == lasts) + np.array([0, len(firsts)])
        edges = np.vstack(
            [self._edges, *(np.column_stack([feet, self._edges[on, side]]) for side in (0, 1)), feet[shared]]
        )
        pieces = np.concatenate([np.arange(len(self._edges)), on, on, on[shared[:, 0]]])
        costs = np.hypot(*(nodes[edges[:, 0]] - nodes[edges[:, 1]]).T) * self._rates[pieces] + _BARRED_COST_M * (
            barred[pieces] != ""
        )
        off_m = 10.0 * np.hypot(*(nodes[feet] - np.repeat([start, goal], [len(firsts), len(lasts)], axis=0)).T)
        walk, taken = _cheapest(
            len(nodes),
            edges,
            costs,
            (feet[: len(firsts)], off_m[: len(firsts)]),
            (feet[len(firsts) :], off_m[len(firsts) :]),
        )
        for piece in pieces[taken]:
            if barred[piece]:
                osm_way = self._ways[self._way_of[piece]].osm_way
                where = f" (OSM way {osm_way})" if osm_way else ""
                raise NoRoute(f"Every way to the goal is closed; the best one by {barred[piece]}{where}.")
        points, ways = nodes[walk], [self._ways[k] for k in self._way_of[pieces[taken]]]
        if to_the_ends:
            points, ways = np.vstack([start, points, goal]), [ways[0], *ways, ways[-1]]
        return _missions(points, ways)

    def _snap(
        self, xy: Floats, name: str, reach_m: float, barred: NDArray[Any], is_covered: Callable[[], bool] | None
    ) -> tuple[Ints, Floats]:
        """The nearest usable piece and the foot on it. It may be an island, so also any other part nearly as near."""
        point = shapely.Point(xy)
        near = self._tree.query(point, "dwithin", reach_m) if np.isfinite(xy).all() else np.empty(0, int)
        if not len(usable := near[barred[near] == ""]):
            closed = f" The nearest is closed by {barred[near[0]]}." if len(near) else ""
            raise NoRoute(f"The {name} is over {reach_m:.0f} m from any usable footway.{closed}")
        usable = usable if self._crosses[usable].all() else usable[~self._crosses[usable]]  # Nobody stops on a road.
        gaps_m = shapely.distance(self._tree.geometries[usable], point)
        layers = self._layers[usable[gaps_m < gaps_m.min() + _SNAP_SLACK_M]]
        if np.ptp(layers) and self._is_stacked(usable[gaps_m < gaps_m.min() + _SNAP_SLACK_M]):
            layer = min(layers, key=abs) if is_covered is None else layers.min() if is_covered() else layers.max()
            usable, gaps_m = (each[self._layers[usable] == layer] for each in (usable, gaps_m))
        order = np.argsort(gaps_m, kind="stable")
        usable = usable[order[gaps_m[order] <= gaps_m.min() + min(_SNAP_SLACK_M, 0.04 * reach_m)]]
        usable = usable[np.unique(self._parts[self._edges[usable, 0]], return_index=True)[1]]
        return usable, shapely.get_coordinates(shapely.shortest_line(self._tree.geometries[usable], point))[::2]

    def _is_stacked(self, pieces: Ints) -> bool:
        """As they are not at a bridge's end, where the levels meet."""
        lowest = self._layers[pieces] == self._layers[pieces].min()
        return not np.isin(self._edges[pieces[lowest]], self._edges[pieces[~lowest]]).any()


def _pieces(ways: list[Footway]) -> tuple[Floats, Ints]:
    """(N, 2, 2) ends, and the way that each belongs to."""
    ends = np.vstack(
        [np.empty((0, 2, 2)), *(np.stack([way.points[:-1], way.points[1:]], axis=1) for way in ways)]
    ).round(3)
    way_of = np.repeat(np.arange(len(ways)), [len(way.points) - 1 for way in ways])
    counts = np.minimum(np.ceil(np.hypot(*(ends[:, 1] - ends[:, 0]).T) / _PIECE_M), 1000).astype(int)
    segment = np.repeat(np.arange(len(ends)), counts)
    rank = np.arange(len(segment)) - (np.cumsum(counts) - counts)[segment]
    shares = (np.column_stack([rank, rank + 1]) / counts[segment, None])[..., None]
    return ends[segment, :1] * (1 - shares) + ends[segment, 1:] * shares, way_of[segment]


def _rate(way: Footway) -> float:
    return way.cost * (
        1.0 + (_CROSSING_COST_M / max(Polyline(way.points).length_m, 6.0) if way.kind == CROSSING else 0.0)
    )


def _cheapest(
    count: int, edges: Ints, costs: Floats, starts: tuple[Ints, Floats], goals: tuple[Ints, Floats]
) -> tuple[Ints, Ints]:
    """The nodes walked and the edges taken, from the best start to the best goal. Each of those has a cost."""
    edges = np.vstack([np.sort(edges, axis=1), np.column_stack([starts[0], np.full(len(starts[0]), count)])])
    costs, keys = np.append(costs, starts[1] + _BARRED_COST_M / 100) + 1e-6, edges @ [count + 1, 1]
    order = np.lexsort((costs, keys))
    order = order[np.diff(keys[order], prepend=-1) > 0]  # Of parallel edges only the cheapest, or they would add up.
    graph = coo_array((costs[order], (edges[order, 0], edges[order, 1])), shape=(count + 1, count + 1)).tocsr()
    (totals,), (previous,) = dijkstra(cast(Any, graph), directed=False, indices=[count], return_predecessors=True)
    walk = [goals[0][np.argmin(totals[goals[0]] + goals[1])]]
    if math.isinf(totals[walk[0]]):
        raise NoRoute("No footway or crossing joins the start to the goal: they are in separate parts of the network.")
    while previous[walk[-1]] != count:
        walk.append(previous[walk[-1]])
    nodes = np.array(walk[::-1], dtype=np.int64)
    return nodes, order[
        np.searchsorted(keys[order], np.sort(np.column_stack([nodes[:-1], nodes[1:]]), axis=1) @ [count + 1, 1])
    ]


def _missions(points: Floats, ways: list[Footway]) -> list[Mission]:
    """Crossings that follow one another are one mission, since they may meet in the middle of the road."""
    real = np.hypot(*np.diff(points, axis=0).T) > 2e-3
    real[0] |= not real.any()
    points, ways = (
        np.vstack([points[:1], points[1:][real]]),
        [way for way, kept in zip(ways, real, strict=True) if kept],
    )
    missions, first = [], 0
    for _, group in groupby(ways, lambda way: way.kind == CROSSING):
        own = list(group)
        corners = points[first : first + len(own) + 1]
        first += len(own)
        steps = np.diff(corners, axis=0)
        headings, widths_m = np.unwrap(np.arctan2(steps[:, 1], steps[:, 0])), np.array([way.width_m for way in own])
        begins = np.append(True, (np.abs(np.diff(headings)) > 2e-3) | (np.diff(widths_m) != 0))  # Undoes the cutting.
        kinds = [way.kind for way in own]
        osm_ways = tuple(dict.fromkeys(way.osm_way for way in own if way.osm_way is not None))
        kind = "sidewalk" if "sidewalk" in kinds else max(kinds, key=kinds.count)
        rules = any(way.signal for way in own), strictest([way.needs for way in own])
        missions.append(Mission(kind, corners[np.append(begins, True)], widths_m[begins], osm_ways, *rules))
    return missions
