"""An ONNX network as a PyTorch module that rounds as its INT8 form will, so that it can be tuned for that."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import onnx_ir as ir
import torch
from torch import Tensor, nn
from torch.nn import functional

from trundle.errors import BadModel
from trundle.inference.graphs import add_constant, constant_of, input_of, made_by, shape_of, varying_nodes
from trundle.inference.model import Model
from trundle.inference.precision import INT8_MAX
from trundle.models.quantize import quantized_activations, weighted_layers


def _windows(node: ir.Node) -> dict[str, Any]:
    pads = list(node.attributes.get_ints("pads", [0] * 4))
    if len(pads) != 4 or pads[:2] != pads[2:] or node.attributes.get_string("auto_pad", "NOTSET") != "NOTSET":
        raise BadModel(f"Tuning needs 2D layers with even padding, and '{node.name}' is not one. Quantize without qat.")
    return {"stride": list(node.attributes.get_ints("strides", [1, 1])), "padding": pads[:2]}


def _convolution(node: ir.Node, values: Tensor, weights: Tensor, bias: Tensor | None = None) -> Tensor:
    attributes = node.attributes
    options: dict[str, Any] = {
        "dilation": list(attributes.get_ints("dilations", [1, 1])),
        "groups": attributes.get_int("group", 1),
    }
    if node.op_type == "Conv":
        return functional.conv2d(values, weights, bias, **_windows(node), **options)
    extra = list(attributes.get_ints("output_padding", [0, 0]))
    return functional.conv_transpose2d(values, weights, bias, **_windows(node), **options, output_padding=extra)


def _pooling(node: ir.Node, values: Tensor) -> Tensor:
    options: dict[str, Any] = _windows(node) | {"ceil_mode": bool(node.attributes.get_int("ceil_mode", 0))}
    size = list(node.attributes.get_ints("kernel_shape", []))
    if node.op_type == "MaxPool":
        return functional.max_pool2d(values, size, **options)
    return functional.avg_pool2d(
        values, size, **options, count_include_pad=bool(node.attributes.get_int("count_include_pad", 0))
    )


def _resize(node: ir.Node, values: Tensor, *_: Tensor) -> Tensor:
    sides = zip(values.shape[2:], shape_of(input_of(node))[2:], shape_of(node.outputs[0])[2:], strict=True)
    size = [round(side * after / before) for side, before, after in sides]
    if node.attributes.get_string("mode", "nearest") == "nearest":
        return functional.interpolate(values, size)
    corners = node.attributes.get_string("coordinate_transformation_mode", "") == "align_corners"
    return functional.interpolate(values, size, mode="bilinear", align_corners=corners)


def _mean(node: ir.Node, values: Tensor, axes: Tensor | None = None) -> Tensor:
    over = list(node.attributes.get_ints("axes", [2, 3])) if axes is None else axes.tolist()
    return values.mean(over, bool(node.attributes.get_int("keepdims", 1)))


_OPERATORS: dict[str, Callable[..., Tensor]] = {
    "Add": lambda _, a, b: a + b,
    "AveragePool": _pooling,
    "BatchNormalization": lambda node, x, gamma, beta, mean, variance: functional.batch_norm(
        x, mean, variance, gamma, beta, eps=node.attributes.get_float("epsilon", 1e-5)
    ),
    "Clip": lambda _, x, low=None, high=None: x.clamp(low, high),
    "Concat": lambda node, *parts: torch.cat(parts, node.attributes.get_int("axis")),
    "Conv": _convolution,
    "ConvTranspose": _convolution,
    "Div": lambda _, a, b: a / b,
    "GlobalAveragePool": _mean,
    "HardSigmoid": lambda node, x: (
        x * node.attributes.get_float("alpha", 0.2) + node.attributes.get_float("beta", 0.5)
    ).clamp(0, 1),
    "HardSwish": lambda _, x: functional.hardswish(x),
    "Identity": lambda _, x: x,
    "LeakyRelu": lambda node, x: functional.leaky_relu(x, node.attributes.get_float("alpha", 0.01)),
    "MaxPool": _pooling,
    "Mul": lambda _, a, b: a * b,
    "PRelu": lambda _, x, slope: torch.where(x < 0, x * slope, x),
    "ReduceMean": _mean,
    "Relu": lambda _, x: x.relu(),
    "Resize": _resize,
    "Sigmoid": lambda _, x: x.sigmoid(),
    "Sub": lambda _, a, b: a - b,
    "Tanh": lambda _, x: x.tanh(),
}


def _rounded(values: Tensor) -> Tensor:
    """Gradients pass straight through."""
    return values + (values.round() - values).detach()


class OnnxModule(nn.Module):
    """From a picture to its scores; an argmax after them is left out. It learns weights, and ranges by their logs."""

    def __init__(self, model: Model, ranges: Mapping[str, float]) -> None:
        super().__init__()
        self._model, self._edited = model, model.editable()
        graph = self._edited.graph
        self._scores = scores_of(graph)
        self._nodes = _leading_to(self._scores, varying_nodes(graph))
        if unknown := sorted({node.op_type for node in self._nodes} - _OPERATORS.keys()):
            raise BadModel(f"Tuning cannot train through {', '.join(unknown)} in {model.name}. Quantize without qat.")
        self._layers, self._owners = weighted_layers(graph), quantized_activations(graph)
        tuned = [(node, k) for node in self._layers for k in range(1, len(node.inputs)) if node.inputs[k] is not None]
        self._slots, self._range_slots = (
            {key: k for k, key in enumerate(tuned)},
            {name: k for k, name in enumerate(ranges)},
        )
        self.weights = nn.ParameterList(torch.tensor(np.asarray(constant_of(node.inputs[k]))) for node, k in tuned)
        self.log_ranges = nn.Parameter(torch.tensor(list(ranges.values())).clamp(min=1e-6).log())
        self.rounds = True

    def forward(self, image: Tensor) -> Tensor:
        picture = input_of(self._nodes[0])
        known = {picture: self._activation(picture, image)}
        for node in self._nodes:
            inputs = [
                known[value] if value in known else self._fixed(node, index, image.device)
                for index, value in enumerate(node.inputs)
            ]
            known[node.outputs[0]] = self._activation(node.outputs[0], _OPERATORS[node.op_type](node, *inputs))
        return known[self._scores]

    def freeze_first(self, share: float) -> None:
        for node in list(self._layers)[: int(share * len(self._layers))]:
            for slot in (slot for (owner, _), slot in self._slots.items() if owner is node):
                self.weights[slot].requires_grad_(False)

    def groups(self, rate: float) -> list[dict[str, Any]]:
        """For an optimizer. Folding leaves layers of very different sizes, so each steps in proportion to its own."""
        return [{"params": [each], "lr": rate * float(each.detach().square().mean().sqrt())} for each in self.weights]

    def tuned(self) -> tuple[Model, dict[str, float]]:
        """The float network and its ranges. The module is spent after this."""
        for (node, index), slot in self._slots.items():
            values = self.weights[slot].detach().cpu().contiguous().numpy()
            node.replace_input_with(
                index, add_constant(self._edited.graph, f"{input_of(node, index).name}.tuned", values)
            )
        ranges = dict(zip(self._range_slots, self.log_ranges.exp().tolist(), strict=True))
        return self._model.rewritten(self._edited), ranges

    def _activation(self, value: ir.Value, values: Tensor) -> Tensor:
        if not self.rounds or value.name not in self._owners:
            return values
        scale = self.log_ranges[self._range_slots[self._owners[str(value.name)]]].exp().reshape(1) / INT8_MAX
        return torch._fake_quantize_learnable_per_tensor_affine(values, scale, torch.zeros_like(scale), -128, INT8_MAX)

    def _fixed(self, node: ir.Node, index: int, device: torch.device) -> Tensor | None:
        if (node, index) not in self._slots:
            return None if (values := constant_of(node.inputs[index])) is None else torch.tensor(values, device=device)
        weights = self.weights[self._slots[node, index]]
        if index > 1 or not self.rounds:
            return weights
        others = [axis for axis in range(weights.ndim) if axis != self._layers[node]]
        scales = weights.detach().abs().amax(others, keepdim=True).clamp(min=1e-6) / INT8_MAX
        return _rounded(weights / scales) * scales


def scores_of(graph: ir.Graph) -> ir.Value:
    scores = graph.outputs[0]
    while tail := made_by(scores, "ArgMax", "Cast", "Reshape", "Softmax", "LogSoftmax", "Squeeze", "Transpose"):
        scores = input_of(tail)
    return scores


def _leading_to(value: ir.Value, nodes: list[ir.Node]) -> list[ir.Node]:
    needed: set[ir.Value | None] = {value}
    for node in reversed(nodes):
        if node.outputs[0] in needed:
            needed.update(node.inputs)
    return [node for node in nodes if node.outputs[0] in needed]
