"""Random views of labelled pictures, so that a few hundred teach as much as thousands."""

from collections.abc import Iterator

import cv2
import numpy as np
import torch

from trundle.arrays import Floats, Pixels
from trundle.models.labelled import IGNORED, LabelledImages
from trundle.perception.framing import Framing


def batches(
    data: LabelledImages, framing: Framing, crop: tuple[int, int], size: int, rng: np.random.Generator
) -> Iterator[tuple[torch.Tensor, torch.Tensor]]:
    """One epoch. `crop` is (width, height)."""
    order = np.resize(rng.permutation(len(data)), batch_count(data, size) * size)
    for indices in order.reshape(-1, size):
        views = [_view(*data[index], framing, crop, rng) for index in indices]
        images, labels = (torch.from_numpy(np.stack(each)) for each in zip(*views, strict=True))
        yield images.permute(0, 3, 1, 2), labels.long()


def batch_count(data: LabelledImages, size: int) -> int:
    return max(1, len(data) // size)


def _view(
    rgb: Pixels, ids: Pixels, framing: Framing, crop: tuple[int, int], rng: np.random.Generator
) -> tuple[Floats, Pixels]:
    zoom = np.exp(rng.uniform(np.log(0.65), np.log(1.7)) + rng.uniform(-0.12, 0.12, 2))
    size = np.maximum(zoom * (framing.width, framing.height), 1).astype(int)
    scaled = cv2.resize(
        rgb, size.tolist(), interpolation=cv2.INTER_AREA if size[0] < rgb.shape[1] else cv2.INTER_LINEAR
    )
    image = (_recolour(np.asarray(scaled, np.uint8), rng) - np.array(framing.mean, "f4")) / np.array(framing.std, "f4")
    labels = cv2.resize(ids, size.tolist(), interpolation=cv2.INTER_NEAREST_EXACT)

    # Centres are drawn past the border and pushed back, or the edges of a picture would rarely be seen.
    slack = np.abs(size - crop) / 2
    centre = size / 2 + np.clip(rng.uniform(-1.3, 1.3, 2), -1, 1) * slack
    move = cv2.getRotationMatrix2D(centre.tolist(), rng.normal(0, 3) * (rng.random() < 0.3), 1.0)
    move[:, 2] += np.rint(np.array(crop) / 2 - centre)
    image = cv2.warpAffine(image, move, crop)
    labels = cv2.warpAffine(labels, move, crop, flags=cv2.INTER_NEAREST, borderValue=(IGNORED,))
    mirror = rng.choice([-1, 1])
    return np.asarray(image[:, ::mirror], np.float32), np.asarray(labels[:, ::mirror], np.uint8)


def _recolour(rgb: Pixels, rng: np.random.Generator) -> Floats:
    """Exposure, white balance, saturation, focus and noise. Gives values from 0 to 1."""
    levels = np.linspace(0, 1, 256)[:, None] ** np.exp(rng.uniform(-0.45, 0.45))
    levels = levels * np.exp(rng.uniform(-0.35, 0.3) + rng.normal(0, 0.05, 3)) + rng.normal(0, 0.025)
    saturation = rng.uniform(0.5, 1.4) * (rng.random() > 0.1)
    mixing = saturation * np.eye(3) + (1 - saturation) * np.array([0.299, 0.587, 0.114])
    image = cv2.transform(cv2.LUT(rgb, levels.astype(np.float32)[None]), mixing)
    if rng.random() < 0.2:
        image = cv2.GaussianBlur(image, (0, 0), rng.uniform(0.4, 1.2))
    if rng.random() < 0.2:
        image = image + rng.standard_normal(image.shape, np.float32) * np.float32(rng.uniform(0, 0.025))
    return np.clip(image, 0, 1, dtype=np.float32)
