"""Made-up measurements, which are the surest way to reach the kernels with the right types before the robot moves."""

import numpy as np

from trundle.geometry.poses import from_xyz_rpy
from trundle.sensors.measurements import Odometry, Scan
from trundle.sensors.odometer import Odometer


def sample_scan() -> Scan:
    points = np.random.default_rng(0).uniform(-5, 5, (200, 3)).astype(np.float32)
    return Scan(0, points, np.linspace(0, 0.1, 200, dtype=np.float32), from_xyz_rpy(z=1.0))


def standing_odometer() -> Odometer:
    odometer = Odometer()
    for stamp_ns in (0, 10**8):
        odometer.add(Odometry(stamp_ns, np.eye(4)))
    return odometer
