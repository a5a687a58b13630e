"""A class for each pixel of a picture."""

import json
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Generic, TypeVar

import cv2
import numpy as np
from pydantic import Field

from trundle.arrays import Pixels, Tensor
from trundle.errors import BadModel, InputError
from trundle.files.documents import Document, validate
from trundle.files.text import parse_numbers
from trundle.inference.dispatch import Choice
from trundle.inference.model import Model
from trundle.inference.runner import Result, Runner
from trundle.perception.framing import IMAGENET_MEAN, IMAGENET_STD, Framing

UNKNOWN = 255
MASK, SCORE_MEAN = "mask", "score_mean"
"""The outputs that `model optimize` gives a network. Argmax hides NaN, so the second shows where there was any."""

_SCALINGS: dict[str, tuple[tuple[float, ...] | None, tuple[float, ...] | None]] = {
    "imagenet": (IMAGENET_MEAN, IMAGENET_STD),
    "0..1": ((0.0,) * 3, (1.0,) * 3),
    "0..255": ((0.0,) * 3, (1 / 255,) * 3),
    "-1..1": ((0.5,) * 3, (0.5,) * 3),
}
_Tag = TypeVar("_Tag")
_Positive = Annotated[float, Field(gt=0)]


class Labelling(Document):
    """What an ONNX file's metadata may say, each value as JSON."""

    classes: tuple[str, ...] = Field((), max_length=UNKNOWN)
    mean: tuple[float, float, float] | None = None
    std: tuple[_Positive, _Positive, _Positive] | None = None
    """Of values from 0 to 1, in the order of the model's channels."""
    bgr: bool = False

    @classmethod
    def stated(cls, classes: Sequence[str], pixels: str | None, bgr: bool = False) -> "Labelling":
        mean, std = _SCALINGS.get((pixels or "").strip().lower(), (None, None))
        if pixels and mean is None:
            if pixels.count("/") != 1:
                raise InputError(f"--pixels is '{pixels}'. Give {', '.join(_SCALINGS)}, or MEAN/STD as R,G,B/R,G,B.")
            mean, std = (tuple(parse_numbers(part, "--pixels", "R,G,B")) for part in pixels.split("/"))
        order = slice(None, None, -1 if bgr else 1)
        content = {"classes": classes, "mean": mean and mean[order], "std": std and std[order], "bgr": bgr}
        return validate(content, cls, "--pixels")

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


def picture_shape(model: Model) -> tuple[int, int, bool] | None:
    """The width and height of its one input, and whether the channels come last. None if that is no picture."""
    shapes = [spec.shape for spec in model.inputs.values() if spec.dtype.kind == "f"]
    if len(model.inputs) != 1 or not shapes or len(shape := shapes[0]) != 4 or shape[0] != 1 or 3 not in shape[1::2]:
        return None
    return (shape[3], shape[2], False) if shape[1] == 3 else (shape[2], shape[1], True)


def framing_of(model: Model) -> Framing:
    if (shape := picture_shape(model)) is None:
        found = ", ".join(f"{spec.dtype} {list(spec.shape)}" for spec in model.inputs.values())
        raise BadModel(
            f"{model.name} takes {found}. A model of pictures takes one float input, [1, 3, height, width] or "
            "[1, height, width, 3]."
        )
    if (labelling := Labelling.of(model)).mean is None or labelling.std is None:
        raise BadModel(
            f"{model.name} does not say how its pixels are scaled (`mean` and `std`), and a guess would spoil its "
            f"results. Say so once: trundle model optimize MODEL --pixels {'|'.join(_SCALINGS)} -o NEW.onnx"
        )
    return Framing(shape[0], shape[1], labelling.mean, labelling.std, shape[2], labelling.bgr)


def class_axis(scores: tuple[int, ...], width: int, height: int, class_count: int) -> int | None:
    """1 or 3: the one that leaves a mask with the picture's proportions, or else has as many classes as are named."""

    def likeness(axis: int) -> tuple[bool, bool, int]:
        rows, columns = scores[2:] if axis == 1 else scores[1:3]
        return abs(rows * width / (columns * height) - 1) < 0.1, scores[axis] == class_count, -scores[axis]

    if len(scores) != 4 or scores[0] != 1 or not min(scores):
        return None
    return axis if 2 <= scores[axis := max((1, 3), key=likeness)] <= UNKNOWN else None


def mask_of(outputs: Mapping[str, Tensor], axis: int = 1) -> Pixels:
    """From the first output, which holds scores or class ids. Where a score is not a number, the class is unknown."""
    first = next(iter(outputs.values()))
    if first.dtype.kind == "f":
        return np.where(np.isfinite(first.max(axis)), first.argmax(axis), UNKNOWN)[0].astype(np.uint8)
    mask = np.where((first < 0) | (first > UNKNOWN), UNKNOWN, first).astype(np.uint8).squeeze()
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
        self._planes, self._axis = np.zeros(self._framing.shape, np.float32), 1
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
        mask = mask_of(result, self._axis)
        mask[mask >= len(self.classes)] = UNKNOWN
        return tag, self._framing.unframe(mask, *size)

    def _check_output(self, classes: tuple[str, ...]) -> tuple[str, ...]:
        name = self.runner.model.name
        first = next(iter(self.runner.run(dict.fromkeys(self.runner.model.inputs, self._planes), (None, ())).values()))
        framing = self._framing
        if first.dtype.kind == "f" and (axis := class_axis(first.shape, framing.width, framing.height, len(classes))):
            self._axis, count = axis, first.shape[axis]
            if classes and len(classes) != count:
                raise BadModel(f"{name} scores {count} classes, but {len(classes)} are named. Mend the names.")
            return classes or tuple(map(str, range(count)))
        if first.dtype.kind in "iu" and first.squeeze().ndim == 2:
            if not classes:
                raise BadModel(f"{name} gives class ids but does not name them. Give --classes, or camera.classes.")
            return classes
        raise BadModel(
            f"{name} gives {first.dtype} {list(first.shape)}. A segmentation model gives scores, "
            f"[1, 2 to {UNKNOWN} classes, height, width] or with the classes last, or class ids, [1, height, width]."
        )
