"""The camera's work as `replay` and `sim` run it: each result comes after a modelled latency."""

from dataclasses import dataclass
from functools import partial

from trundle.arrays import Ints, Pixels
from trundle.background import Liveness, NewestOnly, Worker
from trundle.perception.acting import Acting
from trundle.perception.ground import Ground, GroundMapper
from trundle.perception.surroundings import Surroundings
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
    """The networks are imported here, as ONNX takes half a second that a run with no camera need not wait for."""

    def __init__(self, settings: Settings, odometer: Odometer, worker: Worker) -> None:
        camera = settings.camera
        device = "cpu" if camera.device == "auto" else camera.device  # A timed choice would not repeat.
        self._segmenter = self._watcher = None
        if camera.model:
            from trundle.inference.model import load_model
            from trundle.perception.segmentation import Segmenter

            self._segmenter = Segmenter[None](load_model(camera.model), device, classes=camera.classes)
            self._mapper = GroundMapper(settings, self._segmenter.classes, odometer)
        if settings.actions.enabled:
            from trundle.perception.actions.watcher import ActionWatcher

            self._watcher = ActionWatcher(settings, device)
        self._odometer, self._seen = odometer, Surroundings(0, None)
        self._work = {"segmentation": Liveness(), "actions": Liveness()}
        self._masks, self._actions = (
            NewestOnly[Picture, Pixels](worker),
            NewestOnly[Picture, tuple[Acting, ...]](worker),
        )

    def add(self, picture: Picture) -> None:
        if self._segmenter:
            self._work["segmentation"].given_work(picture.stamp_ns * 1e-9)
            self._masks.offer(picture, partial(self._segmenter.segment, picture.rgb), picture.camera)
        if self._watcher and picture.camera == 1 and (pose := self._odometer.pose(picture.stamp_ns)) is not None:
            self._work["actions"].given_work(picture.stamp_ns * 1e-9)
            self._actions.offer(picture, partial(self._watcher.look, picture, pose, self._seen))

    def step(self, seen: Surroundings) -> tuple[Segmented | None, tuple[Acting, ...]]:
        """Whatever has become ready."""
        self._seen, mask, actions = seen, self._masks.step(seen.stamp_ns), self._actions.step(seen.stamp_ns)
        for name, result in (("segmentation", mask), ("actions", actions)):
            if result is not None:
                self._work[name].finished()
        segmented = None if mask is None else Segmented(*mask, self._mapper.table, self._mapper.add(*mask))
        return segmented, () if actions is None else actions[1]

    def silent(self, now_ns: int) -> list[str]:
        """The networks that have hung."""
        return [name for name, work in self._work.items() if not work.is_alive(now_ns * 1e-9)]

    def close(self) -> None:
        for part in (self._segmenter, self._watcher):
            if part is not None:
                part.close()
