import json
import re
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from xml.etree import ElementTree

import pytest
from distributed import LocalCluster

from support import succeeds, trundle
from trundle.files.tum import read_tum, write_tum
from trundle.geometry.poses import from_xyz_rpy
from trundle.geometry.trajectory import Trajectory
from trundle.regression import suite

SCENARIO = (
    "district: {seed: 3, columns: 2, rows: 1, block_m: [44, 34]}\nstart: [6, 2.4, 0]\ngoal: [9, 2.4]\npeople: 0\n"
)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("regression")
    (folder / "short.yaml").write_text(SCENARIO)
    succeeds("sim", folder / "short.yaml", "--record", "-o", folder / "base")
    return folder


def test_compare_passes_the_same_run_and_fails_moved_poses_lost_scans_and_new_contacts(folder, tmp_path):
    def compared(name, change, *options):
        shutil.copytree(folder / "base", tmp_path, ignore=shutil.ignore_patterns("map", "bag"), dirs_exist_ok=True)
        (tmp_path / name).write_text(change((folder / "base" / name).read_text()))
        result = trundle("compare", folder / "base", tmp_path, *options)
        return result.returncode, result.stdout + result.stderr

    def moved(text):
        *rows, (stamp, x, *rest) = map(str.split, text.splitlines())
        return "\n".join(map(" ".join, [*rows, [stamp, str(float(x) + 0.2), *rest]]))

    status, said = compared("config.yaml", lambda text: text.replace("margin_m: 0.08", "margin_m: 0.1"))
    assert (status, "margin_m: 0.1" in said) == (0, True)
    status, said = compared("trajectory.tum", moved)
    assert (status, "at most 0.200 m" in said) == (1, True)
    assert compared("trajectory.tum", moved, "--tolerance", 0.3)[0] == 0
    turned = compared("trajectory.tum", lambda text: re.sub(r"( \S+){4}$", " 0 0 1 0", text, flags=re.MULTILINE))
    assert (turned[0], "orientations apart" in turned[1]) == (1, True)
    assert compared("localization.csv", lambda text: text.replace("tracking", "lost", 3))[0] == 1
    assert compared("summary.json", lambda text: json.dumps(json.loads(text) | {"collisions": 1}))[0] == 1
    assert compared("localization.csv", lambda text: text.replace("\n17", "\n16"))[0] == 2
    assert compared("summary.json", lambda text: text[:50])[0] == 2


def test_a_suite_runs_on_a_dask_cluster_and_writes_junit(folder):
    (folder / "suite.yaml").write_text("""runs:
  - {name: same, scenario: short.yaml, baseline: base}
  - {name: strict, bag: base/bag, map: base/map, reference: base/ground_truth.tum, at_most: {localization_rmse_m: 0}}
  - {name: missing, bag: "<gone>", map: base/map}
  - {name: unmatched, bag: base/bag, map: base/map, reference: early.tum}
""")
    (folder / "early.tum").write_text("1 0 0 0 0 0 0 1")
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "n_workers": 1, "threads_per_worker": 1}
    with LocalCluster(**options, processes=False, protocol="tcp") as cluster:
        result = trundle("suite", folder / "suite.yaml", "--scheduler", cluster.scheduler_address, "-o", folder / "out")
    assert (result.returncode, "3 of 4 runs failed" in result.stderr) == (1, True)
    cases = ElementTree.parse(folder / "out/junit.xml").getroot()
    assert [(case.get("name"), [child.tag for child in case]) for case in cases] == [
        ("same", []),
        ("strict", ["failure"]),
        ("missing", ["error"]),
        ("unmatched", ["failure"]),
    ]
    assert "<gone>" in cases[2][0].get("message")
    assert (folder / "out/runs/strict/report.html").exists()


def test_an_interrupted_suite_goes_on_from_where_it_was(folder, monkeypatch):
    (folder / "two.yaml").write_text(
        "runs: [{name: a, scenario: short.yaml}, {name: b, scenario: short.yaml, seed: 2}]"
    )
    make_run = suite._make_run
    monkeypatch.setattr(suite, "_make_run", lambda case, output: make_run(case, output) if case.name == "a" else 1 / 0)
    with ThreadPoolExecutor(1) as pool, pytest.raises(ZeroDivisionError):
        suite.run_suite(suite.load_suite(folder / "two.yaml"), folder / "two", pool)
    first = next(folder.glob(".two.resume/*/run/summary.json")).read_text()
    assert succeeds("suite", folder / "two.yaml", "--jobs", 1, "-o", folder / "two").split() == ["ok", "a", "ok", "b"]
    assert (folder / "two/runs/a/summary.json").read_text() == first
    assert not (folder / ".two.resume").exists()


def test_a_finished_run_is_not_reused_once_a_file_that_its_settings_name_has_changed(tmp_path):
    (tmp_path / "robot.yaml").write_text("localization: {boundary_file: boundary.yaml}")
    case, seen = suite.Case(name="a", scenario="demo", config=tmp_path / "robot.yaml"), []
    for text in ("one", "another"):
        (tmp_path / "boundary.yaml").write_text(text)
        seen += [suite._fingerprint(case), suite._fingerprint(case)]
    assert seen[0] == seen[1] != seen[2] == seen[3]


def test_workers_end_when_their_parent_is_killed():
    code = (
        "import os, time; from trundle.background import process_pool\n"
        "with process_pool(1) as pool:\n"
        "    print(pool.submit(os.getpid).result(), flush=True); pool.submit(time.sleep, 600).result()"
    )
    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as parent:
        status = Path(f"/proc/{int(parent.stdout.readline())}/cmdline")
        parent.kill()
    deadline_s = time.monotonic() + 60
    while subprocess.run(["grep", "-qs", "multiprocessing", status], check=False).returncode == 0:
        assert time.monotonic() < deadline_s
        time.sleep(0.1)


def test_a_reference_in_another_frame_is_named_or_aligned_and_a_goal_with_no_route_fails(folder):
    truth = read_tum(folder / "base/ground_truth.tum")
    moved = [from_xyz_rpy(40, -7, 0, yaw=1.0) @ pose for pose in truth.poses]
    write_tum(folder / "moved.tum", Trajectory(zip(truth.stamps_ns, moved, strict=True)))
    command = ["replay", "base/bag", "--map", "base/map", "--reference", "moved.tum", "-o", "replayed"]
    result = trundle(*command, cwd=folder)
    assert (result.returncode, "turned by 57 degrees" in result.stderr) == (1, True)
    result = trundle(*command, "--align-reference", "--goal=20,-80", cwd=folder)
    assert (result.returncode, "no_route: The goal is over" in result.stderr) == (1, True)
    assert json.loads((folder / "replayed/summary.json").read_text())["localization_rmse_m"] < 0.05
