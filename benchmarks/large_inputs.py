"""Through the command line: the memory that 20 million points take, and the time that a wide street map takes."""

import os
import subprocess
import sys
from time import perf_counter

import numpy as np
import osmium

from benchmarks.common import SCRATCH, data, table
from trundle.files.clouds import write_chunks, write_cloud
from trundle.geometry.geodesy import GeodeticOrigin
from trundle.maps.manifest import read_manifest, write_manifest
from trundle.maps.store import tile_name

POINTS, SIDE_M = 20_000_000, 250.0
ORIGIN = GeodeticOrigin(latitude_deg=60.1685, longitude_deg=24.942)


def run(*arguments):
    """Seconds, and peak megabytes."""
    code = "import atexit, trundle.cli; from trundle.report.run import peak_memory_mb as peak"
    code += "; atexit.register(lambda: print(peak())); trundle.cli.main()"
    began, command = perf_counter(), [sys.executable, "-c", code, "map", *map(str, arguments)]
    printed = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    return perf_counter() - began, float(printed.split()[-1])


def yard(rng, count):
    """Ground, and a wall every 50 m."""
    points = rng.uniform((0, 0, 0), (SIDE_M, SIDE_M, 6), (count, 3))
    points[: count // 4, 0] = points[: count // 4, 0] // 50 * 50
    points[count // 4 :, 2] = 0.0
    return points


def widen(folder):
    """One tile again and again, until the map holds that many points."""
    manifest = read_manifest(folder)
    tile = max(manifest.tiles, key=lambda each: each.points)
    tiles = [tile.model_copy(update={"x": 100 + k % 40, "y": k // 40}) for k in range(POINTS // tile.points + 1)]
    for each in tiles:
        os.link(folder / tile_name((tile.x, tile.y)), folder / tile_name((each.x, each.y)))
    write_manifest(folder, manifest.model_copy(update={"tiles": tuple(tiles)}))


def extract(output, bounds_deg):
    west, south, east, north = bounds_deg
    source = str(data("osm/helsinki.osm.pbf"))
    nodes = osmium.FileProcessor(source, osmium.osm.NODE)
    inside = {each.id for each in nodes if west < each.lon < east and south < each.lat < north}
    with osmium.BackReferenceWriter(str(output), source, remove_tags=False) as writer:
        for way in osmium.FileProcessor(source, osmium.osm.WAY):
            if any(node.ref in inside for node in way.nodes):
                writer.add(way)
    return output


def clouds():
    rng, rows = np.random.default_rng(0), []
    for suffix in (".pcd", ".ply"):
        chunks = (yard(rng, POINTS // 40) for _ in range(40))
        write_chunks(file := SCRATCH / f"cloud{suffix}", chunks, POINTS, np.array([[0.0] * 3, [SIDE_M] * 3]))
        rows.append([f"`import` of {suffix}", *run("import", file, "-o", SCRATCH / "large")])
    widen(SCRATCH / "large")
    for suffix in (".pcd", ".laz"):
        rows.append([f"`export` to {suffix}", *run("export", SCRATCH / "large", "-o", SCRATCH / f"out{suffix}")])
    table(["20 million points", "Time (s)", "Peak (MB)"], [[name, f"{s:.0f}", f"{mb:.0f}"] for name, s, mb in rows])


def streets():
    write_cloud(SCRATCH / "small.pcd", yard(np.random.default_rng(0), 20_000))
    run("import", SCRATCH / "small.pcd", "--origin", "60.1685,24.942,0", "-o", folder := SCRATCH / "small")
    rows = []
    for suffix in (".osm.pbf", ".osm"):
        own = extract(SCRATCH / f"own{suffix}", ORIGIN.bounds_deg((0, 0, SIDE_M, SIDE_M)))
        whole = extract(SCRATCH / f"whole{suffix}", (-180, -90, 180, 90))
        own_s, whole_s = (min(run("footways", each, "--map", folder)[0] for _ in range(2)) for each in (own, whole))
        rows.append([suffix, f"{own_s:.1f}", f"{whole_s:.1f}", f"{whole_s / own_s:.2f}"])
    table(["`map footways`", "The map's own area (s)", "All of the extract (s)", "Ratio"], rows)


def main():
    clouds()
    streets()
