"""An ONNX network, read and checked, with every shape fixed."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cached_property
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnx_ir as ir
import onnx_ir.passes.common as passes
from google.protobuf.message import DecodeError

from trundle.arrays import Tensor
from trundle.errors import BadModel
from trundle.files.atomic import replacing_file

SHIPPED = Path(str(files("trundle"))) / "data" / "models"
MAX_SIZE_MB = 1024
MAX_TENSOR_MB = 1024


@dataclass(frozen=True)
class TensorSpec:
    shape: tuple[int, ...]
    dtype: np.dtype[Any]


@dataclass(frozen=True, eq=False)
class Model:
    name: str
    proto: onnx.ModelProto

    @cached_property
    def inputs(self) -> dict[str, TensorSpec]:
        return {value.name: self._spec(value) for value in _true_inputs(self.proto)}

    @property
    def metadata(self) -> dict[str, str]:
        return {entry.key: entry.value for entry in self.proto.metadata_props}

    @cached_property
    def content(self) -> bytes:
        return self.proto.SerializeToString()

    @property
    def checksum(self) -> str:
        return hashlib.sha256(self.content).hexdigest()

    @property
    def is_quantized(self) -> bool:
        return any(node.op_type == "DequantizeLinear" for node in self.proto.graph.node)

    def editable(self) -> ir.Model:
        """A copy to rewrite, with the shapes of its inner tensors."""
        return ir.from_proto(onnx.shape_inference.infer_shapes(self.proto, data_prop=True))

    def rewritten(self, edited: ir.Model) -> "Model":
        edited.graph.sort()
        for tidy in (passes.RemoveUnusedNodesPass(), passes.NameFixPass()):
            tidy(edited)
        return Model(self.name, ir.to_proto(edited))

    def random_inputs(self, seed: int = 0) -> dict[str, Tensor]:
        rng = np.random.default_rng(seed)
        return {
            name: (rng.standard_normal(spec.shape) * (spec.dtype.kind == "f")).astype(spec.dtype)
            for name, spec in self.inputs.items()
        }

    def save(self, path: Path) -> None:
        with replacing_file(path) as staged:
            staged.write_bytes(self.content)

    def _spec(self, value: onnx.ValueInfoProto) -> TensorSpec:
        tensor = value.type.tensor_type
        shape = tuple(dim.dim_value for dim in tensor.shape.dim)
        if not tensor.HasField("shape") or min(shape, default=1) < 1:
            sizes = ", ".join(str(dim.dim_value or dim.dim_param or "?") for dim in tensor.shape.dim)
            raise BadModel(
                f"The input '{value.name}' of {self.name} has no fixed shape: [{sizes}]. Export it with one, "
                "or fix a picture's size with `trundle model optimize --size WIDTHxHEIGHT`."
            )
        spec = TensorSpec(shape, np.dtype(onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type)))
        if np.prod(shape, dtype=float) * spec.dtype.itemsize > MAX_TENSOR_MB * 2**20:
            raise BadModel(f"The input '{value.name}' of {self.name}, {list(shape)}, is over {MAX_TENSOR_MB} MB.")
        return spec


def load_model(name_or_path: str | Path, size: tuple[int, int] | None = None) -> Model:
    """A shipped model by name, or a file. An open batch size becomes 1, and an open picture `size`, (width, height)."""
    path = _locate(str(name_or_path))
    if path.stat().st_size > MAX_SIZE_MB * 2**20:
        raise BadModel(f"The model {path} is over the limit of {MAX_SIZE_MB} MB.")
    try:
        proto = onnx.load(path, "protobuf")
        onnx.checker.check_model(proto)
    except (DecodeError, onnx.checker.ValidationError, ValueError) as error:
        cause = " ".join(str(error).split())[:300]
        raise BadModel(f"{path} is not a usable ONNX model: {cause}. Export it again as ONNX.") from None
    for value in _true_inputs(proto):
        dims = value.type.tensor_type.shape.dim
        rows = 1 if len(dims) == 4 and dims[3].dim_value == 3 != dims[1].dim_value else 2
        wanted = {0: 1} | ({rows: size[1], rows + 1: size[0]} if size and len(dims) == 4 else {})
        for axis, dim in enumerate(dims):
            if axis in wanted and dim.dim_value < 1:
                dim.dim_value = wanted[axis]
            elif axis and wanted.get(axis, dim.dim_value) != dim.dim_value:
                raise BadModel(
                    f"{path} takes {dims[rows + 1].dim_value}x{dims[rows].dim_value} only. Leave out --size."
                )
    return Model(path.stem, proto)


def with_metadata(model: Model, entries: Mapping[str, str]) -> Model:
    proto = onnx.ModelProto()
    proto.CopyFrom(model.proto)
    onnx.helper.set_model_props(proto, model.metadata | dict(entries))
    return Model(model.name, proto)


def shipped_models() -> dict[str, Path]:
    return {path.stem: path for path in sorted(SHIPPED.glob("*.onnx"))}


def _locate(name_or_path: str) -> Path:
    shipped, path = shipped_models(), Path(name_or_path).expanduser()
    if name_or_path in shipped:
        return shipped[name_or_path]
    if not path.is_file():
        nearest = "".join(f" Did you mean '{name}'?" for name in get_close_matches(name_or_path, shipped, 1))
        raise BadModel(
            f"There is no model '{name_or_path}'.{nearest} Give an ONNX file or one of: {', '.join(shipped)}."
        )
    return path


def _true_inputs(proto: onnx.ModelProto) -> list[onnx.ValueInfoProto]:
    """Old exporters list the weights among the inputs."""
    weights = {tensor.name for tensor in proto.graph.initializer}
    return [value for value in proto.graph.input if value.name not in weights]
