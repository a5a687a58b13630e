"""Pictures with a label for each pixel, and how well a model's masks match them."""

from collections.abc import Iterator, Sequence
from copy import copy
from pathlib import Path

import numpy as np

from trundle.arrays import Floats, Pixels
from trundle.errors import InputError
from trundle.files.images import images_by_stem, read_labels, read_rgb

IGNORED = 255
NO_LABELS = "No label holds the id of a class. Ids count from 0, in the order of the class names."


class LabelledImages:
    """Two folders, paired by stem and read as needed.

    `meanings` gives, for each id, the classes that such a pixel may be: by default the class of that id. An id past the
    last, or one that means nothing, marks a pixel to ignore.
    """

    def __init__(
        self,
        images: Path,
        labels: Path,
        classes: Sequence[str],
        meanings: Sequence[Sequence[str]] = (),
        weight: float = 1.0,
    ) -> None:
        self.classes, self.weight, self.title = tuple(classes), weight, "/".join(images.parts[-2:])
        self.meanings = tuple(map(tuple, meanings or [[name] for name in classes]))
        if unknown := [name for names in self.meanings for name in names if name not in self.classes]:
            raise InputError(f"The labels of {images} name '{unknown[0]}'. The classes are {', '.join(self.classes)}.")
        self.allowed = np.zeros((256, len(self.classes)), bool)
        """[id, class]"""
        self.allowed[: len(self.meanings)] = [np.isin(self.classes, names) for names in self.meanings]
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
        return rgb, np.where(self.allowed.any(axis=1), np.arange(256), IGNORED).astype(np.uint8)[ids]

    def pictures(self) -> list[Path]:
        return [picture for picture, _ in self._pairs]

    def part(self, which: slice) -> "LabelledImages":
        part = copy(self)
        part._pairs = self._pairs[which]
        return part


class Confusion:
    """Pixels counted by true and predicted label, in a set's own ids. One that the model calls unknown is a miss."""

    def __init__(self, data: LabelledImages) -> None:
        count, self._allowed = len(data.meanings), np.zeros((256, 256), bool)
        self._allowed[:, : len(data.classes)] = data.allowed
        breadth = np.where(self._allowed, self._allowed.sum(axis=1, keepdims=True), np.inf)
        self._narrowest = np.where(self._allowed.any(axis=0), breadth.argmin(axis=0), count)
        self.counts = np.zeros((count, count + 1), np.int64)

    def add(self, truth: Pixels, predicted: Pixels) -> None:
        ids, classes = truth[truth != IGNORED].astype(np.int64), predicted[truth != IGNORED]
        cells = ids * self.counts.shape[1] + np.where(self._allowed[ids, classes], ids, self._narrowest[classes])
        self.counts += np.bincount(cells, minlength=self.counts.size).reshape(self.counts.shape)

    def iou_percent(self) -> Floats:
        """NaN for a label that was neither there nor predicted."""
        right = np.diag(self.counts)
        either = self.counts.sum(axis=1) + self.counts.sum(axis=0)[:-1] - right
        return 100 * right / np.where(either, either, np.nan)

    def mean_iou_percent(self) -> float:
        if not self.counts.any():
            raise InputError(NO_LABELS)
        return float(np.nanmean(self.iou_percent()))
