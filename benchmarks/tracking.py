"""Tracking beside a tuned small_gicp and KISS-ICP, on one thread. Trundle's time includes deskew, fusion and health."""

import math
from time import perf_counter

import numpy as np
import small_gicp
from kiss_icp.config import load_config
from kiss_icp.kiss_icp import KissICP

from benchmarks.common import campus, localize, rms, road, scans_of, table
from trundle.geometry.poses import between, inverse, transform_points
from trundle.geometry.trajectory import Trajectory
from trundle.sensors.measurements import Odometry

SETTINGS = [("PLANE_ICP", points, gate_m) for points in (250, 500, 1000, 2000) for gate_m in (0.5, 1.0)]


def gicp(pair, target, tree, kind, count, gate_m):
    """A strided sample against a prepared map, from the same odometry prior."""
    wheels = Trajectory((m.stamp_ns, m.T_odom_base) for m in pair.patrol if isinstance(m, Odometry))
    scans, errors_m, times_ms = scans_of(pair.patrol), [], []
    pose, last_ns = pair.truth.at(scans[0].stamp_ns, 0.01), scans[0].stamp_ns
    for scan in scans:
        prior = pose @ between(wheels.at(last_ns, 0.2), wheels.at(scan.stamp_ns, 0.2)) @ scan.T_base_lidar
        start = perf_counter()
        source = small_gicp.PointCloud(scan.points_lidar[:: len(scan.points_lidar) // count | 1].astype(float))
        result = small_gicp.align(target, source, tree, prior, kind, gate_m)
        times_ms.append((perf_counter() - start) * 1e3)
        pose, last_ns = result.T_target_source @ inverse(scan.T_base_lidar), scan.stamp_ns
        errors_m.append(math.dist(pose[:2, 3], pair.truth.at(scan.stamp_ns, 0.01)[:2, 3]))
    return errors_m, times_ms


def tuned_gicp(pair, wanted_m):
    """Its fastest setting within a tenth of our error, or else its most accurate; and its fastest within 0.1 m."""
    clouds = [
        transform_points(pair.survey_poses.at(s.stamp_ns, 0.01) @ s.T_base_lidar, s.points_lidar)
        for s in scans_of(pair.survey)
    ]
    prepared = small_gicp.preprocess_points(np.vstack(clouds), 0.25)
    runs = {each: gicp(pair, *prepared, *each) for each in SETTINGS}
    chosen = [
        min(runs, key=lambda each: (max(rms(runs[each][0]), within_m), np.median(runs[each][1])))
        for within_m in (1.1 * wanted_m, 0.1)
    ]
    return {f"small_gicp, {count} points, {gate_m} m": runs[kind, count, gate_m] for kind, count, gate_m in chosen}


def kiss_icp_ms(scans):
    config = load_config(None)
    config.registration.max_num_threads, config.data.deskew = 1, False
    odometry, times_ms = KissICP(config), []
    for scan in scans:
        points, start = scan.points_lidar.astype(float), perf_counter()
        odometry.register_frame(points, np.empty(0))
        times_ms.append((perf_counter() - start) * 1e3)
    return times_ms


def main():
    rows = []
    for pair in (campus(), road()):
        localize(pair.patrol, pair.store, pair.truth)  # Loads the kernels.
        _, errors_m, times_ms = localize(pair.patrol, pair.store, pair.truth)
        results = {"Trundle": (errors_m, times_ms), **tuned_gicp(pair, rms(errors_m))}
        if pair.name == "road":
            results["KISS-ICP (odometry only)"] = (
                None,
                kiss_icp_ms(sorted(scans_of(pair.survey + pair.patrol), key=lambda s: s.stamp_ns)),
            )
        for name, (errors, times) in results.items():
            ratio = np.median(times) / np.median(times_ms)
            rows.append(
                [
                    pair.name,
                    name,
                    "" if errors is None else f"{rms(errors):.3f}",
                    f"{np.median(times):.2f}",
                    f"{ratio:.1f}",
                ]
            )
    table(["Drive", "Method", "RMSE (m)", "Median ms a scan", "Times Trundle's"], rows)
