"""A rehearsal on the campus's own map; the report of an hour's run; and the editor on a square kilometre."""

import shutil
import subprocess
import sys
from dataclasses import replace
from itertools import cycle, islice
from time import perf_counter

import numpy as np
from playwright.sync_api import sync_playwright

from benchmarks import scale
from benchmarks.common import SCRATCH, campus, table
from trundle.maps.footways import Footway, Network, Stop, write_network
from trundle.maps.relief import Relief
from trundle.report.run import RunRecorder
from trundle.settings import Settings
from trundle.sim.delivery import drive, make_stack, verdict
from trundle.sim.rehearsal import district_of, rehearsal
from trundle.sim.world import World
from trundle.streets.checks import WALL, WayChecker
from trundle.streets.sources import network_for
from trundle.warmup import warm_all

START, GOAL, HOUR = Stop("", -0.4, -0.2), Stop("", -250.3, -3.6), 36_000
"""Soon after the goal, the survey went indoors."""
ACROSS_A_BUILDING = Footway(np.array([(-200.0, -128.0), (-200.0, -90.0)]), "footway", 2.0)
PANNING = """async () => {
  const range = Bokeh.documents[0].get_model_by_name("map").x_range, begun = performance.now();
  for (let frame = 0; frame < 60; frame++) {
    range.setv({start: range.start + 1, end: range.end + 1});
    await new Promise(requestAnimationFrame);
  }
  return 60e3 / (performance.now() - begun);
}"""


def rehearse(store, settings, seed):
    write_network(store.folder, taught := network_for(store, [], settings.robot, teach=True).network)
    checker = WayChecker(Relief(store), settings.robot)
    walls = [sum(e.kind == WALL for e in checker.troubles(each)) for each in (taught, Network([ACROSS_A_BUILDING]))]
    warm_all(settings)
    start_s, scenario = perf_counter(), rehearsal(store, START, GOAL, settings.robot, seed)
    world = World(district_of(scenario, settings.robot), scenario, settings.robot)
    with make_stack(store, scenario, settings) as stack:
        cycles = list(drive(world, stack, scenario))
    run, speed = verdict(world, stack, scenario), world.time_s / (perf_counter() - start_s)
    keys = ("failure", "distance_m", "collisions", "falls", "near_misses", "interventions")
    table(
        [*keys, "People", "Seconds", "Times real time", "Walls on the taught ways", "On one across a building"],
        [[*(run[key] for key in keys), scenario.people, round(world.time_s), f"{speed:.1f}", *walls]],
    )
    return cycles


def hours_report(cycles, store, settings):
    (folder := SCRATCH / "hour").mkdir()
    with RunRecorder(folder, settings) as recorder:
        for k, each in enumerate(islice(cycle(cycles), HOUR)):
            recorder.add(replace(each, estimate=replace(each.estimate, stamp_ns=k * 10**8)))
        recorder.finish("An hour", store, None)
    return folder / "report.html"


def city():
    scale.repeat_block(scale.survey_block(scale.make_lidar()), 1)
    corners = [np.array([(x, y), (x + 64, y)], float) for x in range(-128, 850, 64) for y in range(-128, 880, 32)]
    write_network(SCRATCH / "city1", Network([Footway(each, "footway", 2.0) for each in corners]))
    return SCRATCH / "city1"


def main(seed=100):
    store, settings = campus().store, Settings()
    report, folder = hours_report(rehearse(store, settings, seed), store, settings), city()
    command = [sys.executable, "-m", "trundle", "map", "edit", folder, "--no-browser"]
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-gpu"]).new_page()
        page.goto(report.as_uri())
        page.wait_for_selector("body.ready")
        opens_s, start_s = page.evaluate("performance.now()") / 1e3, perf_counter()
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as editor:
            try:
                page.goto(editor.stdout.readline().split()[-1], timeout=600_000)
                page.get_by_text("Checking the ways").wait_for(timeout=600_000)
                starts_s, rate_hz = perf_counter() - start_s, page.evaluate(PANNING)
            finally:
                editor.terminate()
    table(
        ["An hour's report (MB)", "Opens in (s)", "The editor starts in (s)", "Frames a second while it pans"],
        [[f"{report.stat().st_size / 1e6:.1f}", f"{opens_s:.1f}", f"{starts_s:.0f}", f"{rate_hz:.0f}"]],
    )


if __name__ == "__main__":
    main()
