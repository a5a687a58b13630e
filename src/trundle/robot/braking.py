"""Measures how hard the base really speeds up and brakes, as on wet leaves or with a heavy load."""

import math

import numpy as np

from trundle.arrays import Floats

SHARES = (1.0, 0.85, 0.7, 0.6, 0.5, 0.4, 0.3)
"""Of the stated acceleration: the candidates."""
_TELLING_MPS = 0.03  # Less of a difference between the candidates is lost in odometry's noise.
_MEMORY_SAMPLES, _MEMORY_S = 15.0, 300.0  # A stop or two. A base that is never asked for more is trusted again in time.
_CONVINCING_MPS = 0.15


class BrakingGauge:
    """Speeding up and slowing down are scored apart, and the worse counts: poor grip shows in either."""

    def __init__(self) -> None:
        self._misfits_mps = np.zeros((2, len(SHARES)))
        self.share = 1.0

    def score(self, before_mps: float, now_mps: float, expected_mps: Floats) -> None:
        """`expected_mps` is the speed that each candidate would have reached under the same commands."""
        if np.ptp(expected_mps) > _TELLING_MPS:
            own = self._misfits_mps[int(abs(expected_mps[0]) < abs(before_mps))]
            own[:] = own * (1.0 - 1.0 / _MEMORY_SAMPLES) + np.abs(expected_mps - now_mps)

    def age(self, elapsed_s: float) -> None:
        """Once a cycle. The stated braking is believed until another fits clearly better."""
        self._misfits_mps *= math.exp(-elapsed_s / _MEMORY_S)
        doubted = self._misfits_mps[:, 0] > self._misfits_mps.min(axis=1) + _CONVINCING_MPS
        self.share = SHARES[int((self._misfits_mps.argmin(axis=1) * doubted).max())]
