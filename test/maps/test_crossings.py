"""What a map keeps of its crossings, and the command that lists and sets them."""

import json
import shutil

import numpy as np
import pytest

from support import succeeds, trundle
from trundle.geometry.plane import Polyline
from trundle.maps.footways import Footway, Network, read_network
from trundle.maps.kerbs import kerbs_met, surveyed_kerbs
from trundle.streets.crossing_list import sites_of


@pytest.fixture
def folder(town, tmp_path):
    return shutil.copytree(town.store.folder, tmp_path / "map")


def drawing(folder, *lines):
    features = [
        {"type": "Feature", "properties": properties, "geometry": {"type": "LineString", "coordinates": points}}
        for points, properties in lines
    ]
    path = folder.parent / "drawn.geojson"
    path.write_text(json.dumps({"type": "FeatureCollection", "frame": "map", "features": features}))
    return path


@pytest.mark.parametrize("skew_m", [0.0, 1.0])
def test_kerbs_are_found_in_the_lidar_map_though_the_crossing_is_drawn_long_and_askew(town, skew_m):
    (x0, y), (x1, _) = next(way.points for way in read_network(town.store.folder).ways if way.kind == "crossing")
    line = Polyline(np.array([[x0 - 1.5, y - skew_m], [x1 + 0.5, y + skew_m]]))
    near, far = kerbs_met(line, surveyed_kerbs(town.store, line))
    assert (line.at(near.station_m)[0], line.at(far.station_m)[0]) == pytest.approx((x0 + 1, x1 - 1), abs=0.2)
    assert abs(near.direction[0]) < 0.03


def test_a_drawn_way_over_a_road_or_rails_is_a_crossing_and_reads_back_the_same(folder):
    path = drawing(
        folder,
        ([[2, 2], [40, 2]], {"kind": "footway", "needs": "gap"}),
        ([[12, -30], [12, 30]], {"kind": "road", "lanes": 3, "oneway": "yes"}),
        ([[30, -30], [30, 30]], {"kind": "rails"}),
    )
    for source in (path, folder.parent / "again.geojson"):
        succeeds("map", "footways", source, "--map", folder)
        shutil.copy(folder / "footways.geojson", folder.parent / "again.geojson")
        found = {(site.rails, site.lanes, bool(site.flow), site.needs) for site in sites_of(read_network(folder))}
        assert found == {(False, 3, True, "gap"), (True, 1, False, "gap")}
    listed = succeeds("map", "crossings", folder).splitlines()
    assert sorted(("rails" in line, line.split()[2]) for line in listed) == [(False, "gap"), (True, "operator")]


def test_each_crossing_can_be_set_and_a_wrong_number_changes_nothing(folder):
    def needs(*arguments):
        return [line.split()[2] for line in succeeds("map", "crossings", folder, *arguments).splitlines()]

    assert needs() == ["operator", "operator"]
    assert needs("2", "--needs", "signal") == ["operator", "signal"]
    for arguments, message in ((("1", "3", "--needs", "gap"), "no crossing 3"), (("--needs", "gap"), "--all")):
        refused = trundle("map", "crossings", folder, *arguments)
        assert (refused.returncode, message in refused.stderr) == (2, True)
    assert needs() == ["operator", "signal"]
    assert needs("--all", "--needs", "gap") == ["gap", "gap"]


def test_two_crossings_that_meet_at_a_corner_are_two_and_two_ways_over_one_road_are_one():
    lines = ([(0, 0), (5, 0)], [(5, 0), (10, 0)], [(10, 0), (10, 10)])
    ways = [Footway(np.array(line, float), "crossing", 3.0) for line in lines]
    ways.append(Footway(np.array([(10.0, -9.0), (10.0, 0.0), (19.0, 0.0)]), "sidewalk", 3.0))
    assert [site.line.length_m for site in sites_of(Network(ways))] == [10, 10]
