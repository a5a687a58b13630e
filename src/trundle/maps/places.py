"""Places where a robot may stand, each with a descriptor and a forecast of how well it can be localized there."""

import math
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from trundle.arrays import Floats
from trundle.errors import BadTile
from trundle.maps.store import MapStore

PLACES = "places.npz"
SECTORS, RINGS, RING_M = 64, 16, 3.0
_SPEAKS_FOR_M = 30.0
FAIR_ERROR_M, POOR_ERROR_M = 0.15, 0.3
WEAK_SUPPORT = 6.0
"""With less support than this, position along some direction rests mostly on odometry."""


@dataclass(frozen=True, eq=False)
class Places:
    positions_m: Floats
    """(N, 3) in the map frame, on the ground."""
    support: Floats
    """How many points' worth of surface would hold a scan there in its weakest horizontal direction."""
    weak_direction_rad: Floats
    error_m: Floats
    """How far off a pose may be there for the map's own faults; NaN if they were not measured."""


class Quality:
    def __init__(self, store: MapStore) -> None:
        self._errors_m: list[float] = []
        with suppress(BadTile):  # The relocalizer reports it.
            places = read_places(store)
            known = np.isfinite(places.error_m)
            # The tree names a missing neighbour by the index after the last.
            self._tree, self._errors_m = KDTree(places.positions_m[known]), [*places.error_m[known].tolist(), 0.0]

    def error_m(self, position_m: Floats) -> float:
        """That of the worst of the nearest places."""
        if len(self._errors_m) < 2:
            return 0.0
        return max(self._errors_m[k] for k in self._tree.query(position_m, 3, distance_upper_bound=_SPEAKS_FOR_M)[1])


def describe(offsets_m: Floats) -> NDArray[np.uint16]:
    """Upright things at (N, 2) offsets from a place, as one word per bearing with one bit per ring of range."""
    rings = (np.hypot(*offsets_m.T) / RING_M).astype(int)
    sectors = np.floor(np.arctan2(offsets_m[:, 1], offsets_m[:, 0]) * SECTORS / math.tau).astype(int) % SECTORS
    descriptor = np.zeros(SECTORS, np.uint16)
    np.bitwise_or.at(descriptor, sectors[rings < RINGS], (1 << rings[rings < RINGS]).astype(np.uint16))
    return descriptor


def write_places(folder: Path, grid_origin_m: Floats, places: Places, descriptors: NDArray[np.uint16]) -> None:
    rows = np.column_stack([places.positions_m - grid_origin_m, places.support, places.weak_direction_rad])
    np.savez_compressed(
        folder / PLACES,
        places=rows.astype(np.float32),
        descriptors=descriptors,
        error_m=places.error_m.astype(np.float32),
    )


def read_places(store: MapStore) -> Places:
    rows, errors_m = store.arrays(PLACES, "places", optional="error_m")
    if rows.dtype != np.float32 or rows.shape[1:] != (5,) or not np.isfinite(rows).all():
        raise store.damaged(PLACES, "holds malformed places")
    if errors_m.size and (errors_m.dtype != np.float32 or errors_m.shape != rows.shape[:1]):
        raise store.damaged(PLACES, "holds malformed errors")
    errors_m = errors_m if errors_m.size else np.full(len(rows), np.nan)
    return Places(rows[:, :3] + store.grid_origin_m, rows[:, 3], rows[:, 4], errors_m)


def read_descriptors(store: MapStore, count: int) -> NDArray[np.uint16]:
    (descriptors,) = store.arrays(PLACES, "descriptors")
    if descriptors.dtype != np.uint16 or descriptors.shape != (count, SECTORS):
        raise store.damaged(PLACES, "holds malformed descriptors")
    return descriptors
