"""Random views of labelled pictures, so that a few hundred teach as much as thousands."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from trundle.errors import InputError
from trundle.models.labelled import IGNORED, LabelledImages
from trundle.perception.framing import Framing
from trundle.perception.ground import Surface, surfaces_named
from trundle.settings import CameraSettings
from trundle.training.appearance import recoloured, repaved
from trundle.training.device import DEVICE
from trundle.training.network import STRIDE
from trundle.training.viewpoint import Layout, draw_viewpoint

FEATURE_STRIDE = 16
_CROP_SHARES = (0.67, 0.75)
_FOR_PAVEMENT = 12.0
"""Few pictures are taken from a sidewalk, so one that it fills a quarter of is shown four times as often."""
_KEPT_BYTES = 2 * 10**9
"""Pictures past this are read again each time."""


class Batch(NamedTuple):
    images: Tensor
    """Normalized."""
    allowed: Tensor
    """[picture, class, row, column]: whether the pixel may be of the class."""
    features: Tensor | None
    """The teacher's, and zero outside the picture."""


class Views:
    def __init__(
        self,
        sets: Sequence[LabelledImages],
        framing: Framing,
        is_cropped: bool = True,
        most_in_an_epoch: float = np.inf,
    ) -> None:
        """Parts of views teach more in the same time than whole ones."""
        if not sets:
            raise InputError("Every picture is left out, so there is nothing to train on.")
        self._sets, self.framing, self.classes = sets, framing, sets[0].classes
        self._crop = [
            min(side, STRIDE * max(2, round(share * side / STRIDE))) if is_cropped else side
            for share, side in zip(_CROP_SHARES, (framing.width, framing.height), strict=True)
        ]
        self._pictures = [(number, index) for number, each in enumerate(sets) for index in range(len(each))]
        allowed, surfaces = np.array([each.allowed for each in sets]), surfaces_named(self.classes, CameraSettings())
        is_pavement, is_ground = (
            allowed.any(axis=2) & ~(allowed & ~wanted[: len(self.classes)]).any(axis=2)
            for wanted in (surfaces == Surface.PAVEMENT, surfaces != Surface.UNKNOWN)
        )
        self._allowed, self._is_pavement = (torch.from_numpy(each).to(DEVICE) for each in (allowed, is_pavement))
        self._kept: list[Tensor] = []
        self.features: Tensor | None = None
        """A teacher's, for each whole picture."""
        self._layouts, self.class_pixels = [], np.zeros(len(self.classes))
        weights, paved_shares = np.array([sets[number].weight for number, _ in self._pictures]), []
        for number, index in self._pictures:
            pixels = self._read(number, index)
            ids, shares = pixels[3].numpy(), allowed[number] / np.maximum(allowed[number].sum(axis=1, keepdims=True), 1)
            self._layouts.append(Layout.of(is_pavement[number, ids], is_ground[number, ids]))
            paved_shares.append(is_pavement[number, ids].mean())
            self.class_pixels += sets[number].weight * np.bincount(ids.ravel(), minlength=256) @ shares
            if len(self._kept) * pixels.numel() < _KEPT_BYTES:
                self._kept.append(pixels.to(DEVICE))
        favoured = weights * (1 + _FOR_PAVEMENT * np.array(paved_shares))
        self._showings = np.cumsum(favoured) * min(weights.sum(), most_in_an_epoch) / favoured.sum()

    def __len__(self) -> int:
        return len(self._pictures)

    def batch_count(self, size: int) -> int:
        return max(1, int((self._showings[-1] + 0.5) / size))

    def batches(self, size: int, rng: np.random.Generator) -> Iterator[Batch]:
        """One epoch."""
        count = self.batch_count(size) * size
        order = np.searchsorted(self._showings, (rng.permutation(count) + rng.random()) * self._showings[-1] / count)
        return (self._batch(chosen, rng) for chosen in order.reshape(-1, size).tolist())

    def whole(self, index: int) -> Tensor:
        return self._normalized(self._pixels(index)[None, :3] / 255)

    def _pixels(self, index: int) -> Tensor:
        return self._kept[index] if index < len(self._kept) else self._read(*self._pictures[index]).to(DEVICE)

    def _normalized(self, images: Tensor) -> Tensor:
        mean, std = torch.tensor([self.framing.mean, self.framing.std]).to(DEVICE, non_blocking=True)[..., None, None]
        return ((images.flip(1) if self.framing.bgr else images) - mean) / std

    def _read(self, number: int, index: int) -> Tensor:
        rgb, ids = self._sets[number][index]
        grey = [round(255 * each) for each in self.framing.mean]
        return torch.from_numpy(self.framing.fitted(rgb, ids, (*grey, IGNORED))).permute(2, 0, 1).contiguous()

    def _batch(self, chosen: list[int], rng: np.random.Generator) -> Batch:
        framing, pixels = self.framing, torch.stack([self._pixels(k) for k in chosen])
        drawn = [(self._pictures[k][0], *draw_viewpoint(self._layouts[k], rng)) for k in chosen]
        number, x, y, half_width, half_height, roll_rad, horizon, shear, squeeze = (
            torch.tensor(drawn, dtype=torch.float32).to(DEVICE, non_blocking=True).T[..., None, None]
        )
        columns, rows = ((torch.arange(n, device=DEVICE) * 2 + 1) / n - 1 for n in (framing.width, framing.height))
        # Mostly the lower part, where the ground is.
        spare, shares = np.subtract((framing.width, framing.height), self._crop), rng.uniform((-0.2, -0.3), (1.2, 2.0))
        left, top = np.rint(spare * shares.clip(0, 1)).astype(int).tolist()
        columns, rows = columns[left : left + self._crop[0]], rows[top : top + self._crop[1]]
        across, down = (
            half_width * (columns + roll_rad * rows[:, None]),
            half_height * (rows[:, None] - roll_rad * columns),
        )
        depth = (y + down - horizon).clamp(min=0)
        grid = torch.stack([x + across + shear * squeeze * depth, y + down + (squeeze - 1) * depth], -1)
        # Mirrored at the sides, since an empty corner would betray a moved view.
        images, ids = (
            functional.grid_sample(part.float(), grid, mode, "reflection", align_corners=False)
            for part, mode in ((pixels[:, :3], "bilinear"), (pixels[:, 3:], "nearest"))
        )
        is_inside = grid[:, None, ..., 1].abs() < 1.02
        labels = number.long(), torch.where(is_inside, ids, IGNORED)[:, 0].long()
        images = repaved(images / 255, self._is_pavement[labels][:, None], across[:, None], depth[:, None], rng)
        images = (self._normalized(recoloured(images, rng)) * is_inside).contiguous(memory_format=torch.channels_last)
        features = None
        if self.features is not None:
            coarse = grid[:, FEATURE_STRIDE // 2 :: FEATURE_STRIDE, FEATURE_STRIDE // 2 :: FEATURE_STRIDE]
            features = functional.grid_sample(self.features[chosen].float(), coarse, "bilinear", "reflection", False)
            features *= coarse[:, None, ..., 1].abs() < 1
        return Batch(images, self._allowed[labels].permute(0, 3, 1, 2), features)
