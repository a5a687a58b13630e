"""Pure pursuit along an evenly sampled path, as the controller does it and as hybrid A* expects it to."""

import math

import numpy as np

from trundle.arrays import Floats
from trundle.geometry.plane import bearing_rad
from trundle.jit import inner_kernel

_LEAST_LOOK_M = 0.35  # Any nearer, and the delay makes the steering ring.


@inner_kernel
def wrapped(angle_rad: float) -> float:
    return angle_rad - math.tau * math.floor(angle_rad / math.tau + 0.5)


@inner_kernel
def nearest_ahead(path: Floats, at: int, x: float, y: float, reach: int) -> int:
    """Looks only a little way along the path, so that a hairpin is not cut through its wall."""
    best, best_m2 = at, np.inf
    for n in range(max(at - 3, 0), min(at + reach + 1, len(path))):
        squared_m2 = (path[n, 0] - x) ** 2 + (path[n, 1] - y) ** 2
        if squared_m2 < best_m2:
            best, best_m2 = n, squared_m2
    return best


@inner_kernel
def carrot(path: Floats, at: int, x: float, y: float, yaw: float, look_m: float) -> tuple[float, float, bool]:
    """The distance and bearing of the point to aim at, and whether that is the path's end."""
    aside_m = math.sqrt((path[at, 0] - x) ** 2 + (path[at, 1] - y) ** 2)
    step_m = math.sqrt((path[1, 0] - path[0, 0]) ** 2 + (path[1, 1] - path[0, 1]) ** 2)
    aim = min(at + int(max(_LEAST_LOOK_M + look_m, 2.0 * aside_m) / max(step_m, 0.02)) + 1, len(path) - 1)
    dx, dy = path[aim, 0] - x, path[aim, 1] - y
    return math.sqrt(dx * dx + dy * dy) + 1e-9, wrapped(bearing_rad(dx, dy) - yaw), aim == len(path) - 1
