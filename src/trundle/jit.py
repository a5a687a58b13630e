"""How hot loops are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

_Function = TypeVar("_Function", bound=Callable[..., Any])


def kernel(function: _Function) -> _Function:
    """Compile on first call, cache on disk and release the GIL while running.

    Numba's cache follows only the kernel's own file. After editing a kernel that another file's kernels call,
    run `make clean-kernels`.
    """
    return cast(_Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))


def inner_kernel(function: _Function) -> _Function:
    """A kernel that allocates nothing. It skips reference counting, which costs more than a table look-up does."""
    options = {"cache": True, "nogil": True, "error_model": "numpy", "_nrt": False, "forceinline": True}
    return cast(_Function, numba.njit(**options)(function))
