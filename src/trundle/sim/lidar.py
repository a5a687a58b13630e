"""A spinning LiDAR. Each column is fired from where the robot is at that moment, so scans are distorted by motion."""

import math

import numpy as np
from pydantic import Field

from trundle.arrays import Floats, Ints, Transform
from trundle.files.documents import Document
from trundle.geometry.poses import from_xyz_rpy
from trundle.jit import kernel
from trundle.sensors.measurements import Scan
from trundle.sim.bodies import Body, hit_bodies
from trundle.sim.scene import Scene

SWEEP_S = 0.1
_MIN_RANGE_M, _MAX_RANGE_M = 0.25, 100.0
_CLUTTER_M = 0.4, 2.5
"""The nearest, and the mean beyond that: farther drops are too faint to be heard."""


class LidarSpec(Document):
    beams: int = Field(32, ge=4, le=128)
    columns: int = Field(1024, ge=128, le=4096, description="Firings in a full turn.")
    elevation_deg: tuple[float, float] = Field((-30.0, 12.0), description="The lowest and the highest beam.")
    field_of_view_deg: float = Field(360.0, ge=20, le=360, description="Centred on the LiDAR's x axis.")
    mount: tuple[float, float, float, float, float, float] = Field(
        (0.1, 0.0, 0.9, 0.0, 0.0, 0.0), description="x, y, z in metres and roll, pitch, yaw in degrees."
    )
    noise_m: float = Field(0.02, ge=0, le=0.2, description="Standard deviation of a range.")
    dropout: float = Field(0.01, ge=0, le=1, description="The share of rays that give no return.")
    clutter: float = Field(0.0, ge=0, le=0.1, description="The share of rays that end on rain or snow close by.")


class Lidar:
    def __init__(self, spec: LidarSpec, scene: Scene, rng: np.random.Generator) -> None:
        self._spec, self._scene, self._rng = spec, scene, rng
        self.T_base_lidar = from_xyz_rpy(*spec.mount[:3], *map(math.radians, spec.mount[3:]))
        turns = np.arange(spec.columns) / spec.columns
        self._turns = turns[np.abs(turns - 0.5) <= spec.field_of_view_deg / 720]
        azimuths = (math.pi - math.tau * self._turns)[:, None]
        elevations = np.radians(np.linspace(*spec.elevation_deg, spec.beams))
        axes = np.cos(elevations) * np.cos(azimuths), np.cos(elevations) * np.sin(azimuths), np.sin(elevations)
        self._directions = np.stack(np.broadcast_arrays(*axes), axis=-1).astype(np.float32)
        self._times_s = np.repeat(self._turns * SWEEP_S, spec.beams).astype(np.float32)
        self._knots = np.empty(0)

    def sweep(self, stamp_ns: int, T_world_base: list[Transform], bodies: list[Body]) -> Scan:
        """The stamp is the sweep's start. The poses are evenly spaced from its start to its end."""
        knots = np.array(T_world_base) @ self.T_base_lidar
        if not np.array_equal(knots, self._knots):  # While the robot stands, only the bodies change.
            self._knots, self._rays = knots, self._cast(knots)
        origins, directions, to_scene_m = self._rays
        ranges_m = to_scene_m.copy()
        near = [body for body in bodies if math.dist(body.pose[:2], knots[0, :2, 3]) < _MAX_RANGE_M]
        hit_bodies(near, origins, directions, self._times_s, ranges_m, self._spec.beams)
        return self._scan(stamp_ns, ranges_m)

    def _cast(self, knots: Floats) -> tuple[Floats, Floats, Floats]:
        """Each ray's origin and direction in the world, and its range to the static scene."""
        before, share = np.divmod(self._turns * (len(knots) - 1), 1.0)
        index, share = before.astype(int), share[:, None, None]
        poses = (knots[index] * (1.0 - share) + knots[index + 1] * share).astype(np.float32)
        directions = (self._directions @ poses[:, :3, :3].transpose(0, 2, 1)).reshape(-1, 3)
        origins = np.repeat(poses[:, :3, 3], self._spec.beams, axis=0)
        return origins, directions, self._scene.cast(origins, directions)

    def _scan(self, stamp_ns: int, ranges_m: Floats) -> Scan:
        if self._spec.clutter:
            rays = self._rng.integers(len(ranges_m), size=self._rng.binomial(len(ranges_m), self._spec.clutter))
            ranges_m[rays] = np.minimum(ranges_m[rays], _CLUTTER_M[0] + self._rng.exponential(_CLUTTER_M[1], len(rays)))
        heard = self._rng.random(len(ranges_m), np.float32) >= self._spec.dropout
        kept = np.flatnonzero(heard & (ranges_m > _MIN_RANGE_M) & (ranges_m < _MAX_RANGE_M))
        noisy_m = ranges_m.take(kept) + self._spec.noise_m * self._rng.standard_normal(len(kept), np.float32)
        points = _along(self._directions.reshape(-1, 3), kept, noisy_m)
        return Scan(stamp_ns, points, self._times_s.take(kept), self.T_base_lidar)


@kernel
def _along(directions: Floats, rays: Ints, ranges_m: Floats) -> Floats:
    points = np.empty((len(rays), 3), np.float32)
    for n in range(len(rays)):
        for axis in range(3):
            points[n, axis] = directions[rays[n], axis] * ranges_m[n]
    return points
