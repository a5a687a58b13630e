"""Finding roll and pitch when nothing gives them."""

import math

import numpy as np
from scipy.spatial import KDTree

from trundle.arrays import Floats, Transform
from trundle.geometry.normals import fit_planes
from trundle.geometry.poses import from_xyz_rpy
from trundle.geometry.voxels import thin

_MAX_TILT_RAD = math.radians(55)
_NORMALS = 800
_TRIES = np.arange(600)
# A sunflower spiral covers the cap of possible up directions evenly, about 4 degrees apart.
_TILTS, _TURNS = _MAX_TILT_RAD * np.sqrt(_TRIES / len(_TRIES)), _TRIES * math.pi * (3 - math.sqrt(5))
_UPS = np.column_stack([np.sin(_TILTS) * np.cos(_TURNS), np.sin(_TILTS) * np.sin(_TURNS), np.cos(_TILTS)])


def level_frame(up_base: Floats) -> Transform:
    """T_level_base: the roll and pitch that turn `up_base` to the z axis."""
    x, y, z = up_base
    return from_xyz_rpy(roll=math.atan2(y, z), pitch=math.atan2(-x, math.hypot(y, z)))


def up_from_scan(points_base: Floats) -> Floats:
    """The direction that most surfaces either face, as the ground does, or lie along, as walls do."""
    points = thin(points_base, 0.3)
    if len(points) < 30:
        return _UPS[0]
    _, normals, flatness = fit_planes(KDTree(points), points[:: max(len(points) // _NORMALS, 1)])
    cosines = np.abs(_UPS @ normals.T)
    votes = np.exp((cosines**2 - 1.0) / 0.01) + 0.5 * np.exp(-(cosines**2) / 0.01)
    up = _UPS[np.argmax(votes @ flatness**2 * (1.0 - 0.1 * _TILTS))]
    for width in (0.1, 0.05, 0.05):
        squared = (normals @ up) ** 2
        # Walls know the vertical better than the ground does, which may slope.
        weights = flatness**2 * (np.exp(-squared / width**2) - 0.2 * np.exp((squared - 1.0) / width**2))
        refined = np.linalg.eigh((normals * weights[:, None]).T @ normals - np.outer(up, up))[1][:, 0]
        up = refined * np.sign(refined @ up)
    return up
