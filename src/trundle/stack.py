"""The whole stack in one process, as `replay` and `sim` run it. The ROS nodes each hold one of the same parts."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from time import perf_counter

from trundle.arrays import Transform
from trundle.background import ModelledWorker
from trundle.localization.estimate import Estimate
from trundle.localization.localizer import Localizer
from trundle.maps.store import MapStore
from trundle.perception.camera_loop import CameraLoop, Segmented
from trundle.perception.surroundings import Perception, Surroundings
from trundle.planning.mission import Phase
from trundle.planning.pilot import Pilot
from trundle.planning.robot import Command, Robot
from trundle.planning.status import Status
from trundle.planning.watchdog import Watchdog
from trundle.sensors.measurements import Measurement, Odometry, Picture, Scan
from trundle.sensors.odometer import Odometer
from trundle.sensors.screening import Screen
from trundle.settings import Settings

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Latencies:
    """How long background work is taken to last, in message time."""

    tiles_s: float = 0.15
    camera_s: float = 0.06
    search_factor: float = 1.0
    """Times the relocalizer's own count of its work."""


@dataclass(frozen=True, eq=False)
class Cycle:
    """What came of one scan."""

    estimate: Estimate
    surroundings: Surroundings
    command: Command
    status: Status
    timing_ms: dict[str, float]
    segmented: Segmented | None = None
    """A picture whose mask came in this cycle."""

    @property
    def phase(self) -> Phase:
        return self.status.phase


class Stack:
    def __init__(
        self, store: MapStore, settings: Settings, hint: Transform | None = None, latencies: Latencies | None = None
    ) -> None:
        latencies = latencies or Latencies()
        tiles = ModelledWorker(latencies.tiles_s)
        search = ModelledWorker(lambda answer: latencies.search_factor * answer.work_s)
        self.camera_worker = masks = ModelledWorker(latencies.camera_s)
        self._workers = {"background_tiles": tiles, "background_relocalization": search, "background_camera": masks}
        self.store, self._odometer, self._screen = store, Odometer(), Screen()
        self._said: set[str] = set()
        self.localizer = Localizer(store, settings, tiles, search, hint)
        self._perception = Perception(settings, self._odometer)
        self._camera = CameraLoop(settings, self._odometer, masks) if settings.uses_camera else None
        self.pilot = Pilot(store, settings, self._odometer)
        self.watchdog = Watchdog(Robot.of(settings.robot), self._odometer)

    def feed(self, measurement: Measurement, now_ns: int | None = None) -> Cycle | None:
        """A scan runs a cycle; anything else is only noted. Without `now_ns`, a scan is taken to have just ended."""
        if fault := self._screen.fault_of(measurement):
            if fault not in self._said:
                self._said.add(fault)
                _log.warning("%s, so it is not used.", fault)
            return None
        if isinstance(measurement, Scan):
            return self._cycle(measurement, measurement.sweep_ns[1] if now_ns is None else now_ns)
        if isinstance(measurement, Picture):
            if self._camera:
                self._camera.add(measurement)
            return None
        if isinstance(measurement, Odometry):
            self._odometer.add(measurement)
        self.localizer.add(measurement)
        return None

    def close(self) -> None:
        if self._camera:
            self._camera.close()

    def _cycle(self, scan: Scan, now_ns: int) -> Cycle:
        timing_ms: dict[str, float] = {}
        with _timed(timing_ms, "cycle"):
            with _timed(timing_ms, "localization"):
                estimate = self.localizer.add_scan(scan, self.pilot.coming_map())
            with _timed(timing_ms, "perception"):
                seen = self._perception.look(scan)
                segmented, people = self._camera.step(seen) if self._camera else (None, ())
            with _timed(timing_ms, "planning"):
                if segmented is not None and segmented.ground is not None:
                    self.pilot.ground.see(segmented.ground)
                self.pilot.actions.see(seen.stamp_ns, people)
                self.pilot.locate(estimate)
                silent = self._camera.silent(seen.stamp_ns) if self._camera else []
                self.pilot.held_for = f"the {silent[0]} node is silent" if silent else ""
                self.pilot.stopped_for = self.watchdog.hold(now_ns)
                wanted = self.pilot.step(seen.stamp_ns, seen)
            with _timed(timing_ms, "guard"):
                self.watchdog.see(seen)
                command = self.watchdog.want(wanted, seen.stamp_ns, now_ns)
                self.pilot.behavior.log.record(seen.stamp_ns * 1e-9, command.speed, command.yaw_rate)
        for stage, worker in self._workers.items():
            if worker.has_work:
                with _timed(timing_ms, stage):
                    worker.run_waiting()
        return Cycle(estimate, seen, command, self.pilot.status(), timing_ms, segmented)


@contextmanager
def _timed(timing_ms: dict[str, float], stage: str) -> Iterator[None]:
    start_s = perf_counter()
    yield
    timing_ms[stage] = (perf_counter() - start_s) * 1e3
