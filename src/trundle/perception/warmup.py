"""Compiles perception's kernels, or loads them from the cache."""

import numpy as np

from trundle.geometry.poses import from_xyz_rpy
from trundle.perception.actions.ternary import signed_sums
from trundle.perception.ground import GroundMapper
from trundle.perception.horizon import Horizon, occlusions_among
from trundle.perception.obstacle_layer import ObstacleLayer
from trundle.perception.perception import Perception
from trundle.robot.footprint import shape_of
from trundle.sensors.measurements import Cloud, Echo, Picture
from trundle.sensors.samples import sample_scan, standing_odometer
from trundle.settings import RobotSettings, Settings


def warm_perception() -> None:
    perception, scan = Perception(Settings(), standing_odometer()), sample_scan()
    for _ in range(2):
        perception.add(Cloud(0, "laser", scan.points_lidar, scan.T_base_lidar, planar=True))
        perception.add(Echo(0, "sonar", 0.5, 4.0, 0.4, scan.T_base_lidar))
        perception.confirm_clear()
        perception.look(scan)


def warm_horizon() -> None:
    layer, pose, hits = ObstacleLayer(shape_of(RobotSettings())), (0.0, 0.0, 0.0), np.ones((2, 4))
    layer.update(pose, hits, Horizon(1.0).verdicts_on(layer.marks, pose, hits[:, :2]), 0.0)
    occlusions_among(hits[:, :2], pose)


def warm_ground() -> None:
    picture = Picture(0, np.zeros((2, 2, 3), np.uint8), np.eye(3), from_xyz_rpy(z=1.0))
    GroundMapper(Settings(), ["pavement"], standing_odometer()).add(picture, np.zeros((2, 2), np.uint8))


def warm_actions() -> None:
    signed_sums(np.zeros((1, 1), np.uint8), np.zeros((1, 4), np.float32), 1.0, np.zeros(1, np.float32))
