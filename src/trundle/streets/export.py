"""A map's ways, zones, roads and stops in longitude and latitude, for GIS programs."""

import json
from pathlib import Path

import shapely

from trundle.geometry.geodesy import GeodeticOrigin
from trundle.maps.footways import Network, as_geojson
from trundle.streets.features import placed


def write_geojson(path: Path, network: Network, origin: GeodeticOrigin) -> None:
    stored = as_geojson(network)
    features = [*stored["features"], *stored["roads"], *stored["stops"]]
    for feature in features:
        shape = placed(
            shapely.geometry.shape(feature["geometry"]), lambda xy: origin.to_geodetic(xy)[:, ::-1].round(10)
        )
        feature["geometry"] = shapely.geometry.mapping(shape)
    content = {"type": "FeatureCollection", "features": features}
    path.write_text(json.dumps(content, ensure_ascii=False), encoding="utf-8")
