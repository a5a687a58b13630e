"""Point-cloud files: PCD, PLY and LAS."""

from collections.abc import Iterator
from pathlib import Path

import laspy
import numpy as np
import pypcd4
from trimesh.exchange.ply import load_ply

from trundle.arrays import Floats
from trundle.errors import InputError

SUFFIXES = (".pcd", ".ply", ".las", ".laz")
_LAS_CHUNK_POINTS = 1_000_000
_FLOAT32_REACH_M = 8192.0  # Within this, float32 is good to half a millimetre.


def cloud_files(path: Path) -> list[Path]:
    """The file itself, or every cloud under a folder."""
    if not path.exists():
        raise InputError(f"The cloud {path} does not exist. Check the path.")
    found = sorted(f for f in path.rglob("*") if not f.name.startswith(".")) if path.is_dir() else [path]
    clouds = [file for file in found if file.suffix.lower() in SUFFIXES and file.is_file()]
    if not clouds:
        raise InputError(f"{path} is not a cloud or a folder of clouds. Give files ending in {', '.join(SUFFIXES)}.")
    return clouds


def read_cloud(path: Path) -> Iterator[Floats]:
    """The file's finite points, as (N, 3) float64 chunks."""
    try:
        for chunk in _read_chunks(path):
            points = np.asarray(chunk, dtype=float).reshape(-1, 3)
            yield points[np.isfinite(points).all(axis=1)]
    except Exception as error:  # The readers raise whatever their parsing happens to hit.
        reason = str(error).strip().partition("\n")[0] or type(error).__name__
        raise InputError(f"Cannot read the cloud {path} ({reason}). Export it again, with x, y and z.") from None


def write_cloud(path: Path, points: Floats) -> None:
    """Coordinates are float32, which every viewer reads, unless they are too large for it."""
    scalar = np.dtype("<f4" if np.abs(points).max() < _FLOAT32_REACH_M else "<f8")
    match path.suffix.lower():
        case ".pcd":
            cloud = pypcd4.PointCloud.from_points(points.astype(scalar), ("x", "y", "z"), (scalar.type,) * 3)
            cloud.save(path, pypcd4.Encoding.BINARY)
        case ".ply":  # Written here because trimesh rounds to float32.
            properties = "".join(f"property {'float' if scalar.itemsize == 4 else 'double'} {a}\n" for a in "xyz")
            header = f"ply\nformat binary_little_endian 1.0\nelement vertex {len(points)}\n{properties}end_header\n"
            path.write_bytes(header.encode() + points.astype(scalar).tobytes())
        case ".las" | ".laz":
            las_header = laspy.LasHeader(point_format=0, version="1.2")
            las_header.offsets, las_header.scales = np.floor(points.min(axis=0)), np.full(3, 0.001)
            las = laspy.LasData(las_header)
            las.x, las.y, las.z = points.T
            las.write(path)
        case _:
            raise InputError(f"Cannot write a cloud as '{path.name}'. End the name in {', '.join(SUFFIXES)}.")


def _read_chunks(path: Path) -> Iterator[Floats]:
    match path.suffix.lower():
        case ".pcd":
            cloud = pypcd4.PointCloud.from_path(path)
            if cloud.pc_data.size != cloud.metadata.points:
                raise ValueError(f"it holds {cloud.pc_data.size} of the {cloud.metadata.points} points it announces")
            yield np.column_stack([cloud.pc_data[axis] for axis in "xyz"])
        case ".ply":
            with path.open("rb") as file:
                yield load_ply(file, skip_materials=True)["vertices"]
        case _:
            with laspy.open(path) as las:
                missing = las.header.point_count
                for chunk in las.chunk_iterator(_LAS_CHUNK_POINTS):
                    missing -= len(chunk)
                    yield np.column_stack([chunk.x, chunk.y, chunk.z])
            if missing:
                raise ValueError(f"it lacks {missing} of the points that it announces")
