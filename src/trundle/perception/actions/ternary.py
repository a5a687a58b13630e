"""Weights in {-1, 0, 1}, packed four to a byte, and a product with them that only adds and subtracts."""

from dataclasses import dataclass

import numpy as np

from trundle.arrays import Floats, Ints, Pixels
from trundle.jit import inner_kernel, kernel

_SHIFTS = np.array([0, 2, 4, 6], np.uint8)
_LANES = 16
"""Tokens that are summed side by side. With the table of sums, they stay in the first-level cache."""


def pack(signs: Ints) -> Pixels:
    """(outputs, inputs) to (outputs, inputs / 4): two bits each, 1 to add and 2 to subtract."""
    codes = np.where(signs < 0, 2, signs).astype(np.uint8).reshape(len(signs), -1, 4)
    return np.bitwise_or.reduce(codes << _SHIFTS, axis=2)


def unpack(packed: Pixels) -> Ints:
    codes = (packed[..., None] >> _SHIFTS & 3).reshape(len(packed), -1).astype(np.int8)
    return np.where(codes == 2, -1, codes).astype(np.int8)


@dataclass(frozen=True, eq=False)
class BitLinear:
    packed: Pixels
    scale: float
    bias: Floats

    def __call__(self, tokens: Floats) -> Floats:
        rows = np.ascontiguousarray(tokens.reshape(-1, tokens.shape[-1]), np.float32)
        if rows.shape[1] != 4 * self.packed.shape[1]:  # The kernel checks no index.
            raise ValueError(f"a layer of {4 * self.packed.shape[1]} inputs was given {rows.shape[1]}")
        sums = signed_sums(self.packed, rows)
        return (sums * np.float32(self.scale) + self.bias).reshape(*tokens.shape[:-1], -1)


@kernel
def signed_sums(packed: Pixels, rows: Floats) -> Floats:
    """rows @ unpack(packed).T. Four inputs have 81 signed sums; make them once, and each byte picks one to add."""
    sums = np.empty((len(rows), len(packed)), np.float32)
    table, totals = np.zeros((256, _LANES), np.float32), np.empty((len(packed), _LANES), np.float32)
    column = np.zeros(_LANES, np.float32)
    for first in range(0, len(rows), _LANES):
        count = min(_LANES, len(rows) - first)
        totals[:] = 0.0
        for group in range(packed.shape[1]):
            for place in range(4):
                for lane in range(count):
                    column[lane] = rows[first + lane, 4 * group + place]
                _extend(table, column, place)
            for output in range(len(packed)):
                code = packed[output, group]
                for lane in range(_LANES):
                    totals[output, lane] += table[code, lane]
        for lane in range(count):
            for output in range(len(packed)):
                sums[first + lane, output] = totals[output, lane]
    return sums


_CODES = np.array([code for code in range(256) if 3 not in (code >> _SHIFTS & 3)])


@inner_kernel
def _extend(table: Floats, column: Floats, place: int) -> None:
    """From the sums of the inputs before this place to those with it."""
    step = 1 << 2 * place
    for code in _CODES[: 3**place]:
        for lane in range(_LANES):
            table[code + step, lane] = table[code, lane] + column[lane]
        for lane in range(_LANES):
            table[code + 2 * step, lane] = table[code, lane] - column[lane]
