"""Several LiDARs as one."""

import numpy as np

from trundle.geometry.poses import between, transform_points
from trundle.sensors.measurements import Scan

_NEAR_NS = 150_000_000
_FEWEST_POINTS = 50
"""A main LiDAR with fewer is covered, and the others must not hide that."""


def merged(main: Scan, others: list[Scan]) -> Scan:
    """In the main LiDAR's frame. Points keep their own moments, so deskew joins them. Old scans are left out."""
    scans = [main, *(each for each in others if abs(each.sweep_ns[1] - main.sweep_ns[1]) < _NEAR_NS)]
    if len(scans) == 1 or len(main.points_lidar) < _FEWEST_POINTS:
        return main
    points = [transform_points(between(main.T_base_lidar, each.T_base_lidar), each.points_lidar) for each in scans]
    times_s = [
        (np.zeros(len(each.points_lidar)) if each.times_s is None else each.times_s)
        + (each.stamp_ns - main.stamp_ns) * 1e-9
        for each in scans
    ]
    return Scan(
        main.stamp_ns,
        np.vstack(points).astype(np.float32),
        np.concatenate(times_s).astype(np.float32),
        main.T_base_lidar,
        tuple(scans),
        main.base_height_m,
    )
