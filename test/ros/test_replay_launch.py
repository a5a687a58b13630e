import numpy as np

from support import succeeds
from support.workspace import printed_by
from trundle.files.tum import read_tum


def test_the_nodes_and_trundle_replay_agree_on_the_campus(data, tmp_path):
    bag, folder, hint = data / "campus/patrol", tmp_path / "map", "-0.3,-0.2,-0.7,107"
    succeeds("map", "build", data / "campus/survey", "--poses", data / "campus/survey.tum", "-o", folder)
    succeeds("replay", bag, "--map", folder, f"--initial-pose={hint}", "-o", tmp_path / "run")
    heard = printed_by(tmp_path, "replay_bag.py", f"bag:={bag}", f"map:={folder}", f"initial_pose:={hint}", "rate:=0")
    direct = read_tum(tmp_path / "run/trajectory.tum")
    gaps_m = [np.hypot(*(direct.at(int(stamp), 1e-5)[:2, 3] - xy)) for stamp, xy in heard["poses"].items()]
    assert (heard["status"], len(gaps_m) >= 0.99 * len(direct)) == (0, True)
    assert np.sqrt(np.mean(np.square(gaps_m))) < 0.02
    assert ("/replay/cmd_vel" in heard["topics"], "/cmd_vel" in heard["topics"]) == (True, False)
