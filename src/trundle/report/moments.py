"""What the robot saw and meant at each scan, small enough to go into one page. A long run is thinned."""

import base64
import gzip
from typing import Any

import numpy as np

from trundle.arrays import Floats
from trundle.cycle import Cycle
from trundle.geometry.plane import to_body, to_world
from trundle.geometry.poses import planar
from trundle.perception.prediction import STEP_S

_MOST_BYTES = 15 * 10**6
_LAYERS = {
    "obstacles": ("i1", 0.1),
    "unknown": ("i1", 0.1),
    "path": ("<i2", 0.02),
    "tracks": ("<i2", 0.02),
    "forecasts": ("<i2", 0.02),
}
"""Each holds offsets from the robot along the map's axes: their type, and their unit in metres."""
_FORECAST = slice(0, round(3.0 / STEP_S) + 1, round(0.5 / STEP_S))
_PATH_POINTS = 24


class Moments:
    def __init__(self) -> None:
        self._kept: list[tuple[int, list[bytes]]] = []
        self._scans, self._every, self._size = 0, 1, 0

    def add(self, cycle: Cycle) -> None:
        if self._scans % self._every == 0:
            self._kept.append((self._scans, layers := _layers(cycle)))
            self._size += sum(map(len, layers)) + 50
            if self._size > _MOST_BYTES:
                self._kept, self._every, self._size = self._kept[::2], 2 * self._every, self._size // 2
        self._scans += 1

    def for_page(self) -> dict[str, Any]:
        layers = {}
        for k, (name, (kind, unit_m)) in enumerate(_LAYERS.items()):
            parts, width = [each[k] for _, each in self._kept], np.dtype(kind).itemsize
            ends = np.cumsum([0, *map(len, parts)]) // width
            layers[name] = {"values": packed(b"".join(parts)), "ends": packed(ends.astype("<u4").tobytes())}
            layers[name] |= {"bytes": str(width), "unit": str(unit_m)}
        return {"every": self._every, "layers": layers}


def packed(content: bytes) -> str:
    return base64.b64encode(gzip.compress(content, 4, mtime=0)).decode()


def _layers(cycle: Cycle) -> list[bytes]:
    estimate, seen = cycle.estimate, cycle.surroundings
    if estimate.T_map_base is None:
        return [b""] * len(_LAYERS)
    outlines = [each.outline[[0, 1, 2, 3, 0]] for each in seen.tracks]
    forecasts = [] if cycle.forecast is None else list(cycle.forecast.paths[~cycle.forecast.standing, _FORECAST])
    path = cycle.path[np.linspace(0, len(cycle.path) - 1, min(len(cycle.path), _PATH_POINTS)).astype(int)]
    content, pose_odom, turn = [], planar(estimate.T_odom_base), (0.0, 0.0, planar(estimate.T_map_base)[2])
    for points_odom, (kind, unit_m) in zip(
        (
            cycle.obstacles if seen.lasting is None else seen.lasting,
            seen.unknown,
            path,
            _apart(outlines),
            _apart(forecasts),
        ),
        _LAYERS.values(),
        strict=True,
    ):
        limits = np.iinfo(kind)
        units = np.rint(to_world(turn, to_body(pose_odom, points_odom)) / unit_m)
        units = np.nan_to_num(units[~(np.abs(units) > limits.max).any(axis=1)], nan=limits.min).astype(kind)
        content.append((np.unique(np.ascontiguousarray(units).view("i2")) if kind == "i1" else units).tobytes())
    return content


def _apart(lines: list[Floats]) -> Floats:
    """One after the other, with NaN between."""
    return np.vstack([np.empty((0, 2)), *(part for line in lines for part in (line, np.full((1, 2), np.nan)))])
