"""The scans that a map is made from, kept on disk so that a long drive needs no more memory than a short one."""

import math
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile

import numpy as np

from trundle.arrays import Floats, Transform
from trundle.geometry.poses import between, log
from trundle.geometry.voxels import centroids

_VOXEL_M = 0.15
_STEP_M, _STEP_RAD = 0.4, math.radians(10)
_STANDING_NS, _STANDING_FRAMES = 10**9, 4


@dataclass(eq=False)
class Keyframe:
    stamp_ns: int
    T_map_base: Transform
    lidar_base: Floats
    offset: int
    count: int


class Keyframes:
    def __init__(self, folder: Path) -> None:
        self.frames: list[Keyframe] = []
        self._file = TemporaryFile(dir=folder)  # noqa: SIM115
        self._standing = 0

    def wants(self, stamp_ns: int, T_map_base: Transform) -> bool:
        """After moving, and a few times while standing, which fills in a LiDAR whose pattern does not repeat."""
        if not self.frames or self._has_moved(T_map_base):
            return True
        return self._standing < _STANDING_FRAMES and abs(stamp_ns - self.frames[-1].stamp_ns) >= _STANDING_NS

    def add(self, stamp_ns: int, T_map_base: Transform, points_base: Floats, lidar_base: Floats) -> None:
        self._standing = 0 if not self.frames or self._has_moved(T_map_base) else self._standing + 1
        points = centroids(np.column_stack([points_base, np.ones(len(points_base))]), _VOXEL_M)[:, :3]
        self.frames.append(Keyframe(stamp_ns, T_map_base, lidar_base, self._file.seek(0, 2), len(points)))
        self._file.write(points.astype(np.float32).tobytes())

    def points_base(self, frame: Keyframe) -> Floats:
        self._file.seek(frame.offset)
        return np.frombuffer(self._file.read(frame.count * 12), np.float32).reshape(-1, 3).astype(float)

    def close(self) -> None:
        self._file.close()

    def _has_moved(self, T_map_base: Transform) -> bool:
        step = log(between(self.frames[-1].T_map_base, T_map_base))
        return math.hypot(*step[3:]) >= _STEP_M or math.hypot(*step[:3]) >= _STEP_RAD
