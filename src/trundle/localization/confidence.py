"""How much trust a match needs, given the matches before it.

A match that simply continues a good run is nearly always right, even in a poorly mapped place. One that follows a
fall in fit or a leap away from odometry, as a kidnap gives, has to prove itself.
"""

import math

import numpy as np

from trundle.arrays import Floats
from trundle.localization.estimate import Metrics
from trundle.localization.localizability import LEAST_SUPPORT, SURE

_CONTINUING_TRUST = 0.03
_STEADY_DROP, _SUDDEN_DROP = 0.12, 0.22
_CERTAIN = 0.98
_STEADY_GAP_M, _SUDDEN_GAP_M = 0.1, 0.25
_STEADY_SIGMA_M, _LOOSE_SIGMA_M = 0.5, 1.0
_PROVING_DISTANCE_M = 12.0
"""A wrong place may look right from one spot, but not from all along such a stretch."""
_ADAPTATION = 0.4


class Confidence:
    def __init__(self) -> None:
        self.proven = False
        """False while believed matches are not yet to be reported as tracking."""
        self._usual: Floats = np.zeros(2)
        self._needed = SURE
        self._proving_from: Floats | None = None

    def start(self, metrics: Metrics, verified: bool) -> None:
        """A pose that no search has checked against rivals needs a near-certain match."""
        self.proven = verified or metrics.trust >= _CERTAIN
        self._usual, self._needed, self._proving_from = _fits(metrics), SURE if self.proven else _CERTAIN, None

    def doubt(self) -> None:
        self.proven, self._proving_from = False, None

    def believes(self, metrics: Metrics, position_m: Floats, prior_sigma_m: float) -> bool:
        """Whether to follow this match."""
        drop = float((self._usual - _fits(metrics)).max())
        steady = drop < _STEADY_DROP and prior_sigma_m < _STEADY_SIGMA_M and metrics.odometry_gap_m < _STEADY_GAP_M
        if metrics.trust < (_CONTINUING_TRUST if steady and self.proven else 0.5):
            return False
        if (
            metrics.points > 0
            and metrics.support < LEAST_SUPPORT
            and metrics.odometry_gap_m < _STEADY_GAP_M
            and self.proven
        ):
            return True  # Its few points say little. The next scan that has more is held to the fit before.
        sudden = drop > _SUDDEN_DROP or metrics.odometry_gap_m > _SUDDEN_GAP_M
        if sudden or drop > _STEADY_DROP or prior_sigma_m > _LOOSE_SIGMA_M:
            self.doubt()
            self._needed = _CERTAIN if sudden else self._needed
        if not self.proven:
            self._proving_from = position_m if self._proving_from is None else self._proving_from
            self.proven = (
                metrics.trust >= self._needed or math.dist(position_m, self._proving_from) > _PROVING_DISTANCE_M
            )
        self._needed = SURE if self.proven else self._needed
        self._usual += _ADAPTATION * (_fits(metrics) - self._usual)
        return True


def _fits(metrics: Metrics) -> Floats:
    return np.array([metrics.upright_fit, metrics.worst_fit])
