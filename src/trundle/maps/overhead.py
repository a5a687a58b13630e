"""Which of two levels a place is on."""

import numpy as np

from trundle.arrays import Floats
from trundle.errors import BadTile
from trundle.maps.store import MapStore
from trundle.maps.tile import surfels

_WITHIN_M, _HEADROOM_M, _LEAST_SURFELS = 4.0, (1.8, 12.0), 6


def is_covered(store: MapStore, position_map: Floats) -> bool:
    """Whether the map has something flat and level above a place on the ground, as a tree is not."""
    count = 0
    for key in store.keys_near(position_map, _WITHIN_M):
        try:
            points, normals, flatness = surfels(store.tables(key)[0])
        except BadTile:  # Localization reports it.
            continue
        x, y, z = (points + store.corner_m(key) - position_map).T
        is_above = (np.hypot(x, y) < _WITHIN_M) & (z > _HEADROOM_M[0]) & (z < _HEADROOM_M[1])
        count += int(np.sum(is_above & (np.abs(normals[:, 2]) > 0.95) & (flatness > 0.8)))
    return bool(count >= _LEAST_SURFELS)
