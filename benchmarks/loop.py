"""The whole stack in the simulator on one core, shuttling along a sidewalk among 30 people.

First with the camera's networks running flat out on another core, and then for an hour alone, to watch its memory.
"""

import multiprocessing
import os
from contextlib import closing
from pathlib import Path
from time import perf_counter

import numpy as np

from benchmarks.common import table
from trundle.maps.store import MapStore
from trundle.report.run import peak_memory_mb
from trundle.settings import Settings
from trundle.sim.delivery import drive, make_stack
from trundle.sim.district import DistrictSpec
from trundle.sim.generate import generate_district
from trundle.sim.scenario import Scenario
from trundle.sim.survey import district_map
from trundle.sim.world import World
from trundle.warmup import warm_all

SPEC = DistrictSpec(seed=3, columns=2, rows=1, block_m=(44, 34))
CORNERS = ((38.0, 2.4), (6.0, 2.4))
HOUR_S = int(os.environ.get("TRUNDLE_BENCH_SECONDS", "3600"))


def shuttle(seconds, writer=None):
    """All 30 people are on the robot's own block."""
    district = generate_district(SPEC)
    store = MapStore(district_map(SPEC, district))
    district.promenades[1:] = []
    scenario = Scenario(
        district=SPEC,
        start=(6, 2.4, 0),
        via=CORNERS * 49,
        goal=CORNERS[0],
        people=30,
        obstacles=[{"at": (15, 2.0)}, {"at": (27, 2.8)}],
        time_limit_s=seconds,
    )
    warm_all()
    world = World(district, scenario, Settings().robot)
    return world, drive(world, make_stack(store, scenario, Settings()), scenario, writer)


def run_networks(core, started):
    from trundle.inference.model import load_model
    from trundle.perception.actions.crops import Region
    from trundle.perception.actions.pose_models import BlazePose
    from trundle.perception.segmentation import Segmenter

    os.sched_setaffinity(0, {core})
    picture = np.random.default_rng(0).integers(0, 255, (480, 640, 3), np.uint8)
    with closing(Segmenter(load_model("street"), "cpu")) as segmenter, closing(BlazePose("cpu")) as poses:
        while True:
            segmenter.segment(picture)
            poses.find(picture, Region(320, 240, 300))
            started.set()


def beside_the_camera(core):
    os.sched_setaffinity(0, {core})
    timings = [cycle.timing_ms for cycle in shuttle(300)[1]]
    return [
        [stage, *(f"{ms:.1f}" for ms in np.percentile([each[stage] for each in timings], [50, 99, 100]))]
        for stage in ("localization", "perception", "planning", "guard", "cycle")
    ]


def for_an_hour(core):
    os.sched_setaffinity(0, {core})
    (world, cycles), resident_mb, began_s = shuttle(HOUR_S), [], perf_counter()
    for count, _ in enumerate(cycles, 1):
        if count % (HOUR_S * 10 // 6) == 0:
            resident_mb.append(int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") >> 20)
        world.truth.forget_before(world.now_ns)  # The simulator's record is no part of the stack.
    speed = f"{world.time_s / (perf_counter() - began_s):.1f}"
    return [f"{world.time_s:.0f}", f"{world.referee.distance_m:.0f}", speed, resident_mb, peak_memory_mb()]


def main():
    context, (own, other, *_) = multiprocessing.get_context("spawn"), sorted(os.sched_getaffinity(0))
    camera = context.Process(target=run_networks, args=(other, started := context.Event()), daemon=True)
    camera.start()
    if not started.wait(300):
        raise RuntimeError("The camera's networks did not start.")
    with context.Pool(1, maxtasksperchild=1) as pool:
        table(["Stage", "Median (ms)", "p99", "Most"], pool.apply(beside_the_camera, [own]))
        camera.terminate()
        table(
            ["Seconds", "Metres", "Times real time", "Resident MB at each sixth", "Peak MB"],
            [pool.apply(for_an_hour, [own])],
        )
