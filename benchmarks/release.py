"""Commands beside those of 0.1.0, which is taken from git's history, on one core and with the same libraries."""

import io
import json
import math
import os
import subprocess
import sys
import tarfile
from pathlib import Path
from time import perf_counter

import numpy as np

from benchmarks.common import SCRATCH, data, table
from trundle.files.clouds import write_cloud
from trundle.files.tum import read_tum
from trundle.maps.store import MapStore

ROOT, RELEASE = Path(__file__).parents[1], "f7f1c1a"
TREES = {"0.1.0": SCRATCH / "release", "Now": ROOT}
EVERY, STARTS = 38, 15


def seconds(version, *arguments):
    caches = {name: str(SCRATCH / version / name) for name in ("NUMBA_CACHE_DIR", "XDG_CACHE_HOME")}
    environment, began_s = os.environ | caches | {"PYTHONPATH": str(TREES[version] / "src")}, perf_counter()
    subprocess.run(
        [sys.executable, "-m", "trundle", *map(str, arguments)], env=environment, check=True, capture_output=True
    )
    return perf_counter() - began_s


def demo(version):
    run = SCRATCH / version / "run"
    first_s, again_s = (seconds(version, "demo", "-o", run) for _ in range(2))
    return [f"{first_s:.0f}", f"{json.loads((run / 'summary.json').read_text())['duration_s'] / again_s:.1f}"]


def maps():
    """The campus; and that beside nine mirrored and stretched copies, which are as cluttered but are no twins of it."""
    small, large = SCRATCH / "small", SCRATCH / "large"
    seconds("0.1.0", "map", "build", data("campus/survey"), "--poses", data("campus/survey.tum"), "-o", small)
    store = MapStore(small)
    points = np.vstack([store.points(key) for key in store.tile_checksums])
    middle, pitch_m = points.mean(axis=0), 1.5 * np.ptp(points[:, :2], axis=0).max()
    copies = [
        (points - middle) * (-0.8 - 0.04 * k, 1.2 - 0.04 * k, 1.0) + middle + (k % 4 * pitch_m, k // 4 * pitch_m, 0.0)
        for k in range(1, 10)
    ]
    write_cloud(SCRATCH / "large.pcd", np.vstack([points, *copies]))
    seconds("0.1.0", "map", "import", SCRATCH / "large.pcd", "-o", large)
    return small, large


def cold_starts(version, folder):
    """The mean time of one, without that of starting up and of the first; and how many were right and wrong."""
    found, truth = SCRATCH / "found.tum", read_tum(data("campus/patrol.tum"))
    command = "relocalize", data("campus/patrol"), "--map", folder, "--no-gnss", "-o", found, "--every"
    _, one_s, all_s = (seconds(version, *command, every) for every in (10**6, 10**6, EVERY))
    poses = read_tum(found)
    errors_m = [
        math.dist(T[:2, 3], truth.at(ns, 0.01)[:2, 3]) for ns, T in zip(poses.stamps_ns, poses.poses, strict=True)
    ]
    right = sum(error_m <= 0.3 for error_m in errors_m)
    return [f"{(all_s - one_s) / (STARTS - 1):.2f}", f"{right} and {len(errors_m) - right} of {STARTS}"]


def main():
    archive = subprocess.check_output(["git", "archive", RELEASE], cwd=ROOT)
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(TREES["0.1.0"], filter="data")
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    table(["", "The first demo (s)", "The second, times real time"], [[name, *demo(name)] for name in TREES])
    folders = maps()
    rows = [[name, *(cell for folder in folders for cell in cold_starts(name, folder))] for name in TREES]
    table(["", "A cold start (s)", "Right and wrong", "In ten times the map", "Right and wrong"], rows)
    os.sched_setaffinity(0, cores)
