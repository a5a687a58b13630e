import math
from itertools import product

import numpy as np
import pytest
import shapely
from scipy.sparse import lil_array
from scipy.sparse.csgraph import dijkstra

from support.flatland import ROBOT, wall
from trundle import NoPath, shortest_path
from trundle.errors import InputError
from trundle.perception.costmap import costmap_around, footprint_gap_m
from trundle.perception.prediction import STEP_S, STEPS
from trundle.perception.predictor import OBSERVED, constant_velocity, shipped_predictor
from trundle.planning.astar import cheapest_path
from trundle.planning.informed_rrt import Problem, as_threats, plan_informed
from trundle.sim.scene import rectangle
from trundle.training.walkers import moments_in

LIMITS, NOBODY = ROBOT.limits(), np.empty((0, STEPS, 3))


def costs_from_corner(blocked, costs):
    """The plain, slow way."""
    graph, side = lil_array((blocked.size, blocked.size)), len(blocked)
    for (r, c), dr, dc in product(np.argwhere(~blocked), (-1, 0, 1), (-1, 0, 1)):
        if (
            0 <= r + dr < side
            and 0 <= c + dc < side
            and not (blocked[r + dr, c + dc] or blocked[r, c + dc] or blocked[r + dr, c])
        ):
            graph[r * side + c, (r + dr) * side + c + dc] = math.hypot(dr, dc) * costs[r + dr, c + dc]
    return dijkstra(graph.tocsr(), indices=0).reshape(blocked.shape)


@pytest.mark.parametrize("seed", range(4))
def test_astar_is_optimal_with_and_without_costs(seed):
    rng = np.random.default_rng(seed)
    blocked, costs = rng.random((36, 36)) < 0.27, rng.choice([1, 1.1, 4, 60], (36, 36)).astype(np.float32)
    blocked[:3, :3] = False
    plain, weighted = costs_from_corner(blocked, np.ones_like(costs)), costs_from_corner(blocked, costs)
    for goal in map(tuple, np.argwhere(~blocked)[::7]):
        if math.isinf(plain[goal]):
            with pytest.raises(NoPath):
                shortest_path(blocked, (0, 0), goal)
            continue
        cells = shortest_path(blocked, (0, 0), goal)
        assert (tuple(cells[0]), tuple(cells[-1])) == ((0, 0), goal)
        assert np.hypot(*np.diff(cells, axis=0).T).sum() == pytest.approx(plain[goal])
        cells = cheapest_path(np.where(blocked, 0, 255).astype(np.uint8), costs, (0, 0), tuple(map(int, goal)))
        assert np.hypot(*np.diff(cells, axis=0).T) @ costs[tuple(cells[1:].T)] == pytest.approx(
            weighted[goal], rel=0.004
        )


def test_astar_names_bad_cells():
    with pytest.raises(NoPath, match=r"goal .* is blocked"):
        shortest_path([[0, 1]], (0, 0), (0, 1))
    with pytest.raises(InputError, match="outside the grid"):
        shortest_path([[0, 1]], (0, 0), (-1, 0))


def test_the_footprints_gap_agrees_with_exact_geometry():
    rng = np.random.default_rng(0)
    points = rng.uniform(-4, 4, (40, 2))
    field = costmap_around(np.zeros(2), 5.0, 0.05, points, LIMITS)
    for x, y, yaw in rng.uniform(-3.5, 3.5, (1500, 3)):
        exact_m = min(rectangle((x, y, yaw), 0.7, 0.55).distance(shapely.MultiPoint(field.points)), 0.38)
        assert max(footprint_gap_m(field, LIMITS, x, y, math.cos(yaw), math.sin(yaw)), 0) == pytest.approx(
            exact_m, abs=0.03
        )


def problem(posts, people=NOBODY):
    people = as_threats(people, LIMITS.speed_mps)
    return Problem(
        costmap_around(np.zeros(2), 8.0, 0.05, posts, LIMITS), LIMITS, np.array([-4.0, 0]), np.array([4.0, 0]), people
    )


def test_informed_sampling_nears_the_optimum_and_never_gets_worse():
    posts, costs = wall((0, -3), (0, 2)), []
    for samples in (60, 120, 250, 500, 1000, 2000):
        plan = plan_informed(problem(posts), samples, seed=3)
        costs.append(plan.cost)
    assert costs == sorted(costs, reverse=True)
    assert costs[0] > costs[-1] == pytest.approx(2 * math.hypot(4, 2 + 0.35), rel=0.02)
    assert shapely.LineString(plan.path).distance(shapely.MultiPoint(posts)) > 0.275


def test_informed_sampling_avoids_where_people_will_be_not_where_they_are():
    def walker(meets_at_s):
        return np.array([[(0.0, 1.4 * (step * STEP_S - meets_at_s), 0.25) for step in range(STEPS)]])

    leaving, arriving = (plan_informed(problem(np.empty((0, 2)), walker(when_s)), 600, 0) for when_s in (0.0, 4 / 1.5))
    assert np.abs(leaving.path[:, 1]).max() < 0.01
    assert np.abs(arriving.path[:, 1]).max() > 0.8


def test_informed_sampling_says_when_there_is_no_path():
    with pytest.raises(NoPath):
        plan_informed(problem(wall((3, -1), (5, -1), (5, 1), (3, 1), (3, -1))), 400, 0)


def test_the_predictor_turns_with_the_scene_and_grows_less_sure_with_time():
    pasts = np.random.default_rng(0).normal(0.3, 0.05, (5, OBSERVED, 2)).cumsum(axis=1)
    turn = np.array([[0.6, 0.8], [-0.8, 0.6]])
    futures, spreads_m = shipped_predictor().predict(pasts)
    assert shipped_predictor().predict(pasts @ turn + 50)[0] == pytest.approx(futures @ turn + 50, abs=1e-5)
    assert (np.diff(spreads_m) > 0).all()


def test_the_shipped_predictor_beats_constant_velocity_on_people_it_has_not_seen(data):
    moments = list(moments_in(data / "ucy/zara1.csv"))[-250:]
    learnt, plain = (
        np.linalg.norm(np.vstack([predict(m.pasts)[m.complete] - m.futures for m in moments]), axis=2).mean()
        for predict in (lambda pasts: shipped_predictor().predict(pasts)[0], constant_velocity)
    )
    assert learnt < 0.97 * plain


def test_astar_does_not_chase_differences_in_the_last_digits():
    """Chasing them reopens cells without end, and a search then takes a second."""
    costs = (1 + 1e-4 * np.random.default_rng(0).random((120, 120))).astype(np.float32)
    entries = np.full(costs.shape, 255, np.uint8)
    assert (
        cheapest_path(entries, costs, (0, 0), (119, 60))
        == cheapest_path(entries, np.ones_like(costs), (0, 0), (119, 60))
    ).all()
