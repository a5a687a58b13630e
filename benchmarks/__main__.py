"""`make bench ARGS="tracking barn"`, or all of them. Each prints Markdown tables."""

import logging
import os
import platform
import sys
from importlib import import_module
from pathlib import Path

NAMES = (
    "tracking",
    "cold_start",
    "trust",
    "narrow_views",
    "mapping",
    "map_quality",
    "large_inputs",
    "scale",
    "grids",
    "sampling",
    "labelled",
    "barn",
    "crowds",
    "scanned_crowds",
    "crowdnav",
    "ride",
    "chassis",
    "prediction",
    "hazards",
    "roads",
    "crossings",
    "junctions",
    "routes",
    "rehearsing",
    "segmentation",
    "adapting",
    "actions",
    "small_people",
    "latency",
    "loop",
    "growth",
    "waits",
    "release",
    "faults",
    "damage",
)


def main():
    for variable in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"):
        os.environ[variable] = "1"
    logging.getLogger("trundle").setLevel(logging.ERROR)
    names = sys.argv[1:] or NAMES
    if unknown := set(names) - set(NAMES):
        sys.exit(f"No such benchmark: {', '.join(unknown)}. Choose from {', '.join(NAMES)}.")
    cpu = next(
        line
        for line in Path("/proc/cpuinfo").read_text().splitlines()
        if line.lower().startswith(("model name", "cpu part"))
    )
    print(f"{cpu.partition(':')[2].strip()}, {os.cpu_count()} cores, Python {platform.python_version()}")
    for name in names:
        print(f"\n## {name}\n", flush=True)
        import_module(f"benchmarks.{name}").main()


if __name__ == "__main__":
    main()
