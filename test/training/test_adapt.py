"""Labels from a survey, and a model tuned on them, in a town whose paving `district` has never seen."""

from contextlib import closing
from dataclasses import replace
from itertools import islice
from types import SimpleNamespace

import numpy as np
import pytest

from benchmarks.adapting import drive, pavement_iou
from support import succeeds, trundle
from support.worlds import TOWN
from trundle.bags.reader import Bag
from trundle.bags.writer import BagWriter
from trundle.files.progress import quiet
from trundle.geometry.poses import T_BODY_OPTICAL, from_xyz_rpy, transform_points
from trundle.geometry.trajectory import Trajectory
from trundle.inference.model import load_model
from trundle.perception.segmentation import Segmenter
from trundle.sensors.measurements import Picture, Scan
from trundle.settings import Settings
from trundle.sim.appearance import GRASS, PAVEMENT, ROAD
from trundle.training.self_labels import Label, Labeller
from trundle.training.survey_set import trusted_poses


@pytest.fixture(scope="module")
def survey():
    return list(islice(drive(TOWN, 0), 3 * 110))


def bag_of(measurements, path):
    with BagWriter(path) as writer:
        for measurement, _ in measurements:
            writer.write(measurement, measurement.stamp_ns)
    return path


def test_the_labels_are_true_and_cover_most_of_the_sidewalk(town, survey):
    poses, counts = town.store.trajectory(), np.zeros((256, 256), int)
    labeller = Labeller(town.store, poses, Settings().robot)
    for (scan, _), (picture, classes) in list(zip(survey[1::3], survey[2::3], strict=True))[::4]:
        points = transform_points(poses.at(scan.stamp_ns) @ scan.T_base_lidar, scan.points_lidar)
        np.add.at(counts, (labeller.label(picture, poses.at(picture.stamp_ns), points), classes), 1)
    for label, kind in ((Label.PAVEMENT, PAVEMENT), (Label.ROAD, ROAD), (Label.GRASS, GRASS)):
        assert counts[label, kind] > 0.9 * counts[label].sum(), label
    assert counts[Label.OTHER, [PAVEMENT, ROAD, GRASS]].sum() < 0.1 * counts[Label.OTHER].sum()
    assert counts[Label.PAVEMENT, PAVEMENT] > 0.6 * counts[:, PAVEMENT].sum()


@pytest.mark.parametrize(("fall_m", "is_road"), [(lambda y: 0.05 * y, False), (lambda y: 0.12 * (y > 1.5), True)])
def test_ground_is_road_below_a_kerb_and_not_down_a_camber(tmp_path, fall_m, is_road):
    x, y = np.mgrid[-9:9:0.1, -9:9:0.1].reshape(2, -1)
    store = SimpleNamespace(folder=tmp_path, keys_near=lambda *_: [], points=print)
    labeller = Labeller(store, Trajectory((k, from_xyz_rpy(x=k)) for k in range(9)), Settings().robot)
    lens, mount = np.array([[50.0, 0, 80], [0, 50, 60], [0, 0, 1]]), from_xyz_rpy(z=1.0, pitch=0.3) @ T_BODY_OPTICAL
    picture = Picture(0, np.full((120, 160, 3), 90, np.uint8), lens, mount)
    labels = labeller.label(picture, np.eye(4), np.column_stack([x, y, -fall_m(np.abs(y))]))
    assert ((labels == Label.ROAD).sum() > 100) == is_road


def test_adapting_learns_the_paving(town, survey, tmp_path):
    options = ["--map", town.store.folder, "--model", "district", "--epochs", 8, "-o", tmp_path / "a.onnx"]
    assert "left out" in succeeds("model", "adapt", bag_of(survey, tmp_path / "bag"), *options)
    another_day = [each for each in islice(drive(TOWN, 3), 3 * 60) if each[1] is not None][::3]
    assert pavement_iou("district", another_day) < 70 < 80 < pavement_iou(tmp_path / "a.onnx", another_day)
    assert (tmp_path / "a.labels/sheet.png").exists()
    with closing(Segmenter(model := load_model(tmp_path / "a.onnx"), "cpu")) as segmenter:
        assert (model.is_quantized, segmenter.classes[PAVEMENT]) == (True, "pavement")


def test_a_drive_that_is_not_the_survey_is_localized(town, survey, tmp_path):
    later = [(replace(each, stamp_ns=each.stamp_ns + 10**15), None) for each, _ in survey[:45]]
    poses = trusted_poses(Bag(bag_of(later, tmp_path / "bag"), Settings().sensors, True), town.store, Settings(), quiet)
    true = [town.store.trajectory().at(stamp_ns - 10**15)[:3, 3] for stamp_ns in poses.stamps_ns]
    assert poses.positions() == pytest.approx(np.array(true), abs=0.3)


@pytest.mark.parametrize(("kinds", "cause"), [(Scan, "no pictures"), (Scan | Picture, "Only 5 pictures")])
def test_a_drive_that_cannot_teach_is_refused(town, survey, tmp_path, kinds, cause):
    bag = bag_of([each for each in survey[:15] if isinstance(each[0], kinds)], tmp_path / "bag")
    result = trundle("model", "adapt", bag, "--map", town.store.folder, "-o", tmp_path / "a.onnx")
    assert (result.returncode, cause in result.stderr) == (2, True)
    assert [path.name for path in tmp_path.iterdir()] == ["bag"]
