"""What perception hands on from each scan, in the odom frame."""

import math
from dataclasses import dataclass, field

import numpy as np

from trundle.arrays import Floats, no_points
from trundle.geometry.plane import Pose2
from trundle.perception.returns import SECTORS, sector_of
from trundle.perception.track import Track

_NEAR_M, _COMING_S = 12.0, 4.0  # Whoever is farther off than that, and their way in that time, cannot matter yet.
TALL_CLOSE_M, TALL_SPACINGS_M = 5.0, (0.1, 0.2)
"""Of the tall points within that distance of the robot, and beyond it."""


@dataclass(frozen=True, eq=False)
class Surroundings:
    stamp_ns: int
    """The end of the sweep."""
    obstacles: Floats | None
    """(N, 2): obstacles and drops that are seen now, or remembered close by. None when blind."""
    sight_m: tuple[float, float] = (0.0, 0.0)
    """How far the sensors can show a drop or a thin bar, ahead and behind. Behind is NaN if none looks there."""
    tracks: tuple[Track, ...] = ()
    """Confirmed to move."""
    tall: Floats = field(default_factory=no_points)
    """(N, 2): whatever blocks the view, out to the LiDAR's range. Any of it may be alive, or open."""
    lidar_pose: Pose2 = (0.0, 0.0, 0.0)
    range_m: Floats = field(default_factory=lambda: np.zeros(SECTORS))
    """By sector: how far the LiDAR would see something tall; 0 where it gives no returns."""
    tentative: tuple[Track, ...] = ()
    """What has a person's size or pace, but has not been seen to move."""
    lasting: Floats | None = None
    """(N, 2): all obstacles and drops that do not walk, seen or remembered. None if those are just `obstacles`."""
    unknown: Floats = field(default_factory=no_points)
    """(N, 2): the frontier, where ground that is known to be free ends."""
    unvouched: Floats = field(default_factory=no_points)
    """(N, 2): the part of the frontier that lies in the blind zone, which driving on cannot bring into view."""
    occlusions: Floats = field(default_factory=no_points)
    """(N, 2): where someone may be who is not tracked: just out of sight, or where something has just stirred."""

    def view_m(self, bearing_rad: float) -> float:
        """That range, over a fan about a bearing in the odom frame."""
        turned_rad = bearing_rad - self.lidar_pose[2] + np.radians([-10.0, 0.0, 10.0])
        return float(self.range_m[sector_of(np.column_stack([np.cos(turned_rad), np.sin(turned_rad)]))].min())

    def near_tracks(self) -> list[Track]:
        """Confirmed or not."""
        return [
            each
            for each in (*self.tracks, *self.tentative)
            if math.dist((each.x, each.y), self.lidar_pose[:2]) < _NEAR_M + _COMING_S * min(each.speed_mps, 6.0)
        ]

    def people(self) -> Floats:
        """(M, 6): id, place, velocity and radius of those. A long one is several, with fractions on its id."""
        rows = [
            (each.id + k / 16, x, y, each.vx, each.vy, radius_m)
            for each in self.near_tracks()
            for k, (x, y, radius_m) in enumerate(each.discs())
        ]
        return np.array(rows, float).reshape(-1, 6)
