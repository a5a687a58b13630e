"""Checks an accelerator against the CPU. `trundle doctor` runs it on a robot, and the GPU tests run it too."""

from contextlib import closing
from dataclasses import dataclass

import numpy as np

from trundle.files.images import read_rgb
from trundle.inference.model import SHIPPED, Model
from trundle.inference.session import Device, latencies_ms
from trundle.perception.segmentation import UNKNOWN, Segmenter

LEAST_AGREEMENT = 0.97
"""INT8 and FP16 round differently on each processor, which moves the borders between classes a little."""


@dataclass(frozen=True)
class Comparison:
    agreement: float
    """The share of pixels with the CPU's class."""
    latency_ms: float
    cpu_latency_ms: float

    @property
    def passed(self) -> bool:
        return self.agreement >= LEAST_AGREEMENT


def compare_with_cpu(model: Model, device: Device) -> Comparison:
    picture = read_rgb(SHIPPED / "test_picture.png")
    with closing(Segmenter[None](model, device)) as tested, closing(Segmenter[None](model, "cpu")) as reference:
        # The second picture shows a buffer that is not refilled.
        masks = [[each.segment(view) for view in (picture, picture[:, ::-1].copy())] for each in (tested, reference)]
        found, wanted = np.array(masks)
        times_ms = latencies_ms(tested.runner.placement.session, reference.runner.placement.session)
    return Comparison(float(((found == wanted) & (found != UNKNOWN)).mean()), *times_ms)
