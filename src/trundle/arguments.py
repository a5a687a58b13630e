"""Checks of what is passed to the Python interfaces."""

import numpy as np
from numpy.typing import ArrayLike

from trundle.arrays import Floats, Transform
from trundle.errors import InputError

_RIGID = 1e-3  # A matrix that was typed with four decimals passes.


def array(values: ArrayLike, name: str, form: str, dtype: type = float) -> Floats:
    try:
        return np.asarray(values, dtype)
    except (TypeError, ValueError):
        raise InputError(f"`{name}` is not made of numbers; give {form}.") from None


def numbers(values: ArrayLike, count: int, name: str, form: str) -> list[float]:
    if (found := array(values, name, form)).shape != (count,):
        raise InputError(f"The {name} is {values!r}; give {form}.")
    return found.tolist()


def rows(values: ArrayLike, columns: int, name: str, dtype: type = float) -> Floats:
    found = array(values, name, f"an (N, {columns}) array", dtype)
    if found.size and (found.ndim != 2 or found.shape[1] != columns):
        raise InputError(f"`{name}` has shape {found.shape}; give an (N, {columns}) array.")
    return found.reshape(-1, columns)


def transform(values: ArrayLike, name: str) -> Transform:
    """A copy. It may hold NaN, which is a sensor's fault and not the caller's."""
    T = array(values, name, "a 4 x 4 array").copy()
    if T.shape != (4, 4):
        raise InputError(f"`{name}` has shape {T.shape}; give a 4 x 4 array.")
    if np.isfinite(T).all():
        R = T[:3, :3]
        if max(np.abs(R @ R.T - np.eye(3)).max(), np.abs(T[3] - (0, 0, 0, 1)).max()) > _RIGID or np.linalg.det(R) < 0:
            raise InputError(f"`{name}` is not rigid; give a rotation, with the translation in the last column.")
    return T
