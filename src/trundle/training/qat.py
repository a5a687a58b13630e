"""Quantization-aware training: tunes a network's weights and ranges while it rounds as INT8 does."""

from collections.abc import Callable, Mapping
from pathlib import Path

import torch
from torch.nn import functional

from trundle.inference.model import Model
from trundle.models.labelled import LabelledImages
from trundle.perception.segmentation import framing_of
from trundle.training.fit import DEVICE, Checkpoint, Schedule, fit
from trundle.training.onnx_module import OnnxModule

_BATCH_SIZE = 4
_WEIGHT_RATE, _RANGE_RATE = 1e-4, 2e-3


def tune_for_int8(
    model: Model,
    ranges: Mapping[str, float],
    data: tuple[LabelledImages, LabelledImages | None],
    epochs: int,
    checkpoint: Path,
    say: Callable[[str], None],
) -> tuple[Model, dict[str, float]]:
    """The float network is the teacher: with batch norm folded away, labels alone would pull it off its optimum."""
    framing = framing_of(model)
    student, teacher = (OnnxModule(model, ranges).to(DEVICE) for _ in range(2))
    teacher.rounds = False
    # Folding leaves layers of very different sizes, so each steps in proportion to its own.
    groups = [
        {"params": [each], "lr": _WEIGHT_RATE * float(each.detach().square().mean().sqrt())} for each in student.weights
    ]
    optimizer = torch.optim.Adam([*groups, {"params": [student.log_ranges], "lr": _RANGE_RATE}])

    def loss_of(images: torch.Tensor, _: torch.Tensor) -> torch.Tensor:
        with torch.no_grad():
            wanted = _log_chances(teacher(images))
        return 100 * functional.kl_div(_log_chances(student(images)), wanted, reduction="batchmean", log_target=True)

    schedule = Schedule(epochs, _BATCH_SIZE, (framing.width, framing.height))
    recipe = f"{model.checksum} for {epochs} epochs on {len(data[0])} pictures"
    fit(student, optimizer, loss_of, data, framing, schedule, Checkpoint(checkpoint, recipe), say)
    return student.tuned()


def _log_chances(scores: torch.Tensor) -> torch.Tensor:
    return scores.permute(0, 2, 3, 1).flatten(0, 2).log_softmax(1)
