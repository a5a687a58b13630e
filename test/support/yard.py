"""A user's map, from a cloud: a sloping yard, high above the datum, with a wall across one of its two ways."""

import json

import numpy as np

from support import succeeds
from trundle.files.clouds import write_chunks

WAYS = [[(2, 0), (38, 0)], [(10, 0), (10, 12), (30, 12)]]
WALL_X = 20


def ground_m(x):
    return 31 + 0.04 * x


def make_yard(folder):
    rng = np.random.default_rng(0)
    ground = rng.uniform((-12, -10, 0), (52, 22, 0.01), (16_000, 3))
    walls = [
        ((-10, -6), (14, -6)),
        ((14, -6), (14, -9)),
        ((19, -5), (45, -7)),
        ((WALL_X, 9), (WALL_X, 16)),
        ((-8, -6), (-8, 18)),
    ]
    walls += [((-8, 18), (48, 19)), ((46, -7), (44, 9)), ((14, 4), (18, 5)), ((26, 4), (26, 7)), ((3, 4), (5, 7))]
    parts = [ground]
    for start, end in np.array(walls, float):
        shares = rng.random((round(120 * np.hypot(*(end - start))), 1))
        parts.append(np.column_stack([start + shares * (end - start), rng.uniform(0, 3, len(shares))]))
    points = np.vstack(parts)
    points[:, 2] += ground_m(points[:, 0])
    write_chunks(folder / "yard.pcd", [points], len(points), np.array([points.min(axis=0), points.max(axis=0)]))
    succeeds("map", "import", folder / "yard.pcd", "--origin", "60.17,24.94,0", "-o", folder / "map")
    features = [drawing("LineString", way, kind="footway", width_m=2.4) for way in WAYS]
    features.append(drawing("Point", (34, 0), kind="stop", name="Café <b>", yaw_deg=180))
    return succeeds("map", "footways", written(folder / "ways.geojson", features), "--map", folder / "map")


def drawing(shape, coordinates, **properties):
    return {"type": "Feature", "properties": properties, "geometry": {"type": shape, "coordinates": coordinates}}


def written(path, features):
    path.write_text(json.dumps({"type": "FeatureCollection", "frame": "map", "features": features}))
    return path
