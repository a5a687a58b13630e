"""The action network for training, over whole windows, and the tiny baseline that it is measured against."""

from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from trundle.perception.actions.network import AGE_RATES_RADPS, HEADS, IMAGE_FEATURES, ActionNetwork
from trundle.perception.actions.skeleton import CHANNELS
from trundle.perception.actions.ternary import pack

_JOINT_WIDTH, _FRAME_WIDTH = 32, 96
_SPATIAL_BLOCKS, _TEMPORAL_BLOCKS = 1, 2
_DROPOUT = 0.1


class BitLinear(nn.Linear):
    """Keeps float weights to learn with, and computes with their signs. Gradients pass straight through."""

    def ternary(self) -> tuple[Tensor, Tensor]:
        scale = self.weight.detach().abs().mean().clamp(min=1e-8)
        return (self.weight.detach() / scale).round().clamp(-1, 1), scale

    def forward(self, input: Tensor) -> Tensor:
        signs, scale = self.ternary()
        return functional.linear(input, self.weight + (signs * scale - self.weight).detach(), self.bias)


def _normalized(tokens: Tensor) -> Tensor:
    return functional.layer_norm(tokens, tokens.shape[-1:])


class Block(nn.Module):
    def __init__(self, width: int, linear: type[nn.Linear]) -> None:
        super().__init__()
        self.attend, self.merge = linear(width, 3 * width), linear(width, width)
        self.widen, self.shrink = linear(width, 2 * width), linear(2 * width, width)

    def forward(self, tokens: Tensor) -> Tensor:
        queries, keys, values = self.attend(_normalized(tokens)).unflatten(-1, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        heard = functional.scaled_dot_product_attention(queries, keys, values)
        tokens = tokens + self.merge(heard.transpose(1, 2).flatten(2))
        return tokens + self.shrink(self.widen(_normalized(tokens)).relu())


class WindowNetwork(nn.Module):
    """The small layers at its two ends stay in float."""

    def __init__(self, classes: tuple[str, ...], joint_count: int, ternary: bool) -> None:
        super().__init__()
        self.classes, linear = classes, BitLinear if ternary else nn.Linear
        self.joint, self.joints = (
            nn.Linear(CHANNELS, _JOINT_WIDTH),
            nn.Parameter(0.3 * torch.randn(joint_count, _JOINT_WIDTH)),
        )
        self.spatial = nn.Sequential(*(Block(_JOINT_WIDTH, linear) for _ in range(_SPATIAL_BLOCKS)))
        self.frame, self.look = linear(joint_count * _JOINT_WIDTH, _FRAME_WIDTH), linear(IMAGE_FEATURES, _FRAME_WIDTH)
        self.age = nn.Linear(2 * len(AGE_RATES_RADPS), _FRAME_WIDTH)
        self.temporal = nn.Sequential(*(Block(_FRAME_WIDTH, linear) for _ in range(_TEMPORAL_BLOCKS)))
        self.head = nn.Linear(_FRAME_WIDTH, len(classes))
        with torch.no_grad():
            self.look.weight *= 0.05

    def forward(self, features: Tensor, ages_s: Tensor, looks: Tensor | None = None) -> Tensor:
        """Scores from (batch, frames, joints, CHANNELS), (batch, frames) and (batch, frames, IMAGE_FEATURES)."""
        joints = self.spatial(self.joint(features.flatten(0, 1)) + self.joints)
        frames = self.frame(_normalized(joints).reshape(*ages_s.shape, -1))
        if looks is not None:
            frames = frames + looks.any(dim=2, keepdim=True) * self.look(_normalized(looks))
        phases = ages_s[..., None] * torch.from_numpy(AGE_RATES_RADPS)
        frames = functional.dropout(frames, _DROPOUT, self.training) + self.age(
            torch.cat([phases.sin(), phases.cos()], 2)
        )
        return self.head(functional.dropout(_normalized(self.temporal(frames).mean(dim=1)), _DROPOUT, self.training))

    def for_robot(self) -> ActionNetwork:
        weights = {name: values.detach().numpy() for name, values in self.state_dict().items()}
        for name, layer in self.named_modules():
            if isinstance(layer, BitLinear):
                signs, scale = layer.ternary()
                del weights[f"{name}.weight"]
                weights |= {f"{name}.packed": pack(signs.numpy().astype(np.int8)), f"{name}.scale": scale.numpy()}
        return ActionNetwork(weights | {"classes": np.array(self.classes)})


class PoseConvolutions(nn.Module):
    """The baseline: three convolutions along time."""

    def __init__(self, classes: tuple[str, ...], joint_count: int) -> None:
        super().__init__()
        widths = (joint_count * CHANNELS, 64, 64, 64)
        self.layers = nn.Sequential()
        for inputs, outputs in pairwise(widths):
            self.layers.extend(
                [nn.Conv1d(inputs, outputs, 3, padding=1, bias=False), nn.BatchNorm1d(outputs), nn.ReLU()]
            )
        self.head = nn.Sequential(nn.Dropout(0.3), nn.Linear(widths[-1], len(classes)))

    def forward(self, features: Tensor, ages_s: Tensor, looks: Tensor | None = None) -> Tensor:
        return self.head(self.layers(features.flatten(2).transpose(1, 2)).mean(dim=2))
