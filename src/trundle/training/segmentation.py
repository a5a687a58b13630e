"""Trains a segmentation network on labelled pictures."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch

from trundle.errors import InputError
from trundle.models.labelled import LabelledImages
from trundle.perception.framing import Framing
from trundle.training.fit import DEVICE, Checkpoint, Schedule, SegmentationLoss, fit
from trundle.training.network import STRIDE, SegmentationNetwork

_BATCH_SIZE = 6
_NEW_RATE, _PRETRAINED_RATE = 3e-3, 4e-4


@dataclass(frozen=True)
class Recipe:
    size: tuple[int, int]
    """Width and height of the network's input."""
    width: int
    backbone: str | None
    epochs: int
    seed: int


def train_network(
    training: LabelledImages,
    validation: LabelledImages | None,
    recipe: Recipe,
    checkpoint: Path,
    say: Callable[[str], None],
) -> SegmentationNetwork:
    if any(side % STRIDE or not 2 * STRIDE <= side <= 2048 for side in recipe.size):
        raise InputError(f"Each side of --size must be a multiple of {STRIDE}, from {2 * STRIDE} to 2048.")
    torch.manual_seed(recipe.seed)
    network = SegmentationNetwork(len(training.classes), recipe.width)
    pretrained = network.load_backbone(recipe.backbone) if recipe.backbone else set()
    network.to(DEVICE, memory_format=torch.channels_last)  # type: ignore[call-overload]
    groups: dict[float, list[torch.Tensor]] = {}
    for name, weights in network.named_parameters():
        # ImageNet's first filters need no tuning, and they are the dearest to tune.
        weights.requires_grad_(not (name in pretrained and name.startswith(("conv1", "bn1"))))
        groups.setdefault(_PRETRAINED_RATE if name in pretrained else _NEW_RATE, []).append(weights)
    optimizer = torch.optim.AdamW(
        [{"params": weights, "lr": rate} for rate, weights in groups.items()], weight_decay=0.05, fused=True
    )
    loss = SegmentationLoss(training)
    # Where bfloat16 has to be emulated, it is many times slower than float32.
    bfloat16 = torch.cuda.is_bf16_supported(False) if DEVICE.type == "cuda" else torch.cpu._is_avx512_bf16_supported()

    def loss_of(images: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        with torch.autocast(DEVICE.type, torch.bfloat16, enabled=bfloat16):
            scores = network(images)
        return loss(scores, labels)

    crop_width, crop_height = (
        STRIDE * max(2, round(share * side / STRIDE)) for share, side in zip((0.67, 0.85), recipe.size, strict=True)
    )
    fit(
        network,
        optimizer,
        loss_of,
        (training, validation),
        Framing(*recipe.size),
        Schedule(recipe.epochs, _BATCH_SIZE, (crop_width, crop_height), recipe.seed),
        Checkpoint(checkpoint, f"{recipe} on {len(training)} pictures of {training.classes}"),
        say,
    )
    return network.cpu()
