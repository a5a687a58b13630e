"""Features from GeoJSON, and from the GIS formats that GDAL reads."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from pyproj import Transformer
from pyproj.exceptions import ProjError
from shapely.errors import ShapelyError
from shapely.geometry import shape
from shapely.geometry.base import BaseGeometry

from trundle.arrays import Floats
from trundle.errors import InputError
from trundle.geometry.geodesy import WGS84, GeodeticOrigin
from trundle.streets.features import Source, placed

GIS_SUFFIXES = (".gpkg", ".shp", ".zip", ".fgb", ".kml", ".kmz")
_OUR_KEYS = ({"kind", "width_m", "cost", "barred"}, {"kind", "width_m", "lanes", "oneway", "rails", "limit_kmh"})
_MALFORMED = (KeyError, TypeError, AttributeError, IndexError, ShapelyError, RecursionError)


def read_geojson(path: Path, content: Any, origin: GeodeticOrigin | None, area: BaseGeometry | None) -> Source:
    """Coordinates are longitude and latitude, unless the file has a `crs` or says `"frame": "map"`."""
    try:
        is_collection = content["type"] == "FeatureCollection"
        features, roads = (
            list(content["features"] if is_collection else [content]),
            [*content.get("roads", ()), *content.get("stops", ())],
        )
        named = (content.get("crs") or {"properties": {"name": WGS84}})["properties"]
        crs = named.get("name") or f"EPSG:{named['code']}"
    except _MALFORMED:
        raise InputError(f"{path} is not GeoJSON. It should hold a FeatureCollection, and name any crs.") from None
    source, shapes = Source(in_map_frame=content.get("frame") == "map"), []
    if origin is None and not source.in_map_frame:
        raise InputError(f'The map has no geodetic origin, so {path} must be in its metres and say "frame": "map".')
    for number, feature in enumerate([*features, *roads], 1):
        try:
            geometry = feature.get("geometry", feature)
            shapes.append(None if geometry is None else shape(geometry))
        except (*_MALFORMED, ValueError):
            raise InputError(f"{path}, feature {number}: its geometry is malformed. Draw it again.") from None
    to_map = _in_metres if origin is None or source.in_map_frame else _projection(path, crs, origin)
    properties = [each.get("properties") or {} for each in (*features, *roads)]
    _add(source, str(path), shapes, properties, to_map, area, len(features))
    return source


def read_gis(path: Path, origin: GeodeticOrigin, area: BaseGeometry | None) -> Source:
    """Every layer."""
    import pyogrio.errors
    import pyogrio.raw

    source = Source()
    try:
        for layer in (name for name, geometry in pyogrio.list_layers(path) if geometry):
            if not (crs := pyogrio.read_info(path, layer)["crs"]):
                raise InputError(f"{path} does not say its coordinate system. Save it with one, or add its .prj file.")
            to_map, box = _projection(path, crs, origin), None
            if area is not None:
                box = Transformer.from_crs(WGS84, crs, always_xy=True).transform_bounds(*origin.bounds_deg(area.bounds))
            meta, _, wkb, columns = pyogrio.raw.read(path, layer, bbox=box, force_2d=True, datetime_as_string=True)
            rows = [dict(zip(meta["fields"], row, strict=True)) for row in zip(*columns, strict=True)] or [{}] * len(
                wkb
            )
            _add(
                source,
                f"{path}, layer {layer}",
                shapely.from_wkb(wkb, on_invalid="ignore"),
                rows,
                to_map,
                area,
                len(wkb),
            )
    except (pyogrio.errors.DataSourceError, pyogrio.errors.DataLayerError, ShapelyError) as error:
        raise InputError(f"Cannot read {path}: {error}") from None
    return source


def _add(
    source: Source,
    where: str,
    shapes: Iterable[Any],
    rows: list[Any],
    to_map: Callable[[Floats], Floats],
    area: BaseGeometry | None,
    first_road: int,
) -> None:
    try:
        in_map = placed(np.array(shapes, object), to_map)
    except ValueError as error:
        raise InputError(f"{where}: {error}.") from None
    # A point may be a wide circle.
    is_far = shapely.disjoint(shapely.envelope(in_map), area) & ~shapely.is_empty(in_map)
    source.is_an_export = any(isinstance(each, dict) and each.get("highway") for each in rows)
    for index, properties in enumerate(rows):
        try:
            if is_far[index] and not any(key.lower().startswith("radius") for key in properties):
                continue
            is_ours = (source.in_map_frame and index >= first_road) or any(
                keys <= properties.keys() for keys in _OUR_KEYS
            )
            source.add(in_map[index], properties, settled=is_ours)
        except _MALFORMED:
            raise InputError(f"{where}, feature {index + 1}: it is malformed. Draw it again.") from None
        except ValueError as error:
            raise InputError(f"{where}, feature {index + 1}: {error}.") from None


def _in_metres(xy: Floats) -> Floats:
    if not (np.abs(xy) <= 1e8).all():
        raise ValueError("its coordinates should be metres in the map")
    return xy


def _projection(path: Path, crs: str, origin: GeodeticOrigin) -> Callable[[Floats], Floats]:
    def to_map(xy: Floats) -> Floats:
        degrees = np.column_stack(transformer.transform(*xy.T.tolist()))
        if not (np.abs(degrees) <= (180, 90)).all():
            raise ValueError(
                "coordinates should be longitude then latitude. For a projection, name it in 'crs'; only for the "
                'metres of a Trundle map, add "frame": "map"'
            )
        return origin.to_map(degrees[:, ::-1])

    with suppress(ProjError):
        transformer = Transformer.from_crs(crs, WGS84, always_xy=True)
        return to_map
    raise InputError(f"The coordinate system of {path}, '{crs:.80}', is not known. Save it as EPSG:4326.")
