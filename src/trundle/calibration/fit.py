"""From trials to a boundary."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from trundle.arrays import Floats
from trundle.calibration.trials import Trial
from trundle.errors import JobFailed
from trundle.localization.ekf import SIGMAS_FOR_99
from trundle.localization.localizability import FEWEST_INLIERS, LEAST_SUPPORT, SURE, Boundary, Weights, features_of

RIGHT_M, WRONG_M = 0.25, 0.5
_RIDGE = 1e-5
_COVERAGE = 0.995


@dataclass(frozen=True)
class Rates:
    right: int
    wrong: int
    false_alarms: float
    missed: float
    missed_when_sure: float


def fit_boundary(groups: list[list[Trial]], fitted_on: str) -> Boundary:
    """Each group, and right and wrong within it, counts the same.

    No weight may be negative: better evidence must never lower the trust, whatever quirk the drives have.
    """
    rows, signs, shares = [], [], []
    for trials in groups:
        for sign, chosen in zip((1.0, -1.0), _split(trials), strict=True):
            rows += [(*features_of(trial.metrics), 1.0) for trial in chosen]
            signs += [sign] * len(chosen)
            shares += [1.0 / (len(chosen) * len(groups)) for _ in chosen]
    if min(signs.count(1.0), signs.count(-1.0)) < 50:
        raise JobFailed("Too few matches succeeded, or failed, to fit on. Check that the poses belong to the bag.")
    signed, weights = np.array(rows) * np.array(signs)[:, None], np.array(shares)

    def loss(values: Floats) -> tuple[float, Floats]:
        margins, penalty = signed @ values, np.append(values[:-1], 0.0)
        return weights @ np.logaddexp(0, -margins) + _RIDGE * penalty @ penalty, 2 * _RIDGE * penalty - signed.T @ (
            weights * expit(-margins)
        )

    count = len(Weights.model_fields)
    *values, bias = minimize(loss, np.zeros(count + 1), jac=True, bounds=[(0, None)] * count + [(None, None)]).x.round(
        3
    )
    features = Weights.model_validate(dict(zip(Weights.model_fields, values, strict=True)))
    per_sigma, per_residual = _fit_bound(groups)
    return Boundary(
        weights=features, bias=bias, bound_per_sigma=per_sigma, bound_per_residual=per_residual, fitted_on=fitted_on
    )


def rates(boundary: Boundary, trials: list[Trial]) -> Rates:
    right, wrong = (np.array([boundary.trust(trial.metrics) for trial in chosen]) for chosen in _split(trials))
    shares = [
        (right < 0.5).sum() / max(len(right), 1),
        *((wrong >= level).sum() / max(len(wrong), 1) for level in (0.5, SURE)),
    ]
    return Rates(len(right), len(wrong), *map(float, shares))


def _split(trials: list[Trial]) -> tuple[list[Trial], list[Trial]]:
    """A match that leaves a direction free is never reported as tracking, so it teaches the boundary nothing."""
    claiming = [t for t in trials if t.metrics.inliers >= FEWEST_INLIERS and t.metrics.support >= LEAST_SUPPORT]
    return [t for t in claiming if t.error_m < RIGHT_M], [t for t in claiming if t.error_m > WRONG_M]


def _fit_bound(groups: list[list[Trial]]) -> tuple[float, float]:
    """The tightest bound that holds in every group."""
    tables = [
        np.array([(t.sigma_m, t.metrics.residual_m, t.error_m) for t in trials if t.ordinary and t.error_m < WRONG_M])
        for trials in groups
    ]
    every, options = np.vstack(tables), []
    for per_sigma in np.arange(SIGMAS_FOR_99, 8.0, 0.25):
        needs = [
            np.sqrt(np.maximum(t[:, 2] ** 2 - (per_sigma * t[:, 0]) ** 2, 0)) / np.maximum(t[:, 1], 1e-3)
            for t in tables
        ]
        per_residual = max(np.quantile(need, _COVERAGE) for need in needs)
        options.append(
            (np.mean(np.hypot(per_sigma * every[:, 0], per_residual * every[:, 1])), per_sigma, per_residual)
        )
    return round(float(min(options)[1]), 2), round(float(min(options)[2]), 2)
