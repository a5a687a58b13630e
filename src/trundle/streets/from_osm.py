"""Footways from OpenStreetMap's highways."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby, pairwise

import numpy as np
import shapely

from trundle.arrays import Floats
from trundle.maps.footways import CROSSING, Footway, Road
from trundle.settings import RobotSettings
from trundle.streets.junctions import RoadNetwork
from trundle.streets.osm_file import Highways, Way
from trundle.streets.tags import (
    Tags,
    footway_use,
    has_rails,
    has_signal,
    kerb_problem,
    lanes_of,
    limit_kmh,
    node_problem,
    road_width_m,
)


def footways_of(highways: Highways, robot: RobotSettings) -> list[Footway]:
    roads = RoadNetwork(highways, robot)
    used = [(way, use) for way in highways.ways if (use := footway_use(way.tags, robot))]
    on_crossings = {node for way, use in used if use.kind == CROSSING for node in way.nodes}
    ways = roads.sidewalks()
    for way, use in used:
        whole = Footway(
            np.array([highways.xy_m[node] for node in way.nodes]), use.kind, use.width_m, use.cost, way.id, use.barred
        )
        tagged = way.tags, *(highways.node_tags.get(node, {}) for node in way.nodes)
        whole, problems = replace(whole, signal=any(map(has_signal, tagged))), []
        for node in way.nodes:
            tags = highways.node_tags.get(node, {})
            # A kerb on a crossing stands across the crossing, not across the sidewalk that it starts from.
            kerb = kerb_problem(tags, robot) if use.kind == CROSSING or node not in on_crossings else ""
            problems.append(node_problem(tags, robot) or kerb)
        if use.kind == CROSSING:
            ways.append(replace(whole, barred=use.barred or max(problems)))
        else:
            ways += _joined(_pieces(whole, way, problems, roads))
        ways += _links_to_sidewalks(whole, way, roads, max(problems))
    return ways


def road_of(points: Floats, tags: Tags) -> Road | None:
    """None unless vehicles use the line. A bicycle may come the wrong way, but is tracked like any other."""
    if (width_m := road_width_m(tags)) is None:
        return None
    oneway, lanes = tags.get("oneway", "no").lower(), min(max(round(lanes_of(tags) or 1), 1), 30)
    points = points[::-1] if oneway == "-1" else points
    return Road(points, width_m, lanes, oneway in ("yes", "true", "1", "-1"), has_rails(tags), limit_kmh(tags))


def roads_of(highways: Highways) -> list[Road]:
    """What passes over or under the footways is left out, unless one of them meets it."""
    walked = {node for way in highways.ways if road_width_m(way.tags) is None for node in way.nodes}
    return [
        road
        for way in highways.ways
        if way.tags.get("tunnel", "no") == way.tags.get("bridge", "no") == "no" or walked.intersection(way.nodes)
        if (road := road_of(np.array([highways.xy_m[node] for node in way.nodes]), way.tags))
    ]


def carriageways(highways: Highways) -> list[shapely.Geometry]:
    """The areas that motor traffic uses, with room for a street map's error. Driveways are left out."""
    return [
        shapely.LineString([highways.xy_m[node] for node in way.nodes]).buffer(width_m / 2 + 1.0, quad_segs=3)
        for way in highways.ways
        if (width_m := road_width_m(way.tags))
        and way.tags.get("highway") != "service"
        and way.tags.get("tunnel", "no") == "no"
    ]


def _pieces(whole: Footway, way: Way, problems: list[str], roads: RoadNetwork) -> Iterator[Footway]:
    """Segment by segment. Where a footway meets a road it is a crossing, whether or not anyone has tagged it so."""
    lengths_m = np.hypot(*np.diff(whole.points, axis=0).T)
    stations_m = np.concatenate([[0.0], np.cumsum(lengths_m)])
    on_road = [
        (s - reach_m, s + reach_m)
        for s, node in zip(stations_m, way.nodes, strict=True)
        if (reach_m := roads.reach_m(node))
    ]
    for k, (from_m, to_m) in enumerate(pairwise(stations_m)):
        cuts_m = sorted({from_m, to_m, *(s for span in on_road for s in span if from_m + 0.2 < s < to_m - 0.2)})
        for a, b in pairwise(cuts_m):
            points = np.array(
                [
                    whole.points[k] + (whole.points[k + 1] - whole.points[k]) * (s - from_m) / lengths_m[k]
                    for s in (a, b)
                ]
            )
            points[0], points[1] = (
                whole.points[k] if a == from_m else points[0],
                whole.points[k + 1] if b == to_m else points[1],
            )
            kind = CROSSING if any(low < (a + b) / 2 < high for low, high in on_road) else whole.kind
            yield replace(whole, points=points, kind=kind, barred=whole.barred or problems[k] or problems[k + 1])


def _joined(pieces: Iterator[Footway]) -> Iterator[Footway]:
    for _, group in groupby(pieces, lambda piece: (piece.kind, piece.barred)):
        first, *rest = group
        yield replace(first, points=np.vstack([first.points, *(piece.points[1:] for piece in rest)]))


def _links_to_sidewalks(whole: Footway, way: Way, roads: RoadNetwork, problem: str) -> Iterator[Footway]:
    """A way drawn to a road's middle line also meets the sidewalk that is tagged on that side."""
    for k, node in enumerate(way.nodes):
        for step in (-1, 1):
            if (
                0 <= k + step < len(way.nodes)
                and (corner := roads.corner_towards(node, way.nodes[k + step])) is not None
            ):
                end: Floats = whole.points[k + step]
                if whole.kind == CROSSING and math.dist(end, whole.points[k]) < math.dist(corner, whole.points[k]):
                    end = whole.points[0 if step < 0 else -1]
                yield replace(whole, points=np.array([corner, end]), kind="footway", barred=whole.barred or problem)
