"""Pictures with a class id for each pixel, and how well a model's masks match them."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from trundle.arrays import Floats, Pixels
from trundle.errors import InputError
from trundle.files.images import images_by_stem, read_labels, read_rgb

IGNORED = 255


class LabelledImages:
    """Two folders, paired by stem and read as needed. An id past the last class marks a pixel to ignore."""

    def __init__(self, images: Path, labels: Path, classes: Sequence[str]) -> None:
        self.classes = tuple(classes)
        pictures, masks = images_by_stem(images), images_by_stem(labels)
        if missing := [path for stem, path in pictures.items() if stem not in masks]:
            raise InputError(f"{missing[0]} has no label {labels / missing[0].stem}.png ({len(missing)} lack one).")
        self._pairs = [(path, masks[stem]) for stem, path in pictures.items()]

    def __len__(self) -> int:
        return len(self._pairs)

    def __iter__(self) -> Iterator[tuple[Pixels, Pixels]]:
        return (self[index] for index in range(len(self)))

    def __getitem__(self, index: int) -> tuple[Pixels, Pixels]:
        picture, mask = self._pairs[index]
        rgb, ids = read_rgb(picture), read_labels(mask)
        if rgb.shape[:2] != ids.shape:
            raise InputError(f"{mask} is not the size of {picture}. A label needs one class id for each pixel.")
        ids[ids >= len(self.classes)] = IGNORED
        return rgb, ids


class Confusion:
    """Pixels counted by true and predicted class. A pixel that the model calls unknown is a miss."""

    def __init__(self, class_count: int) -> None:
        self._counts = np.zeros((class_count, class_count + 1), np.int64)

    def add(self, truth: Pixels, predicted: Pixels) -> None:
        known, columns = truth != IGNORED, self._counts.shape[1]
        cells = truth[known].astype(np.int64) * columns + np.minimum(predicted[known], columns - 1)
        self._counts += np.bincount(cells, minlength=self._counts.size).reshape(self._counts.shape)

    def iou_percent(self) -> Floats:
        """NaN for a class that was neither there nor predicted."""
        right = np.diag(self._counts)
        either = self._counts.sum(axis=1) + self._counts.sum(axis=0)[:-1] - right
        return 100 * right / np.where(either, either, np.nan)

    def mean_iou_percent(self) -> float:
        if not self._counts.any():
            raise InputError("No label holds the id of a class. Ids count from 0, in the order of the class names.")
        return float(np.nanmean(self.iou_percent()))
