"""Hybrid A*, for a base with a turning radius: forward and reverse arcs, until it can simply pursue a given path.

That path, from any of the other planners, knows the way but not the chassis. Pursuing it is the analytic expansion.
"""

import heapq
import math
from typing import NamedTuple

import numpy as np

from trundle.arrays import Floats, Ints
from trundle.geometry.plane import Pose2
from trundle.jit import inner_kernel, kernel
from trundle.perception.costmap import COMFORT_M, Costmap, footprint_gap_m
from trundle.planning.pursuit import carrot, nearest_ahead, wrapped
from trundle.robot.chassis import Limits

_STEP_M, _ARC_STEPS = 0.1, 4  # An arc is long enough to leave its cell, and is cut short where the room ends.
_CELL_M, _SIDE, _HEADINGS = 0.15, 96, 48  # As wide as the costmap.
_STEERING = np.array([0.0, -1.0, 1.0, -0.5, 0.5])
_WIDER = 1.1  # Than the tightest turn, which leaves the controller some steering to correct with.
_ROOM_M = 0.04  # Beyond the margin, for the same.
_PASSES = ((2.0, 1000), (7.0, 2000))
"""How greedy each search is to turn, and its expansions. A narrow street needs the second. Both take 25 ms."""
_REVERSE_COST, _CUSP_COST_M, _SQUEEZE_COST = 1.3, 1.5, 2.0  # A change of gear takes as long as that much driving.
_PURSUIT_STEPS, _JOIN_STEPS = 110, 35  # Room for a U-turn; and how far the path must then have been followed.
_END_STEPS = 45  # A stop that is farther off can still be lined up for later.
_ON_PATH_M, _ON_PATH_RAD = 0.15, 0.35  # From there pursuit only converges.
_AT_END_M, _AT_LINE_M, _FACING_RAD = 0.04, 0.2, 0.45  # Inside what counts as arriving, at a point and at a stop line.

# The columns of a node.
X, Y, YAW, GEAR, COST, PARENT, CURVATURE, STEPS = range(8)


class Guide(NamedTuple):
    costmap: Costmap
    limits: Limits
    path: Floats
    stops: bool
    heading_rad: float
    """At its end; NaN if any will do."""


def can_pursue(guide: Guide, pose: Pose2) -> bool:
    """Whether simply steering after the path follows it, and gets to its end if it stops."""
    return _pursue(guide, *pose, _needed_m(guide, pose), np.empty((_PURSUIT_STEPS, 3))) >= 0


def plan_arcs(guide: Guide, pose: Pose2, gear: float) -> Floats:
    """(N, 3): x, y and gear, which is 1 or -1; empty if there is no way. `gear` is the present one, or 0."""
    for greed, expansions in _PASSES:
        if len(rows := _search(guide, np.array(pose), gear, _needed_m(guide, pose), greed, expansions)):
            break
    return rows


def _needed_m(guide: Guide, pose: Pose2) -> float:
    """Never more than the robot has where it stands."""
    own_m = footprint_gap_m(guide.costmap, guide.limits, pose[0], pose[1], math.cos(pose[2]), math.sin(pose[2]))
    return min(guide.limits.margin_m + _ROOM_M, own_m - 0.01)


@inner_kernel
def _along_arc(x: float, y: float, yaw: float, curvature: float, length_m: float) -> tuple[float, float, float]:
    half_rad = curvature * length_m / 2
    return x + length_m * math.cos(yaw + half_rad), y + length_m * math.sin(yaw + half_rad), yaw + 2 * half_rad


@inner_kernel
def _heading_at(path: Floats, at: int) -> float:
    first, last = max(at - 1, 0), min(at + 2, len(path) - 1)
    return math.atan2(path[last, 1] - path[first, 1], path[last, 0] - path[first, 0])


@kernel
def _pursue(guide: Guide, x: float, y: float, yaw: float, needed_m: float, out: Floats) -> int:
    """Fills `out` like the result of `plan_arcs`. Gives its length, or -1 if the robot does not get there."""
    path, radius_m = guide.path, _WIDER * guide.limits.turn_radius_m
    first = at = nearest_ahead(path, 0, x, y, _JOIN_STEPS)
    must_end = guide.stops and len(path) - first < _END_STEPS
    for count in range(_PURSUIT_STEPS):
        distance_m, off_rad, at_end = carrot(path, at, x, y, yaw, 0.7 * radius_m)
        if must_end and at_end and distance_m * math.cos(off_rad) < _STEP_M and distance_m < _AT_LINE_M + _STEP_M:
            miss_m, faces = abs(distance_m * math.sin(off_rad)), abs(wrapped(yaw - guide.heading_rad)) < _FACING_RAD
            out[count, 0], out[count, 1], out[count, 2] = path[-1, 0], path[-1, 1], 1.0
            there = miss_m < _AT_END_M if math.isnan(guide.heading_rad) else miss_m < _AT_LINE_M and faces
            return count + 1 if there and distance_m * math.cos(off_rad) > -_AT_END_M else -1
        if not must_end and at >= min(first + _JOIN_STEPS, len(path) - 1):
            on_it = math.hypot(path[at, 0] - x, path[at, 1] - y) < _ON_PATH_M
            if at == len(path) - 1 or (on_it and abs(wrapped(yaw - _heading_at(path, at))) < _ON_PATH_RAD):
                return count
        if abs(off_rad) > math.pi / 2:
            return -1  # The controller does not drive away from its path.
        curvature = min(max(2.0 * math.sin(off_rad) / distance_m, -1.0 / radius_m), 1.0 / radius_m)
        x, y, yaw = _along_arc(x, y, yaw, curvature, _STEP_M)
        if footprint_gap_m(guide.costmap, guide.limits, x, y, math.cos(yaw), math.sin(yaw)) < needed_m:
            return -1
        at = nearest_ahead(path, at, x, y, 8)
        out[count, 0], out[count, 1], out[count, 2] = x, y, 1.0
    return -1


@inner_kernel
def _still_to_go_m(guide: Guide, greed: float, x: float, y: float, yaw: float) -> float:
    """What it may take until pursuit can do the rest."""
    path, at = guide.path, nearest_ahead(guide.path, 0, x, y, _JOIN_STEPS)
    heading_rad = _heading_at(path, min(at + 5, len(path) - 1))
    if guide.stops and len(path) < _END_STEPS:  # The end is what counts, from wherever it is reached.
        bearing_rad = math.atan2(path[-1, 1] - y, path[-1, 0] - x)
        heading_rad = bearing_rad if math.isnan(guide.heading_rad) else guide.heading_rad
        greed /= 2.0
    turning_m = guide.limits.turn_radius_m * abs(wrapped(yaw - heading_rad))
    return 0.5 * math.hypot(path[at, 0] - x, path[at, 1] - y) + greed * turning_m


@inner_kernel
def _arc(guide: Guide, nodes: Floats, new: int, parent: int, gear: float, curvature: float, needed_m: float) -> bool:
    x, y, yaw, least_m, steps = nodes[parent, X], nodes[parent, Y], nodes[parent, YAW], np.inf, 0
    while steps < _ARC_STEPS:
        moved = _along_arc(x, y, yaw, curvature, gear * _STEP_M)
        own_m = footprint_gap_m(guide.costmap, guide.limits, moved[0], moved[1], math.cos(moved[2]), math.sin(moved[2]))
        if own_m < needed_m:
            break
        (x, y, yaw), least_m, steps = moved, min(least_m, own_m), steps + 1
    if steps < 2:  # The base could not drive it.
        return False
    rate = (_REVERSE_COST if gear < 0 else 1.0) + _SQUEEZE_COST * (
        1.0 - (least_m - guide.limits.margin_m) / COMFORT_M
    ) ** 2
    cost = nodes[parent, COST] + steps * _STEP_M * rate + _CUSP_COST_M * (gear * nodes[parent, GEAR] < 0)
    nodes[new, X], nodes[new, Y], nodes[new, YAW], nodes[new, GEAR] = x, y, yaw, gear
    nodes[new, COST], nodes[new, PARENT], nodes[new, CURVATURE], nodes[new, STEPS] = cost, parent, curvature, steps
    return True


@inner_kernel
def _close(closed: Ints, nodes: Floats, n: int) -> bool:
    """False if a node's cell had been closed already, or is out of range."""
    i, j = (
        round((nodes[n, X] - nodes[0, X]) / _CELL_M) + _SIDE // 2,
        round((nodes[n, Y] - nodes[0, Y]) / _CELL_M) + _SIDE // 2,
    )
    k, bit = round(nodes[n, YAW] / math.tau * _HEADINGS) % _HEADINGS, 1 if nodes[n, GEAR] < 0 else 2
    if not (0 <= i < _SIDE and 0 <= j < _SIDE) or closed[i, j, k] & bit:
        return False
    closed[i, j, k] |= bit
    return True


@kernel
def _search(guide: Guide, start: Floats, gear: float, needed_m: float, greed: float, expansions: int) -> Floats:
    nodes, onward = np.empty((2 * len(_STEERING) * expansions + 2, 8)), np.empty((_PURSUIT_STEPS, 3))
    closed = np.zeros((_SIDE, _SIDE, _HEADINGS), np.uint8)
    nodes[0, X], nodes[0, Y], nodes[0, YAW], nodes[0, GEAR], nodes[0, COST] = start[0], start[1], start[2], gear, 0.0
    queue, count, expanded = [(0.0, np.int64(0))], 1, 0
    while queue and expanded < expansions:
        n = int(heapq.heappop(queue)[1])
        if not _close(closed, nodes, n):
            continue
        expanded += 1
        length = _pursue(guide, nodes[n, X], nodes[n, Y], nodes[n, YAW], needed_m, onward) if n else -1
        if length >= 0:
            return _traced(nodes, n, onward, length)
        for way in range(2 if guide.limits.reverse_mps > 0.0 else 1):
            for share in _STEERING:
                if _arc(guide, nodes, count, n, 1.0 - 2 * way, share / (_WIDER * guide.limits.turn_radius_m), needed_m):
                    # A reverse arc has a change of gear still to come.
                    to_go_m = (
                        _still_to_go_m(guide, greed, nodes[count, X], nodes[count, Y], nodes[count, YAW])
                        + way * _CUSP_COST_M
                    )
                    heapq.heappush(queue, (nodes[count, COST] + to_go_m, np.int64(count)))
                    count += 1
    return np.empty((0, 3))


@kernel
def _traced(nodes: Floats, last: int, onward: Floats, length: int) -> Floats:
    count, n = 0, last
    while n:
        count, n = count + int(nodes[n, STEPS]), int(nodes[n, PARENT])
    rows, n = np.empty((count + length, 3)), last
    for row in range(length):
        for column in range(3):
            rows[count + row, column] = onward[row, column]
    while n:
        x, y, yaw = nodes[n, X], nodes[n, Y], nodes[n, YAW]
        for _ in range(int(nodes[n, STEPS])):
            count -= 1
            rows[count, 0], rows[count, 1], rows[count, 2] = x, y, nodes[n, GEAR]
            x, y, yaw = _along_arc(x, y, yaw, nodes[n, CURVATURE], -nodes[n, GEAR] * _STEP_M)
        n = int(nodes[n, PARENT])
    return rows
