"""Finds the range of each activation by running the float network on samples."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing

import numpy as np
import onnx_ir as ir

from trundle.arrays import Floats, Tensor
from trundle.errors import BadModel
from trundle.inference.dispatch import open_session
from trundle.inference.model import Model
from trundle.inference.precision import INT8_MAX
from trundle.inference.session import run_once
from trundle.models.quantize import quantized_activations

Samples = Callable[[], Iterable[Mapping[str, Tensor]]]
_BINS = 2048


def min_max_ranges(model: Model, samples: Samples) -> dict[str, float]:
    """Nothing is clipped, so one outlier coarsens every other value."""
    ranges: dict[str, float] = {}
    for name, magnitudes in _magnitudes(model, samples):
        if not np.isfinite(largest := float(magnitudes.max())):
            raise BadModel(f"The tensor '{name}' of {model.name} is not finite on a sample, so it has no range.")
        ranges[name] = max(ranges.get(name, 0.0), largest)
    return ranges


def histogram_ranges(model: Model, samples: Samples) -> dict[str, float]:
    """The ranges with the least squared error, from rounding and clipping together."""
    largest = {name: max(value, 1e-12) for name, value in min_max_ranges(model, samples).items()}
    counts = {name: np.zeros(_BINS) for name in largest}
    for name, magnitudes in _magnitudes(model, samples):
        # ReLU's zeros are exact at any range.
        bins = (magnitudes[magnitudes > 0] * np.float32((_BINS - 0.01) / largest[name])).astype(np.intp)
        counts[name] += np.bincount(bins, minlength=_BINS)[:_BINS]
    return {name: largest[name] * least_error_share(counts[name]) for name in largest}


def least_error_share(counts: Floats) -> float:
    """Of a histogram from 0 to 1: where to clip."""
    centres, limits = (np.arange(len(counts)) + 0.5) / len(counts), np.geomspace(1 / 64, 1, 200)[:, None]
    errors = np.where(centres > limits, (centres - limits) ** 2, (limits / INT8_MAX) ** 2 / 12)
    return float(limits[np.argmin(errors @ counts), 0])


def _magnitudes(model: Model, samples: Samples) -> Iterator[tuple[str, Tensor]]:
    edited = model.editable()
    names, values = set(quantized_activations(edited.graph).values()), ir.convenience.create_value_mapping(edited.graph)
    edited.graph.outputs.extend(
        values[name] for name in names - model.inputs.keys() if not values[name].is_graph_output()
    )
    with closing(open_session(model.rewritten(edited), "cpu")) as session:
        for sample in samples():
            tensors = {**sample, **run_once(session, sample)}
            yield from ((name, np.abs(tensors[name])) for name in names)
