"""Small steps that the rewrites of a graph share."""

from typing import Any

import numpy as np
import onnx_ir as ir

from trundle.arrays import Tensor

WEIGHTED = ("Conv", "ConvTranspose", "Gemm", "MatMul")
"""The operators where a network spends its time."""


def constant_of(value: ir.Value | None) -> Tensor | None:
    tensor = None if value is None else ir.convenience.get_const_tensor(value)
    return None if tensor is None else tensor.numpy()


def add_constant(graph: ir.Graph, name: str, array: Any) -> ir.Value:
    while name in graph.initializers:
        name += "_"
    tensor = ir.tensor(np.asarray(array), name=name)
    value = ir.Value(name=name, shape=ir.Shape(np.shape(array)), type=ir.TensorType(tensor.dtype), const_value=tensor)
    graph.register_initializer(value)
    return value


def add_node(graph: ir.Graph, operator: str, name: str, *inputs: ir.Value | None, **attributes: Any) -> ir.Value:
    """Its output, which is named after it. The graph must be sorted afterwards."""
    node = ir.node(operator, inputs, attributes, name=name)
    node.outputs[0].name = name
    graph.append(node)
    return node.outputs[0]


def input_of(node: ir.Node, index: int = 0) -> ir.Value:
    value = node.inputs[index]
    if value is None:
        raise ValueError(f"{node.name} lacks its input {index}")
    return value


def optional_input(node: ir.Node, index: int) -> ir.Value | None:
    return node.inputs[index] if index < len(node.inputs) else None


def made_by(value: ir.Value | None, *operators: str) -> ir.Node | None:
    node = None if value is None else value.producer()
    return node if node is not None and node.op_type in operators else None


def has_one_use(value: ir.Value) -> bool:
    return len(value.uses()) == 1 and not value.is_graph_output()


def shape_of(value: ir.Value | None) -> tuple[int, ...]:
    """Empty if it is not known."""
    return () if value is None or value.shape is None or not value.shape.is_static() else value.shape.numpy()


def bypass(node: ir.Node, substitute: ir.Value) -> None:
    """Whatever read the node's output reads `substitute`, which takes its name if the graph gives it out."""
    output, name = node.outputs[0], node.outputs[0].name
    was_given_out = output.is_graph_output()
    output.replace_all_uses_with(substitute, replace_graph_outputs=True)
    if node.graph is not None:
        node.graph.remove(node, safe=True)
    if was_given_out:
        substitute.name, substitute.type, substitute.shape = name, output.type, output.shape


def varying_nodes(graph: ir.Graph) -> list[ir.Node]:
    """Those that depend on an input. The rest only prepare weights, which a runtime does once."""
    varying, nodes = {value for value in graph.inputs if not value.is_initializer()}, []
    for node in graph:
        if varying.intersection(node.inputs):
            varying.update(node.outputs)
            nodes.append(node)
    return nodes


def multiply_adds(node: ir.Node) -> int:
    """0 for all but the weighted operators."""
    if node.op_type not in WEIGHTED:
        return 0
    data, weights, result = shape_of(node.inputs[0]), shape_of(node.inputs[1]), shape_of(node.outputs[0])
    if node.op_type in ("Conv", "ConvTranspose"):
        return int(np.prod(result if node.op_type == "Conv" else data) * np.prod(weights[1:]))
    return int(np.prod(result) * np.prod(data[:1] if node.attributes.get_int("transA", 0) else data[-1:]))
