"""Every family of crossings.

python -m benchmarks.roads --families turning_car,skewed --seeds 0-2 --out runs.jsonl
python -m benchmarks.roads --families wheelchair --seeds 0 --yaml > wheelchair.yaml
"""

import numpy as np

from benchmarks.common import table
from benchmarks.resumable import among, as_a_command, parser, run_all, spans
from trundle.files.documents import dump_document
from trundle.sim.road_families import ROAD_FAMILIES, draw_crossing
from trundle.sim.road_trials import run_road_trial


def row(name, runs):
    return [
        name,
        f"{sum(not run['wrong'] for run in runs)} of {len(runs)}",
        sum(run["delivered"] for run in runs) if ROAD_FAMILIES[name].way_left else "no way",
        *(sum(run[key] for run in runs) for key in ("collisions", "hard_brakings")),
        f"{np.median([run['waited_s'] for run in runs]):.0f}",
        f"{max(run['longest_road_s'] for run in runs):.1f}",
    ]


def main(arguments=()):
    asking = parser(__doc__, "roads")
    asking.add_argument("--families", type=among(ROAD_FAMILIES), default=list(ROAD_FAMILIES))
    asking.add_argument("--seeds", type=spans, default="4000-4029", help="those below 4000 are for development")
    asking.add_argument("--yaml", action="store_true", help="print the first run's scenario, and run nothing")
    asked = asking.parse_args(arguments)
    cases = [(name, seed) for seed in asked.seeds for name in asked.families]
    if asked.yaml:
        print(dump_document(draw_crossing(*cases[0])), end="")
        return 0
    runs = run_all(run_road_trial, ("family", "seed"), cases, asked)
    header = ["Family", "Right", "Across", "Contacts", "Hard brakings", "Median wait (s)", "Longest on the road (s)"]
    table(header, [row(name, [run for run in runs if run["family"] == name]) for name in asked.families])
    return int(any(run["wrong"] for run in runs))


if __name__ == "__main__":
    as_a_command(main)
