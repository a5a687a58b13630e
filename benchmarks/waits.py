"""How long a user waits for whole processes, once compiled, beside bare imports of what they stand on."""

import subprocess
import sys
from time import perf_counter

from benchmarks.common import SCRATCH, data, table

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
    began_s = perf_counter()
    subprocess.run([sys.executable, *map(str, arguments)], check=True, capture_output=True)
    return f"{perf_counter() - began_s:.2f}"


def commands(size):
    """In order, each with the small input or the large."""
    own, is_large = SCRATCH / size, size == "large"
    own.mkdir()
    bag, survey = (data("campus/patrol"), data("campus/survey")) if is_large else (data("road/drive"),) * 2
    poses, folder, run = survey.with_suffix(".tum"), own / "map", own / "run"
    pictures = sorted(data("camvid/test").iterdir())[: None if is_large else 2]
    for name in ("test", "testannot"):
        (own / name).mkdir()
        for picture in pictures:
            (label,) = data(f"camvid/{name}").glob(f"{picture.stem}.*")
            (own / name / label.name).symlink_to(label)
    videos = sorted(data("actions/gmdcsa24/videos").rglob("*.mp4"), key=lambda path: path.stat().st_size)
    model, ends = "street" if is_large else "district", "60.1735,24.9510" if is_large else "60.1665,24.9385"
    return {
        "doctor": [bag],
        "map build": [survey, "--poses", poses, "-o", folder],
        "map info": [folder],
        "map export": [folder, "-o", own / "cloud.pcd"],
        "map import": [own / "cloud.pcd", "-o", own / "imported"],
        "map footways": ["--teach", "--no-roads", "--map", folder],
        "map crossings": [folder],
        "replay": [bag, "--map", folder, "-o", run],
        "compare": [run, run],
        "relocalize": [bag, "--map", folder, "--every", 25, "-o", own / "found.tum"],
        "route": [data("osm/helsinki.osm.pbf"), "--from", "60.1655,24.9380", "--to", ends, "-o", own / "route.geojson"],
        "world": ["demo" if is_large else "gazebo", "-o", own / "world"],
        "segment": [own / "test", "-o", own / "masks"],
        "actions": [videos[-1 if is_large else 0], "-o", own / "actions.csv"],
        "model evaluate": ["street", "--data", own / "test", "--labels", own / "testannot"],
        "model profile": [model, "-o", own / "profile.html"],
    }


def main():
    cases = {
        "`import typer`": ("-c", "import typer"),
        "`trundle --help`": ("-m", "trundle", "--help"),
        "`import numba, scipy.spatial`": ("-c", "import numba, scipy.spatial"),
        "The demo, from a cold start to its first command to move": ("-c", FIRST_COMMAND),
    }
    # The first run fills the caches, and does not count.
    table(["Process", "Seconds"], [[name, [seconds(*each) for _ in range(2)][1]] for name, each in cases.items()])
    rows = {}
    for size in ("first", "small", "large"):
        for name, arguments in commands(size).items():
            rows.setdefault(name, []).append(seconds("-m", "trundle", *name.split(), *arguments))
    table(["Command", "Small (s)", "Large"], [[f"`{name}`", *times_s[1:]] for name, times_s in rows.items()])
