"""Where people will walk: a small network that corrects constant velocity, from a walker's past and neighbours."""

from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from pathlib import Path

import numpy as np

from trundle.arrays import Floats

SAMPLE_S = 0.4
OBSERVED, PREDICTED = 8, 12
_WALKING_MPS = 2.6
"""The network has seen nobody faster, so runners and cyclists are taken to go straight on."""


def constant_velocity(pasts: Floats) -> Floats:
    """(M, OBSERVED, 2) positions, SAMPLE_S apart, to (M, PREDICTED, 2)."""
    return pasts[:, -1:] + (pasts[:, -1:] - pasts[:, -2:-1]) * np.arange(1, PREDICTED + 1)[:, None]


def features(pasts: Floats) -> tuple[Floats, Floats]:
    """For everyone in a scene: (M, F, 2) vectors along and across their own heading, and its (M, 2, 2) axes."""
    steps = np.diff(pasts[..., 0] + 1j * pasts[..., 1], axis=1)
    velocity, position = steps[:, -1], pasts[:, -1, 0] + 1j * pasts[:, -1, 1]
    heading = np.exp(1j * np.angle(velocity + 0.01 * steps.sum(axis=1)))
    offsets, relative = position - position[:, None], velocity - velocity[:, None]
    distances_m, others = np.abs(offsets), 1.0 - np.eye(len(pasts))
    mean_step = steps[:, -3:].mean(axis=1)
    alike = np.exp(-(np.abs(mean_step - mean_step[:, None]) ** 2) / 0.03)
    vectors = [velocity, *(3.0 * (steps[:, :-1] - velocity[:, None])).T]
    # Companions, and the stream further off, show where the group is going.
    for weights in (
        alike * np.exp(-((distances_m / 1.5) ** 2)),
        np.exp(-((distances_m / 4.0) ** 2) - np.abs(relative) ** 2 / 0.12),
    ):
        weights = weights * others / (0.3 + (weights * others).sum(axis=1, keepdims=True))
        vectors += [
            3.0 * (weights * relative).sum(axis=1),
            3.0 * weights @ (velocity - steps[:, -3]),
            0.5 * (weights * offsets).sum(axis=1),
        ]
    # Those who will be close after a few steps push the walker aside.
    for ahead in (0, 2, 5, 9):
        later = offsets + ahead * relative
        vectors.append((later * np.exp(-((np.abs(later) / 0.9) ** 2)) * others * (1.0 - alike)).sum(axis=1))
    turned = np.column_stack(vectors) / heading[:, None]
    axes = np.stack([heading.real, heading.imag, -heading.imag, heading.real], axis=-1).reshape(-1, 2, 2)
    return np.stack([turned.real, turned.imag], axis=-1), axes


@dataclass(frozen=True, eq=False)
class Predictor:
    hidden: Floats
    """(2 F + 1, H), the last row being the bias."""
    output: Floats
    """(H + 1, 2 PREDICTED)."""
    spread_m: Floats
    """(2, PREDICTED): the usual miss at each step of someone standing, and how much each m/s adds to it."""

    def predict(self, pasts: Floats) -> tuple[Floats, Floats]:
        """(M, PREDICTED, 2) positions, and (M, PREDICTED) the distance by which each is likely to miss."""
        vectors, axes = features(pasts)
        mirror, speeds_mps = np.array([1.0, -1.0]), np.abs(vectors[:, 0, 0]) / SAMPLE_S
        corrections = (self._forward(vectors) + self._forward(vectors * mirror) * mirror) / 2
        futures = constant_velocity(pasts) + (corrections @ axes) * (speeds_mps < _WALKING_MPS)[:, None, None]
        return futures, self.spread_m[0] + np.minimum(speeds_mps, _WALKING_MPS)[:, None] * self.spread_m[1]

    def save(self, path: Path) -> None:
        with path.open("wb") as file:
            np.savez(file, **{name: values.astype(np.float32) for name, values in vars(self).items()})

    def _forward(self, vectors: Floats) -> Floats:
        inputs = vectors.reshape(len(vectors), len(self.hidden) - 1)
        activations = np.tanh(inputs @ self.hidden[:-1] + self.hidden[-1])
        return np.cumsum((activations @ self.output[:-1] + self.output[-1]).reshape(-1, PREDICTED, 2), axis=1)


@cache
def shipped_predictor() -> Predictor:
    with np.load(str(files("trundle") / "data/walkers.npz")) as arrays:
        return Predictor(arrays["hidden"], arrays["output"], arrays["spread_m"])
