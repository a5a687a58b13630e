"""The little of CUDA that TensorRT leaves to its caller. It uses the driver's API, which is the same on a Jetson."""

import ctypes
from contextlib import ExitStack
from typing import Any

import numpy as np

from trundle.arrays import Tensor
from trundle.errors import JobFailed, NoAccelerator


class Gpu(ExitStack):
    """The first GPU, with one stream. Closing it frees all that it gave out."""

    def __init__(self) -> None:
        super().__init__()
        try:
            from cuda.bindings import driver

            self._driver = driver
            self._call("cuInit", 0)
            device = self._call("cuDeviceGet", 0)
        except ImportError:
            raise NoAccelerator("cuda-bindings is not installed; install Trundle with its `gpu` extra") from None
        except (RuntimeError, JobFailed) as error:
            raise NoAccelerator(f"no GPU can be used ({str(error).rstrip('.')})") from None
        self.name = self._call("cuDeviceGetName", 128, device).partition(b"\0")[0].decode()
        self._context = self._call("cuDevicePrimaryCtxRetain", device)
        self.callback(self._call, "cuDevicePrimaryCtxRelease", device)
        self.make_current()
        self.stream = self._call("cuStreamCreate", driver.CUstream_flags.CU_STREAM_NON_BLOCKING.value)
        self.callback(self._call, "cuStreamDestroy", self.stream)
        # Waiting on the stream itself would spin a core.
        self._done = self._call("cuEventCreate", driver.CUevent_flags.CU_EVENT_BLOCKING_SYNC.value)
        self.callback(self._call, "cuEventDestroy", self._done)

    def make_current(self) -> None:
        """Each thread needs this before its first call."""
        self._call("cuCtxSetCurrent", self._context)

    def buffer_pair(self, shape: tuple[int, ...], dtype: np.dtype[Any]) -> tuple[Tensor, int]:
        """A pinned array, which must not be touched after closing, and the address of its twin on the device."""
        count = int(np.prod(shape))
        size = max(count * dtype.itemsize, 1)
        pinned = self._call("cuMemHostAlloc", size, 0)
        self.callback(self._call, "cuMemFreeHost", pinned)
        host = np.frombuffer(memoryview((ctypes.c_byte * size).from_address(int(pinned))), dtype, count).reshape(shape)
        host[...] = 0
        address = self._call("cuMemAlloc", size)
        self.callback(self._call, "cuMemFree", address)
        return host, int(address)

    def upload(self, host: Tensor, address: int) -> None:
        self._call("cuMemcpyHtoDAsync", address, host.ctypes.data, host.nbytes, self.stream)

    def download(self, host: Tensor, address: int) -> None:
        self._call("cuMemcpyDtoHAsync", host.ctypes.data, address, host.nbytes, self.stream)

    def wait(self) -> None:
        self._call("cuEventRecord", self._done, self.stream)
        self._call("cuEventSynchronize", self._done)

    def _call(self, function: str, *arguments: Any) -> Any:
        status, *results = getattr(self._driver, function)(*arguments)
        if status != self._driver.CUresult.CUDA_SUCCESS:
            raise JobFailed(f"CUDA's {function} gave {status.name}.")
        return results[0] if results else None
