"""How long a user waits for whole processes, once compiled, beside bare imports of what they stand on."""

import subprocess
import sys
from statistics import median
from time import perf_counter

from benchmarks.common import SCRATCH, campus, data, table

FIRST_COMMAND = """
import os
from trundle.maps.store import MapStore
from trundle.settings import Settings
from trundle.sim.delivery import drive, make_stack
from trundle.sim.generate import generate_district
from trundle.sim.scenario import load_scenario
from trundle.sim.survey import district_map
from trundle.sim.world import World
from trundle.warmup import warm_all

scenario = load_scenario("demo")
district = generate_district(scenario.district)
warm_all()
stack = make_stack(MapStore(district_map(scenario.district, district)), scenario, Settings())
next(cycle for cycle in drive(World(district, scenario, Settings().robot), stack, scenario) if cycle.command.speed)
os._exit(0)
"""


def seconds(*arguments):
    """The first run fills the caches, and does not count."""
    times_s = []
    for _ in range(4):
        began_s = perf_counter()
        subprocess.run([sys.executable, *arguments], check=True, capture_output=True)
        times_s.append(perf_counter() - began_s)
    return f"{median(times_s[1:]):.2f}"


def main():
    replay = "replay", data("campus/patrol"), "--map", campus().store.folder, "-o", SCRATCH / "run"
    cases = {
        "`import typer`": ("-c", "import typer"),
        "`trundle --help`": ("-m", "trundle", "--help"),
        "`import numba, scipy.spatial`": ("-c", "import numba, scipy.spatial"),
        "The demo, from a cold start to its first command to move": ("-c", FIRST_COMMAND),
        "`trundle replay` of `campus/patrol`, with no initial pose": ("-m", "trundle", *replay),
    }
    table(["Process", "Seconds"], [[name, seconds(*arguments)] for name, arguments in cases.items()])
