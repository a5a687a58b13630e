"""From a camera's messages to the ground's classes, with the shipped `district` model."""

import io
from dataclasses import replace
from functools import cache
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
import shapely
from PIL import Image

from support.worlds import TOWN
from trundle.bags import writer
from trundle.errors import BadMessage, InputError
from trundle.geometry.poses import T_BODY_OPTICAL, from_xyz_rpy
from trundle.inference.model import load_model
from trundle.messages.decoder import Decoder
from trundle.messages.image import colour_topics, info_topic_of, is_rectified
from trundle.perception.ground import GroundMapper, Surface, surface_table
from trundle.perception.segmentation import UNKNOWN, Segmenter
from trundle.sensors.measurements import Odometry
from trundle.sensors.odometer import Odometer
from trundle.settings import CameraSettings, Settings
from trundle.sim.appearance import CLASSES
from trundle.sim.generate import generate_district
from trundle.sim.scenario import Scenario
from trundle.sim.world import World

POSE = from_xyz_rpy(12, 2.4, 0.12, yaw=0.1)
LAWN, BAY = shapely.box(13.5, 2.9, 16.5, 3.9), shapely.box(14, 0.9, 17, 1.9)
NEARBY = np.mgrid[14:17:0.05, 1:4:0.05].reshape(2, -1).T
PROBES = {Surface.LAWN: LAWN, Surface.ROAD: BAY, Surface.PAVEMENT: shapely.box(13.5, 1.9, 16, 2.9)}


@cache
def shot(**camera):
    patches = [{"at": (15, 3.4), "size_m": (3, 1)}, {"kind": "roadway", "at": (15.5, 1.4), "size_m": (3, 1)}]
    scenario = Scenario(district=TOWN, start=(8, 2.4, 0), goal=(9, 2.4), people=0, camera=camera, patches=patches)
    return World(generate_district(TOWN), scenario, Settings().robot).camera.shoot(0, POSE, [])


@cache
def district():
    return Segmenter(load_model("district"), "cpu")


def ground_of(picture, mask):
    """The robot has driven on since the picture was taken."""
    odometer = Odometer()
    odometer.add(Odometry(0, POSE))
    odometer.add(Odometry(4 * 10**8, POSE @ from_xyz_rpy(0.7, yaw=0.5)))
    mapper = GroundMapper(Settings(), CLASSES, odometer)
    return [mapper.add(picture, mask) for _ in range(2)][-1]


def share_right(ground):
    points = np.mgrid[12:18:0.05, 0:4:0.05].reshape(2, -1).T
    return min(
        np.mean(ground.at(points[shapely.contains_xy(area.buffer(-0.16), *points.T)]) == surface)
        for surface, area in PROBES.items()
    )


def assert_same_ground(picture, share=0.9):
    found, clean = (ground_of(each, district().segment(each.rgb)) for each in (picture, shot()[0]))
    assert share_right(found) > 0.7
    assert np.mean(found.at(NEARBY) == clean.at(NEARBY)) > share


def decoded(picture, image, info=None, rectified=False):
    decoder = Decoder(Settings().sensors)
    edge = writer.edge_message(0, "base_link", "camera", picture.T_base_camera)
    decoder.add_transforms(SimpleNamespace(transforms=[edge]))
    assert decoder.picture(image) is None, "nothing is guessed before the calibration comes"
    decoder.add_camera_info(info or writer._camera_info(picture))
    return decoder.picture(image, rectified)


def encoded(picture, encoding):
    rgb, message = picture.rgb, writer._image(picture)
    if encoding in ("jpeg", "png"):
        Image.fromarray(rgb).save(content := io.BytesIO(), encoding, quality=90)
        return SimpleNamespace(header=message.header, format=encoding, data=np.frombuffer(content.getvalue(), np.uint8))
    codes = {"bgr8": cv2.COLOR_RGB2BGR, "bgra8": cv2.COLOR_RGB2BGRA, "mono8": cv2.COLOR_RGB2GRAY}
    codes |= {"yuv422_yuy2": cv2.COLOR_RGB2YUV_YUY2, "yuv422": cv2.COLOR_RGB2YUV_UYVY}
    rows = (cv2.cvtColor(rgb, codes[encoding]) if encoding in codes else rgb).reshape(len(rgb), -1)
    padded = np.pad(rows, ((0, 0), (0, 13)), constant_values=255)
    return replace(message, encoding=encoding, step=padded.shape[1], data=padded.reshape(-1))


@pytest.mark.parametrize("mount", [(0.3, 0, 0.8, 0, 18, 0), (0, 0.2, 1.2, 5, 10, -8)])
def test_true_classes_land_where_they_lie_at_the_pictures_stamp(mount):
    assert share_right(ground_of(*shot(mount=mount))) > 0.99


@pytest.mark.parametrize("encoding", ["rgb8", "bgr8", "bgra8", "mono8", "yuv422_yuy2", "yuv422", "jpeg", "png"])
def test_every_encoding_with_padded_rows_gives_the_same_ground(encoding):
    picture = decoded(shot()[0], encoded(shot()[0], encoding))
    assert encoding == "mono8" or np.abs(picture.rgb - shot()[0].rgb.astype(int)).mean() < 4
    assert_same_ground(picture, 0.85 if encoding == "mono8" else 0.9)  # In grey, some road is taken for lawn.


@pytest.mark.parametrize(
    ("model", "terms"), [("plumb_bob", [-0.22, 0.04, 0.002, 0, 0]), ("equidistant", [0.02, -0.01, 0, 0])]
)
def test_a_distorted_picture_gives_the_same_ground(model, terms):
    (wide, _), (clean, _) = shot(width=1024, height=640, field_of_view_deg=135), shot()
    pixels = np.indices((160, 256))[::-1].reshape(2, -1).T[:, None].astype(float)
    lens = cv2.fisheye if model == "equidistant" else cv2
    source = lens.undistortPoints(pixels, clean.intrinsics, np.array(terms), P=wide.intrinsics)
    raw = replace(clean, rgb=cv2.remap(wide.rgb, source.reshape(160, 256, 2).astype("f4"), None, cv2.INTER_LINEAR))
    info = replace(writer._camera_info(clean), distortion_model=model, d=np.array(terms))
    picture, untouched = (decoded(raw, writer._image(raw), info, rectified) for rectified in (False, True))
    errors = [np.abs(each.rgb - clean.rgb.astype(int)).mean() for each in (picture, untouched)]
    assert errors[0] < 0.6 * errors[1]
    assert_same_ground(picture)


@pytest.mark.parametrize("roll_deg", [90, 180, -90])
def test_a_camera_on_its_side_or_upside_down_is_turned_upright(roll_deg):
    size = {"width": 256, "height": 256, "field_of_view_deg": 100}
    upright = shot(mount=(0.3, 0, 0.8, 0, 0, 0), **size)[0]
    turned = shot(mount=(0.3, 0, 0.8, roll_deg, 0, 0), **size)[0]
    picture = decoded(turned, writer._image(turned))
    assert np.abs(picture.rgb - upright.rgb.astype(int)).mean() < 5
    assert picture.T_base_camera == pytest.approx(upright.T_base_camera, abs=1e-6)
    assert picture.intrinsics == pytest.approx(upright.intrinsics)


def test_a_body_frame_and_a_calibration_at_another_size_are_understood():
    picture = shot()[0]
    in_body_frame = replace(picture, T_base_camera=picture.T_base_camera @ T_BODY_OPTICAL.T)
    found = decoded(in_body_frame, writer._image(picture), writer._camera_info(shot(width=512, height=320)[0]))
    assert found.T_base_camera == pytest.approx(picture.T_base_camera)
    assert found.intrinsics == pytest.approx(picture.intrinsics)


def test_bad_pictures_and_calibrations_are_named():
    picture = shot()[0]
    image, info = writer._image(picture), writer._camera_info(picture)
    cases = {
        "is '16UC1'": (replace(image, encoding="16UC1"), info),
        "do not hold": (replace(image, data=image.data[:-1]), info),
        "not a whole JPEG": (SimpleNamespace(header=image.header, format="h264", data=b"\0\0\1"), info),
        "not calibrated": (image, replace(info, k=np.zeros(9))),
        "calibration is for 256 x 256": (image, replace(info, height=256)),
    }
    for cause, messages in cases.items():
        with pytest.raises(BadMessage, match=cause):
            decoded(picture, *messages)


def test_an_unknown_mask_is_no_news_of_the_ground():
    picture, mask = shot()
    assert ground_of(picture, np.full_like(mask, UNKNOWN)) is None


def test_classes_are_matched_by_name():
    assert surface_table(["Road", "tree", "Sidewalk"], CameraSettings())[:4].tolist() == [90, 100, 0, -1]
    assert surface_table(["grass", "tree", "pavement"], CameraSettings())[:3].tolist() == [100, -1, 0]
    with pytest.raises(InputError, match=r"camera\.pavement names none"):
        surface_table(["0", "1"], CameraSettings())


def test_what_topic_names_say():
    assert [info_topic_of(name) for name in ("/cam/image_raw/compressed", "image")] == [
        "/cam/camera_info",
        "camera_info",
    ]
    assert [is_rectified(name) for name in ("/cam/image_rect_color/compressed", "/direct/image")] == [True, False]
    assert colour_topics(["/a/image", "/a/image/compressed", "/a/depth/image"]) == ["/a/image"]
