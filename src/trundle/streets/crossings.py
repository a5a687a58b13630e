"""What a map keeps of its crossings: where drawn ways meet roads, the roads nearby, and the kerbs."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import shapely

from trundle.geometry.plane import Polyline
from trundle.maps.footways import CROSSING, Footway, Network, Road
from trundle.maps.kerbs import kerbs_met, surveyed_kerbs
from trundle.maps.store import MapStore
from trundle.mission.site import AXIS_M

_BEYOND_KERB_M = 1.5  # Of a road whose width may be a guess.
_STUB_M = 1e-4


def with_crossings(ways: list[Footway], roads: list[Road]) -> list[Footway]:
    """Where a way runs over a road's centre line it is a crossing, whatever it was drawn as."""
    tree, pieces = shapely.STRtree([shapely.LineString(road.points) for road in roads]), []
    for way in ways:
        shape, line, spans_m = shapely.LineString(way.points), Polyline(way.points), []
        for index in tree.query(shape, "crosses") if way.kind != CROSSING else ():
            centre = tree.geometries[index]
            for part in shapely.get_parts(shape.intersection(centre.buffer(roads[index].width_m / 2 + _BEYOND_KERB_M))):
                if part.intersects(centre):
                    spans_m.append(sorted(line.station_of(xy) for xy in shapely.get_coordinates(part)[[0, -1]]))
        for a, b in pairwise(sorted({0.0, line.length_m, *np.ravel(spans_m).tolist()})):
            kind = CROSSING if any(low < (a + b) / 2 < high for low, high in spans_m) else way.kind
            pieces += [replace(way, points=line.cut(a, b), kind=kind)] * (b - a > 1e-3)
    return pieces


def crossing_lines(ways: list[Footway]) -> list[shapely.LineString]:
    """Whole, where several ways make one crossing. Two that meet on a sidewalk stay apart."""
    lines = [way.points.round(3) for way in ways if way.kind == CROSSING and not way.barred]
    ends = {tuple(xy) for line in lines for xy in line[[0, -1]].tolist()}
    ends &= {tuple(xy) for way in ways if way.kind != CROSSING for xy in way.points.round(3).tolist()}
    # Lines are merged only where just two meet.
    stubs = [[(x, y), (x + side * _STUB_M, y)] for x, y in sorted(ends) for side in (-1, 1)]
    merged = shapely.get_parts(shapely.line_merge(shapely.MultiLineString([*lines, *stubs])))
    return [line for line in merged if line.length > 2 * _STUB_M]


def with_surveyed_kerbs(network: Network, store: MapStore) -> Network:
    """Keeps the roads and kerbs that matter to a crossing, and takes the kerbs that were not drawn from the map."""
    crossings, kerbs = crossing_lines(network.ways), list(network.kerbs)
    near = shapely.STRtree(crossings)
    for line in (Polyline(shapely.get_coordinates(each)) for each in crossings):
        if kerbs_met(line, network.kerbs) == (None, None):
            kerbs += surveyed_kerbs(store, line)
    roads = [road for road in network.roads if len(near.query(shapely.LineString(road.points), "dwithin", AXIS_M))]
    return replace(network, roads=roads, kerbs=kerbs)
