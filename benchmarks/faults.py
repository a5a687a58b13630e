"""Each fault, at a random moment of a short delivery past boxes and people beside a kerb, several times over."""

import math
from collections import Counter

import numpy as np

from benchmarks.common import process_pool, table
from trundle.maps.store import MapStore
from trundle.report.log import STATES
from trundle.report.run import error_summary
from trundle.robot import reasons
from trundle.settings import Settings
from trundle.sim.delivery import drive, make_stack, verdict
from trundle.sim.district import DistrictSpec
from trundle.sim.generate import generate_district
from trundle.sim.scenario import Scenario
from trundle.sim.survey import district_map
from trundle.sim.world import World
from trundle.warmup import warm_all

SPEC = DistrictSpec(seed=3, columns=2, rows=1, block_m=(44, 34))
FAULTS = {
    f"{sensor} {kind}": {"sensor": sensor, "kind": kind}
    for sensor in ("lidar", "odometry", "imu", "gnss", "camera")
    for kind in ("dropped", "frozen", "delayed", "duplicated", "nan")
    if (sensor, kind) != ("camera", "nan")
} | {
    "clock 30 s back": {"kind": "clock_jump", "amount": -30.05},
    "clock 1 s back": {"kind": "clock_jump", "amount": -1.05},
    "clock 1 s on": {"kind": "clock_jump", "amount": 1.05},
    "clock 30 s on": {"kind": "clock_jump", "amount": 30.05},
    "wheels spin": {"kind": "wheel_slip", "amount": 1.6},
    "wheels skid": {"kind": "wheel_slip", "amount": 0.6},
    "corrupt tile": {"kind": "corrupt_tile", "at_s": 0, "for_s": 8},
    "inference stall": {"kind": "inference_stall"},
    "kidnap": {},
}
ALARMS = (
    reasons.NO_SCAN,
    reasons.BLIND,
    reasons.NO_ODOMETRY,
    reasons.INVALID_ODOMETRY,
    reasons.ODOMETRY_RESET,
    reasons.NO_MOTION,
    reasons.NO_WHEELS,
    reasons.NO_COMMAND,
    reasons.NO_CAMERA,
    reasons.NODE_SILENT.format("segmentation"),
)
REPEATS, FIRST_SEED = 7, 300


def scenario_for(name, seed):
    rng = np.random.default_rng([seed, list(FAULTS).index(name)])
    at_s = round(rng.uniform(2.5, 7.0), 2)
    fault = {"at_s": at_s, "for_s": rng.uniform(1.5, 4.0)} | FAULTS[name]
    return Scenario(
        district=SPEC,
        start=(9, 2.4, 0),
        goal=(2.4, 9) if seed % 2 else (24, 2.4),
        obstacles=[{"at": (rng.uniform(15, 19), rng.uniform(1.5, 2.4)), "size_m": (0.8, 0.9, rng.uniform(0.2, 1))}],
        people=10,
        traffic=0,
        camera={} if "camera" in name or "inference" in name else None,
        faults=[fault] if FAULTS[name] else [],
        kidnaps=[] if FAULTS[name] else [{"at_s": at_s, "to": (2.4, rng.uniform(13, 18), -90)}],
        time_limit_s=70,
        seed=seed,
    )


def run(name, seed):
    """The verdict, and each alarm that was raised with how long after the fault began."""
    scenario, district = scenario_for(name, seed), generate_district(SPEC)
    settings = Settings().with_camera_model("district" if scenario.camera else None)
    world, stack = (
        World(district, scenario, settings.robot),
        make_stack(MapStore(district_map(SPEC, district)), scenario, settings),
    )
    noticed, rows, tick = {}, [], stack.tick_at

    def note(reason):
        began_s = scenario.faults[0].at_s if scenario.faults else world.set_down_s
        if (
            reason
            and world.time_s >= max(began_s, 0.11)  # Before its first scan, any robot says that it has none.
            and (reason in ALARMS or reason.startswith(("degraded", "lost")))
        ):
            said = reason.partition(";")[0].rpartition("/")[2].replace(". Copy the map again, or rebuild it.", "")
            noticed.setdefault(said, world.time_s - began_s)

    stack.tick_at = lambda now_ns: (stop := tick(now_ns)) and (note(stop.reason), stop)[1]
    for cycle in drive(world, stack, scenario):
        estimate = cycle.estimate
        note(cycle.reason != "lost" and cycle.reason)
        note(cycle.status.caution)
        note(
            estimate.state.value != "tracking"
            and estimate.reason != "searching"
            and f"{estimate.state.value}: {estimate.reason}"
        )
        truth = world.truth.at(estimate.stamp_ns)
        error_m = math.nan if estimate.T_map_base is None else math.dist(estimate.T_map_base[:2, 3], truth[:2, 3])
        rows.append((error_m, estimate.error_bound_m, STATES.index(estimate.state.value)))
    stack.close()
    result = verdict(world, stack, scenario) | error_summary(*np.array(rows).T)
    if world.referee.incidents or not result["delivered"] or result["wrong_poses"]:
        print(
            f"{name}, seed {seed}: {result['failure']} {result['wrong_poses']} wrong {world.referee.incidents}",
            flush=True,
        )
    return result, noticed


def main():
    warm_all()
    jobs = [(name, FIRST_SEED + repeat) for repeat in range(REPEATS) for name in FAULTS]
    with process_pool() as pool:
        results = list(pool.map(run, *zip(*jobs, strict=True)))
    rows = []
    for name in FAULTS:
        own, noticed = zip(*(result for job, result in zip(jobs, results, strict=True) if job[0] == name), strict=True)
        firsts = (min((after_s, reason) for reason, after_s in each.items()) for each in noticed if each)
        noticed = [first for first in firsts if first[0] < 5]
        counts = [sum(each[key] for each in own) for key in ("delivered", "collisions", "left_walkable", "wrong_poses")]
        response = Counter(reason for _, reason in noticed).most_common(1)[0][0] if noticed else ""
        rows.append([name, *counts, len(noticed), f"{max(s for s, _ in noticed):.2f}" if noticed else "", response])
    table(
        [
            "Fault",
            f"Delivered, of {REPEATS}",
            "Contacts",
            "Off the sidewalk",
            "Wrong poses",
            "Noticed",
            "At most after (s)",
            "As",
        ],
        rows,
    )
