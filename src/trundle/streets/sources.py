"""Puts a network together from the files that a user gives."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import shapely

from trundle.arrays import Floats
from trundle.errors import InputError
from trundle.geometry.geodesy import GeodeticOrigin
from trundle.maps.footways import Network
from trundle.maps.store import MapStore
from trundle.settings import RobotSettings
from trundle.streets.crossings import with_surveyed_kerbs
from trundle.streets.from_geojson import Drawing, read_drawing
from trundle.streets.from_osm import carriageways, footways_of, roads_of
from trundle.streets.osm_file import read_highways
from trundle.streets.survey_ways import aligned, taught_ways


@dataclass(frozen=True)
class Imported:
    network: Network
    moved_m: float
    """How far the ways were moved, at the median, to lie on the survey drive."""


def read_source(path: Path, origin: GeodeticOrigin | None, robot: RobotSettings) -> Drawing:
    if path.suffix.lower() in (".geojson", ".json"):
        return read_drawing(path, origin, robot)
    if origin is None:
        raise InputError(
            f"The map has no geodetic origin, so {path} cannot be laid on it. Build the map from a bag with GNSS, "
            "import it with --origin, or use --teach."
        )
    highways = read_highways(path, origin)
    return Drawing(footways_of(highways, robot), [], carriageways(highways), roads_of(highways))


def network_for(
    store: MapStore, sources: Sequence[Path], robot: RobotSettings, teach: bool = False, align: bool = True
) -> Imported:
    """With `teach`, the ways are the survey's own track, and the sources give only roads and zones."""
    drawings = [read_source(path, store.geodetic_origin, robot) for path in sources]
    extent, track = shapely.box(*store.bounds_m()[0], *store.bounds_m()[1]), store.trajectory().positions()
    zones = [zone for drawing in drawings for zone in drawing.zones]
    for path, drawing in zip(sources, drawings, strict=True):
        shapes = [
            *(shapely.LineString(way.points) for way in drawing.ways),
            *drawing.carriageways,
            *map(shapely.LineString, drawing.kerbs),
            *(zone.area for zone in drawing.zones),
        ]
        if not any(extent.intersects(each) for each in shapes):
            raise InputError(
                f"Nothing in {path} lies on the map. Check its area, and that longitude comes before latitude."
            )
    shift_m = np.zeros(2)
    if teach:
        ways, moved_m = taught_ways(track, [road for drawing in drawings for road in drawing.carriageways]), 0.0
    else:
        exact, rough = (
            [
                way
                for d in drawings
                if d.in_map_frame == wanted
                for way in d.ways
                if extent.intersects(shapely.LineString(way.points))
            ]
            for wanted in (True, False)
        )
        moved, moved_m = aligned(rough, track) if align else (rough, 0.0)
        ways = exact + moved
        if moved_m:
            shift_m = np.median([new.points[0] - old.points[0] for new, old in zip(moved, rough, strict=True)], axis=0)
    if not any(not way.barred for way in ways):
        raise InputError(
            "There is no usable footway on the map. Give a street map or drawn lines, or --teach with a surveyed map."
        )
    roads = [replace(road, points=road.points + shift_m * (not d.in_map_frame)) for d in drawings for road in d.roads]
    kerbs: list[Floats] = [kerb + shift_m * (not d.in_map_frame) for d in drawings for kerb in d.kerbs]
    return Imported(with_surveyed_kerbs(Network(ways, zones, roads, kerbs), store), moved_m)
