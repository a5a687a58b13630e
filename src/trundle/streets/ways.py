"""The rules: footways, roads and zones from the street graph."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby, pairwise
from typing import Any

import numpy as np
import shapely

from trundle.arrays import Floats
from trundle.geometry.plane import Polyline
from trundle.maps.footways import CROSSING, Footway, Network, Road, Zone
from trundle.mission.site import KERB_M
from trundle.settings import RobotSettings
from trundle.streets.features import ZONES, Feature
from trundle.streets.graph import Node, Streets, Way
from trundle.streets.junctions import RoadNetwork
from trundle.streets.tags import (
    Tags,
    footway_use,
    has_rails,
    has_signal,
    is_door,
    is_road_area,
    kerb_problem,
    lanes_of,
    layer_of,
    limit_kmh,
    marks_a_crossing,
    marks_rails,
    needs_of,
    node_problem,
    opening_m,
    road_width_m,
    walking_kind,
)

_AT_A_NODE_M = 0.5  # To each side of a gate or a door, so that the way up to it stays open.
_UNMAPPED_REACH_M = 4.7  # Of a road that only a marked crossing tells of: two lanes, and the sidewalk's edge.
_OVERLAP_M, _LEAST_PIECE_M = 0.3, 0.2  # Of a sidewalk that was drawn along the edge of a road's area.
_Span = tuple[float, float, dict[str, Any]]


def network_of(streets: Streets, robot: RobotSettings) -> Network:
    zones = [
        Zone("slow" if each.tags.get("kind") == "slow" else "keep_out", area, speed_mps)
        for each in streets.areas
        if each.tags.get("kind") in ZONES or each.tags.get("highway") == "steps"
        for speed_mps in [float(each.tags.get("speed_mps", Zone.speed_mps))]
        for area in _polygons(each.shape)
    ]
    kerbs: list[Floats] = [np.array(way.nodes) for way in streets.ways if way.tags.get("kind") == "kerb"]
    for each in (each for each in streets.areas if each.tags.get("kind") in ("road", "kerb")):
        kerbs += map(shapely.get_coordinates, shapely.get_rings(np.array(_polygons(each.shape), object)))
    return Network(footways_of(streets, robot), zones, roads_of(streets), kerbs)


def footways_of(streets: Streets, robot: RobotSettings) -> list[Footway]:
    """Where a footway meets a road it is a crossing, whether or not anyone has tagged it so."""
    roads, areas = RoadNetwork(streets, robot), [each for each in streets.areas if is_road_area(each.tags)]
    used = [(way, use) for way in streets.ways if (use := footway_use(way.tags, robot))]
    on_crossings = {node for way, use in used if use.kind == CROSSING for node in way.nodes}
    reaches_m, ways = _reaches_m(streets, roads), roads.sidewalks()
    tree = shapely.STRtree([shapely.make_valid(each.shape) for each in areas])
    for way, use in used:
        tags, line = way.tags, Polyline(np.array(way.nodes))
        cost = float(tags["cost"]) if way.is_settled else use.cost
        whole = Footway(line.points, use.kind, use.width_m, cost, way.id, tags.get("barred", use.barred))
        whole, spans = replace(whole, signal=has_signal(tags), needs=needs_of(tags), layer=layer_of(tags)), []
        for station_m, node in zip(line.stations_m.tolist(), way.nodes, strict=True):
            own = streets.node_tags.get(node, {})
            # A kerb on a crossing stands across the crossing, not across the sidewalk that it starts from.
            if changes := _at_a_node(own, whole, robot, use.kind == CROSSING or node not in on_crossings, tags):
                spans.append((station_m - _AT_A_NODE_M, station_m + _AT_A_NODE_M, changes))
            reach_m = reaches_m.get(node, 0.0) if not way.is_settled or roads.is_new(node) else 0.0
            if reach_m or use.kind == CROSSING:
                changes = {"kind": CROSSING} | ({"signal": True} if has_signal(own) else {})
                changes |= {"needs": "operator"} if marks_rails(own) else {}
                spans.append((station_m - reach_m, station_m + reach_m, changes))
        for k in tree.query(shapely.LineString(way.nodes), "intersects") if areas else ():
            spans += _over_an_area(line, areas[k], tree.geometries[k]) * (layer_of(areas[k].tags) == whole.layer)
        if use.kind == CROSSING:
            ways.append(_changed(whole, spans))
        else:
            ways += _pieces(whole, line, spans)
        if not way.is_settled:
            ways += _links_to_sidewalks(replace(whole, barred=_changed(whole, spans).barred), way, roads)
    return ways


def roads_of(streets: Streets) -> list[Road]:
    """What passes over or under the footways is left out, unless one of them meets it."""
    walked = {node for way in streets.ways if road_width_m(way.tags) is None for node in way.nodes}
    return [
        road
        for way in streets.ways
        if (road := _road(np.array(way.nodes), way.tags)) and (not layer_of(way.tags) or walked.intersection(way.nodes))
    ]


def carriageways(streets: Streets) -> list[shapely.Geometry]:
    """The areas that motor traffic uses, with room for a street map's error. Driveways are left out."""
    return [shapely.make_valid(each.shape) for each in streets.areas if is_road_area(each.tags)] + [
        shapely.LineString(way.nodes).buffer(width_m / 2 + 1.0, quad_segs=3)
        for way in streets.ways
        if (width_m := road_width_m(way.tags)) and way.tags.get("highway") != "service" and layer_of(way.tags) >= 0
    ]


def _polygons(shape: Any) -> list[shapely.Polygon]:
    return list(shapely.get_parts(shapely.make_valid(shape, method="structure", keep_collapsed=False)))


def _road(points: Floats, tags: Tags) -> Road | None:
    """None unless vehicles use the line. A bicycle may come the wrong way, but is tracked like any other."""
    if (width_m := road_width_m(tags)) is None:
        return None
    oneway, lanes = tags.get("oneway", "no"), min(max(round(lanes_of(tags) or 1), 1), 30)
    points = points[::-1] if oneway == "-1" else points
    return Road(points, width_m, lanes, oneway in ("yes", "1", "-1"), has_rails(tags), limit_kmh(tags))


def _at_a_node(tags: Tags, whole: Footway, robot: RobotSettings, minds_kerbs: bool, way_tags: Tags) -> dict[str, Any]:
    if not tags or (is_door(tags) and "area" in way_tags):  # A square's edge passes the doors of its houses.
        return {}
    problem = node_problem(tags, robot) or kerb_problem(tags, robot) * minds_kerbs
    narrows = {"width_m": max(width_m, 0.01)} if (width_m := opening_m(tags)) < whole.width_m else {}
    return narrows | ({"barred": problem} if problem and not whole.barred else {})


def _reaches_m(streets: Streets, roads: RoadNetwork) -> dict[Node, float]:
    """How far from each node a footway is still on a road, also where one way ends there and the next begins."""
    beside, lines = defaultdict[Node, list[Node]](list), defaultdict[Node, int](int)
    for way in streets.ways:
        is_plain = walking_kind(way.tags) not in (None, CROSSING)
        for a, b in pairwise(way.nodes) if "barrier" not in way.tags or is_plain else ():
            for node, other in ((a, b), (b, a)):
                lines[node] += 1
                beside[node] += [other] * is_plain
    reaches_m = {}
    for node, others in beside.items():
        is_unmapped = len(others) == lines[node] and marks_a_crossing(streets.node_tags.get(node, {}))
        if others and (reach_m := roads.reach_m(node, others) or _UNMAPPED_REACH_M * is_unmapped):
            reaches_m[node] = reach_m
    for node in (waiting := list(reaches_m)):
        for other in beside[node]:
            rest_m = reaches_m[node] - math.dist(node, other)
            if lines[other] == len(beside[other]) == 2 and rest_m > reaches_m.get(other, 0.0):
                reaches_m[other] = rest_m
                waiting.append(other)
    return reaches_m


def _over_an_area(line: Polyline, road: Feature, area: Any) -> list[_Span]:
    parts = shapely.line_merge(shapely.LineString(line.points).intersection(area.buffer(KERB_M)), directed=True)
    changes = {"kind": CROSSING} | ({"needs": "operator"} if has_rails(road.tags) else {})
    ends = [
        [line.station_of(xy) for xy in shapely.get_coordinates(part)]
        for part in shapely.get_parts(parts)
        if part.intersects(area.buffer(-_OVERLAP_M))
    ]
    return [(min(each), max(each), changes) for each in ends]


def _changed(whole: Footway, spans: list[_Span]) -> Footway:
    changes = {key: value for *_, each in spans for key, value in each.items()}
    width_m = min((each.get("width_m", math.inf) for *_, each in spans), default=math.inf)
    changes["width_m"] = min(width_m, whole.width_m)
    return replace(whole, **changes)


def _pieces(whole: Footway, line: Polyline, spans: list[_Span]) -> Iterator[Footway]:
    if not spans:
        yield whole
        return
    nodes_m, cuts_m = line.stations_m, np.clip([each[:2] for each in spans], 0.0, line.length_m).ravel()
    nearest_m = nodes_m[np.abs(cuts_m[:, None] - nodes_m).argmin(axis=1)]
    cuts_m = np.unique([0.0, line.length_m, *np.where(np.abs(nearest_m - cuts_m) < _LEAST_PIECE_M, nearest_m, cuts_m)])
    parts = [
        (a, b, _changed(whole, [each for each in spans if each[0] < (a + b) / 2 < each[1]]))
        for a, b in pairwise(cuts_m.tolist())
        if b - a > 1e-6
    ]
    for _, group in groupby(parts, lambda part: (part[2].kind, part[2].barred, part[2].width_m)):
        (from_m, *_), *_ = own = list(group)
        signal, needs = any(way.signal for *_, way in own), next(filter(None, (way.needs for *_, way in own)), None)
        yield replace(own[0][2], points=line.cut(from_m, own[-1][1]), signal=signal, needs=needs)


def _links_to_sidewalks(whole: Footway, way: Way, roads: RoadNetwork) -> Iterator[Footway]:
    """A way drawn to a road's middle line also meets the sidewalk that is tagged on that side."""
    for k, node in enumerate(way.nodes):
        for step in (-1, 1):
            if (
                0 <= k + step < len(way.nodes)
                and (corner := roads.corner_towards(node, way.nodes[k + step])) is not None
            ):
                end = way.nodes[k + step]
                if whole.kind == CROSSING and math.dist(end, node) < math.dist(corner, node):
                    end = way.nodes[0 if step < 0 else -1]
                yield replace(whole, points=np.array([corner, end]), kind="footway")
