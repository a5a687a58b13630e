"""Tunes a finished model, float or INT8, on more labelled pictures."""

from collections.abc import Callable, Sequence
from pathlib import Path

import torch
from torch.nn import functional

from trundle.errors import BadModel
from trundle.inference.model import Model
from trundle.inference.precision import without_quantizers
from trundle.models.labelled import LabelledImages
from trundle.models.quantize import prepared
from trundle.perception.segmentation import framing_of
from trundle.training.augment import Views
from trundle.training.device import DEVICE, half_precision
from trundle.training.fit import Checkpoint, Schedule, fit
from trundle.training.losses import SegmentationLoss
from trundle.training.onnx_module import OnnxModule

_BATCH_SIZE, _RATE = 6, 6e-3


def adapted(
    model: Model, sets: Sequence[LabelledImages], epochs: int, checkpoint: Path, say: Callable[[str], None]
) -> Model:
    """In float."""
    if (framing := framing_of(model)).channels_last:
        raise BadModel(f"{model.name} takes its channels last, which cannot be tuned. Start from another --model.")
    views, network = Views(sets, framing), OnnxModule(prepared(without_quantizers(model)[0]), {}).to(DEVICE)
    network.rounds, loss = False, SegmentationLoss(views)

    def loss_of(images: torch.Tensor, allowed: torch.Tensor) -> torch.Tensor:
        with half_precision():
            scores = network(images)
        return loss(functional.interpolate(scores.float(), images.shape[2:], mode="bilinear"), allowed)

    saved = Checkpoint(checkpoint, f"{model.checksum} for {epochs} epochs on {len(views)} pictures")
    fit(
        network,
        torch.optim.Adam(network.groups(_RATE)),
        loss_of,
        views,
        None,
        Schedule(epochs, _BATCH_SIZE),
        saved,
        say,
    )
    return network.tuned()[0]
