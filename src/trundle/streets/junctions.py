"""Sidewalks that are only tags on a road get a line on each side, and corners where roads meet."""

import math
from collections import defaultdict
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from trundle.arrays import Floats
from trundle.maps.footways import CROSSING, Footway
from trundle.settings import RobotSettings
from trundle.streets.graph import Node, Streets, Way
from trundle.streets.tags import Use, has_signal, kerb_problem, layer_of, marks_a_crossing, road_width_m, sidewalk_uses

_FROM_KERB_M = 1.5
_ALONG = 0.4  # The sine of the angle at which a footway no longer crosses a road, but continues it.
_CROSSING_WIDTH_M, _UNMARKED_COST = 3.0, 2.0


@dataclass(frozen=True)
class _Arm:
    """A road as it leaves a node. Left and right are as seen going out."""

    bearing_rad: float
    to: Node
    way: Way
    offset_m: float
    left: Use | None
    right: Use | None


class RoadNetwork:
    def __init__(self, streets: Streets, robot: RobotSettings) -> None:
        self._node_tags, self._robot = streets.node_tags, robot
        self._arms: dict[Node, list[_Arm]] = defaultdict(list)
        for way in streets.ways:
            if (width_m := road_width_m(way.tags)) is None:
                continue
            (left, right), offset_m = sidewalk_uses(way.tags, robot), width_m / 2 + _FROM_KERB_M
            for a, b in pairwise(way.nodes):
                self._arms[a].append(_Arm(_bearing_rad(a, b), b, way, offset_m, left, right))
                self._arms[b].append(_Arm(_bearing_rad(b, a), a, way, offset_m, right, left))
        for arms in self._arms.values():
            arms.sort(key=lambda arm: arm.bearing_rad)

    def reach_m(self, node: Node, neighbours: list[Node]) -> float:
        """How far from this node footways are still on a road; 0 where they meet none, or only a driveway."""
        marked, reaches_m = marks_a_crossing(self._node_tags.get(node, {})), [0.0]
        for arm in (arm for arm in self._arms.get(node, ()) if marked or arm.way.tags.get("highway") != "service"):
            square = min(abs(math.sin(_bearing_rad(node, other) - arm.bearing_rad)) for other in neighbours)
            reaches_m.append(arm.offset_m / (square if square > _ALONG else 1.0))
        return max(reaches_m)

    def is_new(self, node: Node) -> bool:
        """A road passes here that Trundle did not write."""
        return any(not arm.way.is_settled for arm in self._arms.get(node, ()))

    def corner_towards(self, node: Node, neighbour: Node) -> Floats | None:
        """Where a footway that leaves a road's node meets a tagged sidewalk, if there is one on that side."""
        if not (arms := self._arms.get(node)):
            return None
        if len(arms) == 1:
            paved = [
                corner for corner, use in zip(self._corners(node, 0), (arms[0].left, arms[0].right), strict=True) if use
            ]
            return min(paved, key=lambda corner: math.dist(corner, neighbour), default=None)
        index = sum(arm.bearing_rad <= _bearing_rad(node, neighbour) for arm in arms) - 1
        if arms[index].left is None and arms[(index + 1) % len(arms)].right is None:
            return None
        return self._corners(node, index % len(arms))[0]

    def sidewalks(self) -> list[Footway]:
        ways = []
        for node, arms in self._arms.items():
            for index, arm in enumerate(arms):
                if arm.left is not None:  # Each sidewalk is on the left from exactly one of its ends.
                    back = next(
                        k for k, other in enumerate(self._arms[arm.to]) if other.to == node and other.way is arm.way
                    )
                    points = np.array([self._corners(node, index)[0], self._corners(arm.to, back)[1]])
                    use, layer = arm.left, layer_of(arm.way.tags)
                    ways.append(Footway(points, "sidewalk", use.width_m, use.cost, arm.way.id, use.barred, layer=layer))
                ways += self._crossing(node, index)
        return ways

    def _crossing(self, node: Node, index: int) -> list[Footway]:
        """Over one arm: at a junction, or where a crossing is marked."""
        arms, tags = self._arms[node], self._node_tags.get(node, {})
        arm, marked = arms[index], tags.get("highway") == CROSSING
        paved = (arm.left or arms[(index + 1) % len(arms)].right) and (arm.right or arms[index - 1].left)
        if not paved or tags.get(CROSSING) == "no" or not (len(arms) > 2 or (marked and index == 0)):
            return []
        cost = 1.0 if marked else _UNMARKED_COST
        return [
            Footway(
                np.array(self._corners(node, index)),
                CROSSING,
                _CROSSING_WIDTH_M,
                cost,
                arm.way.id,
                kerb_problem(tags, self._robot),
                has_signal(tags),
            )
        ]

    def _corners(self, node: Node, index: int) -> tuple[Floats, Floats]:
        """To the left and the right of an arm."""
        arms, xy_m = self._arms[node], np.array(node)
        if len(arms) == 1:
            left = arms[0].offset_m * _unit(arms[0].bearing_rad + math.pi / 2)
            return xy_m + left, xy_m - left
        return xy_m + _corner(arms[index], arms[(index + 1) % len(arms)]), xy_m + _corner(arms[index - 1], arms[index])


def _bearing_rad(node: Node, to: Node) -> float:
    return math.atan2(to[1] - node[1], to[0] - node[0])


def _corner(first: _Arm, second: _Arm) -> Floats:
    """Where the line left of one arm meets the line right of the next."""
    angle_rad = (second.bearing_rad - first.bearing_rad) % math.tau
    if abs(math.sin(angle_rad)) > 0.5:
        return (second.offset_m * _unit(first.bearing_rad) + first.offset_m * _unit(second.bearing_rad)) / math.sin(
            angle_rad
        )
    return (
        max(first.offset_m, second.offset_m)
        / max(math.sin(angle_rad / 2), 0.25)
        * _unit(first.bearing_rad + angle_rad / 2)
    )


def _unit(bearing_rad: float) -> Floats:
    return np.array([math.cos(bearing_rad), math.sin(bearing_rad)])
