"""Where people will walk: a small network that corrects constant velocity, from a walker's past and neighbours."""

import math
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trundle.arrays import Floats
from trundle.jit import inner_kernel, kernel

Complex = NDArray[np.inexact[Any]]
SAMPLE_S = 0.4
OBSERVED, PREDICTED = 8, 12
_NEGLIGIBLE = 9.0  # As an exponent.
_WALKING_MPS = 2.6
"""The network has seen nobody faster, so runners and cyclists are taken to go straight on."""


def constant_velocity(pasts: Floats) -> Floats:
    """(M, OBSERVED, 2) positions, SAMPLE_S apart, to (M, PREDICTED, 2)."""
    return pasts[:, -1:] + (pasts[:, -1:] - pasts[:, -2:-1]) * np.arange(1, PREDICTED + 1)[:, None]


def features(pasts: Floats) -> tuple[Floats, Floats]:
    """For everyone in a scene: (M, F, 2) vectors along and across their own heading, and its (M, 2, 2) axes."""
    steps = np.diff(pasts[..., 0] + 1j * pasts[..., 1], axis=1)
    velocity, position = steps[:, -1].copy(), pasts[:, -1, 0] + 1j * pasts[:, -1, 1]
    heading = np.exp(1j * np.angle(velocity + 0.01 * steps.sum(axis=1)))
    social = _social(position, velocity, steps[:, -3:].mean(axis=1), velocity - steps[:, -3])
    vectors = [velocity, 3.0 * (steps[:, :-1] - velocity[:, None]), social]
    turned = np.column_stack(vectors) / heading[:, None]
    axes = np.stack([heading.real, heading.imag, -heading.imag, heading.real], axis=-1).reshape(-1, 2, 2)
    return np.stack([turned.real, turned.imag], axis=-1), axes


@kernel
def _social(position: Complex, velocity: Complex, mean_step: Complex, change: Complex) -> Complex:
    vectors = np.zeros((len(position), 10), np.complex128)
    for n in range(len(position)):
        own, totals = vectors[n], np.zeros(2)
        for other in range(len(position)):
            if other == n:
                continue
            offset, relative = position[other] - position[n], velocity[other] - velocity[n]
            unlike = _squared(mean_step[other] - mean_step[n]) / 0.03
            # Companions, and the stream further off, show where the group is going.
            for k, apart in enumerate(
                (unlike + _squared(offset) / 1.5**2, _squared(offset) / 4.0**2 + _squared(relative) / 0.12)
            ):
                if apart < _NEGLIGIBLE:
                    weight = math.exp(-apart)
                    totals[k] += weight
                    own[3 * k] += 3.0 * weight * relative
                    own[3 * k + 1] += 3.0 * weight * change[other]
                    own[3 * k + 2] += 0.5 * weight * offset
            # Those who will be close after a few steps push the walker aside.
            for k, ahead in enumerate((0.0, 2.0, 5.0, 9.0)):
                later = offset + ahead * relative
                if _squared(later) / 0.9**2 < _NEGLIGIBLE:
                    own[6 + k] += later * (math.exp(-_squared(later) / 0.9**2) * (1.0 - math.exp(-unlike)))
        for k in range(6):
            own[k] *= 1.0 / (0.3 + totals[k // 3])
    return vectors


@inner_kernel
def _squared(vector: complex) -> float:
    return vector.real**2 + vector.imag**2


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
