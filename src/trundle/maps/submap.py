"""The tiles around the robot, joined into flat arrays that a kernel can read."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from trundle.arrays import Floats, Ints
from trundle.jit import inner_kernel
from trundle.maps.tile import COARSE_M, FINE_M, LEVEL, TILE_M, PlaneTable, TileKey


class Planes(NamedTuple):
    """Several tiles' plane tables of one voxel size."""

    slot_of_tile: Ints
    """(X, Y): the tile's row in `columns`, or -1."""
    columns: Ints
    cells: Ints
    voxel_m: float
    side_bits: int
    """A tile is 2**side_bits voxels across."""


@inner_kernel
def find_cell(planes: Planes, x: int, y: int, level: int) -> int:
    """The row in `planes.cells` of a voxel, counted from the submap's corner, or -1 if no surface is near."""
    # Unsigned indices spare Numba's test for negative ones.
    bits, cells = planes.side_bits, planes.cells
    tile_x, tile_y = np.uint64(x >> bits), np.uint64(y >> bits)
    if tile_x >= np.uint64(planes.slot_of_tile.shape[0]) or tile_y >= np.uint64(planes.slot_of_tile.shape[1]):
        return -1
    slot = planes.slot_of_tile[tile_x, tile_y]
    if slot < 0:
        return -1
    mask = (1 << bits) - 1
    column = (x & mask) << bits | (y & mask)
    first, end = planes.columns[slot, np.uint64(column)], planes.columns[slot, np.uint64(column + 1)]
    if first == end:
        return -1
    # Levels rise by at least one a row, and on ground and walls by exactly one, so this guess is usually right.
    row = min(first + level - cells[np.uint32(first), LEVEL], end - 1)
    while row >= first and cells[np.uint32(row), LEVEL] > level:
        row -= 1
    return row if row >= first and cells[np.uint32(row), LEVEL] == level else -1


@dataclass(frozen=True, eq=False)
class Submap:
    corner_m: Floats
    """The map position that voxels are counted from."""
    keys: tuple[TileKey, ...]
    fine: Planes
    coarse: Planes

    @property
    def nbytes(self) -> int:
        return sum(planes.columns.nbytes + planes.cells.nbytes for planes in (self.fine, self.coarse))

    def tables(self, key: TileKey) -> tuple[PlaneTable, PlaneTable]:
        """A tile's tables again, so that the next submap needs neither the disk nor a second copy."""
        slot = self.keys.index(key)
        return _table_in(self.fine, slot), _table_in(self.coarse, slot)


def join_tiles(grid_origin_m: Floats, tables: Mapping[TileKey, tuple[PlaneTable, PlaneTable]]) -> Submap:
    keys = np.array(list(tables), dtype=int).reshape(-1, 2)
    low, high = (keys.min(axis=0), keys.max(axis=0)) if tables else (np.zeros(2, int), np.zeros(2, int))
    slot_of_tile = np.full(high - low + 1, -1, np.int32)
    slot_of_tile[tuple((keys - low).T)] = np.arange(len(keys))
    return Submap(
        grid_origin_m + np.append(low * TILE_M, 0.0),
        tuple(tables),
        _join(slot_of_tile, [fine for fine, _ in tables.values()], FINE_M),
        _join(slot_of_tile, [coarse for _, coarse in tables.values()], COARSE_M),
    )


def _join(slot_of_tile: Ints, tables: list[PlaneTable], voxel_m: float) -> Planes:
    side = round(TILE_M / voxel_m)
    columns = np.empty((len(tables), side**2 + 1), np.int32)
    first_row = 0
    for slot, table in enumerate(tables):
        columns[slot] = table.columns + first_row
        first_row += len(table.cells)
    cells = np.concatenate([np.empty((0, 8), np.int16), *(table.cells for table in tables)])
    return Planes(slot_of_tile, columns, cells, voxel_m, round(math.log2(side)))


def _table_in(planes: Planes, slot: int) -> PlaneTable:
    columns = planes.columns[slot]
    return PlaneTable(columns - columns[0], planes.cells[columns[0] : columns[-1]])
