"""The action network at run time, in NumPy, in the two halves that streaming needs.

`embed` turns one frame into a token: a transformer over the joints, plus the crop's features. `classify` runs a
transformer over a window of tokens. training/actions/network.py is the same network for training.
"""

from collections.abc import Callable, Mapping
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from trundle.arrays import Floats, Tensor
from trundle.errors import BadModel
from trundle.perception.actions.skeleton import CHANNELS
from trundle.perception.actions.ternary import BitLinear

MAX_FRAMES = 120
HEADS = 4
IMAGE_FEATURES = 512
AGE_RATES_RADPS = np.pi * 2.0 ** np.arange(-2, 4, dtype=np.float32)

Linear = Callable[[Floats], Floats]


class ActionNetwork:
    def __init__(self, weights: Mapping[str, Tensor]) -> None:
        """A linear layer has `.bias`, and either `.weight` or `.packed` and `.scale`."""
        self.weights = dict(weights)
        self.classes: tuple[str, ...] = tuple(weights["classes"].tolist())
        self.joint_count = len(weights["joints"])
        names = [name.removesuffix(".bias") for name in weights if name.endswith(".bias")]
        self._linear = {name: self._layer(name) for name in names}
        self._blocks = {
            part: [name.removesuffix(".attend") for name in names if name.startswith(part) and name.endswith(".attend")]
            for part in ("spatial", "temporal")
        }

    @classmethod
    def load(cls, path: Path) -> "ActionNetwork":
        try:
            with np.load(path) as file:
                network = cls(file)
            tokens = network.embed(
                np.zeros((1, network.joint_count, CHANNELS), np.float32), np.ones((1, IMAGE_FEATURES))
            )
            if len(network.classify(tokens, np.zeros(1))) != len(network.classes):
                raise ValueError("its classes do not match its weights")
        except (OSError, KeyError, ValueError, TypeError, EOFError, BadZipFile) as error:
            raise BadModel(
                f"Cannot use the action model {path}: {error}. Make one with `trundle model actions train`."
            ) from None
        return network

    def embed(self, features: Floats, looks: Floats | None = None) -> Floats:
        """(frames, joints, CHANNELS) and (frames, IMAGE_FEATURES) to tokens. A look of zeros means no usable crop."""
        joints = self._linear["joint"](features) + self.weights["joints"]
        for block in self._blocks["spatial"]:
            joints = self._block(block, joints)
        pose = self._linear["frame"](_normalized(joints).reshape(len(joints), -1))
        if looks is None or not looks.any():
            return pose
        return pose + looks.any(axis=1, keepdims=True) * self._linear["look"](_normalized(looks.astype(np.float32)))

    def classify(self, tokens: Floats, ages_s: Floats) -> Floats:
        """The probability of each class, now."""
        phases: Floats = ages_s.astype(np.float32)[:, None] * AGE_RATES_RADPS
        frames: Floats = tokens + self._linear["age"](np.hstack([np.sin(phases), np.cos(phases)]))
        for block in self._blocks["temporal"]:
            frames = self._block(block, frames)
        return _softmax(self._linear["head"](_normalized(frames.mean(axis=0))))

    def multiply_adds(self, frames: int) -> dict[str, int]:
        """`spatial` for one frame, and `temporal` and `head` for one window. A ternary addition counts as one."""

        def cost(prefixes: tuple[str, ...]) -> int:
            layers = [name for name in self._linear if name.startswith(prefixes)]
            sizes = [
                self.weights.get(f"{name}.weight", self.weights.get(f"{name}.packed", np.empty(0))) for name in layers
            ]
            return sum(each.size * (4 if each.dtype == np.uint8 else 1) for each in sizes)

        def attention(part: str, count: int, width: int) -> int:
            return len(self._blocks[part]) * 2 * count**2 * width

        joints, (_, joint_width), width = self.joint_count, self.weights["joints"].shape, len(self.weights["age.bias"])
        return {
            "spatial": joints * cost(("joint", "spatial"))
            + attention("spatial", joints, joint_width)
            + cost(("frame", "look")),
            "temporal": frames * cost(("age", "temporal")) + attention("temporal", frames, width),
            "head": cost(("head",)),
        }

    def _block(self, name: str, tokens: Floats) -> Floats:
        mixed = self._linear[f"{name}.attend"](_normalized(tokens)).reshape(*tokens.shape[:-1], 3, HEADS, -1)
        queries, keys, values = (mixed[..., k, :, :].swapaxes(-2, -3) for k in range(3))
        heard = _softmax(queries @ keys.swapaxes(-1, -2) * queries.shape[-1] ** -0.5) @ values
        tokens = tokens + self._linear[f"{name}.merge"](heard.swapaxes(-2, -3).reshape(tokens.shape))
        return tokens + self._linear[f"{name}.shrink"](
            np.maximum(self._linear[f"{name}.widen"](_normalized(tokens)), 0)
        )

    def _layer(self, name: str) -> Linear:
        bias = self.weights[f"{name}.bias"]
        if f"{name}.packed" in self.weights:
            return BitLinear(self.weights[f"{name}.packed"], float(self.weights[f"{name}.scale"]), bias)
        weight = self.weights[f"{name}.weight"]
        return lambda tokens: tokens @ weight.T + bias


def _normalized(tokens: Floats) -> Floats:
    centred = tokens - tokens.mean(axis=-1, keepdims=True)
    return centred / np.sqrt((centred * centred).mean(axis=-1, keepdims=True) + 1e-5)


def _softmax(scores: Floats) -> Floats:
    powers = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return powers / powers.sum(axis=-1, keepdims=True)
