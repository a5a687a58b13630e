import pytest

from support.workspace import printed_by, recorded_run
from trundle.perception.actions import pretrained


@pytest.fixture(scope="module")
def seen(tmp_path_factory):
    for fetch in (pretrained.person_detector, pretrained.landmark_model, pretrained.image_encoder):
        fetch()  # The nodes have no network.
    run = recorded_run(tmp_path_factory.mktemp("camera"))
    return printed_by(run, "operate.py", "camera", run)


def test_a_robot_with_its_lidar_alone_stands_until_the_blind_zone_is_vouched_for(seen):
    assert (seen["unconfirmed"], seen["carries_on"]) == (["needs confirm_clear", pytest.approx(0, abs=0.1)], True)


@pytest.mark.parametrize("how", ["SIGSTOP", "SIGKILL"])
@pytest.mark.parametrize("node", ["segmentation", "actions"])
def test_a_frozen_or_killed_camera_node_brakes_the_robot_until_it_is_back(seen, node, how):
    seconds, speed_after_mps = seen[f"{node} {how}"]
    assert 0 < seconds <= 0.3 + 1e-6
    assert (speed_after_mps, seen["carries_on"]) == (0, True)


@pytest.mark.parametrize("node", ["segmentation", "actions"])
def test_the_heartbeat_stops_while_a_network_hangs_and_goes_on_with_no_pictures(tmp_path, seen, node):
    idle, hung, recovered = printed_by(tmp_path, "hang.py", node)
    assert (idle > 0, hung, recovered > 0) == (True, 0, True)


def test_four_cameras_share_the_network(tmp_path):
    assert printed_by(tmp_path, "four_cameras.py") == [16, 100]
