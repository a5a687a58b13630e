"""The GPU and DLA back end."""

import json
from collections import defaultdict
from statistics import median
from typing import Any

import numpy as np

from trundle.arrays import Tensor
from trundle.errors import BadModel, JobFailed, NoAccelerator
from trundle.inference.cuda import Gpu
from trundle.inference.engines import cached_engine, import_tensorrt, logger_of
from trundle.inference.model import Model
from trundle.inference.session import Device, KernelTime


class TensorRtSession:
    def __init__(self, model: Model, device: Device) -> None:
        self._trt, self._name = import_tensorrt(), model.name
        self.inputs: dict[str, Tensor] = {}
        self.outputs: dict[str, Tensor] = {}
        self._addresses: dict[str, int] = {}
        self._runtime: Any = None
        self._engine: Any = None
        self._context: Any = None
        self._gpu = Gpu()
        try:
            self._load(model, device)
        except BaseException:
            self.close()
            raise

    def run(self) -> None:
        gpu = self._gpu
        gpu.make_current()
        for name, host in self.inputs.items():
            gpu.upload(host, self._addresses[name])
        if not self._context.execute_async_v3(int(gpu.stream)):
            raise JobFailed(f"TensorRT could not run {self._name}; its own messages are above.")
        for name, host in self.outputs.items():
            gpu.download(host, self._addresses[name])
        gpu.wait()

    def kernel_times(self, runs: int) -> list[KernelTime]:
        trt = self._trt
        times_ms: dict[str, list[float]] = defaultdict(list)

        class Profiler(trt.IProfiler):  # type: ignore[name-defined, misc]
            def report_layer_time(self, layer_name: str, ms: float) -> None:
                times_ms[layer_name].append(ms)

        self._context.profiler = self._profiler = Profiler()
        for _ in range(runs):
            self.run()
        inspector, kernels = self._engine.create_engine_inspector(), []
        for index in range(self._engine.num_layers):
            text = inspector.get_layer_information(index, trt.LayerInformationFormat.JSON)
            layer = json.loads(text)
            if layer["Name"] in times_ms:
                origin = f"{layer['Name']} {layer.get('Metadata', '')}"
                kernels.append(KernelTime(layer.get("LayerType", "layer"), origin, median(times_ms[layer["Name"]])))
        return kernels

    def close(self) -> None:
        """TensorRT's objects go in the reverse of the order they were made in, and before the memory they use."""
        if self._runtime is not None:
            self._gpu.make_current()
        self.inputs, self.outputs = {}, {}
        self._context = None
        self._engine = None
        self._runtime = None
        self._gpu.close()

    def _load(self, model: Model, device: Device) -> None:
        trt, gpu = self._trt, self._gpu
        self._runtime = trt.Runtime(logger_of(trt))
        if device == "dla":
            if not self._runtime.num_DLA_cores:
                raise NoAccelerator(f"TensorRT {trt.__version__} finds no DLA on this {gpu.name}")
            self._runtime.DLA_core = 0
        self._engine = self._runtime.deserialize_cuda_engine(cached_engine(trt, model, device, gpu.name))
        if self._engine is None:
            rebuilt = cached_engine(trt, model, device, gpu.name, "TensorRT refuses the cached one")
            self._engine = self._runtime.deserialize_cuda_engine(rebuilt)
        self._context = None if self._engine is None else self._engine.create_execution_context()
        if self._context is None:
            raise JobFailed(f"TensorRT cannot load {model.name}; its own messages are above. Check the free memory.")
        for name in map(self._engine.get_tensor_name, range(self._engine.num_io_tensors)):
            shape = tuple(self._engine.get_tensor_shape(name))
            if min(shape, default=0) < 0:
                raise BadModel(
                    f"The shape of '{name}' in {model.name} depends on the data. Export it with a fixed one."
                )
            host, self._addresses[name] = gpu.buffer_pair(
                shape, np.dtype(trt.nptype(self._engine.get_tensor_dtype(name)))
            )
            (self.inputs if self._engine.get_tensor_mode(name) == trt.TensorIOMode.INPUT else self.outputs)[name] = host
            self._context.set_tensor_address(name, self._addresses[name])
