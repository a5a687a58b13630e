"""The world model: the costmap's layers and the predicted tracks, which is all that later stages know of the world."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from trundle.arrays import Floats
from trundle.geometry.plane import Pose2, drive
from trundle.perception.acting import Acting
from trundle.perception.action_memory import ActionMemory
from trundle.perception.ground import Ground
from trundle.perception.prediction import Forecast, Forecaster
from trundle.perception.predictor import shipped_predictor
from trundle.perception.surroundings import Surroundings
from trundle.robot.kinematics import Motion
from trundle.sensors.odometer import ResetWatch

_RUNNER_ROOM_M = 0.75  # A stride more, on each side.
_RUNNING_MPS = 0.5  # Slower than this, a track has no heading to go by.


@dataclass(frozen=True, eq=False)
class World:
    """In the odom frame, at the end of a scan."""

    seen: Surroundings
    """That scan's own obstacles and tracks."""
    pose: Pose2
    motion: Motion
    forecast: Forecast
    ground: Ground | None = None
    """The camera's layer."""
    actions: tuple[Acting, ...] = ()
    old_frame: Pose2 | None = None
    """In the cycle after odometry was reset: where its old frame lies in the new one."""

    @property
    def t(self) -> float:
        return self.seen.stamp_ns * 1e-9

    @property
    def obstacles(self) -> Floats:
        """(N, 2) points on whatever does not walk, seen or remembered."""
        return next((each for each in (self.seen.lasting, self.seen.obstacles) if each is not None), np.empty((0, 2)))

    @property
    def sees_behind(self) -> bool:
        return not math.isnan(self.seen.sight_m[1])


class WorldModel:
    def __init__(self) -> None:
        self._resets, self._actions = ResetWatch(), ActionMemory()
        self._ground: Ground | None
        self._start()

    def see_ground(self, ground: Ground) -> None:
        self._ground = ground

    def see_actions(self, stamp_ns: int, people: Iterable[Acting]) -> None:
        self._actions.see(stamp_ns, people)

    def update(self, seen: Surroundings, motion: Motion) -> World:
        if old_frame := self._resets.old_frame(motion.origin):
            self._actions.move(old_frame)
        if motion.was_just_reset:  # Messages in the old frame may still be on their way.
            self._start()
        actions, t = self._actions.at(seen.stamp_ns), seen.stamp_ns * 1e-9
        pose = drive(motion.pose, *motion.velocity, t - motion.t)
        people = _with_room_for_runners(seen.people(), actions)
        forecast = self._forecaster.update(t, people, pose[:2])
        return World(seen, pose, motion, forecast, self._ground, actions, old_frame)

    def _start(self) -> None:
        self._forecaster = Forecaster(shipped_predictor())
        self._ground = None


def _with_room_for_runners(people: Floats, actions: tuple[Acting, ...]) -> Floats:
    """A runner is made three abreast, which widens them for the predictor and every planner alike."""
    runners, rows = {each.track for each in actions if each.action == "running"}, people.tolist()
    for identity, x, y, vx, vy, radius_m in people.tolist():
        if identity in runners and (speed_mps := math.hypot(vx, vy)) > _RUNNING_MPS:
            dx, dy = -vy * _RUNNER_ROOM_M / speed_mps, vx * _RUNNER_ROOM_M / speed_mps
            rows += [[identity + side / 64, x + side * dx, y + side * dy, vx, vy, radius_m] for side in (1, -1)]
    return np.array(rows).reshape(-1, 6)
