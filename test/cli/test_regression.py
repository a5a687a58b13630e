import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from xml.etree import ElementTree

import pytest
from distributed import LocalCluster

from support import succeeds, trundle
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
    assert compared("localization.csv", lambda text: text.replace("tracking", "lost", 3))[0] == 1
    assert compared("summary.json", lambda text: json.dumps(json.loads(text) | {"collisions": 1}))[0] == 1
    assert compared("localization.csv", lambda text: text.replace("\n17", "\n16"))[0] == 2
    assert compared("summary.json", lambda text: text[:50])[0] == 2


def test_a_suite_runs_on_a_dask_cluster_and_writes_junit(folder):
    (folder / "suite.yaml").write_text("""runs:
  - {name: same, scenario: short.yaml, baseline: base}
  - {name: strict, bag: base/bag, map: base/map, reference: base/ground_truth.tum, at_most: {localization_rmse_m: 0}}
  - {name: missing, bag: "<gone>", map: base/map}
""")
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "n_workers": 1, "threads_per_worker": 1}
    with LocalCluster(**options, processes=False, protocol="tcp") as cluster:
        result = trundle("suite", folder / "suite.yaml", "--scheduler", cluster.scheduler_address, "-o", folder / "out")
    assert (result.returncode, "2 of 3 runs failed" in result.stderr) == (1, True)
    cases = ElementTree.parse(folder / "out/junit.xml").getroot()
    assert [(case.get("name"), [child.tag for child in case]) for case in cases] == [
        ("same", []),
        ("strict", ["failure"]),
        ("missing", ["error"]),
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
