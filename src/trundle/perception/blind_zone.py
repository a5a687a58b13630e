"""Remembers obstacles that have passed under the lowest beam or out of the field of view."""

import numpy as np

from trundle.arrays import Floats
from trundle.geometry.nearness import are_near
from trundle.geometry.plane import Pose2, to_body, to_world
from trundle.geometry.voxels import voxel_groups
from trundle.perception.ground_segmentation import LOWEST_SLOPE, TALL_M, Terrain, sector_of
from trundle.robot.footprint import covers, shape_of
from trundle.settings import RobotSettings

_REACH_M = 4.5
_CELL_M = 0.05
_LOW_PATIENCE_S = 1.0
_CONFIRM_S, _SAME_THING_M = 0.65, 0.3
"""What only one scan has seen is a snowflake, and would never be cleared from the blind zone."""
_LOW_VIEW_MARGIN_M = 0.7
"""A kerb shows only against ground in front of it, so it is in view only well outside the blind zone."""


class BlindZoneMemory:
    def __init__(self, robot: RobotSettings) -> None:
        self._robot = robot
        self._rows: Floats = np.empty((0, 5))
        """x and y in odom, the top's height, seconds unseen while in view, and seconds left for a second sighting."""

    def forget_obstacles(self) -> None:
        """Drops stay, since nobody carries a kerb away, but for the far edge of a low thing, which looks like one."""
        places, raised = self._rows[:, :2], self._rows[:, 2] > 0.0
        self._rows = self._rows[~are_near(places, places[raised], _SAME_THING_M)]

    def move(self, old_frame: Pose2) -> None:
        """Odometry was reset. What lies in the blind zone could not be seen again, so it is carried over."""
        self._rows[:, :2] = to_world(old_frame, self._rows[:, :2])

    def update(self, pose: Pose2, terrain: Terrain, fresh_odom: Floats, elapsed_s: float) -> Floats:
        """Take in (N, 3) obstacles with the heights of their tops. Returns the (M, 2) remembered ones."""
        rows = self._rows
        points_base = to_body(pose, rows[:, :2])
        underneath = covers(shape_of(self._robot), points_base, 0.0)
        offsets = points_base - terrain.lidar_base[:2]
        ranges_m, low = np.hypot(*offsets.T), rows[:, 2] < TALL_M
        slopes = terrain.sectors[sector_of(offsets), LOWEST_SLOPE]
        lidar_m = terrain.lidar_base[2] + self._robot.base_height_m
        in_view = lidar_m + slopes * np.maximum(ranges_m - low * _LOW_VIEW_MARGIN_M, 0.01) < rows[:, 2] - 0.05 * ~low
        rows[:, 3] += in_view * elapsed_s
        rows[:, 4] -= elapsed_s
        unseen = np.where(low, rows[:, 3] < _LOW_PATIENCE_S, ~in_view)
        fresh = fresh_odom.compress(np.hypot(*(fresh_odom[:, :2] - pose[:2]).T) < _REACH_M, axis=0)
        merged = np.vstack([np.column_stack([fresh, np.tile([0.0, _CONFIRM_S], (len(fresh), 1))]), rows])
        things = voxel_groups(np.ascontiguousarray(merged[:, :2]), _SAME_THING_M)[0]
        now, before = (np.bincount(part, minlength=len(things)) > 0 for part in np.split(things, [len(fresh)]))
        merged[(now & before)[things], 4] = np.inf
        stays = (ranges_m < _REACH_M) & ~underneath & unseen & (merged[len(fresh) :, 4] > 0.0)
        merged = merged.compress(np.append(np.ones(len(fresh), bool), stays), axis=0)
        kept = voxel_groups(np.ascontiguousarray(merged[:, :2]), _CELL_M)[1]
        self._rows = merged.take(kept, axis=0)
        return merged[kept[kept >= len(fresh)], :2]
