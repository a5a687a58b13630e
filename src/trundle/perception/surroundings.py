"""From a raw scan to what planning needs, in the odom frame."""

import math
from dataclasses import dataclass, field, replace

import numpy as np
from scipy import ndimage

from trundle.arrays import Floats
from trundle.geometry.plane import Pose2, to_world
from trundle.geometry.voxels import thin
from trundle.perception.blind_zone import BlindZoneMemory
from trundle.perception.ground_segmentation import (
    FARTHEST_M,
    FREE_M,
    GROUND_M,
    LOWEST_SLOPE,
    SECTORS,
    TALL_M,
    Terrain,
    sector_of,
    segment_ground,
)
from trundle.perception.obstacles import obstacles_with_tops
from trundle.perception.outside_tracks import OutsideTracks
from trundle.perception.tracking import ON_FOOT, ON_WHEELS, FreeSpace, Track, Tracker
from trundle.robot.chassis import Robot
from trundle.sensors.deskew import Crop, deskew
from trundle.sensors.measurements import Scan
from trundle.sensors.odometer import Odometer, ResetWatch
from trundle.settings import Settings

_FEWEST_POINTS = 50
_SIGHT_SECTORS = 15
_CAR_MPS = 3.0
_NO_TIME_TO_CONFIRM_M = 3.0
_GRID_PER_M = 1024  # Such numbers pass through a message's float32 unchanged, for 16 km.


@dataclass(frozen=True, eq=False)
class Surroundings:
    stamp_ns: int
    """The end of the sweep."""
    obstacles: Floats | None
    """(N, 2), seen or remembered. None when blind."""
    sight_m: tuple[float, float] = (0.0, 0.0)
    """How far the way is accounted for, ahead and behind. Behind is NaN if the LiDAR does not look there."""
    tracks: tuple[Track, ...] = ()
    """Confirmed to move."""
    tall: Floats = field(default_factory=lambda: np.empty((0, 2)))
    """(N, 2): whatever blocks the view, out to the LiDAR's range."""
    lidar_pose: Pose2 = (0.0, 0.0, 0.0)
    range_m: Floats = field(default_factory=lambda: np.zeros(SECTORS))
    """By sector: how far the LiDAR would see something tall; 0 where it gives no returns."""
    tentative: tuple[Track, ...] = ()
    """Tracks that may be people or the edges of occlusions: enough to slow for, and close by, to stop for."""

    def view_m(self, bearing_rad: float) -> float:
        """That range, over a fan about a bearing in the odom frame."""
        turned_rad = bearing_rad - self.lidar_pose[2] + np.radians([-10.0, 0.0, 10.0])
        return float(self.range_m[sector_of(np.column_stack([np.cos(turned_rad), np.sin(turned_rad)]))].min())

    def people(self) -> Floats:
        """(M, 5): id, place and velocity of all that shares the sidewalk."""
        near = [m for m in self.tracks if math.dist((m.x, m.y), self.lidar_pose[:2]) < ON_FOOT.reach_m - 1.0]
        near += [m for m in self.tentative if math.dist((m.x, m.y), self.lidar_pose[:2]) < _NO_TIME_TO_CONFIRM_M]
        return np.array([(m.id, m.x, m.y, m.vx, m.vy) for m in near if m.kind != "car"], float).reshape(-1, 5)


class Perception:
    def __init__(self, settings: Settings, odometer: Odometer, tracking: bool = True) -> None:
        """Without `tracking` it only finds obstacles, as the guard's own process does."""
        self._robot = settings.robot
        self._crop = Crop.of(settings)
        self._odometer = odometer
        self._memory = BlindZoneMemory(settings.robot)
        self._trackers = (Tracker(ON_FOOT, 1), Tracker(ON_WHEELS, 2)) if tracking else None
        self._outside = OutsideTracks(settings.plugins.track_sources if tracking else (), Robot.of(settings.robot))
        self._last_ns: int | None = None
        self._resets = ResetWatch()

    def confirm_clear(self) -> None:
        """An operator vouches for the blind zone as it is now, so what was remembered there has gone."""
        self._memory.forget_obstacles()

    def look(self, scan: Scan) -> Surroundings:
        first_ns, end_ns = scan.sweep_ns
        pose = self._odometer.pose(end_ns)
        if old_frame := self._resets.old_frame(self._odometer.origin):
            self._memory.move(old_frame)
            for tracker in self._trackers or ():
                tracker.forget()
        points = deskew(scan, self._odometer.twist(first_ns, end_ns), self._crop, end_ns)
        if len(points) < _FEWEST_POINTS:
            return Surroundings(end_ns, None)
        terrain = segment_ground(points, scan.T_base_lidar[:3, 3], self._robot)
        fresh = obstacles_with_tops(terrain, self._robot)
        if pose is None:  # With no odometry they have no place in the odom frame.
            return Surroundings(end_ns, None)
        fresh[:, :2] = to_world(pose, fresh[:, :2])
        elapsed_s = 0.0 if self._last_ns is None else min(abs(end_ns - self._last_ns) * 1e-9, 0.3)
        self._last_ns = end_ns
        remembered = self._memory.update(pose, terrain, fresh, elapsed_s)
        seen = Surroundings(end_ns, _rounded(np.vstack([fresh[:, :2], remembered])), self._sight_m(terrain))
        return seen if self._trackers is None else self._with_tracks(seen, pose, terrain, *self._trackers)

    def _sight_m(self, terrain: Terrain) -> tuple[float, float]:
        # A few empty sectors are a thin mast or a sparse scan; more are a covered window or a void.
        seen_m = ndimage.maximum_filter1d(terrain.sectors[:, GROUND_M], 5, mode="wrap")
        fan = np.arange(-_SIGHT_SECTORS, _SIGHT_SECTORS)
        ahead_m = float(seen_m[SECTORS // 2 + fan].min() + terrain.lidar_base[0])
        if self._robot.field_of_view_deg < 360 and np.isinf(terrain.sectors[fan, LOWEST_SLOPE]).all():
            return ahead_m, math.nan
        return ahead_m, float(seen_m[fan].min() - terrain.lidar_base[0])

    def _with_tracks(
        self, seen: Surroundings, pose: Pose2, terrain: Terrain, near: Tracker, far: Tracker
    ) -> Surroundings:
        raised, (lidar_x, lidar_y) = terrain.raised, to_world(pose, terrain.lidar_base[:2])
        tall = thin(raised[:, :2].compress((raised[:, 2] > TALL_M) & (raised[:, 2] < 2.0), axis=0), 0.05)
        has_returns = ndimage.maximum_filter1d(terrain.sectors[:, FARTHEST_M], 3, mode="wrap") > 0
        free_m = np.where(
            terrain.sectors[:, FARTHEST_M] > 0, np.minimum(terrain.sectors[:, FREE_M], self._crop.max_range_m), 0.0
        )
        free = FreeSpace((lidar_x, lidar_y, pose[2]), ndimage.minimum_filter1d(free_m, 3, mode="wrap"))
        t, sparse = seen.stamp_ns * 1e-9, thin(tall, 0.2)
        on_foot, on_wheels = near.update(t, pose, free, tall), far.update(t, pose, free, sparse)
        # Close by, the finer tracker knows people and bicycles better, and the coarser one knows cars.
        coarse = [
            m
            for m in on_wheels
            if math.dist((m.x, m.y), pose[:2]) > ON_FOOT.reach_m - 1.0
            or (m.kind == "car" and math.hypot(m.vx, m.vy) > _CAR_MPS)
        ]
        fine = [m for m in on_foot if not any(math.dist((m.x, m.y), (other.x, other.y)) < 2.0 for other in coarse)]
        return replace(
            seen,
            tracks=(*fine, *coarse, *self._outside.at(t, pose)),
            tall=_rounded(to_world(pose, sparse)),
            lidar_pose=free.lidar_pose,
            range_m=has_returns * self._crop.max_range_m,
            tentative=tuple(near.tentative()),
        )


def _rounded(points: Floats) -> Floats:
    return np.round(points * _GRID_PER_M) / _GRID_PER_M
