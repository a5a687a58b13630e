"""Generates a district from OpenStreetMap's buildings, roads, sidewalks and crossings."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import osmium
import shapely
from shapely.geometry.base import BaseGeometry

from trundle.errors import InputError
from trundle.geometry.geodesy import GeodeticOrigin
from trundle.geometry.plane import Polyline
from trundle.maps.footways import CROSSING, Footway
from trundle.settings import RobotSettings
from trundle.sim.district import KERB_M, RAMP_LENGTH_M, District, DistrictSpec
from trundle.sim.scene import Solid, flat
from trundle.streets.sources import read_streets
from trundle.streets.ways import carriageways, footways_of, roads_of

_SCENERY_M = 50.0
_RAMP_STEPS = 8
_SPARE_M = 0.4
_POLES_PER_KM = 80


def district_from_osm(spec: DistrictSpec, path: Path) -> District:
    """x is east and y north of the centre. Bridges and tunnels are left out, and the ground is level."""
    rng, origin = (
        np.random.default_rng([spec.seed, 1]),
        GeodeticOrigin(latitude_deg=spec.centre[0], longitude_deg=spec.centre[1]),
    )
    streets = read_streets(path, origin, shapely.Point(0, 0).buffer(spec.radius_m + _SCENERY_M))
    streets = replace(
        streets, ways=[way for way in streets.ways if not {"tunnel", "bridge", "layer"} & way.tags.keys()]
    )
    centre = shapely.Point(0, 0)
    ways, world = (
        _joined_to_centre(footways_of(streets, RobotSettings()), centre.buffer(spec.radius_m)),
        centre.buffer(spec.radius_m + _SCENERY_M),
    )
    paved, striped = (
        shapely.union_all(
            [
                shapely.LineString(w.points).buffer(w.width_m / 2 + _SPARE_M, quad_segs=3)
                for w in ways
                if (w.kind == CROSSING) == crossing
            ]
        )
        for crossing in (False, True)
    )
    road = shapely.union_all(carriageways(streets)).buffer(-1.0).intersection(world).difference(paved)
    raised, district = world.difference(road), District(shapely.union(world.difference(road), striped), footways=ways)
    district.roads = [road for road in roads_of(streets) if world.intersects(shapely.LineString(road.points))]
    district.surfaces.append(flat(world.buffer(60.0), 0.0))
    for step in range(_RAMP_STEPS):  # A dropped kerb as a flight of very low steps, which fits any shape of corner.
        layer = raised.difference(road.intersection(striped).buffer(step * RAMP_LENGTH_M / _RAMP_STEPS, quad_segs=3))
        district.surfaces += [
            Solid("paving", part, -0.1, KERB_M * (step + 1) / _RAMP_STEPS).triangles() for part in _areas(layer)
        ]
    taken = shapely.union_all([paved, striped, road])
    for outline in _buildings(path, origin):
        height_m = rng.uniform(6.0, 20.0)
        district.solids += [
            Solid("building", part, 0.0, height_m) for part in _areas(outline.intersection(world).difference(taken))
        ]
    for ring in shapely.get_rings(shapely.get_parts(paved.buffer(0.4))):
        for xy in Polyline(shapely.get_coordinates(ring)).at(
            rng.uniform(0, ring.length, round(ring.length * _POLES_PER_KM / 1000))
        ):
            if not taken.intersects(shapely.Point(xy)):
                (district.add_tree if rng.random() < 0.3 else district.add_pole)(xy, rng)
    district.promenades = [
        line for way in ways if way.kind != CROSSING and (line := Polyline(way.points)).length_m > 20.0
    ]
    return district


def _joined_to_centre(ways: list[Footway], area: BaseGeometry) -> list[Footway]:
    """The usable ways within the area that can be reached from the one nearest its centre."""
    parts = [
        replace(way, points=shapely.get_coordinates(part))
        for way in ways
        if not way.barred
        for part in shapely.get_parts(shapely.LineString(way.points).intersection(area))
        if part.length
    ]
    if not parts:
        raise InputError(
            "The street map has no footways within radius_m of the district's centre. Check centre: [LAT, LON]."
        )
    joined = [min(parts, key=lambda way: shapely.LineString(way.points).distance(area.centroid))]
    nodes = {way: set(map(tuple, way.points.round(3).tolist())) for way in parts}
    for way in joined:
        joined += [other for other in parts if other not in joined and nodes[way] & nodes[other]]
    return joined


def _buildings(path: Path, origin: GeodeticOrigin) -> list[BaseGeometry]:
    outlines = []
    for area in (
        osmium.FileProcessor(str(path))
        .with_areas(osmium.filter.KeyFilter("building"))
        .with_filter(osmium.filter.KeyFilter("building"))
    ):
        for ring in area.outer_rings() if area.is_area() else ():
            outlines.append(
                shapely.make_valid(shapely.Polygon(origin.to_map(np.array([(node.lat, node.lon) for node in ring]))))
            )
    return outlines


def _areas(geometry: shapely.Geometry) -> list[shapely.Polygon]:
    return [part for part in shapely.get_parts(geometry) if isinstance(part, shapely.Polygon) and part.area > 0.05]
