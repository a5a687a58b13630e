"""Road crossings by the whole stack, in traffic of up to 50 km/h. In half, vans are parked right beside it."""

import numpy as np

from benchmarks.common import table
from benchmarks.resumable import as_a_command, parser, run_all, spans
from trundle.sim.district import DistrictSpec
from trundle.sim.generate import generate_district
from trundle.sim.road_trials import cross
from trundle.sim.scenario import Scenario

SPEC = DistrictSpec(seed=77, columns=2, rows=1, block_m=(40, 64))


def scenario_for(seed, district):
    rng = np.random.default_rng(seed)
    ends = [way.points for way in district.footways if way.kind == "crossing"][rng.integers(2)][:: rng.choice([-1, 1])]
    over = np.sign(ends[1, 0] - ends[0, 0])
    sides = [(1,), (-1,), (1, -1)][rng.integers(3)] if seed % 2 else ()
    vans = [
        (
            ends[0, 0] + over * 2.1,
            ends[0, 1] + side * rng.uniform(4.6, 5.2 if side * (ends[0, 1] - 30) > 0 else 6.5),
            90,
        )
        for side in sides
    ]
    start, goal = (ends[0, 0] - over * 1.6, ends[0, 1], 90 - 90 * over), (ends[1, 0] + over * 1.4, ends[1, 1])
    return Scenario(
        district=SPEC,
        start=start,
        hint=start,
        goal=goal,
        people=6,
        vans=vans,
        traffic=rng.uniform(100, 350),
        time_limit_s=120,
        seed=seed,
    )


def trial(seed):
    run = cross(scenario_for(seed, generate_district(SPEC)))
    return run | {"wrong": run["incidents"] + ["not across"] * (not run["delivered"])}


def row(name, runs):
    sums = [sum(run[key] for run in runs) for key in ("delivered", "hard_brakings", "collisions", "left_walkable")]
    wait_s = np.median([run["waited_s"] for run in runs])
    return [name, len(runs), *sums, f"{wait_s:.0f}", f"{max(run['longest_road_s'] for run in runs):.1f}"]


def main(arguments=()):
    asking = parser(__doc__, "crossings")
    asking.add_argument("--seeds", type=spans, default="2000-2199", help="those below 2000 are for development")
    asked = asking.parse_args(arguments)
    runs = run_all(trial, ("seed",), [(seed,) for seed in asked.seeds], asked)
    views = enumerate(("Cars parked 10 m off or more", "Behind vans"))
    header = ["View", "Runs", "Across in 120 s", "Hard brakings", "Contacts", "Off the crossing", "Median wait (s)"]
    table(
        [*header, "Longest on the road (s)"],
        [row(name, own) for odd, name in views if (own := [run for run in runs if run["seed"] % 2 == odd])],
    )
    return int(any(run["wrong"] for run in runs))


if __name__ == "__main__":
    as_a_command(main)
