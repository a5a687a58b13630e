"""How hot loops are compiled."""

from collections.abc import Callable
from hashlib import sha256
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache

_Function = TypeVar("_Function", bound=Callable[..., Any])
_SOURCES = sha256(b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py")))).digest()


class _PackageCache(FunctionCache):  # type: ignore[misc]
    """A kernel has other files' kernels and constants compiled into it, and Numba's own cache follows only its file."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        # The version is compared before the index is unpickled, which fails if it names a class that has gone.
        self._cache_file._version = (numba.__version__, _SOURCES)


def kernel(function: _Function) -> _Function:
    """Compile on first call, cache on disk until any file of the package changes, and release the GIL."""
    return _compiled(function)


def inner_kernel(function: _Function) -> _Function:
    """A kernel that allocates nothing. It skips reference counting, which costs more than a table look-up does."""
    return _compiled(function, _nrt=False, forceinline=True)


def _compiled(function: _Function, **options: bool) -> _Function:
    dispatcher = numba.njit(nogil=True, error_model="numpy", **options)(function)
    dispatcher._cache = _PackageCache(function)
    return cast(_Function, dispatcher)
