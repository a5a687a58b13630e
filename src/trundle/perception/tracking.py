"""Finds what moves: clusters of tall returns, followed from scan to scan."""

import math
from collections import deque
from dataclasses import dataclass, field

import numpy as np
from scipy import ndimage
from scipy.optimize import linear_sum_assignment

from trundle.arrays import Bools, Floats
from trundle.geometry.plane import Pose2, to_body, to_world
from trundle.perception.terrain import FARTHEST_M, FREE_M, SECTORS, Terrain, sector_of

_LOOK_BACK_S = 0.6
_UNSEEN_S = 0.6
_FREE_MARGIN_M = 0.25
_MAX_CLUSTERS = 200


@dataclass(frozen=True)
class Mover:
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
    fastest_mps: float
    noise_m: float
    acceleration_mps2: float


ON_FOOT = Scale(cell_m=0.2, reach_m=16.0, longest_m=2.2, fastest_mps=7.0, noise_m=0.08, acceleration_mps2=2.0)


@dataclass(eq=False)
class _Track:
    id: int
    state: Floats
    """[[x, y], [vx, vy]]."""
    covariance: Floats
    """2 x 2, the same for both axes."""
    length_m: float
    sightings: deque[tuple[float, Floats]] = field(default_factory=deque)
    moved: int = 0


class MoverTracker:
    """A track counts as moving only once it stands where rays passed before, or rays pass where it stood.

    Without that, the shifting edges of shadows on walls would be taken for people.
    """

    def __init__(self, scale: Scale, first_id: int = 1) -> None:
        self._scale = scale
        self._tracks: list[_Track] = []
        self._views: deque[tuple[float, Pose2, Floats]] = deque()
        self._next_id = first_id

    def update(self, t: float, pose: Pose2, terrain: Terrain, tall_base: Floats) -> list[Mover]:
        elapsed_s = t - self._views[-1][0] if self._views else 0.0
        if not 0.0 <= elapsed_s <= _UNSEEN_S:
            self._tracks, self._views = [], deque()
        lidar_x, lidar_y = to_world(pose, terrain.lidar_base[:2])
        free_m = np.minimum(terrain.sectors[:, FREE_M], terrain.sectors[:, FARTHEST_M])
        self._views.append((t, (lidar_x, lidar_y, pose[2]), ndimage.minimum_filter1d(free_m, 3, mode="wrap")))
        while self._views[0][0] < t - _LOOK_BACK_S - 1e-3:
            self._views.popleft()
        centres, samples, lengths_m = _clusters(tall_base, self._scale)
        self._associate(t, elapsed_s, to_world(pose, centres), to_world(pose, samples), lengths_m)
        seen = [track for track in self._tracks if track.sightings[-1][0] == t and track.moved < 2]
        if seen:
            arrived = _was_free(self._views[0], np.array([track.sightings[-1][1] for track in seen]))
            left = _was_free(self._views[-1], np.array([track.sightings[0][1] for track in seen]))
            for track, shown in zip(seen, arrived | left, strict=True):
                moving = len(track.sightings) > 2 and math.hypot(*track.state[1]) > 0.4
                track.moved = track.moved + 1 if shown and moving else 0
        return [_mover(track) for track in self._tracks if track.moved >= 2]

    def _associate(self, t: float, elapsed_s: float, centres: Floats, samples: Floats, lengths_m: Floats) -> None:
        scale = self._scale
        step, push = np.array([[1.0, elapsed_s], [0.0, 1.0]]), np.array([elapsed_s**2 / 2, elapsed_s])
        noise = np.outer(push, push) * scale.acceleration_mps2**2
        for track in self._tracks:
            track.state, track.covariance = step @ track.state, step @ track.covariance @ step.T + noise
        predicted = np.array([track.state[0] for track in self._tracks]).reshape(-1, 2)
        gates_m = np.array([3.0 * math.sqrt(track.covariance[0, 0] + 2 * scale.noise_m**2) for track in self._tracks])
        distances_m = np.linalg.norm(predicted[:, None] - centres, axis=2)
        costs = np.where(distances_m < gates_m[:, None], distances_m + 0.1 * gates_m[:, None], 1e6)
        unclaimed = set(range(len(centres)))
        for row, column in np.transpose(linear_sum_assignment(costs)).tolist():
            if costs[row, column] < 1e6:
                track = self._tracks[row]
                gain = track.covariance[:, :1] / (track.covariance[0, 0] + scale.noise_m**2)
                track.state = track.state + gain * (centres[column] - track.state[0])
                track.covariance = track.covariance - gain * track.covariance[0]
                track.length_m += 0.3 * (lengths_m[column] - track.length_m)
                track.sightings.append((t, samples[column]))
                while track.sightings[0][0] < t - _LOOK_BACK_S - 1e-3:
                    track.sightings.popleft()
                unclaimed.remove(column)
        self._tracks = [
            track for track in self._tracks if t - track.sightings[-1][0] < (_UNSEEN_S if track.moved else 0.15)
        ]
        for column in sorted(unclaimed):
            covariance = np.diag([scale.noise_m, scale.fastest_mps / 3]) ** 2
            state = np.array([centres[column], [0.0, 0.0]])
            self._tracks.append(
                _Track(self._next_id, state, covariance, lengths_m[column], deque([(t, samples[column])]))
            )
            self._next_id += 1


def _mover(track: _Track) -> Mover:
    speed_mps = math.hypot(*track.state[1])
    kind = "car" if track.length_m > 2.4 or speed_mps > 9.0 else "bicycle" if speed_mps > 3.2 else "person"
    return Mover(track.id, kind, *track.state.reshape(-1).tolist())


def _was_free(view: tuple[float, Pose2, Floats], points_odom: Floats) -> Bools:
    offsets = to_body(view[1], points_odom)
    return np.hypot(*offsets.T) < view[2][sector_of(offsets) % SECTORS] - _FREE_MARGIN_M


def _clusters(points: Floats, scale: Scale) -> tuple[Floats, Floats, Floats]:
    """For each cluster that is short enough, nearest first: its centre, a point truly on it, and its length."""
    points = points[np.abs(points).max(axis=1, initial=0.0) < scale.reach_m]
    side = math.ceil(2 * scale.reach_m / scale.cell_m) + 1
    cells = tuple(((points + scale.reach_m) / scale.cell_m).astype(int).T)
    occupied = np.zeros((side, side), bool)
    occupied[cells] = True
    grid, count = ndimage.label(occupied, np.ones((3, 3), bool))
    labels = grid[cells] - 1
    sizes = np.bincount(labels, minlength=count)
    centres = np.column_stack([np.bincount(labels, points[:, axis], count) / sizes for axis in (0, 1)])
    offsets_m = np.hypot(*(points - centres[labels]).T)
    order = np.lexsort((offsets_m, labels))
    ends = np.cumsum(sizes)
    samples, lengths_m = points[order[ends - sizes]], 2 * offsets_m[order[ends - 1]]
    kept = np.flatnonzero((lengths_m < scale.longest_m) & (sizes >= 2))
    kept = kept[np.argsort(np.hypot(*centres[kept].T))[:_MAX_CLUSTERS]]
    return centres[kept], samples[kept], lengths_m[kept]
