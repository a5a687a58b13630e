"""Turns the two TFLite pose networks into ONNX, so that the one runner, and TensorRT, can run them.

It knows only their operators. Tensors of four axes become channel-first.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx_ir as ir
import tflite
from scipy.sparse import csr_array

from trundle.arrays import Tensor
from trundle.inference.graphs import add_constant, add_node
from trundle.inference.model import Model

_TYPES = {tflite.TensorType.FLOAT32: "<f4", tflite.TensorType.FLOAT16: "<f2", tflite.TensorType.INT32: "<i4"}
_INDEX_VECTORS = {1: tflite.Int32Vector, 2: tflite.Uint16Vector, 3: tflite.Uint8Vector}
_CHANNEL_FIRST = [0, 3, 1, 2]


def from_tflite(name: str, content: bytes, outputs: Sequence[str]) -> Model:
    """Whatever does not lead to the named outputs is left out."""
    converter = _Converter(tflite.Model.GetRootAs(content))
    converter.graph.outputs.extend(converter.named[output] for output in outputs)
    edited = ir.Model(converter.graph, ir_version=8)
    return Model(name, ir.to_proto(edited)).rewritten(edited)


class _Converter:
    def __init__(self, source: Any) -> None:
        self._source, self._net = source, source.Subgraphs(0)
        first = self._net.Inputs(0)
        image = ir.Value(name="image", shape=self._onnx_shape(first), type=ir.TensorType(ir.DataType.FLOAT))
        self.graph = ir.Graph([image], [], nodes=[], opset_imports={"": 17}, name="pose")
        self._values: dict[int, ir.Value] = {first: image}
        self._aliases: dict[int, int] = {}
        self.named: dict[str, ir.Value] = {}
        for operator in map(self._net.Operators, range(self._net.OperatorsLength())):
            kind, result = (
                tflite.opcode2name(source.OperatorCodes(operator.OpcodeIndex()).BuiltinCode()),
                operator.Outputs(0),
            )
            if kind in ("DEQUANTIZE", "DENSIFY"):
                self._aliases[result] = operator.Inputs(0)
            else:
                value = self._values[result] = getattr(self, f"_{kind.lower()}")(
                    operator, *operator.InputsAsNumpy().tolist()
                )
                self.named[self._net.Tensors(result).Name().decode()] = value
                value.dtype, value.shape = ir.DataType.FLOAT, self._onnx_shape(result)

    def _conv_2d(self, operator: Any, data: int, weights: int, bias: int) -> ir.Value:
        kernels = self._constant(weights).transpose(_CHANNEL_FIRST)
        return self._convolve(_options(operator, tflite.Conv2DOptions), data, kernels, bias, 1)

    def _depthwise_conv_2d(self, operator: Any, data: int, weights: int, bias: int) -> ir.Value:
        kernels = self._constant(weights).transpose(3, 0, 1, 2)
        return self._convolve(
            _options(operator, tflite.DepthwiseConv2DOptions), data, kernels, bias, self._shape(data)[3]
        )

    def _convolve(self, options: Any, data: int, kernels: Tensor, bias: int, groups: int) -> ir.Value:
        window = self._window(options, data, kernels.shape[2:])
        return self._activated(
            options, self._node("Conv", self._values[data], kernels, self._constant(bias), group=groups, **window)
        )

    def _max_pool_2d(self, operator: Any, data: int) -> ir.Value:
        options = _options(operator, tflite.Pool2DOptions)
        window = self._window(options, data, (options.FilterHeight(), options.FilterWidth()))
        return self._activated(options, self._node("MaxPool", self._values[data], **window))

    def _add(self, operator: Any, first: int, second: int) -> ir.Value:
        total = self._node("Add", self._values[first], self._values[second])
        return self._activated(_options(operator, tflite.AddOptions), total)

    def _pad(self, _: Any, data: int, amounts: int) -> ir.Value:
        return self._node(
            "Pad", self._values[data], self._constant(amounts)[_CHANNEL_FIRST].T.reshape(-1).astype(np.int64)
        )

    def _resize_bilinear(self, operator: Any, data: int, size: int) -> ir.Value:
        options = _options(operator, tflite.ResizeBilinearOptions)
        mode = (
            "half_pixel" if options.HalfPixelCenters() else "align_corners" if options.AlignCorners() else "asymmetric"
        )
        scales = np.array([1, 1, *(self._constant(size) / self._shape(data)[1:3])], np.float32)
        return self._node(
            "Resize", self._values[data], None, scales, mode="linear", coordinate_transformation_mode=mode
        )

    def _depth_to_space(self, operator: Any, data: int) -> ir.Value:
        size = _options(operator, tflite.DepthToSpaceOptions).BlockSize()
        return self._node("DepthToSpace", self._values[data], blocksize=size)

    def _reshape(self, operator: Any, data: int, *_: int) -> ir.Value:
        flat = self._node("Transpose", self._values[data], perm=[0, 2, 3, 1])
        return self._node("Reshape", flat, np.array(self._shape(operator.Outputs(0)), np.int64))

    def _concatenation(self, operator: Any, *parts: int) -> ir.Value:
        axis = _options(operator, tflite.ConcatenationOptions).Axis()
        return self._node("Concat", *(self._values[part] for part in parts), axis=axis)

    def _logistic(self, _: Any, data: int) -> ir.Value:
        return self._node("Sigmoid", self._values[data])

    def _activated(self, options: Any, value: ir.Value) -> ir.Value:
        kind, kinds = options.FusedActivationFunction(), tflite.ActivationFunctionType
        if kind == kinds.RELU6:
            return self._node("Clip", value, np.array(0, np.float32), np.array(6, np.float32))
        return self._node("Relu", value) if kind == kinds.RELU else value

    def _window(self, options: Any, data: int, size: Sequence[int]) -> dict[str, list[int]]:
        strides, sides = np.array([options.StrideH(), options.StrideW()]), np.array(self._shape(data)[1:3])
        padding = np.maximum((-(-sides // strides) - 1) * strides + size - sides, 0) * (
            options.Padding() == tflite.Padding.SAME
        )
        pads = np.concatenate([padding // 2, padding - padding // 2])
        return {"kernel_shape": list(size), "strides": strides.tolist(), "pads": pads.tolist()}

    def _node(self, operator: str, *inputs: ir.Value | Tensor | None, **attributes: Any) -> ir.Value:
        name = f"{operator}_{len(self.graph)}"
        values = [
            add_constant(self.graph, name + "_in", np.array(each)) if isinstance(each, np.ndarray) else each
            for each in inputs
        ]
        return add_node(self.graph, operator, name, *values, **attributes)

    def _onnx_shape(self, index: int) -> ir.Shape:
        shape = self._shape(index)
        return ir.Shape([shape[axis] for axis in _CHANNEL_FIRST] if len(shape) == 4 else shape)

    def _shape(self, index: int) -> list[int]:
        return list(self._net.Tensors(index).ShapeAsNumpy().tolist())

    def _constant(self, index: int) -> Tensor:
        if index in self._aliases:
            return self._constant(self._aliases[index]).astype(np.float32)
        tensor, shape = self._net.Tensors(index), self._shape(index)
        values = self._source.Buffers(tensor.Buffer()).DataAsNumpy().view(_TYPES[tensor.Type()])
        if sparsity := tensor.Sparsity():  # Compressed rows, on the last axis.
            last = sparsity.DimMetadata(len(shape) - 1)
            columns = _table(last.ArrayIndices(), _INDEX_VECTORS[last.ArrayIndicesType()]).ValuesAsNumpy()
            starts = _table(last.ArraySegments(), _INDEX_VECTORS[last.ArraySegmentsType()]).ValuesAsNumpy()
            values = csr_array((values.astype(np.float32), columns, starts), (len(starts) - 1, shape[-1])).toarray()
        return values.reshape(shape)


def _options(operator: Any, kind: Any) -> Any:
    return _table(operator.BuiltinOptions(), kind)


def _table(union: Any, kind: Any) -> Any:
    table = kind()
    table.Init(union.Bytes, union.Pos)
    return table
