"""The main job on real recordings, through the command line."""

import csv
import json

import numpy as np
import pytest

from support import succeeds
from trundle.files.tum import read_tum
from trundle.geometry.plane import fit_rigid, to_world


@pytest.fixture(scope="module")
def campus(data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("campus") / "map"
    succeeds("map", "build", data / "campus/survey", "--poses", data / "campus/survey.tum", "-o", folder)
    return folder


def paired_xy(file, reference_file, reach_s=1e-5):
    ours, reference = read_tum(file), read_tum(reference_file)
    pairs = [
        (pose[:2, 3], other[:2, 3])
        for stamp, pose in zip(ours.stamps_ns, ours.poses, strict=True)
        if (other := reference.at(stamp, reach_s)) is not None
    ]
    return map(np.array, zip(*pairs, strict=True))


def test_the_campus_patrol_is_localized(data, campus, tmp_path):
    succeeds(
        "replay", data / "campus/patrol", "--map", campus, "--initial-pose=-0.3,-0.2,-0.7,107", "-o", tmp_path / "run"
    )
    errors_m = np.hypot(*np.subtract(*paired_xy(tmp_path / "run/trajectory.tum", data / "campus/patrol.tum")).T)
    rows = list(csv.DictReader((tmp_path / "run/localization.csv").read_text().splitlines()))
    bounds_m = np.array([float(row["error_bound_m"]) for row in rows])
    assert len(errors_m) == len(rows) == 570
    assert np.sqrt(np.mean(errors_m**2)) < 0.03
    assert np.mean([row["state"] == "tracking" for row in rows]) >= 0.99
    assert np.mean(errors_m < bounds_m) >= 0.99
    assert np.median(bounds_m) < 0.15


def test_the_campus_origin_is_where_its_publishers_say(campus):
    origin = json.loads((campus / "manifest.json").read_text())["geodetic_origin"]
    assert (origin["latitude_deg"], origin["longitude_deg"]) == pytest.approx((42.29390479, -83.70836751), abs=1.5e-5)
    assert origin["heading_deg"] == pytest.approx(1.8, abs=0.2)


@pytest.mark.parametrize("options", [(), ("--no-gnss",)])
def test_cold_starts_on_the_campus(data, campus, tmp_path, options):
    succeeds("relocalize", data / "campus/patrol", "--map", campus, "--every", 29, *options, "-o", tmp_path / "out.tum")
    errors_m = np.hypot(*np.subtract(*paired_xy(tmp_path / "out.tum", data / "campus/patrol.tum")).T)
    assert len(errors_m) >= 18
    assert errors_m.max() < 0.3


def test_another_places_scans_are_all_refused(data, campus, tmp_path):
    assert "0 accepted" in succeeds(
        "relocalize", data / "road/drive", "--map", campus, "--every", 17, "-o", tmp_path / "out.tum"
    )
    assert (tmp_path / "out.tum").read_text() == ""


def test_the_campus_is_mapped_with_no_poses(data, tmp_path):
    succeeds("map", "build", data / "campus/survey", "-o", tmp_path / "map")
    ours, truth = paired_xy(tmp_path / "map/trajectory.tum", data / "campus/ground_truth.tum", 0.6)
    assert len(ours) > 560
    assert np.sqrt(((to_world(fit_rigid(ours, truth), ours) - truth) ** 2).sum(axis=1).mean()) < 1.0


def test_the_roads_pictures_are_segmented_and_shown_in_the_report(data, tmp_path):
    succeeds("map", "build", data / "road/drive", "--poses", data / "road/drive.tum", "-o", tmp_path / "map")
    succeeds("replay", data / "road/drive", "--map", tmp_path / "map", "--model", "street", "-o", tmp_path / "run")
    assert json.loads((tmp_path / "run/summary.json").read_text())["masks"] > 40
    assert (tmp_path / "run/report.html").read_text().count("data:image/jpeg") == 9
