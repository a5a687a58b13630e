"""Names for the array types that signatures use."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Bools: TypeAlias = NDArray[np.bool_]
Pixels: TypeAlias = NDArray[np.uint8]
Tensor: TypeAlias = NDArray[Any]

Transform: TypeAlias = Floats
"""A rigid 4 x 4 float64 matrix. `T_a_b` takes points from frame b to frame a."""


def no_points() -> Floats:
    return np.empty((0, 2))
