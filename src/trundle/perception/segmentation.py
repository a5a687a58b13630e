"""A class for each pixel of a picture."""

import json
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Generic, TypeVar

import cv2
import numpy as np
from pydantic import Field

from trundle.arrays import Pixels, Tensor
from trundle.errors import BadModel
from trundle.files.documents import Document, validate
from trundle.inference.dispatch import Choice
from trundle.inference.model import Model
from trundle.inference.runner import Result, Runner
from trundle.perception.framing import IMAGENET_MEAN, IMAGENET_STD, Framing

UNKNOWN = 255
MASK, SCORE_MEAN = "mask", "score_mean"
"""The outputs that `model optimize` gives a network. Argmax hides NaN, so the second shows where there was any."""

_Tag = TypeVar("_Tag")
_Positive = Annotated[float, Field(gt=0)]


class Labelling(Document):
    """What an ONNX file's metadata may say, each value as JSON."""

    classes: tuple[str, ...] = Field((), max_length=UNKNOWN)
    mean: tuple[float, float, float] = IMAGENET_MEAN
    std: tuple[_Positive, _Positive, _Positive] = IMAGENET_STD

    @classmethod
    def of(cls, model: Model) -> "Labelling":
        try:
            found = {key: json.loads(text) for key, text in model.metadata.items() if key in cls.model_fields}
        except (ValueError, RecursionError):
            raise BadModel(
                f"The metadata {', '.join(cls.model_fields)} of {model.name} should be JSON lists."
            ) from None
        return validate(found, cls, f"The metadata of {model.name}")

    def metadata(self) -> dict[str, str]:
        return {key: json.dumps(value) for key, value in self.model_dump().items() if value}


def framing_of(model: Model) -> Framing:
    specs = list(model.inputs.values())
    if len(specs) != 1 or len(specs[0].shape) != 4 or specs[0].shape[:2] != (1, 3) or specs[0].dtype.kind != "f":
        found = ", ".join(f"{spec.dtype} {list(spec.shape)}" for spec in specs)
        raise BadModel(f"{model.name} takes {found}. A model of pictures takes one float input, [1, 3, height, width].")
    labelling = Labelling.of(model)
    return Framing(specs[0].shape[3], specs[0].shape[2], labelling.mean, labelling.std)


def mask_of(outputs: Mapping[str, Tensor]) -> Pixels:
    """From the first output, which holds scores or class ids. Where a score is not a number, the class is unknown."""
    first = next(iter(outputs.values()))
    if first.dtype.kind == "f":
        return np.where(np.isfinite(first[0].max(axis=0)), first[0].argmax(axis=0), UNKNOWN).astype(np.uint8)
    mask = np.where((first < 0) | (first > UNKNOWN), UNKNOWN, first).astype(np.uint8).reshape(first.shape[-2:])
    if SCORE_MEAN in outputs and (broken := ~np.isfinite(outputs[SCORE_MEAN][0, 0])).any():
        spread = cv2.resize(broken.astype(np.float32), mask.shape[::-1])  # As the scores themselves are resized.
        mask[spread > 0] = UNKNOWN
    return mask


class Segmenter(Generic[_Tag]):
    def __init__(
        self, model: Model, device: Choice, budget_ms: float | None = None, classes: Sequence[str] = ()
    ) -> None:
        """`classes` names the ids of a model whose metadata does not."""
        self._framing = framing_of(model)
        self._planes = np.zeros((1, 3, self._framing.height, self._framing.width), np.float32)
        self.runner: Runner[tuple[Any, tuple[int, ...]]] = Runner(model, device, budget_ms)
        try:
            self.classes = self._check_output(tuple(classes) or Labelling.of(model).classes)
        except BadModel:
            self.close()
            raise

    def submit(self, rgb: Pixels, tag: _Tag) -> None:
        self._framing.fill(rgb, self._planes[0])
        self.runner.submit(dict.fromkeys(self.runner.model.inputs, self._planes), (tag, rgb.shape[:2]))

    def poll(self) -> tuple[_Tag, Pixels] | None:
        return None if (result := self.runner.poll()) is None else self._read(result)

    def segment(self, rgb: Pixels) -> Pixels:
        """A mask of the picture's size."""
        self.submit(rgb, None)  # type: ignore[arg-type]
        return self._read(self.runner.wait())[1]

    def close(self) -> None:
        self.runner.close()

    def _read(self, result: Result[tuple[Any, tuple[int, ...]]]) -> tuple[_Tag, Pixels]:
        tag, size = result.tag
        mask = mask_of(result)
        mask[mask >= len(self.classes)] = UNKNOWN
        return tag, self._framing.unframe(mask, *size)

    def _check_output(self, classes: tuple[str, ...]) -> tuple[str, ...]:
        name = self.runner.model.name
        first = next(iter(self.runner.run(dict.fromkeys(self.runner.model.inputs, self._planes), (None, ())).values()))
        if first.dtype.kind == "f" and first.ndim == 4 and first.shape[0] == 1 and 2 <= first.shape[1] <= UNKNOWN:
            if classes and len(classes) != first.shape[1]:
                raise BadModel(f"{name} scores {first.shape[1]} classes, but {len(classes)} are named. Mend the names.")
            return classes or tuple(map(str, range(first.shape[1])))
        if first.dtype.kind in "iu" and first.ndim >= 2 and first.size == np.prod(first.shape[-2:]) > 1:
            if not classes:
                raise BadModel(f"{name} gives class ids but does not name them. Give --classes, or camera.classes.")
            return classes
        raise BadModel(
            f"{name} gives {first.dtype} {list(first.shape)}. A segmentation model gives scores, "
            f"[1, 2 to {UNKNOWN} classes, height, width], or class ids, [1, height, width]."
        )
