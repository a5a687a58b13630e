"""A map from above as a GeoTIFF, with north up."""

import math
from pathlib import Path

import cv2
import numpy as np
from PIL import Image
from PIL.TiffImagePlugin import ImageFileDirectory_v2
from PIL.TiffTags import DOUBLE, SHORT

from trundle.geometry.geodesy import GeodeticOrigin
from trundle.maps.store import MapStore
from trundle.report.drawing import Backdrop

_WIDEST = 6000
_PIXEL_SCALE, _TIE_POINT, _GEO_KEYS = 33550, 33922, 34735
_GEOGRAPHIC_WGS84 = (1, 1, 0, 3, 1024, 0, 1, 2, 1025, 0, 1, 1, 2048, 0, 1, 4326)


def write_geotiff(path: Path, store: MapStore, origin: GeodeticOrigin) -> None:
    low, high = store.bounds_m()
    backdrop, (west, south, east, north) = Backdrop.of(store, low, high, _WIDEST), origin.bounds_deg((*low, *high))
    down_deg = backdrop.pixel_m / 111_320
    across_deg = down_deg / math.cos(math.radians(north))
    size = math.ceil((east - west) / across_deg), math.ceil((north - south) / down_deg)
    corners = np.array([(0, 0), (size[0], 0), size, (0, size[1])], float)
    in_map = origin.to_map((north, west) + corners[:, ::-1] * (-down_deg, across_deg))
    from_pixels = np.asarray(((in_map - backdrop.low) / backdrop.pixel_m - 0.5)[:, ::-1], np.float32)
    warp = cv2.getPerspectiveTransform(from_pixels, (corners - 0.5).astype(np.float32))
    tags = ImageFileDirectory_v2()
    for tag, kind, values in (
        (_PIXEL_SCALE, DOUBLE, (across_deg, down_deg, 0.0)),
        (_TIE_POINT, DOUBLE, (0.0, 0.0, 0.0, west, north, 0.0)),
        (_GEO_KEYS, SHORT, _GEOGRAPHIC_WGS84),
    ):
        tags[tag], tags.tagtype[tag] = values, kind
    grey = cv2.warpPerspective(backdrop.grey, warp, size, borderValue=(255,))
    Image.fromarray(grey).save(path, "TIFF", tiffinfo=tags, compression="tiff_lzw")
