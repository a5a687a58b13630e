"""Fits the walker predictor to recorded tracks: `python -m trundle.training.walkers OUT.npz SHARE TRACKS.csv ...`.

Each file has rows of `frame,pedestrian,x_m,y_m` at 25 frames a second, one sample every tenth frame. Only the first
SHARE of each file's time is used, which leaves the rest for tests.
"""

import sys
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.optimize import minimize

from trundle.arrays import Bools, Floats
from trundle.perception.predictor import OBSERVED, PREDICTED, SAMPLE_S, Predictor, constant_velocity, features

_FRAMES_PER_SAMPLE = 10
_HIDDEN, _DECAY, _ITERATIONS = 64, 1e-4, 600
_TRACKER_NOISE_M, _NOISY_SHARE = 0.02, 0.05


@dataclass(frozen=True, eq=False)
class Moment:
    """Everyone in view at one time."""

    pasts: Floats
    """Extended backwards at constant velocity for those who have just come."""
    complete: Bools
    """Who has a whole past and a whole future."""
    futures: Floats
    """Of those."""


def moments_in(path: Path, share: float = 1.0) -> Iterator[Moment]:
    rows = np.loadtxt(path, delimiter=",", skiprows=1, encoding="utf-8-sig")
    at: dict[int, dict[float, Floats]] = defaultdict(dict)
    for frame, person, *xy in rows[rows[:, 0] <= share * rows[:, 0].max()]:
        at[int(frame)][person] = np.array(xy)
    for frame in sorted(at):
        pasts, futures = [], []
        for person in at[frame]:
            track = [at.get(frame + k * _FRAMES_PER_SAMPLE, {}).get(person) for k in range(1 - OBSERVED, PREDICTED + 1)]
            past = [xy for xy in track[:OBSERVED] if xy is not None]
            future = [xy for xy in track[OBSERVED:] if xy is not None]
            futures.append(future if len(past) + len(future) == len(track) else None)
            while len(past) < OBSERVED:
                past.insert(0, 2 * past[0] - past[min(1, len(past) - 1)])
            pasts.append(past)
        if any(futures):
            yield Moment(
                np.array(pasts), np.array([f is not None for f in futures]), np.array([f for f in futures if f])
            )


def train(scenes: list[list[Moment]]) -> Predictor:
    """Minimizes the mean distance from the true path. Scenes count alike, and mirror images count as data."""
    rng, inputs, targets, shares = np.random.default_rng(0), [], [], []
    for moments in scenes:
        count = sum(len(moment.futures) for moment in moments)
        for moment in moments:
            pasts = moment.pasts + rng.normal(0, _TRACKER_NOISE_M, moment.pasts.shape) * (rng.random() < _NOISY_SHARE)
            vectors, axes = (each[moment.complete] for each in features(pasts))
            misses = (moment.futures - constant_velocity(pasts)[moment.complete]) @ axes.transpose(0, 2, 1)
            for mirror in ([1.0, 1.0], [1.0, -1.0]):
                inputs.append((vectors * mirror).reshape(len(vectors), -1))
                targets.append(misses * mirror)
                shares.append(np.full(len(vectors), 1.0 / (2 * count * len(scenes) * PREDICTED)))
    x = np.vstack(inputs)
    x, y, weights = (
        np.column_stack([x, np.ones(len(x))]).astype(np.float32),
        np.vstack(targets).astype(np.float32),
        np.concatenate(shares).astype(np.float32),
    )
    split = x.shape[1] * _HIDDEN

    def forward(values: Floats) -> tuple[Floats, Floats, Floats]:
        hidden, output = values[:split].reshape(-1, _HIDDEN), values[split:].reshape(_HIDDEN + 1, -1)
        activations = np.column_stack([np.tanh(x @ hidden), x[:, -1]])
        return output, activations, np.cumsum((activations @ output).reshape(y.shape), axis=1) - y

    def loss(values: Floats) -> tuple[float, Floats]:
        output, activations, errors = forward(values.astype(np.float32))
        distances_m = np.sqrt(errors[..., 0] ** 2 + errors[..., 1] ** 2 + 1e-4)
        pull = np.cumsum((errors * (weights[:, None] / distances_m)[..., None])[:, ::-1], axis=1)[:, ::-1].reshape(
            len(x), -1
        )
        inner = (pull @ output[:-1].T) * (1.0 - activations[:, :-1] ** 2)
        gradient = np.concatenate([(x.T @ inner).ravel(), (activations.T @ pull).ravel()])
        return float(
            weights @ distances_m.sum(axis=1, dtype=float) + _DECAY * values @ values
        ), gradient + 2 * _DECAY * values

    start = np.concatenate([rng.normal(0, 0.4, split), np.zeros((_HIDDEN + 1) * 2 * PREDICTED)])
    values = minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": _ITERATIONS}).x
    output, _, errors = forward(values)
    speeds = np.column_stack([np.ones(len(x)), np.abs(x[:, 0]) / SAMPLE_S])
    spread_m = np.maximum(np.linalg.lstsq(speeds, np.linalg.norm(errors, axis=2), rcond=None)[0], 0.0)
    return Predictor(values[:split].reshape(-1, _HIDDEN), output, spread_m)


if __name__ == "__main__":
    train([list(moments_in(Path(name), float(sys.argv[2]))) for name in sys.argv[3:]]).save(Path(sys.argv[1]))
