import json

import pytest

from trundle.settings import Settings
from trundle.sim import campaign


def test_an_interrupted_campaign_resumes_and_sums_its_deliveries(tmp_path):
    def interrupted(items, label, total):
        yield from items
        if label == "Delivering":
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        campaign.run_campaign(1, 5, Settings(), tmp_path / "run", interrupted)
    (first,) = tmp_path.glob(".run.resume-*/0001/summary.json")
    finished = first.read_text()
    summary = campaign.run_campaign(2, 5, Settings(), tmp_path / "run")
    runs = [path.read_text() for path in sorted(tmp_path.glob("run/deliveries/*/summary.json"))]
    assert runs[0] == finished, "timings would differ had it run again"
    assert (summary["deliveries"], summary["delivered"], summary["at_fault_collisions"], summary["left_walkable"]) == (
        2,
        2,
        0,
        0,
    )
    assert summary["distance_m"] == pytest.approx(sum(json.loads(run)["distance_m"] for run in runs))
    assert [path.name for path in tmp_path.iterdir()] == ["run"]
