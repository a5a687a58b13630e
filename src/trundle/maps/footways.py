"""The ways that a robot may use and the zones that it must mind, stored with a map as GeoJSON in the map frame."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
import shapely
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from trundle.arrays import Floats
from trundle.errors import InputError
from trundle.files.atomic import replacing_file
from trundle.files.text import read_text

FOOTWAYS = "footways.geojson"
MAX_SIZE_MB = 256
CROSSING = "crossing"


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


@dataclass(frozen=True, eq=False)
class Zone:
    kind: Literal["keep_out", "slow"]
    area: shapely.Polygon
    speed_mps: float = 0.7


@dataclass(frozen=True)
class Network:
    ways: list[Footway] = field(default_factory=list)
    zones: list[Zone] = field(default_factory=list)


class _Stored(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)


_Coordinate = Annotated[float, Field(ge=-1e8, le=1e8)]


class _Line(_Stored):
    type: Literal["LineString"]
    coordinates: list[tuple[_Coordinate, _Coordinate]] = Field(min_length=2)


class _Area(_Stored):
    type: Literal["Polygon"]
    coordinates: list[Annotated[list[tuple[_Coordinate, _Coordinate]], Field(min_length=4)]] = Field(min_length=1)


class _WayProperties(_Stored):
    kind: str
    width_m: float = Field(gt=0, le=100)
    cost: float = Field(1.0, gt=0)
    osm_way: int | None = None
    barred: str = ""


class _ZoneProperties(_Stored):
    kind: Literal["keep_out", "slow"]
    speed_mps: float = Field(gt=0)


class _WayFeature(_Stored):
    geometry: _Line
    properties: _WayProperties


class _ZoneFeature(_Stored):
    geometry: _Area
    properties: _ZoneProperties


class _File(_Stored):
    frame: Literal["map"]
    features: list[_WayFeature | _ZoneFeature]


def write_network(folder: Path, network: Network) -> None:
    ways = [
        (
            {"type": "LineString", "coordinates": way.points.round(3).tolist()},
            {name: getattr(way, name) for name in _WayProperties.model_fields},
        )
        for way in network.ways
    ]
    zones = [
        (shapely.geometry.mapping(zone.area), {"kind": zone.kind, "speed_mps": zone.speed_mps})
        for zone in network.zones
    ]
    features = [
        {"type": "Feature", "properties": properties, "geometry": geometry} for geometry, properties in ways + zones
    ]
    with replacing_file(folder / FOOTWAYS) as path:
        path.write_text(
            json.dumps({"type": "FeatureCollection", "frame": "map", "features": features}), encoding="utf-8"
        )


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
    return network
