"""Cold starts and tracking with a LiDAR that sees little: 70 degrees ahead, or a tilted dome of short range."""

import math
from dataclasses import replace

import numpy as np

from benchmarks.common import campus, localize, scans_of, table
from trundle.geometry.poses import from_xyz_rpy
from trundle.geometry.trajectory import Trajectory
from trundle.localization.localizability import load_boundary
from trundle.localization.relocalization.query import Refusal
from trundle.localization.relocalization.relocalizer import Relocalizer
from trundle.maps.store import MapStore
from trundle.relocalize import cold_starts
from trundle.sensors.measurements import Scan
from trundle.settings import Settings
from trundle.sim.district import DistrictSpec
from trundle.sim.generate import generate_district
from trundle.sim.survey import district_map, survey_drive


def ahead(offsets):
    return np.abs(np.degrees(np.arctan2(offsets[:, 1], offsets[:, 0]))) <= 35


def dome(offsets):
    """From 7 degrees below its own horizon, to 40 m, and tilted 20 degrees forwards."""
    ranges_m = np.linalg.norm(offsets, axis=1)
    return (offsets @ from_xyz_rpy(pitch=math.radians(20))[:3, 2] > -0.122 * ranges_m) & (ranges_m < 40)


VIEWS = {"70 degrees": ahead, "tilted dome": dome}


def cut(measurements, view):
    def narrow(scan):
        kept = view(scan.points_lidar @ scan.T_base_lidar[:3, :3].T)
        times_s = None if scan.times_s is None else scan.times_s[kept]
        return replace(scan, points_lidar=scan.points_lidar[kept], times_s=times_s)

    return [narrow(each) if isinstance(each, Scan) else each for each in measurements]


def second_visit(seed):
    """With other parked cars, and many people."""
    spec, poses = DistrictSpec(seed=seed, columns=1), Trajectory()
    district = generate_district(spec)
    return (
        list(survey_drive(district, seed + 1, poses, people_per_km=100)),
        MapStore(district_map(spec, district)),
        poses,
    )


def found(measurements, store, truth, every, first):
    relocalizer, errors_m = Relocalizer(store, load_boundary(None)), []
    for start in list(cold_starts(measurements, store, Settings()))[first::every]:
        pose, true = start.solve(relocalizer), truth.at(start.stamp_ns, 0.01)
        errors_m.append(math.nan if isinstance(pose, Refusal) else math.dist(pose[:2, 3], true[:2, 3]))
    return np.array(errors_m)


def main():
    drives = {"campus": (campus().patrol, campus().store, campus().truth), "simulated": second_visit(601)}
    rows = []
    for name, (measurements, store, truth) in drives.items():
        for label, view in VIEWS.items():
            narrow = cut(measurements, view)
            starts_m = found(narrow, store, truth, max(len(scans_of(narrow)) // 100, 1), 2)
            row = [f"{name}, {label}", len(starts_m), f"{np.mean(starts_m < 0.5):.0%}", int((starts_m >= 0.5).sum())]
            if name == "campus":
                estimates, errors_m, _ = localize(narrow, store, truth)
                is_tracking = np.array([each.state.value == "tracking" for each in estimates])
                row += [f"{np.mean(~is_tracking[~(errors_m > 0.5)]):.1%}", f"{errors_m[is_tracking].max():.2f}"]
            rows.append([*row, "", ""][:6])
    table(
        ["Drive", "Cold starts", "Found", "Wrong", "Good poses not `tracking`", "Worst error while tracking (m)"], rows
    )
