"""The same streets give the same routes, however they were saved."""

import json
import shutil
from itertools import pairwise

import numpy as np
import osmium
import pyogrio.raw
import pypcd4
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from pyproj import Transformer

from support import succeeds, trundle
from support.streets import ORIGIN, drawn, network, osm_file, route, summed
from trundle.errors import InputError, NoRoute
from trundle.mapping.from_cloud import import_cloud
from trundle.maps.footways import FOOTWAYS, write_network
from trundle.maps.overhead import is_covered
from trundle.maps.store import MapStore
from trundle.mission.missions import MissionPlanner
from trundle.mission.route import RoutePlanner
from trundle.mission.submission import SubMissionPlanner
from trundle.robot.chassis import Robot
from trundle.settings import RobotSettings
from trundle.streets.graph import streets_of
from trundle.streets.sources import read_source
from trundle.streets.ways import network_of

ENDS = (0, 0), (60, 0)
PATH, ROUND = [(0, 0), (30, 0), (60, 0)], [(0, 0), (0, 30), (60, 30), (60, 0)]
OVER = [(30, -70), (30, 0), (30, 70)]
FOOT = {"highway": "footway"}


def tagged(text):
    return dict(pair.split("=") for pair in text.split())


def both_forms(folder, ways, node_tags=None):
    features = [(shapely.LineString(corners), tagged(text)) for corners, text in ways]
    features += [(shapely.Point(xy), tagged(text)) for xy, text in (node_tags or {}).items()]
    return osm_file(folder, ways, node_tags), drawn(folder, features)


@pytest.mark.parametrize(
    ("over", "crossings"),
    [
        *((text, 1) for text in ("railway=rail", "railway=monorail", "highway=busway", "highway=raceway")),
        *((text, 1) for text in ("highway=secondary", "highway=track", "highway=hoverway", "aeroway=taxiway")),
        *((text, 0) for text in ("railway=abandoned", "highway=primary bridge=yes", "railway=subway tunnel=yes")),
        ("waterway=ditch", 0),
    ],
)
def test_whatever_vehicles_use_on_a_footways_level_is_crossed_though_no_node_is_shared(tmp_path, over, crossings):
    for file in both_forms(tmp_path, [(list(ENDS), "highway=footway"), (OVER[::2], over)]):
        assert summed(route(file, *ENDS)) == (60, crossings)


def test_a_marked_crossing_counts_though_its_railway_is_not_in_the_file(tmp_path):
    for file in both_forms(tmp_path, [(PATH, "highway=footway")], {(30, 0): "railway=crossing"}):
        assert [each.needs for each in route(file, *ENDS) if each.kind == "crossing"] == ["operator"]


def test_a_crossing_spans_its_road_when_skewed_and_when_its_way_is_cut_there(tmp_path):
    ways = [([(0, 0), (29, 0)], "highway=footway"), ([(29, 0), (30, 0), (60, 0)], "highway=footway")]
    file = osm_file(tmp_path, [*ways, ([(0, -30), (30, 0), (60, 30)], "highway=residential")])
    assert route(file, *ENDS)[1].points[:, 0] == pytest.approx(30 + 4.7 * np.sqrt(2) * np.array([-1, 1]), abs=0.03)


@pytest.mark.parametrize(
    "features",
    [
        [(PATH, {"fclass": "footway", "bridge": "F"}), (OVER, {"fclass": "secondary", "oneway": "B", "layer": 0})],
        [(PATH, FOOT), (OVER, {"highway": None, "osm_id": "7", "other_tags": '"railway"=>"tram","name"=>"a\\"b"'})],
        [(PATH, {"tags": FOOT}), (OVER, {"tags": {"Highway": "Primary "}})],
        [(PATH, {"kind": "sidewalk"}), (shapely.box(25, -70, 35, 70), {"kind": "road"})],
        [(PATH, FOOT), (shapely.box(25, -70, 35, 70), {"area:highway": "primary"})],
        [(PATH, FOOT), (shapely.Point(30, 0.3), {"highway": "crossing"})],
    ],
    ids=["Geofabrik", "QGIS", "nested", "a road's polygon", "area:highway", "a point"],
)
def test_a_road_is_crossed_in_any_tools_words(tmp_path, features):
    features = [(shapely.LineString(each) if isinstance(each, list) else each, tags) for each, tags in features]
    assert summed(route(drawn(tmp_path, features), *ENDS)) == (60, 1)


@pytest.mark.parametrize(
    ("shape", "properties"),
    [
        (shapely.Point(30, 2), {"kind": "keep_out", "radius": 5}),
        (shapely.GeometryCollection([shapely.box(29, -1, 31, 1)]), {"kind": "keep_out"}),
        (shapely.LineString([(29, -1), (31, -1), (30, 1), (29, -1)]), {"kind": "keep_out"}),
        (shapely.LineString([(20, -5), (20, 5)]), {"barrier": "fence"}),
        (shapely.LineString([(20, -5), (20, 5)]), {"barrier": "kerb", "kerb": "raised"}),
        (shapely.Point(20, 0.4), {"kerb": "raised"}),
    ],
)
def test_a_zone_or_barrier_of_any_shape_is_gone_round(tmp_path, shape, properties):
    ways = [(shapely.LineString(each), FOOT) for each in (PATH, ROUND)]
    assert summed(route(drawn(tmp_path, [*ways, (shape, properties)]), *ENDS)) == (120, 0)


def test_a_gate_opens_its_fence_and_a_door_can_be_driven_up_to(tmp_path):
    ways = [(PATH, "highway=footway"), (OVER, "barrier=fence")]
    for file in both_forms(tmp_path, ways, {(30, 0): "barrier=gate", (60, 0): "entrance=main"}):
        assert route(file, *ENDS)[-1].points[-1] == pytest.approx((59.5, 0), abs=0.02)


LOOP = [([(0, 0), (20, 0), (20, -10), (20, -20), (10, -20), (10, -10)], "highway=footway")]
BRIDGE = [(10, -10), (20, -10), (60, -10), (60, 0)]


@pytest.mark.parametrize("level", ["bridge=yes", "tunnel=yes", "layer=2"])
def test_levels_do_not_join(tmp_path, level):
    for file in both_forms(tmp_path, [*LOOP, (BRIDGE, f"highway=footway {level}")]):
        assert summed(route(file, *ENDS)) == (120, 0)


def test_the_robot_starts_on_its_own_level_and_its_corridor_has_no_short_cut_to_the_other(tmp_path):
    planner = RoutePlanner(network(osm_file(tmp_path, [*LOOP, (BRIDGE, "highway=footway bridge=yes")])))
    start, goal, robot = np.array([20.3, -10.0]), np.array([60.0, 0.0]), Robot.of(RobotSettings())
    assert [summed(planner.plan(start, goal, 4.0, is_covered=lambda c=c: c))[0] for c in (True, False)] == [90, 50]
    missions = MissionPlanner(planner.plan(np.zeros(2), goal, 4.0), {}, robot.shape)
    stretches = SubMissionPlanner(missions, np.array([-1.0, -25.0, 0.0]), robot, 0.0, [])
    for station_m, other_level in ((30.0, (22.0, -10.0)), (70.0, (20.0, -8.0))):
        missions.station_m = station_m
        fence = stretches.corridor((0, 0, 0), missions.line.at(station_m), 120.0, 0.3).fence
        assert np.hypot(*(fence - other_level).T).min() < 0.6


def test_the_map_tells_whether_a_place_is_under_a_deck(tmp_path):
    ground = np.random.default_rng(0).uniform((0, 0, 0), (30, 10, 0), (30_000, 3))
    points = np.vstack([ground, ground[ground[:, 0] < 8] + (0, 0, 4)])
    pypcd4.PointCloud.from_xyz_points(points).save(tmp_path / "a.pcd")
    import_cloud(tmp_path / "a.pcd", tmp_path / "map")
    store = MapStore(tmp_path / "map")
    assert [is_covered(store, np.array(each)) for each in ((4, 5, 0), (4, 5, 4), (20, 5, 0))] == [True, False, False]


SQUARE = [(30, 0), (30, 8), (45, 8), (45, 0)]


def test_a_square_is_a_way_as_a_relation_and_as_a_polygon_that_lines_end_in(tmp_path):
    ways = [([(0, 0), (30, 0)], "highway=footway"), ([(45, 0), (60, 0)], "highway=footway")]
    file = osm_file(tmp_path, [*ways, (SQUARE, ""), (SQUARE[::3], "")])
    members = '<member type="way" ref="3" role="outer"/><member type="way" ref="4" role="outer"/>'
    tags = '<tag k="type" v="multipolygon"/><tag k="highway" v="pedestrian"/>'
    file.write_text(file.read_text().replace("</osm>", f'<relation id="1">{members}{tags}</relation></osm>'))
    assert summed(route(file, *ENDS)) == (60, 0)
    lines = [(shapely.LineString(each), FOOT) for each in ([(0, 0), (33, 0)], [(42, 0), (60, 0)])]
    file = drawn(tmp_path, [*lines, (shapely.box(30, -9, 45, 9), {"highway": "pedestrian"})])
    assert summed(route(file, *ENDS)) == (60, 0)


@pytest.mark.parametrize("form", ["repeated", "inline", "json", "deleted", "pbf"])
def test_overpass_and_editors_give_what_the_plain_extract_does(tmp_path, form):
    ways = [(PATH, "highway=footway"), (ROUND, "highway=footway")]
    file = osm_file(tmp_path, ways, {(30, 0): "kerb=raised"})
    text = file.read_text()
    at = {xy: dict(zip(("lat", "lon"), ORIGIN.to_geodetic(np.array(xy, float)), strict=True)) for xy in PATH + ROUND}
    kerb = '<node id="2" lat="{lat}" lon="{lon}"'.format(**at[30, 0])
    if form == "repeated":
        text = text.replace("</osm>", f'{kerb}/><way id="1"><nd ref="1"/><nd ref="2"/><nd ref="3"/></way></osm>')
    elif form == "inline":
        lines = ["".join('<nd lat="{lat}" lon="{lon}"/>'.format(**at[xy]) for xy in corners) for corners, _ in ways]
        text = "".join(f'<way id="{k}">{line}<tag k="highway" v="footway"/></way>' for k, line in enumerate(lines))
        member = f'<relation id="1"><member type="way" ref="9">{lines[0]}</member></relation>'
        text = f'<osm><note>.</note>{kerb}><tag k="kerb" v="raised"/></node>{text}{member}</osm>'
    elif form == "json":
        elements = [{"type": "node", "id": 2, "tags": {"kerb": "raised"}, **at[30, 0]}]
        elements += [
            {"type": "way", "id": k, "tags": FOOT, "geometry": [at[xy] for xy in w[0]]} for k, w in enumerate(ways)
        ]
        file, text = tmp_path / "overpass.json", json.dumps({"elements": elements})
    elif form == "deleted":
        gone = '<way id="9" action="delete"><nd ref="1"/><nd ref="3"/><tag k="highway" v="footway"/></way>'
        text = text.replace("</osm>", f"{gone}</osm>")
    file.write_text(text)
    if form == "pbf":
        with osmium.SimpleWriter(str(tmp_path / "a.osm.pbf")) as writer:
            for each in osmium.FileProcessor(str(file)):
                writer.add(each)
        file = tmp_path / "a.osm.pbf"
    assert summed(route(file, *ENDS)) == (120, 0)


@pytest.mark.parametrize("suffix", [".geojson", ".gpkg", ".shp", ".fgb"])
def test_a_projected_file_lands_where_it_should(tmp_path, suffix):
    to_utm = Transformer.from_crs(4326, 32632)
    lines = [
        shapely.LineString(np.column_stack(to_utm.transform(*ORIGIN.to_geodetic(np.array(each, float)).T)))
        for each in (PATH, OVER)
    ]
    file, kinds = tmp_path / f"streets{suffix}", np.array(["footway", "primary"], object)
    pyogrio.raw.write(
        str(file), shapely.to_wkb(lines), [kinds], ["fclass"], geometry_type="LineString", crs="EPSG:32632"
    )
    missions = route(file, *ENDS)
    assert (summed(missions), missions[0].points[0]) == ((60, 1), pytest.approx((0, 0), abs=0.01))
    assert len(read_source(file, ORIGIN, shapely.box(20, 50, 40, 60)).features) == 1
    if suffix == ".shp":
        file.with_suffix(".prj").unlink()
        with pytest.raises(InputError, match="does not say its coordinate system"):
            network(file)


CORNER = st.tuples(*[st.integers(0, 8).map(lambda k: 9 * k)] * 2)
KINDS = ["footway", "footway footway=crossing", "footway bridge=yes", "path width=1.2", "steps", "living_street"]
KINDS += ["residential", "residential sidewalk=both", "service", "footway surface=sett"]
STREETS = st.lists(
    st.tuples(st.lists(CORNER, min_size=2, max_size=3, unique=True), st.sampled_from(KINDS)), min_size=3, max_size=9
)


def routes(made, ends):
    planner = RoutePlanner(made)
    for start, goal in pairwise(ends):
        try:
            yield summed(planner.plan(np.array(start, float), np.array(goal, float), 20.0))
        except NoRoute:
            yield None


@given(STREETS, st.dictionaries(CORNER, st.sampled_from(["kerb=raised", "highway=crossing"]), max_size=4))
@settings(max_examples=40, deadline=None, derandomize=True)
def test_osm_geojson_and_what_trundle_wrote_give_the_same_routes(tmp_path_factory, ways, node_tags):
    folder, ends = tmp_path_factory.mktemp("streets"), [(x + 1.3, y + 0.4) for each, _ in ways for x, y in each]
    node_tags = {xy: text for xy, text in node_tags.items() if any(xy in corners for corners, _ in ways)}
    first, second = map(network, both_forms(folder, [(each, f"highway={text}") for each, text in ways], node_tags))
    write_network(folder, first)
    again = network_of(streets_of(read_source(folder / FOOTWAYS, None).features), RobotSettings())
    assert list(routes(second, ends)) == list(routes(again, ends)) == list(routes(first, ends))


def test_helsinki_reads_back_with_the_same_routes(data, tmp_path):
    origin = ORIGIN.model_copy(update={"latitude_deg": 60.17, "longitude_deg": 24.945})
    made = network_of(streets_of(read_source(data / "osm/helsinki.osm.pbf", origin).features), RobotSettings())
    write_network(tmp_path, made)
    again = network_of(streets_of(read_source(tmp_path / FOOTWAYS, None).features), RobotSettings())
    ends = np.random.default_rng(0).permutation([way.points[0] for way in made.ways if way.kind == "sidewalk"])[:41]
    assert list(routes(again, ends)) == (found := list(routes(made, ends)))
    assert sum(map(bool, found)) >= 25


def test_a_way_is_closed_to_a_wider_robot_than_it_was_added_for_and_the_command_says_what_it_found(town, tmp_path):
    folder, origin = shutil.copytree(town.store.folder, tmp_path / "map"), town.store.geodetic_origin
    features = [
        (shapely.LineString([(5, 2), (30, 2)]), FOOT | {"width": 1.2}),
        (shapely.box(5, 8, 9, 9), {"building": "yes"}),
    ]
    features += [
        (shapely.LineString([(30, 2), (30, 9)]), {"highway": "steps"}),
        (shapely.LineString([(20, -9), (20, 9)]), {"railway": "tram"}),
    ]
    said = succeeds("map", "footways", drawn(tmp_path, features, origin), "--map", folder, "--no-align")
    assert (
        "3 usable ways (25 m), 1 crossings (1 over rails) and 0 zones.\nClosed: 1 by steps.\nLeft out: 1 that" in said
    )
    (tmp_path / "wide.yaml").write_text("robot: {width_m: 1.1}")
    start, goal = (",".join(map(str, origin.to_geodetic(np.array(xy)))) for xy in ((6.0, 2.0), (29.0, 2.0)))
    result = trundle(
        "route", folder, "--from", start, "--to", goal, "-o", tmp_path / "a.json", "--config", tmp_path / "wide.yaml"
    )
    assert (result.returncode, "too narrow" in result.stderr) == (1, True)


def test_an_export_may_hold_anything_but_what_sounds_like_a_road(tmp_path):
    path, over = shapely.LineString(PATH), shapely.LineString(OVER)
    assert summed(
        route(drawn(tmp_path, [(path, FOOT), (over, {"was:highway": "primary", "material": "oak"})]), *ENDS)
    ) == (60, 0)
    with pytest.raises(InputError, match="'class' is 'primary'"):
        network(drawn(tmp_path, [(path, FOOT), (over, {"class": "primary"})]))


@pytest.mark.parametrize(
    "speed", [{"speed_kmh": 5}, {"speed_kmh": "5.0"}, {"maxspeed": "5 km/h"}, {"speed_mps": 1.389}]
)
def test_a_zones_speed_may_be_in_kilometres_an_hour(tmp_path, speed):
    zone = shapely.box(10, -5, 20, 5), {"kind": "slow", **speed}
    assert network(drawn(tmp_path, [(shapely.LineString(PATH), FOOT), zone])).zones[0].speed_mps == 1.389


@pytest.mark.parametrize(
    "speed", [{"speed": 2}, {"speed_kmh": 0}, {"maxspeed": "walk"}, {"speed_kmh": 2, "speed_mps": 2}]
)
def test_a_zones_speed_that_is_not_plain_is_refused(tmp_path, speed):
    zone = shapely.box(10, -5, 20, 5), {"kind": "slow", **speed}
    with pytest.raises(InputError, match="speed"):
        network(drawn(tmp_path, [(shapely.LineString(PATH), FOOT), zone]))
