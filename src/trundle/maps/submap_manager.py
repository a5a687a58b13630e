"""Keeps only the tiles near the robot in memory, and loads the next ones beside the loop."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial

import numpy as np

from trundle.arrays import Floats
from trundle.background import Job, Worker
from trundle.errors import BadTile
from trundle.maps.store import MapStore
from trundle.maps.submap import Submap, join_tiles
from trundle.maps.tile import TileKey

_log = logging.getLogger(__name__)

_PREFETCH_M = 16.0
_RECHECK_M = 2.0
_RETRY_NS = 5 * 10**9
_UNDERFOOT_M = 8.0


@dataclass(frozen=True)
class _Load:
    submap: Submap
    asked: frozenset[TileKey]
    problems: dict[TileKey, str]


def load_submap(store: MapStore, xy_map: Floats, radius_m: float) -> Submap:
    """Read the tiles around a place at once. Damaged ones are left out."""
    return _load(store, store.keys_near(xy_map, radius_m), join_tiles(store.grid_origin_m, {}), np.inf).submap


class SubmapManager:
    def __init__(self, store: MapStore, worker: Worker, radius_m: float, memory_cap_mb: float) -> None:
        self._store = store
        self._worker = worker
        self._radius_m = radius_m
        self._cap_bytes = memory_cap_mb * 2**20 / 2  # The next submap is built while this one is in use.
        self._current = _Load(join_tiles(store.grid_origin_m, {}), frozenset(), {})
        self._job: Job[_Load] | None = None
        self._checked_xy = self._loaded_xy = np.full(2, np.inf)
        self._asked_ns = 0

    @property
    def submap(self) -> Submap:
        return self._current.submap

    @property
    def problems(self) -> list[str]:
        """One message for each nearby tile that could not be read."""
        return list(self._current.problems.values())

    def covers(self, xy_map: Floats) -> bool:
        """Whether the tiles at this place have been read, and were whole."""
        return all(key in self.submap.keys for key in self._store.keys_near(xy_map, _UNDERFOOT_M))

    def load_now(self, xy_map: Floats) -> None:
        """Blocks, so it is for start-up only."""
        self._job, self._loaded_xy = None, xy_map[:2].copy()
        self._take(_load(self._store, self._wanted(xy_map, ()), self.submap, self._cap_bytes))

    def update(self, xy_map: Floats, now_ns: int, ahead_map: Iterable[Floats] = ()) -> None:
        """Take in a finished load and start the next; never waits. `ahead_map` is where the robot is going."""
        if self._job and self._job.done(now_ns):
            self._take(self._job.future.result())
            self._job, self._checked_xy = None, np.full(2, np.inf)
        retry = bool(self._current.problems) and abs(now_ns - self._asked_ns) >= _RETRY_NS
        if self._job or not (retry or np.hypot(*(xy_map[:2] - self._checked_xy)) > _RECHECK_M):
            return
        self._checked_xy = xy_map[:2].copy()
        missing = not self._current.asked.issuperset(self._store.keys_near(xy_map, self._radius_m))
        # Under the memory cap the nearest tiles win, and which are nearest changes as the robot moves.
        if retry or missing or np.hypot(*(xy_map[:2] - self._loaded_xy)) > _PREFETCH_M:
            work = partial(_load, self._store, self._wanted(xy_map, ahead_map), self.submap, self._cap_bytes)
            self._job, self._asked_ns = self._worker.submit(work, now_ns), now_ns
            self._loaded_xy = xy_map[:2].copy()

    def _wanted(self, xy_map: Floats, ahead_map: Iterable[Floats]) -> list[TileKey]:
        keys = self._store.keys_near(xy_map, self._radius_m + _PREFETCH_M)
        return list(dict.fromkeys(keys + [k for xy in ahead_map for k in self._store.keys_near(xy, self._radius_m)]))

    def _take(self, load: _Load) -> None:
        for key in load.problems.keys() - self._current.problems.keys():
            _log.warning(load.problems[key])
        self._current = load


def _load(store: MapStore, keys: list[TileKey], previous: Submap, cap_bytes: float) -> _Load:
    tables, problems, used_bytes = {}, {}, 0
    for key in keys:
        try:
            pair = previous.tables(key) if key in previous.keys else store.tables(key)
        except BadTile as error:
            problems[key] = str(error)
            continue
        used_bytes += sum(table.columns.nbytes + table.cells.nbytes for table in pair)
        if used_bytes > cap_bytes:
            break
        tables[key] = pair
    return _Load(join_tiles(store.grid_origin_m, tables), frozenset(keys), problems)
