"""The costmap's layer for range sensors. They meet what light passes through, so no ray of light clears their marks."""

import math

import numpy as np

from trundle.arrays import Bools, Floats
from trundle.geometry.plane import Pose2, compose, to_body, to_world
from trundle.geometry.voxels import voxel_groups
from trundle.sensors.measurements import Echo
from trundle.settings import RobotSettings

_SPACING_M = 0.05
_SAME_THING_M = 0.3  # Between an echo and what the other sensors see there, which may be someone who walks.
_NEAR_M, _LASTS_S, _FROM_AFAR_LASTS_S = 2.0, 20.0, 3.0  # An arc from afar is mostly empty.


class EchoLayer:
    def __init__(self, robot: RobotSettings) -> None:
        self._robot = robot
        self._rows: Floats = np.empty((0, 4))
        """x, y, the seconds that it has left, and whether it was heard from close by. Then it stays while it is."""

    def update(self, pose: Pose2, echoes: list[tuple[Pose2, Echo]], seen: Floats, elapsed_s: float) -> Floats:
        """Each echo comes with the base's pose at its time. `seen` is what the other sensors account for."""
        if not echoes and not len(self._rows):
            return np.empty((0, 2))
        rows, cones = self._rows - np.array([0.0, 0.0, elapsed_s, 0.0]), []
        rows = rows[(rows[:, 2] > 0.0) | (np.hypot(*(rows[:, :2] - pose[:2]).T) < _NEAR_M * rows[:, 3])]
        for then, echo in echoes:
            sensor, marked_m, clear_m = self._on_the_level(then, echo)
            half_rad = echo.field_of_view_rad / 2
            rows = rows[
                ~_in_cone(sensor, half_rad, 0.0, min(marked_m + _SAME_THING_M, max(clear_m, 0.0) + _SAME_THING_M), rows)
            ]
            cones.append((sensor, half_rad, marked_m, clear_m))
        for sensor, half_rad, marked_m, _ in cones:
            widened_rad = half_rad + _SAME_THING_M / 2 / max(marked_m, _SAME_THING_M)
            if (
                math.isinf(marked_m)
                or _in_cone(sensor, widened_rad, marked_m - _SAME_THING_M, marked_m + _SAME_THING_M, seen).any()
            ):
                continue
            angles = np.linspace(-half_rad, half_rad, math.ceil(2 * half_rad * marked_m / _SPACING_M) + 2)
            arc = to_world(sensor, marked_m * np.column_stack([np.cos(angles), np.sin(angles)]))
            for other, other_rad, _, clear_m in cones:
                arc = arc[~_in_cone(other, other_rad, 0.0, clear_m - _SAME_THING_M, arc)]
            lasts = (_LASTS_S, 1.0) if marked_m < _NEAR_M else (_FROM_AFAR_LASTS_S, 0.0)
            rows = np.vstack([np.column_stack([arc, np.tile(lasts, (len(arc), 1))]), rows])
        self._rows = rows[voxel_groups(np.ascontiguousarray(rows[:, :2]), _SPACING_M)[1]]
        return self._rows[:, :2]

    def forget(self) -> None:
        self._rows = self._rows[:0]

    def move(self, old_frame: Pose2) -> None:
        self._rows[:, :2] = to_world(old_frame, self._rows[:, :2])

    def _on_the_level(self, pose: Pose2, echo: Echo) -> tuple[Pose2, float, float]:
        """The sensor's pose, the range to mark, if any, and how far the way is clear.

        One that looks at the ground expects it: nearer is an obstacle, and farther is a drop.
        """
        (x, y, z), (ahead, left, up) = echo.T_base_sensor[:3, 3].tolist(), echo.T_base_sensor[:3, 0].tolist()
        sensor, level = compose(pose, (x, y, math.atan2(left, ahead))), math.hypot(ahead, left)
        height_m, step_m = z + self._robot.base_height_m, self._robot.max_step_m
        ground_m = height_m / -up if up < 0.0 else math.inf
        if ground_m >= echo.max_range_m:
            return sensor, echo.range_m * level if level else math.inf, min(echo.range_m, echo.max_range_m) * level
        if abs(echo.range_m - ground_m) * -up < step_m:
            return sensor, math.inf, ground_m * level
        return sensor, min(echo.range_m, ground_m) * level, 0.0


def _in_cone(sensor: Pose2, half_rad: float, from_m: float, to_m: float, points: Floats) -> Bools:
    x, y = to_body(sensor, points[:, :2]).T
    ranges_m = np.hypot(x, y)
    return (ranges_m >= from_m) & (ranges_m < to_m) & (x >= ranges_m * math.cos(half_rad))
