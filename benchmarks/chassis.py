"""Generated deliveries by robots of other shapes, through `trundle sim --random`."""

from benchmarks.common import SCRATCH, table
from trundle.settings import Settings
from trundle.sim.campaign import run_campaign

REAR_AXLE = [[0.75, 0.3], [-0.15, 0.3], [-0.15, -0.3], [0.75, -0.3]]
POINTED = [[0.6, 0.0], [0.35, 0.3], [-0.2, 0.3], [-0.2, -0.3], [0.35, -0.3]]
CHASSIS = {
    "Ackermann": (50, {"footprint_m": REAR_AXLE, "min_turn_radius_m": 1.0}),
    "Four-wheel steering": (8, {"min_turn_radius_m": 0.6}),
    "Differential, pointed, no reverse": (8, {"footprint_m": POINTED, "max_reverse_speed_mps": 0.0}),
}
SEED = 1301
KEYS = (
    "deliveries",
    "delivered",
    "distance_m",
    "collisions",
    "left_walkable",
    "hard_brakings",
    "unfollowable_commands",
)


def main():
    rows = []
    for index, (name, (count, robot)) in enumerate(CHASSIS.items()):
        summary = run_campaign(count, SEED, Settings.model_validate({"robot": robot}), SCRATCH / f"chassis-{index}")
        rows.append([name, *(round(summary[key]) for key in KEYS), f"{summary['timing_ms']['planning']['p99']:.0f}"])
    counts = ["Deliveries", "Delivered", "Metres", "Contacts", "Off the sidewalk", "Hard brakings", "Unfollowable"]
    table(["Chassis", *counts, "Planning's worst p99 (ms)"], rows)
