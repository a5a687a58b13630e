"""How hot loops are compiled."""

import fcntl
import os
from collections.abc import Callable
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import CompileResultCacheImpl, FunctionCache, InTreeCacheLocator

_Function = TypeVar("_Function", bound=Callable[..., Any])
_SOURCES = sha256(b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py")))).digest()


class _ReadOnly(InTreeCacheLocator):  # type: ignore[misc]
    def ensure_cache_path(self) -> None:
        """What was compiled at install time serves a user who cannot write there."""


class _Installed(CompileResultCacheImpl):  # type: ignore[misc]
    _locator_classes = (_ReadOnly,)


class _Writable(CompileResultCacheImpl):  # type: ignore[misc]
    _locator_classes = (*CompileResultCacheImpl._locator_classes[:3], _ReadOnly)


class _PackageCache(FunctionCache):  # type: ignore[misc]
    """A kernel has other files' kernels and constants compiled into it, and Numba's own cache follows only its file."""

    def __init__(self, function: Callable[..., Any], place: type = _Writable) -> None:
        self._impl_class = place
        super().__init__(function)
        # The version is compared before the index is unpickled, which fails if it names a class that has gone.
        self._cache_file._version = (numba.__version__, _SOURCES)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        found = super().load_overload(sig, target_context)
        if found is None and self._impl_class is _Writable:
            return _PackageCache(self._py_func, _Installed).load_overload(sig, target_context)
        return found

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):  # A full or read-only disk costs time at the next start, and no more.
            # Two processes might otherwise give two signatures the same file.
            folder = os.open(self._cache_path, os.O_RDONLY)
            try:
                fcntl.flock(folder, fcntl.LOCK_EX)
                super().save_overload(sig, data)
            finally:
                os.close(folder)


def kernel(function: _Function) -> _Function:
    """Compile on first call, cache on disk until any file of the package changes, and release the GIL."""
    return _compiled(function)


def inner_kernel(function: _Function) -> _Function:
    """A kernel that allocates nothing. It skips reference counting, which costs more than a table look-up does."""
    return _compiled(function, _nrt=False, forceinline=True)


def summing_kernel(function: _Function) -> _Function:
    """An inner kernel that may add in any order, without which no sum is vectorized. Its last digits vary."""
    return _compiled(function, _nrt=False, fastmath={"reassoc", "contract"})


def is_cached(function: Any) -> bool:
    """Whether a kernel of no arguments could be called without being compiled."""
    return bool(function.overloads) or function._cache.load_overload((), function.targetctx) is not None


def can_be_cached(function: Any) -> bool:
    return os.access(function._cache.cache_path, os.W_OK)


def _compiled(function: _Function, **options: object) -> _Function:
    dispatcher = numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options)(function)
    dispatcher._cache, template_for = _PackageCache(function), dispatcher.get_call_template
    # Otherwise each constant that another kernel passes gets a copy compiled for it.
    dispatcher.get_call_template = lambda kinds, named: template_for(tuple(map(numba.types.unliteral, kinds)), named)
    return cast(_Function, dispatcher)
