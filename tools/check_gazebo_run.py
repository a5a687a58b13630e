"""`check_gazebo_run.py RUN`: what CI asks of the delivery in Gazebo, beyond its exit status."""

import json
import sys
from pathlib import Path

run = Path(sys.argv[1])
summary = json.loads((run / "summary.json").read_text())
checks = {
    "delivered, with no contact": (summary["delivered"], summary["collisions"], summary["left_walkable"]) == (1, 0, 0),
    "no help, and no fall": (summary["interventions"], summary["falls"]) == (0, 0),
    "a cold start": (run / "localization.csv").read_text().splitlines()[1].split(",")[1] == "lost",
    "at least 50 m": summary["distance_m"] >= 50,
    "a crossing": ",crossing," in (run / "commands.csv").read_text(),
    "people close by": summary["closest_person_m"] is not None and summary["closest_person_m"] < 3,
    "RMSE under 0.1 m, and no wrong pose": summary["localization_rmse_m"] < 0.1 and not summary["wrong_poses"],
}
for name, passed in checks.items():
    print(f"{'ok' if passed else 'FAILED'}: {name}")
sys.exit(not all(checks.values()))
