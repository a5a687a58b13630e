"""Generated deliveries in hostile streets, over three chassis and two sets of sensors, each with a fault injected.

python -m benchmarks.endurance --deliveries 0-999 --out runs.jsonl --keep failed
"""

import csv
import shutil
from collections import Counter
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np

from benchmarks.chassis import CHASSIS
from benchmarks.common import SCRATCH, table
from benchmarks.faults import FAULTS
from benchmarks.resumable import as_a_command, parser, run_all, spans
from trundle.settings import Settings
from trundle.sim.delivery import simulate
from trundle.sim.families import SPEEDS_MPS
from trundle.sim.generate import random_scenario
from trundle.sim.road_trials import MOST_ROAD_S
from trundle.sim.scenario import Scenario
from trundle.warmup import warm_all

ROBOTS = {"Differential": {}} | {name: CHASSIS[name][1] for name in ("Ackermann", "Four-wheel steering")}
SENSORS = ("default", "LiDAR alone")
SPEED_MPS, SLOW_MPS = max(SPEEDS_MPS), 1.0
WITHOUT_A_CAMERA = {name: fault for name, fault in FAULTS.items() if "camera" not in name and "inference" not in name}
NEAR_FIELD = {
    f"{sensor} {kind}": {"sensor": sensor, "kind": kind}
    for sensor, kind in product(("depth", "range"), ("dropped", "frozen", "delayed"))
}
NEVER = ("at_fault_collisions", "falls", "wrong_poses", "left_walkable", "unfollowable_commands")
KEPT = (*NEVER, "delivered", "collisions", "near_misses", "hard_brakings", "interventions", "distance_m", "duration_s")


def draw(seed, index):
    """The chassis's name, the fault's name and the scenario."""
    plain, rng = random_scenario(seed, index), np.random.default_rng([seed, index, 3])
    faults = WITHOUT_A_CAMERA | (NEAR_FIELD if plain.near_field else {})
    name, at_s = str(rng.choice(list(faults))), round(rng.uniform(3.0, 45.0), 2)
    if faults[name]:
        keys = {"faults": [{"at_s": at_s, "for_s": round(rng.uniform(1.5, 4.0), 2)} | faults[name]]}
    else:
        keys = {"kidnaps": [{"at_s": at_s, "to": plain.start}]}
    return list(ROBOTS)[index % len(ROBOTS)], name, Scenario.model_validate(plain.model_dump(mode="json") | keys)


def deliver(keep, seed, index):
    (chassis, fault, scenario), name = draw(seed, index), f"{seed}-{index}"
    settings = Settings.model_validate({"robot": ROBOTS[chassis] | {"max_speed_mps": SPEED_MPS}})
    summary = simulate(name, scenario, settings, SCRATCH / name)
    wrong = [f"{summary[key]} {key}" for key in NEVER if summary[key]] + [summary["failure"]] * bool(summary["failure"])
    wrong += [f"{summary['longest_road_s']} s on the road"] * (summary["longest_road_s"] >= MOST_ROAD_S)
    if wrong and keep:
        shutil.copytree(SCRATCH / name, keep / name, dirs_exist_ok=True)
    with (SCRATCH / name / "commands.csv").open() as file:
        cycles = Counter(each["reason"] for each in csv.DictReader(file) if abs(float(each["speed_mps"])) < SLOW_MPS)
    shutil.rmtree(SCRATCH / name)
    known = {"chassis": chassis, "sensors": SENSORS[scenario.near_field is None], "fault": fault, "wrong": wrong}
    return (
        known
        | {"slow_s": {reason: count / 10 for reason, count in cycles.items()}}
        | {key: summary[key] for key in (*KEPT, "longest_road_s")}
    )


def row(name, runs):
    total = {key: sum(run[key] for run in runs) for key in KEPT}
    km = total["distance_m"] / 1e3
    return [
        name,
        f"{total['delivered']} of {len(runs)}",
        f"{km:.1f}",
        *(total[key] for key in ("at_fault_collisions", "collisions", "falls", "wrong_poses", "left_walkable")),
        sum(run["longest_road_s"] >= MOST_ROAD_S for run in runs),
        total["near_misses"],
        total["hard_brakings"],
        f"{total['interventions'] / km:.1f}",
        f"{3600 * km / total['duration_s']:.1f}",
    ]


def main(arguments=()):
    asking = parser(__doc__, "endurance")
    asking.add_argument("--seed", type=int, default=9001, help="those below 9000 are for development")
    asking.add_argument("--deliveries", type=spans, default="0-999", help="about ten make a kilometre")
    asking.add_argument("--keep", type=Path, help="a folder for the runs that go wrong")
    asked = asking.parse_args(arguments)
    warm_all()
    runs = run_all(partial(deliver, asked.keep), ("seed", "index"), [(asked.seed, k) for k in asked.deliveries], asked)
    parts = {name: [run for run in runs if name in (run["chassis"], run["sensors"])] for name in (*ROBOTS, *SENSORS)}
    header = ["", "Delivered", "km", "Contacts at fault", "Contacts", "Falls", "Wrong poses", "Off the sidewalk"]
    header += ["Stays on a road", "Near misses", "Hard brakings", "Interventions a km", "km/h"]
    table(header, [row(name, part) for name, part in (parts | {"All": runs}).items() if part])
    slow_s, total_s = sum((Counter(run["slow_s"]) for run in runs), Counter()), sum(run["duration_s"] for run in runs)
    shares = [[reason, f"{seconds / total_s:.1%}"] for reason, seconds in slow_s.most_common(8)]
    table([f"Why under {SLOW_MPS} m/s", "Of all the time"], shares)
    return int(any(run["wrong"] for run in runs))


if __name__ == "__main__":
    as_a_command(main)
