"""One tracker for all that moves, dog to van: clusters, followed by a bank of Kalman filters.

Every cluster has a filter. Its odds of being a mover rise when it stands where there was room a moment ago, or when
there is room where it stood. Without that, plants and the shifting edges of occlusions would be taken for people.
"""

import math
from collections import deque
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment

from trundle.arrays import Bools, Floats, Ints
from trundle.geometry.plane import Pose2
from trundle.jit import kernel
from trundle.perception.clusters import (
    ACROSS_M,
    ARRIVED,
    COLUMNS,
    HEIGHT_M,
    LENGTH_M,
    RANGE_M,
    REST,
    STOOD,
    UPRIGHT_M,
    clusters,
)
from trundle.perception.rays import HIT, THROUGH, Rays, verdicts_on
from trundle.perception.track import MOVING_MPS, OUTSIDE_IDS, Track

_LOOK_BACK_S, _GAP_S = 0.7, 0.6
_BORN, _SHOWN, _FADING, _SEEN_EMPTY, _SURE = -2.2, 1.3, 0.25, 2.0, 4.0  # Log odds, and their changes in a scan.
_SUSPECT = -0.7  # Enough to stop for close by.
_RESTS_AFTER_S = 5.0  # A passing car's track can jump to a parked one, which would then count as traffic for ever.
_UNCONFIRMED_COAST_S, _COAST_S = 0.15, 1.5
_LEAST_SHARE, _FEWEST, _MOST_SHARE = 0.25, 3, 0.7  # Of its columns, to show that it moves; and that it has not.
_HOP_M, _UPRIGHT_M, _PLENTY = 0.7, 0.2, 8
_BODY_M, _BODY_HEIGHT_M = (0.2, 1.2), (0.55, 2.2)
_SILHOUETTE_M = 0.15
"""Anyone is wider across the line of sight. A wall that is seen edge-on falls into thinner pieces, which slide."""
_WALKING_MPS, _SPLITS_WITHIN_M, _BODIES_WITHIN_M = 0.6, 0.8, 10.0
_TURN_S = 0.25  # A miss beyond the noise is a turn that began about so long ago.
_BICYCLE_M, _CAR_MPS = 1.4, 7.5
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
        self._correct(t, rows, found[matches], self._old_places(views)[rows])
        self._miss(t, views)
        unclaimed = np.bincount(matches, minlength=len(found)) == 0
        owners = np.full(len(found) + 1, -1)
        owners[matches], owners[:-1][unclaimed] = rows, len(self._filters) + np.arange(np.count_nonzero(unclaimed))
        filters = np.concatenate([self._filters, self._born(t, found[unclaimed])], dtype=_FILTER)
        _share_odds(filters, owners, found)
        owners = owners[labels]
        _fit_boxes(columns, owners, filters["state"].copy(), boxes := filters["box"].copy())
        filters["box"], clustered = boxes, owners >= 0
        self._looks.append(_Look(t, views, columns.compress(clustered, axis=0), filters["id"][owners[clustered]]))
        moving = (filters["odds"] >= _SUSPECT) & (np.hypot(*filters["state"][:, 1].T) > MOVING_MPS)
        coast_s = np.where(filters["odds"] >= 0.0, _COAST_S, _UNCONFIRMED_COAST_S)
        self._filters = filters.compress(t - filters["seen_s"] < coast_s)
        return Tracked(*self._tracks(t, pose), np.append(moving, False)[owners])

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

    def _correct(self, t: float, rows: Ints, found: Floats, old_places: Floats) -> None:
        filters = self._filters.take(rows)
        misses_m = np.hypot(*(found[:, :2] - filters["state"][:, 0]).T)
        filters["covariance"][:, 1, 1] += (np.maximum(misses_m - _noise_m(found), 0.0) / _TURN_S) ** 2 * (
            filters["odds"] >= 0.0
        )
        gains = filters["covariance"][:, :, :1] / (
            filters["covariance"][:, :1, :1] + _noise_m(found)[:, None, None] ** 2
        )
        filters["state"] += gains * (found[:, None, :2] - filters["state"][:, :1])
        filters["covariance"] -= gains * filters["covariance"][:, :1]
        alike = np.abs(found[:, LENGTH_M] - filters["length_m"]) < 0.4 + 0.5 * filters["length_m"]
        filters["length_m"] += 0.3 * (found[:, LENGTH_M] - filters["length_m"])
        filters["across_m"] += 0.3 * (found[:, ACROSS_M] - filters["across_m"])
        filters["height_m"] = np.maximum(
            found[:, HEIGHT_M], filters["height_m"] - 0.01
        )  # Close by, the top is not seen.
        filters["seen_s"], filters["sightings"] = t, filters["sightings"] + 1
        speeds_mps = np.hypot(*filters["state"][:, 1].T)
        (had, left, stayed), gone_m = old_places.T, speeds_mps * (t - self._looks[0].t if self._looks else 0.0)
        # What has gone farther than its length, from a place or to one that was taken all along, is two things.
        taken = (found[:, STOOD] > _MOST_SHARE * found[:, COLUMNS]) | (stayed > _MOST_SHARE * had)
        hopped = taken & (gone_m > found[:, LENGTH_M] + _HOP_M)
        shown = (_is_much(left, had) | _is_much(found[:, ARRIVED], found[:, COLUMNS])) & alike & ~hopped
        shown &= _could_move(found, speeds_mps) & (
            speeds_mps > np.maximum(0.7 * np.sqrt(filters["covariance"][:, 1, 1]), MOVING_MPS)
        )
        # One ring over a bank or a hedge looks the same, so what shows no upright face has to go on for longer.
        weights = np.where((found[:, UPRIGHT_M] > _UPRIGHT_M) | (found[:, RANGE_M] < _BODIES_WITHIN_M / 2), 1.0, 0.5)
        weights *= np.clip(np.maximum(left, found[:, ARRIVED]) / _PLENTY, 0.5, 1.0)
        filters["moved_s"][shown] = t
        pauses = (filters["odds"] >= _SURE / 2) & (speeds_mps < _WALKING_MPS)
        odds = filters["odds"] - _FADING * (~shown & ~pauses)
        odds[pauses & (t - filters["moved_s"] > _RESTS_AFTER_S)] = _BORN
        # Where others occlude it, nothing shows for a second or more, and its silhouette and pace must do.
        walks = _is_a_body(filters) & (filters["sightings"] > 2) & (speeds_mps > _WALKING_MPS)
        walks &= (found[:, STOOD] < _MOST_SHARE * found[:, COLUMNS]) & (found[:, UPRIGHT_M] > _UPRIGHT_M / 2)
        filters["odds"] = np.clip(odds + _SHOWN * (weights * shown - hopped), np.where(walks, _SUSPECT, _BORN), _SURE)
        self._filters[rows] = filters

    def _miss(self, t: float, views: list[Rays]) -> None:
        """A track that is not seen is carried on, unless its place is seen to be empty."""
        filters = self._filters
        if len(missed := np.flatnonzero((filters["seen_s"] < t) & (filters["odds"] >= 0.0))):
            places = np.column_stack(
                [filters["state"][missed, 0], np.zeros(len(missed)), 0.8 * filters["height_m"][missed]]
            )
            filters["odds"][missed] -= _SEEN_EMPTY * (verdicts_on(views, places, room=False) == THROUGH)

    def _born(self, t: float, found: Floats) -> NDArray[np.void]:
        born = np.zeros(len(found), _FILTER)
        born["id"], self._next_id = (self._next_id + np.arange(len(born))) % OUTSIDE_IDS, self._next_id + len(born)
        born["state"][:, 0], born["length_m"], born["across_m"] = found[:, :2], found[:, LENGTH_M], found[:, ACROSS_M]
        may_drive = (found[:, LENGTH_M] > _BODY_M[1]) | (found[:, RANGE_M] > 15.0)
        born["covariance"][:, 0, 0], born["covariance"][:, 1, 1] = (
            _noise_m(found) ** 2,
            np.where(may_drive, 7.0, 2.5) ** 2,
        )
        born["height_m"], born["seen_s"], born["sightings"], born["moved_s"] = found[:, HEIGHT_M], t, 1, -math.inf
        known = self._filters["state"][self._filters["odds"] >= 0.0, 0]
        gaps_m = np.linalg.norm(found[:, None, :2] - known, axis=2).min(axis=1, initial=np.inf)
        # What comes out from behind someone is most likely someone else, and there is no time to confirm it.
        splits = (gaps_m < _SPLITS_WITHIN_M) & (found[:, LENGTH_M] < _SPLITS_WITHIN_M)
        born["odds"] = np.where(splits, -0.01, _BORN + _SHOWN * _is_much(found[:, ARRIVED], found[:, COLUMNS]) / 2)
        return born

    def _tracks(self, t: float, pose: Pose2) -> tuple[tuple[Track, ...], tuple[Track, ...]]:
        filters = self._filters
        near = np.hypot(*(filters["state"][:, 0] - pose[:2]).T) < _BODIES_WITHIN_M
        stands = (
            _is_a_body(filters) & (filters["height_m"] > _BODY_HEIGHT_M[0]) & (filters["height_m"] < _BODY_HEIGHT_M[1])
        )
        tentative = (
            (filters["odds"] < 0.0) & near & ((filters["odds"] >= _SUSPECT) | (stands & (filters["sightings"] > 2)))
        )
        confirmed = [_track_of(t, each) for each in filters.compress(filters["odds"] >= 0.0)]
        vehicles = [each for each in confirmed if each.kind == "car"]
        whole = tuple(each for each in confirmed if not any(_is_part(each, vehicle) for vehicle in vehicles))
        return whole, tuple(_track_of(t, each) for each in filters.compress(tentative))


def _noise_m(found: Floats) -> Floats:
    """A cluster's middle shifts as more or less of a long or distant thing is seen."""
    return 0.08 + 0.012 * np.maximum(found[:, RANGE_M] - 10.0, 0.0) + 0.1 * np.maximum(found[:, LENGTH_M] - 1.0, 0.0)


def _share_odds(filters: NDArray[np.void], owners: Ints, found: Floats) -> None:
    """A vehicle's nose speaks for the rest of it, which is all that there will be once it has stopped."""
    parts = np.flatnonzero((found[:, REST] >= 0) & (found[:, LENGTH_M] > _BICYCLE_M))
    noses, rests = owners[parts], owners[found[parts, REST].astype(int)]
    for field in ("odds", "moved_s"):
        filters[field][rests] = np.maximum(filters[field][rests], filters[field][noses])


def _could_move(found: Floats, speeds_mps: Floats) -> Bools:
    """Far off, the ground's own height is too vague to tell a low thing by, and a few returns are only foliage."""
    beyond_m, height_m = np.maximum(found[:, RANGE_M] - 12.0, 0.0), found[:, HEIGHT_M]
    upright = (height_m > np.minimum(0.08 * beyond_m, 0.8)) & (
        (height_m < _BODY_HEIGHT_M[1]) | (found[:, LENGTH_M] > 1.5)
    )
    # Close by, a single ring high up lies on a bonnet or a table, and slides over it as the robot moves.
    upright &= (found[:, UPRIGHT_M] > 0.05) | (height_m < _BODY_HEIGHT_M[0]) | (found[:, RANGE_M] > _BODIES_WITHIN_M)
    return (
        upright
        & (speeds_mps < 15.0 * height_m)
        & (found[:, ACROSS_M] > np.where(speeds_mps > _CAR_MPS, 3.0, 0.5) * _SILHOUETTE_M)
    )


def _is_much(count: Floats, total: Floats) -> Bools:
    return (count >= np.minimum(_FEWEST, np.maximum(total, 2))) & (count >= _LEAST_SHARE * total)


def _is_a_body(filters: NDArray[np.void]) -> Bools:
    return (
        (filters["length_m"] > _BODY_M[0]) & (filters["length_m"] < _BODY_M[1]) & (filters["across_m"] > _SILHOUETTE_M)
    )


def _is_part(track: Track, vehicle: Track) -> bool:
    """A vehicle's side falls to pieces at a glancing angle."""
    slip_mps = math.hypot(track.vx - vehicle.vx, track.vy - vehicle.vy)
    inside = any(math.hypot(track.x - x, track.y - y) < radius_m + 0.3 for x, y, radius_m in vehicle.discs())
    return (track.length_m, track.id) < (vehicle.length_m, vehicle.id) and slip_mps < 0.3 * vehicle.speed_mps and inside


def _track_of(t: float, own: np.void) -> Track:
    identity, state, covariance, box, _, _, height_m, seen_s, _, odds, _ = cast(tuple[Any, ...], own.item())
    (x, y), velocity, (dx, dy, length_m, width_m, yaw_rad) = state[0].tolist(), state[1].tolist(), box.tolist()
    vx, vy = velocity if odds >= _SUSPECT else (0.0, 0.0)
    speed_mps = math.hypot(vx, vy)
    kind = (
        "car"
        if length_m > 2.6 or speed_mps > _CAR_MPS
        else "bicycle"
        if length_m > _BICYCLE_M or speed_mps > 2.8
        else "person"
    )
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


@kernel
def _fit_boxes(columns: Floats, owners: Ints, states: Floats, boxes: Floats) -> None:
    """About each filter's columns, along their longest axis."""
    moments, spans_m = np.zeros((len(states), 6)), np.full((len(states), 4), -np.inf)
    for n in range(len(columns)):
        k = owners[n]
        if k >= 0:
            x, y = columns[n, 0] - states[k, 0, 0], columns[n, 1] - states[k, 0, 1]
            for field, value in enumerate((1.0, x, y, x * x, x * y, y * y)):
                moments[k, field] += value
    axes = np.zeros((len(states), 2))
    for k in np.flatnonzero(moments[:, 0]):
        count, x, y, xx, xy, yy = moments[k]
        boxes[k, 4] = 0.5 * math.atan2(2 * (xy - x * y / count), xx - x * x / count - yy + y * y / count)
        if states[k, 1, 0] ** 2 + states[k, 1, 1] ** 2 > 9.0:  # So fast a thing points where it goes.
            boxes[k, 4] = math.atan2(states[k, 1, 1], states[k, 1, 0])
        axes[k, 0], axes[k, 1] = math.cos(boxes[k, 4]), math.sin(boxes[k, 4])
    for n in range(len(columns)):
        k = owners[n]
        if k >= 0:
            x, y = columns[n, 0] - states[k, 0, 0], columns[n, 1] - states[k, 0, 1]
            along, across = x * axes[k, 0] + y * axes[k, 1], y * axes[k, 0] - x * axes[k, 1]
            for field, value in enumerate((along, -along, across, -across)):
                spans_m[k, field] = max(spans_m[k, field], value)
    for k in np.flatnonzero(moments[:, 0]):
        along, across = (spans_m[k, 0] - spans_m[k, 1]) / 2, (spans_m[k, 2] - spans_m[k, 3]) / 2
        boxes[k, 2], boxes[k, 3] = spans_m[k, 0] + spans_m[k, 1], spans_m[k, 2] + spans_m[k, 3]
        if boxes[k, 3] > boxes[k, 2]:
            boxes[k, 2], boxes[k, 3], boxes[k, 4] = boxes[k, 3], boxes[k, 2], boxes[k, 4] + math.pi / 2
        long = boxes[k, 2] > 1.0  # A walker's filtered place is steadier than the box about their swinging legs.
        boxes[k, 0] = long * (along * axes[k, 0] - across * axes[k, 1])
        boxes[k, 1] = long * (along * axes[k, 1] + across * axes[k, 0])
