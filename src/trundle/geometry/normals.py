"""The local surface around points of a cloud."""

import numpy as np
from scipy.spatial import KDTree

from trundle.arrays import Floats

_NEIGHBOURS = 16
_NEIGHBOUR_REACH_M = 2.0


def fit_planes(tree: KDTree, points: Floats) -> tuple[Floats, Floats, Floats]:
    """For each point: where it lies on the plane through its neighbours, the normal, and a flatness from 0 to 1."""
    distances_m, indices = tree.query(points, _NEIGHBOURS, distance_upper_bound=_NEIGHBOUR_REACH_M)
    found = np.isfinite(np.asarray(distances_m))
    offsets = tree.data[np.where(found, indices, 0)] - points[:, None]
    weights = found.astype(float)
    for _ in range(2):  # The second pass discounts neighbours off the plane, which keeps corners and kerbs sharp.
        weights /= weights.sum(axis=1, keepdims=True)
        mean = np.einsum("nk,nki->ni", weights, offsets)
        centred = offsets - mean[:, None]
        variances, axes = np.linalg.eigh((centred * weights[..., None]).transpose(0, 2, 1) @ centred)
        normals = axes[..., 0]
        weights = found / (1.0 + (np.einsum("nki,ni->nk", offsets, normals) / 0.1) ** 2)
    spreads = np.sqrt(np.maximum(variances, 0.0))
    flatness = np.clip(1.0 - (spreads[:, 0] + 0.01) / (spreads[:, 1] + 0.01), 0.0, 1.0) * (found.sum(axis=1) >= 5)
    return points + normals * np.einsum("ni,ni->n", mean, normals)[:, None], normals, flatness
