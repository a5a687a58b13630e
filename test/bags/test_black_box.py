from trundle.bags.black_box import BlackBox
from trundle.bags.raw import RawMessage
from trundle.bags.storage import Recording
from trundle.settings import BlackBoxSettings


def test_it_keeps_the_last_seconds_and_the_mounts_and_deletes_only_its_own_oldest_bags(tmp_path):
    box = BlackBox(BlackBoxSettings(folder=tmp_path, seconds=5, disk_mb=2))
    box.add(RawMessage("/tf_static", "tf2_msgs/msg/TFMessage", 0, b"mounts"))
    for second in range(20):
        box.add(RawMessage("/imu", "sensor_msgs/msg/Imu", second * 10**9, bytes(100_000)))
    (tmp_path / "0-mine").mkdir()
    annotated = box.save(box.snapshot(), "lost")
    (annotated / "notes.txt").write_text("keep")
    bags = [box.save(box.snapshot(), "../no scan") for _ in range(5)]
    assert sorted(tmp_path.iterdir()) == [tmp_path / "0-mine", annotated, *bags[-3:]]
    assert [(topic.name, topic.count) for topic in Recording(bags[-1]).topics] == [("/imu", 6), ("/tf_static", 1)]
