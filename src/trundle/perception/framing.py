"""Fitting a picture of any size to a network's input, and its mask back to the picture."""

from dataclasses import dataclass

import cv2
import numpy as np

from trundle.arrays import Floats, Pixels

IMAGENET_MEAN, IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
_MAX_STRETCH = 1.4
"""A picture is stretched to the input's shape by this much at most; the rest is padding."""


@dataclass(frozen=True)
class Framing:
    width: int
    height: int
    mean: tuple[float, float, float] = IMAGENET_MEAN
    std: tuple[float, float, float] = IMAGENET_STD
    channels_last: bool = False
    bgr: bool = False

    @property
    def shape(self) -> tuple[int, int, int, int]:
        return (1, self.height, self.width, 3) if self.channels_last else (1, 3, self.height, self.width)

    def fill(self, rgb: Pixels, planes: Floats) -> None:
        """Write the picture, normalized, into a buffer of that shape, less its first axis."""
        planes = planes.transpose(2, 0, 1) if self.channels_last else planes
        rows, columns = self._window(*rgb.shape[:2])
        fitted = _resize_picture(rgb, rows.stop - rows.start, columns.stop - columns.start)
        if fitted.shape[:2] != (self.height, self.width):
            planes[:] = 0.0
        for plane, channel, mean, std in zip(
            planes, cv2.split(fitted)[:: -1 if self.bgr else 1], self.mean, self.std, strict=True
        ):
            plane[rows, columns] = cv2.LUT(channel, ((np.arange(256) / 255 - mean) / std).astype(np.float32))

    def tensor(self, rgb: Pixels) -> Floats:
        planes = np.empty(self.shape, np.float32)
        self.fill(rgb, planes[0])
        return planes

    def fitted(self, rgb: Pixels, ids: Pixels, padding: tuple[int, ...]) -> Pixels:
        """A picture as the network is shown it, with its labels as a fourth channel."""
        pixels = np.full((self.height, self.width, 4), padding, np.uint8)
        window = pixels[self._window(*ids.shape)]
        window[..., :3], window[..., 3] = _resize_picture(rgb, *window.shape[:2]), _resize_ids(ids, *window.shape[:2])
        return pixels

    def unframe(self, mask: Pixels, height: int, width: int) -> Pixels:
        """The mask of a picture of the given size, from the network's, which may be coarser than its input."""
        mask = _resize_ids(mask, self.height, self.width)
        return _resize_ids(mask[self._window(height, width)], height, width)

    def _window(self, height: int, width: int) -> tuple[slice, slice]:
        stretch = (self.height / height) / (self.width / width)
        rows = max(1, round(self.height * min(1.0, _MAX_STRETCH / stretch)))
        columns = max(1, round(self.width * min(1.0, _MAX_STRETCH * stretch)))
        top, left = (self.height - rows) // 2, (self.width - columns) // 2
        return slice(top, top + rows), slice(left, left + columns)


def _resize_picture(rgb: Pixels, height: int, width: int) -> Pixels:
    # Averaging is several times slower, and needed only where bilinear sampling would skip pixels.
    method = cv2.INTER_AREA if rgb.shape[1] > 2 * width else cv2.INTER_LINEAR
    return np.asarray(cv2.resize(rgb, (width, height), interpolation=method), np.uint8)


def _resize_ids(mask: Pixels, height: int, width: int) -> Pixels:
    return np.asarray(cv2.resize(mask, (width, height), interpolation=cv2.INTER_NEAREST_EXACT), np.uint8)
