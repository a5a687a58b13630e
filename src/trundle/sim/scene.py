"""The static world as triangles that rays can hit."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import cast

import numpy as np
import shapely

from trundle.arrays import Floats, Ints, Transform
from trundle.errors import InputError
from trundle.geometry.plane import Pose2, to_world
from trundle.geometry.poses import from_xyz_rpy

_WHEELS_M = np.array([[0.25, 0.22], [0.25, -0.22], [-0.25, 0.22], [-0.25, -0.22]])
_PROBE_M = 0.45
_UNIT_SQUARE = np.array([[1, 1], [-1, 1], [-1, -1], [1, -1]]) / 2
_UNIT_DISC = shapely.get_coordinates(shapely.Point(0, 0).buffer(1.0, quad_segs=3))


@dataclass(frozen=True)
class Solid:
    """An upright prism."""

    name: str
    outline: shapely.Polygon
    bottom_m: float
    top_m: float

    def triangles(self) -> Floats:
        return np.vstack([flat(self.outline, self.top_m), flat(self.outline, self.bottom_m), self._walls()])

    def _walls(self) -> Floats:
        walls = []
        for ring in (self.outline.exterior, *self.outline.interiors):
            corners = shapely.get_coordinates(ring)
            low, high = (np.column_stack([corners, np.full(len(corners), z)]) for z in (self.bottom_m, self.top_m))
            walls += [
                np.stack([low[:-1], low[1:], high[1:]], axis=1),
                np.stack([low[:-1], high[1:], high[:-1]], axis=1),
            ]
        return np.vstack(walls)


def rectangle(pose: Pose2, length_m: float, width_m: float) -> shapely.Polygon:
    return polygon(to_world(pose, _UNIT_SQUARE * [length_m, width_m]))


def disc(xy: Floats, radius_m: float) -> shapely.Polygon:
    return polygon(_UNIT_DISC * radius_m + xy)


def polygon(corners: Floats) -> shapely.Polygon:
    return cast(shapely.Polygon, shapely.polygons(corners))  # Several times as fast as the constructor.


def flat(area: shapely.Geometry, z_m: float) -> Floats:
    """(N, 3, 3) triangles that cover an area at one height."""
    corners = shapely.get_coordinates(shapely.constrained_delaunay_triangles(area)).reshape(-1, 4, 2)[:, :3]
    return np.concatenate([corners, np.full((len(corners), 3, 1), z_m)], axis=2)


def quad(corners: Floats) -> Floats:
    return np.stack([corners[[0, 1, 2]], corners[[0, 2, 3]]])


class Scene:
    def __init__(self, meshes: Iterable[Floats], rough_ground_m: Callable[[Floats], Floats] | None = None) -> None:
        """`rough_ground_m` is for ground that is not level, and stands in for what `ground_m` is told."""
        self._rough_ground_m = rough_ground_m
        try:
            from embreex.mesh_construction import TriangleMesh
            from embreex.rtcore_scene import EmbreeScene
        except ImportError:
            raise InputError(
                "The simulator needs embreex, which exists for x86-64 only. Run it on a desktop."
            ) from None
        self._embree = EmbreeScene()
        meshes = list(meshes)
        self._mesh_of_triangle = np.repeat(np.arange(len(meshes)), [len(mesh) for mesh in meshes])
        TriangleMesh(self._embree, np.vstack(meshes).astype(np.float32))

    def cast(self, origins: Floats, directions: Floats) -> Floats:
        """The distance along each unit direction to the first surface; huge where there is none."""
        return self._embree.run(np.asarray(origins, np.float32), np.asarray(directions, np.float32), query="DISTANCE")

    def surfaces(self, origins: Floats, directions: Floats) -> tuple[Floats, Ints, Floats]:
        """As `cast`, with the index of each mesh that is met, or -1, and its normal, of any length and either sign."""
        hits = self._embree.run(np.asarray(origins, np.float32), np.asarray(directions, np.float32), output=True)
        return hits["tfar"], np.where(hits["primID"] < 0, -1, self._mesh_of_triangle[hits["primID"]]), hits["Ng"]

    def ground_m(self, xy: Floats, near_m: float | Floats) -> Floats:
        """The height of the ground under each point, given roughly where it is."""
        near_m = self._rough_ground_m(xy) if self._rough_ground_m else near_m
        origins, down = np.empty((len(xy), 3), np.float32), np.zeros((len(xy), 3), np.float32)
        origins[:, :2], origins[:, 2], down[:, 2] = xy, near_m + _PROBE_M, -1.0
        depths_m = self.cast(origins, down).astype(float)
        return np.where(depths_m < 100.0, near_m + _PROBE_M - depths_m, near_m)

    def settle(self, pose: Pose2, near_m: float) -> Transform:
        """T_world_base of a robot that stands on its four wheels there."""
        heights_m = self.ground_m(to_world(pose, _WHEELS_M), near_m)
        rise_x, rise_y = heights_m @ _WHEELS_M / (_WHEELS_M**2).sum(axis=0)
        return from_xyz_rpy(pose[0], pose[1], float(heights_m.mean()), math.atan(rise_y), -math.atan(rise_x), pose[2])
