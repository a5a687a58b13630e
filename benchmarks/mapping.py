"""Mapping the campus with no poses given, against the data set's own ground truth after a rigid fit."""

from time import perf_counter

import numpy as np

from benchmarks.common import SCRATCH, data, read, rms, table
from trundle.files.tum import read_tum
from trundle.geometry.plane import fit_rigid, to_world
from trundle.mapping.from_drive import build_map
from trundle.sensors.measurements import GnssFix, Odometry, Scan
from trundle.settings import Settings


def planar_error_m(track):
    truth = read_tum(data("campus/ground_truth.tum"))
    pairs = [
        (pose[:2, 3], other[:2, 3])
        for stamp, pose in zip(track.stamps_ns, track.poses, strict=True)
        if (other := truth.at(stamp, 0.6)) is not None
    ]
    ours, theirs = map(np.array, zip(*pairs, strict=True))
    return rms(np.hypot(*(to_world(fit_rigid(ours, theirs), ours) - theirs).T))


def revisit_gap_m(track):
    """The median difference in height between the two visits to a place, which is what drifts most."""
    positions = track.positions()
    near = np.hypot(*(positions[:, None, :2] - positions[:, :2]).T) < 1.5
    earlier, later = np.nonzero(np.triu(near, 50))
    return np.median(np.abs(positions[earlier, 2] - positions[later, 2]))


def main():
    drive, rows = read("campus/survey"), []
    for name, kinds in {
        "LiDAR, wheels and GNSS": (Scan, Odometry, GnssFix),
        "LiDAR and wheels": (Scan, Odometry),
    }.items():
        start = perf_counter()
        build_map([each for each in drive if isinstance(each, kinds)], None, SCRATCH / "slam", Settings())
        track = read_tum(SCRATCH / "slam/trajectory.tum")
        rows.append(
            [
                f"Trundle: {name}",
                f"{planar_error_m(track):.2f}",
                f"{revisit_gap_m(track):.2f}",
                f"{perf_counter() - start:.0f}",
            ]
        )
    track = read_tum(data("campus/survey.tum"))
    rows.append(
        ["The poses that came with the keyframes", f"{planar_error_m(track):.2f}", f"{revisit_gap_m(track):.2f}", ""]
    )
    table(["Poses", "RMS in the plane (m)", "Height gap at the revisit (m)", "Seconds"], rows)
