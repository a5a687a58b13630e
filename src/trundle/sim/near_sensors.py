"""What the near-field sensors read. The robot's own shell is in their way, and they see it as real ones do."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
import shapely

from trundle.arrays import Floats, Transform
from trundle.geometry.poses import from_xyz_rpy
from trundle.robot.footprint import shape_of
from trundle.sensors.measurements import Cloud, Echo, Scan
from trundle.sensors.merging import merged
from trundle.settings import RobotSettings
from trundle.sim.bodies import Body, hit_bodies
from trundle.sim.lidar import SWEEP_S, Lidar, LidarSpec
from trundle.sim.near_field import BODY_HEIGHTS_M, DepthCameraSpec, LaserScanSpec, Mount, RangeSpec, Rig
from trundle.sim.scene import Scene, Solid

_CONE_RINGS = 5
_FLUSH_M = 0.002  # A sensor that is flush with the shell is not blocked by it.


class NearSensors:
    def __init__(self, rig: Rig, robot: RobotSettings, light: Scene, sound: Scene, rng: np.random.Generator) -> None:
        """`light` is the world as lasers and cameras see it, and `sound` as range sensors hear it."""
        shell = Scene([Solid("robot", shapely.Polygon(shape_of(robot).corners), *BODY_HEIGHTS_M).triangles()])
        self._rig, self._rng = rig, rng
        self._cameras = _Rays(rig.depth_cameras, [_pinhole(spec) for spec in rig.depth_cameras], light, shell)
        self._lasers = _Rays(rig.laser_scans, [_fan(spec) for spec in rig.laser_scans], light, shell)
        self._cones = _Rays(rig.ranges, [_cone(spec) for spec in rig.ranges], sound, shell)
        self._lidars = [_LidarOnShell(spec, light, shell, rng) for spec in rig.lidars]

    def read(self, stamp_ns: int, T_world_base: Transform, bodies: list[Body]) -> Iterator[Cloud | Echo]:
        """At the end of a sweep, at whose start the bodies were as given."""
        for k, (rays, ranges_m, T_base_sensor) in enumerate(self._cameras.cast(T_world_base, bodies)):
            points = self._points(self._rig.depth_cameras[k], rays, ranges_m, growth=2)
            yield Cloud(stamp_ns, f"depth{k}", points, T_base_sensor)
        for k, (rays, ranges_m, T_base_sensor) in enumerate(self._lasers.cast(T_world_base, bodies)):
            points = self._points(self._rig.laser_scans[k], rays, ranges_m, growth=0)
            yield Cloud(stamp_ns, f"laser{k}", points, T_base_sensor, planar=True)
        for k, (_, ranges_m, T_base_sensor) in enumerate(self._cones.cast(T_world_base, bodies)):
            spec = self._rig.ranges[k]
            nearest_m, farthest_m = spec.range_m
            heard_m = max(float(ranges_m.min()) + self._rng.normal(0.0, spec.noise_m), nearest_m)
            heard_m = heard_m if heard_m < farthest_m else math.inf
            yield Echo(stamp_ns, f"range{k}", heard_m, farthest_m, math.radians(spec.field_of_view_deg), T_base_sensor)

    def with_lidars(self, main: Scan, T_world_base: list[Transform], bodies: list[Body]) -> Scan:
        return merged(main, [lidar.sweep(main.stamp_ns, T_world_base, bodies) for lidar in self._lidars])

    def _points(self, spec: DepthCameraSpec | LaserScanSpec, rays: Floats, ranges_m: Floats, growth: int) -> Floats:
        """The noise grows with that power of the range."""
        kept = np.flatnonzero((ranges_m > spec.range_m[0]) & (ranges_m < spec.range_m[1]))
        true_m = ranges_m.take(kept)
        noisy_m = true_m + spec.noise_m * true_m**growth * self._rng.standard_normal(len(kept), np.float32)
        return rays.take(kept, axis=0) * noisy_m[:, None]


class _Rays:
    """Those of several sensors, cast together."""

    def __init__(
        self,
        specs: Sequence[DepthCameraSpec | LaserScanSpec | RangeSpec],
        rays_sensor: list[Floats],
        scene: Scene,
        shell: Scene,
    ) -> None:
        self._scene, self._rays_sensor = scene, [rays.astype(np.float32) for rays in rays_sensor]
        self._mounts = [_transform(spec.mount) for spec in specs]
        self._T_world_base: Floats = np.empty(0)
        if not specs:
            return
        self._counts = [len(rays) for rays in rays_sensor]
        self._origins_base = np.array([T[:3, 3] for T in self._mounts], np.float32)
        turned = [rays @ T[:3, :3].T for rays, T in zip(rays_sensor, self._mounts, strict=True)]
        self._rays_base = np.vstack(turned).astype(np.float32)
        self._to_shell_m = _to_shell_m(shell, self._origins_base.repeat(self._counts, axis=0), self._rays_base)
        self._times_s = np.full(len(self._rays_base), SWEEP_S, np.float32)
        self._reach_m = max(spec.range_m[1] + math.hypot(*spec.mount[:2]) for spec in specs)

    def cast(self, T_world_base: Transform, bodies: list[Body]) -> list[tuple[Floats, Floats, Transform]]:
        """For each sensor: its rays in its own frame, their true ranges, and its mount."""
        if not self._mounts:
            return []
        if not np.array_equal(T_world_base, self._T_world_base):  # While the robot stands, only the bodies change.
            self._T_world_base, T = T_world_base, T_world_base.astype(np.float32)
            self._origins = (self._origins_base @ T[:3, :3].T + T[:3, 3]).repeat(self._counts, axis=0)
            self._directions = self._rays_base @ T[:3, :3].T
            self._to_scene_m = np.minimum(self._scene.cast(self._origins, self._directions), self._to_shell_m)
        ranges_m, xy = self._to_scene_m.copy(), T_world_base[:2, 3]
        if near := [body for body in bodies if math.dist(body.pose[:2], xy) < self._reach_m + body.length_m + 1.0]:
            hit_bodies(near, self._origins, self._directions, self._times_s, ranges_m)
        each_m = np.split(ranges_m, np.cumsum(self._counts[:-1], dtype=int))
        return list(zip(self._rays_sensor, each_m, self._mounts, strict=True))


class _LidarOnShell(Lidar):
    def __init__(self, spec: LidarSpec, scene: Scene, shell: Scene, rng: np.random.Generator) -> None:
        super().__init__(spec, scene, rng)
        rays_base = self._directions.reshape(-1, 3) @ self.T_base_lidar[:3, :3].T
        self._to_shell_m = _to_shell_m(shell, np.tile(self.T_base_lidar[:3, 3], (len(rays_base), 1)), rays_base)

    def _cast(self, knots: Floats) -> tuple[Floats, Floats, Floats]:
        origins, directions, to_scene_m = super()._cast(knots)
        return origins, directions, np.minimum(to_scene_m, self._to_shell_m)


def _to_shell_m(shell: Scene, origins_base: Floats, rays_base: Floats) -> Floats:
    return shell.cast(origins_base + _FLUSH_M * rays_base, rays_base) + _FLUSH_M


def _transform(mount: Mount) -> Transform:
    return from_xyz_rpy(*mount[:3], *map(math.radians, mount[3:]))


def _pinhole(spec: DepthCameraSpec) -> Floats:
    half_y, half_z = np.tan(np.radians(spec.field_of_view_deg) / 2)
    y, z = np.meshgrid(np.linspace(half_y, -half_y, spec.width), np.linspace(half_z, -half_z, spec.height))
    rays = np.column_stack([np.ones(y.size), y.ravel(), z.ravel()])
    return rays / np.linalg.norm(rays, axis=1, keepdims=True)


def _fan(spec: LaserScanSpec) -> Floats:
    bearings = math.radians(spec.field_of_view_deg) * ((np.arange(spec.rays) + 0.5) / spec.rays - 0.5)
    return np.column_stack([np.cos(bearings), np.sin(bearings), np.zeros(spec.rays)])


def _cone(spec: RangeSpec) -> Floats:
    """Rings of rays about the axis, evenly spread."""
    rays = [(1.0, 0.0, 0.0)]
    for ring in range(1, _CONE_RINGS + 1):
        tilt = math.radians(spec.field_of_view_deg) / 2 * ring / _CONE_RINGS
        turns = np.linspace(0.0, math.tau, 6 * ring, endpoint=False)
        rays += [(math.cos(tilt), math.sin(tilt) * math.cos(turn), math.sin(tilt) * math.sin(turn)) for turn in turns]
    return np.array(rays)
