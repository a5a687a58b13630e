"""Where trials get their scans and maps: a user's bag, or the simulator."""

import math
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from trundle.bags.reader import Bag
from trundle.calibration.trials import Sample
from trundle.errors import InputError
from trundle.files.progress import Progress
from trundle.geometry.trajectory import Trajectory
from trundle.localization.dead_reckoning import DeadReckoning
from trundle.localization.relocalization.query import View
from trundle.localization.tracker import middle_ns, sample_points
from trundle.mapping.from_drive import build_map
from trundle.maps.store import MapStore
from trundle.sensors.deskew import Crop
from trundle.sensors.measurements import Measurement, Scan
from trundle.settings import Settings
from trundle.sim.district import DistrictSpec
from trundle.sim.generate import generate_district
from trundle.sim.survey import district_map, survey_drive

SAMPLES = 120
_STRETCH_M = 1.0


def from_bag(
    bag: Bag, poses: Trajectory, settings: Settings, scratch: Path, progress: Progress
) -> tuple[list[Sample], MapStore]:
    """Stretches of the drive go in turn into the map and into the trials."""
    held_out: list[Sample] = []
    stride = max(bag.scan_count // (2 * SAMPLES), 1)

    def mapped_half() -> Iterator[Measurement]:
        mapping, start, count = True, None, 0
        for measurement, sample in _sampled(bag.measurements(progress), poses, settings):
            if sample is not None:
                position = sample.T_map_base[:3, 3]
                if start is None or math.dist(start, position) > _STRETCH_M:
                    mapping, start = start is None or not mapping, position
                count += not mapping
                if not mapping and count % stride == 0:
                    held_out.append(sample)
            if mapping or not isinstance(measurement, Scan):
                yield measurement

    build_map(mapped_half(), poses, scratch, settings, progress, is_exact=True)
    if len(held_out) < 10:
        raise InputError(f"The drive in {bag.path} is too short to fit on. Give one of 20 m or more.")
    return held_out, MapStore(scratch)


def from_simulator(seed: int, progress: Progress) -> tuple[list[Sample], MapStore]:
    """A second visit to a generated district, with other cars and more people."""
    spec = DistrictSpec(seed=seed, columns=1, rows=1)
    district, poses = generate_district(spec), Trajectory()
    store = MapStore(district_map(spec, district, progress))
    drive = survey_drive(district, seed + 1000, poses, progress, people_per_km=150)
    return [sample for _, sample in _sampled(drive, poses, Settings()) if sample is not None][::3], store


def _sampled(
    drive: Iterable[Measurement], poses: Trajectory, settings: Settings
) -> Iterator[tuple[Measurement, Sample | None]]:
    reckoning, crop = DeadReckoning(0.0), Crop.of(settings)
    for measurement in drive:
        reckoning.add(measurement)
        sample = None
        if isinstance(scan := measurement, Scan) and (pose := poses.at(middle_ns(scan), 0.11)) is not None:
            twist = poses.twist(*scan.sweep_ns, 0.06)
            points = sample_points(scan, reckoning.sweep_twist(scan) if twist is None else twist, crop)
            sample = Sample(View(points, scan.T_base_lidar[:3, 3].copy(), np.eye(4)), pose)
            reckoning.forget_before(scan.stamp_ns - 10**9)
        yield measurement, sample
