"""Tracks from someone else's detector, which gives places and perhaps ids, but no velocities."""

from collections import deque
from dataclasses import dataclass
from itertools import count

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from trundle.arrays import Floats
from trundle.perception.track import OUTSIDE_IDS, Track

_MOST = 80  # The nearest. Work grows with their number, and the rest are far off in any crowd that can be driven in.
_VELOCITY_WINDOW_S = 0.25  # Long enough to even out a detector's jitter, and short enough to show a turn.
_COAST_S = 0.5  # Someone who is not reported is expected to walk on for a moment.
_JITTER_M = 0.5  # A detector's box may jump by a body's width.
_FASTEST_MPS, _FASTEST_NAMELESS_MPS = 10.0, 3.0  # An id vouches for a longer leap than nearness alone does.
_MOST_RADIUS_M = 3.0  # A van, as one disc.
_NO_MATCH = 1e6


@dataclass(eq=False)
class _Person:
    id: int
    label: float
    places: deque[tuple[float, float, float]]
    """Time, x and y."""
    width_m: float = 0.0
    """0 if it is not known."""

    def state(self, t: float) -> tuple[float, float, float, float]:
        """Place and velocity."""
        (first_s, first_x, first_y), (last_s, x, y) = self.places[0], self.places[-1]
        span_s = max(last_s - first_s, 1e-6)
        vx, vy = (x - first_x) / span_s, (y - first_y) / span_s
        return x + vx * (t - last_s), y + vy * (t - last_s), vx, vy


class ReportedPeople:
    """Every row is someone. An id that is missing, shared or has leapt is set aside, and nearness decides."""

    def __init__(self) -> None:
        self._people: list[_Person] = []
        self._ids = count()

    def update(self, t: float, rows: Floats, robot_xy: tuple[float, float]) -> tuple[Track, ...]:
        """`rows` is (M, 3) or (M, 4): id, x, y and perhaps a radius, which is ignored if it is absurd."""
        rows = rows[np.argsort(np.hypot(*(rows[:, 1:3] - robot_xy).T))[:_MOST]]
        labels = np.where((rows[:, :1] == rows[:, 0]).sum(axis=1) == 1, rows[:, 0], np.nan)
        self._people = [each for each in self._people if 0 <= t - each.places[-1][0] <= _COAST_S]
        known = self._matches(t, labels, rows[:, 1:3])
        for index, (label, (x, y, *radius_m)) in enumerate(zip(labels.tolist(), rows[:, 1:].tolist(), strict=True)):
            if (person := known.get(index)) is None:
                self._people.append(person := _Person(next(self._ids) % OUTSIDE_IDS, label, deque()))
            elif person.places[-1][0] == t:
                person.places.pop()
            person.label = label
            person.width_m = 2 * radius_m[0] if radius_m and 0.0 < radius_m[0] <= _MOST_RADIUS_M else 0.0
            person.places.append((t, x, y))
            while len(person.places) > 2 and person.places[0][0] < t - _VELOCITY_WINDOW_S:
                person.places.popleft()
        return tuple(Track(each.id, "person", *each.state(t), each.width_m, each.width_m) for each in self._people)

    def _matches(self, t: float, labels: Floats, places: Floats) -> dict[int, _Person]:
        if not self._people or not len(places):
            return {}
        expected = np.array([(p.label, t - p.places[-1][0], *p.state(t)[:2]) for p in self._people])
        distances_m, named = (
            cdist(places, expected[:, 2:]),
            labels[:, None] == expected[:, 0],
        )
        gates_m = _JITTER_M + np.where(named, _FASTEST_MPS, _FASTEST_NAMELESS_MPS) * expected[:, 1]
        strangers = ~named & np.isfinite(labels[:, None] + expected[:, 0])
        costs = np.where((distances_m < gates_m) & ~strangers, distances_m * ~named, _NO_MATCH)
        pairs = np.column_stack(chosen := linear_sum_assignment(costs))[costs[chosen] < _NO_MATCH]
        return {row: self._people[column] for row, column in pairs.tolist()}
