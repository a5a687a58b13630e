"""The ways that a robot may use, stored with a map as GeoJSON."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from trundle.arrays import Floats
from trundle.errors import InputError
from trundle.files.atomic import replacing_file
from trundle.files.text import read_text

FOOTWAYS = "footways.geojson"


@dataclass(frozen=True, eq=False)
class Footway:
    points: Floats
    """(N, 2) in the map frame. Ways that share a point are joined there."""
    kind: str
    """`crossing` for a way across a road; otherwise `sidewalk`, `footway` and so on."""
    width_m: float


def write_footways(folder: Path, footways: list[Footway]) -> None:
    features = [
        {
            "type": "Feature",
            "properties": {"kind": way.kind, "width_m": way.width_m},
            "geometry": {"type": "LineString", "coordinates": way.points.round(3).tolist()},
        }
        for way in footways
    ]
    with replacing_file(folder / FOOTWAYS) as path:
        path.write_text(json.dumps({"type": "FeatureCollection", "frame": "map", "features": features}))


def read_footways(folder: Path) -> list[Footway]:
    """Empty if the map has none."""
    if not (folder / FOOTWAYS).exists():
        return []
    text = read_text(folder / FOOTWAYS, "footway file", 256)
    try:
        return [
            Footway(np.array(f["geometry"]["coordinates"], float), f["properties"]["kind"], f["properties"]["width_m"])
            for f in json.loads(text)["features"]
        ]
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{folder / FOOTWAYS} is damaged ({error}). Copy it again.") from None
