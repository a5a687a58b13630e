"""INT8 as TensorRT takes it: Q/DQ nodes, symmetric about zero, weights by channel and biases in float."""

from collections.abc import Collection, Mapping

import numpy as np
import onnx_ir as ir
from onnx import version_converter

from trundle.errors import BadModel
from trundle.inference.graphs import WEIGHTED, add_constant, add_node, constant_of, input_of, made_by, varying_nodes
from trundle.inference.model import Model
from trundle.inference.precision import INT8_MAX
from trundle.models.folding import fold_batch_norms

_FIRST_OPSET_BY_CHANNEL = 13
_SMALLEST_RANGE = 1e-6
_BETWEEN_LAYERS = (
    *("Add", "Mul", "Concat", "Split", "Slice", "GlobalAveragePool", "AveragePool"),
    *("Sigmoid", "HardSigmoid", "HardSwish", "LeakyRelu", "PRelu", "Clip", "Tanh", "Elu", "Mish"),
)


def prepared(model: Model) -> Model:
    """The float network that the ranges belong to. Batch norm is folded, or it would stand between integer layers."""
    if model.is_quantized or any(tensor.data_type == ir.DataType.FLOAT16 for tensor in model.proto.graph.initializer):
        raise BadModel(f"{model.name} is quantized already. Give the float model that it was made from.")
    if model.editable().opset_imports[""] < _FIRST_OPSET_BY_CHANNEL:
        model = Model(model.name, version_converter.convert_version(model.proto, _FIRST_OPSET_BY_CHANNEL))
    edited = model.editable()
    fold_batch_norms(edited.graph)
    if not weighted_layers(edited.graph):
        raise BadModel(f"{model.name} has no convolution or matrix product with fixed float weights to quantize.")
    return model.rewritten(edited)


def layer_names(model: Model) -> list[str]:
    return [str(node.name) for node in weighted_layers(model.editable().graph)]


def weighted_layers(graph: ir.Graph, in_float: Collection[str] = ()) -> dict[ir.Node, int]:
    """With the axis of their weights that runs over output channels."""
    layers = {}
    for node in varying_nodes(graph):
        weights = constant_of(node.inputs[1]) if node.op_type in WEIGHTED and node.name not in in_float else None
        if weights is not None and weights.dtype == np.float32 and weights.ndim > 1:
            first = node.op_type == "Conv" or node.attributes.get_int("transB") == 1
            layers[node] = 0 if first else weights.ndim - 1 if node.op_type == "MatMul" else 1
    return layers


def quantized_activations(graph: ir.Graph, in_float: Collection[str] = ()) -> dict[str, str]:
    """Each tensor to quantize, and the one whose range it takes. A layer that only moves values keeps their range.

    These are the inputs of the weighted layers, and what leads to them, so that no float is left in between.
    The last layer's output stays in float.
    """
    varying = {*graph.inputs, *(value for node in varying_nodes(graph) for value in node.outputs)}
    wanted, owners = [input_of(node) for node in weighted_layers(graph, in_float)], {}
    for value in wanted:
        if value.name not in owners:
            owners[str(value.name)] = str(_range_owner(value).name)
            source = input_of(relu) if (relu := made_by(value, "Relu")) else value
            if node := _mover(source):
                wanted.append(input_of(node))
            elif node := made_by(source, *_BETWEEN_LAYERS):
                inputs = [each for each in node.inputs if each in varying and each.dtype == ir.DataType.FLOAT]
                # A runtime joins a constant's sum or product with the layer before, so long as nothing is between.
                wanted += inputs * (len(inputs) == len(node.inputs) or node.op_type not in ("Add", "Mul", "Concat"))
    return owners


def with_quantizers(model: Model, ranges: Mapping[str, float], in_float: Collection[str] = ()) -> Model:
    """`ranges` holds the largest magnitude that each activation keeps. The layers named `in_float` stay so."""
    edited = model.editable()
    graph, values = edited.graph, ir.convenience.create_value_mapping(edited.graph)
    owners, zero = quantized_activations(graph, in_float), add_constant(graph, "zero", np.int8(0))
    for node, axis in weighted_layers(graph, in_float).items():
        name, weights = f"{input_of(node, 1).name}.int8", np.asarray(constant_of(node.inputs[1]))
        others = tuple(each for each in range(weights.ndim) if each != axis)
        scales = np.maximum(np.abs(weights).max(axis=others, keepdims=True), _SMALLEST_RANGE) / np.float32(INT8_MAX)
        parts = np.rint(weights / scales).astype(np.int8), scales.reshape(-1), np.zeros(scales.size, np.int8)
        constants = [add_constant(graph, f"{name}.{index}", part) for index, part in enumerate(parts)]
        node.replace_input_with(1, add_node(graph, "DequantizeLinear", name, *constants, axis=axis))
    for name, owner in owners.items():
        readers = [use for use in values[name].uses() if use.node.name not in in_float]
        scale = add_constant(graph, f"{name}.scale", np.float32(max(ranges[owner], _SMALLEST_RANGE) / INT8_MAX))
        levels = add_node(graph, "QuantizeLinear", f"{name}.q", values[name], scale, zero)
        restored = add_node(graph, "DequantizeLinear", f"{name}.dq", levels, scale, zero)
        for reader, index in readers:
            reader.replace_input_with(index, restored)
    return model.rewritten(edited)


def _mover(value: ir.Value) -> ir.Node | None:
    node = made_by(value, "MaxPool", "Resize")
    return node if node and node.attributes.get_string("mode", "nearest") == "nearest" else None


def _range_owner(value: ir.Value) -> ir.Value:
    while node := _mover(value):
        value = input_of(node)
    return value
