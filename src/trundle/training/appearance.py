"""Other light, another camera and other paving, for a batch of pictures with values from 0 to 1."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from trundle.arrays import Floats

_REPAVED_SHARE = 0.25
_LUMA = (0.299, 0.587, 0.114)


def recoloured(images: Tensor, rng: np.random.Generator) -> Tensor:
    """Exposure, white balance, saturation, focus and noise."""
    count, size = len(images), images.shape[2:]
    gain = np.exp(rng.uniform(-0.35, 0.35, (count, 1)) + rng.normal(0, 0.07, (count, 3)))
    images = images ** _each(np.exp(rng.uniform(-0.5, 0.45, count)), images) * _each(gain, images)
    grey = (images * _each(np.array([_LUMA]), images)).sum(1, keepdim=True)
    images = torch.lerp(grey, images, _each(rng.uniform(0.5, 1.6, count) * (rng.random(count) > 0.08), images))
    coarse = functional.interpolate(functional.avg_pool2d(images, int(rng.integers(2, 4))), size, mode="bilinear")
    # A negative share sharpens.
    images = torch.lerp(images, coarse, _each(np.clip(rng.normal(0.1, 0.7, count), -0.7, 1), images))
    generator = torch.Generator(images.device).manual_seed(int(rng.integers(2**62)))
    noise = torch.randn(images[:, :1].shape, generator=generator, device=images.device)
    images = images + noise * _each(rng.uniform(0, 0.03, count) * (rng.random(count) < 0.3), images)
    return (images + _each(rng.normal(0, 0.025, count), images)).clamp(0, 1)


def repaved(images: Tensor, is_pavement: Tensor, across: Tensor, depth: Tensor, rng: np.random.Generator) -> Tensor:
    """Lays slabs or bricks on some pictures' pavement. `across` and `depth` are from the vanishing point."""
    count, depth = len(images), depth.clamp(min=0.02)
    angle = np.where(rng.random(count) < 0.6, rng.normal(0, 0.1, count), rng.uniform(0, np.pi, count))
    cos, sin, per_height = (
        _each(each, images) for each in (np.cos(angle), np.sin(angle), np.exp(rng.uniform(0.7, 2.5, count)))
    )
    x, y = per_height * across / depth, 2 * per_height / depth
    along = (cos * y - sin * x) * _each(2.0 ** rng.integers(-1, 2, count), images)
    beside = cos * x + sin * y + along.floor() * _each(0.5 * rng.random(count).round(), images)
    is_joint = (torch.minimum(along % 1, beside % 1) < _each(rng.uniform(0.04, 0.14, count), images)).float()
    slab = (torch.sin(12.9 * along.floor() + 78.2 * beside.floor()) * 437.5) % 1 - 0.5
    pattern = slab * _each(rng.uniform(0, 0.3, count), images) - is_joint * _each(rng.uniform(0, 0.4, count), images)
    # Far off, where a slab is a few pixels, a lens would blur them away.
    sharpness = (depth.square() * images.shape[2] / (12 * per_height)).clamp(max=1)
    tint = np.exp(rng.normal(0, 0.12, (count, 1)) + np.abs(rng.normal(0, 0.12, (count, 1))) * [1.0, -0.3, -1.0])
    chosen = is_pavement & (_each(rng.random(count), images) < _REPAVED_SHARE)
    return torch.where(chosen, images * (1 + pattern * sharpness) * _each(tint, images), images)


def _each(values: Floats, like: Tensor) -> Tensor:
    """A value for each picture, or for each of its channels."""
    return torch.from_numpy(values.astype(np.float32).reshape(len(values), -1, 1, 1)).to(like.device, non_blocking=True)
