"""Finds what moves: clusters of tall returns, followed from scan to scan by a bank of Kalman filters."""

import math
from collections import deque
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment

from trundle.arrays import Bools, Floats, Ints
from trundle.geometry.plane import Pose2, to_body, to_world
from trundle.perception.clusters import BODY_LENGTH_M, clusters
from trundle.perception.ground_segmentation import sector_of

PERSON_RADIUS_M = 0.25
_LOOK_BACK_S = 0.6
_UNSEEN_S = 0.6
_CONFIRMED = 2
OUTSIDE_IDS = 2**31
"""Ids from here up are those of tracks from outside."""
_NO_MATCH = 1e6
_WALKING_MPS = 0.6
_SILHOUETTE_M = 0.15
"""Anyone is wider across the line of sight. A wall that is seen edge-on falls into thinner pieces, which slide."""

_TRACK = np.dtype(
    [
        ("id", int),
        ("state", float, (2, 2)),  # Position, then velocity.
        ("covariance", float, (2, 2)),  # The same for both axes.
        ("length_m", float),
        ("width_m", float),
        ("seen_s", float),
        ("sightings", int),
        ("stood_at", float, 2),  # A point that was on it a moment ago,
        ("stood_s", float),  # and when.
        ("confirmations", int),
        ("moved_s", float),
    ]
)


@dataclass(frozen=True)
class Track:
    """In the odom frame."""

    id: int
    kind: str
    """`person`, `bicycle` or `car`."""
    x: float
    y: float
    vx: float
    vy: float


@dataclass(frozen=True)
class Scale:
    """The size and speed of what a tracker looks for."""

    cell_m: float
    reach_m: float
    longest_m: float
    fine_reach_m: float
    fastest_mps: float
    noise_m: float
    acceleration_mps2: float
    splits_within_m: float
    parked_after_s: float


ON_FOOT = Scale(
    cell_m=0.2, reach_m=16.0, longest_m=2.2, fastest_mps=7.0, noise_m=0.08, acceleration_mps2=2.0,
    fine_reach_m=8.0, splits_within_m=0.8, parked_after_s=math.inf,
)  # fmt: skip
ON_WHEELS = Scale(
    cell_m=0.5, reach_m=80.0, longest_m=14.0, fastest_mps=18.0, noise_m=0.5, acceleration_mps2=4.0,
    fine_reach_m=0.0, splits_within_m=0.0, parked_after_s=5.0,
)  # fmt: skip


@dataclass(frozen=True, eq=False)
class FreeSpace:
    """How far rays went, by sector, from a LiDAR at a pose in the odom frame."""

    lidar_pose: Pose2
    free_m: Floats

    def holds(self, points_odom: Floats, margin_m: float) -> Bools:
        offsets = to_body(self.lidar_pose, points_odom)
        return np.hypot(*offsets.T) < self.free_m[sector_of(offsets)] - margin_m


class Tracker:
    """A track is confirmed as moving only once it stands where rays passed before, or rays pass where it stood.

    Without that, the shifting edges of occlusions on walls would be taken for people.
    """

    def __init__(self, scale: Scale, first_id: int) -> None:
        """Ids go up in twos, so that two trackers never share one."""
        self._scale = scale
        self._tracks = np.zeros(0, _TRACK)
        self._views: deque[tuple[float, FreeSpace]] = deque()
        self._next_id = first_id

    def update(self, t: float, pose: Pose2, free: FreeSpace, tall_base: Floats) -> list[Track]:
        elapsed_s = t - self._views[-1][0] if self._views else 0.0
        if not 0.0 <= elapsed_s <= _UNSEEN_S:
            self.forget()
        self._views.append((t, free))
        while self._views[0][0] < t - _LOOK_BACK_S - 1e-3:
            self._views.popleft()
        centres, samples, lengths_m, widths_m = clusters(
            tall_base, self._scale.cell_m, self._scale.reach_m, self._scale.longest_m, self._scale.fine_reach_m
        )
        centres, samples = to_world(pose, centres), to_world(pose, samples)
        self._predict(elapsed_s)
        rows, columns = self._associate(centres)
        self._correct(t, rows, centres[columns], samples[columns], lengths_m[columns], widths_m[columns])
        unclaimed = np.bincount(columns, minlength=len(centres)) == 0
        alive = t - self._tracks["seen_s"] < np.where(self._tracks["confirmations"] >= _CONFIRMED, _UNSEEN_S, 0.15)
        born = self._born(t, centres[unclaimed], samples[unclaimed], lengths_m[unclaimed], widths_m[unclaimed])
        self._tracks = np.concatenate([self._tracks.compress(alive), born], dtype=_TRACK)
        return [_track_of(track) for track in self._tracks[self._tracks["confirmations"] >= _CONFIRMED]]

    def forget(self) -> None:
        self._tracks, self._views = self._tracks[:0], deque()

    def tentative(self) -> list[Track]:
        """What moves like a person and is not yet confirmed. Where others occlude it, that can take over a second."""
        tracks = self._tracks.compress(self._tracks["confirmations"] < _CONFIRMED)
        like_a_person = (tracks["length_m"] > BODY_LENGTH_M[0]) & (tracks["length_m"] < BODY_LENGTH_M[1])
        like_a_person &= tracks["width_m"] > _SILHOUETTE_M
        walking = (tracks["sightings"] > 2) & (np.hypot(*tracks["state"][:, 1].T) > _WALKING_MPS)
        return [_track_of(track) for track in tracks.compress(like_a_person & walking)]

    def _predict(self, elapsed_s: float) -> None:
        tracks, step, push = (
            self._tracks,
            np.array([[1.0, elapsed_s], [0.0, 1.0]]),
            np.array([elapsed_s**2 / 2, elapsed_s]),
        )
        tracks["state"] = step @ tracks["state"]
        tracks["covariance"] = (
            step @ tracks["covariance"] @ step.T + np.outer(push, push) * self._scale.acceleration_mps2**2
        )

    def _associate(self, centres: Floats) -> tuple[Ints, Ints]:
        gates_m = 3.0 * np.sqrt(self._tracks["covariance"][:, :1, 0] + 2 * self._scale.noise_m**2)
        offsets = self._tracks["state"][:, :1] - centres
        distances_m = np.hypot(offsets[..., 0], offsets[..., 1])
        costs = np.where(distances_m < gates_m, distances_m + 0.1 * gates_m, _NO_MATCH)
        rows, columns = linear_sum_assignment(costs)
        matched = costs[rows, columns] < _NO_MATCH
        return rows[matched], columns[matched]

    def _correct(
        self, t: float, rows: Ints, centres: Floats, samples: Floats, lengths_m: Floats, widths_m: Floats
    ) -> None:
        tracks, scale = self._tracks.take(rows), self._scale
        gains = tracks["covariance"][:, :, :1] / (tracks["covariance"][:, :1, :1] + scale.noise_m**2)
        tracks["state"] += gains * (centres[:, None] - tracks["state"][:, :1])
        tracks["covariance"] -= gains * tracks["covariance"][:, :1]
        tracks["length_m"] += 0.3 * (lengths_m - tracks["length_m"])
        tracks["width_m"] += 0.3 * (widths_m - tracks["width_m"])
        tracks["seen_s"], tracks["sightings"] = t, tracks["sightings"] + 1
        margin_m = 1.25 * scale.cell_m
        shown = self._views[0][1].holds(samples, margin_m) | self._views[-1][1].holds(tracks["stood_at"], margin_m)
        moving = shown & (tracks["sightings"] > 2) & (np.hypot(*tracks["state"][:, 1].T) > 2 * scale.cell_m)
        tracks["moved_s"][moving] = t
        # A passing car's track can jump to a parked one, which would then count as traffic for ever.
        known = (tracks["confirmations"] >= _CONFIRMED) & (t - tracks["moved_s"] < scale.parked_after_s)
        tracks["confirmations"] = np.where(moving | known, tracks["confirmations"] + 1, 0)
        old = t - tracks["stood_s"] > 1.5 * _LOOK_BACK_S
        tracks["stood_at"][old], tracks["stood_s"][old] = samples[old], t
        self._tracks[rows] = tracks

    def _born(
        self, t: float, centres: Floats, samples: Floats, lengths_m: Floats, widths_m: Floats
    ) -> NDArray[np.void]:
        born = np.zeros(len(centres), _TRACK)
        born["id"] = (self._next_id + 2 * np.arange(len(born))) % OUTSIDE_IDS
        born["state"][:, 0], born["stood_at"], born["length_m"], born["width_m"] = centres, samples, lengths_m, widths_m
        born["covariance"] = np.diag([self._scale.noise_m, self._scale.fastest_mps / 3]) ** 2
        known = self._tracks["state"][self._tracks["confirmations"] >= _CONFIRMED, 0]
        gaps_m = np.linalg.norm(centres[:, None] - known, axis=2).min(axis=1, initial=np.inf)
        # What comes out from behind someone is most likely someone else, and there is no time to confirm it.
        born["confirmations"] = _CONFIRMED * (
            (gaps_m < self._scale.splits_within_m) & (lengths_m < self._scale.splits_within_m)
        )
        born["seen_s"], born["stood_s"], born["sightings"] = t, t, 1
        self._next_id += 2 * len(born)
        return born


def _track_of(track: np.void) -> Track:
    speed_mps = math.hypot(*track["state"][1])
    kind = "car" if track["length_m"] > 2.6 or speed_mps > 7.5 else "bicycle" if speed_mps > 2.8 else "person"
    return Track(int(track["id"]), kind, *track["state"].reshape(-1).tolist())
