"""What the ground is made of: masks projected onto it, and remembered in the odom frame."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from trundle.arrays import Floats, Ints, Pixels
from trundle.errors import InputError
from trundle.geometry.plane import Pose2
from trundle.geometry.poses import from_xyz_rpy, inverse
from trundle.jit import kernel
from trundle.sensors.measurements import Picture
from trundle.sensors.odometer import Odometer, ResetWatch
from trundle.settings import CameraSettings, Settings

CELL_M = 0.1
_SIDE = 160
_REACH_M = 6.5
"""Farther off, a degree of tilt moves the ground by most of a metre."""
_SURE, _MOST = 2, 5
"""A surface needs this many sightings more than it has against it. They saturate, so that it can change."""
_STAND_INS_FOR_LAWN = ("tree", "vegetation")


class Surface(IntEnum):
    """The values are costs, as a `nav_msgs/OccupancyGrid` holds them."""

    UNKNOWN = -1
    PAVEMENT = 0
    ROAD = 90
    LAWN = 100


_SURFACES = np.array([Surface.PAVEMENT, Surface.ROAD, Surface.LAWN], np.int8)


@dataclass(frozen=True, eq=False)
class Ground:
    stamp_ns: int
    """Of the main camera's latest picture that showed ground: no other stands in for it."""
    corner_odom: Floats
    surfaces: Ints
    """[x, y] in cells of CELL_M."""

    def at(self, points_odom: Floats) -> Ints:
        cells = np.floor((points_odom - self.corner_odom) / CELL_M).astype(int)
        inside = np.asarray(((cells >= 0) & (cells < self.surfaces.shape)).all(axis=1))
        return np.where(inside, self.surfaces[tuple((cells * inside[:, None]).T)], Surface.UNKNOWN)


def surfaces_named(classes: Sequence[str], settings: CameraSettings) -> Ints:
    """The Surface of each class id."""
    names, table = [name.casefold() for name in classes], np.full(256, Surface.UNKNOWN, np.int8)
    for surface, wanted in zip(_SURFACES, (settings.pavement, settings.road, settings.lawn), strict=True):
        table[np.flatnonzero(np.isin(names, [name.casefold() for name in wanted]))] = surface
    if Surface.LAWN not in table and settings.lawn:  # Street data sets count grass as vegetation.
        table[np.flatnonzero(np.isin(names, _STAND_INS_FOR_LAWN))] = Surface.LAWN
    return table


def surface_table(classes: Sequence[str], settings: CameraSettings) -> Ints:
    """The same, for a model that a robot is to drive by."""
    if Surface.PAVEMENT not in (table := surfaces_named(classes, settings)):
        raise InputError(
            f"The model's classes are {', '.join(classes)}, and camera.pavement names none of them. Set it to the "
            "class to drive on, and camera.classes if the model lacks names."
        )
    return table


class GroundMapper:
    """Takes the ground to be the plane that the wheels stood on when the picture was taken."""

    def __init__(self, settings: Settings, classes: Sequence[str], odometer: Odometer) -> None:
        self.table = surface_table(classes, settings.camera)
        self._base_height_m, self._odometer = settings.robot.base_height_m, odometer
        self._votes = np.zeros((_SIDE, _SIDE, len(_SURFACES)), np.int8)
        self._corner, self._resets = np.zeros(2, int), ResetWatch()
        self._stamp_ns = 0

    def add(self, picture: Picture, mask: Pixels) -> Ground | None:
        """None if it tells nothing: odometry has no pose for its stamp, or it shows no ground."""
        if (pose := self._odometer.pose(picture.stamp_ns)) is None:
            return None
        if self._resets.old_frame(self._odometer.origin):
            self._votes[:] = 0
        self._follow(pose)
        corner_m = self._corner * CELL_M
        T_grid_base = from_xyz_rpy(
            pose[0] - corner_m[0], pose[1] - corner_m[1], self._base_height_m or picture.base_height_m, yaw=pose[2]
        )
        projection = picture.intrinsics @ inverse(T_grid_base @ picture.T_base_camera)[:3, [0, 1, 3]]
        surfaces = np.empty((_SIDE, _SIDE), np.int8)
        voted = _vote(self._votes, surfaces, np.ascontiguousarray(mask), self.table, np.ascontiguousarray(projection))
        self._stamp_ns = picture.stamp_ns if voted and picture.camera == 1 else self._stamp_ns
        return Ground(self._stamp_ns, corner_m, surfaces) if voted else None

    def _follow(self, pose: Pose2) -> None:
        corner = np.floor(np.array(pose[:2]) / CELL_M).astype(int) - _SIDE // 2
        shift, moved = np.clip(corner - self._corner, -_SIDE, _SIDE), np.zeros_like(self._votes)
        source, target = ([slice(max(s, 0), _SIDE + min(s, 0)) for s in sign * shift] for sign in (1, -1))
        moved[tuple(target)] = self._votes[tuple(source)]
        self._votes, self._corner = moved, corner


@kernel
def _vote(votes: Ints, surfaces: Ints, mask: Pixels, table: Ints, projection: Floats) -> int:
    """Each cell looks up its own pixel, so far cells leave no holes. Gives the number that saw ground."""
    voted = 0
    for i in range(_SIDE):
        for j in range(_SIDE):
            x, y, seen = (i + 0.5) * CELL_M, (j + 0.5) * CELL_M, -1
            depth_m = projection[2, 0] * x + projection[2, 1] * y + projection[2, 2]
            if depth_m > 0.05 and math.hypot(i - _SIDE / 2, j - _SIDE / 2) * CELL_M < _REACH_M:
                column = round((projection[0, 0] * x + projection[0, 1] * y + projection[0, 2]) / depth_m)
                row = round((projection[1, 0] * x + projection[1, 1] * y + projection[1, 2]) / depth_m)
                if 0 <= row < mask.shape[0] and 0 <= column < mask.shape[1]:
                    seen = table[mask[row, column]]
            voted += seen >= 0
            surfaces[i, j], most = -1, _SURE - 1
            for k in range(len(_SURFACES)):
                if seen >= 0:
                    votes[i, j, k] = min(max(votes[i, j, k] + (1 if _SURFACES[k] == seen else -1), 0), _MOST)
                if votes[i, j, k] > most:
                    surfaces[i, j], most = _SURFACES[k], votes[i, j, k]
    return voted
