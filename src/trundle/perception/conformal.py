"""Calibrates the spread of forecasts on their own recent misses, by adaptive conformal inference.

A miss is measured against the predictor's usual one. Each track keeps a running mean of its own, which tells the
erratic from the steady. The scene keeps a factor for each horizon, which grows with every position that fell outside
its spread and shrinks with every one inside, until COVERAGE of them are inside, whatever the misses' distribution.
"""

import math
from collections import deque
from dataclasses import dataclass

import numpy as np

from trundle.arrays import Floats

COVERAGE = 0.9
"""The share of true positions that lie within a forecast's spread."""
_HORIZONS_S = (0.3, 0.6, 1.2, 2.0)  # A miss any farther ahead is known too late to say much about the present.
_FIRST_FACTOR = 2.0  # From the mean miss to that share of them, on recorded walkers.
_FACTORS, _HABITS = (0.3, 30.0), (0.5, 3.0)  # However steady someone has been, they can still turn.
_GAIN, _MOST_VOICES = 0.3, 10  # For each verdict; more tracks make the factor surer, and no quicker.
_HABIT_S = 1.5  # A few strides.
_SETTLED_S = 0.3  # A younger track has no velocity to speak of, and its misses say nothing about later ones.
_LEAST_MISS_M = 0.02  # No track is better than that, though the recordings are.


@dataclass(frozen=True, eq=False)
class _Issued:
    t: float
    rows: dict[float, int]
    paths: Floats
    usual_m: Floats
    habits: Floats


class Calibration:
    def __init__(self, ahead_s: Floats) -> None:
        """Forecasts have a position for each of those times."""
        self._ahead_s, self._factors = ahead_s, np.full(len(_HORIZONS_S), _FIRST_FACTOR)
        self._habits: dict[float, float] = {}
        self._issued: deque[_Issued] = deque()

    def learn(self, t: float, places: dict[float, Floats]) -> None:
        """From where tracks are seen now, by their ids."""
        while self._issued and self._issued[-1].t >= t:
            self._issued.pop()
        while self._issued and self._issued[0].t < t - 1.2 * _HORIZONS_S[-1]:
            self._issued.popleft()
        for horizon, horizon_s in enumerate(_HORIZONS_S if self._issued else ()):
            then = min(self._issued, key=lambda each: abs(t - each.t - horizon_s))
            ids = [identity for identity in places if identity in then.rows]
            if not ids or abs(t - then.t - horizon_s) > horizon_s / 3:
                continue
            rows, step = [then.rows[identity] for identity in ids], np.abs(self._ahead_s - (t - then.t)).argmin()
            misses_m = np.hypot(*(then.paths[rows, step] - [places[identity] for identity in ids]).T)
            # Against today's factor: judged by the one of their own time, verdicts come late and make it swing.
            shares = misses_m / (then.usual_m[rows, step] * self._factors[horizon])
            elapsed_s = min(t - self._issued[-1].t, _HORIZONS_S[0])
            excess = np.mean(shares > then.habits[rows]) - (1.0 - COVERAGE)
            verdicts = min(len(ids), _MOST_VOICES) * elapsed_s / horizon_s  # Forecasts that overlap miss together.
            factor = self._factors[horizon] * math.exp(_GAIN * verdicts * excess)
            self._factors[horizon] = min(max(factor, _FACTORS[0]), _FACTORS[1])
            if horizon == 0:
                for identity, own in zip(ids, np.clip(_FIRST_FACTOR * shares, *_HABITS).tolist(), strict=True):
                    habit = self._habits.get(identity, 1.0)
                    self._habits[identity] = habit + (own - habit) * elapsed_s / _HABIT_S

    def spreads_m(self, t: float, ages_s: dict[float, float], paths: Floats, usual_misses_m: Floats) -> Floats:
        """For a forecast made now, which is kept to be judged later. `ages_s` names its tracks, in order."""
        self._habits = {identity: self._habits.get(identity, 1.0) for identity in ages_s}
        habits = np.array(list(self._habits.values()))
        usual_m = np.maximum(usual_misses_m, _LEAST_MISS_M)
        rows = {identity: row for row, (identity, age_s) in enumerate(ages_s.items()) if age_s >= _SETTLED_S}
        self._issued.append(_Issued(t, rows, paths, usual_m, habits))
        return usual_m * habits[:, None] * np.exp(np.interp(self._ahead_s, _HORIZONS_S, np.log(self._factors)))
