import json
import os
import subprocess
import sys

from support import ROOT


def test_the_wheel_alone_drives_the_demo_from_any_folder(tmp_path):
    """Built by way of the source archive, and installed with only the dependencies that it declares."""
    uv, bin_folder = ROOT / ".venv-tools/bin/uv", tmp_path / "venv/bin"
    subprocess.run(
        [uv, "build", "--quiet", "--python", sys.executable, "--out-dir", tmp_path / "dist", ROOT], check=True
    )
    subprocess.run([uv, "venv", "--quiet", "--python", sys.executable, bin_folder.parent], check=True)
    pins, wheel = ROOT / "requirements/dev.txt", next(tmp_path.glob("dist/*.whl"))
    subprocess.run([uv, "pip", "install", "--quiet", "--python", bin_folder / "python", "-c", pins, wheel], check=True)
    subprocess.run([bin_folder / "trundle", "demo"], cwd=tmp_path, env={"HOME": os.fspath(tmp_path)}, check=True)
    summary = json.loads((tmp_path / "runs/demo/summary.json").read_text())
    assert (summary["delivered"], summary["collisions"], summary["left_walkable"], summary["wrong_poses"]) == (
        1,
        0,
        0,
        0,
    )
    assert summary["distance_m"] >= 200
    assert summary["closest_person_m"] < 1.5
    assert summary["planner_share"]["astar"] > 0 < summary["planner_share"]["dwa"]
    assert ",crossing," in (tmp_path / "runs/demo/commands.csv").read_text()
