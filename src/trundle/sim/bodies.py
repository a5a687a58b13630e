"""Things that move, and the rays that hit them. There are few, so they are intersected directly."""

import math
from dataclasses import dataclass

import numpy as np
import shapely

from trundle.arrays import Floats
from trundle.geometry.plane import Pose2, to_world
from trundle.jit import kernel
from trundle.sim.scene import disc, rectangle

PERSON_RADIUS_M = 0.25
_ROUND, _BOX = 0.0, 1.0


@dataclass(frozen=True, eq=False)
class Body:
    kind: str
    """`person`, `bicycle` or `car`."""
    pose: Pose2
    velocity_mps: Floats
    ground_m: float
    length_m: float
    width_m: float
    height_m: float
    stride_m: float = 0.0
    """How far a person's left foot is ahead of the hips."""
    action: str = ""

    def outline(self, after_s: float = 0.0) -> shapely.Polygon:
        x, y = self.pose[:2] + self.velocity_mps * after_s
        if self.kind == "person" and self.action != "fallen":
            return disc(np.array([x, y]), PERSON_RADIUS_M)
        return rectangle((x, y, self.pose[2]), self.length_m, self.width_m)

    def parts(self) -> list[list[float]]:
        """Upright prisms: shape, x, y, yaw, half length, half width, bottom, top, velocity."""
        length_m, width_m, height_m = self.length_m / 2, self.width_m / 2, self.height_m
        shapes: list[tuple[float, ...]]
        if self.kind == "car":
            shapes = [
                (_BOX, 0, 0, length_m, width_m, 0.15, 0.62),
                (_BOX, -0.2, 0, length_m / 2, width_m - 0.1, 0.62, 1),
            ]
        elif self.action == "fallen":
            shapes = [(_ROUND, 0, 0, length_m, width_m, 0.0, 1.0)]
        else:
            shapes = [(_ROUND, 0, 0, 0.13, 0.23, 0.48, 0.86), (_ROUND, 0, 0, 0.1, 0.09, 0.86, 1.0)]
            shapes += [(_ROUND, side * self.stride_m, side * 0.1, 0.075, 0.075, 0.0, 0.48) for side in (1, -1)]
            shapes += [(_BOX, 0, 0, length_m, 0.04, 0.0, 0.5)] if self.kind == "bicycle" else []
        return [
            [
                shape, *to_world(self.pose, np.array([x, y], float)), self.pose[2], half_x, half_y,
                self.ground_m + bottom * height_m, self.ground_m + top * height_m, *self.velocity_mps,
            ]
            for shape, x, y, half_x, half_y, bottom, top in shapes
        ]  # fmt: skip


def hit_bodies(bodies: list[Body], origins: Floats, directions: Floats, times_s: Floats, ranges_m: Floats) -> None:
    """Shorten the ranges of rays that meet a body, which moves on while the sweep lasts."""
    for body in bodies:
        reach_m = math.hypot(body.length_m, body.width_m) / 2 + 0.3
        _hit(np.array(body.parts()), np.array([*body.pose[:2], reach_m]), origins, directions, times_s, ranges_m)


@kernel
def _hit(parts: Floats, bound: Floats, origins: Floats, directions: Floats, times_s: Floats, ranges_m: Floats) -> None:
    vx, vy = parts[0, 8], parts[0, 9]
    cos, sin = math.cos(parts[0, 3]), math.sin(parts[0, 3])
    for n in range(len(origins)):
        ox, oy = origins[n, 0] - vx * times_s[n], origins[n, 1] - vy * times_s[n]
        dx, dy, dz = directions[n, 0], directions[n, 1], directions[n, 2]
        if abs((bound[0] - ox) * dy - (bound[1] - oy) * dx) > bound[2]:
            continue
        for k in range(len(parts)):
            # In the part's own frame, scaled so that it is a unit circle or square.
            px = ((ox - parts[k, 1]) * cos + (oy - parts[k, 2]) * sin) / parts[k, 4]
            py = ((oy - parts[k, 2]) * cos - (ox - parts[k, 1]) * sin) / parts[k, 5]
            ux, uy = (dx * cos + dy * sin) / parts[k, 4], (dy * cos - dx * sin) / parts[k, 5]
            enter, leave = _slab(origins[n, 2], dz, parts[k, 6], parts[k, 7], 0.0, ranges_m[n])
            if parts[k, 0] == _BOX:
                enter, leave = _slab(px, ux, -1.0, 1.0, enter, leave)
                enter, leave = _slab(py, uy, -1.0, 1.0, enter, leave)
            else:
                a, b = ux * ux + uy * uy + 1e-12, px * ux + py * uy
                root = b * b - a * (px * px + py * py - 1.0)
                if root < 0.0:
                    continue
                enter, leave = max(enter, (-b - math.sqrt(root)) / a), min(leave, (-b + math.sqrt(root)) / a)
            if 0.0 < enter < leave:
                ranges_m[n] = enter


@kernel
def _slab(start: float, rate: float, low: float, high: float, enter: float, leave: float) -> tuple[float, float]:
    rate = rate if abs(rate) > 1e-12 else 1e-12
    first, second = (low - start) / rate, (high - start) / rate
    return max(enter, min(first, second)), min(leave, max(first, second))
