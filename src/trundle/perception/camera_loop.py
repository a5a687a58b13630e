"""Pictures to ground, as `replay` and `sim` run it: each mask comes after a modelled latency."""

from dataclasses import dataclass

from trundle.arrays import Ints, Pixels
from trundle.background import Job, Worker
from trundle.perception.ground import Ground, GroundMapper
from trundle.sensors.measurements import Picture
from trundle.sensors.odometer import Odometer
from trundle.settings import Settings


@dataclass(frozen=True, eq=False)
class Segmented:
    picture: Picture
    mask: Pixels
    surface_of_class: Ints
    ground: Ground | None


class CameraLoop:
    def __init__(self, settings: Settings, odometer: Odometer, worker: Worker) -> None:
        # ONNX takes half a second to import, which a run with no camera need not wait for.
        from trundle.inference.model import load_model
        from trundle.perception.segmentation import Segmenter

        camera = settings.camera
        device = "cpu" if camera.device == "auto" else camera.device  # A timed choice would not repeat.
        self._segmenter: Segmenter[None] = Segmenter(load_model(str(camera.model)), device, classes=camera.classes)
        self._mapper = GroundMapper(settings, self._segmenter.classes, odometer)
        self._worker = worker
        self._newest: Picture | None = None
        self._running: tuple[Picture, Job[Pixels]] | None = None

    def add(self, picture: Picture) -> None:
        self._newest = picture

    def step(self, now_ns: int) -> Segmented | None:
        segmented = None
        if self._running is not None and self._running[1].done(now_ns):
            picture, mask = self._running[0], self._running[1].future.result()
            segmented, self._running = (
                Segmented(picture, mask, self._mapper.table, self._mapper.add(picture, mask)),
                None,
            )
        if self._running is None and (newest := self._newest) is not None:
            self._running = newest, self._worker.submit(lambda: self._segmenter.segment(newest.rgb), now_ns)
            self._newest = None
        return segmented

    def close(self) -> None:
        self._segmenter.close()
