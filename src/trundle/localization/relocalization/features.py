"""Proposes places whose stored descriptors look like the scan."""

import numpy as np
from numpy.typing import NDArray

from trundle.arrays import Floats, Ints
from trundle.jit import inner_kernel, kernel
from trundle.maps.places import SECTORS, describe


def likeness(upright_m: Floats, descriptors: NDArray[np.uint16]) -> tuple[Floats, Floats]:
    """For each place: how alike it is, from 0 to 1, and the scan's yaw there as a share of a turn.

    Only the bearings and ranges that the scan reaches are compared, so a narrow or blocked view counts fairly.
    """
    scan = describe(upright_m)
    reached = scan.copy()
    for shift in (1, 2, 4, 8):
        reached |= reached >> shift
    turned = np.array([[np.roll(words, turn) for words in (scan, reached)] for turn in range(SECTORS)])
    scores, turns = _compare(turned.view(np.uint64), np.ascontiguousarray(descriptors).view(np.uint64))
    return scores, turns / SECTORS


@inner_kernel
def _bits(word: np.uint64) -> int:
    count = 0
    while word:  # The compiler knows this loop, and makes it one instruction.
        word &= word - np.uint64(1)
        count += 1
    return count


@kernel
def _compare(turned: Ints, descriptors: Ints) -> tuple[Floats, Ints]:
    scores, turns = np.zeros(len(descriptors)), np.zeros(len(descriptors), np.int64)
    own = 0
    for k in range(turned.shape[2]):
        own += _bits(turned[0, 0, k])
    for place in range(len(descriptors)):
        for turn in range(len(turned)):
            shared, mapped = 0, 0
            for k in range(turned.shape[2]):
                shared += _bits(descriptors[place, k] & turned[turn, 0, k])
                mapped += _bits(descriptors[place, k] & turned[turn, 1, k])
            score = shared * shared / (own * mapped + 1.0)
            if score > scores[place]:
                scores[place], turns[place] = score, turn
    return scores, turns
