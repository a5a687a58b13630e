"""Data, drives and tables that the benchmarks share."""

import math
import os
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from time import perf_counter

import numpy as np

from trundle.background import ModelledWorker
from trundle.bags.reader import Bag
from trundle.files.tum import read_tum
from trundle.geometry.trajectory import Trajectory
from trundle.localization.localizer import Localizer
from trundle.mapping.from_drive import build_map
from trundle.maps.store import MapStore
from trundle.sensors.measurements import Scan
from trundle.settings import Settings

_scratch = tempfile.TemporaryDirectory(prefix="trundle-bench-")
SCRATCH = Path(_scratch.name)


def data(name):
    path = Path(os.environ.get("TRUNDLE_DATA") or Path(__file__).parents[2] / "shared/data") / name
    if not path.exists():
        sys.exit(f"{path} is missing. Set TRUNDLE_DATA to the folder that docs/benchmarks.md describes.")
    return path


def process_pool():
    return ProcessPoolExecutor(len(os.sched_getaffinity(0)))


def table(header, rows):
    for row in [header, ["---"] * len(header), *rows]:
        print("| " + " | ".join(map(str, row)) + " |")
    print(flush=True)


def rms(values):
    return math.sqrt(np.mean(np.square(values)))


def scans_of(measurements):
    return [each for each in measurements if isinstance(each, Scan)]


@dataclass
class Pair:
    """A drive to map from and another to localize, each with its reference poses."""

    name: str
    survey: list
    survey_poses: Trajectory
    patrol: list
    truth: Trajectory

    def __post_init__(self):
        build_map(self.survey, self.survey_poses, SCRATCH / self.name, Settings())
        self.store = MapStore(SCRATCH / self.name)


def read(name):
    return list(Bag(data(name), Settings().sensors).measurements())


@cache
def campus():
    return Pair(
        "campus",
        read("campus/survey"),
        read_tum(data("campus/survey.tum")),
        read("campus/patrol"),
        read_tum(data("campus/patrol.tum")),
    )


@cache
def road():
    drive, poses = read("road/drive"), read_tum(data("road/drive.tum"))
    even = set(scans_of(drive)[::2])
    survey, patrol = (
        [m for m in drive if not isinstance(m, Scan) or (m in even) == wanted] for wanted in (True, False)
    )
    return Pair("road", survey, poses, patrol, poses)


def localize(measurements, store, truth):
    """From a true hint. Gives each scan's estimate, its horizontal error (NaN while lost) and its milliseconds."""
    tiles, search = ModelledWorker(0.15), ModelledWorker(lambda answer: answer.work_s)
    localizer = Localizer(store, Settings(), tiles, search, truth.at(scans_of(measurements)[0].stamp_ns, 0.01))
    estimates, errors_m, times_ms = [], [], []
    for each in measurements:
        if not isinstance(each, Scan):
            localizer.add(each)
            continue
        start = perf_counter()
        estimates.append(localizer.add_scan(each))
        times_ms.append((perf_counter() - start) * 1e3)
        pose = estimates[-1].T_map_base
        errors_m.append(math.nan if pose is None else math.dist(pose[:2, 3], truth.at(each.stamp_ns, 0.01)[:2, 3]))
        tiles.run_waiting()
        search.run_waiting()
    return estimates, np.array(errors_m), np.array(times_ms)
