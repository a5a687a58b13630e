"""People on foot."""

import math
from dataclasses import dataclass

import numpy as np
import shapely

from trundle.arrays import Floats
from trundle.geometry.plane import Polyline, point_at
from trundle.jit import kernel
from trundle.sim.bodies import LYING_M, PERSON_RADIUS_M, Body
from trundle.sim.scripts import USUAL_SIZES_M

_BAND_M = 1.15
"""How far to either side of its line a walker may step."""
NOTICE_M, _SIDESTEP_MPS, _GAP_M = 2.5, 0.6, 0.1
_PATIENCE_S = 5.0
_DOG_RADIUS_M = 0.32


@dataclass(eq=False)
class Walker:
    """Follows a line, round and round if it is closed. An attentive one steps round what is just ahead."""

    line: Polyline
    station_m: float
    speed_mps: float
    """Negative to walk the line backwards."""
    offset_m: float = 0.0
    """To the left of the line."""
    height_m: float = 1.75
    attentive: bool = True
    kind: str = "person"
    action: str | None = None
    heading_rad: float = 0.0
    heedless: bool = False
    """Steps round the robot only once it has stood nearby."""
    has_noticed_robot: bool = False
    _held_s: float = 0.0

    @property
    def xy(self) -> Floats:
        return self._place(self.station_m, self.offset_m)[0]

    def step(self, duration_s: float, things: list[shapely.Polygon], ground_m: float) -> Body:
        """Walk on, and return the body as it moves during this step. `things` are those within `NOTICE_M`."""
        before, along = self._place(self.station_m, self.offset_m)
        station_m, offset_m = self.station_m + self.speed_mps * duration_s, self.offset_m
        near = things if self.attentive else []
        if near:
            offset_m += (
                np.clip(self._free_offset(before, along, near) - offset_m, -1.0, 1.0) * _SIDESTEP_MPS * 2 * duration_s
            )
        moves = ((station_m, offset_m), (self.station_m, offset_m), (self.station_m, self.offset_m))
        radius_m = _DOG_RADIUS_M if self.kind == "dog" else PERSON_RADIUS_M
        chosen = next(move for move in moves if not (near and _bumps(before, self._place(*move)[0], near, radius_m)))
        self._held_s = 0.0 if chosen[0] != self.station_m else self._held_s + duration_s
        if self._held_s > _PATIENCE_S:
            self.speed_mps, self._held_s = -self.speed_mps, 0.0
        self.station_m, self.offset_m = chosen
        velocity = (self.xy - before) / duration_s
        if math.hypot(*velocity) > 0.2:
            self.heading_rad = math.atan2(velocity[1], velocity[0])
        length_m, width_m, _ = USUAL_SIZES_M[self.kind]
        pose, stride_m = (before[0], before[1], self.heading_rad), 0.34 * width_m * math.sin(4.3 * self.station_m)
        moving = math.hypot(*velocity) > 0.2
        action = (
            self.action if self.action and (moving or self.action != "running") else "walking" if moving else "standing"
        )
        if action == "fallen":
            return Body(self.kind, pose, velocity, ground_m, self.height_m, 0.5, LYING_M, action=action)
        return Body(self.kind, pose, velocity, ground_m, length_m, width_m, self.height_m, stride_m, action)

    def _place(self, station_m: float, offset_m: float) -> tuple[Floats, Floats]:
        return _beside(self.line.points, self.line.stations_m, float(station_m), float(offset_m))

    def _free_offset(self, xy: Floats, along: Floats, near: list[shapely.Polygon]) -> float:
        """The nearest offset from which the next few steps are clear."""
        offsets_m = np.append(np.linspace(-_BAND_M, _BAND_M, 11), self.offset_m)
        starts = xy + np.outer(offsets_m - self.offset_m, [-along[1], along[0]])
        steps = shapely.linestrings(
            np.stack([starts, starts + along * math.copysign(NOTICE_M, self.speed_mps)], axis=1)
        )
        gaps_m = np.min([shapely.distance(steps, thing) for thing in near], axis=0)
        return float(
            offsets_m[np.argmax(10 * np.minimum(gaps_m, PERSON_RADIUS_M + 0.25) - abs(offsets_m - self.offset_m))]
        )


@kernel
def _beside(points: Floats, stations_m: Floats, station_m: float, offset_m: float) -> tuple[Floats, Floats]:
    """A place to the left of a line, and the line's heading there, eased round corners."""
    closed = points[0, 0] == points[-1, 0] and points[0, 1] == points[-1, 1] and stations_m[-1] > 0
    around = np.empty((3, 2))
    for k in range(3):
        wanted_m = station_m + 0.7 * (k - 1)
        around[k, 0], around[k, 1] = point_at(points, stations_m, wanted_m % stations_m[-1] if closed else wanted_m)
    dx, dy = around[2, 0] - around[0, 0], around[2, 1] - around[0, 1]
    length_m = max(math.hypot(dx, dy), 1e-9)
    dx, dy = dx / length_m, dy / length_m
    return np.array([around[1, 0] - offset_m * dy, around[1, 1] + offset_m * dx]), np.array([dx, dy])


def _bumps(before: Floats, after: Floats, things: list[shapely.Polygon], radius_m: float) -> bool:
    return any(
        thing.distance(shapely.Point(after)) < min(radius_m + _GAP_M, thing.distance(shapely.Point(before)))
        for thing in things
    )


def scatter_walkers(
    promenades: list[Polyline], count: int, keep_clear: list[shapely.Polygon], rng: np.random.Generator
) -> list[Walker]:
    lengths_m = np.array([line.length_m for line in promenades])
    walkers: list[Walker] = []
    for _ in range(20 * count if promenades else 0):
        line = promenades[rng.choice(len(promenades), p=lengths_m / lengths_m.sum())]
        speed_mps = rng.choice([-1, 1]) * rng.uniform(0.8, 1.7)
        walker = Walker(line, rng.uniform(0, line.length_m), speed_mps, rng.uniform(-1, 1), rng.uniform(1.2, 1.95))
        if len(walkers) < count and all(thing.distance(shapely.Point(walker.xy)) > 1.5 for thing in keep_clear):
            walkers.append(walker)
    return walkers


def diversify(
    walkers: list[Walker], child_share: float, dog_share: float, heedless_share: float, rng: np.random.Generator
) -> None:
    """Makes some of them children or dogs, and some heedless."""
    for walker in walkers:
        lot, growth, walker.heedless = rng.random(), rng.random(), rng.random() < heedless_share
        if lot < child_share:
            walker.kind, walker.height_m = "child", 0.75 + 0.45 * growth
        elif lot < child_share + dog_share:
            walker.kind, walker.height_m = "dog", 0.25 + 0.35 * growth
