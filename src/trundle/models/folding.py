"""Folds batch norm into the convolutions before it."""

import numpy as np
import onnx_ir as ir

from trundle.arrays import Floats
from trundle.inference.graphs import (
    add_constant,
    bypass,
    constant_of,
    has_one_use,
    input_of,
    made_by,
    optional_input,
    shape_of,
)


def fold_batch_norms(graph: ir.Graph) -> int:
    """BN(conv A + conv B) scales both branches and shifts one. Gives the number folded."""
    count = 0
    for norm in [node for node in graph if node.op_type == "BatchNormalization" and len(node.outputs) == 1]:
        parameters = [values.astype(float) for value in norm.inputs[1:] if (values := constant_of(value)) is not None]
        if len(parameters) == 4 and (branches := _convolutions_summed_in(input_of(norm), len(parameters[0]))):
            gamma, beta, mean, variance = parameters
            gain = gamma / np.sqrt(variance + norm.attributes.get_float("epsilon", 1e-5))
            for index, convolution in enumerate(branches):
                _rescale(graph, convolution, gain, (beta - mean * gain) * (index == 0))
            bypass(norm, input_of(norm))
            count += 1
    return count


def _convolutions_summed_in(value: ir.Value, channels: int) -> list[ir.Node]:
    """Empty if anything else goes into the sum, or reads a part of it."""
    if not has_one_use(value) or shape_of(value)[1:2] != (channels,):
        return []
    if add := made_by(value, "Add"):
        sides = [_convolutions_summed_in(input_of(add, index), channels) for index in range(2)]
        same_rank = all(len(shape_of(side)) == len(shape_of(value)) for side in add.inputs)
        return [*sides[0], *sides[1]] if all(sides) and same_rank else []
    node = made_by(value, "Conv", "ConvTranspose")
    fixed = node is not None and all(each is None or constant_of(each) is not None for each in node.inputs[1:])
    return [node] if node is not None and fixed else []


def _rescale(graph: ir.Graph, node: ir.Node, gain: Floats, shift: Floats) -> None:
    """With new tensors, since another layer may share the old ones."""
    weights, bias = np.asarray(constant_of(node.inputs[1])), constant_of(optional_input(node, 2))
    if node.op_type == "Conv":
        gains = gain[:, None]
    else:  # Laid out as (inputs, outputs in a group, ...).
        groups = node.attributes.get_int("group", 1)
        gains = np.repeat(gain.reshape(groups, -1), len(weights) // groups, axis=0)
    scaled = weights * gains.reshape(*gains.shape, *[1] * (weights.ndim - 2))
    node.resize_inputs(3)
    for index, values in ((1, scaled), (2, shift + (0.0 if bias is None else bias * gain))):
        name = f"{input_of(node, 1).name}.{'folded' if index == 1 else 'bias'}"
        node.replace_input_with(index, add_constant(graph, name, values.astype(weights.dtype)))
