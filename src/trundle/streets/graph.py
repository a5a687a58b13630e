"""Features joined into one graph, wherever they meet on one level."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import TypeAlias

import numpy as np
import shapely

from trundle.arrays import Floats
from trundle.streets.features import Feature
from trundle.streets.tags import Tags, is_door, layer_of, road_width_m, walking_kind

Node: TypeAlias = tuple[float, float]
"""Its place, to the millimetre."""
_SNAP_M = 0.75
_JOINED_WITHIN_M = 2.5  # Along the ways. A link between two such would only get round a step or a gate.
_APART_M = 0.01


@dataclass(frozen=True, eq=False)
class Way:
    id: int | None
    nodes: list[Node]
    tags: Tags
    is_settled: bool = False


@dataclass(frozen=True)
class Streets:
    ways: list[Way]
    node_tags: dict[Node, Tags]
    areas: list[Feature]
    """Zones, and the areas of roads."""
    strays: int = 0
    """Points that lie on no way."""


def streets_of(features: list[Feature]) -> Streets:
    lines = [each for each in features if isinstance(each.shape, shapely.LineString)]
    areas = [each for each in features if isinstance(each.shape, shapely.Polygon)]
    outlined = [each for each in areas if _is_square(each.tags) or "barrier" in each.tags]
    lines += [replace(each, shape=each.shape.exterior, tags=_edge_tags(each.tags)) for each in outlined]
    ways = [way for each in lines if len((way := _way(each, shapely.get_coordinates(each.shape))).nodes) > 1]
    ways = _levels_apart(ways)
    ways += _into_squares(ways, [each for each in outlined if _is_square(each.tags)])
    added: dict[Way, list[Node]] = defaultdict(list)
    ways += _links(ways, added)
    node_tags, strays = _node_tags(ways, [each for each in features if isinstance(each.shape, shapely.Point)], added)
    _meetings(ways, added, node_tags)
    areas = [each for each in areas if not _is_square(each.tags)]
    return Streets([_with_nodes(way, added[way]) for way in ways], node_tags, areas, strays)


def _nodes(points: Floats) -> list[Node]:
    return [(x, y) for x, y in points.round(3).tolist()]


def _way(feature: Feature, points: Floats) -> Way:
    nodes = _nodes(points)
    return Way(feature.osm_id, nodes[:1] + [b for a, b in pairwise(nodes) if a != b], feature.tags, feature.is_settled)


def _tree(ways: list[Way]) -> shapely.STRtree:
    owners = np.repeat(np.arange(len(ways)), [len(way.nodes) for way in ways])
    points = np.reshape([node for way in ways for node in way.nodes], (-1, 2))
    return shapely.STRtree(np.asarray(shapely.linestrings(points, indices=owners)))


def _walked(ways: list[Way]) -> list[Way]:
    return [way for way in ways if walking_kind(way.tags)]


def _is_square(tags: Tags) -> bool:
    kind = walking_kind(_edge_tags(tags))
    return kind in ("footway", "sidewalk", "shared") and tags.get("highway") not in ("steps", "service")


def _edge_tags(tags: Tags) -> Tags:
    return (
        {"highway": "pedestrian", **tags, "area": "yes"} if tags.get("place") == "square" else {**tags, "area": "yes"}
    )


def _levels_apart(ways: list[Way]) -> list[Way]:
    """A bridge that was snapped to the path beneath it does not meet it."""
    layers, fixed = defaultdict(set), set[Node]()
    for way in ways:
        if not walking_kind(way.tags):
            fixed.update(way.nodes if road_width_m(way.tags) else ())
            continue
        fixed.update(way.nodes if way.is_settled else (way.nodes[0], way.nodes[-1]))
        for node in way.nodes:
            layers[node].add(layer_of(way.tags))
    shared = {node for node, own in layers.items() if len(own) > 1} - fixed
    return [
        way
        if shared.isdisjoint(way.nodes)
        else replace(
            way, nodes=[(round(x + _APART_M * layer_of(way.tags) * ((x, y) in shared), 3), y) for x, y in way.nodes]
        )
        for way in ways
    ]


def _into_squares(ways: list[Way], squares: list[Feature]) -> list[Way]:
    """A square is followed round its edge. Ways that end inside it are joined to that, and to one another."""
    walked, links = _walked(ways), []
    counts = defaultdict[Node, int](int)
    for node in (node for way in walked for node in way.nodes):
        counts[node] += 1
    ends = [(node, layer_of(way.tags)) for way in walked for node in (way.nodes[0], way.nodes[-1]) if counts[node] == 1]
    tree = shapely.STRtree(np.asarray(shapely.points(np.reshape([node for node, _ in ends], (-1, 2)))))
    for square in squares:
        inside = tree.query(area := shapely.make_valid(square.shape), "contains")
        points = tree.geometries[[k for k in inside if ends[k][1] == layer_of(square.tags)]]
        between = shapely.delaunay_triangles(shapely.MultiPoint(points), only_edges=True)
        lines = [*shapely.shortest_line(points, square.shape.exterior), *shapely.get_parts(between)]
        links += [
            _way(replace(square, tags=_edge_tags(square.tags)), shapely.get_coordinates(line))
            for line in lines
            if line.length > _APART_M and area.buffer(_APART_M).covers(line)
        ]
    return links


def _links(ways: list[Way], added: dict[Way, list[Node]]) -> list[Way]:
    """Drawn lines rarely share exact points. Joins those that end just short of another."""
    walked, links, beside = _walked(ways), [], defaultdict[Node, list[Node]](list)
    for a, b in (pair for way in walked for pair in pairwise(way.nodes)):
        beside[a].append(b)
        beside[b].append(a)
    tree, ends = _tree(walked), [node for way in walked for node in (way.nodes[0], way.nodes[-1])]
    points = np.asarray(shapely.points(np.reshape(ends, (-1, 2))))
    for k, index in tree.query(points, "dwithin", _SNAP_M).T.tolist():
        own, end, other = walked[k // 2], ends[k], walked[index]
        if (own.is_settled and other.is_settled) or not set(_reached(end, beside)).isdisjoint(other.nodes):
            continue
        (foot,) = _nodes(shapely.get_coordinates(shapely.shortest_line(points[k], tree.geometries[index]))[1:])
        # A bridge comes down at its ends.
        comes_down = min(math.dist(end, each) for each in (other.nodes[0], other.nodes[-1])) <= _SNAP_M
        if layer_of(other.tags) == layer_of(own.tags) or (
            len(beside[end]) == 1 and (comes_down or not layer_of(other.tags))
        ):
            added[other].append(foot)
            links += [replace(own, nodes=[end, foot])] * (foot != end)
    return links


def _reached(start: Node, beside: dict[Node, list[Node]]) -> Iterator[Node]:
    left_m, waiting = {start: _JOINED_WITHIN_M}, [start]
    for node in waiting:
        yield node
        for other in beside[node]:
            if (rest_m := left_m[node] - math.dist(node, other)) > left_m.get(other, 0.0):
                left_m[other] = rest_m
                waiting.append(other)


def _node_tags(ways: list[Way], points: list[Feature], added: dict[Way, list[Node]]) -> tuple[dict[Node, Tags], int]:
    """A point that is just beside a footway is on it, but for a door, which is in a wall."""
    walked, known = _walked(ways), {node for way in ways for node in way.nodes}
    tree, node_tags, strays = _tree(walked), dict[Node, Tags](), 0
    for point in points:
        if (node := _nodes(shapely.get_coordinates(point.shape))[0]) not in known:
            within_m = _APART_M if is_door(point.tags) else _SNAP_M
            if not len(near := tree.query_nearest(point.shape, within_m, all_matches=False)):
                strays += not is_door(point.tags)
                continue
            node = _nodes(shapely.get_coordinates(shapely.shortest_line(point.shape, tree.geometries[near[0]])))[1]
            added[walked[near[0]]].append(node)
        node_tags[node] = {**node_tags.get(node, {}), **point.tags}
    return node_tags, strays


def _meetings(ways: list[Way], added: dict[Way, list[Node]], node_tags: dict[Node, Tags]) -> None:
    """Where a footway meets another, a road or a barrier. The barrier stands on it, unless a gate is marked there."""
    walked = _walked(ways)
    others = [way for way in ways if walking_kind(way.tags) or road_width_m(way.tags) or "barrier" in way.tags]
    lines, tree = _tree(walked).geometries, _tree(others)
    for own, other in tree.query(lines, "intersects").T.tolist():
        way, met = walked[own], others[other]
        if way is met or (way.is_settled and met.is_settled) or layer_of(way.tags) != layer_of(met.tags):
            continue
        parts = shapely.get_parts(shapely.intersection(*sorted((lines[own], tree.geometries[other]), key=id)))
        nodes = _nodes(shapely.get_coordinates(parts[shapely.get_dimensions(parts) == 0]))
        added[way] += nodes
        added[met] += nodes
        if "barrier" in met.tags and "highway" not in met.tags and "area" not in way.tags:
            for node in nodes if lines[own].crosses(tree.geometries[other]) else ():
                if not node_tags.get(node, {}).keys() & {"barrier", "kerb", "entrance"}:
                    node_tags[node] = {**met.tags, "line": "yes", **node_tags.get(node, {})}


def _with_nodes(way: Way, nodes: list[Node]) -> Way:
    if not (new := sorted(set(nodes).difference(way.nodes))):
        return way
    line, steps_m = shapely.LineString(way.nodes), [math.dist(*pair) for pair in pairwise(way.nodes)]
    stations_m = [
        0.0,
        *np.cumsum(steps_m),
        *shapely.line_locate_point(line, shapely.points(new)).clip(1e-6, sum(steps_m) - 1e-6),
    ]
    every = way.nodes + new
    return replace(way, nodes=[every[k] for k in np.argsort(stations_m, kind="stable")])
