"""The coordinate system that a cloud says it is in, and the map frame in metres that it is given."""

import math
import re
from dataclasses import dataclass, replace
from pathlib import Path

import laspy
import numpy as np
from pydantic import BaseModel, Field
from pyproj import CRS, Transformer
from pyproj.database import get_units_map
from pyproj.exceptions import ProjError

from trundle.arrays import Floats
from trundle.errors import InputError
from trundle.files.documents import load_document
from trundle.geometry.geodesy import WGS84, GeodeticOrigin

PROJECTOR_INFO = "map_projector_info.yaml"
_MOST_STRETCH = 0.003  # A national grid's is a third of this at the most, and Web Mercator's is tens of percent.
_LINEAR_UNITS_KEY, _VERTICAL_CRS_KEY, _VERTICAL_UNITS_KEY = 3076, 4096, 4099  # GeoTIFF's.
_MGRS_BANDS, _MGRS_COLUMNS, _MGRS_ROWS = "CDEFGHJKLMNPQRSTUVWX", "ABCDEFGHJKLMNPQRSTUVWXYZ", "ABCDEFGHJKLMNPQRSTUV"
_SQUARE_M = 100_000.0


@dataclass(frozen=True)
class CloudFrame:
    crs: CRS | None = None
    offset: tuple[float, float] = (0.0, 0.0)
    """From the cloud's coordinates to the system's."""
    units_m: tuple[float, float] = (1.0, 1.0)
    """Across and up. The first means nothing for degrees."""


class Placing:
    """A cloud keeps its own grid, in metres, unless that is no true plane: then x is east and y north of its start."""

    def __init__(self, frame: CloudFrame, first: Floats) -> None:
        self._frame, self._is_kept, self.origin = frame, True, None
        if frame.crs is None:
            return
        step = 10.0 / frame.units_m[0] if frame.crs.is_projected else 0.0
        latitude, longitude, altitude_m = (degrees := _geodetic(frame, first + np.eye(3, k=-1) * step))[0].tolist()
        self.origin = GeodeticOrigin(latitude_deg=latitude, longitude_deg=longitude, altitude_m=altitude_m)
        along_x, along_y = self.origin.to_map(degrees[1:, :2]) @ (1.0, 1j) / 10.0
        self._is_kept = abs(abs(along_x) - 1.0) < _MOST_STRETCH and abs(along_y - 1j * along_x) < _MOST_STRETCH
        anchor_m = (*(first[:2] * frame.units_m[0] * self._is_kept).tolist(), altitude_m)
        turned = {"heading_deg": math.degrees(np.angle(along_x)), "scale": 1.0 / abs(along_x)} if self._is_kept else {}
        self.origin = GeodeticOrigin(**self.origin.model_dump() | turned | {"anchor_m": anchor_m})

    def to_map(self, frame: CloudFrame, points: Floats, path: Path) -> Floats:
        if self._is_kept and frame == self._frame:
            return points * np.take(frame.units_m, [0, 0, 1])
        if self.origin is None or frame.crs is None:
            raise InputError(f"Only some of the clouds say their coordinate system, as {path} shows. Give all one.")
        degrees = _geodetic(frame, points)
        return np.column_stack([self.origin.to_map(degrees[:, :2]), degrees[:, 2]])


class _Place(BaseModel):
    latitude: float = Field(ge=-90, le=90)
    longitude: float = Field(ge=-180, le=180)


class _ProjectorInfo(BaseModel):
    projector_type: str
    mgrs_grid: str = ""
    map_origin: _Place | None = None
    scale_factor: float = Field(0.9996, gt=0.9, lt=1.1)


def frame_of(path: Path, given: Path) -> CloudFrame:
    """From a LAS file's header, or else from Autoware's note: beside the file or above it, up to what was `given`."""
    try:
        frame = _of_las(path) if path.suffix.lower() in (".las", ".laz") else CloudFrame()
        folders = path.resolve().parents[: len(path.relative_to(given).parts) + 1]
        notes = [note for folder in folders if (note := folder / PROJECTOR_INFO).is_file()]
        return _of_autoware(notes[0]) if notes and frame == CloudFrame() else frame
    except (ProjError, KeyError, laspy.LaspyException) as error:
        raise InputError(
            f"Cannot read the cloud {path}, or its coordinate system ({error}). Export it again."
        ) from None


def _geodetic(frame: CloudFrame, points: Floats) -> Floats:
    """Latitude, longitude and height in metres."""
    assert frame.crs is not None
    x, y = (points[:, :2] + frame.offset).T
    if frame.crs.is_geocentric:
        found = np.column_stack(
            Transformer.from_crs(frame.crs, "EPSG:4979", always_xy=True).transform(x, y, points[:, 2])
        )
    else:
        to_degrees = Transformer.from_crs(frame.crs.to_2d(), WGS84, always_xy=True)
        found = np.column_stack([*to_degrees.transform(x, y), points[:, 2] * frame.units_m[1]])
    if not (np.abs(found[:, :2]) <= (180, 90)).all():
        raise InputError(f"The cloud's points cannot be in {frame.crs.name}, as it says. Export it again.")
    return found[:, [1, 0, 2]]


def _of_las(path: Path) -> CloudFrame:
    """Heights that have no unit of their own have that of the plane."""
    with laspy.open(path) as las:
        crs, records = las.header.parse_crs(), las.header.vlrs.get("GeoKeyDirectoryVlr")
    keys = {key.id: key.value_offset for record in records for key in record.geo_keys if not key.tiff_tag_location}
    units_m = {int(unit.code): unit.conv_factor for unit in get_units_map("EPSG", "linear").values()}
    across_m = units_m[keys.get(_LINEAR_UNITS_KEY, 9001)]
    if crs is not None and not crs.is_projected and _LINEAR_UNITS_KEY in keys and not crs.is_geocentric:
        crs = None if np.abs(las.header.maxs[:2]).max() > 360 else crs  # Only the datum of a home-made projection.
    if crs is not None and crs.is_projected:
        stated_m, own_m = across_m, crs.axis_info[0].unit_conversion_factor
        if _LINEAR_UNITS_KEY in keys and not math.isclose(stated_m, own_m, rel_tol=1e-5):
            raise InputError(f"{path} gives a unit that {crs.name} does not have. Export it again.")
        across_m = own_m
    elif crs is not None and crs.is_engineering:
        across_m, crs = crs.axis_info[0].unit_conversion_factor, None
    up_m = across_m if crs is None or crs.is_projected else 1.0
    if 1024 <= keys.get(_VERTICAL_CRS_KEY, 0) < 32767 and not 5000 < keys[_VERTICAL_CRS_KEY] < 5200:
        up_m = CRS.from_epsg(keys[_VERTICAL_CRS_KEY]).axis_info[0].unit_conversion_factor
    up_m = units_m[keys[_VERTICAL_UNITS_KEY]] if _VERTICAL_UNITS_KEY in keys else up_m
    if crs is not None and len(crs.axis_info) == 3:
        up_m = crs.axis_info[2].unit_conversion_factor * (-1 if crs.axis_info[2].direction == "down" else 1)
    return CloudFrame(crs, units_m=(across_m, up_m))


def _of_autoware(note: Path) -> CloudFrame:
    info = load_document(note, _ProjectorInfo, "projector file")
    kind, place = info.projector_type.lower(), info.map_origin
    if kind == "local":
        return CloudFrame()
    if kind == "mgrs" and (
        match := re.fullmatch(r"(\d\d?)([C-HJ-NP-X])([A-HJ-NP-Z])([A-HJ-NP-V])", info.mgrs_grid.upper())
    ):
        return _of_mgrs(int(match[1]), *match.groups()[1:])
    if place is not None and kind == "localcartesianutm":
        frame = CloudFrame(_utm(_utm_zone(place), place.latitude < 0))
        return replace(frame, offset=Transformer.from_crs(WGS84, frame.crs).transform(place.latitude, place.longitude))
    if place is not None and kind in ("transversemercator", "localcartesian"):
        scale = info.scale_factor if kind == "transversemercator" else 1.0
        return CloudFrame(CRS(proj="tmerc", lat_0=place.latitude, lon_0=place.longitude, k_0=scale, datum="WGS84"))
    raise InputError(
        f"{note} should have the projector_type Local; MGRS, with an mgrs_grid such as 54SUE; or LocalCartesianUTM, "
        "LocalCartesian or TransverseMercator, with a map_origin."
    )


def _utm(zone: int, is_south: bool) -> CRS:
    return CRS.from_epsg(32600 + 100 * is_south + zone)


def _utm_zone(place: _Place) -> int:
    if 56 <= place.latitude < 64 and 3 <= place.longitude < 12:  # Norway's coast.
        return 32
    if place.latitude >= 72 and 0 <= place.longitude < 42:  # Svalbard.
        return 31 + 2 * int((place.longitude + 3) // 12)
    return int((place.longitude + 180) // 6) % 60 + 1


def _of_mgrs(zone: int, band: str, column: str, row: str) -> CloudFrame:
    """Rows repeat every 2,000 km, and the band of latitude says which is meant."""
    latitude = -76.0 + 8 * _MGRS_BANDS.index(band)
    crs = _utm(zone, latitude < 0)
    band_m = Transformer.from_crs(WGS84, crs).transform(latitude, 6.0 * zone - 183)[1]
    north_m = (_MGRS_ROWS.index(row) - 5 * (zone % 2 == 0)) * _SQUARE_M
    north_m += 20 * _SQUARE_M * round((band_m - north_m) / (20 * _SQUARE_M))
    return CloudFrame(crs, ((_MGRS_COLUMNS.index(column) % 8 + 1) * _SQUARE_M, north_m))
