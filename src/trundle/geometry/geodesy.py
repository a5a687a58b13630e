"""Where a map frame lies on the Earth."""

import math
from functools import cached_property

import numpy as np
from pydantic import BaseModel, ConfigDict, Field
from pyproj import Proj

from trundle.arrays import Floats
from trundle.geometry.plane import fit_rigid, to_body, to_world

WGS84 = "EPSG:4326"
_GNSS_SCALE_M = 2.0
_FIXES_NEEDED = 3


class GeodeticOrigin(BaseModel):
    """Ties one point of the map frame, the anchor, to WGS 84."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    latitude_deg: float = Field(ge=-90, le=90)
    longitude_deg: float = Field(ge=-180, le=180)
    altitude_m: float = 0.0
    heading_deg: float = 0.0
    """The map's x axis, counter-clockwise from east."""
    anchor_m: tuple[float, float, float] = (0.0, 0.0, 0.0)
    scale: float = Field(1.0, gt=0.9, lt=1.1)
    """Metres in the map for one on the ground, which differ in a grid such as UTM."""
    heading_sigma_deg: float = Field(0.0, ge=0)
    """How well a fit to GNSS knew the heading."""
    fit_error_m: float = Field(0.0, ge=0)
    """The median distance of the fixes from the fitted track."""

    @cached_property
    def _projection(self) -> Proj:
        return Proj(proj="tmerc", lat_0=self.latitude_deg, lon_0=self.longitude_deg, k_0=self.scale, ellps="WGS84")

    def to_map(self, latitude_longitude_deg: Floats) -> Floats:
        """(..., 2) latitude and longitude to (..., 2) map x and y."""
        east_north = np.stack(self._projection(latitude_longitude_deg[..., 1], latitude_longitude_deg[..., 0]), axis=-1)
        return to_body((0.0, 0.0, math.radians(self.heading_deg)), east_north) + self.anchor_m[:2]

    def to_geodetic(self, xy_map: Floats) -> Floats:
        east_north = to_world((0.0, 0.0, math.radians(self.heading_deg)), xy_map - self.anchor_m[:2])
        longitude, latitude = self._projection(east_north[..., 0], east_north[..., 1], inverse=True)
        return np.stack([latitude, longitude], axis=-1)

    def bounds_deg(self, bounds_m: tuple[float, float, float, float]) -> tuple[float, float, float, float]:
        """West, south, east and north of a box in the map."""
        corners = self.to_geodetic(np.array(bounds_m)[[0, 1, 0, 3, 2, 1, 2, 3]].reshape(4, 2))
        (south, west), (north, east) = corners.min(axis=0).tolist(), corners.max(axis=0).tolist()
        return (west, south, east, north) if east - west < 180 else (-180.0, south, 180.0, north)


def fit_origin(antenna_map: Floats, fixes: Floats) -> GeodeticOrigin | None:
    """Fit the map to GNSS, unmoved by multipath jumps. None when there are too few fixes.

    `antenna_map` is (N, 3), and `fixes` is (N, 3) latitude, longitude and altitude at the same moments.
    """
    if len(fixes) < _FIXES_NEEDED:
        return None
    # The map's own origin is the natural anchor, unless it is far away, as in UTM.
    anchor = np.zeros(3) if np.hypot(*antenna_map[0, :2]) < 10_000 else np.round(antenna_map[0])
    track = antenna_map[:, :2] - anchor[:2]
    latitude, longitude = fixes[np.argsort(fixes[:, 0])[len(fixes) // 2], :2]
    for _ in range(2):  # North turns from place to place, so fit again about the anchor itself.
        local = GeodeticOrigin(latitude_deg=latitude, longitude_deg=longitude)
        east_north = local.to_map(fixes[:, :2])
        weights = 1.0 / (1.0 + (np.hypot(*east_north.T) / (3.0 * np.ptp(track) + 100.0)) ** 4)
        for _ in range(30):
            pose = fit_rigid(track, east_north, weights)
            errors_m = np.hypot(*(to_world(pose, track) - east_north).T)
            weights = 1.0 / (1.0 + (errors_m / max(_GNSS_SCALE_M, float(np.median(errors_m)))) ** 2) ** 2
        latitude, longitude = local.to_geodetic(np.array(pose[:2]))
    altitudes_m = fixes[:, 2] - antenna_map[:, 2] + anchor[2]
    altitudes_m = altitudes_m[np.isfinite(altitudes_m)]
    error_m = float(np.median(errors_m))
    spread_m = math.sqrt(track.var(axis=0).sum())
    return GeodeticOrigin(
        latitude_deg=latitude,
        longitude_deg=longitude,
        altitude_m=float(np.median(altitudes_m)) if len(altitudes_m) else 0.0,
        heading_deg=math.degrees(pose[2]),
        anchor_m=(anchor[0], anchor[1], anchor[2]),
        # GNSS errors last for minutes, so more fixes are not counted as more evidence.
        heading_sigma_deg=math.degrees(math.atan2(max(error_m, 0.05), spread_m)),
        fit_error_m=error_m,
    )
