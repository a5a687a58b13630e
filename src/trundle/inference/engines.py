"""Builds TensorRT engines, for 10.3 through 11, and keeps them for the machine that built them."""

import hashlib
import json
import logging
import re
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

from trundle.errors import BadModel, NoAccelerator
from trundle.files.atomic import replacing_file
from trundle.files.cache import cache_entry
from trundle.inference.model import Model
from trundle.inference.precision import as_half, without_quantizers
from trundle.inference.session import Device

_log = logging.getLogger(__name__)
_OLDEST = (10, 3)


def import_tensorrt() -> Any:
    try:
        trt = import_module("tensorrt")
    except (ImportError, OSError) as error:
        is_absent = getattr(error, "name", "") == "tensorrt"
        raise NoAccelerator("TensorRT is not installed" if is_absent else f"TensorRT does not load ({error})") from None
    if _version(trt) < _OLDEST:
        raise NoAccelerator(f"TensorRT {trt.__version__} is older than {_OLDEST[0]}.{_OLDEST[1]}")
    return trt


@cache
def logger_of(trt: Any) -> Any:
    """TensorRT keeps the first logger it is given for the life of the process."""
    return trt.Logger(trt.Logger.ERROR)


def cached_engine(trt: Any, model: Model, device: Device, gpu_name: str, rebuild: str = "") -> bytes:
    """Builds it unless the cache has one for this network, TensorRT and GPU. `rebuild` is a reason not to trust it."""
    wanted = {"TensorRT": trt.__version__, "GPU": gpu_name}
    with cache_entry("engines", f"{model.checksum[:24]}-{device}.engine") as path:
        if path.exists():
            header, _, engine = path.read_bytes().partition(b"\n")
            if not (rebuild := rebuild or _mismatch(header, wanted, engine)):
                return engine
        _log.warning(
            "Building the %s engine of %s from ONNX, which can take minutes: %s.",
            device.upper(),
            model.name,
            rebuild or "there is none yet",
        )
        with cache_entry("engines", re.sub(r"[^\w.]+", "-", f"{trt.__version__} {gpu_name}.timing")) as timings:
            engine = build_engine(trt, model, device, timings)
        header = json.dumps(wanted | {"checksum": hashlib.sha256(engine).hexdigest()}).encode()
        with replacing_file(path) as staged:
            staged.write_bytes(header + b"\n" + engine)
        return engine


def build_engine(trt: Any, model: Model, device: Device, timings: Path) -> bytes:
    """On the GPU the file's own types decide the precision. `timings` is a cache that speeds later builds."""
    builder = trt.Builder(logger_of(trt))
    config, ranges = builder.create_builder_config(), dict[str, float]()
    config.profiling_verbosity = trt.ProfilingVerbosity.DETAILED
    # Before 11, DLA takes its precision from flags and its INT8 scales from ranges, never from the file.
    by_flags = device == "dla" and _version(trt) < (11,)
    if device == "dla":
        config.default_device_type, config.DLA_core = trt.DeviceType.DLA, 0
        config.set_flag(trt.BuilderFlag.GPU_FALLBACK)
        model, ranges = without_quantizers(model)
        model = model if by_flags else as_half(model)
    network = builder.create_network(0 if by_flags else 1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
    parser = trt.OnnxParser(network, logger_of(trt))
    if not parser.parse(model.content):
        errors = [parser.get_error(index) for index in range(parser.num_errors)]
        causes = "; ".join(f"{error.node_operator()} '{error.node_name()}': {error.desc()}" for error in errors[:3])
        raise BadModel(f"TensorRT refuses {model.name}: {' '.join(causes.split())}")
    if by_flags:
        _set_precision(trt, config, network, ranges)
    if not config.set_timing_cache(
        config.create_timing_cache(timings.read_bytes() if timings.exists() else b""), False
    ):
        config.set_timing_cache(config.create_timing_cache(b""), False)
    if (engine := builder.build_serialized_network(network, config)) is None:
        raise BadModel(f"TensorRT cannot build {model.name} for the {device.upper()}; its own messages are above.")
    with replacing_file(timings) as staged:
        staged.write_bytes(bytes(config.get_timing_cache().serialize()))
    return bytes(engine)


def _set_precision(trt: Any, config: Any, network: Any, ranges: dict[str, float]) -> None:
    """Layers whose tensors have no range run in FP16."""
    config.set_flag(trt.BuilderFlag.FP16)
    if ranges:
        config.set_flag(trt.BuilderFlag.INT8)
    layers = [network.get_layer(index) for index in range(network.num_layers)]
    for layer in layers:
        tensors = [layer.get_input(index) for index in range(layer.num_inputs)]
        for tensor in tensors:
            if tensor is not None and tensor.name in ranges:
                tensor.set_dynamic_range(-ranges[tensor.name], ranges[tensor.name])


def _mismatch(header: bytes, wanted: dict[str, str], engine: bytes) -> str:
    try:
        found = dict(json.loads(header))
    except (ValueError, TypeError):
        found = {}
    if found.get("checksum") != hashlib.sha256(engine).hexdigest():
        return "the cached one is damaged"
    changes = [f"{key} {found.get(key)}, not {value}" for key, value in wanted.items() if found.get(key) != value]
    return "the cached one is for " + " and ".join(changes) if changes else ""


def _version(trt: Any) -> tuple[int, ...]:
    return tuple(int(part) for part in trt.__version__.split(".")[:2])
