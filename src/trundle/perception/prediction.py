"""Prediction: where each person will be, and who walks with whom."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from trundle.arrays import Bools, Floats, Ints
from trundle.jit import inner_kernel, kernel
from trundle.perception.conformal import Calibration
from trundle.perception.predictor import OBSERVED, PREDICTED, SAMPLE_S, Predictor

STEP_S = 0.1
STEPS = 61
_HISTORY_S = OBSERVED * SAMPLE_S
_COAST_S = 0.5  # A track that flickers keeps its past, and is expected to walk on meanwhile.
_STANDING_MPS, _STANDING_S = 0.25, 1.0  # Under a shuffle, for longer than a pause in a stride.
_MOST_PEOPLE = 80  # The nearest. Work grows with their number.
_GROUP_M, _GROUP_SLIP_MPS = (0.9, 1.8), 0.3  # Closer, the robot does not fit between them; farther, they are strangers.
_BOND_RADIUS_M = 0.25  # As wide as a person.
_LIKELY_SHARE, _WIDEST_M = 0.6, 1.0  # Of the spread, which holds two in three; any wider, no way would be left.
_STRAYING_MPS = 0.15  # The miss of constant velocity on recorded walkers, for each second ahead.
_FRESH_S = 0.6
"""For this long ahead, the latest velocity says more than the predictor's coarser samples."""

_AHEAD_S = STEP_S * np.arange(STEPS)
# Interpolates the present and the predictor's samples to every step, and goes straight on after the last.
_KNOTS = np.minimum(_AHEAD_S // SAMPLE_S, PREDICTED - 1).astype(int)
_SHARES = _AHEAD_S / SAMPLE_S - _KNOTS
_RESAMPLE = (
    np.eye(PREDICTED + 1)[_KNOTS] * (1 - _SHARES[:, None]) + np.eye(PREDICTED + 1)[_KNOTS + 1] * _SHARES[:, None]
)
_STRAIGHT, _LEARNT = np.column_stack([np.ones(STEPS), _AHEAD_S]), np.minimum(_AHEAD_S / (2 * _FRESH_S), 1.0)[:, None]
_BLENDED = np.hstack([(1 - _LEARNT) * _STRAIGHT, _LEARNT * _RESAMPLE])


@dataclass(frozen=True, eq=False)
class Forecast:
    states: Floats
    """(M, 4): x, y and velocity now."""
    radii_m: Floats
    paths: Floats
    """(M, STEPS, 2): positions every STEP_S from now."""
    spreads_m: Floats
    """(M, STEPS): the true position is this near to each of those, `conformal.COVERAGE` of the time."""
    standing: Bools
    bonds: Floats
    """(K, STEPS, 2): the midpoints between people who are together, where the robot should not pass."""

    @property
    def discs(self) -> Floats:
        """(N, STEPS, 3): x, y and radius of where whoever moves is likely to be, and of the bonds."""
        radii_m = self.radii_m[:, None] + np.minimum(_LIKELY_SHARE * self.spreads_m, _WIDEST_M)
        radii_m = np.vstack([radii_m[~self.standing], np.full((len(self.bonds), STEPS), _BOND_RADIUS_M)])
        return np.dstack([np.concatenate([self.paths[~self.standing], self.bonds]), radii_m])

    def slower_than(self, speed_mps: float) -> "Forecast":
        kept = np.hypot(*self.states[:, 2:].T) < speed_mps
        states, radii_m, paths = self.states[kept], self.radii_m[kept], self.paths[kept]
        return Forecast(states, radii_m, paths, self.spreads_m[kept], self.standing[kept], self.bonds)


class Forecaster:
    def __init__(self, predictor: Predictor | None) -> None:
        """With no predictor, everyone is taken to keep their velocity."""
        self._predictor = predictor
        self._samples: Floats = np.empty((0, 7))
        """Rows of id, time, place, velocity and radius, in that order."""
        self._calibration = Calibration(_AHEAD_S)

    def update(self, t: float, people: Floats, robot_xy: tuple[float, float]) -> Forecast:
        """`people` is (M, 6): id, place, velocity and radius."""
        nearest = people[np.argsort(np.hypot(*(people[:, 1:3] - robot_xy).T))[:_MOST_PEOPLE]]
        old = self._samples.compress((self._samples[:, 1] >= t - _HISTORY_S) & (self._samples[:, 1] < t), axis=0)
        samples = np.vstack([old, np.column_stack([nearest[:, 0], np.full(len(nearest), t), nearest[:, 1:]])])
        self._samples, firsts, lasts, pasts = _tracks(samples.take(samples[:, 0].argsort(kind="stable"), 0), float(t))
        self._calibration.learn(t, dict(zip(people[:, 0].tolist(), people[:, 1:3], strict=True)))
        count, latest = len(lasts), self._samples[lasts]
        ages_s = dict(zip(latest[:, 0].tolist(), (latest[:, 1] - self._samples[firsts, 1]).tolist(), strict=True))
        states, radii_m = np.column_stack([pasts[:, -1], latest[:, 4:6]]), latest[:, 6].copy()
        known = np.array(list(ages_s.values())) >= _STANDING_S
        drift_mps = (pasts[:, -1] - pasts[:, -3]) / (2 * SAMPLE_S)
        standing = known & (np.maximum(np.hypot(*states[:, 2:].T), np.hypot(*drift_mps.T)) < _STANDING_MPS)
        paths = _STRAIGHT @ states.reshape(-1, 2, 2)
        misses_m = np.tile(_STRAYING_MPS * _AHEAD_S, (count, 1))
        if self._predictor is not None and count:
            futures, misses_m = self._predictor.predict(pasts)
            paths = _BLENDED @ np.concatenate([states.reshape(-1, 2, 2), pasts[:, -1:], futures], axis=1)
            misses_m = np.column_stack([np.zeros(count), misses_m]) @ _RESAMPLE.T
        spreads_m = self._calibration.spreads_m(t, ages_s, paths, misses_m)
        return Forecast(states, radii_m, paths, spreads_m, standing, _bonds(paths[known], drift_mps[known]))


@kernel
def _tracks(samples: Floats, t: float) -> tuple[Floats, Ints, Ints, Floats]:
    """The samples without the tracks that have lapsed; and each track's first and last row, and its past."""
    firsts, lasts = np.empty(len(samples), np.int64), np.empty(len(samples), np.int64)
    first, kept, count = 0, 0, 0
    for last in range(len(samples)):
        if last + 1 == len(samples) or samples[last + 1, 0] != samples[last, 0]:
            if t - samples[last, 1] <= _COAST_S:
                firsts[count], lasts[count], count = kept, kept + last - first, count + 1
                for n in range(first, last + 1):
                    for column in range(samples.shape[1]):
                        samples[kept, column] = samples[n, column]
                    kept += 1
            first = last + 1
    pasts = np.empty((count, OBSERVED, 2))
    for k in range(count):
        _fill_past(pasts[k], samples[firsts[k] : lasts[k] + 1], t)
    return samples[:kept], firsts[:count], lasts[:count], pasts


@inner_kernel
def _fill_past(past: Floats, samples: Floats, t: float) -> None:
    """As the predictor takes it. Before and after its samples, a track goes on at its velocity."""
    at = 0
    for k in range(OBSERVED):
        wanted_s = t + SAMPLE_S * (k + 1 - OBSERVED)
        while at + 1 < len(samples) and samples[at + 1, 1] <= wanted_s:
            at += 1
        for axis in range(2):
            rate_mps = samples[-1, 4 + axis]
            if wanted_s > samples[at, 1] and at + 1 < len(samples):
                rate_mps = (samples[at + 1, 2 + axis] - samples[at, 2 + axis]) / (samples[at + 1, 1] - samples[at, 1])
            past[k, axis] = samples[at, 2 + axis] + rate_mps * (wanted_s - samples[at, 1])


def _bonds(paths: Floats, velocities_mps: Floats) -> Floats:
    apart_m, together = cdist(paths[:, 0], paths[:, 0]), cdist(velocities_mps, velocities_mps) < _GROUP_SLIP_MPS
    first, second = np.nonzero(np.triu(together & (apart_m > _GROUP_M[0]) & (apart_m < _GROUP_M[1])))
    return (paths[first] + paths[second]) / 2
