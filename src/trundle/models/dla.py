"""Which layers Orin's DLA can take, by NVIDIA's published limits. Only a build on the device has the last word."""

from itertools import pairwise

import numpy as np
import onnx_ir as ir

from trundle.inference.graphs import constant_of, shape_of

_PLAIN = {"Add", "BatchNormalization", "Clip", "Identity", "LeakyRelu", "Max", "Min", "Mul", "PRelu", "Relu"}
_PLAIN |= {"Sigmoid", "Sub", "Tanh"}
_FREE = ("QuantizeLinear", "DequantizeLinear", "Cast")
"""These are taken out or added for DLA, so they count for neither side."""


def why_not_on_dla(node: ir.Node) -> str:
    """Empty if DLA can take the layer."""
    before, after = shape_of(node.inputs[0]), shape_of(node.outputs[0])
    if node.op_type in _FREE:
        return ""
    if node.op_type in ("Conv", "ConvTranspose"):
        window = shape_of(node.inputs[1])[2:]
        if len(window) != 2 or max(window) > 32:
            return "its kernel is not 2D and at most 32"
        return "its stride is over 8" if max(node.attributes.get_ints("strides", [1])) > 8 else ""
    if node.op_type in ("MaxPool", "AveragePool"):
        return "its window is over 8" if max(node.attributes.get_ints("kernel_shape", [1])) > 8 else ""
    if node.op_type == "Resize" and len(before) == len(after) == 4:
        scales, mode = np.divide(after, before), node.attributes.get_string("mode", "nearest")
        if (scales % 1).any() or (scales[:2] != 1).any():
            return "its scale is not whole"
        half_pixel = "half_pixel" in node.attributes.get_string("coordinate_transformation_mode", "half_pixel")
        fits = scales.max() <= 32 if mode == "nearest" else mode == "linear" and scales.max() <= 4 and half_pixel
        return "" if fits else "it is neither nearest, nor half-pixel bilinear up to 4"
    if node.op_type == "Concat":
        return "" if len(after) == 4 and node.attributes.get_int("axis") in (1, -3) else "it is not on channels"
    if node.op_type == "Gemm" and constant_of(node.inputs[1]) is not None:
        return ""
    return "" if node.op_type in _PLAIN else f"DLA has no {node.op_type}"


def hand_overs(nodes: list[ir.Node]) -> int:
    """How often work passes between DLA and the GPU, with the layers run in order."""
    on_dla = [not why_not_on_dla(node) for node in nodes if node.op_type not in _FREE]
    return sum(first != second for first, second in pairwise(on_dla))
