"""Many deliveries, in parallel. An interrupted campaign goes on from where it was."""

import json
import os
import shutil
from concurrent.futures import as_completed
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from trundle.background import process_pool
from trundle.errors import JobFailed
from trundle.files.atomic import check_replaceable, replacing_folder
from trundle.files.cache import state_of
from trundle.files.documents import dump_document
from trundle.files.progress import Progress, quiet
from trundle.files.tum import read_tum
from trundle.maps.footways import FOOTWAYS, read_network
from trundle.maps.relief import Relief
from trundle.maps.store import MapStore, checksum
from trundle.report.drawing import as_image, render
from trundle.report.rehearsal_picture import rehearsal_figure
from trundle.report.run import write_summary
from trundle.report.run_page import BUDGET_MS
from trundle.settings import Settings, files_named_in
from trundle.sim.delivery import simulate
from trundle.sim.generate import DELIVERIES_PER_DISTRICT, random_scenario
from trundle.sim.rehearsal import covering
from trundle.sim.scenario import Scenario
from trundle.sim.world import BlockedStart
from trundle.streets.checks import Trouble, WayChecker
from trundle.warmup import warm_all

_COUNTS = (
    "deliveries",
    "delivered",
    "collisions",
    "at_fault_collisions",
    "falls",
    "near_misses",
    "interventions",
    "confirmations",
    "road_s",
    "against_signal",
    "left_walkable",
    "hard_brakings",
    "unfollowable_commands",
    "wrong_poses",
    "scans",
    "distance_m",
    "duration_s",
)


def run_campaign(
    count: int, seed: int, settings: Settings, output: Path, progress: Progress = quiet, store: MapStore | None = None
) -> dict[str, Any]:
    """Generated deliveries, or with a map at least as many along all its ways.

    Finished ones wait in a hidden folder beside the output, named for the seed and the settings.
    """
    check_replaceable(output, "run")
    output, legs = output.resolve(), covering(store, settings.robot, count, seed) if store else []
    given = f"{seed} {dump_document(settings)} {state_of(files_named_in(settings))}"
    given += f" {count} {store.fingerprint} {state_of([store.folder / FOOTWAYS])}" if store else ""
    waiting = output.with_name(f".{output.name}.resume-{checksum(given.encode())[:10]}")
    names = [f"{index + 1:04d}" for index in range(len(legs) or count)]
    for _ in progress([None], "Compiling", None):
        warm_all(settings)
    workers, blocked = len(os.sched_getaffinity(0)), list[Trouble]()
    # A district's first delivery surveys it. It starts early, so that the other workers do not wait for the map.
    order = sorted(range(len(names)), key=lambda k: k - (0 if k % DELIVERIES_PER_DISTRICT else 3 * workers))
    with process_pool(workers) as pool:
        jobs = [
            pool.submit(_deliver, legs[k] if legs else (seed, k), settings, waiting / names[k])
            for k in order
            if not (waiting / names[k]).exists()
        ]
        for job in progress(as_completed(jobs), "Delivering", len(jobs)):
            blocked += job.result()
    runs = {
        n: json.loads((waiting / n / "summary.json").read_text(encoding="utf-8"))
        for n in names
        if (waiting / n).exists()
    }
    if not runs:
        raise JobFailed(f"No delivery could start. {blocked[0]}.")
    summary, shown = _total(list(runs.values())), {"title": f"{count} generated deliveries"}
    summary["deliveries"] += len(blocked)
    summary["failure"] = ", ".join(filter(None, [summary["failure"], "no room to start" * bool(blocked)]))
    with replacing_folder(output, "run") as folder:
        for name in runs:
            shutil.copytree(waiting / name, folder / "deliveries" / name)
        troubles = _troubles(store, settings, runs) + sorted(blocked, key=str) if store else []
        if store:
            tracks = [read_tum(waiting / name / "ground_truth.tum").positions()[:, :2] for name in runs]
            (figure := rehearsal_figure(store, tracks, troubles)).savefig(folder / "rehearsal.png", dpi=130)
            shown = {"title": f"Rehearsal of {store.folder.resolve().name}", "picture": as_image(figure)}
            summary["troubles"] = [asdict(each) for each in troubles]
        write_summary(folder, summary)
        (folder / "config.yaml").write_text(dump_document(settings), encoding="utf-8")
        page = render("campaign.html", summary=summary, runs=runs, troubles=troubles, budget_ms=BUDGET_MS, **shown)
        (folder / "report.html").write_text(page, encoding="utf-8")
    shutil.rmtree(waiting)
    return summary


def _deliver(which: Scenario | tuple[int, int], settings: Settings, output: Path) -> list[Trouble]:
    """Gives what kept it from starting."""
    scenario = which if isinstance(which, Scenario) else random_scenario(*which)
    try:
        simulate(output.name, scenario, settings, output)
    except BlockedStart:
        return [Trouble("stuck", scenario.start[:2], "there is no room for the robot to start")]
    return []


def _troubles(store: MapStore, settings: Settings, runs: dict[str, dict[str, Any]]) -> list[Trouble]:
    drawn = WayChecker(Relief(store), settings.robot).troubles(read_network(store.folder))
    met = [(name, Trouble(e["kind"], tuple(e["xy"]), e["text"])) for name, run in runs.items() for e in run["troubles"]]
    return drawn + [replace(each, text=f"{each.text} (delivery {name})") for name, each in met if each not in drawn]


def _total(runs: list[dict[str, Any]]) -> dict[str, Any]:
    """Of the timings, the median of the medians and the worst of the rest."""
    total: dict[str, Any] = {key: round(sum(run.get(key, 0) for run in runs), 2) for key in _COUNTS}
    scans, located = [run["scans"] for run in runs], [run for run in runs if run["localization_rmse_m"] is not None]
    squares = [run["localization_rmse_m"] ** 2 for run in located]
    timings = {
        stage: [run["timing_ms"][stage] for run in runs if stage in run["timing_ms"]] for stage in runs[0]["timing_ms"]
    }
    return total | {
        "states": {state: sum(run["states"][state] for run in runs) for state in runs[0]["states"]},
        "localization_rmse_m": float(np.sqrt(np.average(squares, weights=[run["scans"] for run in located])))
        if located
        else None,
        "planner_share": {
            name: float(np.average([run["planner_share"][name] for run in runs], weights=scans))
            for name in runs[0]["planner_share"]
        },
        "close_speed_mps": max(run.get("close_speed_mps", 0.0) for run in runs),
        "peak_memory_mb": max(run["peak_memory_mb"] for run in runs),
        "timing_ms": {
            stage: {"median": float(np.median([t["median"] for t in each]))}
            | {key: max(t[key] for t in each) for key in ("p99", "max")}
            for stage, each in timings.items()
        },
        "failure": ", ".join(sorted({run["failure"] for run in runs} - {""})),
    }
