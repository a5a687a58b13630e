"""Out to a GIS and back, and places as people give them."""

import numpy as np
import pytest
from PIL import Image

from support import succeeds
from support.yard import WALL_X, drawing, written
from trundle.errors import InputError
from trundle.maps.footways import read_network
from trundle.maps.stops import place_in
from trundle.maps.store import MapStore


def test_a_zone_is_added_alone_and_everything_comes_back_from_longitude_and_latitude(yard, tmp_path):
    before = read_network(yard)
    zone = drawing("Polygon", [[(1, 1), (4, 1), (4, 4), (1, 1)]], kind="slow", speed_mps=0.4)
    succeeds("map", "footways", written(tmp_path / "zone.geojson", [zone]), "--add", "--map", yard)
    succeeds("map", "export", yard, "-o", tmp_path / "all.geojson")
    (yard / "footways.geojson").unlink()
    succeeds("map", "footways", tmp_path / "all.geojson", "--map", yard)
    after = read_network(yard)
    assert [(way.points.tolist(), way.width_m) for way in after.ways] == [
        (w.points.tolist(), w.width_m) for w in before.ways
    ]
    assert [(zone.speed_mps, zone.area.area) for zone in after.zones] == [(0.4, pytest.approx(4.5, abs=1e-3))]
    assert after.stops == before.stops


def test_new_ways_keep_the_stops(yard, tmp_path):
    way = drawing("LineString", [(0, 0), (9, 0)], kind="footway")
    succeeds("map", "footways", written(tmp_path / "way.geojson", [way]), "--map", yard)
    assert [stop.name for stop in read_network(yard).stops] == ["Café <b>"]


def test_the_picture_has_the_wall_where_it_is_on_earth(yard, tmp_path):
    succeeds("map", "export", yard, "-o", tmp_path / "map.tif")
    with Image.open(tmp_path / "map.tif") as picture:
        (across, down, _), (*_, west, north, _), grey = picture.tag_v2[33550], picture.tag_v2[33922], np.array(picture)
    latitude, longitude = MapStore(yard).geodetic_origin.to_geodetic(np.array([WALL_X, 12.0]))
    row, column = int((north - latitude) / down), int((longitude - west) / across)
    assert abs(grey[row, column - 8 : column + 9].argmin() - 8) <= 1


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ("3,-4", (3, -4, None)),
        ("(3, \u22124, 90)", (3, -4, 90)),
        ("3m, -4m", (3, -4, None)),
        ("60.17N, 24.94E", (0, 0, None)),
        ("60.17° N 24.94° E,45", (0, 0, 45)),
        ("geo:60.17,24.94", (0, 0, None)),
        (" CAFÉ <b>", (34, 0, 180)),
        ("Café <b>,10", (34, 0, 10)),
    ],
)
def test_a_place_in_each_form(yard_made, text, meant):
    stop = place_in(MapStore(yard_made[0]), text, "--goal")
    assert (stop.x, stop.y, stop.yaw_deg) == pytest.approx(meant, abs=1e-3)


@pytest.mark.parametrize(("text", "cause"), [("3", "2 numbers"), ("geo:91,0", "beyond 90"), ("depot", "no stop")])
def test_a_place_that_is_none_is_named(yard_made, text, cause):
    with pytest.raises(InputError, match=cause):
        place_in(MapStore(yard_made[0]), text, "--goal")
