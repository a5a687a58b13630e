"""Where a crossing meets its road's kerbs, and finding those in the LiDAR map as two parallel steps in the ground."""

import math
from typing import NamedTuple

import numpy as np
import shapely
from scipy import ndimage

from trundle.arrays import Floats
from trundle.errors import BadTile
from trundle.geometry.plane import Polyline, to_body, to_world
from trundle.maps.store import MapStore

_OUTSIDE_M, _INSIDE_M = 2.0, 7.0  # From a crossing's end: where its kerb may lie.
_ALONG_M, _LOCAL_M = 20.0, 6.0  # Of kerb, each way: for its direction; and for its place, which bays and bulges change.
_RAMP_M = 1.8  # To each side of the crossing, the kerb is dropped.
_CELL_M, _ABOVE_M, _OFF_PLANE_M = 0.5, 0.2, 0.3
_BIN_M, _BAND_BINS = 0.05, 10
_LEAST_STEP_M, _MOST_STEP_M, _FEWEST = 0.04, 0.2, 12
_MOST_SKEW_DEG = 50


class Meeting(NamedTuple):
    station_m: float
    direction: Floats
    """Of the kerb there."""


def kerbs_met(line: Polyline, kerbs: list[Floats]) -> tuple[Meeting | None, Meeting | None]:
    """The outermost near each end of a crossing, which may stop short of them."""
    ends = line.at(np.array([0.0, line.length_m]))
    before, after = ends[0] - _OUTSIDE_M * line.direction_at(0.0), ends[1] + _OUTSIDE_M * line.direction_at(math.inf)
    longer, met = Polyline(np.vstack([before, line.points, after])), []
    shape = shapely.LineString(longer.points)
    for points in kerbs:
        if (points.min(axis=0) < ends.max(axis=0) + _INSIDE_M).all() and (
            points.max(axis=0) > ends.min(axis=0) - _INSIDE_M
        ).all():
            kerb = Polyline(points)
            for xy in shapely.get_coordinates(shape.intersection(shapely.LineString(points))):
                met.append(Meeting(longer.station_of(xy) - _OUTSIDE_M, kerb.direction_at(kerb.station_of(xy))))
    within_m = min(_INSIDE_M, line.length_m / 2)
    return (
        min((each for each in met if each.station_m < within_m), key=lambda each: each.station_m, default=None),
        max(
            (each for each in met if each.station_m > line.length_m - within_m),
            key=lambda each: each.station_m,
            default=None,
        ),
    )


def surveyed_kerbs(store: MapStore, line: Polyline) -> list[Floats]:
    """None, one or two (2, 2) lines. A road that is level with its sidewalks shows none."""
    start, end = line.at(np.array([0.0, line.length_m]))
    frame, length_m = (start[0], start[1], math.atan2(*(end - start)[::-1])), math.dist(start, end)
    try:
        tiles = [store.points(key) for key in store.keys_near((start + end) / 2, _ALONG_M + length_m / 2)]
    except BadTile:  # Localization reports it.
        return []
    points = np.vstack([np.empty((0, 3)), *tiles])
    points[:, :2] = to_body(frame, points[:, :2])
    xy, heights_m = _ground(
        points[np.hypot(points[:, 0] - length_m / 2, points[:, 1]) < _ALONG_M + length_m / 2], length_m
    )
    if len(xy) < 10 * _FEWEST:
        return []

    def steps(skew_deg: float, along_m: float) -> list[tuple[float, float]]:
        """At each end: the height of the best step up from the road, and where it meets the crossing."""
        cos, sin = math.cos(math.radians(skew_deg)), math.sin(math.radians(skew_deg))
        found = []
        for end_m, inwards in ((0.0, 1.0), (length_m, -1.0)):
            x, y = xy[:, 0] - end_m, xy[:, 1]
            near = (np.abs(y * cos - x * sin) < along_m) & (np.abs(y) > _RAMP_M)
            inwards_m, within_m = inwards * (x * cos + y * sin), min(_INSIDE_M, length_m / 2) * cos
            # At a street corner there is a kerb to one side only.
            both, *sides = (
                _best_step(inwards_m[own], heights_m[own], within_m) for own in (near, near & (y > 0), near & (y < 0))
            )
            step_m, at_m = both if both[0] > 0.6 * max(sides)[0] else max(sides)
            found.append((step_m, end_m + inwards * at_m / cos))
        return found

    def best(skews_deg: Floats, along_m: float) -> float:
        return float(max(skews_deg, key=lambda each: sum(step_m for step_m, _ in steps(each, along_m))))

    skew_deg = best(np.arange(-_MOST_SKEW_DEG, _MOST_SKEW_DEG + 1, 4.0), _LOCAL_M)
    skew_deg = best(skew_deg + np.arange(-5.0, 5.1, 0.5), _ALONG_M)
    half = _LOCAL_M / 2 * np.array([-math.sin(math.radians(skew_deg)), math.cos(math.radians(skew_deg))])
    return [
        to_world(frame, np.array([at_m, 0.0]) + np.array([-half, half]))
        for step_m, at_m in steps(skew_deg, _LOCAL_M)
        if step_m > _LEAST_STEP_M
    ]


def _ground(points: Floats, length_m: float) -> tuple[Floats, Floats]:
    """The points with nothing standing on them, and their heights above a plane through those by the crossing."""
    if not len(points):
        return points[:, :2], points[:, 2]
    cells = tuple(((points[:, :2] - points[:, :2].min(axis=0)) // _CELL_M).astype(int).T)
    lowest_m = np.full((cells[0].max() + 1, cells[1].max() + 1), np.inf)
    np.minimum.at(lowest_m, cells, points[:, 2])
    above_m, taken = points[:, 2] - ndimage.minimum_filter(lowest_m, 3)[cells], np.zeros(lowest_m.shape, bool)
    np.logical_or.at(taken, cells, (above_m > _ABOVE_M + _LEAST_STEP_M) & (above_m < 2.0))
    points = points[(above_m < _ABOVE_M) & ~taken[cells]]
    rows = np.column_stack([points[:, :2], np.ones(len(points))])
    heights_m, fitted = points[:, 2], np.hypot(points[:, 0] - length_m / 2, points[:, 1]) < length_m / 2 + _LOCAL_M
    for off_m in (5 * _OFF_PLANE_M, _OFF_PLANE_M, _OFF_PLANE_M):
        heights_m = points[:, 2] - rows @ np.linalg.lstsq(rows[fitted], points[fitted, 2], rcond=None)[0]
        fitted = np.abs(heights_m) < off_m
    return points[fitted, :2], heights_m[fitted]


def _best_step(inwards_m: Floats, heights_m: Floats, within_m: float) -> tuple[float, float]:
    first_m, count = -_OUTSIDE_M - _BAND_BINS * _BIN_M, int((_OUTSIDE_M + within_m) / _BIN_M) + 2 * _BAND_BINS
    bins = np.floor((inwards_m - first_m) / _BIN_M).astype(int)
    inside, band = (bins >= 0) & (bins < count), np.ones(_BAND_BINS)
    counts = np.convolve(np.bincount(bins[inside], minlength=count), band, "valid")
    means_m = np.convolve(np.bincount(bins[inside], heights_m[inside], count), band, "valid") / np.maximum(counts, 1)
    steps_m = np.minimum(means_m[:-_BAND_BINS] - means_m[_BAND_BINS:], _MOST_STEP_M)
    steps_m *= np.minimum(counts[:-_BAND_BINS], counts[_BAND_BINS:]) >= _FEWEST
    first = int(np.argmax(steps_m > 0.6 * steps_m.max()))  # One farther in is an island's.
    best = first + int(steps_m[first : first + _BAND_BINS].argmax())
    return float(steps_m[best]), -_OUTSIDE_M + _BIN_M * best
