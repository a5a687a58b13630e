"""The training loop, for a new network and for tuning a quantized one."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from trundle.errors import InputError, JobFailed
from trundle.files.atomic import replacing_file
from trundle.models.labelled import Confusion, LabelledImages
from trundle.perception.framing import Framing
from trundle.training.augment import Batch, Views
from trundle.training.device import DEVICE

_WARM_UP_SHARE = 0.04
_CHECKS = 6
"""How often the validation set is run, all in the second half, where the best weights are."""


@dataclass(frozen=True)
class Schedule:
    epochs: int
    batch_size: int
    seed: int = 0


@dataclass(frozen=True)
class Checkpoint:
    """Written after each epoch, and taken up only by a run with the same recipe."""

    path: Path
    recipe: str

    def load(self) -> dict[str, Any] | None:
        if not self.path.exists():
            return None
        state = torch.load(self.path, DEVICE, weights_only=True)
        if state["recipe"] != self.recipe:
            raise InputError(f"{self.path} is from a run with other options or data. Remove it, or give another -o.")
        return state

    def save(self, **state: Any) -> None:
        with replacing_file(self.path) as staged:
            torch.save({"recipe": self.recipe, **state}, staged)


def fit(
    network: nn.Module,
    optimizer: torch.optim.Optimizer,
    loss_of: Callable[[Batch], Tensor],
    views: Views,
    validation: LabelledImages | None,
    schedule: Schedule,
    checkpoint: Checkpoint,
    say: Callable[[str], None],
) -> None:
    """Leaves the network with the weights that did best on the validation set, or with the last if there is none."""
    per_epoch, rates = views.batch_count(schedule.batch_size), [group["lr"] for group in optimizer.param_groups]
    first, best_iou, best = 0, -1.0, {}
    if state := checkpoint.load():
        network.load_state_dict(state["network"])
        optimizer.load_state_dict(state["optimizer"])
        first, best_iou, best = state["epochs"], state["best_iou"], state["best"]
        say(f"Resuming after epoch {first}.")
    checks = set(np.linspace(schedule.epochs, schedule.epochs // 2 + 1, _CHECKS).round().tolist())
    for epoch in range(first, schedule.epochs):
        network.train()
        rng, losses = np.random.default_rng([schedule.seed, epoch]), []
        for step, batch in enumerate(views.batches(schedule.batch_size, rng)):
            done = (epoch * per_epoch + step + 0.5) / (schedule.epochs * per_epoch)
            for group, rate in zip(optimizer.param_groups, rates, strict=True):
                group["lr"] = rate * min(done / _WARM_UP_SHARE, 1 - done)
            optimizer.zero_grad()
            loss = loss_of(batch)
            torch.autograd.backward(loss)
            optimizer.step()
            losses.append(loss.detach())
        if not math.isfinite(mean_loss := float(torch.stack(losses).mean())):
            raise JobFailed(f"Training diverged in epoch {epoch + 1}. Check the labels, or try another --seed.")
        line = f"Epoch {epoch + 1} of {schedule.epochs}: loss {mean_loss:.3f}"
        if validation is not None and epoch + 1 in checks:
            iou = mean_iou_percent(network, validation, views.framing)
            line += f", validation mIoU {iou:.1f}"
            if iou > best_iou:
                best_iou, best = iou, {name: value.clone() for name, value in network.state_dict().items()}
        say(line)
        checkpoint.save(
            network=network.state_dict(),
            optimizer=optimizer.state_dict(),
            epochs=epoch + 1,
            best_iou=best_iou,
            best=best,
        )
    network.load_state_dict(best or network.state_dict())
    network.eval()


@torch.no_grad()
def mean_iou_percent(network: nn.Module, data: LabelledImages, framing: Framing) -> float:
    network.eval()
    confusion = Confusion(data)
    for rgb, ids in data:
        mask = network(torch.from_numpy(framing.tensor(rgb)).to(DEVICE))[0].max(0).indices
        confusion.add(ids, framing.unframe(mask.byte().cpu().numpy(), *ids.shape))
    return confusion.mean_iou_percent()
