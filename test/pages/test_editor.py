"""`trundle map edit`: in a browser, and its draft alone."""

import asyncio
import json
import signal
import subprocess
import sys
import urllib.error
import urllib.request
from contextlib import contextmanager

import numpy as np
import pytest
from playwright.sync_api import expect
from tornado.httpclient import HTTPClientError, HTTPRequest
from tornado.websocket import websocket_connect

from support import succeeds
from support.browser import click_map, drawn, opened
from trundle.editor.draft import Draft
from trundle.errors import InputError
from trundle.maps.footways import read_network
from trundle.maps.relief import Relief
from trundle.maps.store import MapStore
from trundle.mission.route import RoutePlanner
from trundle.settings import RobotSettings
from trundle.streets.checks import WayChecker

expect.set_options(timeout=60_000)


@contextmanager
def editor(folder):
    command = [sys.executable, "-m", "trundle", "map", "edit", folder, "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout.readline().split()[-1]
        finally:
            process.send_signal(signal.SIGTERM)


def draw(page, tool, *places, finish=True):
    page.get_by_role("button", name=tool, exact=True).click()
    for place in places:
        click_map(page, *place)
    if finish:
        page.get_by_role("button", name="Finish").click()


def test_a_crossing_and_a_zone_are_drawn_and_the_next_route_obeys_them(yard, tmp_path):
    with editor(yard) as url, opened(url) as page:
        expect(page.get_by_text("the way goes through a wall")).to_be_visible()
        draw(page, "Crossing", (30, 12), (30, 0))
        draw(page, "Keep out", (17, -2), (22, -2), (22, 2), (17, 2))
        page.get_by_label("Stop's name").fill("<img src=x onerror=alert(1)>")
        draw(page, "Stop", (4, 0), (8, 0), finish=False)
        draw(page, "Stop", (6, 0))
        expect(page.get_by_text("There is a stop called '<img src=x")).to_be_visible()
        draw(page, "Route", (4, 0), (34, 0), finish=False)
        expect(page.get_by_text("Crossings: 1.")).to_be_visible()
        expect(page.get_by_text("geo:60.170")).to_be_visible()
        assert not read_network(yard).zones
        page.get_by_role("button", name="Save").click()
        expect(page.get_by_text("Wrote the footways")).to_be_visible()
        assert len(drawn(page, "keep_out")[0]) == 1
    succeeds("route", yard, "--from", "<img src=x onerror=alert(1)>", "--to", "café <b>", "-o", tmp_path / "a.geojson")
    missions = [each["properties"] for each in json.loads((tmp_path / "a.geojson").read_text())["features"]]
    assert [each["kind"] for each in missions] == ["footway", "crossing", "footway"]
    assert [each["length_m"] for each in missions] == pytest.approx([38, 12, 4], abs=0.5)


def test_no_other_page_or_user_gets_in(yard):
    with editor(yard) as url:
        root = url.rpartition("/")[0]
        assert root.startswith("http://127.0.0.1:")
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with pytest.raises(urllib.error.HTTPError, match="404"):
            direct.open(root + "/")
        token = direct.open(url).read().decode().partition('"token":"')[2].partition('"')[0]

        async def connect(origin):
            request = HTTPRequest(url.replace("http", "ws") + "/ws", headers={"Origin": origin})
            (await websocket_connect(request, subprotocols=["bokeh", token])).close()

        with pytest.raises(HTTPClientError, match="403"):
            asyncio.run(connect("http://127.0.0.1:1"))
        asyncio.run(connect(root))


def length_m(draft, start, goal):
    missions = RoutePlanner(draft.network).plan(np.array(start, float), np.array(goal, float), 1.0)
    return sum(np.hypot(*np.diff(each.points, axis=0).T).sum() for each in missions)


def test_ways_are_joined_moved_split_and_deleted_and_all_of_it_is_undone(yard):
    draft = Draft(MapStore(yard))
    draft.add_way(np.array([(25.0, -3), (25, 15)]), "footway", 2.0)
    assert length_m(draft, (30, 0), (28, 12)) == pytest.approx(20)
    draft.move(draft.corner_at(np.array([25.1, 0.1]), 0.5), np.array([28.0, 0.0]))
    assert length_m(draft, (30, 0), (25, 12)) == pytest.approx(2 + np.hypot(3, 12))
    draft.split(np.array([26.5, 6.0]), 0.5)
    draft.delete(draft.thing_at(np.array([27.0, 4.0]), 0.5))
    assert length_m(draft, (30, 0), (25, 12)) == pytest.approx(47)
    for _ in range(9):
        draft.undo()
    assert draft.is_saved


def test_gaps_and_uncrossed_roads_are_pointed_out_and_the_second_is_not_saved(yard):
    draft = Draft(store := MapStore(yard))
    draft.add_way(np.array([(30.0, 11.0), (30, 5)]), "footway", 2.0)
    draft.add_road(np.array([(6.0, -5), (6, 3)]), 4.0)
    troubles = WayChecker(Relief(store), RobotSettings()).troubles(draft.network)
    assert {(each.kind, each.xy) for each in troubles} >= {("no crossing", (6, 0)), ("gap", (30, 11))}
    with pytest.raises(InputError, match="no crossing"):
        draft.save()


def test_what_was_saved_elsewhere_meanwhile_is_not_overwritten(yard):
    drafts = [Draft(MapStore(yard)) for _ in range(2)]
    for name, draft in zip("ab", drafts, strict=True):
        draft.add_stop(name, np.zeros(2), None)
    drafts[0].save()
    with pytest.raises(InputError, match="changed elsewhere"):
        drafts[1].save()
    assert read_network(yard).stops[-1].name == "a"
