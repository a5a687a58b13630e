"""Informed RRT*: a tree that rewires itself, and once it has a path samples only the ellipse that can improve on it.

A path costs its length, plus its nearness to people at the moment the robot would pass them. The budget is a number
of samples, and more samples never give a worse path.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from trundle.arrays import Floats, Ints
from trundle.errors import NoPath
from trundle.geometry.plane import norm
from trundle.jit import inner_kernel, kernel, summing_kernel
from trundle.perception.costmap import Costmap, footprint_gap_m
from trundle.perception.prediction import STEP_S
from trundle.robot.chassis import Limits

_GOAL_BIAS = 0.05  # The usual one.
_STEER_SHARE = 0.25  # Of the costmap's side: the longest new edge.
_PRUNE_GAIN = 0.03  # A smaller one would prune too few nodes to be worth the pass.
_LEAST_STEP_M, _RISK_STEP_M = 0.04, 0.3  # Under a cell, and under a person.
_PERSON_COST, _PERSON_REACH_M = 20.0, 0.85  # For each metre driven through someone; half a robot and an arm.
_LEAST_THREAT = 0.15  # Only those nearly as fast as the robot are hard for the controller to step round.
_RISK_MEMORY_S = 4.0  # A forecast so far ahead counts half.

# The columns of a node.
X, Y, LENGTH_M, COST, EDGE_COST = range(5)


class Problem(NamedTuple):
    costmap: Costmap
    limits: Limits
    start: Floats
    goal: Floats
    people: Floats
    """From `as_threats`."""


def as_threats(discs: Floats, speed_mps: float) -> Floats:
    """From (M, T, 3), where each person is expected every `prediction.STEP_S` and their radius, to (T - 1, 4, M)."""
    x, y, radii_m = discs.T.astype(np.float32, order="C")
    paces = (np.diff(x, axis=0) ** 2 + np.diff(y, axis=0) ** 2) / np.float32((STEP_S * speed_mps) ** 2)
    threats = np.clip(paces * paces, _LEAST_THREAT, 1.0)
    return np.stack([x[1:], y[1:], 1 / (_PERSON_REACH_M + radii_m[1:]) ** 2, threats], axis=1)


@dataclass(frozen=True, eq=False)
class Plan:
    path: Floats
    cost: float


def plan_informed(problem: Problem, samples: int, seed: int, known: Floats | None = None) -> Plan:
    """`known` is a path to start from, such as last cycle's. Raises `NoPath`."""
    draws = np.random.default_rng(seed).random((samples, 3))
    path, cost = _grow(problem, draws, np.empty((0, 2)) if known is None else np.ascontiguousarray(known))
    if not len(path):
        raise NoPath(f"No path was found in {samples} samples.")
    return Plan(path, cost)


@inner_kernel
def is_free(problem: Problem, x0: float, y0: float, x1: float, y1: float) -> bool:
    """Whether the footprint can drive straight along. Each step is as long as the room that it has."""
    length_m, along_m = norm(x1 - x0, y1 - y0), 0.0
    if length_m == 0.0:
        return True
    cos, sin = (x1 - x0) / length_m, (y1 - y0) / length_m
    while True:
        x, y = x0 + along_m * cos, y0 + along_m * sin
        spare_m = footprint_gap_m(problem.costmap, problem.limits, x, y, cos, sin) - problem.limits.margin_m
        if spare_m < 0.0:
            return False
        if along_m >= length_m:
            return True
        along_m = min(along_m + max(spare_m, _LEAST_STEP_M), length_m)


@summing_kernel
def edge_cost(problem: Problem, x0: float, y0: float, x1: float, y1: float, driven_m: float) -> float:
    length_m, people, risk = norm(x1 - x0, y1 - y0), problem.people, 0.0
    steps = math.ceil(length_m / _RISK_STEP_M) if people.shape[2] else 0
    per_step, s_per_m = 1.0 / steps, 1.0 / problem.limits.speed_mps
    for step in range(steps):
        share = (step + 0.5) * per_step
        then = people[min(max(int((driven_m + share * length_m) * s_per_m * (1 / STEP_S) - 0.5), 0), len(people) - 1)]
        x, y, met = np.float32(x0 + share * (x1 - x0)), np.float32(y0 + share * (y1 - y0)), np.float32(0.0)
        for n in range(people.shape[2]):
            nearness = np.float32(1.0) - ((then[0, n] - x) ** 2 + (then[1, n] - y) ** 2) * then[2, n]
            met += then[3, n] * nearness * nearness if nearness > np.float32(0.0) else np.float32(0.0)
        # By the distance and not by the time, or loitering until the forecast has faded would always pay.
        risk += float(met) / (1.0 + norm(x - problem.start[0], y - problem.start[1]) * s_per_m * (1 / _RISK_MEMORY_S))
    return length_m * (1.0 + _PERSON_COST * risk / max(steps, 1))


@inner_kernel
def cost_of(problem: Problem, path: Floats) -> float:
    cost, driven_m = 0.0, 0.0
    for n in range(1, len(path)):
        cost += edge_cost(problem, path[n - 1, 0], path[n - 1, 1], path[n, 0], path[n, 1], driven_m)
        driven_m += norm(path[n, 0] - path[n - 1, 0], path[n, 1] - path[n - 1, 1])
    return cost


@kernel
def _grow(problem: Problem, draws: Floats, known: Floats) -> tuple[Floats, float]:
    start, goal = problem.start, problem.goal
    nodes = np.zeros((len(draws) + len(known) + 2, 5))
    parents, near = np.full(len(nodes), -1), np.empty(len(nodes), np.int64)
    nodes[0, X], nodes[0, Y], count = start[0], start[1], 1
    best: Floats = np.empty((0, 2))
    best_cost, pruned_at, tree_cost = np.inf, np.inf, np.inf
    for n in range(1, len(known) - 1):
        if not is_free(problem, nodes[count - 1, X], nodes[count - 1, Y], known[n, 0], known[n, 1]):
            break
        nodes[count, X], nodes[count, Y] = known[n, 0], known[n, 1]
        _attach(problem, nodes, parents, count, count - 1)
        count += 1
    steer_m = _STEER_SHARE * problem.costmap.cell_m * len(problem.costmap.nearest)
    last = count - 1 if is_free(problem, nodes[count - 1, X], nodes[count - 1, Y], goal[0], goal[1]) else -1
    for draw in range(len(draws) + 1):
        if last >= 0 and _cost_to_goal(problem, nodes, last) < tree_cost - 1e-9:
            # Rewiring shifts arrival times, which the tree does not follow, so each path is priced afresh.
            tree_cost, path = _cost_to_goal(problem, nodes, last), _path_through(nodes, parents, last, goal)
            if cost_of(problem, path) < best_cost:
                best, best_cost = path, cost_of(problem, path)
            if best_cost < (1.0 - _PRUNE_GAIN) * pruned_at:
                pruned_at = best_cost
                count, last = _prune(problem, nodes, parents, near, count, last, best_cost)
        if draw == len(draws):
            break
        x, y = _sample(problem, draws[draw], best_cost)
        if _extend(problem, nodes, parents, near, count, x, y, steer_m):
            better = last < 0 or _cost_to_goal(problem, nodes, count) < _cost_to_goal(problem, nodes, last)
            if better and is_free(problem, nodes[count, X], nodes[count, Y], goal[0], goal[1]):
                last = count
            count += 1
    return best, best_cost


@inner_kernel
def _sample(problem: Problem, draw: Floats, best_cost: float) -> tuple[float, float]:
    costmap, start, goal = problem.costmap, problem.start, problem.goal
    size_m = costmap.cell_m * len(costmap.nearest)
    if best_cost == np.inf:
        return (
            (goal[0], goal[1])
            if draw[2] < _GOAL_BIAS
            else (costmap.x0_m + draw[0] * size_m, costmap.y0_m + draw[1] * size_m)
        )
    straight_m = max(norm(goal[0] - start[0], goal[1] - start[1]), 1e-9)
    along = best_cost / 2 * math.sqrt(draw[0]) * math.cos(math.tau * draw[1])
    across = math.sqrt(max(best_cost**2 - straight_m**2, 0.0)) / 2 * math.sqrt(draw[0]) * math.sin(math.tau * draw[1])
    cos, sin = (goal[0] - start[0]) / straight_m, (goal[1] - start[1]) / straight_m
    x, y = (start[0] + goal[0]) / 2 + along * cos - across * sin, (start[1] + goal[1]) / 2 + along * sin + across * cos
    return min(max(x, costmap.x0_m), costmap.x0_m + size_m), min(max(y, costmap.y0_m), costmap.y0_m + size_m)


@inner_kernel
def _extend(
    problem: Problem, nodes: Floats, parents: Ints, near: Ints, new: int, x: float, y: float, steer_m: float
) -> bool:
    """Add a node towards a sample, under its cheapest parent, and rewire its neighbours through it."""
    nearest, nearest_m2 = 0, np.inf
    for n in range(new):
        squared_m2 = (nodes[n, X] - x) ** 2 + (nodes[n, Y] - y) ** 2
        if squared_m2 < nearest_m2:
            nearest, nearest_m2 = n, squared_m2
    share = min(steer_m / math.sqrt(nearest_m2 + 1e-12), 1.0)
    x, y = nodes[nearest, X] + share * (x - nodes[nearest, X]), nodes[nearest, Y] + share * (y - nodes[nearest, Y])
    if nearest_m2 < 1e-6 or not is_free(problem, x, y, nodes[nearest, X], nodes[nearest, Y]):
        return False
    nodes[new, X], nodes[new, Y] = x, y
    _attach(problem, nodes, parents, new, nearest)
    radius_m2, found = 25.0 * steer_m**2 * math.log(new + 1.0) / (new + 1.0) / 4, 0
    for n in range(new):
        if (nodes[n, X] - x) ** 2 + (nodes[n, Y] - y) ** 2 < radius_m2 or n == nearest:
            near[found], found = n, found + 1
            _try_parent(problem, nodes, parents, new, n)
    for _ in range(2):  # An ancestor in plain sight straightens the path far sooner than sampling would.
        if parents[parents[new]] >= 0:
            _try_parent(problem, nodes, parents, new, parents[parents[new]])
    for n in near[:found]:
        if n != 0 and n != parents[new] and _try_parent(problem, nodes, parents, n, new):
            _refresh(nodes, parents, new + 1)
    return True


@inner_kernel
def _try_parent(problem: Problem, nodes: Floats, parents: Ints, child: int, parent: int) -> bool:
    x0, y0, x1, y1 = nodes[parent, X], nodes[parent, Y], nodes[child, X], nodes[child, Y]
    to_beat = nodes[child, COST] - nodes[parent, COST] - 1e-9
    if norm(x1 - x0, y1 - y0) >= to_beat or edge_cost(problem, x0, y0, x1, y1, nodes[parent, LENGTH_M]) >= to_beat:
        return False
    if not is_free(problem, x0, y0, x1, y1):
        return False
    _attach(problem, nodes, parents, child, parent)
    return True


@inner_kernel
def _attach(problem: Problem, nodes: Floats, parents: Ints, child: int, parent: int) -> None:
    x0, y0, x1, y1 = nodes[parent, X], nodes[parent, Y], nodes[child, X], nodes[child, Y]
    parents[child], nodes[child, EDGE_COST] = parent, edge_cost(problem, x0, y0, x1, y1, nodes[parent, LENGTH_M])
    nodes[child, LENGTH_M] = nodes[parent, LENGTH_M] + norm(x1 - x0, y1 - y0)
    nodes[child, COST] = nodes[parent, COST] + nodes[child, EDGE_COST]


@inner_kernel
def _refresh(nodes: Floats, parents: Ints, count: int) -> None:
    """Pass a saving on to descendants. A parent may come after its child, so repeat until nothing changes."""
    changed = True
    while changed:
        changed = False
        for n in range(1, count):
            parent = parents[n]
            if nodes[parent, COST] + nodes[n, EDGE_COST] < nodes[n, COST] - 1e-12:
                nodes[n, COST], changed = nodes[parent, COST] + nodes[n, EDGE_COST], True
                nodes[n, LENGTH_M] = nodes[parent, LENGTH_M] + norm(
                    nodes[n, X] - nodes[parent, X], nodes[n, Y] - nodes[parent, Y]
                )


@inner_kernel
def _prune(
    problem: Problem, nodes: Floats, parents: Ints, renumbered: Ints, count: int, last: int, best_cost: float
) -> tuple[int, int]:
    """Drop the nodes outside the ellipse that lead to none inside it. Returns the new count and number of `last`."""
    start, goal = problem.start, problem.goal
    renumbered[:count] = -1
    for n in range(count):
        least = norm(nodes[n, X] - start[0], nodes[n, Y] - start[1]) + norm(
            nodes[n, X] - goal[0], nodes[n, Y] - goal[1]
        )
        ancestor = n if least <= best_cost or n == last else -1
        while ancestor >= 0 and renumbered[ancestor] < 0:
            renumbered[ancestor], ancestor = 0, parents[ancestor]
    kept = 0
    for n in range(count):
        if renumbered[n] == 0:
            renumbered[n], parents[kept] = kept, parents[n]
            for column in range(nodes.shape[1]):
                nodes[kept, column] = nodes[n, column]
            kept += 1
    for n in range(1, kept):
        parents[n] = renumbered[parents[n]]
    return kept, renumbered[last]


@inner_kernel
def _cost_to_goal(problem: Problem, nodes: Floats, n: int) -> float:
    return nodes[n, COST] + edge_cost(
        problem, nodes[n, X], nodes[n, Y], problem.goal[0], problem.goal[1], nodes[n, LENGTH_M]
    )


@kernel
def _path_through(nodes: Floats, parents: Ints, last: int, goal: Floats) -> Floats:
    points = [(goal[0], goal[1])]
    while last >= 0:
        points.append((nodes[last, X], nodes[last, Y]))
        last = parents[last]
    return np.array(points[::-1])
