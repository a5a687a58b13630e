"""Where a network's time goes: the kernels that the runtime really runs, and the layers that went into each."""

import re
from contextlib import closing
from dataclasses import dataclass, field

import onnx_ir as ir

from trundle.inference.dispatch import kernel_times, open_session
from trundle.inference.graphs import WEIGHTED, multiply_adds, shape_of, varying_nodes
from trundle.inference.model import Model
from trundle.inference.session import Device, latencies_ms, run_once
from trundle.models.dla import hand_overs, why_not_on_dla
from trundle.models.power import energy_per_run_mj

_TAG = re.compile(r"layer(\d{6})")
_BEGIN_A_KERNEL = (*WEIGHTED, "DequantizeLinear", "Pad")


@dataclass(frozen=True)
class Layer:
    name: str
    operator: str
    shape: tuple[int, ...]
    not_on_dla: str


@dataclass
class Kernel:
    operator: str
    time_ms: float
    layers: list[Layer] = field(default_factory=list)
    """More than one were fused. With none, the runtime added the step, to change a layout."""
    reads: set[int] = field(default_factory=set)
    """The kernels whose results it takes."""

    @property
    def title(self) -> str:
        named = [layer for layer in self.layers if layer.operator in WEIGHTED] or self.layers
        return named[0].name if named else "(added by the runtime)"

    @property
    def operators(self) -> str:
        short = {"QuantizeLinear": "Q", "DequantizeLinear": "DQ", "BatchNormalization": "BN"}
        return " + ".join(short.get(layer.operator, layer.operator) for layer in self.layers) or self.operator

    @property
    def not_on_dla(self) -> str:
        return next((layer.not_on_dla for layer in self.layers if layer.not_on_dla), "")


@dataclass(frozen=True)
class Profile:
    name: str
    device: Device
    size_mb: float
    multiply_adds: int
    latency_ms: float
    energy_mj: float | None
    layers: list[Layer]
    hand_overs: int
    kernels: list[Kernel]

    def facts(self) -> dict[str, str]:
        fused = sum(len(kernel.layers) for kernel in self.kernels if len(kernel.layers) > 1)
        on_dla = sum(not layer.not_on_dla for layer in self.layers)
        return {
            "Latency": f"{self.latency_ms:.2f} ms on the {self.device.upper()}",
            "Size": f"{self.size_mb:.2f} MB, {self.multiply_adds / 1e9:.2f} G multiply-adds",
            "Layers": f"{len(self.layers)} in {len(self.kernels)} kernels; {fused} fused",
            "DLA": f"can take {on_dla} layers; hand-overs: {self.hand_overs}",
            "Energy": "not reported here" if self.energy_mj is None else f"{self.energy_mj:.1f} mJ a frame above idle",
        }


def profile(model: Model, device: Device) -> Profile:
    with closing(open_session(model, device)) as session:
        run_once(session, model.random_inputs())
        latency_ms, energy_mj = latencies_ms(session)[0], energy_per_run_mj(session.run)
    edited = model.editable()
    nodes = varying_nodes(edited.graph)
    layers = [
        Layer(node.name or str(node.outputs[0].name), node.op_type, shape_of(node.outputs[0]), why_not_on_dla(node))
        for node in nodes
    ]
    # A runtime names a kernel after some layer or tensor in it, so give them names that can be found again.
    for index, node in enumerate(nodes):
        node.name = f"layer{index:06d}"
        for number, value in enumerate(node.outputs):
            value.name = f"layer{index:06d}_{number}"
    kernels, homes = list[Kernel](), dict[ir.Node, int]()
    for timed in kernel_times(model.rewritten(edited), device):
        named = [nodes[int(index)] for index in _TAG.findall(timed.description)]
        homes |= {node: len(kernels) for node in named if node not in homes}
        kernels.append(Kernel(timed.operator, timed.time_ms))
    _house_the_fused(nodes, homes)
    for node, layer in zip(nodes, layers, strict=True):
        if node in homes:
            kernels[homes[node]].layers.append(layer)
            kernels[homes[node]].reads |= {homes[each] for each in node.predecessors() if each in homes} - {homes[node]}
    work = sum(map(multiply_adds, nodes))
    return Profile(
        model.name, device, len(model.content) / 1e6, work, latency_ms, energy_mj, layers, hand_overs(nodes), kernels
    )


def _house_the_fused(nodes: list[ir.Node], homes: dict[ir.Node, int]) -> None:
    """A layer with no kernel of its name joins the one before it, unless it is of a kind that begins a kernel."""
    for node in nodes:
        sources = node.predecessors()
        if (
            node not in homes
            and node.op_type not in _BEGIN_A_KERNEL
            and sources
            and all(each in homes for each in sources)
        ):
            homes[node] = max(homes[each] for each in sources)
    for node in reversed(nodes):
        if node not in homes and (later := [homes[each] for each in node.successors() if each in homes]):
            homes[node] = min(later)
