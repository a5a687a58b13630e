"""A district's ground as one scenario changes it: dug up, uneven or wet."""

import math
from collections.abc import Iterable, Sequence

import numpy as np
import shapely

from trundle.arrays import Floats
from trundle.geometry.plane import compose, to_body, to_world
from trundle.sim.district import KERB_M
from trundle.sim.props import Hole, Paving, Puddle
from trundle.sim.scene import Scene, Solid, flat, rectangle

_FACET_M = 0.125
_FILM_M = 0.01
_NO_RETURN_M = 1e6
_ROCK_M = 0.05


def dug(surfaces: list[Floats], holes: Sequence[Hole]) -> list[Floats]:
    """With the holes cut out of all level ground, and their floors and walls added."""
    if not holes:
        return surfaces
    mouths = shapely.union_all([hole.outline() for hole in holes])
    shapely.prepare(mouths)
    return [*(_cut(surface, mouths) for surface in surfaces), *map(_pit, holes)]


def _cut(triangles: Floats, mouths: shapely.Geometry) -> Floats:
    heights_m = triangles[..., 2]
    level = np.flatnonzero((np.ptp(heights_m, axis=1) == 0) & (heights_m[:, 0] <= KERB_M))
    cut = level[shapely.intersects(mouths, shapely.polygons(triangles[level, :, :2]))]
    rests = [flat(shapely.Polygon(each[:, :2]).difference(mouths), each[0, 2]) for each in triangles[cut]]
    return np.vstack([np.delete(triangles, cut, axis=0), *rests])


def _pit(hole: Hole) -> Floats:
    mouth, (length_m, width_m) = hole.outline(), hole.size_m
    bed_m, tread_m = KERB_M - hole.depth_m - _ROCK_M, length_m / hole.steps
    lining = shapely.Polygon(shapely.get_exterior_ring(mouth.buffer(_ROCK_M, quad_segs=1)), [mouth.exterior])
    # The lining ends just under the paving, so that the two do not lie in one plane.
    parts = [Solid("", lining, bed_m, KERB_M - 1e-3)]
    for step in range(hole.steps):
        tread = rectangle(compose(hole.pose, ((step + 0.5) * tread_m - length_m / 2, 0.0, 0.0)), tread_m, width_m)
        parts.append(Solid("", tread, bed_m, KERB_M - hole.depth_m * (step + 1) / hole.steps))
    return np.vstack([part.triangles() for part in parts])


def paved(paving: Paving) -> Floats:
    """Triangles that lie on the sidewalk."""
    along_m, aside_m = np.meshgrid(
        *(
            np.linspace(-side_m / 2, side_m / 2, math.ceil(side_m / facet_m) + 1)
            for side_m, facet_m in zip(paving.size_m, (_FACET_M, 2 * _FACET_M), strict=True)
        )
    )
    xy = to_world(paving.pose, np.stack([along_m, aside_m], axis=-1))
    grid = np.dstack([xy, KERB_M + paving.heights_m(along_m, aside_m)])
    a, b, c, d = (part.reshape(-1, 3) for part in (grid[:-1, :-1], grid[:-1, 1:], grid[1:, 1:], grid[1:, :-1]))
    return np.vstack([np.stack([a, b, c], axis=1), np.stack([a, c, d], axis=1)])


class WetScene(Scene):
    """As lasers and depth cameras see it. Water mirrors the fixed world only."""

    def __init__(self, meshes: Iterable[Floats], puddles: Sequence[Puddle], rng: np.random.Generator) -> None:
        super().__init__(meshes)
        self._puddles, self._rng = puddles, rng

    def cast(self, origins: Floats, directions: Floats) -> Floats:
        ranges_m = super().cast(origins, directions)
        if not self._puddles:
            return ranges_m
        heights_m = origins[:, 2] + directions[:, 2] * np.minimum(ranges_m, _NO_RETURN_M)
        grounded = np.flatnonzero((np.abs(heights_m - KERB_M) < 1e-3) | (np.abs(heights_m) < 1e-3))
        spots = origins[grounded] + directions[grounded] * ranges_m[grounded, None]
        for puddle in self._puddles:
            along_m, aside_m = np.abs(to_body(puddle.pose, spots[:, :2])).T
            wet = np.flatnonzero((along_m < puddle.size_m[0] / 2) & (aside_m < puddle.size_m[1] / 2))
            lots = self._rng.random(len(wet))
            ranges_m[grounded[wet[lots < puddle.lost]]] = _NO_RETURN_M
            if len(mirrored := wet[lots >= 1 - puddle.mirrored]):
                rays = grounded[mirrored]
                onward_m = super().cast(spots[mirrored] + [0, 0, _FILM_M], directions[rays] * [1, 1, -1])
                ranges_m[rays] += np.minimum(onward_m, _NO_RETURN_M)
        return ranges_m
