"""A segmentation model's accuracy, through the same code that the robot runs."""

from dataclasses import dataclass
from statistics import median
from time import perf_counter

from trundle.files.progress import Progress, quiet
from trundle.models.labelled import Confusion, LabelledImages
from trundle.perception.segmentation import Segmenter


@dataclass(frozen=True)
class Scores:
    mean_iou_percent: float
    iou_percent: dict[str, float]
    frame_ms: float
    """The median, from a decoded picture to its mask."""


def evaluate(segmenter: Segmenter[None], data: LabelledImages, progress: Progress = quiet) -> Scores:
    confusion, times_ms = Confusion(data), []
    for rgb, ids in progress(data, f"Evaluating {segmenter.runner.model.name}", len(data)):
        start_s = perf_counter()
        mask = segmenter.segment(rgb)
        times_ms.append((perf_counter() - start_s) * 1e3)
        confusion.add(ids, mask)
    by_class = {_title(names): iou for names, iou in zip(data.meanings, confusion.iou_percent(), strict=True) if names}
    return Scores(confusion.mean_iou_percent(), by_class, median(times_ms))


def _title(names: tuple[str, ...]) -> str:
    return " or ".join(names) if len(names) < 3 else f"{names[0]} or {len(names) - 1} more"
