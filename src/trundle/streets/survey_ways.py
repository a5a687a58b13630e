"""What the survey drive knows about footways: where they run, and how far off a street map lies."""

import math
from collections import defaultdict
from collections.abc import Callable
from itertools import pairwise, product

import numpy as np
import shapely
from scipy.spatial import KDTree

from trundle.arrays import Floats
from trundle.geometry.plane import Polyline
from trundle.maps.footways import CROSSING, Footway

_JUMP_M = 8.0
_NODE_M, _MERGE_M = 1.0, 0.9
_TAUGHT_WIDTH_M = 2.0
_GATE_M, _SMOOTH_M = 3.5, 15.0
_LEAST_SHARE = 0.4


def taught_ways(track: Floats, roads: list[shapely.Geometry]) -> list[Footway]:
    """The (N, 3) track as a graph, with revisits merged. The parts on roads are crossings."""
    nodes: list[Floats] = []
    cells: dict[tuple[int, int], list[int]] = defaultdict(list)
    edges: dict[tuple[int, int], None] = {}
    for stretch in _stretches(track):
        visited = []
        for point in stretch:
            i, j = map(int, point[:2] // _MERGE_M)
            near = [k for cell in product((i - 1, i, i + 1), (j - 1, j, j + 1)) for k in cells[cell]]
            nearest = min(near, key=lambda k: math.dist(nodes[k], point), default=None)
            if nearest is None or math.dist(nodes[nearest], point) > _MERGE_M:
                nearest = len(nodes)
                cells[i, j].append(nearest)
                nodes.append(point)
            visited.append(nearest)
        edges |= {(min(pair), max(pair)): None for pair in pairwise(visited) if pair[0] != pair[1]}
    segments = np.array([shapely.LineString([nodes[a][:2], nodes[b][:2]]) for a, b in edges], dtype=object)
    on_road = shapely.intersects(segments, shapely.union_all(roads))
    return [
        Footway(shapely.get_coordinates(line), kind, _TAUGHT_WIDTH_M)
        for kind, chosen in ((CROSSING, on_road), ("sidewalk", ~on_road))
        for line in shapely.get_parts(shapely.line_merge(shapely.MultiLineString(list(segments[chosen]))))
    ]


def alignment(ways: list[Footway], track: Floats) -> tuple[Callable[[Floats], Floats], float]:
    """What moves ways onto the survey's track: all together, then smoothly from place to place. Also the median move.

    Nothing moves unless much of the survey ran beside them, as it does not if a car drove it down the road.
    """
    samples = np.vstack([np.empty((0, 3)), *_stretches(track)])[:, :2]
    ends = np.vstack(
        [np.empty((0, 2, 2)), *(np.stack([w.points[:-1], w.points[1:]], axis=1) for w in ways if not w.barred)]
    )
    ends = ends[(ends[:, 0] != ends[:, 1]).any(axis=1)]
    if not len(samples) or not len(ends):
        return np.copy, 0.0
    tree, steps = shapely.STRtree(np.asarray(shapely.linestrings(ends))), ends[:, 1] - ends[:, 0]
    normals = steps[:, ::-1] * [-1, 1] / np.hypot(*steps.T)[:, None]

    def misses(shift: Floats, scale_m: float) -> tuple[Floats, Floats, Floats]:
        """For each sample: the nearest way's normal, the distance along it, and a weight."""
        points = shapely.points(samples - shift)
        nearest = tree.nearest(points)
        gaps_m = shapely.distance(points, tree.geometries[nearest])
        along_m = ((samples - shift - ends[nearest, 0]) * normals[nearest]).sum(axis=1)
        return normals[nearest], along_m, (gaps_m < _GATE_M) / (1.0 + (gaps_m / scale_m) ** 2)

    shift = np.zeros(2)
    for scale_m in (3.0, 3.0, 2.0, 1.0, 1.0):
        shift = shift + _solve(*misses(shift, scale_m))
    directions, along_m, weights = misses(shift, 1.0)
    if np.mean(weights > 0.3) < _LEAST_SHARE:
        return np.copy, 0.0
    sample_tree = KDTree(samples)

    def moved(points: Floats) -> Floats:
        points, moves = points.round(3), []
        for point in points:
            near = np.array(sample_tree.query_ball_point(point, 2 * _SMOOTH_M), dtype=int)
            closeness = np.exp(-((samples[near] - point) ** 2).sum(axis=1) / _SMOOTH_M**2)
            moves.append(
                _solve(directions[near], along_m[near], weights[near] * closeness) if len(near) else np.zeros(2)
            )
        return points + shift + np.array(moves)

    some = samples[:: len(samples) // 100 + 1]
    return moved, float(np.median(np.hypot(*(moved(some) - some).T)))


def _solve(normals: Floats, misses_m: Floats, weights: Floats) -> Floats:
    return np.linalg.solve((normals.T * weights) @ normals + 2.0 * np.eye(2), normals.T @ (weights * misses_m))


def _stretches(track: Floats) -> list[Floats]:
    """Evenly sampled, and cut where the track jumps from one drive to the next."""
    stretches = []
    for part in np.split(track, np.flatnonzero(np.linalg.norm(np.diff(track, axis=0), axis=1) > _JUMP_M) + 1):
        if len(part) > 1 and (line := Polyline(part[:, :2])).length_m > _NODE_M:
            stations_m = np.linspace(0.0, line.length_m, math.ceil(line.length_m / _NODE_M) + 1)
            heights_m = np.interp(
                stations_m, np.concatenate([[0.0], np.cumsum(np.hypot(*np.diff(part[:, :2], axis=0).T))]), part[:, 2]
            )
            stretches.append(np.column_stack([line.at(stations_m), heights_m]))
    return stretches
