"""Prediction: where each person will be, and who walks with whom."""

from collections import deque
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from trundle.arrays import Bools, Floats
from trundle.perception.predictor import OBSERVED, PREDICTED, SAMPLE_S, Predictor

STEP_S = 0.1
STEPS = 61
_HISTORY_S = OBSERVED * SAMPLE_S
_COAST_S = 0.5  # A track that flickers keeps its past, and is expected to walk on meanwhile.
_STANDING_MPS, _STANDING_S = 0.25, 1.0  # Under a shuffle, for longer than a pause in a stride.
_MOST_PEOPLE = 80  # The nearest. Work grows with their number.
_GROUP_M, _GROUP_SLIP_MPS = (0.9, 1.8), 0.3  # Closer, the robot does not fit between them; farther, they are strangers.
_BOND_RADIUS_M = 0.25
_STRAYING_MPS = 0.15  # The miss of constant velocity on recorded walkers, for each second ahead.
_FRESH_S = 0.6
"""For this long ahead, the latest velocity says more than the predictor's coarser samples."""

_History: TypeAlias = deque[tuple[float, ...]]
_AHEAD_S = STEP_S * np.arange(STEPS)
# Interpolates the present and the predictor's samples to every step, and goes straight on after the last.
_KNOTS = np.minimum(_AHEAD_S // SAMPLE_S, PREDICTED - 1).astype(int)
_SHARES = _AHEAD_S / SAMPLE_S - _KNOTS
_RESAMPLE = (
    np.eye(PREDICTED + 1)[_KNOTS] * (1 - _SHARES[:, None]) + np.eye(PREDICTED + 1)[_KNOTS + 1] * _SHARES[:, None]
)


@dataclass(frozen=True, eq=False)
class Forecast:
    states: Floats
    """(M, 4): x, y and velocity now."""
    radii_m: Floats
    paths: Floats
    """(M, STEPS, 2): positions every STEP_S from now."""
    spreads_m: Floats
    """(M, STEPS): how far each of those is likely to miss."""
    standing: Bools
    bonds: Floats
    """(K, STEPS, 2): the midpoints between people who are together, where the robot should not pass."""

    @property
    def discs(self) -> Floats:
        """(N, STEPS, 3): x, y and radius of whoever moves, and of the bonds, which are as wide as a person."""
        paths = np.concatenate([self.paths[~self.standing], self.bonds])
        radii_m = np.append(self.radii_m[~self.standing], np.full(len(self.bonds), _BOND_RADIUS_M))
        return np.dstack([paths, np.repeat(radii_m[:, None], STEPS, axis=1)])


class Forecaster:
    def __init__(self, predictor: Predictor | None) -> None:
        """With no predictor, everyone is taken to keep their velocity."""
        self._predictor = predictor
        self._tracks: dict[float, _History] = {}

    def update(self, t: float, people: Floats, robot_xy: tuple[float, float]) -> Forecast:
        """`people` is (M, 6): id, place, velocity and radius."""
        for identity, *state in people[np.argsort(np.hypot(*(people[:, 1:3] - robot_xy).T))[:_MOST_PEOPLE]].tolist():
            track = self._tracks.setdefault(identity, deque())
            while track and track[-1][0] >= t:
                track.pop()
            track.append((t, *state))
            while track[0][0] < t - _HISTORY_S:
                track.popleft()
        self._tracks = {key: track for key, track in self._tracks.items() if 0 <= t - track[-1][0] <= _COAST_S}
        count = len(self._tracks)
        states, pasts, known = np.zeros((count, 4)), np.zeros((count, OBSERVED, 2)), np.zeros(count, bool)
        for row, track in enumerate(self._tracks.values()):
            states[row], pasts[row] = _state_and_past(np.array(track), t)
            known[row] = track[-1][0] - track[0][0] >= _STANDING_S
        radii_m = np.array([track[-1][5] for track in self._tracks.values()])
        drift_mps = (pasts[:, -1] - pasts[:, -3]) / (2 * SAMPLE_S)
        standing = known & (np.maximum(np.hypot(*states[:, 2:].T), np.hypot(*drift_mps.T)) < _STANDING_MPS)
        paths = states[:, None, :2] + states[:, None, 2:] * _AHEAD_S[:, None]
        spreads_m = np.tile(_STRAYING_MPS * _AHEAD_S, (count, 1))
        if self._predictor is not None and count:
            futures, misses_m = self._predictor.predict(pasts)
            learnt = np.minimum(_AHEAD_S / (2 * _FRESH_S), 1.0)[:, None]
            paths += learnt * (_RESAMPLE @ np.concatenate([pasts[:, -1:], futures], axis=1) - paths)
            spreads_m = np.column_stack([np.zeros(count), misses_m]) @ _RESAMPLE.T
        return Forecast(states, radii_m, paths, spreads_m, standing, _bonds(paths[known], drift_mps[known]))


def _state_and_past(samples: Floats, t: float) -> tuple[Floats, Floats]:
    """Before and after its samples, a track goes on at its velocity."""
    times_s, last = samples[:, 0], samples[-1]
    velocity = last[3:5]
    wanted_s = t + SAMPLE_S * np.arange(1 - OBSERVED, 1)
    past = np.column_stack([np.interp(wanted_s, times_s, samples[:, axis]) for axis in (1, 2)])
    past += (wanted_s - np.minimum(np.maximum(wanted_s, times_s[0]), last[0]))[:, None] * velocity
    return np.concatenate([past[-1], velocity]), past


def _bonds(paths: Floats, velocities_mps: Floats) -> Floats:
    apart_m = np.linalg.norm(paths[:, None, 0] - paths[:, 0], axis=2)
    together = np.linalg.norm(velocities_mps[:, None] - velocities_mps, axis=2) < _GROUP_SLIP_MPS
    first, second = np.nonzero(np.triu(together & (apart_m > _GROUP_M[0]) & (apart_m < _GROUP_M[1])))
    return (paths[first] + paths[second]) / 2
