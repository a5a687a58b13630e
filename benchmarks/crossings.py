"""Road crossings by the whole stack, in traffic of up to 50 km/h. In half, vans are parked right beside it."""

import numpy as np

from benchmarks.common import process_pool, table
from trundle.maps.store import MapStore
from trundle.mission.status import Phase
from trundle.settings import Settings
from trundle.sim.delivery import drive, make_stack, verdict
from trundle.sim.district import DistrictSpec
from trundle.sim.generate import generate_district
from trundle.sim.scenario import Scenario
from trundle.sim.survey import district_map
from trundle.sim.world import World
from trundle.warmup import warm_all

SPEC = DistrictSpec(seed=77, columns=2, rows=1, block_m=(40, 64))
COUNT, FIRST_SEED = 200, 2000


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


def cross(seed):
    district = generate_district(SPEC)
    scenario = scenario_for(seed, district)
    world, stack = (
        World(district, scenario, Settings().robot),
        make_stack(MapStore(district_map(SPEC, district)), scenario, Settings()),
    )
    waited_s = 0.1 * sum(cycle.status.phase is Phase.WAITING for cycle in drive(world, stack, scenario))
    result = verdict(world, stack, scenario)
    for incident in world.referee.incidents:
        print(f"Seed {seed}: {incident}", flush=True)
    by_vehicle = sum(each.kind == "contact" and each.what in ("car", "bicycle") for each in world.referee.incidents)
    return (
        result["delivered"],
        result["hard_brakings"],
        by_vehicle,
        result["collisions"] - by_vehicle,
        result["left_walkable"],
        waited_s,
    )


def main():
    warm_all()
    with process_pool() as pool:
        results = np.array(list(pool.map(cross, range(FIRST_SEED, FIRST_SEED + COUNT))))
    rows = [
        [name, len(part), *part[:, :5].sum(axis=0).astype(int), f"{np.median(part[:, 5]):.0f}"]
        for name, part in (("Cars parked 10 m off or more", results[::2]), ("Behind vans", results[1::2]))
    ]
    table(
        [
            "View",
            "Runs",
            "Across in 120 s",
            "Hard brakings",
            "Touched by a vehicle",
            "Other contacts",
            "Off the crossing",
            "Median wait (s)",
        ],
        rows,
    )
