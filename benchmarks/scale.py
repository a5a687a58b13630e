"""One drive replayed in a generated map of 1 km² and in one of 10 km².

The city repeats a block of 128 m. Its tiles are built once and linked into place, which tile-local coordinates allow.
"""

import json
import math
import subprocess
import sys
from itertools import product

import numpy as np
import shapely

from benchmarks.common import SCRATCH, table
from trundle.bags.writer import BagWriter
from trundle.files.tum import write_tum
from trundle.geometry.poses import from_xyz_rpy
from trundle.geometry.trajectory import Trajectory
from trundle.mapping.from_drive import build_map
from trundle.maps.manifest import Manifest, TileEntry, write_manifest
from trundle.maps.places import PLACES, Places, read_descriptors, read_places, write_places
from trundle.maps.store import MapStore, checksum, tile_name
from trundle.sensors.measurements import Odometry
from trundle.settings import Settings
from trundle.sim.lidar import Lidar, LidarSpec
from trundle.sim.scene import Scene, Solid, flat

PERIOD_M, PERIOD_TILES = 128.0, 4


def make_lidar():
    rng, meshes = np.random.default_rng(0), [flat(shapely.box(-300, -300, 400, 400), 0.0)]
    boxes = [
        (x, y + 32 * street, x + rng.uniform(1, 10), y + 32 * street + rng.uniform(1, 8), rng.uniform(2, 14))
        for street in range(4)
        for x, y in rng.uniform((0, 5), (118, 19), (30, 2))
    ]
    for (x0, y0, x1, y1, top), i, j in product(boxes, (-1, 0, 1, 2), (-1, 0, 1)):
        meshes.append(Solid("", shapely.box(x0, y0, x1, y1), 0, top).triangles() + np.array([i, j, 0]) * PERIOD_M)
    return Lidar(LidarSpec(), Scene(meshes), rng)


def survey_block(lidar):
    places = [(x, y) for y in range(-32, 161, 32) for x in range(-32, 161, 3)]
    poses = Trajectory((k * 10**9, from_xyz_rpy(x, y)) for k, (x, y) in enumerate(places))
    scans = (lidar.sweep(stamp, [pose, pose], []) for stamp, pose in zip(poses.stamps_ns, poses.poses, strict=True))
    still = (type(scan)(scan.stamp_ns, scan.points_lidar, None, scan.T_base_lidar) for scan in scans)
    build_map(still, poses, SCRATCH / "block", Settings())
    return MapStore(SCRATCH / "block")


def repeat_block(block, area_km2):
    folder, side, entries = SCRATCH / f"city{area_km2}", math.ceil(math.sqrt(area_km2) * 1000 / 32), []
    (folder / "tiles").mkdir(parents=True)
    first = block.key_of(np.zeros(2))
    for i, j in product(range(-4, side - 4), repeat=2):
        key, source = (first[0] + i, first[1] + j), (first[0] + i % PERIOD_TILES, first[1] + j % PERIOD_TILES)
        (folder / tile_name(key)).hardlink_to(block.folder / tile_name(source))
        entries.append(TileEntry(x=key[0], y=key[1], points=0, sha256=block.tile_checksums[source]))
    places = read_places(block)
    own = ((places.positions_m[:, :2] >= 0) & (places.positions_m[:, :2] < PERIOD_M)).all(axis=1)
    shifts = PERIOD_M * np.array([(i, j, 0) for i, j in product(range(-1, side // PERIOD_TILES - 1), repeat=2)])
    columns = (
        np.tile(column[own], len(shifts)) for column in (places.support, places.weak_direction_rad, places.error_m)
    )
    descriptors = np.tile(read_descriptors(block, len(own))[own], (len(shifts), 1))
    write_places(
        folder,
        block.grid_origin_m,
        Places((shifts[:, None] + places.positions_m[own]).reshape(-1, 3), *columns),
        descriptors,
    )
    write_manifest(
        folder,
        Manifest(
            grid_origin_m=block.grid_origin_m.tolist(),
            tiles=entries,
            files={PLACES: checksum((folder / PLACES).read_bytes())},
        ),
    )
    return folder, len(entries)


def record_drive(lidar, length_m=600, step_m=0.4):
    truth = Trajectory()
    with BagWriter(SCRATCH / "drive") as writer:
        for step in range(round(length_m / step_m)):
            stamp_ns, x = 10**18 + step * 10**8, step * step_m
            truth.add(stamp_ns, from_xyz_rpy(x, 0.5))
            for ahead in (0, 1):
                writer.write(
                    Odometry(stamp_ns + ahead * 10**8, from_xyz_rpy(1.02 * (x + ahead * step_m))),
                    stamp_ns + ahead * 10**8,
                )
            sweep = [from_xyz_rpy(x % PERIOD_M + ahead_m, 0.5) for ahead_m in (0.0, step_m)]
            writer.write(lidar.sweep(stamp_ns, sweep, []), stamp_ns + 10**8)
    write_tum(SCRATCH / "drive.tum", truth)


def main():
    lidar, rows = make_lidar(), []
    block = survey_block(lidar)
    record_drive(lidar)
    subprocess.run([sys.executable, "-c", "from trundle.warmup import warm_all; warm_all()"], check=True)
    for area_km2 in (1, 10):
        folder, tiles = repeat_block(block, area_km2)
        command = [
            "replay",
            SCRATCH / "drive",
            "--map",
            folder,
            "--initial-pose=0,0.5,0,0",
            "--reference",
            SCRATCH / "drive.tum",
        ]
        subprocess.run(
            [sys.executable, "-m", "trundle", *command, "-o", SCRATCH / "run"], check=True, capture_output=True
        )
        summary = json.loads((SCRATCH / "run/summary.json").read_text())
        timing = summary["timing_ms"]["localization"]
        rows.append(
            [
                f"{area_km2} km²",
                tiles,
                timing["median"],
                timing["p99"],
                summary["peak_memory_mb"],
                summary["localization_rmse_m"],
            ]
        )
    table(["Map", "Tiles", "Median ms a scan", "p99", "Peak MB, whole process", "RMSE (m)"], rows)
