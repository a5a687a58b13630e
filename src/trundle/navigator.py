"""The robot's own planning and guard, for people with their own simulator or localization."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from trundle.arguments import array, numbers, rows
from trundle.arrays import Floats
from trundle.driver import Decision, Driver, warm_planning
from trundle.errors import InputError
from trundle.files.documents import validate
from trundle.geometry.nearness import are_near
from trundle.geometry.plane import Pose2
from trundle.mission.direct import DirectMission
from trundle.mission.status import Status
from trundle.perception.horizon import Horizon, occlusions_among
from trundle.perception.obstacle_layer import ObstacleLayer
from trundle.perception.outside_tracks import OutsideTracks
from trundle.perception.reported_people import ReportedPeople
from trundle.perception.surroundings import Surroundings
from trundle.perception.track import MOVING_MPS, PERSON_RADIUS_M
from trundle.perception.warmup import warm_horizon
from trundle.planning.modes import Mode, Switch
from trundle.robot import reasons
from trundle.robot.chassis import Robot
from trundle.robot.command import Command
from trundle.robot.kinematics import Motion
from trundle.safety.collision_monitor import View
from trundle.safety.guard import Guard
from trundle.safety.risks import Risks
from trundle.safety.warmup import warm_guard
from trundle.settings import PluginSettings


class Navigator:
    """Call `go_to`, then `step` about ten times a second."""

    def __init__(
        self,
        robot: Robot,
        goal_tolerance: float = 0.1,
        only: str | None = None,
        plugins: Mapping[str, Any] | None = None,
    ) -> None:
        """`only` holds it to one planner, `dwa`, `astar` or `informed`. `plugins` has the keys of those settings."""
        if only not in (None, "dwa", "astar", "informed"):
            raise InputError(f"`only` is {only!r}; give 'dwa', 'astar' or 'informed'.")
        own = validate(dict(plugins or {}), PluginSettings, "plugins")
        self._people, self._outside = ReportedPeople(), OutsideTracks(own.track_sources, robot)
        self._horizon, self._layer = Horizon(robot.field_of_view), ObstacleLayer(robot.shape)
        self._mission = DirectMission(goal_tolerance)
        self._driver, self._guard = Driver(robot, self._mission, own, only=Mode(only) if only else None), Guard(robot)
        self._decision = Decision(Command(), Status())
        warm_planning(robot.min_turn_radius > 0)
        warm_guard()
        warm_horizon()

    def go_to(self, goal: Sequence[float] | Floats) -> None:
        """Head for (x, y). Giving the same goal again changes nothing."""
        target = np.array(numbers(goal, 2, "goal", "(x, y)"))
        if not np.isfinite(target).all():
            raise InputError(f"The goal is {goal}; give finite numbers.")
        self._mission.go_to(target)

    @property
    def arrived(self) -> bool:
        return self._mission.is_done(self._decision.progress)

    @property
    def trouble(self) -> str:
        """`way_blocked` or `no_progress` while the robot needs help; otherwise empty."""
        return self._decision.status.trouble

    @property
    def path(self) -> Floats:
        """The (N, 2) path being followed."""
        return self._decision.path

    @property
    def switches(self) -> list[Switch]:
        """The latest changes of planner, each with its time and cause."""
        return self._driver.switches

    def step(
        self,
        t: float,
        pose: Sequence[float] | Floats,
        velocity: Sequence[float] | Floats,
        obstacles: ArrayLike | None,
        people: ArrayLike | None = None,
    ) -> Command:
        """`obstacles` is this cycle's (N, 2) hits, or None when blind; `people` is (M, 3) id, x, y.

        Both are in the frame of `pose`. Rows that are not finite, as beams with no return give, are left out, but a
        scan of nothing but NaN is blind. A fourth column of `people` gives each one's radius.
        """
        x, y, yaw = numbers(pose, 3, "pose", "(x, y, yaw)")
        speed, yaw_rate = numbers(velocity, 2, "velocity", "(speed, yaw_rate)")
        if not math.isfinite(t):
            return Command(reason=reasons.INVALID_ODOMETRY)
        now_ns = round(t * 1e9)
        motion = Motion(now_ns * 1e-9, (x, y, yaw), (speed, yaw_rate))
        seen = self._perceive(now_ns, motion.pose, obstacles, people) if motion.is_valid else Surroundings(now_ns, None)
        self._decision = self._driver.step(seen, motion)
        self._guard.see(View(now_ns, seen.obstacles, risks=Risks.of(seen)))
        self._driver.hear(safety := self._guard.check(self._decision.command, now_ns, now_ns, motion))
        return safety.command

    def _perceive(
        self, now_ns: int, pose: Pose2, obstacles: ArrayLike | None, people: ArrayLike | None
    ) -> Surroundings:
        hits = None if obstacles is None else rows(obstacles, 2, "obstacles")
        if hits is not None:
            hits = None if len(hits) and np.isnan(hits).all() else hits[np.isfinite(hits).all(axis=1)]
        t, reported = now_ns * 1e-9, array(() if people is None else people, "people", "an (N, 3) array")
        reported = rows(reported, 4 if reported.shape[1:] == (4,) else 3, "people")
        reported = reported[np.isfinite(reported[:, 1:3]).all(axis=1)]
        tracks = (*self._people.update(t, reported, pose[:2]), *self._outside.at(t, pose))
        if hits is not None:
            self._horizon.note_seen(pose, np.vstack([hits, reported[:, 1:3]]))
            walkers = np.array([(each.x, each.y) for each in tracks if each.speed_mps > MOVING_MPS]).reshape(-1, 2)
            still = hits[~are_near(hits, walkers, 2 * PERSON_RADIUS_M)]
            marks = np.column_stack([still, np.zeros(len(still)), np.ones(len(still))])
            self._layer.update(pose, marks, self._horizon.verdicts_on(self._layer.marks, pose, hits), 0.0)
        # Hits have no height. Where there are people at all, any of them may be on one, or hide one.
        tall = np.empty((0, 2)) if hits is None or people is None else hits
        sight_m = math.inf, math.inf if self._horizon.sees_behind else math.nan
        lasting, occlusions = self._layer.marks[:, :2].copy(), occlusions_among(tall, pose)
        return Surroundings(now_ns, hits, sight_m, tracks, tall, pose, lasting=lasting, occlusions=occlusions)
