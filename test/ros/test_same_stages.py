"""The nodes' own classes against `Stack`, on the bag of a steered robot that turns round among people."""

import numpy as np
import pytest

from support import succeeds
from support.workspace import in_workspace, printed_by
from trundle.robot import reasons

SCENARIO = """
district: {seed: 3, columns: 2, rows: 1, block_m: [44, 34]}
start: [8, 2.4, 180]
goal: [22, 2.4]
people: 40
traffic: 0
obstacles: [{at: [15, 2.0]}]
"""
ROBOT = """
robot:
  footprint_m: [[0.75, 0.3], [-0.15, 0.3], [-0.15, -0.3], [0.75, -0.3]]
  min_turn_radius_m: 1.0
  ackermann_wheelbase_m: 0.6
"""


@pytest.fixture(scope="module")
def sent(tmp_path_factory):
    folder = tmp_path_factory.mktemp("same")
    (folder / "scenario.yaml").write_text(SCENARIO)
    (folder / "robot.yaml").write_text(ROBOT)
    succeeds("sim", folder / "scenario.yaml", "--config", folder / "robot.yaml", "--record", "-o", folder / "run")
    return printed_by(folder, "same_commands.py", folder / "run", 22, 2.4)


def test_one_bag_gives_the_same_commands_through_the_nodes_and_through_stack(sent):
    stack, nodes = (np.array([row[:2] for row in sent[host]]) for host in ("stack", "nodes"))
    assert (np.abs(stack).max(axis=0) > 0.4).all()
    assert nodes == pytest.approx(stack, abs=1e-5)
    for (*_, reason, phase), (*_, intervention, node_phase) in zip(sent["stack"], sent["nodes"], strict=True):
        assert (phase, intervention in ("", reason)) == (node_phase, True)
    assert sum(row[2] == "emergency stop" for row in sent["nodes"]) == 10
    assert sum(row[2] == reasons.BUMPED for row in sent["nodes"]) == 5


def test_ackermann_commands_describe_the_same_arcs_and_hold_the_steering_at_a_stop(sent):
    speeds, angles, twist_speeds, yaw_rates = np.array(sent["ackermann"]).T
    assert speeds == pytest.approx(twist_speeds, abs=1e-6)
    assert speeds * np.tan(angles) / 0.6 == pytest.approx(yaw_rates, abs=1e-5)
    assert 0.2 < np.abs(angles).max() <= np.arctan(0.6) + 1e-6
    assert (np.diff(angles)[speeds[1:] == 0] == 0).all()


def test_the_guards_process_loads_no_mission_planner_or_map(tmp_path):
    program = (
        "import sys, trundle_ros.guard; print(*{name.split('.')[1] for name in sys.modules if name[:8] == 'trundle.'})"
    )
    loaded = set(in_workspace(tmp_path, "python", "-c", program).stdout.split())
    assert "safety" in loaded
    assert not loaded & {"mission", "planning", "control", "maps", "localization", "inference"}
