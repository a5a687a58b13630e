"""Rehearsals on a user's map, and their reports."""

import json
import re
import xml.etree.ElementTree as ET

import numpy as np
import pytest
from playwright.sync_api import expect
from rosbags.highlevel import AnyReader

from support import succeeds, trundle
from support.browser import click_map, drawn, opened
from support.yard import WALL_X, ground_m
from trundle.files.tum import read_tum
from trundle.maps.relief import Relief
from trundle.maps.store import MapStore
from trundle.report.drawing import render

SCENARIO = """
map: {}
start: [4, 0, 0]
hint: [4, 0, 0]
via: [[10, 0]]
goal: [18, 0]
people: 0
obstacles: [{{at: [14, 0.8], size_m: [0.5, 0.5, 0.8]}}]
walkers: [{{path: [[8, 3], [24, 3]], speed_mps: 0.8}}]
"""


@pytest.fixture(scope="module")
def run(yard_made, tmp_path_factory):
    folder = tmp_path_factory.mktemp("rehearsal")
    (folder / "a.yaml").write_text(SCENARIO.format(yard_made[0]))
    succeeds("sim", folder / "a.yaml", "--mcap", "-o", folder / "run")
    return folder / "run"


def test_the_ground_is_filled_in_and_walls_do_not_lift_it(yard_made):
    relief = Relief(MapStore(yard_made[0]))
    for place in np.array([(0, 0), (31.9, 1), (32.1, 1), (WALL_X + 0.3, 12)]):
        assert relief.ground_m(place) == pytest.approx(ground_m(place[0]), abs=0.04)


def test_the_robot_climbs_the_maps_own_slope(run):
    truth, summary = read_tum(run / "ground_truth.tum").positions(), json.loads((run / "summary.json").read_text())
    assert truth[:, 2] == pytest.approx(ground_m(truth[:, 0]), abs=0.05)
    assert (summary["delivered"], summary["collisions"], summary["road_s"], summary["wrong_poses"]) == (1, 0, 0, 0)


def test_a_stop_is_clicked_and_its_reason_read(run):
    with opened((run / "report.html").as_uri()) as page:
        page.wait_for_selector("body.ready")
        expect(page.locator(".verdict.good")).to_have_text("Delivered")
        page.locator("tr.marked", has_text="paused").click()
        expect(page.locator("#reason")).to_have_text("paused")
        assert np.mean(drawn(page, "robot"), axis=1) == pytest.approx([10, 0], abs=0.6)
        assert np.hypot(*(np.transpose(drawn(page, "obstacles")) - (13.75, 0.8)).T).min() < 0.3
        for layer in ("tracks", "forecasts"):
            assert np.nanmedian(np.array(drawn(page, layer)[1], float)) == pytest.approx(3, abs=0.7)
        paused_s = float(page.locator("#clock").inner_text().split()[0])
        click_map(page, 6, 0)
        assert 0 < float(page.locator("#clock").inner_text().split()[0]) < paused_s
        assert len(drawn(page, "path")[0]) > 1


def test_a_delivery_with_a_contact_is_not_green(run):
    summary = json.loads((run / "summary.json").read_text()) | {"collisions": 1}
    page = render("campaign.html", title="", summary=summary, runs={}, budget_ms=100)
    assert re.search(r'class="verdict">\s*1 contact; delivered', page)


def test_the_view_holds_standard_messages_for_every_scan(run):
    with AnyReader([run / "view"]) as reader:
        last = {each.topic: reader.deserialize(raw, each.msgtype) for each, _, raw in reader.messages()}
        assert not [each.msgtype for each in reader.connections if "trundle" in each.msgtype]
        assert reader.topics["/trundle/tracks"].msgcount == json.loads((run / "summary.json").read_text())["scans"]
    assert [edge.child_frame_id for edge in last["/tf"].transforms] == ["base_link", "odom"]
    assert last["/trundle/obstacles"].width > 50


def test_every_way_is_rehearsed_and_the_one_through_a_wall_is_reported(yard_made, tmp_path):
    assert re.search(rf"At ({WALL_X}|{WALL_X - 1})\.\d,12.0: the way goes through a wall", yard_made[1])
    result = trundle("sim", "--map", yard_made[0], "--random", 1, "-o", tmp_path / "run")
    summary = json.loads((tmp_path / "run/summary.json").read_text())
    assert (result.returncode, summary["deliveries"], summary["delivered"]) == (1, 2, 1)
    assert summary["at_fault_collisions"] == 0
    assert {each["kind"] for each in summary["troubles"] if 10 < each["xy"][0] < 21 and each["xy"][1] > 5} >= {
        "wall",
        "stuck",
    }
    assert (tmp_path / "run/rehearsal.png").exists()


def test_gazebo_gets_the_same_world(yard_made, tmp_path):
    succeeds("world", "--map", yard_made[0], "--start", "Café <b>", "--goal=5,0", "-o", tmp_path / "world")
    pose = ET.parse(tmp_path / "world/world.sdf").find(".//model[@name='robot']/pose").text.split()
    assert [float(pose[k]) for k in (0, 2, 5)] == pytest.approx([34, ground_m(34), np.pi], abs=0.06)
    assert (tmp_path / "world/scanned.stl").stat().st_size > 10**5


@pytest.mark.parametrize(
    ("options", "status", "cause"),
    [
        (["--start=4,0"], 2, "--start and --goal"),
        (["--start=4,0", "--goal", "Cafe <b>"], 2, "Did you mean 'Café <b>'"),
        ([f"--start={WALL_X},12", "--goal=4,0"], 2, "not on clear sidewalk"),
        (["--start=4,0", "--goal=4,-30"], 1, "from any usable footway"),
    ],
)
def test_what_cannot_be_rehearsed_is_named(yard_made, tmp_path, options, status, cause):
    result = trundle("sim", "--map", yard_made[0], *options, "-o", tmp_path / "run")
    assert (result.returncode, cause in result.stderr) == (status, True), result.stderr
