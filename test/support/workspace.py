import json
import os
import subprocess

from support import ROOT, succeeds

SCENARIO = """
district: {seed: 3, columns: 2, rows: 1, block_m: [44, 34]}
start: [6, 2.4, 0]
people: 0
traffic: 0
obstacles: [{at: [15, 2.0]}]
camera: {}
patches: [{at: [10, 0.6], size_m: [4, 1.2]}]
"""


def recorded_run(folder, goal_x=22):
    (folder / "scenario.yaml").write_text(f"{SCENARIO}goal: [{goal_x}, 2.4]\n")
    succeeds("sim", folder / "scenario.yaml", "--record", "-o", folder / "run")
    return folder / "run"


def in_workspace(folder, *command):
    """The nodes' logs and state go to the folder."""
    environment = os.environ | {"ROS_LOG_DIR": str(folder / "log"), "XDG_STATE_HOME": str(folder / "state")}
    environment["ROS_PYTHON_CHECK_FIELDS"] = "1"  # As Humble always does.
    command = ["tools/in_workspace.sh", *map(str, command)]
    result = subprocess.run(
        command, cwd=ROOT, env=environment, capture_output=True, text=True, check=False, timeout=900
    )
    assert result.returncode == 0, result.stderr[-6000:]
    assert "Traceback" not in result.stderr, result.stderr[-6000:]
    return result


def printed_by(folder, script, *arguments):
    return json.loads(in_workspace(folder, "python", f"test/ros/{script}", *arguments).stdout)
