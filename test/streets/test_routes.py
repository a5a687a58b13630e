import json
import shutil

import numpy as np
import pytest
import shapely

from support import succeeds, trundle
from support.streets import ORIGIN, drawn, network, osm_file, route
from trundle.errors import InputError, NoRoute
from trundle.geometry.plane import Polyline
from trundle.maps.footways import Footway, Network, Zone, read_network
from trundle.maps.places import Places
from trundle.mission.route import RoutePlanner
from trundle.streets.sources import read_streets
from trundle.streets.tags import metres

ENDS = [([(0, 0), (60, 0)], "highway=footway"), ([(160, 0), (220, 0)], "highway=footway")]
DIRECT, DETOUR = [(60, 0), (110, 0), (160, 0)], ([(60, 0), (60, 30), (160, 30), (160, 0)], "highway=footway")


@pytest.mark.parametrize(
    ("tags", "node", "why"),
    [
        ("highway=steps", "", "steps"),
        ("highway=footway access=private", "", "public access"),
        ("highway=footway foot=no", "", "public access"),
        ("highway=footway width=0,6", "", "too narrow"),
        ("highway=footway incline=-20%", "", "too steep"),
        ("highway=path incline=12°", "", "too steep"),
        ("highway=path surface=sand", "", "too rough"),
        ("highway=footway wheelchair=no", "", "wheelchairs"),
        ("highway=footway footway=crossing", "barrier=kerb kerb=raised", "raised kerb"),
        ("highway=footway", "kerb=lowered kerb:height=12cm", "raised kerb"),
        ("highway=footway", "barrier=gate locked=yes", "gate"),
        ("highway=footway", "kerb:left=raised", "raised kerb"),
        ("highway=footway", "curb=Rolled", "raised kerb"),
        ("highway=footway", "kerb=lowered;raised", "raised kerb"),
        ("highway=footway", "barrier=kerb", "raised kerb"),
        ("highway=footway", "sloped_curb=no", "raised kerb"),
        ("highway=footway", "barrier=gate width=0.5", "too narrow"),
        ("highway=footway", "barrier=bollard maxwidth:physical=50cm", "too narrow"),
        ("highway=footway", "barrier=hampshire_gate", "hampshire_gate"),
        ("highway=pedestrian embedded_rails=tram", "", "rails along"),
        ("highway=footway", "ford=yes", "a ford"),
        ("highway=footway ford=stepping_stones", "", "a ford"),
        ("highway=footway", "door=hinged", "a door"),
        ("highway=footway", "entrance=main", "a door"),
        ("highway=residential", "", "separate parts"),
        ("highway=cycleway", "", "separate parts"),
    ],
)
def test_what_cannot_be_used_is_gone_round_or_named(tmp_path, tags, node, why):
    ways, nodes = [*ENDS, (DIRECT, tags)], {(110, 0): node}
    missions = route(osm_file(tmp_path, [*ways, DETOUR], nodes), (0, 0), (220, 0))
    assert {way for mission in missions for way in mission.osm_ways} == {1, 4, 2}
    with pytest.raises(NoRoute, match=why):
        route(osm_file(tmp_path, ways, nodes), (0, 0), (220, 0))


@pytest.mark.parametrize(
    ("tags", "node", "taken"),
    [
        ("highway=footway", "barrier=bollard", 3),
        ("highway=footway", "barrier=kerb kerb=raised kerb:height=0.02", 3),
        ("highway=footway", "entrance=yes door=no", 3),
        ("highway=footway access=no foot=yes", "kerb=flush", 3),
        ("highway=cycleway foot=designated", "", 3),
        ("highway=footway surface=cobblestone", "", 4),
    ],
)
@pytest.mark.parametrize("sign", [1, -1], ids=["uploaded", "from an editor"])
def test_costs_decide_between_usable_ways(tmp_path, tags, node, taken, sign):
    assert route(osm_file(tmp_path, [*ENDS, (DIRECT, tags), DETOUR], {(110, 0): node}, sign), (0, 0), (220, 0))[
        0
    ].osm_ways == (1, taken, 2)


@pytest.mark.parametrize(
    ("text", "value"), [("1.5", 1.5), ("1,5 m", 1.5), ("80cm", 0.8), ("4'6\"", 1.3716), ("narrow", None)]
)
def test_lengths_as_mappers_write_them(text, value):
    assert metres(text) == pytest.approx(value)


def test_a_crossing_is_one_whole_mission_tagged_or_not(tmp_path):
    road = ([(110, -80), (110, 0), (110, 80)], "highway=residential")
    halves = [([(60, 0), (104, 0)], "highway=footway"), ([(116, 0), (160, 0)], "highway=footway")]
    halves += [([(x, 0), (110, 0)], "highway=footway footway=crossing") for x in (104, 116)]
    before, crossing, after = route(osm_file(tmp_path, [*ENDS, road, *halves]), (5, 20), (200, 0))
    assert (crossing.kind, crossing.osm_ways) == ("crossing", (6, 7))
    assert np.vstack([before.points[[0, -1]], crossing.points, after.points[0]])[:, 0] == pytest.approx(
        [5, 104, 104, 116, 116], abs=0.02
    )
    _, crossing, _ = route(osm_file(tmp_path, [*ENDS, road, (DIRECT, "highway=footway")]), (0, 0), (220, 0))
    assert crossing.points[:, 0] == pytest.approx([105.3, 114.7], abs=0.02)


def test_sidewalks_tagged_on_roads_are_beside_them_and_side_streets_are_crossed(tmp_path):
    main, side = (
        ([(0, 0), (100, 0), (200, 0)], "highway=residential sidewalk=left"),
        ([(100, 0), (100, 100)], "highway=residential sidewalk=both"),
    )
    missions = route(osm_file(tmp_path, [main, side, ([(200, 0), (200, 150)], "highway=footway")]), (0, -3), (200, 150))
    assert [mission.kind for mission in missions] == ["sidewalk", "crossing", "sidewalk"]
    assert missions[1].points == pytest.approx(np.array([[95.3, 4.7], [104.7, 4.7]]), abs=0.03)
    assert min(mission.points[:, 1].min() for mission in missions) > 4.6


def test_an_end_over_50_m_from_a_way_is_no_route_and_exits_1(tmp_path):
    file = osm_file(tmp_path, ENDS)
    assert Polyline(route(file, (10, 49), (30, -1))[0].points).length_m == pytest.approx(20, abs=0.02)
    start, goal = (",".join(map(str, ORIGIN.to_geodetic(np.array(xy)))) for xy in ((10.0, 51.0), (30.0, 0.0)))
    result = trundle("route", file, "--from", start, "--to", goal, "-o", tmp_path / "route.geojson")
    assert (result.returncode, "The start is over 50 m" in result.stderr) == (1, True)
    assert not (tmp_path / "route.geojson").exists()


SQUARE = [
    Footway(np.array(corners, float), "sidewalk", 3.0)
    for corners in ([(0, 0), (100, 0)], [(0, 0), (0, 30), (100, 30), (100, 0)])
]


def goes_round(planner, now_s=0.0):
    return planner.plan(np.zeros(2), np.array([100.0, 0]), 4.0, now_s)[0].points[:, 1].max() > 29


def test_zones_weak_places_and_blockages_change_the_route():
    planner = RoutePlanner(Network(SQUARE))
    assert not goes_round(planner)
    planner.block(np.array([50, 0.4]), until_s=600)
    assert (goes_round(planner, 599), goes_round(planner, 601)) == (True, False)
    assert goes_round(RoutePlanner(Network(SQUARE, [Zone("keep_out", shapely.box(40, -1, 41, 1))])))
    assert goes_round(RoutePlanner(Network(SQUARE, [Zone("slow", shapely.box(10, -5, 90, 5))])))
    spots = np.vstack([Polyline(way.points).resampled(2.0) for way in SQUARE])
    for support, expected in ((1.0, True), (30.0, False)):
        supports = np.where((spots[:, 1] == 0) & (np.abs(spots[:, 0] - 50) < 30), support, 30.0)
        assert (
            goes_round(
                RoutePlanner(
                    Network(SQUARE),
                    Places(np.column_stack([spots, 0 * supports]), supports, 0 * supports, 0 * supports),
                )
            )
            == expected
        )


def test_drawn_lines_that_cross_or_nearly_touch_are_joined(tmp_path):
    lines = [
        ([(0, 0), (100, 0)], None),
        ([(70, -20), (70, 80)], {"Kind": "Sidewalk ", "width_m": "2"}),
        ([(70.4, 70), (170, 70)], {}),
    ]
    (mission,) = route(
        drawn(tmp_path, [(shapely.LineString(c), p) for c, p in lines], prefix="\ufeff"), (0, 0), (170, 70)
    )
    assert Polyline(mission.points).length_m == pytest.approx(240, abs=0.5)


@pytest.mark.parametrize(
    ("shape", "properties", "message"),
    [
        (shapely.LineString([(0, 0), (9, 0)]), {"kind": "crosing"}, "feature 1: .*did you mean 'crossing'"),
        (shapely.LineString([(0, 0), (9, 0)]), {"width_m": "2,5"}, "'width_m' is '2,5'"),
        (shapely.box(0, 0, 9, 9), {}, "keep_out, slow, sidewalk"),
        (shapely.LineString([(0, 0), (9, 0)]), {"type": "primary"}, "'type' is 'primary', which does not say"),
        (shapely.LineString([(0, 0), (9, 0)]), {"kind": "keep_out"}, "not an open line"),
        (shapely.Point(0, 0), {"kind": "keep_out"}, "needs a 'radius'"),
        (shapely.Point(0, 0), {"type": "no-go", "radius": 5}, "'kind' is ''"),
        (shapely.Polygon(), {"kind": "keep_out"}, "no geometry"),
    ],
)
def test_a_bad_drawing_names_the_feature(tmp_path, shape, properties, message):
    with pytest.raises(InputError, match=message):
        network(drawn(tmp_path, [(shape, properties)]))


@pytest.fixture
def mapped(town, tmp_path):
    return shutil.copytree(town.store.folder, tmp_path / "map")


def test_a_street_map_2_m_off_is_moved_onto_the_survey(town, mapped, tmp_path):
    true = read_network(mapped).ways
    features = [(shapely.LineString(way.points + np.array([1.4, -1.4])), {"kind": way.kind}) for way in true]
    file = drawn(tmp_path, [*features, (shapely.box(10, 0, 12, 4), {"kind": "keep-out"})], town.store.geodetic_origin)
    assert "moved by 2.0 m" in succeeds("map", "footways", file, "--map", mapped)
    stored, lines = read_network(mapped), shapely.MultiLineString([way.points for way in true])
    assert max(lines.distance(shapely.Point(xy)) for way in stored.ways for xy in way.points) < 0.15
    assert [zone.kind for zone in stored.zones] == ["keep_out"]


def test_footways_are_taught_from_the_survey_but_only_with_its_roads(town, mapped, tmp_path):
    crossing = next(way.points for way in read_network(mapped).ways if way.kind == "crossing")
    refused = trundle("map", "footways", "--teach", "--map", mapped)
    assert (refused.returncode, "--no-roads" in refused.stderr) == (2, True)
    road = drawn(
        tmp_path,
        [(shapely.box(crossing[0, 0] + 1, -9, crossing[1, 0] - 1, 60), {"kind": "road"})],
        town.store.geodetic_origin,
    )
    succeeds("map", "footways", road, "--teach", "--map", mapped)
    start, goal = (
        ",".join(map(str, town.store.geodetic_origin.to_geodetic(np.array(xy)))) for xy in ((6.0, 2.4), (80.0, 2.4))
    )
    succeeds("route", mapped, "--from", start, "--to", goal, "-o", tmp_path / "route.geojson")
    missions = [feature["properties"] for feature in json.loads((tmp_path / "route.geojson").read_text())["features"]]
    assert [mission["kind"] for mission in missions] == ["sidewalk", "crossing", "sidewalk"]
    assert sum(mission["length_m"] for mission in missions) == pytest.approx(84, abs=5)


def test_a_route_across_helsinki(data, tmp_path):
    file = data / "osm/helsinki.osm.pbf"
    succeeds("route", file, "--from", "60.1655,24.9380", "--to", "60.1735,24.9510", "-o", tmp_path / "route.geojson")
    features, tags = (
        json.loads((tmp_path / "route.geojson").read_text())["features"],
        {way.id: way.tags for way in read_streets(file, ORIGIN).ways},
    )
    lines = [feature["geometry"]["coordinates"] for feature in features]
    assert [line[-1] for line in lines[:-1]] == [line[0] for line in lines[1:]]
    assert 1200 < sum(feature["properties"]["length_m"] for feature in features) < 2200
    for properties in (feature["properties"] for feature in features):
        for way in properties["osm_ways"]:
            assert tags[way]["highway"] != "steps"
            assert tags[way].get("footway") != "crossing" or properties["kind"] == "crossing"
