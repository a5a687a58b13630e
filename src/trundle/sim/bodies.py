"""Things that move, and the rays that hit them. There are few, so they are intersected directly."""

import math
from dataclasses import dataclass

import numpy as np
import shapely

from trundle.arrays import Floats
from trundle.geometry.plane import Pose2, to_world
from trundle.jit import inner_kernel, kernel
from trundle.sim.scene import disc, polygon, rectangle

PERSON_RADIUS_M = 0.25
LYING_M = 0.28
PEOPLE = ("person", "child")
ALIVE = (*PEOPLE, "dog", "bicycle")
_ROUND, _BOX = 0.0, 1.0
_UNIT_CIRCLE = np.array([(math.cos(k * math.tau / 24), math.sin(k * math.tau / 24)) for k in range(24)])
_SPRIGS = 14


@dataclass(frozen=True, eq=False)
class Body:
    kind: str
    """`person`, `child`, `dog`, `bicycle`, `car`, `door`, `box` or `plant`."""
    pose: Pose2
    velocity_mps: Floats
    ground_m: float
    length_m: float
    width_m: float
    height_m: float
    stride_m: float = 0.0
    """How far a person's left foot is ahead of the hips, or a plant's top is blown over."""
    action: str = ""
    bottom_m: float = 0.0
    """Of its underside, above the ground. Its height is measured from there."""

    def outline(self, after_s: float = 0.0) -> shapely.Polygon:
        x, y = self.pose[:2] + self.velocity_mps * after_s
        if self.action == "fallen" or self.kind == "plant":
            return ellipse((x, y, self.pose[2]), self.length_m, self.width_m)
        if self.kind in PEOPLE:
            return disc(np.array([x, y]), self.width_m / 2)
        return rectangle((x, y, self.pose[2]), self.length_m, self.width_m)

    def parts(self) -> list[list[float]]:
        """Upright prisms: shape, x, y, yaw, half length, half width, bottom, top, velocity."""
        (own_x, own_y, yaw), velocity = map(float, self.pose), self.velocity_mps.tolist()
        cos, sin, base_m = math.cos(yaw), math.sin(yaw), self.ground_m + self.bottom_m
        return [
            [
                shape, own_x + x * cos - y * sin, own_y + x * sin + y * cos, yaw, half_x, half_y,
                base_m + bottom * self.height_m, base_m + top * self.height_m, *velocity,
            ]
            for shape, x, y, half_x, half_y, bottom, top in self._shapes()
        ]  # fmt: skip

    def _shapes(self) -> list[tuple[float, ...]]:
        """In its own frame: shape, x, y, half length, half width, and bottom and top as shares of its height."""
        half_x, half_y, stride_m = self.length_m / 2, self.width_m / 2, self.stride_m
        if self.kind == "car":
            return [(_BOX, 0, 0, half_x, half_y, 0.15, 0.62), (_BOX, -0.2, 0, half_x / 2, 0.89 * half_y, 0.62, 1)]
        if self.action == "fallen":
            return [(_ROUND, 0, 0, half_x, half_y, 0.0, 1.0)]
        if self.kind in ("box", "door"):
            return [(_BOX, 0, 0, half_x, half_y, 0.0, 1.0)]
        if self.kind == "plant":
            return [(_ROUND, 0, 0, 0.02, 0.02, 0.0, 0.5), *(self._sprig(k) for k in range(_SPRIGS))]
        shapes: list[tuple[float, ...]]
        if self.kind == "dog":
            shapes = [(_BOX, -0.2 * half_x, 0, 0.8 * half_x, half_y, 0.4, 0.85)]
            shapes += [(_ROUND, 0.7 * half_x, 0, 0.3 * half_x, 0.7 * half_y, 0.6, 1.0)]
            legs = [(end * 0.55 * half_x - 0.2 * half_x, end, side) for end in (1, -1) for side in (1, -1)]
            return shapes + [(_ROUND, x + a * b * stride_m, b * 0.6 * half_y, 0.02, 0.02, 0.0, 0.4) for x, a, b in legs]
        size = half_y / PERSON_RADIUS_M
        shapes = [(_ROUND, 0, 0, 0.13 * size, 0.23 * size, 0.48, 0.86), (_ROUND, 0, 0, 0.1, 0.09, 0.86, 1.0)]
        shapes += [(_ROUND, k * stride_m, k * 0.1 * size, 0.075 * size, 0.075 * size, 0.0, 0.48) for k in (1, -1)]
        return shapes + ([(_BOX, 0, 0, half_x, 0.04, 0.0, 0.5)] if self.kind == "bicycle" else [])

    def _sprig(self, k: int) -> tuple[float, ...]:
        """They wind up round the stem by the golden angle, and the higher ones are blown farther."""
        up, turn = (k + 1) / _SPRIGS, 2.4 * k
        x = 0.35 * self.length_m * math.cos(turn) + self.stride_m * up
        y = 0.35 * self.width_m * math.sin(turn) + 0.4 * self.stride_m * up * math.cos(1.7 * k)
        return _ROUND, x, y, 0.14 * self.length_m, 0.14 * self.width_m, 0.8 * up, 0.8 * up + 0.2


def ellipse(pose: Pose2, length_m: float, width_m: float) -> shapely.Polygon:
    return polygon(to_world(pose, _UNIT_CIRCLE * [length_m / 2, width_m / 2]))


def hit_bodies(
    bodies: list[Body], origins: Floats, directions: Floats, times_s: Floats, ranges_m: Floats, bundle: int = 1
) -> None:
    """Shorten the ranges of rays that meet a body, which moves on while the sweep lasts.

    Each run of `bundle` rays has one origin and time, as a LiDAR's column has, so most can be passed over whole.
    """
    fans = _fans(origins, directions, times_s, bundle)
    for body in bodies:
        bound = float(body.pose[0]), float(body.pose[1]), math.hypot(body.length_m, body.width_m) / 2 + 0.3
        _hit_by_fans(np.array(body.parts()), bound, fans, origins, directions, times_s, ranges_m)


@kernel
def _fans(origins: Floats, directions: Floats, times_s: Floats, bundle: int) -> Floats:
    """For each bundle, seen from above: its origin, time and heading, and how far a ray strays from that per metre."""
    fans = np.empty((len(origins) // bundle, 6))
    for k in range(len(fans)):
        middle, stray = k * bundle + bundle // 2, 0.0
        level = math.sqrt(directions[middle, 0] ** 2 + directions[middle, 1] ** 2) + 1e-9
        ux, uy = directions[middle, 0] / level, directions[middle, 1] / level
        for n in range(k * bundle, (k + 1) * bundle):
            along, across = directions[n, 0] * ux + directions[n, 1] * uy, directions[n, 1] * ux - directions[n, 0] * uy
            stray = max(stray, abs(across) / along if along > 1e-6 else 1e6)
        fans[k, 0], fans[k, 1], fans[k, 2] = origins[middle, 0], origins[middle, 1], times_s[middle]
        fans[k, 3], fans[k, 4], fans[k, 5] = ux, uy, stray
    return fans


@kernel
def _hit_by_fans(
    parts: Floats, bound: tuple[float, float, float], fans: Floats, origins: Floats, directions: Floats,
    times_s: Floats, ranges_m: Floats,
) -> None:  # fmt: skip
    bundle = len(origins) // max(len(fans), 1)
    for k in range(len(fans)):
        dx, dy = bound[0] + parts[0, 8] * fans[k, 2] - fans[k, 0], bound[1] + parts[0, 9] * fans[k, 2] - fans[k, 1]
        farthest_m, aside_m = dx * fans[k, 3] + dy * fans[k, 4] + bound[2], abs(dx * fans[k, 4] - dy * fans[k, 3])
        if fans[k, 5] >= 1e6 or (farthest_m > 0.0 and aside_m < bound[2] + fans[k, 5] * farthest_m):
            _hit(parts, k * bundle, (k + 1) * bundle, origins, directions, times_s, ranges_m)


@inner_kernel
def _hit(
    parts: Floats, first: int, end: int, origins: Floats, directions: Floats, times_s: Floats, ranges_m: Floats
) -> None:
    vx, vy = parts[0, 8], parts[0, 9]
    cos, sin = math.cos(parts[0, 3]), math.sin(parts[0, 3])
    for n in range(first, end):
        ox, oy = origins[n, 0] - vx * times_s[n], origins[n, 1] - vy * times_s[n]
        dx, dy, dz = directions[n, 0], directions[n, 1], directions[n, 2]
        for k in range(len(parts)):
            enter, leave = _slab(origins[n, 2], dz, parts[k, 6], parts[k, 7], 0.0, ranges_m[n])
            if enter >= leave:
                continue
            # In the part's own frame, scaled so that it is a unit circle or square.
            px = ((ox - parts[k, 1]) * cos + (oy - parts[k, 2]) * sin) / parts[k, 4]
            py = ((oy - parts[k, 2]) * cos - (ox - parts[k, 1]) * sin) / parts[k, 5]
            ux, uy = (dx * cos + dy * sin) / parts[k, 4], (dy * cos - dx * sin) / parts[k, 5]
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


@inner_kernel
def _slab(start: float, rate: float, low: float, high: float, enter: float, leave: float) -> tuple[float, float]:
    rate = rate if abs(rate) > 1e-12 else 1e-12
    first, second = (low - start) / rate, (high - start) / rate
    return max(enter, min(first, second)), min(leave, max(first, second))
