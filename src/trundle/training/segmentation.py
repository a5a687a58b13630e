"""Trains a segmentation network on labelled pictures, alone or after a teacher."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

from trundle.errors import InputError
from trundle.models.labelled import LabelledImages
from trundle.perception.framing import Framing
from trundle.training.augment import Batch, Views
from trundle.training.device import DEVICE, half_precision
from trundle.training.fit import Checkpoint, Schedule, fit
from trundle.training.losses import SegmentationLoss
from trundle.training.network import STRIDE, SegmentationNetwork
from trundle.training.teacher import teachers_features

_NEW_RATE, _PRETRAINED_RATE = 3e-3, 4e-4
_IMITATION = 2.0


@dataclass(frozen=True)
class Recipe:
    size: tuple[int, int]
    """Width and height of the network's input."""
    width: int
    backbone: str | None
    epochs: int
    seed: int
    batch_size: int = 6
    teacher: str | None = None


def train_network(
    training: Sequence[LabelledImages],
    validation: LabelledImages | None,
    recipe: Recipe,
    checkpoint: Path,
    say: Callable[[str], None],
) -> SegmentationNetwork:
    if any(side % STRIDE or not 2 * STRIDE <= side <= 2048 for side in recipe.size):
        raise InputError(f"Each side of --size must be a multiple of {STRIDE}, from {2 * STRIDE} to 2048.")
    views = Views(training, Framing(*recipe.size))
    loss, data = SegmentationLoss(views), f"{len(views)} pictures of {views.classes}"
    torch.manual_seed(recipe.seed)
    network = SegmentationNetwork(len(views.classes), recipe.width)
    pretrained = network.load_backbone(recipe.backbone) if recipe.backbone else set()
    if recipe.teacher:
        # The network also learns to tell the teacher's features from its own, which says far more than labels do.
        views.features = teachers_features(recipe.teacher, views, say)
        network.imitation = nn.Sequential(
            nn.Conv2d(2 * recipe.width, 4 * recipe.width, 1),
            nn.ReLU(),
            nn.Conv2d(4 * recipe.width, views.features.shape[1], 1),
        )
    for name, weights in network.named_parameters():
        # ImageNet's first filters need no tuning, and they are the dearest to tune.
        weights.requires_grad_(not (name in pretrained and name.startswith(("conv1", "bn1", "layer1"))))

    def loss_of(batch: Batch) -> Tensor:
        with half_precision():
            scores, features = network.with_features(batch.images)
            imitated = network.imitation(features)
        likeness = (
            1.0 if batch.features is None else functional.cosine_similarity(imitated.float(), batch.features).mean()
        )
        return loss(scores, batch.allowed) + _IMITATION * (1 - likeness)

    optimizer = _optimizer(network, pretrained)
    schedule = Schedule(recipe.epochs, recipe.batch_size, recipe.seed)
    fit(network, optimizer, loss_of, views, validation, schedule, Checkpoint(checkpoint, f"{recipe} on {data}"), say)
    network.imitation = nn.Sequential()
    return network.cpu()


def _optimizer(network: nn.Module, pretrained: Collection[str]) -> torch.optim.Optimizer:
    network.to(DEVICE, memory_format=torch.channels_last)  # type: ignore[call-overload]
    groups: dict[float, list[Tensor]] = {}
    for name, weights in network.named_parameters():
        groups.setdefault(_PRETRAINED_RATE if name in pretrained else _NEW_RATE, []).append(weights)
    return torch.optim.AdamW(
        [{"params": weights, "lr": rate} for rate, weights in groups.items()], weight_decay=0.05, fused=True
    )
