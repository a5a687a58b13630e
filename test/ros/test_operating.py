"""robot.launch.xml and survey.launch.xml in closed loop with the embedded simulator."""

import json

import pytest

from support import succeeds
from support.workspace import printed_by, recorded_run
from trundle.bags.reader import Bag
from trundle.settings import SensorSettings


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return recorded_run(tmp_path_factory.mktemp("operating"))


@pytest.fixture(scope="module")
def seen(run):
    return printed_by(run, "operate.py", "robot", run)


def test_a_delivery_ends_with_success_or_a_named_failure(seen):
    status, said, x = seen["geodetic"]
    assert (status, said.splitlines()[-1], "s to go" in said, x) == (0, "Delivered.", True, pytest.approx(10, abs=0.3))
    for failure in ("no_route", "replaced", "cancelled"):
        assert (seen[failure][0], f"error: {failure}: " in seen[failure][1]) == (1, True)


@pytest.mark.parametrize("how", ["SIGSTOP", "SIGKILL"])
@pytest.mark.parametrize("node", ["perception", "localization", "planning", "guard"])
def test_a_frozen_or_killed_node_brakes_the_robot(seen, node, how):
    """For the guard it is the base's timeout, seen in its speed, after its delay and at the end of a sweep."""
    seconds, speed_after_mps = seen["faults"][f"{node} {how}"]
    assert seconds <= (0.3 + 0.12 + 0.1 if node == "guard" else 0.3) + 1e-6
    assert speed_after_mps == 0
    assert seen["incidents"] == []


def test_a_restarted_planner_waits_to_be_told_and_a_restarted_guard_keeps_the_emergency_stop(seen):
    assert seen["moves_after_restart"] is False
    assert seen["latched"] == [0, "emergency stop"]


def test_an_operator_takes_over_and_the_robot_waits_when_they_let_go(seen):
    assert (seen["teleop_mps"], seen["after_teleop"]) == (pytest.approx(0.4), [0, "paused"])


def test_services_parameters_lifecycle_and_display(seen):
    assert (seen["relocalized"], seen["lifecycle"]) == ([True] * 2, [True] * 4)
    assert seen["parameter"] == [1.6, "Cruising speed; 15 km/h at most.", 4.17, False]
    assert seen["map_points"] > 10_000
    assert seen["shown"].split()[:2] == ["tracking", "driving"]


def test_a_named_sensor_that_is_silent_shows_in_the_diagnostics(seen):
    assert seen["perception"] == "running; nothing usable from /r1/dead_scanner"


def test_ctrl_c_leaves_a_zero_command_and_no_process(seen):
    assert (seen["last_command"], seen["strays"], set(seen["exits"].values())) == ([0, 0], [], {0})


def test_the_black_box_saves_what_led_to_a_stop_and_replay_opens_it(seen, run):
    bags = sorted((run / "box").iterdir())
    assert bags[0].name.endswith("Z-no-command")
    assert {"depth 1", "range 1", "bumper 1"} <= Bag(bags[0], SensorSettings()).topics.keys()
    succeeds("replay", bags[0], "--map", run / "map", "-o", run / "again")
    summary = json.loads((run / "again/summary.json").read_text())
    assert 60 <= summary["scans"] <= 81
    assert summary["states"]["tracking"] > 50


def test_a_survey_is_guarded_and_recorded_with_no_map_and_doctor_hears_its_sensors(run):
    seen = printed_by(run, "operate.py", "survey", run)
    assert (seen["fastest_mps"], seen["incidents"], 13 < seen["x"] < 14.3) == (pytest.approx(1.7), [], True)
    assert seen["unconfirmed"] == ["needs confirm_clear", pytest.approx(0, abs=0.1)]
    assert ("/points" in seen["doctor"], "needed at switch-on" in seen["doctor"]) == (True, True)
    assert Bag(run / "survey", SensorSettings()).topics["imu"] == "/imu/data"
    assert seen["recorder"].endswith("Nothing is coming from: gnss (/fix)")
    for advice in ("imu:=/imu/data", "cmd_vel:=/diff_drive_controller/cmd_vel_unstamped", "stamped_commands to true"):
        assert advice in seen["doctor"]
    assert "cmd_vel_timeout is 0.5 s" in seen["doctor"]
    succeeds("map", "build", run / "survey", "-o", run / "surveyed")
