import math

import numpy as np
import pytest

from trundle.localization.relocalization import branch_and_bound
from trundle.localization.relocalization.features import likeness
from trundle.localization.relocalization.score_grid import (
    FULL_SCORE,
    SCORE,
    YAWS,
    correlate,
    score_grid,
    turned_offsets,
)
from trundle.maps.places import describe


def problem(seed):
    rng = np.random.default_rng(seed)
    plans = {
        (i, j): rng.choice([0, 1, 3, 5], (32, 32), p=[0.3, 0.62, 0.04, 0.04]).astype(np.uint8)
        for i in range(-2, 3)
        for j in range(-2, 3)
    }
    return score_grid(plans.get, (0, 0), (0, 0), np.zeros(3), None), turned_offsets(rng.uniform(-40, 40, (25, 2)))


def every_score(grid, offsets):
    """The plain, slow way."""
    cells = np.argwhere(grid.allowed)
    scores = [grid.scores[cells[:, :1] + turned[:, 0], cells[:, 1:] + turned[:, 1]].sum(axis=1) for turned in offsets]
    return cells + grid.corner, np.array(scores) / (FULL_SCORE * offsets.shape[1])


@pytest.mark.parametrize("seed", range(4))
def test_branch_and_bound_finds_exactly_what_exhaustive_search_does(seed):
    grid, offsets = problem(seed)
    cells, scores = every_score(grid, offsets)
    expected = {(*cells[cell], yaw): scores[yaw, cell] for yaw, cell in np.argwhere(scores > 0.8501 * scores.max())}
    found, lookups = branch_and_bound.search(grid, offsets, 0.0, 0.8501)
    assert {tuple(row[:3].astype(int)): row[SCORE] for row in found} == pytest.approx(expected)
    assert len(expected) > 1
    assert lookups < scores.size * offsets.shape[1]


def test_the_grid_match_gives_each_cells_best_score():
    grid, offsets = problem(9)
    found = correlate(grid, offsets, grid.corner, grid.corner + grid.scores.shape, np.arange(YAWS))
    assert found[:, SCORE] == pytest.approx(every_score(grid, offsets)[1].max(axis=0))


def test_descriptors_recognize_a_turned_half_view():
    places = np.random.default_rng(0).uniform(-40, 40, (30, 120, 2))
    turned = places[17] @ np.array([[math.cos(2.0), -math.sin(2.0)], [math.sin(2.0), math.cos(2.0)]])
    scores, turns = likeness(turned[turned[:, 0] > 0], np.array([describe(place) for place in places]))
    assert np.argmax(scores) == 17
    assert turns[17] * math.tau == pytest.approx(2.0, abs=0.1)
