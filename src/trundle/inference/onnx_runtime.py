"""The CPU back end."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np
import onnxruntime

from trundle.arrays import Tensor
from trundle.errors import BadModel
from trundle.inference.model import Model
from trundle.inference.precision import for_integer_cpu
from trundle.inference.session import KernelTime

_FATAL_ONLY = 4
onnxruntime.disable_telemetry_events()


class CpuSession:
    """One thread, so that a network never takes the control loop's core."""

    def __init__(self, model: Model, profile_prefix: Path | None = None) -> None:
        self._name = model.name
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, _FATAL_ONLY
        options.enable_profiling, options.profile_file_prefix = profile_prefix is not None, str(profile_prefix)
        self.inputs: dict[str, Tensor] = {name: np.zeros(s.shape, s.dtype) for name, s in model.inputs.items()}
        content = (for_integer_cpu(model) if model.is_quantized else model).content
        with self._named_errors():
            self._session = onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])
            first = zip(self._session.get_outputs(), self._session.run(None, self.inputs), strict=True)
            self.outputs: dict[str, Tensor] = {output.name: np.array(values) for output, values in first}
            self._binding = self._session.io_binding()
            for bind, buffers in ((self._binding.bind_input, self.inputs), (self._binding.bind_output, self.outputs)):
                for name, buffer in buffers.items():
                    bind(name, "cpu", 0, buffer.dtype.type, buffer.shape, buffer.ctypes.data)

    def run(self) -> None:
        with self._named_errors():
            self._session.run_with_iobinding(self._binding)

    def end_profile(self) -> Path:
        return Path(self._session.end_profiling())

    def close(self) -> None:
        self._binding = self._session = None
        self.inputs, self.outputs = {}, {}

    @contextmanager
    def _named_errors(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # ONNX Runtime's errors share no base class.
            cause = re.sub(
                r"\[ONNXRuntimeError\] : \d+ : \w+ : |\S+\.(cc|h):\d+ .*?\) ", "", " ".join(str(error).split())
            )
            raise BadModel(f"ONNX Runtime cannot run {self._name}: {cause[:400]}") from None


def kernel_times(model: Model, runs: int) -> list[KernelTime]:
    with TemporaryDirectory() as scratch:
        session = CpuSession(model, Path(scratch) / "profile")
        for name, values in model.random_inputs().items():
            session.inputs[name][...] = values
        for _ in range(runs):
            session.run()
        events = json.loads(session.end_profile().read_text(encoding="utf-8"))
    times_us: dict[tuple[str, str, tuple[int, ...]], list[float]] = defaultdict(list)
    for event in events:
        if event["name"].endswith("_kernel_time"):
            shapes = [tuple(shape) for each in event["args"]["input_type_shape"] for shape in each.values()]
            times_us[event["args"]["op_name"], event["name"], shapes[0] if shapes else ()].append(event["dur"])
    return [KernelTime(operator, name, median(us) / 1e3, shape) for (operator, name, shape), us in times_us.items()]
