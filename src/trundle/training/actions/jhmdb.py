"""JHMDB's own task: 14 classes from poses alone."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
import torch

from trundle.files.progress import Progress, quiet
from trundle.training.actions.clips import Clip
from trundle.training.actions.fit import Window, fit, probabilities, restaged, window_of
from trundle.training.actions.network import PoseConvolutions, WindowNetwork

Kind = Literal["1D CNN", "float", "ternary"]
STEPS = 2500


def accuracy_percent(
    kind: Kind, training: Sequence[Clip], test: Sequence[Clip], steps: int = STEPS, progress: Progress = quiet
) -> float:
    """The transformers are scored as the robot runs them: in NumPy, and the ternary one from its packed weights."""
    classes, joints = tuple(sorted({str(clip.labels[0]) for clip in training})), training[0].poses.shape[1]
    torch.manual_seed(0)
    network = (
        PoseConvolutions(classes, joints) if kind == "1D CNN" else WindowNetwork(classes, joints, kind == "ternary")
    )

    def draw(rng: np.random.Generator) -> Window:
        clip = training[int(rng.integers(len(training)))]
        first, end = (round(share * len(clip.poses)) for share in (rng.uniform(0, 0.2), rng.uniform(0.8, 1)))
        times_s = clip.times_s[first:end] * np.exp(rng.normal(0, 0.15))
        return window_of(Clip(times_s, restaged(clip.poses[first:end], rng), clip.labels), str(clip.labels[0]))

    fit(network, classes, draw, steps, 0, progress)
    windows = [window_of(clip, str(clip.labels[0])) for clip in test]
    if isinstance(network, WindowNetwork):
        robot = network.for_robot()
        found = [robot.classify(robot.embed(each.features), each.ages_s) for each in windows]
    else:  # Its convolutions count frames, so it gets about as many as it was trained on.
        found = [probabilities(network, each, max(round(len(each.ages_s) / 12), 1)) for each in windows]
    return 100 * float(np.mean([classes[np.argmax(p)] == each.label for p, each in zip(found, windows, strict=True)]))
