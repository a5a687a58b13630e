"""Four cameras and one network."""

from dataclasses import replace

import numpy as np
import pytest

from support.cameras import FOUR_WAYS, LAWN_BEHIND, four_pictures
from trundle.background import ModelledWorker
from trundle.bags.reader import Bag
from trundle.bags.writer import BagWriter
from trundle.errors import InputError
from trundle.messages.roles import camera_roles
from trundle.perception.camera_loop import CameraLoop
from trundle.perception.ground import Surface
from trundle.perception.surroundings import Surroundings
from trundle.sensors.measurements import Odometry, Picture
from trundle.sensors.odometer import Odometer
from trundle.settings import SensorSettings, Settings


def results(cameras_at):
    odometer, worker, pictures = Odometer(), ModelledWorker(0.06), four_pictures()[1]
    loop = CameraLoop(Settings().with_camera_model("district"), odometer, worker)
    for step in range(1, 22):
        odometer.add(Odometry(now_ns := step * 10**8, np.eye(4)))
        for picture in pictures[cameras_at(step)]:
            loop.add(replace(picture, stamp_ns=now_ns))
        if segmented := loop.step(Surroundings(now_ns, None))[0]:
            yield segmented
        worker.run_waiting()
    loop.close()


def test_they_take_turns_and_each_adds_its_ground():
    seen = list(results(lambda _: slice(4)))
    assert [each.picture.camera for each in seen] == [1, 2, 3, 4] * 5
    assert seen[-1].ground.at(LAWN_BEHIND) == [Surface.LAWN]
    assert list(results(lambda _: slice(1)))[-1].ground.at(LAWN_BEHIND) == [Surface.UNKNOWN]


def test_the_others_do_not_hide_that_the_main_one_is_silent():
    assert list(results(lambda step: slice(step > 1, 4)))[-1].ground.stamp_ns == 10**8


@pytest.mark.parametrize("named", [(), ("/more_cameras/camera_3/image",)])
def test_a_bag_gives_each_its_own_calibration_and_mount(tmp_path, named):
    scan, pictures = four_pictures()
    with BagWriter(tmp_path / "bag") as writer:
        for each in (scan, *pictures):
            writer.write(each, each.stamp_ns)
    settings = SensorSettings(camera_topic="/camera/image" if named else None, more_camera_topics=named)
    read = [each for each in Bag(tmp_path / "bag", settings, True).measurements() if isinstance(each, Picture)]
    assert len(read) == (2 if named else len(FOUR_WAYS))
    for found, written in zip(read, pictures[::2] if named else pictures, strict=True):
        assert found.T_base_camera == pytest.approx(written.T_base_camera)
        assert found.intrinsics == pytest.approx(written.intrinsics)


def test_cameras_that_would_share_a_calibration_are_refused():
    with pytest.raises(InputError, match="share a camera_info"):
        camera_roles(["/cameras/left", "/cameras/right"])
