"""Trains an action network on windows drawn from clips."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from trundle.arrays import Floats
from trundle.files.progress import Progress, quiet
from trundle.perception.actions.network import IMAGE_FEATURES
from trundle.perception.actions.skeleton import HIPS, MIRRORED, body_size, pose_features
from trundle.training.actions.clips import Clip

BATCH_SIZE = 32
_RATE = 2e-3


@dataclass(frozen=True, eq=False)
class Window:
    features: Floats
    ages_s: Floats
    label: str
    looks: Floats | None = None


def window_of(clip: Clip, label: str, first: int = 0) -> Window:
    """The clip from `first` on, which ends now."""
    looks = None if clip.looks is None else clip.looks[first:]
    return Window(
        pose_features(clip.times_s, clip.poses)[first:], clip.times_s[-1] - clip.times_s[first:], label, looks
    )


def restaged(poses: Floats, rng: np.random.Generator) -> Floats:
    """The same motion by someone of another build, seen from a little aside, and perhaps mirrored."""
    poses = (poses - poses[:, HIPS].mean(axis=1, keepdims=True)) / np.median(body_size(poses))
    poses = poses + rng.normal(0, 0.04, poses.shape[1:]) + rng.normal(0, 0.01, poses.shape)
    turn, shear = rng.normal(0, 0.08, 2)
    poses = poses @ (np.array([[np.exp(rng.normal(0, 0.15)), turn], [shear - turn, 1.0]]))
    if rng.random() < 0.5:
        poses = poses[:, [*MIRRORED, *range(len(MIRRORED), poses.shape[1])]] * (-1, 1)
    return poses


def fit(
    network: nn.Module,
    classes: Sequence[str],
    draw: Callable[[np.random.Generator], Window],
    steps: int,
    seed: int,
    progress: Progress = quiet,
) -> None:
    """Each step sees a few frames of each window. Tokens carry their age, so at run time there may be many more."""
    rng, optimizer = np.random.default_rng(seed), torch.optim.AdamW(network.parameters(), weight_decay=0.05, fused=True)
    network.train()
    for step in progress(range(steps), "Training", steps):
        done = (step + 0.5) / steps
        optimizer.param_groups[0]["lr"] = _RATE * min(done / 0.05, 1 - done)
        windows, frames = [draw(rng) for _ in range(BATCH_SIZE)], int(rng.integers(8, 17))
        picks = [((np.arange(frames) + rng.random(frames)) * len(each.ages_s) / frames).astype(int) for each in windows]
        labels = torch.tensor([classes.index(each.label) for each in windows])
        loss = functional.cross_entropy(network(*_batch(windows, picks)), labels, label_smoothing=0.1)
        optimizer.zero_grad()
        torch.autograd.backward(loss)
        optimizer.step()
    network.eval()


@torch.no_grad()
def probabilities(network: nn.Module, window: Window, every: int = 1) -> Floats:
    return network(*_batch([window], [np.arange(len(window.ages_s))[::every]]))[0].softmax(0).numpy()


def _batch(windows: list[Window], picks: list[np.typing.NDArray[np.int_]]) -> list[torch.Tensor]:
    pairs = list(zip(windows, picks, strict=True))
    parts = [[each.features[k] for each, k in pairs], [each.ages_s[k] for each, k in pairs]]
    if any(each.looks is not None for each in windows):
        parts.append([np.zeros((len(k), IMAGE_FEATURES)) if each.looks is None else each.looks[k] for each, k in pairs])
    return [torch.from_numpy(np.array(part, np.float32)) for part in parts]
