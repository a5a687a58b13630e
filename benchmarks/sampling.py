"""Informed RRT* beside OMPL's InformedRRTstar: the time to come within 2 % of the optimum, among random discs.

Both keep a point 0.3 m from the discs, checked every 4 cm, and OMPL asks Python whether a state is free, as
its bindings require. Trundle's time includes building its clearance grid. The optimum is from a visibility graph.
"""

import math
from time import perf_counter

import numpy as np
import shapely
from ompl import base, geometric, util
from scipy.sparse.csgraph import dijkstra

from benchmarks.common import table
from trundle import NoPath, Robot
from trundle.perception.costmap import costmap_around
from trundle.planning.informed_rrt import Problem, as_threats, plan_informed

NOBODY = as_threats(np.empty((0, 61, 3)), 1.0)
HALF_M, START, GOAL = 8.0, np.array([-7.0, -6.0]), np.array([7.0, 6.0])
STEP_M, LIMIT_S = 0.04, 20.0
LIMITS = Robot(0.001, 0.001, 1, 1, 1, 1, margin=0.3).limits()


def world(seed, count):
    rng = np.random.default_rng(seed)
    discs = np.column_stack([rng.uniform(-6.5, 6.5, (count, 2)), rng.uniform(0.5, 1.3, count)])
    discs = discs[np.minimum(*(np.hypot(*(discs[:, :2] - end).T) for end in (START, GOAL))) > discs[:, 2] + 0.3]
    return discs, shapely.union_all([shapely.Point(x, y).buffer(r, quad_segs=10) for x, y, r in discs])


def optimum_m(solid):
    corners = np.vstack([START, GOAL, shapely.get_coordinates(solid)])
    first, second = np.triu_indices(len(corners), 1)
    core, lengths = solid.buffer(-1e-6), np.zeros((len(corners),) * 2)
    shapely.prepare(core)
    free = ~shapely.intersects(core, shapely.linestrings(np.stack([corners[first], corners[second]], axis=1)))
    lengths[first[free], second[free]] = np.hypot(*(corners[first] - corners[second]).T)[free]
    return dijkstra(lengths, False, 0)[1]


def trundle_s(discs, solid, wanted_m, seed):
    """The time of the smallest budget that does it, of those that grow by half."""
    bare = shapely.union_all([shapely.Point(x, y).buffer(r - LIMITS.margin_m) for x, y, r in discs])
    outline = shapely.get_coordinates(shapely.segmentize(bare.boundary, 0.03))
    for samples in (round(40 * 1.5**k) for k in range(17)):
        began = perf_counter()
        field = costmap_around(np.zeros(2), HALF_M, 0.05, outline, LIMITS)
        try:
            plan = plan_informed(Problem(field, LIMITS, START, GOAL, NOBODY), samples, seed)
        except NoPath:
            continue
        elapsed_s = perf_counter() - began
        if plan.cost <= wanted_m:
            assert not solid.buffer(-STEP_M / 2).intersects(shapely.LineString(plan.path)), "the path cuts an obstacle"
            return elapsed_s
    return LIMIT_S


def ompl_s(discs, wanted_m):
    space, bounds, circles = base.RealVectorStateSpace(2), base.RealVectorBounds(2), discs.tolist()
    bounds.setLow(-HALF_M)
    bounds.setHigh(HALF_M)
    space.setBounds(bounds)
    setup = geometric.SimpleSetup(space)
    information = setup.getSpaceInformation()

    def is_free(state):
        point = state[0], state[1]
        return all(math.dist(point, circle[:2]) > circle[2] for circle in circles)

    setup.setStateValidityChecker(is_free)
    information.setStateValidityCheckingResolution(STEP_M / (2 * math.sqrt(2) * HALF_M))
    ends = [information.allocState() for _ in range(2)]
    for state, xy in zip(ends, (START, GOAL), strict=True):
        state[0], state[1] = xy
    setup.setStartAndGoalStates(*ends)
    objective = base.PathLengthOptimizationObjective(information)
    objective.setCostThreshold(base.Cost(wanted_m))
    setup.setOptimizationObjective(objective)
    setup.setPlanner(geometric.InformedRRTstar(information))
    began = perf_counter()
    setup.solve(LIMIT_S)
    return perf_counter() - began


def main():
    util.setLogLevel(util.LogLevel.LOG_ERROR)
    rows = []
    trundle_s(*world(0, 5), math.inf, 0)
    for count in (12, 28):
        times_s = []
        for seed in range(15):
            discs, solid = world(seed, count)
            wanted_m = 1.02 * optimum_m(solid)
            times_s.append((trundle_s(discs, solid, wanted_m, seed), ompl_s(discs, wanted_m)))
        ours_s, theirs_s = np.median(times_s, axis=0)
        solved = (np.array(times_s) < LIMIT_S).sum(axis=0)
        rows.append(
            [
                count,
                f"{solved[0]} and {solved[1]} of 15",
                f"{ours_s * 1e3:.1f}",
                f"{theirs_s * 1e3:.0f}",
                f"{theirs_s / ours_s:.0f}",
            ]
        )
    table(["Discs", "Solved by Trundle and OMPL", "Trundle, median ms", "OMPL", "Times Trundle's"], rows)
