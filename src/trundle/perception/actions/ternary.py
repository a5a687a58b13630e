"""Weights in {-1, 0, 1}, packed four to a byte, and a product with them that only adds and subtracts."""

from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core.cgutils import unpack_tuple
from numba.extending import intrinsic

from trundle.arrays import Floats, Ints, Pixels
from trundle.jit import inner_kernel, kernel

_SHIFTS = np.array([0, 2, 4, 6], np.uint8)
_LANES = 16
"""Tokens that are summed side by side. With the table of sums, they stay in the first-level cache."""
_TABLE, _TOTALS = 256, 512
"""Where the second table of sums starts, and the totals after it."""
_CODES = np.array([code for code in range(256) if 3 not in (code >> _SHIFTS & 3)])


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

    def __post_init__(self) -> None:
        # The kernel checks no index, and two set bits would pick a sum that was never made.
        if self.bias.shape != self.packed.shape[:1] or not np.isin(self.packed, _CODES).all():
            raise ValueError("a ternary layer is malformed")

    def __call__(self, tokens: Floats) -> Floats:
        rows = np.ascontiguousarray(tokens.reshape(-1, tokens.shape[-1]), np.float32)
        if rows.shape[1] != 4 * self.packed.shape[1]:
            raise ValueError(f"a layer of {4 * self.packed.shape[1]} inputs was given {rows.shape[1]}")
        return signed_sums(self.packed, rows, self.scale, self.bias).reshape(*tokens.shape[:-1], -1)


@kernel
def signed_sums(packed: Pixels, rows: Floats, scale: float, bias: Floats) -> Floats:
    """scale * rows @ unpack(packed).T + bias.

    Four inputs have 81 signed sums. They are made once, for 16 tokens side by side, and each byte picks one to add.
    """
    result = np.empty((len(rows), len(packed)), np.float32)
    sums = np.empty((_TOTALS + len(packed), _LANES), np.float32)
    for first in range(0, len(rows), _LANES):
        _block(packed, rows[first : first + _LANES], np.float32(scale), bias, sums, result[first : first + _LANES])
    return result


@inner_kernel
def _block(packed: Pixels, rows: Floats, scale: np.float32, bias: Floats, sums: Floats, result: Floats) -> None:
    for output in range(len(packed)):
        _set_to_sum(sums, _TOTALS + output, ())
    for group in range(0, packed.shape[1], 2):
        other = min(group + 1, packed.shape[1] - 1)
        _tabulate(sums, 0, rows, 4 * group)
        _tabulate(sums, _TABLE, rows[: len(rows) * (other > group)], 4 * other)
        for output in range(len(packed)):
            codes = int(packed[output, np.uint32(group)]), _TABLE + packed[output, np.uint32(other)]
            _set_to_sum(sums, _TOTALS + output, (_TOTALS + output, codes[0], codes[1]))
    totals = sums[_TOTALS:]
    for lane in range(len(rows)):
        for output in range(len(packed)):
            result[lane, output] = scale * totals[output, lane] + bias[output]


@inner_kernel
def _tabulate(sums: Floats, table: int, rows: Floats, column: int) -> None:
    """Row `table + byte` gets what that byte makes of the four inputs from this column on."""
    _set_to_sum(sums, table, ())
    for place in range(4):
        plus, minus = table + (1 << 2 * place), table + (2 << 2 * place)
        for lane in range(_LANES):
            value = rows[lane, np.uint32(column + place)] if lane < len(rows) else np.float32(0.0)
            sums[np.uint32(plus), lane], sums[np.uint32(minus), lane] = value, -value
    for place in range(1, 4):
        plus, minus = table + (1 << 2 * place), table + (2 << 2 * place)
        for k in range(1, 3**place):
            _set_to_sum(sums, plus + _CODES[k], (plus, table + _CODES[k]))
            _set_to_sum(sums, minus + _CODES[k], (minus, table + _CODES[k]))


@intrinsic  # type: ignore[untyped-decorator]
def _set_to_sum(_: Any, sums: Any, row: Any, others: Any) -> Any:
    """sums[row] = sum(sums[other] for other in others), as vectors. Numba unrolls so short a loop into scalars."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        vector = ir.VectorType(ir.FloatType(), _LANES)
        rows = builder.bitcast(context.make_array(sums)(context, builder, arguments[0]).data, vector.as_pointer())
        terms = [
            builder.load(builder.gep(rows, [context.cast(builder, index, kind, types.intp)]), align=4)
            for index, kind in zip(unpack_tuple(builder, arguments[2]), others, strict=True)
        ]
        total = reduce(builder.fadd, terms) if terms else vector(None)
        builder.store(total, builder.gep(rows, [arguments[1]]), align=4)

    return types.void(sums, types.intp, others), build
