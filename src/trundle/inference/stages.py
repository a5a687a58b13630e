"""Cuts a network at layer borders, so that it can be spread over several cycles."""

import math
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
import onnx
import onnx_ir as ir

from trundle.errors import BadModel
from trundle.inference.dispatch import open_session
from trundle.inference.graphs import WEIGHTED, input_of, made_by, multiply_adds, shape_of, varying_nodes
from trundle.inference.model import Model
from trundle.inference.session import Device, Session, latencies_ms


@dataclass(frozen=True)
class Piece:
    model: Model
    sources: dict[str, str]
    """For each input, the earlier output or the network's input that fills it."""


@dataclass(frozen=True)
class Stage:
    session: Session
    sources: dict[str, str] = field(default_factory=dict)


def cut(model: Model, count: int) -> list[Piece]:
    """At most `count` pieces of about equal arithmetic. Each starts at a weighted layer, which parts no fusion."""
    edited = model.editable()
    nodes = _grouped(varying_nodes(edited.graph))
    work = np.cumsum([0] + [multiply_adds(node) for node in nodes])
    borders = [k for k, node in enumerate(nodes) if node.op_type in WEIGHTED and work[k] and _can_pass(nodes, k)]
    shares = np.arange(1, count if borders else 1) / count
    chosen = sorted({min(borders, key=lambda k: abs(work[k] - share * work[-1])) for share in shares})
    extractor, pieces = onnx.utils.Extractor(ir.to_proto(edited)), []
    for index, (first, end) in enumerate(pairwise([0, *chosen, len(nodes)])):
        own, read_later = nodes[first:end], {value for node in nodes[end:] for value in node.inputs}
        earlier = {*edited.graph.inputs, *(value for node in nodes[:first] for value in node.outputs)}
        made = [value for node in own for value in node.outputs]
        needed = {value for node in own for value in node.inputs if value is not None}
        sources = {
            str(_unquantized(value).name): str(value.name)
            for value in needed
            if value in earlier and not value.is_initializer()
        }
        outputs = [str(value.name) for value in made if value in read_later or value.is_graph_output()]
        pieces.append(
            Piece(Model(f"{model.name}, part {index + 1}", extractor.extract_model(sorted(sources), outputs)), sources)
        )
    return pieces


def stages_within(model: Model, device: Device, whole_ms: float, budget_ms: float) -> list[Stage]:
    """The fewest stages, near enough, that each take no longer than the budget on this machine."""
    layers = sum(node.op_type in WEIGHTED for node in model.proto.graph.node)
    for count in _growing(math.ceil(whole_ms / budget_ms), 2 * layers):
        with ExitStack() as rejected:
            pieces, stages = cut(model, count), []
            for piece in pieces:
                stages.append(Stage(open_session(piece.model, device), piece.sources))
                rejected.callback(stages[-1].session.close)
            times_ms = latencies_ms(*(stage.session for stage in stages), runs=5)
            if max(times_ms) <= budget_ms:
                rejected.pop_all()
                return stages
    slowest = pieces[int(np.argmax(times_ms))].model.proto.graph.node
    layer = next((node.name for node in slowest if node.op_type in WEIGHTED), slowest[0].name)
    raise BadModel(
        f"{model.name} cannot be spread at {budget_ms:g} ms a cycle: the part from '{layer}' on takes "
        f"{max(times_ms):.1f} ms by itself. Raise the budget."
    )


def _grouped(nodes: list[ir.Node]) -> list[ir.Node]:
    """Each light layer straight after the last weighted one that it depends on."""
    group: dict[ir.Node, int] = {}
    for index, node in enumerate(nodes):
        earlier = (group.get(each, -1) for each in node.predecessors())
        group[node] = index if node.op_type in WEIGHTED else max(earlier, default=-1)
    return sorted(nodes, key=group.__getitem__)


def _growing(first: int, last: int) -> Iterator[int]:
    while first < last:
        yield first
        first = math.ceil(first * 1.3)
    yield last


def _can_pass(nodes: list[ir.Node], border: int) -> bool:
    """Whether all that crosses the border has a known shape, and no quantizer is parted from its dequantizer."""
    before = {value for node in nodes[:border] for value in node.outputs}
    crossing = before.intersection(value for node in nodes[border:] for value in node.inputs)
    return all(shape_of(value) and not made_by(value, "QuantizeLinear") for value in crossing)


def _unquantized(value: ir.Value) -> ir.Value:
    """A piece quantizes its input again, which changes nothing, so that its first layer still runs on integers."""
    dequantizer = made_by(value, "DequantizeLinear")
    quantizer = dequantizer and made_by(dequantizer.inputs[0], "QuantizeLinear")
    return input_of(quantizer) if quantizer and len(input_of(quantizer).uses()) == 1 else value
