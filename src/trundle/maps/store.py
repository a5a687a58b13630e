"""A map folder: immutable, checksummed tiles beside a manifest."""

import hashlib
import io
import math
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trundle.arrays import Floats, Ints
from trundle.errors import BadTile, InputError
from trundle.files.tum import read_tum
from trundle.geometry.geodesy import GeodeticOrigin
from trundle.geometry.trajectory import Trajectory
from trundle.maps.manifest import TileEntry, read_manifest
from trundle.maps.tile import COARSE_M, FINE_M, TILE_CELLS, TILE_M, PlaneTable, Tile, TileKey

TRAJECTORY = "trajectory.tum"
MAX_ARRAYS_MB = 512


def checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def tile_name(key: TileKey) -> str:
    return f"tiles/{key[0]}_{key[1]}.npz"


def write_tile(folder: Path, key: TileKey, tile: Tile) -> TileEntry:
    path = folder / tile_name(key)
    path.parent.mkdir(exist_ok=True)
    np.savez_compressed(
        path,
        points=tile.points,
        plan=tile.plan,
        fine_columns=tile.fine.columns,
        fine_cells=tile.fine.cells,
        coarse_columns=tile.coarse.columns,
        coarse_cells=tile.coarse.cells,
    )
    return TileEntry(x=key[0], y=key[1], points=len(tile.points), sha256=checksum(path.read_bytes()))


class MapStore:
    """Reads a map piece by piece, verifying each piece as it is read."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        manifest = read_manifest(folder)
        self.grid_origin_m = np.array(manifest.grid_origin_m)
        self.geodetic_origin = manifest.geodetic_origin
        self.point_count = sum(entry.points for entry in manifest.tiles)
        self.tile_checksums = {(entry.x, entry.y): entry.sha256 for entry in manifest.tiles}
        self.fingerprint = checksum("".join(self.tile_checksums.values()).encode() + self.grid_origin_m.tobytes())
        self.file_checksums: dict[str, str] = {str(name): sha256 for name, sha256 in manifest.files.items()}

    def needed_origin(self) -> GeodeticOrigin:
        """For a job that cannot do without one."""
        if self.geodetic_origin is None:
            raise InputError(
                f"The map {self.folder} has no geodetic origin. "
                "Build it from a bag with GNSS, or import it with --origin."
            )
        return self.geodetic_origin

    def corner_m(self, key: TileKey) -> Floats:
        return self.grid_origin_m + np.array([key[0] * TILE_M, key[1] * TILE_M, 0.0])

    def key_of(self, xy_map: Floats) -> TileKey:
        x, y = (xy_map[:2] - self.grid_origin_m[:2]) // TILE_M
        return int(x), int(y)

    def bounds_m(self) -> tuple[Floats, Floats]:
        """The lowest and highest x and y that the tiles cover."""
        keys = np.array(list(self.tile_checksums))
        origin = self.grid_origin_m[:2]
        return origin + keys.min(axis=0) * TILE_M, origin + (keys.max(axis=0) + 1) * TILE_M

    def keys_near(self, xy_map: Floats, radius_m: float) -> list[TileKey]:
        """The tiles that reach into a circle, nearest first."""
        (x, y), reach = ((xy_map[:2] - self.grid_origin_m[:2]) / TILE_M).tolist(), radius_m / TILE_M
        found = [
            (math.hypot(max(i - x, x - i - 1, 0.0), max(j - y, y - j - 1, 0.0)), (i, j))
            for i in range(math.floor(x - reach), math.floor(x + reach) + 1)
            for j in range(math.floor(y - reach), math.floor(y + reach) + 1)
            if (i, j) in self.tile_checksums
        ]
        return [key for distance, key in sorted(found) if distance <= reach]

    def tables(self, key: TileKey) -> tuple[PlaneTable, PlaneTable]:
        """The fine and the coarse table."""
        arrays = self.arrays(tile_name(key), "fine_columns", "fine_cells", "coarse_columns", "coarse_cells")
        fine, coarse = PlaneTable(*arrays[:2]), PlaneTable(*arrays[2:])
        if not (fine.is_sound(FINE_M) and coarse.is_sound(COARSE_M)):
            raise self.damaged(tile_name(key), "holds malformed tables")
        return fine, coarse

    def points(self, key: TileKey) -> Floats:
        """In the map frame."""
        (points,) = self.arrays(tile_name(key), "points")
        if points.dtype != np.float32 or points.shape[1:] != (3,) or not np.isfinite(points).all():
            raise self.damaged(tile_name(key), "holds malformed points")
        return points + self.corner_m(key)

    def plan(self, key: TileKey) -> Ints:
        (plan,) = self.arrays(tile_name(key), "plan")
        if plan.dtype != np.uint8 or plan.shape != (TILE_CELLS, TILE_CELLS):
            raise self.damaged(tile_name(key), "holds a malformed plan")
        return plan

    def trajectory(self) -> Trajectory:
        """The survey drive; empty for an imported map."""
        if TRAJECTORY not in self.file_checksums:
            return Trajectory()
        self._verified(TRAJECTORY)
        return read_tum(self.folder / TRAJECTORY)

    def problems(self) -> Iterator[str]:
        for name in [*map(tile_name, self.tile_checksums), *self.file_checksums]:
            try:
                self._verified(name)
            except BadTile as error:
                yield str(error)

    def arrays(self, name: str, *array_names: str, optional: str = "") -> list[NDArray[Any]]:
        """An `optional` one comes last, and is empty if the file lacks it."""
        try:
            with np.load(io.BytesIO(self._verified(name)), allow_pickle=False) as archive:
                if sum(member.file_size for member in archive.zip.infolist()) > MAX_ARRAYS_MB * 2**20:
                    raise self.damaged(name, f"unpacks to over the limit of {MAX_ARRAYS_MB} MB")
                return [archive[array_name] for array_name in array_names] + [
                    archive.get(optional, np.empty(0))
                ] * bool(optional)
        except BadTile:
            raise
        except (ValueError, KeyError, TypeError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error):
            raise self.damaged(name, "is not an archive of the expected arrays") from None

    def _read(self, name: str) -> bytes:
        return (self.folder / name).read_bytes()

    def _verified(self, name: str) -> bytes:
        try:
            content = self._read(name)
        except OSError as error:
            raise self.damaged(name, f"cannot be read ({error.strerror})") from None
        if name.startswith("tiles/"):
            x, y = Path(name).stem.split("_")
            expected = self.tile_checksums[int(x), int(y)]
        else:
            expected = self.file_checksums.get(name, "")
        if checksum(content) != expected:
            raise self.damaged(name, "does not match its checksum")
        return content

    def damaged(self, name: str, how: str) -> BadTile:
        return BadTile(f"{self.folder / name} {how}. Copy the map again, or rebuild it.")
