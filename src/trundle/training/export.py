"""PyTorch to ONNX, checked."""

import logging
import warnings
from collections.abc import Mapping, Sequence
from contextlib import closing

import numpy as np
import onnx_ir as ir
import onnx_ir.passes.common as passes
import torch
from onnxscript import optimizer

from trundle.arrays import Tensor
from trundle.errors import JobFailed
from trundle.inference.dispatch import open_session
from trundle.inference.model import Model
from trundle.inference.session import run_once

_OPSET = 18
"""TensorRT 10.3 reads up to 20."""
_TOLERANCE = 1e-3


def export(network: torch.nn.Module, name: str, example: Mapping[str, Tensor], outputs: Sequence[str]) -> Model:
    """The plain export: one node for each layer as it was written. It must give PyTorch's results on the example."""
    arguments = tuple(torch.from_numpy(values) for values in example.values())
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)
        program = torch.onnx.export(
            network.eval(),
            arguments,
            input_names=list(example),
            output_names=list(outputs),
            opset_version=_OPSET,
            dynamo=True,
            optimize=False,
            verbose=False,
        )
    if program is None:
        raise JobFailed("PyTorch gave no ONNX model.")
    optimizer.inline(program.model)
    optimizer.fold_constants(program.model)
    # The exporter notes on each node the file and line that it came from.
    for tidy in (passes.LiftConstantsToInitializersPass(True, 0), passes.ClearMetadataAndDocStringPass()):
        tidy(program.model)
    model = Model(name, ir.to_proto(program.model)).rewritten(program.model)
    with torch.no_grad(), closing(open_session(model, "cpu")) as session:
        expected, found = network(*arguments), run_once(session, example)
        for output, wanted in zip(outputs, expected if len(outputs) > 1 else [expected], strict=True):
            error = float(np.abs(found[output] - wanted.numpy()).max())
            if not error <= _TOLERANCE * max(float(wanted.abs().max()), 1.0):
                raise JobFailed(f"The exported '{output}' differs from PyTorch's by {error:.3g}.")
    return model
