"""The ways that a robot may use, with the zones and roads that it must mind: GeoJSON in the map frame."""

import json
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any, Literal, TypeAlias

import numpy as np
import shapely
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from trundle.arrays import Floats
from trundle.errors import InputError
from trundle.files.atomic import replacing_file
from trundle.files.text import read_text
from trundle.robot.chassis import Robot
from trundle.settings import RobotSettings

FOOTWAYS = "footways.geojson"
MAX_SIZE_MB = 256
CROSSING, TOO_NARROW = "crossing", "a way too narrow"
_SPARE_WIDTH_M = 0.25
Needs: TypeAlias = Literal["operator", "signal", "gap"]


@dataclass(frozen=True, eq=False)
class Footway:
    points: Floats
    """(N, 2). Ways that share a point are joined there."""
    kind: str
    """`crossing` for a way across a road; otherwise `sidewalk`, `footway` or `shared`."""
    width_m: float
    cost: float = 1.0
    """Per metre."""
    osm_way: int | None = None
    barred: str = ""
    """Why it cannot be used. It is kept so that a failed route can say what is in the way."""
    signal: bool = False
    needs: Needs | None = None
    """Of a crossing: whether it has a signal, and what lets the robot cross. None leaves that to the settings."""
    layer: int = 0
    """Above zero on a bridge, and below it in a tunnel."""


@dataclass(frozen=True, eq=False)
class Road:
    points: Floats
    """(N, 2): its centre line, in the direction of travel if it is one way."""
    width_m: float
    lanes: int = 2
    oneway: bool = False
    rails: bool = False
    """A railway, a tramway or a busway, whose traffic cannot be expected to stop."""
    limit_kmh: float | None = None


@dataclass(frozen=True, eq=False)
class Zone:
    kind: Literal["keep_out", "slow"]
    area: shapely.Polygon
    speed_mps: float = 0.7


@dataclass(frozen=True)
class Stop:
    name: str
    x: float
    y: float
    yaw_deg: float | None = None


@dataclass(frozen=True)
class Network:
    ways: list[Footway] = field(default_factory=list)
    zones: list[Zone] = field(default_factory=list)
    roads: list[Road] = field(default_factory=list)
    """Those near crossings."""
    kerbs: list[Floats] = field(default_factory=list)
    """(N, 2) lines, where crossings meet their roads."""
    stops: list[Stop] = field(default_factory=list)


@lru_cache(maxsize=8)
def least_width_m(robot: RobotSettings) -> float:
    return 2 * Robot.of(robot).shape.half_width_m + _SPARE_WIDTH_M


class _Stored(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)


_Coordinate = Annotated[float, Field(ge=-1e8, le=1e8)]


class _Line(_Stored):
    type: Literal["LineString"]
    coordinates: list[tuple[_Coordinate, _Coordinate]] = Field(min_length=2)


class _Point(_Stored):
    type: Literal["Point"]
    coordinates: tuple[_Coordinate, _Coordinate]


class _Area(_Stored):
    type: Literal["Polygon"]
    coordinates: list[Annotated[list[tuple[_Coordinate, _Coordinate]], Field(min_length=4)]] = Field(min_length=1)


class _WayProperties(_Stored):
    kind: str
    width_m: float = Field(gt=0, le=100)
    cost: float = Field(1.0, gt=0)
    osm_way: int | None = None
    barred: str = ""
    signal: bool = False
    needs: Needs | None = None
    layer: int = 0


class _RoadProperties(_Stored):
    kind: Literal["road"]
    width_m: float = Field(gt=0, le=100)
    lanes: int = Field(ge=1, le=30)
    oneway: bool
    rails: bool
    limit_kmh: float | None = Field(None, gt=0)


class _KerbProperties(_Stored):
    kind: Literal["kerb"]


class _ZoneProperties(_Stored):
    kind: Literal["keep_out", "slow"]
    speed_mps: float = Field(gt=0)


class _StopProperties(_Stored):
    name: str
    yaw_deg: float | None = None


class _StopFeature(_Stored):
    geometry: _Point
    properties: _StopProperties


class _WayFeature(_Stored):
    geometry: _Line
    properties: _WayProperties


class _ZoneFeature(_Stored):
    geometry: _Area
    properties: _ZoneProperties


class _RoadFeature(_Stored):
    geometry: _Line
    properties: _RoadProperties


class _KerbFeature(_Stored):
    geometry: _Line
    properties: _KerbProperties


class _File(_Stored):
    frame: Literal["map"]
    features: list[_WayFeature | _ZoneFeature]
    roads: list[_RoadFeature | _KerbFeature] = []
    """Apart from the features, since whatever reads those takes every line for a way."""
    stops: list[_StopFeature] = []


def write_network(folder: Path, network: Network) -> None:
    with replacing_file(folder / FOOTWAYS, is_an_edit=True) as path:
        path.write_text(json.dumps(as_geojson(network)), encoding="utf-8")


def as_geojson(network: Network) -> dict[str, Any]:
    def feature(
        geometry: shapely.LineString | shapely.Polygon | shapely.Point, properties: dict[str, object]
    ) -> dict[str, object]:
        return {"type": "Feature", "properties": properties, "geometry": shapely.geometry.mapping(geometry)}

    def line(points: Floats, properties: dict[str, object]) -> dict[str, object]:
        return feature(shapely.LineString(points.round(3)), properties)

    features = [
        line(way.points, {name: getattr(way, name) for name in _WayProperties.model_fields}) for way in network.ways
    ]
    features += [feature(zone.area, {"kind": zone.kind, "speed_mps": zone.speed_mps}) for zone in network.zones]
    roads = [
        line(road.points, {name: getattr(road, name, "road") for name in _RoadProperties.model_fields})
        for road in network.roads
    ]
    roads += [line(kerb, {"kind": "kerb"}) for kerb in network.kerbs]
    stops = [
        feature(shapely.Point(s.x, s.y), {"kind": "stop", "name": s.name, "yaw_deg": s.yaw_deg}) for s in network.stops
    ]
    return {"type": "FeatureCollection", "frame": "map", "features": features, "roads": roads, "stops": stops}


def read_network(folder: Path) -> Network:
    """Empty if the map has none."""
    network, path = Network(), folder / FOOTWAYS
    if not path.exists():
        return network
    try:
        stored = _File.model_validate_json(read_text(path, "footway file", MAX_SIZE_MB))
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(str(part) for part in first["loc"] if not str(part).startswith("_"))
        raise InputError(
            f"{path} is damaged at '{where}': {first['msg']}. Make it again with `trundle map footways`."
        ) from None
    for feature in stored.features:
        if isinstance(feature, _WayFeature):
            network.ways.append(Footway(np.array(feature.geometry.coordinates), **feature.properties.model_dump()))
        else:
            shell, *holes = feature.geometry.coordinates
            network.zones.append(
                Zone(feature.properties.kind, shapely.Polygon(shell, holes), feature.properties.speed_mps)
            )
    for each in stored.roads:
        points = np.array(each.geometry.coordinates)
        if isinstance(each, _RoadFeature):
            network.roads.append(Road(points, **each.properties.model_dump(exclude={"kind"})))
        else:
            network.kerbs.append(points)
    for stop in stored.stops:
        network.stops.append(Stop(stop.properties.name, *stop.geometry.coordinates, stop.properties.yaw_deg))
    return network
