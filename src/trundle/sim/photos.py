"""Labelled pictures of generated districts: `python -m trundle.sim.photos FOLDER`. The renderer gives the labels."""

import json
import math
import sys
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np
import shapely

from trundle.arrays import Pixels
from trundle.files.images import write_png
from trundle.geometry.plane import to_world
from trundle.sim.appearance import CLASSES
from trundle.sim.camera import Camera, CameraSpec
from trundle.sim.district import KERB_M, DistrictSpec, park_cars
from trundle.sim.generate import generate_district
from trundle.sim.scene import Scene, Solid, rectangle
from trundle.sim.walkers import scatter_walkers

SPLITS = {"train": (20_000, 3000), "val": (30_000, 100), "test": (40_000, 200)}
"""The first district's seed, and the number of pictures. No shipped scenario uses these districts."""
_PER_DISTRICT, _MONO_SHARE = 25, 0.25


def photos(first_seed: int) -> Iterator[tuple[Pixels, Pixels]]:
    for seed in range(first_seed, first_seed + 10_000):
        yield from islice(_photos_of(seed), _PER_DISTRICT)


def _photos_of(seed: int) -> Iterator[tuple[Pixels, Pixels]]:
    rng, district = np.random.default_rng([seed, 4]), generate_district(DistrictSpec(seed=seed, block_m=(50, 40)))

    def somewhere(most_m: tuple[float, float]) -> shapely.Polygon:
        door = district.doors[rng.integers(len(district.doors))]
        x, y = to_world(door, rng.uniform((-6, -3), (6, 2)))
        return rectangle((x, y, door[2] + rng.normal(0, 0.5) * (rng.random() < 0.4)), *rng.uniform(0.2, 1, 2) * most_m)

    patches = [(str(rng.choice(["lawn", "roadway"])), somewhere((14, 4))) for _ in range(26)]
    solids = [Solid("obstacle", somewhere((1.6, 1.4)), 0.0, rng.uniform(0.3, 1.5)) for _ in range(20)]
    solids += district.solids + park_cars(district, 0.5, rng)
    ground, scene = Scene(district.surfaces), Scene(district.surfaces + [solid.triangles() for solid in solids])
    names = ["" for _ in district.surfaces] + [solid.name for solid in solids]
    bodies = [walker.step(0.1, [], KERB_M) for walker in scatter_walkers(district.promenades, 40, [], rng)]
    taken = shapely.union_all([*(solid.outline for solid in solids), *(body.outline() for body in bodies)]).buffer(0.5)
    lines = shapely.MultiLineString([way.points for way in district.footways])
    while True:
        along_m = rng.uniform(0, lines.length)
        here, ahead = shapely.get_coordinates(shapely.line_interpolate_point(lines, [along_m, along_m + 0.1]))
        x, y = here + rng.normal(0, 0.7, 2)
        yaw = math.atan2(*(ahead - here)[::-1]) + rng.integers(2) * math.pi + rng.normal(0, 0.6)
        if not shapely.contains_xy(taken, x, y):
            mount = (0.3, 0.0, rng.uniform(0.5, 1.1), rng.normal(0, 1.5), rng.uniform(5, 28), 0.0)
            camera = Camera(CameraSpec(field_of_view_deg=rng.uniform(75, 115), mount=mount), scene, names, patches, rng)
            picture, classes = camera.shoot(0, ground.settle((x, y, yaw), KERB_M), bodies)
            grey = np.repeat((picture.rgb @ [0.299, 0.587, 0.114]).round().astype(np.uint8)[..., None], 3, axis=2)
            yield grey if rng.random() < _MONO_SHARE else picture.rgb, classes


def write_photos(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "classes.json").write_text(json.dumps(CLASSES), encoding="utf-8")
    for split, (first_seed, count) in SPLITS.items():
        for index, pair in enumerate(islice(photos(first_seed), count)):
            for name, pixels in zip((split, f"{split}annot"), pair, strict=True):
                (folder / name).mkdir(parents=True, exist_ok=True)
                write_png(folder / name / f"{index:04d}.png", pixels)


if __name__ == "__main__":
    write_photos(Path(sys.argv[1]))
