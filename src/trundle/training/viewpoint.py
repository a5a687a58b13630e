"""Where a random view looks, as if the camera had stood elsewhere on the same ground.

A step to the side shears the picture of flat ground about the horizon, and a change of height stretches it. So a
picture taken from the road also shows its sidewalk as from on top. Picture coordinates run from -1 to 1.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from trundle.arrays import Bools, Floats

_MOVED_SHARE, _ONTO_PAVEMENT_SHARE = 0.6, 0.7
_MOST_SHEAR, _MOST_ZOOM = 2.0, 2.5
_PLACES, _LEAST_DEPTH = 32, 0.12


@dataclass(frozen=True)
class Layout:
    vanishing: tuple[float, float]
    """Where the ground ends, far off."""
    pavement: Floats
    ground: Floats
    """Some (x, y) on each, mostly near ones."""

    @classmethod
    def of(cls, is_pavement: Bools, is_ground: Bools) -> "Layout":
        pavement, ground = (
            (np.argwhere(mask[::4, ::4])[:, ::-1] * 8 + 1) / mask.shape[::-1] - 1 for mask in (is_pavement, is_ground)
        )
        if not len(ground):
            return cls((0.0, 1.0), pavement, ground)
        farthest = ground[: len(ground) // 50 + 1]
        x, y = float(np.median(farthest[:, 0])), float(np.median(farthest[:, 1])) - 0.06
        return cls((x, y), _near_places(pavement, y), _near_places(ground, y))


class Viewpoint(NamedTuple):
    x: float
    y: float
    half_width: float
    """Negative if mirrored."""
    half_height: float
    roll_rad: float
    horizon: float
    shear: float = 0.0
    squeeze: float = 1.0


def draw_viewpoint(layout: Layout, rng: np.random.Generator) -> Viewpoint:
    mirror, roll_rad = 1 - 2 * int(rng.integers(2)), rng.normal(0, 0.05) * (rng.random() < 0.4)
    aspect, horizon = np.exp(rng.uniform(-0.15, 0.15)), layout.vanishing[1]
    places = layout.pavement if rng.random() < _ONTO_PAVEMENT_SHARE else layout.ground
    if rng.random() > _MOVED_SHARE or not len(places):
        half = np.exp(rng.uniform(np.log(0.55), np.log(1.3)))
        # Centres are drawn past the border and pushed back, or the edges of a picture would rarely be seen.
        x, y = np.clip(rng.uniform(-1.3, 1.3, 2), -1, 1) * abs(1 - half)
        y = abs(y) if len(places) and rng.random() < 0.5 else y
        return Viewpoint(x, y, mirror * half * aspect, half, roll_rad, horizon)
    foot_x, foot_y = places[rng.integers(len(places))]
    depth, squeeze = foot_y - horizon, np.exp(rng.uniform(-0.7, 0.15))
    shear = np.clip(rng.uniform(0.3, 1.2) * (foot_x - layout.vanishing[0]) / depth, -_MOST_SHEAR, _MOST_SHEAR)
    half = np.clip(depth / squeeze / rng.uniform(0.6, 1.7), 1 / _MOST_ZOOM, 1.1)
    x = foot_x - shear * depth + rng.normal(0, 0.15) * half
    bottom = horizon + min(depth * rng.uniform(1.0, 1.2), 1 - horizon) / squeeze
    return Viewpoint(x, bottom - half, mirror * half * aspect, half, roll_rad, horizon, shear, squeeze)


def _near_places(points: Floats, horizon: float) -> Floats:
    points = points[points[:, 1] > horizon + _LEAST_DEPTH]
    if not len(points):
        return points
    weights = np.cumsum((points[:, 1] - horizon) ** 2)
    return points[np.searchsorted(weights, (np.arange(_PLACES) + 0.5) / _PLACES * weights[-1])]
