"""Asks the relocalizer, beside the loop, and carries its answer forward to the present."""

import math
from collections import deque
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from trundle.arrays import Floats, Transform
from trundle.background import Job, Worker
from trundle.geometry.poses import between, log
from trundle.localization.localizability import Boundary
from trundle.localization.relocalization.query import Answer, Query, Refusal, View, Window
from trundle.localization.relocalization.relocalizer import answer_in
from trundle.maps.store import MapStore
from trundle.sensors.measurements import GnssFix

_VIEWS, _VIEW_STEP_M, _VIEW_STEP_RAD, _VIEW_AGE_NS, _VIEW_REACH_M = 8, 1.0, 0.3, 10**9, 20.0
_REFUSALS_BEFORE_HELP = 5
_PAUSE_NS = 2 * 10**9
_DISPUTES = 8
_DISPUTE_REST_NS = 60 * 10**9


@dataclass(frozen=True, eq=False)
class _Seen:
    stamp_ns: int
    T_odom_base: Transform
    view: View


@dataclass(frozen=True, eq=False)
class Found:
    stamp_ns: int
    T_map_base: Transform
    """At that stamp, which has passed."""
    T_odom_base: Transform


class Recovery:
    def __init__(self, store: MapStore, boundary: Boundary, worker: Worker) -> None:
        self._store, self._boundary, self._worker = store, boundary, worker
        self._fix: GnssFix | None = None
        self._disputes, self._rest_until_ns = 0, 0
        self._seen: deque[_Seen] = deque(maxlen=_VIEWS)
        self.stand_down()

    def stand_down(self) -> None:
        """The robot knows where it is. An answer that is still on its way is dropped."""
        self._asked: tuple[Job[Answer], _Seen] | None = None
        self._refusals, self._refusal, self._next_ns = 0, Refusal.NOT_IN_MAP, 0
        self._seen.clear()

    @property
    def status(self) -> str:
        return f"needs help: {self._refusal.value}" if self._refusals >= _REFUSALS_BEFORE_HELP else "searching"

    @property
    def disputed(self) -> bool:
        """Whether GNSS has put the robot elsewhere for longer than multipath usually lasts."""
        return self._disputes >= _DISPUTES

    def add_fix(self, fix: GnssFix, believed_map: Floats | None) -> None:
        self._fix, window = fix, None
        if believed_map is not None and fix.stamp_ns >= self._rest_until_ns:
            window = self.gnss_window(fix.stamp_ns)
        agrees = window is None or believed_map is None or window.holds(believed_map)
        self._disputes = 0 if agrees else self._disputes + 1

    def gnss_window(self, now_ns: int) -> Window | None:
        return Window.around_fix(self._fix, self._store.geodetic_origin, now_ns)

    def ask(self, now_ns: int, T_odom_base: Transform, view: View, likely: Window | None, reckoned: bool) -> None:
        """Start a search unless one is running. `reckoned` says that odometry truly ties this view to earlier ones."""
        latest = _Seen(now_ns, T_odom_base, view)
        earlier = [seen for seen in self._seen if reckoned and _distance_m(seen, latest) < _VIEW_REACH_M]
        if not self._seen or _adds_to(self._seen[-1], latest):
            self._seen.append(latest)
        if self._asked is not None or 0 < self._next_ns - now_ns <= _PAUSE_NS:
            return
        gnss = self.gnss_window(now_ns)
        windows: list[Window | None] = [likely] if likely and (gnss is None or gnss.holds(likely.centre_m)) else []
        windows += [gnss] if gnss else []
        # GNSS is rarely outside its window, and the whole map is slow, so that waits for a refusal.
        windows += [None] if gnss is None or (self._refusals % 2 and not self.disputed) else []
        # One scan is tried again now and then, since the earlier ones may be from before the robot was carried.
        more = [replace(seen.view, T_latest_base=between(T_odom_base, seen.T_odom_base)) for seen in earlier[::-1]]
        query = Query((view, *(more if self._refusals % 3 else ())), tuple(windows))
        self._asked = (
            self._worker.submit(
                partial(answer_in, self._store.folder, self._store.fingerprint, self._boundary, query), now_ns
            ),
            latest,
        )

    def poll(self, now_ns: int) -> Found | None:
        if self._asked is None or not self._asked[0].done(now_ns):
            return None
        (job, seen), self._asked = self._asked, None
        outcome = self._refusal if job.future.cancelled() else job.future.result().outcome
        disputed, self._disputes = self.disputed, 0
        if not isinstance(outcome, Refusal):
            return Found(seen.stamp_ns, outcome, seen.T_odom_base)
        if disputed:  # Nothing fits where GNSS says, so it is GNSS that is wrong.
            self._rest_until_ns = now_ns + _DISPUTE_REST_NS
        self._refusals += 1
        self._refusal = outcome
        self._next_ns = now_ns + _PAUSE_NS if self._refusals >= _REFUSALS_BEFORE_HELP else 0
        return None


def _distance_m(one: _Seen, other: _Seen) -> float:
    return math.dist(one.T_odom_base[:3, 3], other.T_odom_base[:3, 3])


def _adds_to(last: _Seen, new: _Seen) -> bool:
    turn_rad = np.linalg.norm(log(between(last.T_odom_base, new.T_odom_base))[:3])
    return bool(
        _distance_m(last, new) > _VIEW_STEP_M
        or turn_rad > _VIEW_STEP_RAD
        or new.stamp_ns - last.stamp_ns > _VIEW_AGE_NS
    )
