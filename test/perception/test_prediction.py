import numpy as np
import pytest

from trundle.perception.conformal import COVERAGE
from trundle.perception.prediction import STEP_S, Forecaster
from trundle.perception.predictor import shipped_predictor


def walks(straying_mps, steps=600):
    """(steps, M, 4) places and velocities of people far apart, whose velocities wander by so much in a second."""
    rng, count = np.random.default_rng(0), len(straying_mps)
    states, wander = np.zeros((steps, count, 4)), np.zeros((count, 2))
    states[0, :, 1] = 20.0 * np.arange(count)
    for step in range(1, steps):
        wander += rng.normal(0, STEP_S**0.5, (count, 2)) * np.array(straying_mps)[:, None] - wander * STEP_S / 2
        states[step, :, 2:] = wander + np.array([1.2, 0.0])
        states[step, :, :2] = states[step - 1, :, :2] + STEP_S * states[step, :, 2:]
    return states


def forecasts(states):
    forecaster, ids = Forecaster(shipped_predictor()), np.arange(states.shape[1])
    return [
        forecaster.update(step * STEP_S, np.column_stack([ids, now, np.full(len(ids), 0.25)]), (0.0, 0.0))
        for step, now in enumerate(states)
    ]


@pytest.mark.parametrize(
    ("straying_mps", "noise_m"), [(0.08, 0.0), (0.5, 0.0), (0.15, 0.06)], ids=["smooth", "erratic", "noisy"]
)
@pytest.mark.parametrize("ahead", [5, 10, 20])
def test_once_settled_the_spread_holds_the_stated_share_of_true_places(straying_mps, noise_m, ahead):
    states = walks([straying_mps] * 8)
    states += np.random.default_rng(1).normal(0, noise_m, states.shape) * (1, 1, 3, 3)
    inside = [
        np.hypot(*(forecast.paths[:, ahead] - later[:, :2]).T) <= forecast.spreads_m[:, ahead]
        for forecast, later in zip(forecasts(states)[200:], states[200 + ahead :], strict=False)
    ]
    assert np.mean(inside) == pytest.approx(COVERAGE, abs=0.04)


def test_someone_erratic_gets_a_wider_spread_than_the_steady_people_around():
    spreads_m = np.mean([each.spreads_m[:, 10] for each in forecasts(walks([0.5] + [0.1] * 7, 100))[40:]], axis=0)
    assert spreads_m[0] > 2 * spreads_m[1:].max()


def test_a_clock_that_jumps_back_or_stands_does_not_upset_the_spread():
    forecaster = Forecaster(shipped_predictor())
    for t in [*np.arange(50.0, 53.0, 0.1), *np.arange(0.0, 3.0, 0.1), 3.0, 3.0, 3.0]:
        forecast = forecaster.update(t, np.array([[1, t, 0, 1, 0, 0.25]]), (0.0, 0.0))
    assert 0.05 < forecast.spreads_m[0, 10] < 0.4


def test_the_discs_for_the_planners_keep_each_tracks_own_radius_and_grow_with_its_spread():
    forecast = Forecaster(None).update(0.0, np.array([[1, 0, 0, 1, 0, 0.15], [2, 5, 0, 1, 0, 0.9]]), (0.0, 0.0))
    assert forecast.discs[:, 0] == pytest.approx(np.array([[0, 0, 0.15], [5, 0, 0.9]]), abs=0.03)
    assert (forecast.discs[:, 20, 2] > forecast.radii_m + 0.2).all()
