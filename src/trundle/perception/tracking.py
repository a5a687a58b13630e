"""One tracker for all that moves, dog to van. Every cluster has a Kalman filter, and odds of being a mover."""

import math
from collections import deque
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
from scipy.optimize import linear_sum_assignment

from trundle.arrays import Bools, Floats, Ints
from trundle.geometry.plane import Pose2
from trundle.jit import kernel
from trundle.perception import existence
from trundle.perception.clusters import ACROSS_M, HEIGHT_M, LENGTH_M, LOWEST_M, RANGE_M, REST, clusters
from trundle.perception.existence import BODIES_WITHIN_M, BODY_HEIGHT_M, BODY_M, CAR_MPS, CONFIRMED, SUSPECT, Filters
from trundle.perception.outlines import fit_boxes
from trundle.perception.rays import HIT, THROUGH, TOP_M, Rays, verdicts_on
from trundle.perception.track import LOW_M, MOVING_MPS, OUTSIDE_IDS, RUNNING_MPS, Track

_LOOK_BACK_S = 0.7  # A slow walker has left their own outline by then.
_GAP_S = 0.6  # After a longer one between scans, nothing can be associated.
_UNCONFIRMED_COAST_S, _COAST_S = 0.15, 1.5
_TURN_S = 0.25  # A miss beyond the noise is a turn that began about so long ago.
_WHOLE_SHARE, _LOST_NOISE = 0.8, 4.0
_BICYCLE_M, _CAR_M = 1.4, 2.6
_STIRS_WITHIN_M, _STIR_M, _FEWEST_STIRRING = 5.0, 0.5, 3
_NO_MATCH = 1e6

_FILTER = np.dtype(
    [
        ("id", int),
        ("state", float, (2, 2)),  # Position, then velocity.
        ("covariance", float, (2, 2)),  # The same for both axes.
        ("box", float, 5),  # Its centre from the position; its length, width and yaw.
        ("length_m", float),
        ("across_m", float),
        ("height_m", float),
        ("seen_s", float),
        ("sightings", int),
        ("odds", float),
        ("moved_s", float),
    ]
)


@dataclass(frozen=True, eq=False)
class Tracked:
    confirmed: tuple[Track, ...]
    tentative: tuple[Track, ...]
    """What has a person's size or pace, but has not been seen to move."""
    on_movers: Bools
    """For each column."""
    stirrings: Floats
    """(N, 2): where something close by has just come, which no track yet follows."""


@dataclass(frozen=True, eq=False)
class _Look:
    t: float
    views: list[Rays]
    columns: Floats
    ids: Ints
    """Of the columns that are in clusters."""


class Tracker:
    def __init__(self) -> None:
        self._filters, self._looks, self._next_id = np.zeros(0, _FILTER), deque[_Look](), 1

    def forget(self) -> None:
        self._filters, self._looks = self._filters[:0], deque()

    def update(self, t: float, pose: Pose2, views: list[Rays], columns: Floats) -> Tracked:
        elapsed_s = t - self._looks[-1].t if self._looks else 0.0
        if not 0.0 <= elapsed_s <= _GAP_S:
            self.forget()
        while len(self._looks) > 1 and self._looks[0].t < t - _LOOK_BACK_S - 1e-3:
            self._looks.popleft()
        before = verdicts_on(self._looks[0].views if self._looks else [], columns, room=True)
        labels, found = clusters(columns, before, pose[0], pose[1])
        self._predict(elapsed_s)
        rows, matches = self._associate(found)
        self._correct(t, views[0].pose, rows, found[matches], self._old_places(views)[rows])
        self._miss(t, views)
        unclaimed = np.bincount(matches, minlength=len(found)) == 0
        owners = np.full(len(found) + 1, -1)
        owners[matches], owners[:-1][unclaimed] = rows, len(self._filters) + np.arange(np.count_nonzero(unclaimed))
        filters = np.concatenate([self._filters, self._born(t, found[unclaimed])], dtype=_FILTER)
        _share_odds(filters, owners, found)
        owners = owners[labels]
        fit_boxes(columns, owners, filters["state"].copy(), boxes := filters["box"].copy())
        filters["box"], clustered = boxes, owners >= 0
        self._looks.append(_Look(t, views, columns.compress(clustered, axis=0), filters["id"][owners[clustered]]))
        moving = (filters["odds"] >= SUSPECT) & (np.hypot(*filters["state"][:, 1].T) > MOVING_MPS)
        coast_s = np.where(filters["odds"] >= CONFIRMED, _COAST_S, _UNCONFIRMED_COAST_S)
        self._filters = filters.compress(t - filters["seen_s"] < coast_s)
        on_movers = np.append(moving, False)[owners]
        return Tracked(*self._tracks(t, pose), on_movers, _stirrings(columns[(before == THROUGH) & ~on_movers], pose))

    def _predict(self, elapsed_s: float) -> None:
        filters, step = self._filters, np.array([[1.0, elapsed_s], [0.0, 1.0]])
        push, accels_mps2 = np.array([elapsed_s**2 / 2, elapsed_s]), np.where(filters["length_m"] > 2.2, 4.0, 2.0)
        filters["state"] = step @ filters["state"]
        filters["covariance"] = (
            step @ filters["covariance"] @ step.T + np.outer(push, push) * accels_mps2[:, None, None] ** 2
        )

    def _associate(self, found: Floats) -> tuple[Ints, Ints]:
        filters = self._filters
        costs = _costs(
            filters["state"][:, 0].copy(),
            filters["covariance"][:, 0, 0].copy(),
            filters["length_m"].copy(),
            found,
            _noise_m(found),
        )
        rows, columns = linear_sum_assignment(costs)
        matched = costs[rows, columns] < _NO_MATCH
        return rows[matched], columns[matched]

    def _old_places(self, views: list[Rays]) -> Floats:
        """For each filter: how many columns it had a moment ago, and at how many there is now room, or something."""
        if not self._looks or not len(self._filters):
            return np.zeros((len(self._filters), 3))
        then, ids = self._looks[0], self._filters["id"]
        order, now = np.argsort(ids), verdicts_on(views, then.columns, room=True)
        rows = order[np.minimum(np.searchsorted(ids, then.ids, sorter=order), len(ids) - 1)]
        alive = ids[rows] == then.ids
        return np.column_stack(
            [np.bincount(rows, alive & each, len(ids)) for each in (True, now == THROUGH, now == HIT)]
        )

    def _correct(self, t: float, pose: Pose2, rows: Ints, found: Floats, old_places: Floats) -> None:
        filters = self._filters.take(rows)
        misses, noises_m, covariance = found[:, :2] - filters["state"][:, 0], _noise_m(found), filters["covariance"]
        # What goes under the beams leaves only its tail in view, which seems to stand still.
        lost_m = np.maximum(_WHOLE_SHARE * filters["length_m"] - found[:, LENGTH_M], 0.0)
        noises_m += _LOST_NOISE * np.minimum(lost_m, BODY_M[0]) * (filters["height_m"] < LOW_M)
        turned_mps = np.maximum(np.hypot(*misses.T) - noises_m, 0.0) / _TURN_S
        covariance[:, 1, 1] += turned_mps**2 * (filters["odds"] >= CONFIRMED)
        gains = covariance[:, :, :1] / (covariance[:, :1, :1] + noises_m[:, None, None] ** 2)
        filters["state"] += gains * misses[:, None]
        covariance -= gains * covariance[:, :1]
        alike = np.abs(found[:, LENGTH_M] - filters["length_m"]) < 0.4 + 0.5 * filters["length_m"]
        filters["length_m"] += 0.3 * (found[:, LENGTH_M] - filters["length_m"])
        filters["across_m"] += 0.3 * (found[:, ACROSS_M] - filters["across_m"])
        # Close by, a tall thing's top is above the beams. A low thing's is not, so a greater height was a neighbour's.
        shrinks_m = np.where(found[:, HEIGHT_M] < LOW_M, filters["height_m"] / 3, 0.01)
        filters["height_m"] = np.maximum(found[:, HEIGHT_M], filters["height_m"] - shrinks_m)
        filters["seen_s"], filters["sightings"] = t, filters["sightings"] + 1
        since_s, then = (t - self._looks[0].t, self._looks[0].views[0].pose) if self._looks else (0.0, pose)
        existence.weigh(filters, found, alike, old_places, t, since_s, math.dist(pose[:2], then[:2]) / (since_s or 1.0))
        self._filters[rows] = filters

    def _miss(self, t: float, views: list[Rays]) -> None:
        """A track that is not seen is carried on, unless its place is seen to be empty."""
        filters = self._filters
        if len(missed := np.flatnonzero((filters["seen_s"] < t) & (filters["odds"] >= CONFIRMED))):
            places = np.column_stack(
                [filters["state"][missed, 0], np.zeros(len(missed)), 0.8 * filters["height_m"][missed]]
            )
            filters["odds"][missed] += existence.SEEN_EMPTY * (verdicts_on(views, places, room=False) == THROUGH)

    def _born(self, t: float, found: Floats) -> Filters:
        born = np.zeros(len(found), _FILTER)
        born["id"], self._next_id = (self._next_id + np.arange(len(born))) % OUTSIDE_IDS, self._next_id + len(born)
        born["state"][:, 0], born["length_m"], born["across_m"] = found[:, :2], found[:, LENGTH_M], found[:, ACROSS_M]
        may_drive = (found[:, LENGTH_M] > BODY_M[1]) | (found[:, RANGE_M] > 15.0)
        born["covariance"][:, 0, 0] = _noise_m(found) ** 2
        born["covariance"][:, 1, 1] = np.where(may_drive, 7.0, 2.5) ** 2
        born["height_m"], born["seen_s"], born["sightings"], born["moved_s"] = found[:, HEIGHT_M], t, 1, -math.inf
        born["odds"] = existence.first_odds(found, self._filters["state"][self._filters["odds"] >= CONFIRMED, 0])
        return born

    def _tracks(self, t: float, pose: Pose2) -> tuple[tuple[Track, ...], tuple[Track, ...]]:
        filters = self._filters
        near = np.hypot(*(filters["state"][:, 0] - pose[:2]).T) < BODIES_WITHIN_M
        upright = (filters["height_m"] > BODY_HEIGHT_M[0]) & (filters["height_m"] < BODY_HEIGHT_M[1])
        stands = existence.is_a_body(filters) & upright & (filters["sightings"] > 2)
        tentative = near & (filters["odds"] < CONFIRMED) & ((filters["odds"] >= SUSPECT) | stands)
        confirmed = [_track_of(t, each) for each in filters.compress(filters["odds"] >= CONFIRMED)]
        vehicles = [each for each in confirmed if each.kind == "car"]
        whole = tuple(each for each in confirmed if not any(_is_part(each, vehicle) for vehicle in vehicles))
        return whole, tuple(_track_of(t, each) for each in filters.compress(tentative))


def _stirrings(arrived: Floats, pose: Pose2) -> Floats:
    """A track needs several scans more, and longer if it sets off from beside a wall or a tree."""
    near = arrived[(np.hypot(*(arrived[:, :2] - pose[:2]).T) < _STIRS_WITHIN_M) & (arrived[:, TOP_M] > LOWEST_M)]
    _, firsts, counts = np.unique((near[:, :2] // _STIR_M) @ (1.0, 1j), return_index=True, return_counts=True)
    return near[firsts[counts >= _FEWEST_STIRRING], :2]


def _noise_m(found: Floats) -> Floats:
    """A cluster's middle shifts as more or less of a long or distant thing is seen."""
    return 0.08 + 0.012 * np.maximum(found[:, RANGE_M] - 10.0, 0.0) + 0.1 * np.maximum(found[:, LENGTH_M] - 1.0, 0.0)


def _share_odds(filters: Filters, owners: Ints, found: Floats) -> None:
    """A vehicle's nose speaks for the rest of it, which is all that there will be once it has stopped."""
    parts = np.flatnonzero((found[:, REST] >= 0) & (found[:, LENGTH_M] > _BICYCLE_M))
    noses, rests = owners[parts], owners[found[parts, REST].astype(int)]
    for field in ("odds", "moved_s"):
        filters[field][rests] = np.maximum(filters[field][rests], filters[field][noses])


def _is_part(track: Track, vehicle: Track) -> bool:
    """A vehicle's side falls to pieces at a glancing angle."""
    slip_mps = math.hypot(track.vx - vehicle.vx, track.vy - vehicle.vy)
    inside = any(math.hypot(track.x - x, track.y - y) < radius_m + 0.3 for x, y, radius_m in vehicle.discs())
    return (track.length_m, track.id) < (vehicle.length_m, vehicle.id) and slip_mps < 0.3 * vehicle.speed_mps and inside


def _track_of(t: float, own: np.void) -> Track:
    identity, state, covariance, box, _, _, height_m, seen_s, _, odds, _ = cast(tuple[Any, ...], own.item())
    (x, y), velocity, (dx, dy, length_m, width_m, yaw_rad) = state[0].tolist(), state[1].tolist(), box.tolist()
    vx, vy = velocity if odds >= SUSPECT else (0.0, 0.0)
    speed_mps = math.hypot(vx, vy)
    kind = "bicycle" if length_m > _BICYCLE_M or speed_mps > RUNNING_MPS else "person"
    kind = "car" if length_m > _CAR_M or speed_mps > CAR_MPS else kind
    sigmas = math.sqrt(covariance[0, 0]), math.sqrt(covariance[1, 1])
    outline = max(length_m, 0.05), width_m, yaw_rad, height_m
    return Track(identity, kind, x + dx, y + dy, vx, vy, *outline, *sigmas, 1.0 / (1.0 + math.exp(-odds)), t - seen_s)


@kernel
def _costs(places: Floats, variances_m2: Floats, lengths_m: Floats, found: Floats, noises_m: Floats) -> Floats:
    costs = np.full((len(places), len(found)), _NO_MATCH)
    for k in range(len(places)):
        for n in range(len(found)):
            squared_m2 = (places[k, 0] - found[n, 0]) ** 2 + (places[k, 1] - found[n, 1]) ** 2
            gate_m2, grown_m = 9.0 * (variances_m2[k] + 2 * noises_m[n] ** 2), found[n, LENGTH_M] - lengths_m[k]
            # Someone who vanishes beside a wall has not become the wall.
            if squared_m2 < gate_m2 and not (lengths_m[k] < 1.0 and grown_m > 1.5 + 0.05 * found[n, RANGE_M]):
                costs[k, n] = math.sqrt(squared_m2) + 0.1 * math.sqrt(gate_m2) + 0.2 * abs(grown_m)
    return costs
