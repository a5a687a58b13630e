"""How smoothly the whole stack drives, from the commands in each run's commands.csv."""

import csv
import json
import math

import numpy as np

from benchmarks.common import SCRATCH, process_pool, table
from trundle.settings import Settings
from trundle.sim.delivery import simulate
from trundle.sim.scenario import load_scenario

EMPTY = {"people": 0, "obstacles": (), "goal": (80, 2.4)}
CASES = {
    "`crowd`": ("crowd", {}, 1.7),
    "`demo`": ("demo", {}, 1.7),
    "`crowd`, LiDAR alone": ("crowd", {"near_field": None}, 1.7),
    "`demo`, LiDAR alone": ("demo", {"near_field": None}, 1.7),
    "An empty sidewalk": ("demo", EMPTY, 1.7),
    "The same at 15 km/h": ("demo", EMPTY, 4.17),
}
SEEDS = range(300, 305)


def reversals(values, beyond):
    return np.count_nonzero(np.diff(np.sign(values[np.abs(values) > beyond])))


def measure(folder, top_mps):
    """Counts of cycles: all; at 90 % or more of the base's acceleration; beyond ordinary driving's; steering the other
    way; accelerating the other way; slow with no reason. Then whether it delivered, and its contacts."""
    rows = list(csv.DictReader((folder / "commands.csv").read_text().splitlines()))
    speeds, yaw_rates = np.array([(row["speed_mps"], row["yaw_rate_radps"]) for row in rows], float).T
    accels, summary = 10 * np.diff(speeds), json.loads((folder / "summary.json").read_text())
    unexplained = sum(
        not row["reason"] and speed < min(top_mps, 15 / 3.6) - 0.01 for row, speed in zip(rows, speeds, strict=True)
    )
    harsh = [np.count_nonzero(np.abs(accels) >= least) for least in (1.8, 1.25)]
    outcome = [summary[key] for key in ("delivered", "collisions", "at_fault_collisions")]
    outcome += [max(summary["confirmations"] - 1, 0), round(summary["distance_m"])]
    return [len(rows), *harsh, reversals(yaw_rates, 0.0), reversals(accels, 0.1), unexplained, *outcome]


def run(case, seed):
    name, keys, top_mps = CASES[case]
    folder, settings = (
        SCRATCH / f"{list(CASES).index(case)}-{seed}",
        Settings().with_values("robot", max_speed_mps=top_mps),
    )
    simulate(name, load_scenario(name).model_copy(update=keys | {"seed": seed}), settings, folder)
    return measure(folder, top_mps)


def main():
    rows = []
    for case in CASES:
        with process_pool() as pool:
            cycles, full, firm, steering, accel, *counts = np.sum(
                list(pool.map(run, [case] * len(SEEDS), SEEDS)), axis=0
            )
        shares, rates = (
            (f"{n / cycles:.1%}" for n in (full, firm)),
            (f"{600 * n / cycles:.0f}" for n in (steering, accel)),
        )
        rows.append([case, math.ceil(cycles / 10 / len(SEEDS)), *shares, *rates, *counts])
    header = [
        "Mean s",
        "Full",
        "Beyond ordinary",
        "Steering reversals a minute",
        "Acceleration's",
        "Slow with no reason",
    ]
    table(
        ["Scenario", *header, f"Delivered, of {len(SEEDS)}", "Contacts", "At fault", "Later confirmations", "Metres"],
        rows,
    )
