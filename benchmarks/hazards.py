"""Every hazard family, at both speeds, with the default sensors and with the LiDAR alone.

python -m benchmarks.hazards --families trench,glass --seeds 0-2 --speeds 1.7 --sensors lidar --out runs.jsonl
python -m benchmarks.hazards --families trench --seeds 0 --speeds 4.17 --sensors default --yaml > trench.yaml
"""

import argparse
import json
import logging
import os
import sys
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from itertools import product
from pathlib import Path

from benchmarks.common import SCRATCH, table
from trundle.files.documents import dump_document
from trundle.sim.families import FAMILIES, SENSOR_SETS, SPEEDS_MPS, draw
from trundle.sim.trials import run_trial, town

CASE = ("family", "seed", "speed_mps", "sensors")
SUMMED = ("falls", "at_fault_collisions", "collisions", "near_misses", "confirmations", "interventions")


def seeds(text):
    spans = [part.partition("-") for part in text.split(",")]
    if not (found := [seed for first, _, last in spans for seed in range(int(first), int(last or first) + 1)]):
        raise ValueError(text)
    return found


def speeds(text):
    found = [float(each) for each in text.split(",")]
    if not all(0 < each <= max(SPEEDS_MPS) for each in found):
        raise ValueError(text)
    return found


def among(known):
    def names(text):
        if unknown := [name for name in text.split(",") if name not in known]:
            raise argparse.ArgumentTypeError(f"no {', '.join(unknown)}; choose from {', '.join(known)}")
        return text.split(",")

    return names


def options(arguments):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--families", type=among(FAMILIES), default=list(FAMILIES))
    parser.add_argument("--seeds", type=seeds, default="4000-4029", help="those below 4000 are for development")
    parser.add_argument("--speeds", type=speeds, default=SPEEDS_MPS)
    parser.add_argument("--sensors", type=among(SENSOR_SETS), default=SENSOR_SETS)
    parser.add_argument("--workers", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--out", type=Path, default=SCRATCH / "hazards.jsonl", help="runs in it are not made again")
    parser.add_argument("--yaml", action="store_true", help="print the first run's scenario, and run nothing")
    return parser.parse_args(arguments)


def trial(case):
    return dict(zip(CASE, case, strict=True)) | run_trial(*case)


def finished(path):
    """A line that was cut short is dropped from the file."""
    text = path.read_text() if path.exists() else ""
    whole = text[: text.rfind("\n") + 1]
    runs = {tuple(run[key] for key in CASE): run for run in map(json.loads, whole.splitlines())}
    if whole != text:
        os.truncate(path, len(whole.encode()))
    return runs


def tell_if_wrong(run):
    if run["wrong"]:
        print(
            *(run[key] for key in CASE),
            f"FAILED: {'; '.join(run['wrong'])} ({run['distance_m']:.1f} m in {run['duration_s']} s,",
            f"up to {run['top_speed_mps']} m/s, stood for '{run['stood_for']}')",
            file=sys.stderr,
            flush=True,
        )


def row(name, runs):
    open_ways = [run for run in runs if run["way_left"]]
    return [
        name,
        f"{sum(not run['wrong'] for run in runs)} of {len(runs)}",
        f"{sum(run['delivered'] for run in open_ways)} of {len(open_ways)}" if open_ways else "no way",
        *(sum(run[key] for run in runs) for key in SUMMED),
        max(run["close_speed_mps"] for run in runs),
        max(run["top_speed_mps"] for run in runs),
    ]


def main(arguments=()):
    asked = options(arguments)
    # Seed by seed, so that a run that is cut short has some of every family.
    cases = [
        (name, seed, *rest) for seed, name, *rest in product(asked.seeds, asked.families, asked.speeds, asked.sensors)
    ]
    if asked.yaml:
        print(dump_document(draw(*cases[0]).scenario), end="")
        return 0
    runs = finished(asked.out)
    for case in cases:
        if case in runs:
            tell_if_wrong(runs[case])
    town()  # Surveyed once, before the workers are forked.
    with asked.out.open("a") as out, ExitStack() as resources:
        each = map
        if asked.workers > 1:
            pool = ProcessPoolExecutor(asked.workers)
            resources.callback(pool.shutdown, cancel_futures=True)
            each = pool.map
        waiting = [case for case in cases if case not in runs]
        for case, run in zip(waiting, each(trial, waiting), strict=True):
            runs[case] = run
            print(json.dumps(run), file=out, flush=True)
            tell_if_wrong(run)
    header = ["Right", "Delivered", "Falls", "Contacts at fault", "Contacts", "Near misses", "Confirmations"]
    header += ["Interventions", "m/s within 0.3 m", "Top m/s"]
    table(["Family", *header], [row(name, [runs[c] for c in cases if c[0] == name]) for name in asked.families])
    sets = product(asked.speeds, asked.sensors)
    table(["m/s, sensors", *header], [row(f"{v}, {s}", [runs[c] for c in cases if c[2:] == (v, s)]) for v, s in sets])
    return int(any(runs[case]["wrong"] for case in cases))


if __name__ == "__main__":
    logging.getLogger("trundle").setLevel(logging.ERROR)
    sys.exit(main(sys.argv[1:]))
