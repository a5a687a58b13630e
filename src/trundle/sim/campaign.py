"""Many generated deliveries, in parallel. An interrupted campaign goes on from where it was."""

import json
import os
import shutil
from concurrent.futures import as_completed
from pathlib import Path
from typing import Any

import numpy as np

from trundle.background import process_pool
from trundle.files.atomic import check_replaceable, replacing_folder
from trundle.files.cache import state_of
from trundle.files.documents import dump_document
from trundle.files.progress import Progress, quiet
from trundle.maps.store import checksum
from trundle.report.drawing import render
from trundle.report.run import write_summary
from trundle.report.run_page import BUDGET_MS
from trundle.settings import Settings, files_named_in
from trundle.sim.delivery import simulate
from trundle.sim.generate import DELIVERIES_PER_DISTRICT, random_scenario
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
    "left_walkable",
    "hard_brakings",
    "unfollowable_commands",
    "wrong_poses",
    "scans",
    "distance_m",
    "duration_s",
)


def run_campaign(count: int, seed: int, settings: Settings, output: Path, progress: Progress = quiet) -> dict[str, Any]:
    """Finished deliveries wait in a hidden folder beside the output, named for the seed and the settings."""
    check_replaceable(output, "run")
    output = output.resolve()
    given = f"{seed} {dump_document(settings)} {state_of(files_named_in(settings))}"
    waiting = output.with_name(f".{output.name}.resume-{checksum(given.encode())[:10]}")
    names = [f"{index + 1:04d}" for index in range(count)]
    for _ in progress([None], "Compiling", None):
        warm_all(settings)
    workers = len(os.sched_getaffinity(0))
    # A district's first delivery surveys it. It starts early, so that the other workers do not wait for the map.
    order = sorted(range(count), key=lambda k: k - (0 if k % DELIVERIES_PER_DISTRICT else 3 * workers))
    with process_pool(workers) as pool:
        jobs = [
            pool.submit(_deliver, seed, k, settings, waiting / names[k])
            for k in order
            if not (waiting / names[k]).exists()
        ]
        for job in progress(as_completed(jobs), "Delivering", len(jobs)):
            job.result()
    runs = {name: json.loads((waiting / name / "summary.json").read_text(encoding="utf-8")) for name in names}
    summary = _total(list(runs.values()))
    with replacing_folder(output, "run") as folder:
        for name in names:
            shutil.copytree(waiting / name, folder / "deliveries" / name)
        write_summary(folder, summary)
        (folder / "config.yaml").write_text(dump_document(settings), encoding="utf-8")
        page = render(
            "campaign.html", title=f"{count} generated deliveries", summary=summary, runs=runs, budget_ms=BUDGET_MS
        )
        (folder / "report.html").write_text(page, encoding="utf-8")
    shutil.rmtree(waiting)
    return summary


def _deliver(seed: int, index: int, settings: Settings, output: Path) -> None:
    simulate(output.name, random_scenario(seed, index), settings, output)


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
