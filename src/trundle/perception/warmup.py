"""Compiles perception's kernels, or loads them from the cache."""

import numpy as np

from trundle.geometry.poses import from_xyz_rpy
from trundle.perception.actions.ternary import signed_sums
from trundle.perception.ground import GroundMapper
from trundle.perception.surroundings import Perception
from trundle.sensors.measurements import Picture
from trundle.sensors.samples import sample_scan, standing_odometer
from trundle.settings import Settings


def warm_perception() -> None:
    Perception(Settings(), standing_odometer()).look(sample_scan())


def warm_ground() -> None:
    picture = Picture(0, np.zeros((2, 2, 3), np.uint8), np.eye(3), from_xyz_rpy(z=1.0))
    GroundMapper(Settings(), ["pavement"], standing_odometer()).add(picture, np.zeros((2, 2), np.uint8))


def warm_actions() -> None:
    signed_sums(np.zeros((1, 1), np.uint8), np.zeros((1, 4), np.float32))
