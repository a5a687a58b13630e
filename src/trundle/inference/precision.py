"""One network in the forms that different processors want."""

import numpy as np
import onnx_ir as ir

from trundle.inference.cpu_support import check_cpu_runtime
from trundle.inference.graphs import add_constant, add_node, bypass, constant_of, input_of, made_by, optional_input
from trundle.inference.model import Model

INT8_MAX = 127


def as_half(model: Model) -> Model:
    """FP16 inside, with the same inputs and outputs."""
    check_cpu_runtime()
    from onnxruntime.transformers.float16 import convert_float_to_float16

    converted = convert_float_to_float16(ir.to_proto(model.editable()), keep_io_types=True)
    return model.rewritten(ir.from_proto(converted))


def without_quantizers(model: Model) -> tuple[Model, dict[str, float]]:
    """Float weights and no Q/DQ nodes, and the range that each activation was quantized to."""
    edited, ranges = model.editable(), {}
    for node in [node for node in edited.graph if node.op_type == "DequantizeLinear"]:
        levels, scale, zero = (constant_of(optional_input(node, index)) for index in range(3))
        if scale is None:
            continue
        if levels is not None:
            shape = [
                -1 if axis == (node.attributes.get_int("axis", 1) % levels.ndim) else 1 for axis in range(levels.ndim)
            ]
            offset = 0 if zero is None else zero.reshape(shape)
            weights = (levels.astype(scale.dtype) - offset) * scale.reshape(shape)
            bypass(node, add_constant(edited.graph, f"{node.name}.float", weights.astype(scale.dtype)))
        elif quantizer := made_by(node.inputs[0], "QuantizeLinear"):
            bypass(node, source := input_of(quantizer))
            ranges[source] = float(scale.max()) * INT8_MAX
    stripped = model.rewritten(edited)
    return stripped, {str(value.name): limit for value, limit in ranges.items()}


def for_integer_cpu(model: Model) -> Model:
    """The same arithmetic on unsigned bytes, which is the only form that ONNX Runtime runs as integers.

    TensorRT wants signed bytes about zero. ONNX Runtime cannot fuse a ReLU into those, and so leaves its convolution
    in float. On x86 without VNNI it also sums pairs of products in 16 bits, which 7 bits times 8 just fits.
    """
    edited = model.editable()
    graph, seven_bit = edited.graph, set()
    for node in [node for node in graph if _is_signed_activation(node)]:
        readers, relu = node.outputs[0].consumers(), made_by(node.inputs[0], "Relu")
        mover = made_by(node.inputs[0], "MaxPool", "Resize")
        before = mover and made_by(mover.inputs[0], "DequantizeLinear")
        inherits = before in seven_bit and before and constant_of(before.inputs[1]) == constant_of(node.inputs[1])
        zero = add_constant(graph, f"{node.name}.zero", np.uint8(0 if relu or inherits else 128))
        levels = node.outputs[0]
        levels.dtype = ir.DataType.UINT8
        if relu:
            node.replace_input_with(0, relu.inputs[0])
            levels = add_node(
                graph, "Clip", f"{relu.name}.clip", levels, None, add_constant(graph, "top", np.uint8(INT8_MAX))
            )
        node.replace_input_with(2, zero)
        for reader in readers:
            reader.replace_input_with(0, levels)
            reader.replace_input_with(2, zero)
            if relu or inherits:
                seven_bit.add(reader)
            else:
                _unsign_weights(graph, reader.outputs[0])
    return model.rewritten(edited)


def _is_signed_activation(node: ir.Node) -> bool:
    if node.op_type != "QuantizeLinear" or constant_of(node.inputs[0]) is not None or node.outputs[0].is_graph_output():
        return False
    zero = constant_of(optional_input(node, 2))
    paired = all(
        reader.op_type == "DequantizeLinear" and len(reader.inputs) == 3 for reader in node.outputs[0].consumers()
    )
    return paired and zero is not None and zero.dtype == np.int8 and zero.size == 1 and not zero.any()


def _unsign_weights(graph: ir.Graph, eight_bit: ir.Value) -> None:
    """Unsigned weights take a slower kernel that cannot overflow."""
    for layer in eight_bit.consumers():
        if weights := made_by(optional_input(layer, 1), "DequantizeLinear"):
            levels, zero = constant_of(weights.inputs[0]), constant_of(optional_input(weights, 2))
            if levels is not None and zero is not None and levels.dtype == np.int8:
                for index, signed in ((0, levels), (2, zero)):
                    unsigned = (signed.astype(np.int16) + 128).astype(np.uint8)
                    weights.replace_input_with(index, add_constant(graph, f"{weights.name}.{index}", unsigned))
