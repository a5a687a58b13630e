"""The cheapest way over the footway graph, cut into missions where the robot must stop."""

from dataclasses import dataclass
from itertools import groupby, pairwise

import numpy as np
import shapely
from scipy.sparse import coo_array
from scipy.sparse.csgraph import dijkstra

from trundle.arrays import Floats
from trundle.errors import NoRoute
from trundle.maps.footways import Footway

_CROSSING_COST_M = 30.0


@dataclass(frozen=True, eq=False)
class Mission:
    """A stretch that is driven without a planned stop."""

    kind: str
    points: Floats
    widths_m: Floats
    """One for each segment."""


class RoutePlanner:
    def __init__(self, footways: list[Footway]) -> None:
        if not footways:
            raise NoRoute("The map has no footways. Add them with `trundle map footways`.")
        self._ways = footways
        ends = np.vstack([np.stack([way.points[:-1], way.points[1:]], axis=1) for way in footways])
        self._way_of = np.repeat(np.arange(len(footways)), [len(way.points) - 1 for way in footways])
        self._nodes, index = np.unique(ends.reshape(-1, 2).round(3), axis=0, return_inverse=True)
        self._edges = index.reshape(-1, 2)
        self._segments = shapely.STRtree(shapely.linestrings(ends))
        self._rates = np.array([1.0 + (way.kind == "crossing") * _CROSSING_COST_M / 12 for way in footways])

    def plan(self, start: Floats, goal: Floats, reach_m: float) -> list[Mission]:
        """Both ends must be within `reach_m` of a way."""
        nodes, edges, way_of = self._nodes, self._edges, self._way_of
        snapped = []
        for name, xy in (("start", start), ("goal", goal)):
            edge = int(self._segments.nearest(shapely.Point(xy)))
            foot = shapely.get_coordinates(shapely.shortest_line(self._segments.geometries[edge], shapely.Point(xy)))[0]
            if np.hypot(*(foot - xy)) > reach_m:
                raise NoRoute(f"The {name} is {np.hypot(*(foot - xy)):.0f} m from the nearest footway.")
            links = [*self._edges[edge], *(len(nodes) - 1 for other in snapped if other == edge)]
            edges = np.vstack([edges, [(len(nodes), node) for node in links]])
            nodes, way_of = np.vstack([nodes, foot]), np.append(way_of, [self._way_of[edge]] * len(links))
            snapped.append(edge)
        costs = np.hypot(*(nodes[edges[:, 0]] - nodes[edges[:, 1]]).T) * self._rates[way_of] + 1e-9
        graph = coo_array((costs, tuple(edges.T)), shape=(len(nodes),) * 2).tocsr()
        _, previous = dijkstra(graph, directed=False, indices=len(nodes) - 1, return_predecessors=True)
        walk = [len(nodes) - 2]
        while previous[walk[-1]] >= 0:
            walk.append(previous[walk[-1]])
        if len(walk) == 1:
            raise NoRoute("No footway joins the start to the goal.")
        way_between = {frozenset(edge): way for edge, way in zip(edges.tolist(), way_of, strict=True)}
        ways = [self._ways[way_between[frozenset(pair)]] for pair in pairwise(walk)]
        points, ways = np.vstack([start, nodes[walk], goal]), [ways[0], *ways, ways[-1]]
        missions, first = [], 0
        for crossing, group in groupby(ways, lambda way: way.kind == "crossing"):
            widths_m = np.array([way.width_m for way in group])
            missions.append(
                Mission("crossing" if crossing else "sidewalk", points[first : first + len(widths_m) + 1], widths_m)
            )
            first += len(widths_m)
        return missions
