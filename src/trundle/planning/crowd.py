"""People as the planners need them: how fast each is going, and where each will be."""

from collections import deque
from dataclasses import dataclass

import numpy as np

from trundle.arrays import Bools, Floats

STEP_S = 0.1
STEPS = 61
_HISTORY_S, _VELOCITY_WINDOW_S = 3.0, 0.45
_UNSEEN_S = 0.5
_FASTEST_MPS = 8.0
_STANDING_MPS, _STANDING_S = 0.25, 1.0
_BODY_M = 0.45


@dataclass(frozen=True, eq=False)
class Forecast:
    states: Floats
    """(M, 4): x, y and velocity now."""
    paths: Floats
    """(M, STEPS, 2): positions every STEP_S from now."""
    standing: Bools

    def on_walkers(self, hits: Floats) -> Bools:
        """Which hits are on people who are moving."""
        walkers = self.states[~self.standing, :2]
        return (((hits[:, None] - walkers) ** 2).sum(axis=2) < _BODY_M**2).any(axis=1)


class Crowd:
    def __init__(self) -> None:
        self._tracks: dict[float, deque[tuple[float, float, float]]] = {}

    def update(self, t: float, people: Floats) -> Forecast:
        """`people` is (M, 3): id, x, y. Someone who is not reported is expected to walk on for a moment."""
        for identity, x, y in people.tolist():
            track = self._tracks.setdefault(identity, deque())
            if track and np.hypot(x - track[-1][1], y - track[-1][2]) > 0.5 + _FASTEST_MPS * (t - track[-1][0]):
                track.clear()  # The id has passed to someone else.
            if track and track[-1][0] >= t:
                track.pop()
            track.append((t, x, y))
            while track[0][0] < t - _HISTORY_S:
                track.popleft()
        self._tracks = {key: track for key, track in self._tracks.items() if 0 <= t - track[-1][0] <= _UNSEEN_S}
        states, standing = np.zeros((len(self._tracks), 4)), np.zeros(len(self._tracks), bool)
        for row, track in enumerate(self._tracks.values()):
            last_s, x, y = track[-1]
            vx, vy = _velocity(track, _VELOCITY_WINDOW_S)
            states[row] = x + vx * (t - last_s), y + vy * (t - last_s), vx, vy
            if last_s - track[0][0] >= _STANDING_S:
                standing[row] = max(np.hypot(vx, vy), np.hypot(*_velocity(track, _STANDING_S))) < _STANDING_MPS
        paths = states[:, None, :2] + states[:, None, 2:] * (STEP_S * np.arange(STEPS))[:, None]
        return Forecast(states, paths, standing)


def _velocity(track: deque[tuple[float, float, float]], window_s: float) -> tuple[float, float]:
    last = first = track[-1]
    for sample in reversed(track):
        if first is not last and sample[0] < last[0] - window_s:
            break
        first = sample
    elapsed_s = last[0] - first[0]
    return ((last[1] - first[1]) / elapsed_s, (last[2] - first[2]) / elapsed_s) if elapsed_s else (0.0, 0.0)
