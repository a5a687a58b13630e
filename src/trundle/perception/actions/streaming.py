"""Runs the window network a frame at a time: each person has a ring of tokens, and each frame is encoded once."""

from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

import numpy as np

from trundle.arrays import Floats, Pixels
from trundle.perception.actions.network import IMAGE_FEATURES, MAX_FRAMES, ActionNetwork
from trundle.perception.actions.skeleton import LAGS_S, body_size, pose_features

UNKNOWN = "unknown"
WINDOW_S = 1.6
FIRST_LABEL_S = 0.45
_SURE = 0.5
_HIDDEN_S = 1.0
_LEAST_JOINTS = 7

Encoder = Callable[[Pixels, Floats], Floats | None]
"""From a picture and a pose in it to the features of that person's crop; None if there is no usable one."""


@dataclass(frozen=True)
class Gate:
    """While the pose has hardly moved since the last frame that was encoded, that frame's features are used again."""

    motion: float = 0.12
    """The joints' mean move, in torso lengths."""
    max_age_s: float = 0.5


@dataclass(frozen=True, eq=False)
class Sighting:
    person: int
    pose: Floats


@dataclass(frozen=True, eq=False)
class Label:
    action: str
    probability: float
    """Of the likeliest class, even when that is too low to name it."""
    probabilities: Floats


@dataclass
class _Person:
    poses: deque[tuple[float, Floats]] = field(default_factory=lambda: deque(maxlen=MAX_FRAMES))
    tokens: Floats | None = None
    token_times_s: Floats = field(default_factory=lambda: np.full(MAX_FRAMES, -np.inf))
    frames: int = 0
    encoded: tuple[float, Floats, Floats] | None = None
    """The time, pose and features of the last crop that went through the encoder."""


class ActionRecognizer:
    def __init__(
        self,
        network: ActionNetwork,
        encoder: Encoder | None = None,
        gate: Gate | None = Gate(),
        window_s: float = WINDOW_S,
    ) -> None:
        self._network, self._encoder, self._gate, self._window_s = network, encoder, gate, window_s
        self._people: dict[int, _Person] = {}
        self.frames = self.encodings = 0

    def update(self, t: float, sightings: Iterable[Sighting], rgb: Pixels | None = None) -> dict[int, Label]:
        """Someone who is hidden for a moment keeps their past."""
        self._people = {key: each for key, each in self._people.items() if 0 < t - each.poses[-1][0] <= _HIDDEN_S}
        labels, classes = {}, self._network.classes
        for sighting in sightings:
            labels[sighting.person] = Label(UNKNOWN, 0.0, np.zeros(len(classes)))
            if np.isfinite(sighting.pose[:, 0]).sum() >= _LEAST_JOINTS:
                person = self._people.setdefault(sighting.person, _Person())
                tokens = self._extract(person, t, sighting.pose, rgb)
                ages_s = t - person.token_times_s
                recent = ages_s <= self._window_s
                chances = self._network.classify(tokens[recent], ages_s[recent])
                sure = chances.max() >= _SURE and ages_s[recent].max() >= FIRST_LABEL_S and recent.sum() >= 4
                labels[sighting.person] = Label(
                    classes[chances.argmax()] if sure else UNKNOWN, float(chances.max()), chances
                )
        return labels

    def _extract(self, person: _Person, t: float, pose: Floats, rgb: Pixels | None) -> Floats:
        """Adds this frame's token to the ring, and gives the ring."""
        person.poses.append((t, pose))
        while len(person.poses) > 1 and person.poses[1][0] <= t - max(LAGS_S):
            person.poses.popleft()
        times_s, poses = map(np.array, zip(*person.poses, strict=True))
        token = self._network.embed(pose_features(times_s, poses)[-1:], self._look(person, t, pose, rgb)[None])[0]
        if person.tokens is None:
            person.tokens = np.zeros((MAX_FRAMES, len(token)), np.float32)
        slot = person.frames % MAX_FRAMES
        person.tokens[slot], person.token_times_s[slot] = token, t
        person.frames += 1
        self.frames += 1
        return person.tokens

    def _look(self, person: _Person, t: float, pose: Floats, rgb: Pixels | None) -> Floats:
        if self._gate is not None and person.encoded is not None:
            then_s, then, features = person.encoded
            moves = np.linalg.norm(pose - then, axis=1) / body_size(pose)
            same_joints = (np.isnan(pose) == np.isnan(then)).all()
            if same_joints and t - then_s < self._gate.max_age_s and np.nanmean(moves) < self._gate.motion:
                return features
        fresh = None if self._encoder is None or rgb is None else self._encoder(rgb, pose)
        person.encoded = None if fresh is None else (t, pose, fresh)
        self.encodings += fresh is not None
        return np.zeros(IMAGE_FEATURES, np.float32) if fresh is None else fresh
