"""Gathers the sensors' readings for a cycle, and has each deskewed, levelled and segmented from its own origin."""

import numpy as np

from trundle.arrays import Floats
from trundle.geometry.plane import Pose2, to_world
from trundle.perception.coverage import Coverage
from trundle.perception.ground_segmentation import Terrain, segment_ground
from trundle.perception.rays import ground_heights_m
from trundle.robot.footprint import covers
from trundle.sensors.attitude import Attitude
from trundle.sensors.deskew import Crop, deskew
from trundle.sensors.measurements import Cloud, Echo, Imu, NearField, Scan
from trundle.sensors.odometer import Odometer
from trundle.settings import Settings

_FEWEST_POINTS = 50  # A LiDAR with fewer is covered.
_FRESH_NS = 250_000_000
_MOST_SENSORS = 64
_SHELL_M = 0.02  # A sensor on the body sees it, and noise puts some of those returns just outside.
_PLANAR_SLOPE = 0.02  # What is left of the ground's slope once the main LiDAR's is taken out.


class Readings:
    def __init__(self, settings: Settings, odometer: Odometer, coverage: Coverage) -> None:
        self._robot, self._crop, self._odometer, self._coverage = settings.robot, Crop.of(settings), odometer, coverage
        self._for_planes = settings.robot.model_copy(update={"max_slope": _PLANAR_SLOPE})
        self._attitude = Attitude()
        self._clouds: dict[str, Cloud] = {}
        self._echoes: dict[str, Echo] = {}

    def add(self, reading: Imu | NearField) -> None:
        if isinstance(reading, Imu):
            self._attitude.add(reading, self._odometer.velocity()[0])
        elif isinstance(reading, Cloud) and len(self._clouds) < _MOST_SENSORS:
            self._clouds[reading.sensor] = reading
        elif isinstance(reading, Echo) and len(self._echoes) < _MOST_SENSORS:
            self._echoes[reading.sensor] = reading

    def terrains(self, scan: Scan, pose: Pose2) -> list[Terrain]:
        """The main LiDAR's first; none if that is covered. `pose` is the base's at the end of the sweep."""
        first_ns, end_ns = scan.sweep_ns
        twist = self._attitude.with_rocking(self._odometer.twist(first_ns, end_ns), first_ns, end_ns)
        R_level_base, terrains = self._attitude.R_level_base(end_ns), list[Terrain]()
        clouds, self._clouds = self._clouds, {}
        for part in scan.parts or (scan,):
            points, origin, is_main = deskew(part, twist, self._crop, end_ns), part.T_base_lidar[:3, 3], not terrains
            if is_main and len(points) < _FEWEST_POINTS:
                return []
            points = points if is_main else self._off_the_shell(points)
            terrains.append(segment_ground(points, origin, R_level_base, pose, self._robot, is_main))
        self._coverage.add(scan)
        for cloud in clouds.values():
            if (then := self._pose_at(cloud.stamp_ns, end_ns)) is not None:
                terrains.append(self._terrain_of(cloud, then, R_level_base, terrains[0]))
                self._coverage.add(cloud)
        return terrains

    def echoes(self, end_ns: int) -> list[tuple[Pose2, Echo]]:
        """Each with the base's pose at its time."""
        echoes, self._echoes = self._echoes.values(), {}
        return [(then, each) for each in echoes if (then := self._pose_at(each.stamp_ns, end_ns)) is not None]

    def _pose_at(self, stamp_ns: int, end_ns: int) -> Pose2 | None:
        return self._odometer.pose(stamp_ns) if abs(stamp_ns - end_ns) < _FRESH_NS else None

    def _terrain_of(self, cloud: Cloud, pose: Pose2, R_level_base: Floats, main: Terrain) -> Terrain:
        """A planar scanner cannot tell a ramp from a wall, so its returns are measured from the main LiDAR's ground."""
        scan, origin = Scan(cloud.stamp_ns, cloud.points_sensor, None, cloud.T_base_sensor), cloud.T_base_sensor[:3, 3]
        points = self._off_the_shell(deskew(scan, np.zeros(6), self._crop))
        if cloud.planar:
            points[:, 2] -= ground_heights_m(main.rays, to_world(pose, points[:, :2]))
        robot = self._for_planes if cloud.planar else self._robot
        return segment_ground(points, origin, R_level_base, pose, robot, is_main=False)

    def _off_the_shell(self, points_base: Floats) -> Floats:
        return points_base.compress(~covers(self._crop.body, points_base, _SHELL_M), axis=0)
