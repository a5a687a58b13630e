"""Damaged bags, maps and settings files, each used as a command would use it. Only a named error may come of one."""

import logging
import os
import re
import resource
import shutil
import signal
import traceback
from collections import Counter
from pathlib import Path

import numpy as np
from rosbags.convert import convert

from trundle.bags.checkup import check_bag
from trundle.bags.reader import Bag
from trundle.bags.writer import BagWriter
from trundle.errors import TrundleError
from trundle.files.documents import dump_document
from trundle.geometry.poses import from_xyz_rpy
from trundle.maps.store import MapStore
from trundle.settings import Settings, load_settings
from trundle.sim.district import DistrictSpec
from trundle.sim.generate import generate_district
from trundle.sim.scenario import Scenario
from trundle.sim.survey import district_map
from trundle.sim.world import World
from trundle.stack import Stack
from trundle.warmup import warm_all

COUNT = int(os.environ.get("TRUNDLE_BENCH_FILES", "10000"))
SPEC = DistrictSpec(seed=3, columns=2, rows=1, block_m=(44, 34))
HINT = from_xyz_rpy(6, 2.4, 0.12)
PATIENCE_S, SPARE_MEMORY = 20, 3 * 2**30
ODD_NUMBERS = [
    b"0",
    b"-1",
    b"1e308",
    b"1e-308",
    b"99999999999999999999",
    b".nan",
    b"NaN",
    b"null",
    b"[]",
    b"{}",
    b'"x"',
    b"true",
]
ODD_BYTES = [np.array(value, kind).tobytes() for kind in ("<f4", "<f8") for value in (np.nan, np.inf, 1e30, -1e7, 0)]
ODD_BYTES += [b"\xff" * 4, b"\xff\xff\xff\x7f", b"\0" * 8]


class Hang(BaseException):
    pass


def make_fixtures(folder):
    """A short drive in three formats, its map, and a settings file with every key."""
    district = generate_district(SPEC)
    scenario = Scenario(district=SPEC, start=(6, 2.4, 0), goal=(9, 2.4), people=0, lidar={"beams": 8, "columns": 128})
    world = World(district, scenario, Settings().robot)
    with BagWriter(folder / "mcap") as writer:
        for _ in range(2):
            for measurement in world.sweep():
                writer.write(measurement, world.now_ns)
    (folder / "ros1").mkdir()
    for name in ("sqlite", "ros1/drive.bag"):
        convert([folder / "mcap"], folder / name, "sqlite3", 8, None, "file", None, None, (), (), (), ())
    shutil.copytree(district_map(SPEC, district), folder / "map")
    (folder / "settings.yaml").write_text(dump_document(Settings()))


def damaged(content, rng):
    content, at = bytearray(content), int(rng.integers(len(content)))
    numbers = list(re.finditer(rb"-?\d[\d.e-]*", content[:100_000])) if content[:200].isascii() else []
    match rng.integers(6):
        case 0:
            return content[:at]
        case 1:
            return content[:at] + content[at + rng.integers(1, 64) :]
        case 2 | 3 if numbers:
            number = numbers[rng.integers(len(numbers))]
            return content[: number.start()] + ODD_NUMBERS[rng.integers(len(ODD_NUMBERS))] + content[number.end() :]
        case 2 | 3:
            for at in rng.integers(len(content), size=rng.integers(1, 30)):
                odd = ODD_BYTES[rng.integers(len(ODD_BYTES))]
                content[at : at + len(odd)] = odd
            return content
    for at in rng.integers(len(content), size=rng.integers(1, 20)):
        content[at] ^= 1 << rng.integers(8)
    return content


def use(folder, bag, seed):
    settings = load_settings(folder / "settings.yaml").with_values("sensors", max_range_m=15.0)
    if seed % 4 == 0:
        check_bag(folder / bag, settings)
    measurements = list(Bag(folder / bag, settings.sensors).measurements())
    stack = Stack(MapStore(folder / "map"), settings, HINT)
    stack.go_to(np.array([12.0, 2.4]))
    for measurement in measurements:
        stack.feed(measurement)


def trial(folder, seed):
    """What was damaged, and what came of it."""
    rng = np.random.default_rng(seed)
    target = ["mcap", "sqlite", "ros1", "map", "settings.yaml"][seed % 5]
    files = (
        [folder / target]
        if target.endswith("yaml")
        else sorted(p for p in (folder / target).iterdir() if p.name[0] != ".")
    )
    path = files[rng.integers(len(files))]
    path = path / "0_0.npz" if path.is_dir() else path
    whole = path.read_bytes()
    path.write_bytes(damaged(whole, rng))
    signal.alarm(PATIENCE_S)
    try:
        use(folder, target if seed % 5 < 3 else "mcap", seed)
        return target, "used"
    except TrundleError:
        return target, "refused"
    except (Exception, Hang) as error:
        frames = [each for each in traceback.extract_tb(error.__traceback__) if "trundle/" in each.filename] or [None]
        print(f"Seed {seed}, {path.name}: {error!r:.200} at {frames[-1]}", flush=True)
        return target, "failed"
    finally:
        signal.alarm(0)
        path.write_bytes(whole)


def run_trials(folder, seeds):
    """Call it in a process of its own: it caps the memory."""

    def give_up(*_):
        raise Hang

    logging.getLogger("trundle").setLevel(logging.ERROR)
    make_fixtures(folder)
    warm_all()
    signal.signal(signal.SIGALRM, give_up)
    in_use = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (in_use + SPARE_MEMORY,) * 2)
    return Counter(trial(folder, seed) for seed in seeds)


def main():
    from benchmarks.common import SCRATCH, process_pool, table

    parts = len(os.sched_getaffinity(0))
    folders = [SCRATCH / f"damage{part}" for part in range(parts)]
    for folder in folders:
        folder.mkdir()
    with process_pool() as pool:
        counts = sum(pool.map(run_trials, folders, [range(part, COUNT, parts) for part in range(parts)]), Counter())
    targets = dict.fromkeys(target for target, _ in counts)
    rows = [[target, *(counts[target, outcome] for outcome in ("used", "refused", "failed"))] for target in targets]
    table(["Damaged", "Used", "Refused by name", "Traceback, hang or out of memory"], rows)
