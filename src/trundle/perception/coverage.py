"""What the sensors cover, as mounted. It goes by the directions of their rays, so the scene hardly matters."""

import math
from collections import deque
from dataclasses import dataclass, field

import numpy as np
from scipy import ndimage

from trundle.arrays import Floats, Transform
from trundle.geometry.plane import bearing_rad
from trundle.jit import kernel
from trundle.perception.ground_segmentation import GRAZING
from trundle.perception.returns import SECTORS
from trundle.robot.chassis import Robot
from trundle.robot.footprint import Footprint, gap_m, shape_of
from trundle.robot.kinematics import sighted_speed_mps
from trundle.sensors.measurements import Cloud, Scan
from trundle.settings import RobotSettings

BAR_M = 0.075
"""Beams that are farther apart than this can miss a chain until even the hardest stop is too late."""
_SILENT_NS = 2 * 10**9
_LEARNT_AFTER, _THEN_EVERY = 10, 10  # Readings. Mounts do not change, but what gives returns does.
_FAN_RAD, _ELEVATIONS_RAD, _BIN_RAD = math.radians(5), (math.radians(-14), math.radians(6)), math.radians(0.05)
_FILL_SECTORS = 7  # The columns of a coarse sensor, seen from the base frame.


@dataclass
class _Sensor:
    stamp_ns: int = 0
    readings: int = 0
    blind_m: Floats = field(default_factory=lambda: np.full(SECTORS, np.inf))
    sights_m: deque[tuple[float, float]] = field(default_factory=lambda: deque(maxlen=_LEARNT_AFTER))


class Coverage:
    def __init__(self, robot: RobotSettings) -> None:
        self._robot, self._sensors = robot, dict[str, _Sensor]()
        self.blind_m: Floats = np.full(SECTORS, np.inf)
        """By degree from straight behind: out to where, from the base frame, no sensor sees the ground. Infinite where
        none looks at it."""
        self.bar_sight_m = self.ground_sight_m = 0.0
        """Ahead of the base frame: out to where beams are close enough for a thin bar, and steep enough for a drop."""

    @property
    def sight_m(self) -> float:
        return min(self.bar_sight_m, self.ground_sight_m)

    @property
    def top_speed_mps(self) -> float:
        """From which ordinary braking stops the robot within its sight. The settings may ask for less."""
        return sighted_speed_mps(Robot.of(self._robot), self.sight_m)

    def add(self, reading: Scan | Cloud) -> None:
        if isinstance(reading, Cloud):
            changed = self._note(reading.sensor, reading.stamp_ns, reading.points_sensor, reading.T_base_sensor, False)
        else:
            parts, stamp_ns = reading.parts or (reading,), reading.stamp_ns
            notes = [self._note(_name_of(each), stamp_ns, each.points_lidar, each.T_base_lidar, True) for each in parts]
            heard = {name: each for name, each in self._sensors.items() if abs(stamp_ns - each.stamp_ns) < _SILENT_NS}
            changed, self._sensors = any(notes) or len(heard) < len(self._sensors), heard
        if changed:
            nearest_m = np.min([each.blind_m for each in self._sensors.values()], axis=0)
            self.blind_m = ndimage.minimum_filter1d(nearest_m, _FILL_SECTORS, mode="wrap")
            sights_m = [np.max(each.sights_m, axis=0) for each in self._sensors.values()]
            self.bar_sight_m, self.ground_sight_m = np.max(sights_m, axis=0).tolist()

    def _note(self, name: str, stamp_ns: int, points: Floats, T_base_sensor: Transform, sees_bars: bool) -> bool:
        sensor = self._sensors.setdefault(name, _Sensor())
        sensor.stamp_ns, sensor.readings = stamp_ns, sensor.readings + 1
        if sensor.readings > _LEARNT_AFTER and sensor.readings % _THEN_EVERY:
            return False
        body, height_m = shape_of(self._robot), float(self._robot.base_height_m + T_base_sensor[2, 3])
        elevations, farthest_m = _survey(points, np.ascontiguousarray(T_base_sensor), height_m, body, sensor.blind_m)
        if name == next(iter(self._sensors)) and sees_bars:
            sensor.blind_m[np.abs(np.arange(SECTORS) + 0.5 - SECTORS / 2) > self._robot.field_of_view_deg / 2] = np.inf
        # The gap that a bar at a random height falls in. The widest may be only the sky, or a car that returns nothing.
        gaps_rad = np.sort(np.diff(np.flatnonzero(elevations)) * _BIN_RAD)
        gaps_rad = gaps_rad[:-1] if len(gaps_rad) > 3 else gaps_rad
        gap_rad = (gaps_rad**2).sum() / gaps_rad.sum() if len(gaps_rad) and sees_bars else math.inf
        bar_m = BAR_M / gap_rad + float(T_base_sensor[0, 3]) * math.isfinite(gap_rad)
        sensor.sights_m.append((bar_m, farthest_m))
        return True


def _name_of(scan: Scan) -> str:
    return f"LiDAR at {scan.T_base_lidar[:3, 3].round(1).tolist()}"


@kernel
def _survey(points: Floats, T: Transform, height_m: float, body: Footprint, blind_m: Floats) -> tuple[Floats, float]:
    """Lowers `blind_m` to where the rays would meet level ground. Gives which elevations are met straight ahead, and
    the farthest that a ray which vouches for the ground would reach there."""
    elevations, farthest_m = np.zeros(int((_ELEVATIONS_RAD[1] - _ELEVATIONS_RAD[0]) / _BIN_RAD) + 1), 0.0
    for n in range(len(points)):
        px, py, pz = float(points[n, 0]), float(points[n, 1]), float(points[n, 2])
        x, y = T[0, 0] * px + T[0, 1] * py + T[0, 2] * pz, T[1, 0] * px + T[1, 1] * py + T[1, 2] * pz
        z, range_m = T[2, 0] * px + T[2, 1] * py + T[2, 2] * pz, math.sqrt(x * x + y * y)
        ahead, base_x, base_y = abs(y) < _FAN_RAD * x, x + T[0, 3], y + T[1, 3]
        if base_x**2 + base_y**2 < body.radius_m**2 and gap_m(body, base_x, base_y, 1.0, 0.0, 0.0) < 0.0:
            continue
        elevation_rad = bearing_rad(range_m, z) if ahead else math.pi
        if _ELEVATIONS_RAD[0] < elevation_rad < _ELEVATIONS_RAD[1]:
            elevations[int((elevation_rad - _ELEVATIONS_RAD[0]) / _BIN_RAD)] = 1.0
        if z < -GRAZING * range_m and height_m > 0.0:
            x, y = T[0, 3] - x * height_m / z, T[1, 3] - y * height_m / z
            sector = int((bearing_rad(x, y) + math.pi) * ((SECTORS - 1e-6) / math.tau))
            blind_m[sector], farthest_m = min(blind_m[sector], math.sqrt(x * x + y * y)), max(farthest_m, x * ahead)
    return elevations, farthest_m
