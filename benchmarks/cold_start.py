"""Single-scan cold starts: all three methods on every scan, each alone on every tenth, and in the wrong map."""

import math
from time import perf_counter

import numpy as np

from benchmarks.common import campus, road, table
from trundle.localization.localizability import load_boundary
from trundle.localization.relocalization.query import Refusal
from trundle.localization.relocalization.relocalizer import Methods, Relocalizer
from trundle.relocalize import cold_starts
from trundle.settings import Settings
from trundle.warmup import warm_relocalization

CHOICES = {
    "all three": (Methods(), 1),
    "features alone": (Methods(True, False, False), 10),
    "grid alone (exhaustive)": (Methods(False, True, False), 10),
    "branch and bound alone": (Methods(False, False, True), 10),
}


def measure(pair, store, methods, every, use_gnss):
    relocalizer, errors_m, times_s = Relocalizer(store, load_boundary(None), methods), [], []
    for start in cold_starts(pair.patrol, store, Settings(), every, use_gnss):
        began = perf_counter()
        outcome = start.solve(relocalizer)
        times_s.append(perf_counter() - began)
        if not isinstance(outcome, Refusal):
            errors_m.append(
                math.dist(outcome[:2, 3], pair.truth.at(start.stamp_ns, 0.01)[:2, 3])
                if store is pair.store
                else math.inf
            )
    right = sum(error <= 0.3 for error in errors_m)
    return [len(times_s), f"{right / len(times_s):.1%}", len(errors_m) - right, f"{np.median(times_s):.2f}"]


def main():
    warm_relocalization()
    rows = [
        [f"campus, {'with' if gnss else 'no'} GNSS", name, *measure(campus(), campus().store, methods, every, gnss)]
        for gnss in (True, False)
        for name, (methods, every) in CHOICES.items()
    ]
    rows.append(["campus scans in the road's map", "all three", *measure(campus(), road().store, Methods(), 3, False)])
    rows.append(["road scans in the campus map", "all three", *measure(road(), campus().store, Methods(), 1, False)])
    table(["Case", "Methods", "Starts", "Within 0.3 m", "Other poses accepted", "Median s"], rows)
