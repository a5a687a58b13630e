"""Placing a drive's scans with no poses given: LiDAR odometry, then a pose graph."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from trundle.arrays import Floats, Transform
from trundle.errors import InputError
from trundle.files.progress import Progress
from trundle.geometry.geodesy import GeodeticOrigin
from trundle.geometry.poses import between, exp, from_xyz_rpy, inverse, level_at, transform_points, yaw_of
from trundle.geometry.trajectory import Trajectory
from trundle.localization.dead_reckoning import DeadReckoning
from trundle.localization.levelling import up_from_scan
from trundle.mapping.anchors import Anchors
from trundle.mapping.georeference import FixLog
from trundle.mapping.keyframes import Keyframes
from trundle.mapping.lidar_odometry import LidarOdometry
from trundle.mapping.loops import close_loops
from trundle.mapping.pose_graph import PoseGraph
from trundle.sensors.deskew import Crop, deskew
from trundle.sensors.measurements import Measurement, Scan
from trundle.settings import Settings

_UP_EVERY_M, _FIX_EVERY_M = 15.0, 4.0
_GNSS_SIGMA_M, _LEAST_GNSS_SIGMA_M = 1.5, 0.2
_USABLE_HEADING_DEG = 20.0
_SPARSE_NS = 500_000_000


@dataclass
class _Drive:
    """What the one pass over the bag leaves, by keyframe index."""

    scans: list[tuple[int, int, Transform]] = field(default_factory=list)
    """Each scan's stamp, its keyframe and its pose from there."""
    covariances: list[Floats] = field(default_factory=list)
    ups: dict[int, Floats] = field(default_factory=dict)


def place_scans(
    drive: Iterable[Measurement],
    settings: Settings,
    keyframes: Keyframes,
    fixes: FixLog,
    anchors: Anchors | None,
    progress: Progress,
) -> Trajectory:
    """Fills the keyframes and returns the pose of every scan.

    The frame is that of the anchors. Without any, the origin is the first pose and z is up; with GNSS, x points east.
    """
    followed = _follow(drive, settings, keyframes)
    graph = PoseGraph([frame.T_map_base for frame in keyframes.frames])

    def track() -> Trajectory:
        return Trajectory((t, keyframes.frames[index].T_map_base @ offset) for t, index, offset in followed.scans)

    for index in range(1, len(graph.poses)):
        graph.add_step(index, followed.covariances[index])
    if anchors:
        anchors.hold(graph, keyframes, track())
    has_gnss = anchors is None and _add_gnss(graph, keyframes, fixes)
    for index, up in followed.ups.items() if anchors is None else ():
        graph.add_up(index, up)
    graph.hold_first()
    graph.optimize()
    if close_loops(keyframes, graph, has_gnss, progress):
        graph.optimize()
    first = graph.poses[followed.scans[0][1]] @ followed.scans[0][2]
    T_map_graph = np.eye(4) if anchors else inverse(level_at(first[:3, 3], 0.0 if has_gnss else yaw_of(first)))
    for frame, pose in zip(keyframes.frames, graph.poses, strict=True):
        frame.T_map_base = T_map_graph @ pose
    return track()


def _follow(drive: Iterable[Measurement], settings: Settings, keyframes: Keyframes) -> _Drive:
    crop, reckoning = Crop.of(settings), DeadReckoning(settings.localization.odometry_error_m)
    odometry = LidarOdometry(reckoning, crop)
    followed, covariance, up_at = _Drive(), np.zeros((6, 6)), np.full(3, np.inf)
    for measurement in drive:
        reckoning.add(measurement)
        if not isinstance(scan := measurement, Scan):
            continue
        step = odometry.place(scan)
        covariance = covariance + step.covariance
        T_middle_stamp = exp(step.twist * ((scan.stamp_ns - step.stamp_ns) * 1e-9))
        if keyframes.wants(step.stamp_ns, step.T_odom_base):
            index, points = len(keyframes.frames), deskew(scan, step.twist, crop, step.stamp_ns)
            keyframes.add(step.stamp_ns, step.T_odom_base, points, scan.T_base_lidar[:3, 3])
            followed.covariances.append(covariance)
            covariance = np.zeros((6, 6))
            if math.dist(up_at, step.T_odom_base[:3, 3]) > _UP_EVERY_M and len(points) > 100:
                up_at = step.T_odom_base[:3, 3]
                followed.ups[index] = (
                    up_from_scan(points[:: len(points) // 6000 + 1]) if reckoning.up_base is None else reckoning.up_base
                )
        offset = between(keyframes.frames[-1].T_map_base, step.T_odom_base) @ T_middle_stamp
        followed.scans.append((scan.stamp_ns, len(keyframes.frames) - 1, offset))
    if not followed.scans:
        raise InputError("The bag holds no scans. Record the LiDAR's point cloud.")
    gaps_ns = np.diff([stamp_ns for stamp_ns, _, _ in followed.scans])
    if not len(reckoning.wheels) and len(gaps_ns) and np.median(gaps_ns) > _SPARSE_NS:
        raise InputError(
            "The scans are over 0.5 s apart and the bag has no odometry, so they cannot be joined reliably. "
            "Record odometry or every scan, or give --poses."
        )
    return followed


def _add_gnss(graph: PoseGraph, keyframes: Keyframes, fixes: FixLog) -> bool:
    """Turns the graph to east, north and up. False if the fixes cannot give a heading."""
    stamps_ns = [frame.stamp_ns for frame in keyframes.frames]
    fitted = fixes.fit(Trajectory(zip(stamps_ns, graph.poses, strict=True)))
    if fitted is None or fitted.heading_sigma_deg > _USABLE_HEADING_DEG:
        return False
    east_north = GeodeticOrigin(latitude_deg=fitted.latitude_deg, longitude_deg=fitted.longitude_deg)
    graph.poses = [from_xyz_rpy(yaw=math.radians(fitted.heading_deg)) @ pose for pose in graph.poses]
    last_m = np.full(3, np.inf)
    for fix, pose in fixes.along(Trajectory(zip(stamps_ns, graph.poses, strict=True))):
        if math.dist(last_m, pose[:3, 3]) < _FIX_EVERY_M:  # Fixes from one spot share one error.
            continue
        index, last_m = min(int(np.searchsorted(stamps_ns, fix.stamp_ns)), len(stamps_ns) - 1), pose[:3, 3]
        height_m, sigma_m = fix.altitude_m - fitted.altitude_m, max(fix.sigma_m or _GNSS_SIGMA_M, _LEAST_GNSS_SIGMA_M)
        antenna_m = np.append(
            east_north.to_map(np.array([fix.latitude_deg, fix.longitude_deg])), np.nan_to_num(height_m)
        )
        position_m = antenna_m + graph.poses[index][:3, 3] - transform_points(pose, fix.antenna_base)
        graph.add_position(index, position_m, sigma_m * np.array([1.0, 1.0, 4.0 if math.isfinite(height_m) else 1e4]))
    return True
