"""Footways and zones as people draw them."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any, get_args

import numpy as np
import shapely
from shapely.errors import ShapelyError
from shapely.geometry import shape

from trundle.arrays import Floats
from trundle.errors import InputError
from trundle.files.text import read_text
from trundle.geometry.geodesy import GeodeticOrigin
from trundle.maps.footways import CROSSING, MAX_SIZE_MB, Footway, Needs, Road, Zone
from trundle.settings import RobotSettings
from trundle.streets.crossings import with_crossings
from trundle.streets.from_osm import road_of
from trundle.streets.tags import footway_use, has_signal, needs_of

_WAY_TAGS = {
    "sidewalk": {"highway": "footway", "footway": "sidewalk"},
    "footway": {"highway": "footway"},
    CROSSING: {"highway": "footway", "footway": CROSSING},
    "shared": {"highway": "living_street"},
    "steps": {"highway": "steps"},
    "road": {"highway": "road"},
    "rails": {"railway": "rail"},
    "kerb": {},
}
_AREA_KINDS = ("keep_out", "slow", "road")
_SNAP_M = 0.75


@dataclass
class Drawing:
    ways: list[Footway] = field(default_factory=list)
    zones: list[Zone] = field(default_factory=list)
    carriageways: list[shapely.Geometry] = field(default_factory=list)
    """Areas, in which a taught way is a crossing."""
    roads: list[Road] = field(default_factory=list)
    kerbs: list[Floats] = field(default_factory=list)
    in_map_frame: bool = False


def read_drawing(path: Path, origin: GeodeticOrigin | None, robot: RobotSettings) -> Drawing:
    """Coordinates are longitude and latitude, or metres in the map if the file says `"frame": "map"`."""
    text = read_text(path, "GeoJSON file", MAX_SIZE_MB)
    try:
        content = json.loads(text)
        is_collection = content["type"] == "FeatureCollection"
        features = [*content["features"], *content.get("roads", ())] if is_collection else [content]
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, line {error.lineno}: {error.msg}. Mend the JSON there.") from None
    except (KeyError, TypeError, RecursionError):
        raise InputError(f"{path} is not GeoJSON. It should hold a FeatureCollection.") from None
    drawing = Drawing(in_map_frame=content.get("frame") == "map")
    if origin is None and not drawing.in_map_frame:
        raise InputError(f'The map has no geodetic origin, so {path} must be in its metres and say "frame": "map".')
    for number, feature in enumerate(features, 1):
        try:
            _add(drawing, feature, None if drawing.in_map_frame else origin, robot)
        except (KeyError, TypeError, AttributeError, IndexError, ShapelyError):
            raise InputError(f"{path}, feature {number}: its geometry is malformed. Draw it again.") from None
        except ValueError as error:
            raise InputError(f"{path}, feature {number}: {error}.") from None
    drawing.ways = list(_noded(with_crossings(drawing.ways, drawing.roads)))
    return drawing


def _add(drawing: Drawing, feature: Any, origin: GeodeticOrigin | None, robot: RobotSettings) -> None:
    properties = {
        key.strip().lower(): str(value).strip()
        for key, value in (feature.get("properties") or {}).items()
        if value not in (None, "")
    }
    if (geometry := feature.get("geometry", feature)) is None:
        return
    kind = properties.get("kind", "").lower().replace("-", "_").replace(" ", "_")
    flat = shapely.force_2d(shape(geometry))
    for part in shapely.get_parts(shapely.transform(flat, lambda xy: _to_map(xy, origin).astype(np.float64))):
        if isinstance(part, shapely.LineString) and part.length:
            tags = properties | (
                {}
                if properties.keys() & {"highway", "railway"} and not kind
                else _WAY_TAGS[_known(kind or "footway", list(_WAY_TAGS))]
            )
            tags |= {"width": str(_positive(properties, "width_m"))} if "width_m" in properties else {}
            points = shapely.get_coordinates(part)
            if "needs" in tags:
                _known(tags["needs"].lower(), list(get_args(Needs)), "needs")
            if kind == "kerb":
                drawing.kerbs.append(points)
            elif use := footway_use(tags, robot):
                barred = use.barred or properties.get("barred", "")
                drawing.ways.append(
                    Footway(points, use.kind, use.width_m, use.cost, None, barred, has_signal(tags), needs_of(tags))
                )
            elif road := road_of(points, tags):
                drawing.roads.append(road)
                drawing.carriageways.append(part.buffer(road.width_m / 2 + 1.0))
        elif isinstance(part, shapely.Polygon):
            areas = [area for area in shapely.get_parts(shapely.make_valid(part)) if isinstance(area, shapely.Polygon)]
            if _known(kind, list(_AREA_KINDS)) == "road":
                drawing.carriageways += areas
                drawing.kerbs += list(map(shapely.get_coordinates, shapely.get_rings(np.array(areas))))
            else:
                speed_mps = _positive(properties, "speed_mps") if "speed_mps" in properties else Zone.speed_mps
                drawing.zones += [Zone("slow" if kind == "slow" else "keep_out", area, speed_mps) for area in areas]


def _to_map(xy: Floats, origin: GeodeticOrigin | None) -> Floats:
    if not (np.abs(xy) <= ((1e8, 1e8) if origin is None else (180, 90))).all():
        raise ValueError('coordinates should be longitude then latitude; for metres in the map, add "frame": "map"')
    return xy if origin is None else origin.to_map(xy[:, ::-1])


def _known(kind: str, kinds: list[str], key: str = "kind") -> str:
    if kind not in kinds:
        nearest = "".join(f" (did you mean '{name}'?)" for name in get_close_matches(kind, kinds, 1))
        raise ValueError(f"its '{key}' is '{kind}'{nearest}, but should be one of {', '.join(kinds)}")
    return kind


def _positive(properties: dict[str, str], key: str) -> float:
    try:
        if 0 < (value := float(properties[key])) <= 100:
            return value
    except ValueError:
        pass
    raise ValueError(f"its '{key}' is '{properties[key]}', but should be a number above zero")


def _noded(ways: list[Footway]) -> Iterator[Footway]:
    """Drawn lines rarely share exact points. Join those that cross, and those that end just short of another."""
    lines = np.array([shapely.LineString(way.points) for way in ways], dtype=object)
    tree, extra = shapely.STRtree(lines), [list[Floats]() for _ in ways]
    for own, way in enumerate(ways):
        for other in tree.query(lines[own], "crosses"):
            extra[own] += list(shapely.get_coordinates(shapely.intersection(*lines[sorted((own, other))])))
        for end in map(shapely.Point, way.points[[0, -1]]):
            for other in tree.query(end, "dwithin", _SNAP_M):
                if other != own:
                    link = shapely.get_coordinates(shapely.shortest_line(end, lines[other]))
                    extra[other].append(link[1])
                    if np.abs(link[0].round(3) - link[1].round(3)).any():
                        yield replace(way, points=link)
    for way, line, points in zip(ways, lines, extra, strict=True):
        stations_m = np.concatenate(
            [
                [0.0],
                np.cumsum(np.hypot(*np.diff(way.points, axis=0).T)),
                [line.project(shapely.Point(p)) for p in points],
            ]
        )
        yield replace(way, points=np.vstack([way.points, *points])[np.argsort(stations_m, kind="stable")])
