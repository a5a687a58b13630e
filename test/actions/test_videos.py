"""With the real pretrained networks, which are fetched."""

import csv
import hashlib
from collections import Counter
from contextlib import closing

import av
import numpy as np
import pytest

from support import succeeds, trundle
from support.networks import network, taking
from trundle.errors import BadModel, JobFailed
from trundle.files.fetch import Download
from trundle.files.video import Video, writing_video
from trundle.geometry.poses import T_BODY_OPTICAL, from_xyz_rpy
from trundle.perception.actions.crops import Region
from trundle.perception.actions.people import PeopleFinder
from trundle.perception.actions.pipeline import open_finder
from trundle.perception.actions.pose_models import FROM_BLAZEPOSE, CocoPose, Found
from trundle.perception.actions.watcher import ActionWatcher
from trundle.perception.surroundings import Surroundings
from trundle.perception.track import Track
from trundle.sensors.measurements import Picture
from trundle.settings import ActionSettings, Settings
from trundle.sim.figures import animate


def test_the_converted_pose_model_agrees_with_its_makers_runtime(data):
    reference, errors_px = np.load(data / "actions/gmdcsa24/poses_blazepose33.npz")["s3_ADL_07"], []
    with closing(open_finder(ActionSettings(), "cpu")) as finder:
        for (t, rgb), wanted in zip(
            Video(data / "actions/gmdcsa24/videos/s3_ADL_07.mp4").frames(), reference, strict=True
        ):
            errors_px += [np.hypot(*(each.pose - wanted[FROM_BLAZEPOSE, :2]).T) for each in finder.find(t, rgb)]
    assert 45 <= len(errors_px) <= 50
    assert np.nanmedian(errors_px) < 4


def test_a_fall_is_written_as_rows_and_as_a_video(data, tmp_path):
    """The model was trained on this video, so this shows the wiring, not the accuracy."""
    video = data / "actions/gmdcsa24/videos/s2_Fall_13.mp4"
    succeeds("actions", video, "-o", tmp_path / "a.csv", "--annotated", tmp_path / "a.mp4")
    rows = list(csv.DictReader((tmp_path / "a.csv").read_text().splitlines()))
    assert list(rows[0]) == ["time", "person", "action", "probability"]
    first_label = next(row for row in rows if row["action"] != "unknown")
    assert float(first_label["time"]) - float(rows[0]["time"]) <= 0.7
    for start_s, end_s, action in ((1, 2.3, "standing"), (5, 8, "fallen")):
        assert (
            Counter(row["action"] for row in rows if start_s < float(row["time"]) < end_s).most_common(1)[0][0]
            == action
        )
    assert Video(tmp_path / "a.mp4").frame_count == Video(video).frame_count


def test_on_the_robot_an_action_goes_to_the_lidar_track_in_its_direction(data):
    intrinsics = np.array([[330.0, 0, 240], [0, 330, 135], [0, 0, 1]])
    movers = (Track(5, "person", 3.5, 2.5, 0, 0), Track(9, "person", 1.9, 0, 0, 0), Track(3, "person", 9, 0, 0, 0))
    with closing(ActionWatcher(Settings(), "cpu")) as watcher:
        for (t, rgb), _ in zip(
            Video(data / "actions/gmdcsa24/videos/s2_Fall_13.mp4").frames(), range(25), strict=False
        ):
            picture = Picture(round(t * 1e9), rgb, intrinsics, from_xyz_rpy(z=0.9) @ T_BODY_OPTICAL)
            people = watcher.look(picture, (0, 0, 0), Surroundings(picture.stamp_ns, None, tracks=movers))
    assert [(each.action, each.track, each.x) for each in people] == [("standing", 9, 1.9)]


def test_a_video_of_nobody_gives_only_the_header_and_a_broken_one_a_message(tmp_path):
    with writing_video(tmp_path / "empty é.avi", 25, (90, 72), []) as write:
        for level in range(5):
            write(np.full((72, 90, 3), 100 + level, np.uint8))
    assert "nobody was found" in succeeds("actions", tmp_path / "empty é.avi", "-o", tmp_path / "a.csv")
    (tmp_path / "broken.mp4").write_bytes(b"\0" * 5000)
    for name, cause in (("broken.mp4", "Cannot read the video"), ("absent.mp4", "does not exist")):
        result = trundle("actions", tmp_path / name, "-o", tmp_path / "a.csv")
        assert (result.returncode, cause in result.stderr) == (2, True)
    assert (tmp_path / "a.csv").read_text() == "time,person,action,probability\n"


def test_work_is_capped_and_goes_to_the_nearest():
    figure, people = (
        animate("standing", 0, np.zeros(1))[0][:, 1:] * (1, -1),
        {100 * k: 20.0 + 8 * k for k in range(1, 9)},
    )

    class Networks:
        runs = 0

        def detect(self, rgb, tile):
            return [Region(x, 200, 2.2 * scale) for x, scale in people.items()]

        def find(self, rgb, region):
            self.runs += 1
            scale = people[round(region.x)]
            return Found(figure * scale + (region.x, 200 + scale), 0.8, Region(region.x, 200, 2.2 * scale))

    networks, picture = Networks(), np.zeros((400, 900, 3), np.uint8)
    finder = PeopleFinder(networks, networks, 3)
    for frame in range(12):
        networks.runs, sightings = 0, finder.find(frame / 10, picture)
        assert networks.runs <= 3 + 4
    assert [round(each.pose[0, 0], -2) for each in sightings] == [800, 700, 600]


def test_a_users_own_heat_map_model_is_read_in_the_pictures_pixels():
    text = "net (float[1,3,64,48] x) => (float[1,{},32,24] y) {{ y = Conv<strides=[2,2]>(x, w) }}"
    picture = np.zeros((200, 300, 3), np.uint8)
    picture[66:74, 156:164] = 255
    with closing(CocoPose(taking(network(text.format(17), w=np.ones((17, 3, 1, 1), np.float32))), "cpu")) as model:
        assert model.find(picture, Region(150, 100, 128)).pose == pytest.approx(np.tile([160, 70], (13, 1)), abs=4)
    with pytest.raises(BadModel, match="A pose model gives"):
        CocoPose(taking(network(text.format(5), w=(5, 3, 1, 1))), "cpu")


def test_a_download_is_kept_only_with_its_pinned_checksum(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    source = tmp_path / "source"
    download = Download("weights", source.as_uri(), hashlib.sha256(b"right").hexdigest(), 5)
    with pytest.raises(JobFailed, match="download it yourself and save it as"):
        download.fetch()
    source.write_bytes(b"wrong")
    with pytest.raises(JobFailed, match="pinned checksum"):
        download.fetch()
    source.write_bytes(b"right")
    download.fetch()
    source.unlink()
    assert download.fetch().read_bytes() == b"right"


def test_an_uncompressed_avi_is_read(tmp_path):
    pictures = np.random.default_rng(0).integers(256, size=(3, 144, 180, 3), dtype=np.uint8)
    with av.open(tmp_path / "raw.avi", "w") as container:
        stream = container.add_stream("rawvideo", 25, width=180, height=144, pix_fmt="bgr24")
        for rgb in pictures:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(rgb, "rgb24")))
    times_s, frames = zip(*Video(tmp_path / "raw.avi").frames(), strict=True)
    assert (times_s, np.array_equal(frames, pictures)) == (pytest.approx((0, 0.04, 0.08)), True)
