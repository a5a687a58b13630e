"""The 300 BARN worlds, run kinematically at 10 Hz, so the scores are not leaderboard scores."""

import math
from functools import cache, partial
from time import perf_counter

import numpy as np

from benchmarks.arena import STEP_S, Rover
from benchmarks.common import data, process_pool, table
from trundle import Navigator, Robot
from trundle.driver import warm_planning

ROBOT = Robot(0.42, 0.33, 2.0, 4.0, 4.0, 8.0)
CASES = {
    "switching": {},
    "switching, 0.1 s delay and 2 cm noise": {"rough": True},
    "DWA alone": {"only": "dwa"},
    "A* alone": {"only": "astar"},
    "informed alone": {"only": "informed"},
}


@cache
def worlds():
    return dict(np.load(data("barn/barn_worlds.npz")))


def run(index, only=None, rough=False):
    """The outcome, T / OT, and the time of each cycle."""
    barn, rng = worlds(), np.random.default_rng(index)
    cylinders, radius_m = (
        barn["cylinder_xy"][slice(*barn["cylinder_offsets"][index : index + 2])].astype(float),
        float(barn["cylinder_radius"]),
    )
    navigator, rover = Navigator(ROBOT, only=only), Rover(ROBOT, barn["start_xy_yaw"], int(rough))
    navigator.go_to(barn["goal_xy"])
    started_s, times_ms, place = None, [], rover.pose[:2].copy()
    for step in range(round(100 / STEP_S)):
        hits, began = rover.scan(cylinders, radius_m, noise_m=0.02 * rough, rng=rng), perf_counter()
        command = navigator.step(step * STEP_S, rover.pose, rover.velocity, hits)
        times_ms.append((perf_counter() - began) * 1e3)
        for share in rover.drive(command.speed, command.yaw_rate):
            t = (step + share) * STEP_S
            started_s = (
                t if started_s is None and math.dist(rover.pose[:2], barn["start_xy_yaw"][:2]) > 0.1 else started_s
            )
            if rover.gaps_m(cylinders, radius_m).min() <= 0:
                return "contact", math.nan, times_ms
            if math.dist(rover.pose[:2], barn["goal_xy"]) < 1.0:
                return "arrived", (t - started_s) / (barn["reference_length"][index] / 2), times_ms
        if only and step % 100 == 99:  # A lone planner has no way out once it has stood for 10 s.
            if math.dist(place, rover.pose[:2]) < 0.05:
                break
            place = rover.pose[:2].copy()
    return "stuck", math.nan, times_ms


def main():
    warm_planning()
    rows = []
    for name, options in CASES.items():
        with process_pool() as pool:
            outcomes, ratios, times_ms = zip(*pool.map(partial(run, **options), range(300), chunksize=5), strict=True)
        score = np.nan_to_num(1 / np.clip(np.array(ratios)[worlds()["test_worlds"]], 2, 8)).mean()
        cycles_ms = np.concatenate(times_ms)
        rows.append(
            [
                name,
                outcomes.count("arrived"),
                outcomes.count("contact"),
                f"{np.nanmean(ratios):.2f}",
                f"{score:.3f}",
                f"{cycles_ms.mean():.1f}",
                f"{np.percentile(cycles_ms, 99):.1f}",
            ]
        )
    table(
        ["Planners", "Arrived, of 300", "Contacts", "Mean T/OT", "Score on the public 50", "Mean ms a cycle", "p99"],
        rows,
    )
