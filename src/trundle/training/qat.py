"""Quantization-aware training: tunes a network's weights and ranges while it rounds as INT8 does."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import torch
from torch.nn import functional

from trundle.inference.model import Model
from trundle.models.labelled import LabelledImages
from trundle.perception.segmentation import framing_of
from trundle.training.augment import Batch, Views
from trundle.training.device import DEVICE
from trundle.training.fit import Checkpoint, Schedule, fit
from trundle.training.onnx_module import OnnxModule

_BATCH_SIZE, _MOST_VIEWS = 4, 400
_WEIGHT_RATE, _RANGE_RATE = 1e-4, 2e-3


def tune_for_int8(
    model: Model,
    ranges: Mapping[str, float],
    data: tuple[Sequence[LabelledImages], LabelledImages | None],
    epochs: int,
    checkpoint: Path,
    say: Callable[[str], None],
) -> tuple[Model, dict[str, float]]:
    """The float network is the teacher: with batch norm folded away, labels alone would pull it off its optimum."""
    views = Views(data[0], framing_of(model), is_cropped=False, most_in_an_epoch=_MOST_VIEWS)
    student, teacher = (OnnxModule(model, ranges).to(DEVICE) for _ in range(2))
    teacher.rounds = False
    optimizer = torch.optim.Adam([*student.groups(_WEIGHT_RATE), {"params": [student.log_ranges], "lr": _RANGE_RATE}])

    def loss_of(batch: Batch) -> torch.Tensor:
        with torch.no_grad():
            wanted = _log_chances(teacher(batch.images))
        given = _log_chances(student(batch.images))
        return 100 * functional.kl_div(given, wanted, reduction="batchmean", log_target=True)

    recipe = f"{model.checksum} for {epochs} epochs on {len(views)} pictures"
    fit(student, optimizer, loss_of, views, data[1], Schedule(epochs, _BATCH_SIZE), Checkpoint(checkpoint, recipe), say)
    return student.tuned()


def _log_chances(scores: torch.Tensor) -> torch.Tensor:
    return scores.permute(0, 2, 3, 1).flatten(0, 2).log_softmax(1)
