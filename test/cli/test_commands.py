import csv
import json
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest

from support import succeeds, trundle
from trundle.files.clouds import read_cloud
from trundle.files.tum import read_tum
from trundle.localization.localizability import load_boundary
from trundle.maps.store import MapStore

SCENARIO = """
district: {seed: 3, columns: 2, rows: 1, block_m: [44, 34]}
start: [6, 2.4, 0]
goal: [20, 2.4]
people: 8
obstacles: [{at: [13, 2.2]}]
"""


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    (folder / "<b>errand.yaml").write_text(SCENARIO)
    succeeds("sim", folder / "<b>errand.yaml", "--record", "-o", folder / "run")
    return folder / "run"


def test_the_run_folder_has_what_users_rely_on(run):
    summary = json.loads((run / "summary.json").read_text())
    rows = list(csv.DictReader((run / "localization.csv").read_text().splitlines()))
    assert list(rows[0])[:3] == ["stamp", "state", "error_bound_m"]
    assert len(rows) == summary["scans"]
    assert read_tum(run / "trajectory.tum").stamps_ns == [
        int(r["stamp"].replace(".", "")) for r in rows if r["state"] != "lost"
    ]
    assert rows[0]["state"] == "lost"
    assert (summary["deliveries"], summary["delivered"], summary["collisions"]) == (1, 1, 0)
    assert set(summary["planner_share"]) == {"astar", "informed", "dwa"}
    assert sum(summary["planner_share"].values()) == pytest.approx(1)
    assert 0 < summary["timing_ms"]["localization"]["median"] < summary["timing_ms"]["cycle"]["p99"]
    assert summary["peak_memory_mb"] > 50


def test_the_report_opens_offline_and_names_stay_text(run):
    page = (run / "report.html").read_text()
    assert "&lt;b&gt;errand" in page
    assert "<b>errand" not in page
    assert not re.findall(
        r"<(?:script|link|img)[^>]* (?:src|href)=", re.sub(r"(?s)(<script[^>]*>).*?</script>", r"\1", page)
    )


def test_a_run_repeats_byte_for_byte_from_its_own_files_and_a_seed_changes_it(run, tmp_path):
    succeeds("sim", run / "scenario.yaml", "--config", run / "config.yaml", "-o", tmp_path / "again")
    assert (tmp_path / "again/trajectory.tum").read_bytes() == (run / "trajectory.tum").read_bytes()
    succeeds("sim", run / "scenario.yaml", "--seed", 5, "-o", tmp_path / "again")
    assert (tmp_path / "again/trajectory.tum").read_bytes() != (run / "trajectory.tum").read_bytes()


def test_a_recorded_run_replays_to_the_same_poses(run, tmp_path):
    succeeds(
        "replay", run / "bag", "--map", run / "map", "--reference", run / "ground_truth.tum", "-o", tmp_path / "run"
    )
    replayed, simulated = (read_tum(folder / "trajectory.tum").positions()[-50:] for folder in (tmp_path / "run", run))
    assert replayed == pytest.approx(simulated, abs=0.005)
    assert json.loads((tmp_path / "run/summary.json").read_text())["localization_rmse_m"] < 0.03


def test_a_map_is_built_described_exported_and_imported(run, tmp_path):
    succeeds("map", "build", run / "bag", "--poses", run / "ground_truth.tum", "-o", tmp_path / "map")
    assert len(read_tum(tmp_path / "map/trajectory.tum")) == json.loads((run / "summary.json").read_text())["scans"]
    assert "all match" in succeeds("map", "info", tmp_path / "map", "-o", tmp_path / "map.html")
    assert "data:image/png" in (tmp_path / "map.html").read_text()
    succeeds("map", "export", tmp_path / "map", "-o", tmp_path / "cloud.pcd")
    assert len(np.vstack(list(read_cloud(tmp_path / "cloud.pcd")))) == MapStore(tmp_path / "map").point_count
    assert "52.10000000, -5.20000000" in succeeds(
        "map", "import", tmp_path / "cloud.pcd", "--origin", "52.1,-5.2,3", "-o", tmp_path / "b"
    )
    succeeds(
        "relocalize", run / "bag", "--map", tmp_path / "b", "--every", 40, "--no-gnss", "-o", tmp_path / "found.tum"
    )
    found, truth = read_tum(tmp_path / "found.tum"), read_tum(run / "ground_truth.tum")
    assert found.positions() == pytest.approx(np.array([truth.at(stamp)[:3, 3] for stamp in found.stamps_ns]), abs=0.1)
    assert len(found) >= 2


def test_the_boundary_is_refitted_on_a_users_bag(run, tmp_path):
    said = succeeds(
        "localizability", run / "bag", "--poses", run / "ground_truth.tum", "--simulated", 0, "-o", tmp_path / "b.yaml"
    )
    assert float(re.search(r"([\d.]+)% of \d+ wrong ones believed", said)[1]) < 10
    assert load_boundary(tmp_path / "b.yaml").weights != load_boundary(None).weights


def test_a_delivery_that_fails_exits_1(tmp_path):
    (tmp_path / "s.yaml").write_text(SCENARIO.replace("goal: [20, 2.4]", "goal: [20, -80]"))
    result = trundle("sim", tmp_path / "s.yaml", "-o", tmp_path / "run")
    assert result.returncode == 1
    assert "no_route: The goal is" in result.stderr
    assert json.loads((tmp_path / "run/summary.json").read_text())["delivered"] == 0


@pytest.fixture(scope="module")
def bad(run, tmp_path_factory):
    folder = tmp_path_factory.mktemp("bad")
    for name in ("bag", "map"):
        (folder / name).symlink_to(run / name)
    shutil.copytree(run, folder / "ran", ignore=shutil.ignore_patterns("bag", "map"))
    (folder / "noise.mcap").write_bytes(bytes(range(256)) * 40)
    (folder / "typo.yaml").write_text("robot:\n  max_speed: 1.0\n")
    (folder / "wall.yaml").write_text(SCENARIO.replace("[6, 2.4, 0]", "[20, -5, 0]"))
    manifest = shutil.copytree(run / "map", folder / "future") / "manifest.json"
    manifest.write_text(json.dumps({"format_version": 99, "layers": []}))
    next((shutil.copytree(run / "map", folder / "torn") / "tiles").iterdir()).write_bytes(b"")
    return folder


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("replay nowhere --map map -o out", "nowhere does not exist. Check the path"),
        ("replay noise.mcap --map map -o out", "Cannot read the bag noise.mcap.*mcap recover"),
        ("replay bag --map future -o out", "version 99.*Upgrade Trundle"),
        ("replay bag --map bag -o out", "is not a map.*trundle map build"),
        ("replay bag --map map --config typo.yaml -o out", "Did you mean 'robot.max_speed_mps'"),
        ("replay bag --map map --initial-pose=1,2 -o out", "4 numbers: --initial-pose=x,y,z,yaw_deg"),
        ("replay bag --map map -o torn", "holds a map, not a run"),
        ("replay bag --map map -o typo.yaml/out", "Check the path"),
        ("map build bag --poses none.tum -o out", "none.tum does not exist"),
        ("map import typo.yaml -o out", "Give files ending in .pcd"),
        ("map export map -o out", "End the name in .pcd"),
        ("map info torn", "npz does not match its checksum. Copy the map again"),
        ("sim dmeo -o out", "Did you mean 'demo'"),
        ("sim wall.yaml -o out", "not on clear sidewalk"),
        ("replay bag --map map --reference ran/ground_truth.tum -o ran", "its own input ran/ground_truth.tum"),
        ("demo --config ran/config.yaml -o ran", "its own input"),
        ("localizability --config typo.yaml -o typo.yaml", "its own input"),
        ("demo --config none.yaml -o out", "none.yaml does not exist"),
    ],
)
def test_bad_input_exits_2_with_cause_and_cure(bad, command, message):
    result = trundle(*command.split(), cwd=bad)
    assert result.returncode == 2
    assert re.search(message, result.stderr)
    assert "Traceback" not in result.stderr
    assert not list(bad.glob("*out*"))


def test_help_imports_nothing_heavy():
    code = "import sys, trundle.cli; print({'numpy', 'numba', 'pydantic', 'matplotlib'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
