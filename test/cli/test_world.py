from xml.etree import ElementTree

import numpy as np
import pytest
import trimesh
from ruamel.yaml import YAML

from support import ROOT, trundle
from support.worlds import TOWN
from trundle.settings import load_settings
from trundle.sim.district import KERB_M

HAZARDS = """
obstacles: [{at: [10, 2.4], size_m: [0.02, 1.5, 1.5], glass: true}]
holes: [{at: [12, 2.4], size_m: [0.6, 0.6], depth_m: 0.5}]
puddles: [{at: [18, 2.4], size_m: [1, 1]}]
near_field: {lidars: [{mount: [-0.3, 0, 0.7, 0, 0, 180]}], laser_scans: [{mount: [0.4, 0, 0.2, 0, 0, 0]}]}
"""


def exported(folder, extra):
    basics = f"district: {TOWN.model_dump_json()}\nstart: [6, 2.4, 0]\ngoal: [9, 2.4]\npeople: 0\n"
    (folder / "scenario.yaml").write_text(basics + extra)
    result = trundle("world", folder / "scenario.yaml", "-o", folder / "world")
    assert result.returncode == 0, result.stderr
    sensors = ElementTree.parse(folder / "world/world.sdf").findall(".//sensor")
    near_field = [each for each in sensors if (each.findtext("topic") or "").startswith("near_field")]
    return near_field, load_settings(folder / "world/config.yaml").sensors, result.stderr


def test_gazebo_gets_the_near_field_sensors_and_the_holes_and_names_what_it_lacks(town, tmp_path):
    sensors, settings, said = exported(tmp_path, HAZARDS)
    assert len({each.findtext("gz_frame_id") for each in sensors}) == len(sensors) == 1 + 1 + 3 + 4
    bridged = [*settings.more_lidar_topics, *settings.depth_topics, *settings.laser_scan_topics]
    assert {each.findtext("topic") for each in sensors} == {*bridged, *settings.range_topics}
    listed = YAML(typ="safe").load(ROOT / "config/ros_gz_bridge.yaml")
    assert set(bridged) <= {each["ros_topic_name"] for each in listed}
    corners = trimesh.load(tmp_path / "world/paving.stl").vertices
    in_hole = corners[(np.abs(corners[:, :2] - (12, 2.4)) < 0.31).all(axis=1)]
    assert np.abs(in_hole[:, 2] - (KERB_M - 0.5)).min() == pytest.approx(0, abs=1e-5)
    assert "without the scenario's puddles." in said


def test_a_robot_with_its_lidar_alone_expects_no_other_sensor(town, tmp_path):
    sensors, settings, said = exported(tmp_path, "near_field: null")
    assert (sensors, settings.depth_topics, settings.range_topics, settings.bumper_topic) == ([], (), (), None)
    assert "warning" not in said
