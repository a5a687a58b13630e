"""The camera in closed loop, with the shipped `district` model."""

import numpy as np
import pytest

from support.deliveries import OVER_THE_ROAD, Delivery
from trundle.perception.segmentation import Segmenter
from trundle.robot import reasons
from trundle.settings import Settings
from trundle.stack import Latencies

WITH_CAMERA = Settings().with_camera_model("district")
ALONG = {"start": (6, 2.4, 0), "goal": (26, 2.4)}


@pytest.mark.parametrize(("kind", "mask_s"), [("lawn", 0.06), ("roadway", 0.45)])
def test_level_ground_is_driven_over_without_the_camera_and_kept_off_with_it(town, kind, mask_s):
    keys = ALONG | {"patches": [{"kind": kind, "at": (17, 1.1), "size_m": (8, 2.2)}]}
    blind = Delivery(town.store, **keys).until()
    assert [incident.kind for incident in blind.world.referee.incidents] == ["off_walkable"]
    Delivery(town.store, WITH_CAMERA, Latencies(camera_s=mask_s), camera={}, **keys).assert_delivered()


def test_when_the_camera_fails_the_robot_goes_on_slowly(town):
    run = Delivery(
        town.store,
        WITH_CAMERA,
        camera={},
        faults=[{"kind": "dropped", "sensor": "camera", "at_s": 4, "for_s": 99}],
        **ALONG,
    ).wait(4)
    assert run.base.speed_mps > 1.5
    run.wait(2)
    assert run.cycle.command.reason == "no camera"
    before = len(run.track)
    run.assert_delivered()
    assert np.array(run.track)[before:, 2].max() <= 1.0 + 1e-6


def test_the_road_is_no_bar_at_a_crossing(town):
    Delivery(town.store, WITH_CAMERA, camera={}, **OVER_THE_ROAD).assert_delivered()


def across(town, length_m):
    patch = {"kind": "roadway", "at": (13 + length_m / 2, 3), "size_m": (length_m, 6)}
    return Delivery(town.store, WITH_CAMERA, camera={}, patches=[patch], **ALONG)


def test_a_driveway_is_crossed_slowly(town, monkeypatch):
    """With true masks: the model takes the far pavement for road now and then, and then the robot turns back."""
    run, masks = across(town, 2.5), {}
    shoot = run.world.camera.shoot

    def labelled(*arguments):
        picture, masks[id(picture.rgb)] = shoot(*arguments)
        return picture, None

    monkeypatch.setattr(run.world.camera, "shoot", labelled)
    monkeypatch.setattr(Segmenter, "segment", lambda self, rgb: masks[id(rgb)])
    x, _, speeds = np.array(run.until(lambda: not 5 < run.base.pose[0] < 19).track).T
    assert x[-1] > 19
    assert speeds[(x > 13) & (x < 15.5)].max() <= 0.5 + 1e-6


def test_ground_with_no_pavement_beyond_is_not_crossed(town):
    assert across(town, 10).wait(14).world.referee.incidents == []


def test_a_network_that_hangs_slows_the_robot_and_then_stops_it_until_it_is_back(town):
    run = Delivery(
        town.store, WITH_CAMERA, camera={}, faults=[{"kind": "inference_stall", "at_s": 4, "for_s": 6}], **ALONG
    )
    assert run.wait(5.6).cycle.command.reason == "no camera"
    assert (run.wait(3).base.speed_mps, run.cycle.command.reason) == (0, "the segmentation node is silent")
    run.assert_delivered()


def test_a_model_that_calls_everything_road_is_set_aside_and_the_robot_goes_on_carefully(town, monkeypatch):
    def all_road(self, rgb):
        return np.full(rgb.shape[:2], self.classes.index("road"), np.uint8)

    monkeypatch.setattr(Segmenter, "segment", all_road)
    run = Delivery(town.store, WITH_CAMERA, camera={}, **ALONG)
    run.until(lambda: run.base.pose[0] > 16)
    assert (run.cycle.status.caution, run.base.speed_mps <= 1.01) == (reasons.CAMERA_WRONG, True)
    run.assert_delivered()


def test_paving_that_the_model_half_knows_does_not_strand_the_robot(town):
    Delivery(town.store, WITH_CAMERA, camera={"paving": "setts"}, **ALONG).assert_delivered()
