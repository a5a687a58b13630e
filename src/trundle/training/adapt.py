"""Tunes a finished model, float or INT8, on more labelled pictures."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import onnx_ir as ir
import torch
from torch.nn import functional

from trundle.errors import BadModel
from trundle.inference.graphs import add_constant, constant_of, input_of, shape_of
from trundle.inference.model import Model, with_metadata
from trundle.inference.precision import without_quantizers
from trundle.models.labelled import LabelledImages
from trundle.models.quantize import prepared, weighted_layers
from trundle.perception.segmentation import Labelling, framing_of
from trundle.training.augment import Batch, Views
from trundle.training.device import DEVICE, half_precision
from trundle.training.fit import Checkpoint, Schedule, fit
from trundle.training.losses import SegmentationLoss
from trundle.training.onnx_module import OnnxModule, scores_of

_RATE, _FROZEN_SHARE = 5e-3, 0.18
_FOR_A_NEW_CLASS = 20.0
"""Times the rate of the last layer, whose new weights have all the way to go."""


def adapted(
    model: Model, sets: Sequence[LabelledImages], schedule: Schedule, checkpoint: Path, say: Callable[[str], None]
) -> Model:
    """In float. The sets may have more classes than the model, after its own."""
    if (framing := framing_of(model)).channels_last:
        raise BadModel(f"{model.name} takes its channels last, which cannot be tuned. Start from another model.")
    start = _with_classes(prepared(without_quantizers(model)[0]), sets[0].classes)
    views, network = Views(sets, framing), OnnxModule(start, {}).to(DEVICE)
    network.rounds, loss = False, SegmentationLoss(views)
    network.freeze_first(_FROZEN_SHARE)

    def loss_of(batch: Batch) -> torch.Tensor:
        with half_precision():
            scores = network(batch.images)
        return loss(functional.interpolate(scores.float(), batch.images.shape[2:], mode="bilinear"), batch.allowed)

    saved = Checkpoint(checkpoint, f"{model.checksum}, {schedule} on {len(views)} pictures of {views.classes}")
    groups = network.groups(_RATE)
    for head in groups[-2:] if sets[0].classes != Labelling.of(model).classes else ():
        head["lr"] *= _FOR_A_NEW_CLASS
    fit(network, torch.optim.Adam(groups, fused=True), loss_of, views, None, schedule, saved, say)
    return network.tuned()[0]


def _with_classes(model: Model, classes: tuple[str, ...]) -> Model:
    """Each new class starts as the mean of the others. The model then gives scores."""
    if (own := Labelling.of(model).classes) == classes:
        return model
    edited = model.editable()
    head, scores = list(weighted_layers(edited.graph))[-1], scores_of(edited.graph)
    if not own or classes[: len(own)] != own or head.op_type != "Conv":
        raise BadModel(f"The classes must begin with those of {model.name}: {', '.join(own) or 'it names none'}.")
    for index, value in list(enumerate(head.inputs))[1:]:
        old = np.asarray(constant_of(value))
        new = np.concatenate([old, *[old.mean(axis=0, keepdims=True)] * (len(classes) - len(own))])
        head.replace_input_with(index, add_constant(edited.graph, f"{input_of(head, index).name}.more", new))
    for value in {head.outputs[0], scores}:
        value.shape = ir.Shape([1, len(classes), *shape_of(value)[2:]])
    edited.graph.outputs[:] = [scores]
    return with_metadata(model.rewritten(edited), Labelling(classes=classes).metadata())
