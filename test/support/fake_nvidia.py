"""Stand-ins for TensorRT and the CUDA driver that run on ONNX Runtime, and insist on the order of calls.

They show that our side of the API is used rightly, not that NVIDIA's side works. Every public name here is checked
against the real bindings, and our code can call no other.
"""

import ctypes
import json
import threading
import time
from types import SimpleNamespace

import numpy as np
import onnx
import onnxruntime
from cuda.bindings import driver as real_driver


class Driver:
    """Work on the stream happens only when it is waited for, as it may on a GPU."""

    CUresult, CUstream_flags, CUevent_flags = (
        real_driver.CUresult,
        real_driver.CUstream_flags,
        real_driver.CUevent_flags,
    )

    def __init__(self, name="Orin"):
        self.gpu_name, self.held, self.queue, self.threads = name, {}, [], set()

    def _give(self, size=1):
        memory = ctypes.create_string_buffer(size)
        self.held[ctypes.addressof(memory)] = memory
        return self.CUresult.CUDA_SUCCESS, ctypes.addressof(memory)

    def _ok(self, *results):
        return self.CUresult.CUDA_SUCCESS, *results

    def _free(self, address):
        del self.held[address]
        return self._ok()

    def _copy(self, target, source, size, stream):
        assert threading.get_ident() in self.threads, "no context is current"
        assert {target, source, stream} <= self.held.keys(), "memory must be pinned, and not freed"
        self.queue.append(lambda: ctypes.memmove(target, source, size))
        return self._ok()

    cuMemcpyHtoDAsync = cuMemcpyDtoHAsync = _copy
    cuMemFree = cuMemFreeHost = cuStreamDestroy = cuEventDestroy = _free

    def cuInit(self, flags):
        return self._ok()

    def cuDeviceGet(self, ordinal):
        return self._ok(0)

    def cuDeviceGetName(self, length, device):
        return self._ok(self.gpu_name.encode().ljust(length, b"\0"))

    def cuDevicePrimaryCtxRetain(self, device):
        self.held["contexts"] = self.held.get("contexts", 0) + 1
        return self._ok(1)

    def cuDevicePrimaryCtxRelease(self, device):
        self.held["contexts"] -= 1
        return self._ok() if self.held["contexts"] else self._free("contexts")

    def cuCtxSetCurrent(self, context):
        self.threads.add(threading.get_ident())
        return self._ok()

    def cuStreamCreate(self, flags):
        return self._give()

    def cuEventCreate(self, flags):
        return self._give()

    def cuMemHostAlloc(self, size, flags):
        return self._give(size)

    def cuMemAlloc(self, size):
        return self._give(size)

    def cuEventRecord(self, event, stream):
        return self._ok()

    def cuEventSynchronize(self, event):
        while self.queue:
            self.queue.pop(0)()
        return self._ok()


def tensorrt(version, driver, dla_cores=0, delay_s=0.0):
    """A module. `_builds` lists what it was asked to build."""
    old, builds = version.startswith("10."), []

    class Logger:
        ERROR = 1

        def __init__(self, severity):
            pass

    class ITensor:
        name = ""

        def __init__(self, name, ranges):
            self.name, self._ranges = name, ranges

        if old:

            def set_dynamic_range(self, low, high):
                self._ranges[self.name] = (low, high)

    class ILayer:
        num_inputs = property(lambda self: len(self._inputs))

        def get_input(self, index):
            return self._inputs[index]

    class INetworkDefinition:
        num_layers = property(lambda self: len(self._proto.graph.node))

        def get_layer(self, index):
            layer = ILayer()
            layer._inputs = [
                ITensor(name, self._ranges) if name else None for name in self._proto.graph.node[index].input
            ]
            return layer

    class ParserError:
        def node_operator(self):
            return "Hardmax"

        def node_name(self):
            return "odd"

        def desc(self):
            return "not supported"

    class OnnxParser:
        num_errors = 1

        def __init__(self, network, logger):
            self._network = network

        def parse(self, content):
            self._network._proto = onnx.load_from_string(content)
            return all(node.op_type != "Hardmax" for node in self._network._proto.graph.node)

        def get_error(self, index):
            return ParserError()

    class ITimingCache:
        def serialize(self):
            return memoryview(self._content + b"+")

    class IBuilderConfig:
        __slots__ = ("DLA_core", "_cache", "_flags", "default_device_type", "profiling_verbosity")

        def set_flag(self, flag):
            self._flags.add(flag)

        def create_timing_cache(self, content):
            cache = ITimingCache()
            cache._content = content
            return cache

        def set_timing_cache(self, cache, ignore_mismatch):
            self._cache = cache
            return True

        def get_timing_cache(self):
            return self._cache

    class Builder:
        def __init__(self, logger):
            pass

        def create_builder_config(self):
            config = IBuilderConfig()
            config._flags, config.default_device_type = set(), "GPU"
            return config

        def create_network(self, flags):
            network = INetworkDefinition()
            network._typed, network._ranges = bool(flags), {}
            return network

        def build_serialized_network(self, network, config):
            assert not (network._typed and config._flags & {"FP16", "INT8"}), "typed networks take no precision flags"
            builds.append(SimpleNamespace(network=network, config=config))
            return memoryview(network._proto.SerializeToString())

    class IProfiler:
        def report_layer_time(self, layer_name, ms):
            raise NotImplementedError

    class EngineInspector:
        def get_layer_information(self, index, form):
            return json.dumps(
                {"Name": f"k{index}", "LayerType": "Fused", "Metadata": f"[ONNX Layer: {self._names[index]}]"}
            )

    class IExecutionContext:
        profiler = None

        def set_tensor_address(self, name, address):
            self._addresses[name] = address

        def execute_async_v3(self, stream):
            assert stream in driver.held
            driver.queue.append(self._run)
            for index in range(self._engine.num_layers if self.profiler else 0):
                self.profiler.report_layer_time(f"k{index}", 0.5)
            return True

        def _run(self):
            time.sleep(delay_s)
            engine = self._engine
            arrays = {
                name: np.frombuffer(driver.held[self._addresses[name]], like.dtype, like.size).reshape(like.shape)
                for name, like in engine._tensors.items()
            }
            results = engine._session.run(None, {name: arrays[name] for name in engine._inputs})
            for output, values in zip(engine._session.get_outputs(), results, strict=True):
                arrays[output.name][...] = values

    class ICudaEngine:
        num_io_tensors = property(lambda self: len(self._tensors))
        num_layers = property(lambda self: len(self._names))

        def __init__(self, content):
            self._session = session = onnxruntime.InferenceSession(content)
            self._names = [node.name for node in onnx.load_from_string(content).graph.node]
            self._inputs = {each.name: np.zeros(each.shape, np.float32) for each in session.get_inputs()}
            outputs = zip(session.get_outputs(), session.run(None, self._inputs), strict=True)
            self._tensors = self._inputs | {output.name: values for output, values in outputs}

        def get_tensor_name(self, index):
            return list(self._tensors)[index]

        def get_tensor_shape(self, name):
            return self._tensors[name].shape

        def get_tensor_dtype(self, name):
            return self._tensors[name].dtype

        def get_tensor_mode(self, name):
            return "INPUT" if name in self._inputs else "OUTPUT"

        def create_execution_context(self):
            context = IExecutionContext()
            context._engine, context._addresses = self, {}
            return context

        def create_engine_inspector(self):
            inspector = EngineInspector()
            inspector._names = self._names
            return inspector

    class Runtime:
        __slots__ = ("DLA_core",)
        num_DLA_cores = dla_cores

        def __init__(self, logger):
            pass

        def deserialize_cuda_engine(self, content):
            return None if module._refusals and module._refusals.pop() else ICudaEngine(content)

    module = type("tensorrt", (), {"__version__": version, "_builds": builds, "_refusals": [], "nptype": np.dtype})
    enums = {
        "BuilderFlag": ["GPU_FALLBACK", *(["FP16", "INT8"] if old else [])],
        "DeviceType": ["DLA"],
        "LayerInformationFormat": ["JSON"],
        "ProfilingVerbosity": ["DETAILED"],
        "TensorIOMode": ["INPUT"],
    }
    for name, members in enums.items():
        setattr(module, name, type(name, (), {member: member for member in members}))
    module.NetworkDefinitionCreationFlag = type("NetworkDefinitionCreationFlag", (), {"STRONGLY_TYPED": 1})
    for kind in (Logger, ITensor, ILayer, INetworkDefinition, ParserError, OnnxParser, ITimingCache, IBuilderConfig):
        setattr(module, kind.__name__, kind)
    for kind in (Builder, IProfiler, EngineInspector, IExecutionContext, ICudaEngine, Runtime):
        setattr(module, kind.__name__, kind)
    return module
