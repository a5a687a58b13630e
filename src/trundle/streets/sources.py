"""Puts a network together from the files that a user gives."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import shapely
from shapely.geometry.base import BaseGeometry

from trundle.errors import InputError
from trundle.files.text import read_text
from trundle.geometry.geodesy import GeodeticOrigin
from trundle.maps.footways import MAX_SIZE_MB, Network, Stop
from trundle.maps.store import MapStore
from trundle.mission.site import AXIS_M
from trundle.settings import RobotSettings
from trundle.streets.crossings import with_surveyed_kerbs
from trundle.streets.features import STOP, ZONES, Feature, Source, placed
from trundle.streets.gis_file import GIS_SUFFIXES, read_geojson, read_gis
from trundle.streets.graph import Streets, streets_of
from trundle.streets.osm_file import read_osm
from trundle.streets.survey_ways import alignment, taught_ways
from trundle.streets.tags import road_width_m, walking_kind
from trundle.streets.ways import carriageways, footways_of, network_of


@dataclass(frozen=True)
class Imported:
    network: Network
    moved_m: float
    """How far the ways were moved, at the median, to lie on the survey drive."""
    left_out: Counter[str]


def read_source(path: Path, origin: GeodeticOrigin | None, area: BaseGeometry | None = None) -> Source:
    """With an `area`, only what reaches into it."""
    if not path.is_file():
        raise InputError(f"The street map {path} does not exist. Check the path.")
    content = None
    if path.suffix.lower() in (".geojson", ".json"):
        try:
            content = json.loads(read_text(path, "GeoJSON file", MAX_SIZE_MB))
        except json.JSONDecodeError as error:
            raise InputError(f"{path}, line {error.lineno}: {error.msg}. Mend the JSON there.") from None
        except RecursionError:
            raise InputError(f"{path} is nested too deeply to be GeoJSON.") from None
        if not (isinstance(content, dict) and "elements" in content):
            return read_geojson(path, content, origin, area)
    if origin is None:
        raise InputError(
            f"The map has no geodetic origin, so {path} cannot be laid on it. Build the map from a bag with GNSS, "
            "import it with --origin, or use --teach."
        )
    return (
        read_gis(path, origin, area) if path.suffix.lower() in GIS_SUFFIXES else read_osm(path, origin, area, content)
    )


def read_streets(path: Path, origin: GeodeticOrigin, area: BaseGeometry | None = None) -> Streets:
    if (source := read_source(path, origin, area)).in_map_frame:
        raise InputError(f"{path} is in a map's metres. Give the map's folder instead.")
    return streets_of(source.features)


def network_for(
    store: MapStore, paths: Sequence[Path], robot: RobotSettings, teach: bool = False, align: bool = True
) -> Imported:
    """With `teach`, the ways are the survey's own track, and the files give only roads and zones."""
    extent, track = shapely.box(*store.bounds_m()[0], *store.bounds_m()[1]), store.trajectory().positions()
    sources = [read_source(path, store.geodetic_origin, extent.buffer(AXIS_M, join_style="mitre")) for path in paths]
    for path, source in zip(paths, sources, strict=True):
        if not extent.intersects([each.shape for each in source.features]).any():
            raise InputError(
                f"No way, road or zone of {path} lies on the map. Check its area, and that longitude comes first."
            )
    features = [(each, source.in_map_frame or each.is_settled) for source in sources for each in source.features]
    stops = {each.tags["name"].casefold(): _stop(each) for each, _ in features if each.tags.get("kind") == STOP}
    features = [pair for pair in features if pair[0].tags.get("kind") != STOP]
    exact, rough = ([each for each, is_exact in features if is_exact == wanted] for wanted in (True, False))
    moved_m = 0.0
    if rough and align and not teach and len(track):
        move, moved_m = alignment(footways_of(streets_of(rough), robot), track)
        rough = [
            each if each.tags.get("kind") in ZONES else replace(each, shape=placed(each.shape, move)) for each in rough
        ]
    network = network_of(streets := streets_of(exact + rough), robot)
    ways = taught_ways(track, carriageways(streets)) if teach else network.ways
    ways = [way for way in ways if extent.intersects(shapely.LineString(way.points))]
    if all(way.barred for way in ways):
        raise InputError(
            "There is no usable footway on the map. Give a street map or drawn lines, or --teach with a surveyed map."
        )
    left_out = sum((source.left_out for source in sources), Counter({"that lie on no way": streets.strays}))
    left_out += Counter(
        f"with highway={way.tags['highway']}"
        for way in streets.ways
        if "highway" in way.tags and not (walking_kind(way.tags) or road_width_m(way.tags))
    )
    return Imported(with_surveyed_kerbs(replace(network, ways=ways, stops=[*stops.values()]), store), moved_m, left_out)


def _stop(feature: Feature) -> Stop:
    yaw_deg = float(feature.tags["yaw_deg"]) if "yaw_deg" in feature.tags else None
    return Stop(feature.tags["name"], round(feature.shape.x, 3), round(feature.shape.y, 3), yaw_deg)
