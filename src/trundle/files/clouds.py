"""Point-cloud files: PCD, PLY and LAS."""

import errno
from collections.abc import Iterable, Iterator
from pathlib import Path

import laspy
import lazrs
import numpy as np

from trundle.arrays import Floats
from trundle.errors import InputError
from trundle.files.point_records import CHUNK_POINTS, read_pcd, read_ply, write_records

SUFFIXES = (".pcd", ".ply", ".las", ".laz")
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
    except MemoryError:
        raise
    except Exception as error:  # The readers raise whatever their parsing happens to hit.
        reason = str(error).strip().partition("\n")[0] or type(error).__name__
        raise InputError(f"Cannot read the cloud {path} ({reason}). Export it again, with x, y and z.") from None


def write_cloud(path: Path, points: Floats) -> None:
    write_chunks(path, [points], len(points), np.array([points.min(axis=0), points.max(axis=0)]))


def write_chunks(path: Path, chunks: Iterable[Floats], count: int, bounds_m: Floats) -> None:
    """Coordinates are float32, which every viewer reads, unless the bounds are too large for it."""
    if (suffix := path.suffix.lower()) not in SUFFIXES:
        raise InputError(f"Cannot write a cloud as '{path.name}'. End the name in {', '.join(SUFFIXES)}.")
    with path.open("wb") as file:
        if suffix in (".pcd", ".ply"):
            write_records(file, suffix, chunks, count, 4 if np.abs(bounds_m).max() < _FLOAT32_REACH_M else 8)
            return
        header = laspy.LasHeader(point_format=0, version="1.2")
        header.offsets, header.scales = np.floor(bounds_m[0]), np.full(3, 0.001)
        try:
            with laspy.open(file, "w", header=header, do_compress=suffix == ".laz", closefd=False) as las:
                for points in chunks:
                    record = laspy.ScaleAwarePointRecord.zeros(len(points), header=header)
                    record.x, record.y, record.z = points.T
                    las.write_points(record)
        except lazrs.LazrsError as error:  # It keeps only the words of an error in writing.
            raise OSError(errno.EIO, f"Cannot write {path.name} ({error})") from None


def _read_chunks(path: Path) -> Iterator[Floats]:
    if read := {".pcd": read_pcd, ".ply": read_ply}.get(path.suffix.lower()):
        with path.open("rb") as file:
            yield from read(file)
        return
    with laspy.open(path) as las:
        missing = las.header.point_count
        for chunk in las.chunk_iterator(CHUNK_POINTS):
            missing -= len(chunk)
            yield np.column_stack([chunk.x, chunk.y, chunk.z])
    if missing:
        raise ValueError(f"it lacks {missing} of the points that it announces")
