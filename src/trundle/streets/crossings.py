"""What a map keeps of its crossings: their lines, the roads nearby, and the kerbs."""

from dataclasses import replace

import shapely

from trundle.geometry.plane import Polyline
from trundle.maps.footways import CROSSING, Footway, Network
from trundle.maps.kerbs import kerbs_met, surveyed_kerbs
from trundle.maps.store import MapStore
from trundle.mission.site import AXIS_M

_STUB_M = 1e-4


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
