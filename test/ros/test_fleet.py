"""Nav2's interfaces, an operator's day and restarts, between real processes."""

import json
import math
import shutil
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

from support.workspace import in_workspace, printed_by
from support.worlds import TOWN
from trundle.maps.footways import Stop, read_network, write_network

SUCCEEDED, CANCELED, ABORTED = 4, 5, 6
KEPT = [["depot"], [[35, 2.4]], 1.5]


@pytest.fixture(scope="module")
def run(tmp_path_factory, town):
    folder = tmp_path_factory.mktemp("fleet")
    named = shutil.copytree(town.store.folder, folder / "named")
    write_network(named, replace(read_network(named), stops=[Stop("depot", 8, 2.4, -90), Stop("bakery", 30, 2.4)]))
    scenario = {"district": TOWN.model_dump(mode="json"), "start": [6, 2.4, 0], "goal": [9, 2.4], "people": 0}
    (folder / "scenario.yaml").write_text(json.dumps(scenario | {"traffic": 0}))
    walker = {"path": [[18, 1.0], [2, 1.0]], "starts_within_m": 11}
    (folder / "walker.yaml").write_text(json.dumps(scenario | {"traffic": 0, "walkers": [walker]}))
    return folder


@pytest.fixture(scope="module")
def seen(run):
    return printed_by(run, "fleet.py", "manager", run)


def assert_at(pose, x, y, yaw_deg, within_m=0.1):
    assert math.dist(pose[:2], (x, y)) < within_m
    assert abs(math.remainder(math.degrees(pose[2]) - yaw_deg, 360)) < 5


def test_navigate_to_pose_takes_a_goal_in_any_frame_and_gives_feedback(seen):
    assert seen["to_pose"][0] == [SUCCEEDED, 0, ""]
    assert_at(seen["to_pose"][1], 10, 2.4, 90, within_m=0.15)  # The goal has localization's error in it too.
    distance_m, last_x, seconds = seen["feedback"]
    assert (distance_m, last_x, 3 < seconds < 30) == (pytest.approx(4, abs=0.5), pytest.approx(10, abs=0.2), True)
    assert "turning_left" in seen["intents"]
    assert seen["incidents"] == []


def test_navigate_through_poses_goes_on_unasked_and_keeps_to_a_speed_limit(seen):
    assert seen["through"][0] == [SUCCEEDED, 0, ""]
    assert_at(seen["through"][1], 16, 2.4, 0)
    assert (seen["remaining"][-2:], seen["limited_mps"]) == ([1, 2], pytest.approx(0.85, abs=0.01))


def test_goals_end_with_nav2s_states_and_codes(seen):
    assert seen["refused"] == [[ABORTED, 208, "no_route"], [ABORTED, 202, "no_transform"]]
    assert (seen["replaced"], seen["cancelled"]) == ([ABORTED, 0, "replaced"], [CANCELED, 0, "cancelled"])


def test_an_unknown_stop_and_a_delivery_beyond_the_charge_are_refused(seen):
    assert (seen["unknown"][0], "Its stops: depot, bakery" in seen["unknown"][1]) == (1, True)
    assert (seen["flat"][0], "error: low_battery: " in seen["flat"][1]) == (1, True)


def test_orders_outlast_a_crash_and_a_reboot_and_wait_for_resume(seen):
    assert seen["ways"] == [False, True, False]
    assert (seen["after_crash"], seen["after_reboot"]) == ([False, KEPT, "restarted"], [False, KEPT])
    assert_at(seen["home"][0], 8, 2.4, -90)
    assert seen["home"][1:] == [True, []]


def test_one_message_has_the_robots_state(seen, town):
    latitude_deg = town.store.geodetic_origin.to_geodetic(np.array([8, 2.4]))[0]
    near = pytest.approx(8, abs=0.1), pytest.approx(0.9, abs=0.01), pytest.approx(latitude_deg, abs=2e-6)
    assert seen["status"] == ["tracking", *near]


def test_nodes_that_are_off_do_not_start_and_none_outlives_the_launch(seen):
    assert seen["nodes"] == ["display", "guard", "localization", "perception", "planning"]
    assert (seen["sigterm"], seen["orphans"]) == ([0, [], [0, 0]], False)


def test_one_launch_file_delivers_in_the_simulator_and_shows_it_in_standard_types(run):
    seen = printed_by(run, "fleet.py", "newcomer", run)
    assert (seen["said"], "/cmd_vel" in seen["topics"], seen["corners"]) == ("Delivered.", False, 4)
    frame, counts = seen["costmap"]
    assert (frame, sorted(counts), min(counts.values()) > 50) == ("odom", ["-1", "0", "100"], True)
    assert "person" in seen["tracks"]
    link = ElementTree.fromstring(seen["urdf"]).find("link")
    boxes = [each.get("size") for each in link.iter("box")]
    assert (link.get("name"), boxes[0], len(boxes)) == ("base_link", "0.700 0.550 0.550", 4)
    # Without shared memory, neither a logout nor another user's driver can matter.
    has_large_sockets = int(Path("/proc/sys/net/core/rmem_max").read_text()) >= 4 * 2**20
    assert bool(seen["shared_memory"]) != has_large_sockets


def test_no_node_imports_mapping_plotting_or_training_code(tmp_path):
    program = "import sys, trundle_ros.stack; print(*sys.modules)"
    modules = set(in_workspace(tmp_path, "python", "-c", program).stdout.split())
    ours = {f"trundle.{name}" for name in ("mapping", "report", "training", "sim", "editor", "streets", "models")}
    assert "trundle_ros.guard" in modules
    assert modules & {*ours, "gtsam", "matplotlib", "bokeh", "torch", "onnx", "onnxruntime"} == set()


@pytest.mark.parametrize(
    ("given", "said"),
    [
        ("RMW_IMPLEMENTATION=", "rmw_fastrtps_cpp fastdds"),
        ("RMW_IMPLEMENTATION=rmw_cyclonedds_cpp", "cannot keep to this machine"),
        ("RMW_IMPLEMENTATION=rmw_zenoh_cpp", "cannot keep to this machine"),
        ("FASTRTPS_DEFAULT_PROFILES_FILE=gone.xml", "gone.xml does not exist"),
    ],
)
def test_the_middleware_is_kept_to_this_machine_or_refused(tmp_path, given, said):
    program = (
        "import os; from trundle_ros.dds import keep_to_this_machine as keep; keep(); "
        "names = 'RMW_IMPLEMENTATION', 'FASTRTPS_DEFAULT_PROFILES_FILE'; "
        "print(*(os.path.basename(str(os.getenv(each))).split('.')[0].removesuffix('_loopback') for each in names))"
    )
    printed = in_workspace(tmp_path, "sh", "-c", 'env "$0" python -c "$1" 2>&1; echo', given, program).stdout
    assert said in printed


def test_a_forgotten_use_sim_time_is_named(tmp_path):
    said = printed_by(tmp_path, "wrong_clock.py")
    assert said[0] == "the sensors and the node keep different clocks"
    assert "s off the computer's clock. Launch with use_sim_time:=true" in said[1]
    assert said[2:] == ["no scan", "no scan"]
