"""A pinhole camera. Each picture comes with its true classes, which only training and tests may see."""

import math
from typing import Literal

import numpy as np
import shapely
from pydantic import Field

from trundle.arrays import Floats, Ints, Pixels, Transform
from trundle.files.documents import Document
from trundle.geometry.poses import T_BODY_OPTICAL, from_xyz_rpy, transform_points
from trundle.sensors.measurements import Picture
from trundle.sim import appearance
from trundle.sim.bodies import Body, hit_bodies
from trundle.sim.district import KERB_M
from trundle.sim.figures import animate
from trundle.sim.scene import Scene

_FAR_M, _BODIES_M, _SHADOWS_M = 300.0, 40.0, 15.0
_NOISE = 0.012
_POSES_M, _JOINT_NOISE_PX = 15.0, 0.2
_CLASS_OF = {
    "building": appearance.BUILDING,
    "porch": appearance.BUILDING,
    "kerb": appearance.PAVEMENT,
    "pole": appearance.POLE,
    "tree": appearance.TREE,
    "parked car": appearance.CAR,
    "parked van": appearance.CAR,
    "car": appearance.CAR,
    "person": appearance.PEDESTRIAN,
    "bicycle": appearance.PEDESTRIAN,
    "child": appearance.PEDESTRIAN,
    "dog": appearance.OBSTACLE,
    "box": appearance.OBSTACLE,
    "door": appearance.BUILDING,
    "plant": appearance.TREE,
    "paving": appearance.PAVEMENT,
    "obstacle": appearance.OBSTACLE,
    "lawn": appearance.GRASS,
    "roadway": appearance.ROAD,
    "": appearance.PAVEMENT,
}


class CameraSpec(Document):
    width: int = Field(256, ge=32, le=1920)
    height: int = Field(160, ge=32, le=1200)
    field_of_view_deg: float = Field(100.0, ge=30, le=140, description="Side to side.")
    mount: tuple[float, float, float, float, float, float] = Field(
        (0.3, 0.0, 0.8, 0.0, 18.0, 0.0), description="x, y, z in metres and roll, pitch, yaw in degrees."
    )
    every: int = Field(2, ge=1, le=100, description="A picture with every Nth scan.")
    poses: bool = Field(False, description="Give people's joints, with noise, in place of a pose model.")
    paving: Literal["slabs", "setts"] = Field("slabs", description="The `district` model has never seen setts.")


class Camera:
    def __init__(
        self,
        spec: CameraSpec,
        scene: Scene,
        mesh_names: list[str],
        patches: list[tuple[str, shapely.Polygon]],
        rng: np.random.Generator,
        look: appearance.Look | None = None,
    ) -> None:
        self._spec, self._patches, self._rng = spec, patches, rng
        self.show(scene, mesh_names)
        self.look = look or appearance.random_look(rng, spec.paving == "setts")
        self._first_figure = int(1000 * self.look.salt)
        self.T_base_camera = from_xyz_rpy(*spec.mount[:3], *map(math.radians, spec.mount[3:])) @ T_BODY_OPTICAL
        focal = spec.width / 2 / math.tan(math.radians(spec.field_of_view_deg) / 2)
        self._intrinsics = np.array([[focal, 0, (spec.width - 1) / 2], [0, focal, (spec.height - 1) / 2], [0, 0, 1]])
        rows, columns = np.indices((spec.height, spec.width)).reshape(2, -1)
        rays = np.column_stack([columns, rows, np.ones(len(rows))]) @ np.linalg.inv(self._intrinsics).T
        self._rays = (rays / np.linalg.norm(rays, axis=1, keepdims=True)).astype(np.float32)

    def show(self, scene: Scene, mesh_names: list[str]) -> None:
        """The name of the ground and of foliage is empty: their height tells them apart."""
        self._scene = scene
        self._class_of_mesh = np.array([*(_CLASS_OF[name] for name in mesh_names), appearance.SKY], np.uint8)
        self._is_unnamed = np.array([*(not name for name in mesh_names), False])

    def is_due(self, elapsed_ns: int) -> bool:
        return elapsed_ns % (self._spec.every * 10**8) == 0

    def shoot(self, stamp_ns: int, T_world_base: Transform, bodies: list[Body]) -> tuple[Picture, Pixels]:
        T_world_camera = (T_world_base @ self.T_base_camera).astype(np.float32)
        directions = self._rays @ T_world_camera[:3, :3].T
        origins = np.tile(T_world_camera[:3, 3], (len(directions), 1))
        ranges_m, things, normals = self._scene.surfaces(origins, directions)
        ranges_m = np.minimum(ranges_m, _FAR_M)
        classes = self._classes(things, origins + directions * ranges_m[:, None])
        for index, body in enumerate(bodies):
            offset = np.subtract(body.pose[:2], T_world_camera[:2, 3])
            if math.hypot(*offset) < _BODIES_M and offset @ T_world_camera[:2, 2] > -body.length_m:
                before_m = ranges_m.copy()
                hit_bodies([body], origins, directions, np.zeros(len(origins), np.float32), ranges_m)
                met = np.flatnonzero(ranges_m < before_m)
                classes[met], things[met], normals[met] = _CLASS_OF[body.kind], -2 - index, directions[met]
        points = origins + directions * ranges_m[:, None]
        sunlit, near = np.ones(len(points), bool), np.flatnonzero(ranges_m < _SHADOWS_M)
        lifted = points[near] - 0.02 * directions[near]
        sunlit[near] = self._scene.cast(lifted, np.tile(self.look.towards_sun, (len(near), 1))) > _FAR_M
        blurs_m = ranges_m / self._intrinsics[0, 0] / np.sqrt(np.abs(directions[:, 2]) + 0.02)
        rgb = appearance.shade(self.look, classes, things, points, normals, blurs_m, sunlit)
        rgb += _NOISE * self._rng.standard_normal(rgb.shape, np.float32)
        shape = self._spec.height, self._spec.width
        pixels = (255 * np.clip(rgb, 0, 1)).astype(np.uint8).reshape(*shape, 3)
        poses = self._poses(stamp_ns, T_world_camera, bodies) if self._spec.poses else None
        return Picture(stamp_ns, pixels, self._intrinsics, self.T_base_camera, poses), classes.reshape(shape)

    def _poses(self, stamp_ns: int, T_world_camera: Transform, bodies: list[Body]) -> dict[int, Floats]:
        """The people are drawn as prisms, which no real pose model would take for people."""
        poses, eye = {}, T_world_camera[:3, 3]
        for index, body in enumerate(bodies):
            if body.kind != "person" or math.dist(body.pose[:2], eye[:2]) > _POSES_M:
                continue
            joints = animate(body.action, self._first_figure + index, np.array([stamp_ns % 10**13 * 1e-9]))[0]
            joints = transform_points(from_xyz_rpy(*body.pose[:2], body.ground_m, yaw=body.pose[2]), joints)
            rays, lengths_m = joints - eye, np.linalg.norm(joints - eye, axis=1)
            pixels = rays @ T_world_camera[:3, :3] @ self._intrinsics.T
            pose = pixels[:, :2] / np.maximum(pixels[:, 2:], 1e-3) + self._rng.normal(
                0, _JOINT_NOISE_PX, (len(rays), 2)
            )
            seen = self._scene.cast(np.tile(eye, (len(rays), 1)), rays / lengths_m[:, None]) > lengths_m
            seen &= ((pose >= 0) & (pose < (self._spec.width, self._spec.height))).all(axis=1) & (pixels[:, 2] > 0)
            if seen.any():
                poses[index] = np.where(seen[:, None], pose, np.nan)
        return poses

    def _classes(self, meshes: Ints, points: Floats) -> Pixels:
        classes, unnamed = self._class_of_mesh[meshes], self._is_unnamed[meshes]
        classes[unnamed & (points[:, 2] < 0.004)] = appearance.ROAD
        classes[unnamed & (points[:, 2] > 2 * KERB_M)] = appearance.TREE
        paved = np.flatnonzero(classes == appearance.PAVEMENT)
        for kind, outline in self._patches:
            classes[paved[shapely.contains_xy(outline, *points[paved, :2].T)]] = _CLASS_OF[kind]
        return classes
