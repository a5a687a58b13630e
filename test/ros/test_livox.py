import pytest

from support.livox import livox_message
from support.workspace import printed_by
from support.worlds import path
from trundle.bags.writer import BagWriter
from trundle.sensors.measurements import Scan
from trundle.sim.lidar import LidarSpec


@pytest.mark.parametrize("as_livox", [True, False])
def test_a_livox_bag_plays_into_the_nodes_with_or_without_its_driver(town, tmp_path, as_livox):
    drive = town.drive(path((6, 2.4, 0), (1.5, 0.3, 1.5)), LidarSpec(columns=256))
    with BagWriter(tmp_path / "bag") as writer:
        writer._mount("lidar", drive.scans[0].T_base_lidar, drive.scans[0].stamp_ns)
        for each in drive.measurements:
            if isinstance(each, Scan):
                writer.write_message("/livox/lidar", livox_message(each), each.stamp_ns + 10**8)
            else:
                writer.write(each, each.stamp_ns)
    (tmp_path / "robot.yaml").write_text(f"sensors: {{livox_messages: {as_livox}}}")
    arguments = [f"bag:={tmp_path}/bag", f"map:={town.store.folder}", f"config:={tmp_path}/robot.yaml"]
    poses = printed_by(tmp_path, "replay_bag.py", *arguments, "initial_pose:=6,2.4,0.1,0", "rate:=0")["poses"]
    assert len(poses) > len(drive.scans) / 2
    for stamp_ns, xy in poses.items():
        assert xy == pytest.approx(drive.truth.at(int(stamp_ns), 0.01)[:2, 3], abs=0.06)
