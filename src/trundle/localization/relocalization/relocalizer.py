"""Answers a query with one verified pose, or refuses by name. It never guesses between places."""

import logging
import math
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from trundle.arrays import Floats, Ints, Transform
from trundle.errors import BadTile
from trundle.geometry.poses import between, log
from trundle.localization.localizability import LEAST_SUPPORT, SURE, Boundary
from trundle.localization.relocalization import branch_and_bound
from trundle.localization.relocalization.features import likeness
from trundle.localization.relocalization.query import REACH_M, Answer, Outline, Query, Refusal, Window, outline_of
from trundle.localization.relocalization.score_grid import (
    DISTINCT_CELLS,
    SCORE,
    YAW,
    YAWS,
    ScoreGrid,
    correlate,
    distinct,
    score_grid,
    turned_offsets,
)
from trundle.localization.relocalization.verification import Fit, confirm_with_gicp, fit_at, scouted
from trundle.maps.places import read_descriptors, read_places
from trundle.maps.plan import CELL_M
from trundle.maps.store import MapStore
from trundle.maps.submap import Submap, join_tiles
from trundle.maps.tile import TILE_CELLS, TILE_M, PlaneTable, TileKey

_log = logging.getLogger(__name__)

_FEWEST_CELLS = 15
_PROPOSALS = 8
_PROPOSAL_CELLS, _PROPOSAL_YAWS = 4, 6
_LEAST_SCORE, _RIVAL_SHARE = 0.15, 0.82
_REGION_TILES = 8
_CANDIDATES = 12
_NARROW_SHARE, _SCOUTED = 0.7, 300
_ALONE_TRUST = 0.7
_SAME_M, _SAME_RAD = 0.7, math.radians(5)
_CLEAR_LEAD = 0.15
_RIVAL_TRUST = 0.1
_FIXED_S, _CANDIDATE_S, _LOOKUP_S = 0.1, 0.02, 0.5e-9


@dataclass(frozen=True)
class Methods:
    """All three, except in the benchmark that shows each alone."""

    features: bool = True
    grid: bool = True
    branch_and_bound: bool = True


class Relocalizer:
    def __init__(self, store: MapStore, boundary: Boundary, methods: Methods | None = None) -> None:
        self._store, self._boundary, self._methods = store, boundary, methods or Methods()
        self._plan = lru_cache(maxsize=20_000)(self._read_plan)
        self._tables = lru_cache(maxsize=48)(self._read_tables)
        self._submap_round = lru_cache(maxsize=4)(self._join_round)
        self._work_s = 0.0

    def answer(self, query: Query) -> Answer:
        self._work_s = _FIXED_S
        outline = outline_of(query)
        outcome: Transform | Refusal = Refusal.TOO_FEW_POINTS
        for window in query.windows if len(outline.sample_m) >= _FEWEST_CELLS else ():
            share, count = (_NARROW_SHARE, _SCOUTED) if outline.is_narrow else (_RIVAL_SHARE, _CANDIDATES)
            candidates = self._candidates(outline, window, share, count)
            # With so many that are as good as the best, a twin may be among those that are left out.
            is_crowded = len(candidates) > count and candidates[-1, SCORE] > 0.95 * candidates[0, SCORE]
            outcome = self._decide(
                query, self._fits(query, outline, candidates[:count]), is_crowded, window is not None
            )
            if outcome is not Refusal.NOT_IN_MAP:
                break
        return Answer(outcome, self._work_s)

    def fits(self, query: Query, rival_share: float) -> list[Fit]:
        """The places in the first window that look most like the query, right or wrong, best first."""
        outline = outline_of(query)
        if len(outline.sample_m) < _FEWEST_CELLS:
            return []
        return self._fits(
            query, outline, self._candidates(outline, query.windows[0], rival_share, _CANDIDATES)[:_CANDIDATES]
        )

    def _candidates(self, outline: Outline, window: Window | None, rival_share: float, count: int) -> Floats:
        """Proposals are quick and give a score to beat, which lets the full search for rivals prune from the start."""
        methods, offsets = self._methods, turned_offsets(outline.sample_m)
        proposals = self._proposals(outline, window) if methods.features else np.empty((0, 4))
        if not (methods.grid or methods.branch_and_bound):
            return proposals
        found: list[Floats] = [np.empty((0, 4))]
        regions = self._regions(window)
        for x, y, yaw, _ in proposals.astype(int) if methods.grid else ():
            key, cell = (x // TILE_CELLS, y // TILE_CELLS), np.array([x, y])
            yaws = np.arange(yaw - _PROPOSAL_YAWS, yaw + _PROPOSAL_YAWS + 1) % YAWS
            found.append(
                correlate(self._grid([key], window), offsets, cell - _PROPOSAL_CELLS, cell + _PROPOSAL_CELLS + 1, yaws)
            )
        for keys in regions if methods.branch_and_bound or not methods.features else ():
            grid, least = (
                self._grid(keys, window),
                max(_LEAST_SCORE, rival_share * max(float(f[:, SCORE].max(initial=0)) for f in found)),
            )
            if methods.branch_and_bound:
                leaves, lookups = branch_and_bound.search(grid, offsets, least, rival_share)
                self._work_s += lookups * _LOOKUP_S
            else:
                leaves = correlate(grid, offsets, grid.corner, grid.corner + grid.scores.shape, np.arange(YAWS), least)
            found.append(distinct(leaves, count + 1))
        candidates = distinct(np.vstack(found), count + 1)
        best = float(candidates[:, SCORE].max(initial=0))
        return candidates[candidates[:, SCORE] > max(_LEAST_SCORE, rival_share * best)]

    def _proposals(self, outline: Outline, window: Window | None) -> Floats:
        cells, descriptors = self._places
        if window is not None:
            inside = np.hypot(*(cells * CELL_M + self._store.grid_origin_m[:2] - window.centre_m).T) <= window.radius_m
            cells, descriptors = cells[inside], descriptors[inside]
        scores, turns = likeness(outline.upright_m, descriptors)
        return distinct(np.column_stack([cells, np.round(turns * YAWS), scores]), _PROPOSALS, 2 * DISTINCT_CELLS)

    def _fits(self, query: Query, outline: Outline, candidates: Floats) -> list[Fit]:
        """Of many candidates, only those that a quick look finds best."""
        places_m = self._store.grid_origin_m[:2] + candidates[:, :2] * CELL_M
        poses = [
            (x, y, yaw * math.tau / YAWS) for (x, y), yaw in zip(places_m.tolist(), candidates[:, YAW], strict=True)
        ]
        if len(poses) > _CANDIDATES:
            self._work_s += len(poses) * _CANDIDATE_S / 10
            poses.sort(key=lambda pose: self._store.key_of(np.array(pose)))
            poses.sort(key=lambda pose: -scouted(pose, outline, self._submap(pose)))
        fits = [fit_at(pose, outline, query.views, self._submap(pose), self._boundary) for pose in poses[:_CANDIDATES]]
        self._work_s += len(fits) * _CANDIDATE_S
        return sorted(fits, key=lambda fit: -fit.upright_fit)

    def _decide(self, query: Query, fits: list[Fit], is_crowded: bool, is_windowed: bool) -> Transform | Refusal:
        if not (likely := [fit for fit in fits if fit.trust > _RIVAL_TRUST]):
            return Refusal.NOT_IN_MAP
        best = likely[0]
        rivals = [fit for fit in likely if _apart(fit, best) and fit.upright_fit > best.upright_fit - _CLEAR_LEAD]
        # Where the robot is known to be near, it also speaks for a place that no other comes close.
        stands_alone = is_windowed and not any(_apart(fit, best) for fit in likely)
        if best.trust < (_ALONE_TRUST if stands_alone else SURE):
            return Refusal.NOT_IN_MAP
        if rivals or is_crowded or best.support < LEAST_SUPPORT:
            return Refusal.AMBIGUOUS_PLACE
        keys = [key for key in self._store.keys_near(best.T_map_base[:3, 3], 35.0) if self._tables(key)]
        points_map = np.vstack([np.empty((0, 3)), *map(self._store.points, keys)])
        confirmed = confirm_with_gicp(query.views[0].points_base, best.T_map_base, points_map)
        return Refusal.NOT_IN_MAP if confirmed is None else confirmed

    def _regions(self, window: Window | None) -> list[list[TileKey]]:
        """The tiles to search, in groups small enough that memory does not depend on the map's size."""
        store = self._store
        if window is not None and window.radius_m < 3 * TILE_CELLS * CELL_M:
            return [keys] if (keys := store.keys_near(window.centre_m, window.radius_m)) else []
        regions: dict[TileKey, list[TileKey]] = defaultdict(list)
        for key in store.tile_checksums:
            if (
                window is None
                or math.dist(store.corner_m(key)[:2], window.centre_m) < window.radius_m + 2 * TILE_CELLS * CELL_M
            ):
                regions[key[0] // _REGION_TILES, key[1] // _REGION_TILES].append(key)
        return list(regions.values())

    def _grid(self, keys: list[TileKey], window: Window | None) -> ScoreGrid:
        low, high = np.min(keys, axis=0).tolist(), np.max(keys, axis=0).tolist()
        return score_grid(self._plan, (low[0], low[1]), (high[0], high[1]), self._store.grid_origin_m, window)

    def _submap(self, pose: tuple[float, float, float]) -> Submap:
        return self._submap_round(self._store.key_of(np.array(pose)))

    def _join_round(self, middle: TileKey) -> Submap:
        keys = self._store.keys_near(self._store.corner_m(middle) + TILE_M / 2, REACH_M + TILE_M / 2)
        return join_tiles(self._store.grid_origin_m, {key: tables for key in keys if (tables := self._tables(key))})

    @cached_property
    def _places(self) -> tuple[Floats, NDArray[np.uint16]]:
        try:
            positions_m = read_places(self._store).positions_m
            return np.round((positions_m - self._store.grid_origin_m)[:, :2] / CELL_M), read_descriptors(
                self._store, len(positions_m)
            )
        except BadTile as error:
            _log.warning("%s Relocalization will be slower.", error)
            return np.empty((0, 2)), np.empty((0, 64), np.uint16)

    def _read_plan(self, key: TileKey) -> Ints | None:
        try:
            return self._store.plan(key) if key in self._store.tile_checksums else None
        except BadTile as error:
            _log.warning("%s", error)
            return None

    def _read_tables(self, key: TileKey) -> tuple[PlaneTable, PlaneTable] | None:
        try:
            return self._store.tables(key)
        except BadTile:
            return None


def answer_in(folder: Path, fingerprint: str, boundary: Boundary, query: Query) -> Answer:
    """For a worker, which keeps its own relocalizer from one query to the next while the map stays the same."""
    return _relocalizer_for(folder, fingerprint, boundary).answer(query)


@lru_cache(maxsize=1)
def _relocalizer_for(folder: Path, fingerprint: str, boundary: Boundary) -> Relocalizer:
    return Relocalizer(MapStore(folder), boundary)


def _apart(one: Fit, other: Fit) -> bool:
    step = log(between(one.T_map_base, other.T_map_base))
    return bool(np.linalg.norm(step[3:]) > _SAME_M or np.linalg.norm(step[:3]) > _SAME_RAD)
