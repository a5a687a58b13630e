"""Every hazard family, at both speeds, with the default sensors and with the LiDAR alone.

python -m benchmarks.hazards --families trench,glass --seeds 0-2 --speeds 1.7 --sensors lidar --out runs.jsonl
python -m benchmarks.hazards --families trench --seeds 0 --speeds 4.17 --sensors default --yaml > trench.yaml
"""

from itertools import product

from benchmarks.common import table
from benchmarks.resumable import among, as_a_command, parser, run_all, spans
from trundle.files.documents import dump_document
from trundle.sim.families import FAMILIES, SENSOR_SETS, SPEEDS_MPS, draw
from trundle.sim.trials import run_trial, town

CASE = ("family", "seed", "speed_mps", "sensors")
SUMMED = ("falls", "at_fault_collisions", "collisions", "near_misses", "confirmations", "interventions")


def speeds(text):
    found = [float(each) for each in text.split(",")]
    if not all(0 < each <= max(SPEEDS_MPS) for each in found):
        raise ValueError(text)
    return found


def options(arguments):
    asking = parser(__doc__, "hazards")
    asking.add_argument("--families", type=among(FAMILIES), default=list(FAMILIES))
    asking.add_argument("--seeds", type=spans, default="5000-5029", help="those below 5000 are for development")
    asking.add_argument("--speeds", type=speeds, default=SPEEDS_MPS)
    asking.add_argument("--sensors", type=among(SENSOR_SETS), default=SENSOR_SETS)
    asking.add_argument("--yaml", action="store_true", help="print the first run's scenario, and run nothing")
    return asking.parse_args(arguments)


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
    town()  # Surveyed once, before the workers are forked.
    runs = dict(zip(cases, run_all(run_trial, CASE, cases, asked), strict=True))
    header = ["Right", "Delivered", "Falls", "Contacts at fault", "Contacts", "Near misses", "Confirmations"]
    header += ["Interventions", "m/s within 0.3 m", "Top m/s"]
    table(["Family", *header], [row(name, [runs[c] for c in cases if c[0] == name]) for name in asked.families])
    sets = product(asked.speeds, asked.sensors)
    table(["m/s, sensors", *header], [row(f"{v}, {s}", [runs[c] for c in cases if c[2:] == (v, s)]) for v, s in sets])
    return int(any(runs[case]["wrong"] for case in cases))


if __name__ == "__main__":
    as_a_command(main)
