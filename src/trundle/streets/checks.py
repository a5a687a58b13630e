"""What is wrong with a map's ways: gaps, walls, tight places, and roads that are crossed with no crossing."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import shapely
from scipy.spatial import KDTree

from trundle.arrays import Floats
from trundle.geometry.plane import Polyline
from trundle.maps.footways import CROSSING, Footway, Network, least_width_m
from trundle.maps.relief import Relief
from trundle.maps.tile import TILE_M
from trundle.settings import RobotSettings

GAP, WALL, TOO_WIDE, NO_CROSSING = "gap", "wall", "too wide", "no crossing"
_GAP_M, _STEP_M, _SAME_PLACE_M = 2.0, 0.2, 3.0
_WALL_HEIGHTS_M = (0.25, 1.6)
_NO_OPENING_M = 0.5  # A wall's own points may be this far apart.


@dataclass(frozen=True)
class Trouble:
    kind: str
    xy: tuple[float, float]
    text: str

    def __str__(self) -> str:
        return f"At {self.xy[0]:.1f},{self.xy[1]:.1f}: {self.text}"


class WayChecker:
    def __init__(self, relief: Relief, robot: RobotSettings) -> None:
        self._relief, self._least_m = relief, least_width_m(robot)
        self._tight = lru_cache(100_000)(self._tight_places)

    def troubles(self, network: Network) -> list[Trouble]:
        ways = [way for way in network.ways if not way.barred]
        return [*uncrossed_roads(network), *(each for way in ways for each in self._tight(way)), *_gaps(ways)]

    def _tight_places(self, way: Footway) -> list[Trouble]:
        line, store = Polyline(way.points), self._relief.store
        if way.width_m < self._least_m:
            text = f"the way is {way.width_m:.2f} m wide, and the robot needs {self._least_m:.2f} m"
            return [Trouble(TOO_WIDE, _place(line.at(line.length_m / 2)), text)]
        keys = {key for xy in line.resampled(TILE_M / 8) for key in store.keys_near(xy, way.width_m + TILE_M / 8)}
        raised = np.vstack([np.empty((0, 4)), *(self._relief.tile(key).raised for key in keys)])
        raised = raised[(raised[:, 3] > _WALL_HEIGHTS_M[0]) & (raised[:, 3] < _WALL_HEIGHTS_M[1])]
        if way.layer or not len(raised) or line.length_m < _STEP_M:
            return []
        middles = line.at(np.linspace(0.0, line.length_m, round(line.length_m / _STEP_M) + 1))
        along = np.gradient(middles, axis=0)
        left = along[:, ::-1] * (-1, 1) / np.maximum(np.hypot(*along.T), 1e-9)[:, None]
        aside_m = np.linspace(-0.5, 0.5, 15)[:, None] * (way.width_m - self._least_m)
        rooms_m = 2 * KDTree(raised[:, :2]).query(middles[:, None] + aside_m * left[:, None])[0].max(axis=1)
        found: list[Trouble] = []
        for k in (k for k in np.argsort(rooms_m) if rooms_m[k] < self._least_m):
            if all(np.hypot(*(middles[k] - each.xy)) > _SAME_PLACE_M for each in found):
                tight = TOO_WIDE, f"the map leaves {rooms_m[k]:.2f} m, and the robot needs {self._least_m:.2f} m"
                kind, text = (WALL, "the way goes through a wall") if rooms_m[k] < _NO_OPENING_M else tight
                found.append(Trouble(kind, _place(middles[k]), text))
        return found


def uncrossed_roads(network: Network) -> Iterator[Trouble]:
    roads = shapely.STRtree([shapely.LineString(road.points) for road in network.roads])
    for way in network.ways:
        if way.kind not in (CROSSING, "shared") and not (way.barred or way.layer):
            line = shapely.LineString(way.points)
            for xy in shapely.get_coordinates(line.intersection(roads.geometries[roads.query(line, "intersects")])):
                yield Trouble(NO_CROSSING, _place(xy), "a footway meets a road with no crossing")


def _gaps(ways: list[Footway]) -> Iterator[Trouble]:
    nodes = [set(map(tuple, way.points.round(3).tolist())) for way in ways]
    counts, tree = (
        Counter(node for own in nodes for node in own),
        shapely.STRtree([shapely.LineString(w.points) for w in ways]),
    )
    for own, way in zip(nodes, ways, strict=True):
        for end in (each for each in map(tuple, way.points[[0, -1]].round(3).tolist()) if counts[each] == 1):
            near = [k for k in tree.query(shapely.Point(end), "dwithin", _GAP_M) if ways[k].layer == way.layer]
            if any(own.isdisjoint(nodes[k]) for k in near):
                yield Trouble(GAP, end, "a way ends beside another, and is not joined to it")


def _place(xy: Floats) -> tuple[float, float]:
    return round(float(xy[0]), 2), round(float(xy[1]), 2)
