"""The whole robot in one process, for `replay`, `sim` and users' own simulators. The ROS nodes hold the same stages."""

import logging
import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from time import perf_counter

import numpy as np
from numpy.typing import ArrayLike

from trundle.arguments import array, numbers, transform
from trundle.arrays import Transform
from trundle.background import ModelledWorker
from trundle.cycle import Cycle
from trundle.driver import Driver
from trundle.errors import InputError
from trundle.geometry.poses import from_xyz_rpy
from trundle.localization.estimate import Estimate, State
from trundle.localization.localizer import Localizer
from trundle.maps.store import MapStore
from trundle.mission.delivery import PERMISSION_NS, DeliveryMission
from trundle.mission.direct import DirectMission
from trundle.mission.orders import MOST_STOPS, Goal
from trundle.mission.permission import Signal
from trundle.mission.status import Phase, Status
from trundle.mission.submission import SIDES
from trundle.perception.camera_loop import CameraLoop
from trundle.perception.perception import Perception
from trundle.perception.surroundings import Surroundings
from trundle.robot import reasons
from trundle.robot.chassis import Robot
from trundle.robot.command import Command
from trundle.safety.guard import Guard
from trundle.safety.raw_returns import view_of
from trundle.sensors.from_arrays import cloud_of, echo_of, imu_of, laser_scan_of, scan_of, stamp_ns_of
from trundle.sensors.measurements import Bump, Imu, Measurement, NearField, Odometry, Picture, Scan
from trundle.sensors.odometer import Odometer
from trundle.sensors.screening import Screen
from trundle.settings import Settings, load_settings
from trundle.warmup import warm_all

_log = logging.getLogger(__name__)
_NO_POSE = Estimate(0, State.LOST, None, np.eye(4), math.inf, reason="no map")


@dataclass(frozen=True)
class Latencies:
    """How long background work is taken to last, in message time."""

    tiles_s: float = 0.15
    camera_s: float = 0.06
    search_factor: float = 1.0
    """Times the relocalizer's own count of its work."""


class Stack:
    """Time is in seconds, on any one clock. Orders that do not apply at the moment are ignored."""

    def __init__(
        self,
        store: MapStore | None,
        settings: Settings,
        hint: Transform | None = None,
        latencies: Latencies | None = None,
    ) -> None:
        latencies, robot = latencies or Latencies(), Robot.of(settings.robot)
        tiles = ModelledWorker(latencies.tiles_s)
        search = ModelledWorker(lambda answer: latencies.search_factor * answer.work_s)
        self.camera_worker = masks = ModelledWorker(latencies.camera_s)
        self._workers = {"background_tiles": tiles, "background_relocalization": search, "background_camera": masks}
        self.store, self._robot, self._odometer, self._screen = store, settings.robot, Odometer(), Screen()
        self.localizer = store and Localizer(store, settings, tiles, search, hint)
        self._perception = Perception(settings, self._odometer)
        self.mission = store and DeliveryMission(store, settings)
        self.driver = Driver(robot, self.mission or DirectMission(), settings.plugins, SIDES[settings.planning.keep_to])
        self._guard = Guard(robot)
        self._camera = CameraLoop(settings, self._odometer, masks) if settings.uses_camera else None
        self._said: set[str] = set()
        self._stands_in_for_odometry = store is None
        self._last = Cycle(_NO_POSE, Surroundings(0, None), Command(reason=reasons.NO_SCAN), Status(), {})

    @classmethod
    def open(
        cls,
        map: str | PathLike[str] | None = None,
        config: str | PathLike[str] | None = None,
        initial_pose: ArrayLike | None = None,
    ) -> "Stack":
        """`initial_pose` is a hint, (x, y, z, yaw_deg). With no map the stack only perceives."""
        settings, hint = load_settings(None if config is None else Path(config).expanduser()), None
        if initial_pose is not None:
            x, y, z, yaw_deg = numbers(initial_pose, 4, "initial pose", "(x, y, z, yaw_deg)")
            if not abs(x) + abs(y) + abs(z) + abs(yaw_deg) < 1e8:
                raise InputError(f"The initial pose is {initial_pose!r}; give finite numbers.")
            hint = from_xyz_rpy(x, y, z, yaw=math.radians(yaw_deg))
        stack = cls(None if map is None else MapStore(Path(map).expanduser()), settings, hint)
        warm_all(settings)
        return stack

    def __enter__(self) -> "Stack":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self._camera:
            self._camera.close()

    @property
    def status(self) -> Status:
        """With the orders that have been given since the last scan."""
        own = self.mission.status() if self.mission else Status()
        last = self._last.status
        return replace(own, trouble=last.trouble, caution=last.caution, intent=last.intent)

    def go_to(self, *stops: ArrayLike) -> None:
        """Each is (x, y) or (x, y, yaw_deg) in the map, or a name. The robot pauses at all but the last."""
        if not 1 <= len(stops) <= MOST_STOPS:
            raise InputError(f"Give 1 to {MOST_STOPS} stops.")
        goals = [self._goal(stop) for stop in stops]
        if self.mission:
            self.mission.go_to(*goals)

    def return_to_depot(self) -> None:
        if self.mission:
            self.mission.return_to_depot()

    def close_way(self, place: ArrayLike) -> None:
        if self.mission:
            self.mission.close_way(self._goal(place))

    def reopen_way(self, place: ArrayLike) -> None:
        if self.mission:
            self.mission.reopen_way(self._goal(place))

    def limit_speed(self, speed_mps: float | None) -> None:
        """None lifts the limit."""
        if self.mission:
            self.mission.limit_speed(None if speed_mps is None else numbers([speed_mps], 1, "speed limit", "m/s")[0])

    def add_battery(self, charge: float) -> None:
        """The share that is left, from 0 to 1."""
        if not 0.0 <= (share := numbers([charge], 1, "charge", "a share")[0]) <= 1.0:
            raise InputError(f"The charge is {charge}; give a share from 0 to 1.")
        if self.mission:
            self.mission.battery.charge = share

    def pause(self) -> None:
        if self.mission:
            self.mission.pause()

    def resume(self) -> None:
        if self.mission:
            self.mission.resume()

    def cancel(self) -> None:
        if self.mission:
            self.mission.cancel()

    def permit_crossing(self, for_s: float = PERMISSION_NS * 1e-9) -> None:
        """For the crossing that the robot is at. It still waits for a gap in the traffic."""
        if self.mission:
            self.mission.permit_crossing(self._last.surroundings.stamp_ns + stamp_ns_of(for_s))

    def add_signal(
        self, t: float, walk: bool, time_left_s: float | None = None, place: ArrayLike | None = None
    ) -> None:
        """What the pedestrian signal shows, at least once a second. `place`, (x, y), is on its crossing."""
        x, y = numbers((0, 0) if place is None else place, 2, "place", "(x, y)")
        (left_s,) = numbers([math.nan if time_left_s is None else time_left_s], 1, "time left", "seconds")
        if not isinstance(walk, bool | np.bool_):
            raise InputError(f"`walk` is {walk!r}; give True or False.")
        if self.mission:
            self.mission.hear(Signal(stamp_ns_of(t), bool(walk), left_s, None if place is None else (x, y)))

    def confirm_clear(self) -> None:
        """Vouches for the blind zone as it is now, and lets a robot that has bumped into something go on."""
        self._perception.confirm_clear()
        self._guard.confirm_clear()

    def set_emergency_stop(self, engaged: bool) -> None:
        self._guard.emergency_stop = bool(engaged)

    def add_odometry(self, t: float, T_odom_base: ArrayLike) -> None:
        if np.isfinite(T := transform(T_odom_base, "T_odom_base")).all():
            self.feed(Odometry(stamp_ns_of(t), T))
        else:
            self._refuse("The odometry is not finite")

    def add_imu(self, t: float, angular_velocity: ArrayLike, acceleration: ArrayLike) -> None:
        """In the base's axes, in rad/s and m/s². At rest the acceleration points up."""
        if (imu := imu_of(t, angular_velocity, acceleration)) is not None:
            self.feed(imu)
        else:
            self._refuse("The IMU reading is not finite, or absurdly large")

    def add_depth(self, t: float, points: ArrayLike, T_base_sensor: ArrayLike, sensor: str = "depth") -> None:
        """(N, 3) from a depth camera or a further LiDAR. Each sensor needs a name of its own."""
        self.feed(cloud_of(t, points, T_base_sensor, sensor))

    def add_laser_scan(
        self,
        t: float,
        ranges: ArrayLike,
        first_rad: float,
        step_rad: float,
        T_base_sensor: ArrayLike,
        sensor: str = "laser",
    ) -> None:
        self.feed(laser_scan_of(t, ranges, first_rad, step_rad, T_base_sensor, sensor))

    def add_range(
        self,
        t: float,
        range_m: float,
        max_range_m: float,
        field_of_view_rad: float,
        T_base_sensor: ArrayLike,
        sensor: str = "range",
    ) -> None:
        """Along the sensor's x axis; infinite if nothing is in range."""
        if (echo := echo_of(t, range_m, max_range_m, field_of_view_rad, T_base_sensor, sensor)) is not None:
            self.feed(echo)

    def add_bumper(self, t: float, pressed: bool) -> None:
        """Call `tick` next, to brake without waiting for a scan."""
        self.feed(Bump(stamp_ns_of(t), bool(pressed)))

    def add_scan(self, t: float, points: ArrayLike, T_base_lidar: ArrayLike, times: ArrayLike | None = None) -> Cycle:
        """`points` is (N, 3) in the LiDAR's frame. `times` has each one's, in seconds from `t` or on its clock."""
        scan = scan_of(t, points, T_base_lidar, times)
        if (cycle := self.feed(scan)) is not None:
            return cycle
        return replace(self._last, command=self.tick(scan.sweep_ns[1] * 1e-9) or self._guard.standing, segmented=None)

    def tick(self, t: float) -> Command | None:
        """Between scans: a new command if the last may stand no longer, as when an input has ceased."""
        return self.tick_at(stamp_ns_of(t))

    def tick_at(self, now_ns: int) -> Command | None:
        if (safety := self._guard.tick(now_ns, self._odometer.motion(now_ns))) is None:
            return None
        self.driver.hear(safety)
        return safety.command

    def feed(self, measurement: Measurement, now_ns: int | None = None) -> Cycle | None:
        """A scan runs a cycle; anything else is only noted. Without `now_ns`, a scan is taken to have just ended."""
        if fault := self._screen.fault_of(measurement):
            self._refuse(fault)
        elif isinstance(measurement, Scan):
            scan = self._screen.without_frozen_parts(measurement)
            self._last = self._cycle(scan, scan.sweep_ns[1] if now_ns is None else now_ns)
            return self._last
        elif isinstance(measurement, Picture):
            if self._camera:
                self._camera.add(measurement)
        elif isinstance(measurement, Bump):
            self._guard.bump(measurement)
        elif isinstance(measurement, NearField):
            self._perception.add(measurement)
        else:
            if isinstance(measurement, Imu):
                self._perception.add(measurement)
            if isinstance(measurement, Odometry):
                self._odometer.add(measurement)
                self._stands_in_for_odometry = False
            if self.localizer:
                self.localizer.add(measurement)
        return None

    def _cycle(self, scan: Scan, now_ns: int) -> Cycle:
        timing_ms: dict[str, float] = {}
        driver, guard, odometer = self.driver, self._guard, self._odometer
        if self._stands_in_for_odometry:  # Scans alone can be looked at, as from a robot that stands.
            odometer.add(Odometry(scan.sweep_ns[1], np.eye(4)))
        with _timed(timing_ms, "cycle"):
            with _timed(timing_ms, "localization"):
                estimate = replace(_NO_POSE, stamp_ns=scan.stamp_ns)
                if self.localizer:
                    estimate = self.localizer.add_scan(scan, list(self._last.status.coming_map))
            with _timed(timing_ms, "perception"):
                seen = self._perception.look(scan)
                segmented, people = self._camera.step(seen) if self._camera else (None, ())
            with _timed(timing_ms, "planning"):
                if segmented is not None and segmented.ground is not None:
                    driver.see_ground(segmented.ground)
                driver.see_actions(seen.stamp_ns, people)
                driver.locate(estimate)
                silent = self._camera.silent(seen.stamp_ns) if self._camera else []
                decision = driver.step(seen, odometer.motion(seen.stamp_ns), silent)
            with _timed(timing_ms, "guard"):
                guard.see(view_of(scan, seen, odometer, self._robot))
                guard.on_road = decision.status.phase is Phase.CROSSING
                driver.hear(safety := guard.check(decision.command, seen.stamp_ns, now_ns, odometer.motion(now_ns)))
        for stage, worker in self._workers.items():
            if worker.has_work:
                with _timed(timing_ms, stage):
                    worker.run_waiting()
        planned = decision.switch, decision.limits, segmented, decision.path, decision.forecast
        return Cycle(estimate, seen, safety.command, decision.status, timing_ms, *planned)

    def _goal(self, stop: ArrayLike) -> Goal:
        if isinstance(stop, str) and self.mission:
            return self.mission.named(stop)
        form = "(x, y), (x, y, yaw_deg) or a stop's name"
        x, y, *yaw_deg = numbers(stop, 3 if array(stop, "stop", form).size == 3 else 2, "stop", form)
        return Goal.at(x, y, next(iter(yaw_deg), None))

    def _refuse(self, fault: str) -> None:
        if fault not in self._said:
            self._said.add(fault)
            _log.warning("%s, so it is not used.", fault)


@contextmanager
def _timed(timing_ms: dict[str, float], stage: str) -> Iterator[None]:
    start_s = perf_counter()
    yield
    timing_ms[stage] = (perf_counter() - start_s) * 1e3
