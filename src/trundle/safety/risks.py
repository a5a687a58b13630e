"""All that the one check weighs. A new hazard is a point or a mover here, and needs no rule of its own."""

import math
from dataclasses import dataclass, field, replace
from functools import lru_cache

import numpy as np

from trundle.arrays import Floats, no_points
from trundle.perception.surroundings import Surroundings
from trundle.perception.track import CONFIRMED, MOVING_MPS, SUSPECTED, Track

CREEP_MPS = 0.6
"""What only may happen slows the robot to this and no further, or it would freeze beside every doorway."""
CLOSE_M, CLOSE_MPS = 0.3, 1.0
"""So near to anything that could be alive or open, the robot is no faster than that."""
X, Y, VX, VY, RADIUS_M, SPREAD_MPS = range(6)
"""A mover's columns: a disc that moves, and how fast it grows."""
_WALKER_MPS = 1.4
_TRACK_ERROR_M, _STRAYING_MPS = 0.05, 0.15  # How fast a recorded walker leaves a straight line.
_MOST_UNSURE_MPS = 0.55  # A new track's velocity is vaguer, but would then close the whole sidewalk.
_VEER_MPS, _VEER_SHARE = 0.35, 0.5  # A sudden turn, and its share of a walker's pace. The faster turn no harder.
_NO_TIME_TO_CONFIRM_M = 3.0


def _no_movers() -> Floats:
    return np.empty((0, 6))


@dataclass(frozen=True, eq=False)
class Risks:
    """In the odom frame."""

    solid: Floats = field(default_factory=no_points)
    """Obstacles and drops."""
    unknown: Floats = field(default_factory=no_points)
    """Where ground that is known to be free ends."""
    tall: Floats = field(default_factory=no_points)
    movers: Floats = field(default_factory=_no_movers)
    """Tracks, as they are expected to go on."""
    veering: Floats = field(default_factory=_no_movers)
    """The same, should they turn suddenly, and those that are not yet confirmed."""
    hidden: Floats = field(default_factory=_no_movers)
    """Whoever may step out from an occlusion."""

    @classmethod
    @lru_cache(maxsize=1)  # The planner and the guard may share a process.
    def of(cls, seen: Surroundings) -> "Risks":
        movers, veering = list[tuple[float, ...]](), list[tuple[float, ...]]()
        for track in seen.near_tracks():
            is_close = math.dist((track.x, track.y), seen.lidar_pose[:2]) < _NO_TIME_TO_CONFIRM_M
            if track.existence >= (SUSPECTED if is_close else CONFIRMED):
                movers += _discs(track, _STRAYING_MPS + min(1.2 * track.velocity_sigma_mps, _MOST_UNSURE_MPS))
            if track.height_m and track.kind != "car" and track.speed_mps > MOVING_MPS:
                veering += _discs(track, _VEER_MPS + _VEER_SHARE * min(track.speed_mps, _WALKER_MPS))
        hidden = np.column_stack([seen.occlusions, np.tile([0.0, 0.0, 0.0, _WALKER_MPS], (len(seen.occlusions), 1))])
        solid = no_points() if seen.obstacles is None else seen.obstacles
        return cls(solid, seen.unknown, seen.tall, np.reshape(movers, (-1, 6)), np.reshape(veering, (-1, 6)), hidden)

    def later(self, elapsed_s: float) -> "Risks":
        movers, veering = self.movers.copy(), self.veering.copy()
        for rows in (movers, veering):
            rows[:, X : Y + 1] += rows[:, VX : VY + 1] * elapsed_s
        return replace(self, movers=movers, veering=veering)

    def on_a_road(self) -> "Risks":
        """There, slowing for what only may happen is the greater risk."""
        return Risks(self.solid, self.unknown, movers=self.movers)


def _discs(track: Track, spread_mps: float) -> list[tuple[float, ...]]:
    error_m = _TRACK_ERROR_M + track.position_sigma_m * bool(track.hidden_s) / 2
    return [(x, y, track.vx, track.vy, radius_m + error_m, spread_mps) for x, y, radius_m in track.discs()]
