"""Each stage's time with ten times the points or people, and whole commands on a bag ten times as long.

`scale` does the map.
"""

import subprocess
import sys
from time import perf_counter

import numpy as np

from benchmarks.common import SCRATCH, table
from benchmarks.loop import SPEC, shuttle
from trundle.bags.writer import BagWriter
from trundle.files.tum import write_tum
from trundle.maps.store import MapStore
from trundle.settings import Settings
from trundle.sim.delivery import drive, make_stack
from trundle.sim.generate import generate_district
from trundle.sim.scenario import Scenario
from trundle.sim.survey import district_map
from trundle.sim.world import World
from trundle.warmup import warm_all

STAGES = ("localization", "perception", "planning", "guard", "cycle")
CASES = {
    "32 x 1024 points, 30 people": {},
    "Ten times the points": {"lidar": {"beams": 100, "columns": 3277}},
    "Ten times the people": {"people": 300},
}
MEASURED = """
import atexit
from trundle.cli import main
from trundle.report.run import peak_memory_mb
atexit.register(lambda: print(peak_memory_mb()))
main()
"""


def medians_ms(changes):
    keys = {"district": SPEC, "start": (6, 2.4, 0), "goal": (38, 2.4), "people": 30, "obstacles": [{"at": (15, 2.0)}]}
    scenario, district = Scenario(**keys | changes, time_limit_s=25), generate_district(SPEC)
    stack = make_stack(MapStore(district_map(SPEC, district)), scenario, Settings())
    timings = [cycle.timing_ms for cycle in drive(World(district, scenario, Settings().robot), stack, scenario)]
    return np.median([[each[stage] for stage in STAGES] for each in timings], axis=0)


def on_a_bag(seconds):
    """The seconds and peak megabytes of `map build`, then of `replay`."""
    bag, row = SCRATCH / f"bag{seconds}", [f"{seconds} s"]
    with BagWriter(bag) as writer:
        world, cycles = shuttle(seconds, writer)
        sum(1 for _ in cycles)
    write_tum(SCRATCH / "poses.tum", world.truth)
    for command in (
        ("map", "build", bag, "--poses", SCRATCH / "poses.tum", "-o", SCRATCH / "map"),
        ("replay", bag, "--map", SCRATCH / "map", "-o", SCRATCH / "run"),
    ):
        began_s = perf_counter()
        said = subprocess.run([sys.executable, "-c", MEASURED, *command], check=True, capture_output=True, text=True)
        row += [f"{perf_counter() - began_s:.1f}", said.stdout.split()[-1]]
    return row


def main():
    warm_all()
    times_ms = [medians_ms(changes) for changes in CASES.values()]
    rows = [
        [name, *(f"{ms:.2f} ms ({ms / first:.1f})" for ms, first in zip(own, times_ms[0], strict=True))]
        for name, own in zip(CASES, times_ms, strict=True)
    ]
    table(["Case (times the first)", *STAGES], rows)
    on_a_bag(3)  # Compiles what mapping needs.
    table(["Bag", "`map build` (s)", "Peak MB", "`replay` (s)", "Peak MB"], [on_a_bag(30), on_a_bag(300)])
