"""Puts a network together from the files that a user gives."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import shapely

from trundle.errors import InputError
from trundle.geometry.geodesy import GeodeticOrigin
from trundle.maps.footways import Network
from trundle.maps.store import MapStore
from trundle.settings import RobotSettings
from trundle.streets.from_geojson import Drawing, read_drawing
from trundle.streets.from_osm import carriageways, footways_of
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
    return Drawing(footways_of(highways, robot), [], carriageways(highways))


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
            *drawing.roads,
            *(zone.area for zone in drawing.zones),
        ]
        if not any(extent.intersects(each) for each in shapes):
            raise InputError(
                f"Nothing in {path} lies on the map. Check its area, and that longitude comes before latitude."
            )
    if teach:
        ways, moved_m = taught_ways(track, [road for drawing in drawings for road in drawing.roads]), 0.0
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
        rough, moved_m = aligned(rough, track) if align else (rough, 0.0)
        ways = exact + rough
    if not any(not way.barred for way in ways):
        raise InputError(
            "There is no usable footway on the map. Give a street map or drawn lines, or --teach with a surveyed map."
        )
    return Imported(Network(ways, zones), moved_m)
