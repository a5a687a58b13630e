"""The behavior planner and guard, for people with their own simulator or localization."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from trundle.arrays import Floats
from trundle.errors import InputError
from trundle.perception.reported_people import ReportedPeople
from trundle.planning.behavior import BehaviorPlanner
from trundle.planning.course import Course
from trundle.planning.guard import Guard
from trundle.planning.modes import Mode, Switch
from trundle.planning.robot import Command, Robot
from trundle.planning.warmup import warm_planning


class Navigator:
    """Call `go_to`, then `step` about ten times a second."""

    def __init__(self, robot: Robot, goal_tolerance: float = 0.1, only: str | None = None) -> None:
        """`only` holds it to one planner, `dwa`, `astar` or `informed`, for comparisons."""
        if only not in (None, "dwa", "astar", "informed"):
            raise InputError(f"`only` is {only!r}; give 'dwa', 'astar' or 'informed'.")
        warm_planning()
        self._tolerance_m = goal_tolerance
        self._planner = BehaviorPlanner(robot, only=Mode(only) if only else None)
        self._guard, self._people = Guard(robot), ReportedPeople()
        self._course: Course | None = None

    def go_to(self, goal: Sequence[float] | Floats) -> None:
        """Head for (x, y). Giving the same goal again changes nothing."""
        target = np.array(_numbers(goal, 2, "goal", "(x, y)"))
        if not np.isfinite(target).all():
            raise InputError(f"The goal is {goal}; give finite numbers.")
        if self._course is None or math.dist(target, self._course.goal) > 0.5:
            self._planner.begin()
        self._course = Course(target, tolerance_m=self._tolerance_m)

    @property
    def arrived(self) -> bool:
        return self._planner.arrived

    @property
    def trouble(self) -> str:
        """`way_blocked` or `no_progress` while the robot needs help; otherwise empty."""
        return self._planner.trouble

    @property
    def path(self) -> Floats:
        """The (N, 2) path being followed."""
        return self._planner.path

    @property
    def switches(self) -> list[Switch]:
        """The latest changes of planner, each with its time and cause."""
        return list(self._planner.switches)

    def step(
        self,
        t: float,
        pose: Sequence[float] | Floats,
        velocity: Sequence[float] | Floats,
        obstacles: ArrayLike | None,
        people: ArrayLike | None = None,
    ) -> Command:
        """`obstacles` is this cycle's (N, 2) hits, or None when blind; `people` is (M, 3) id, x, y.

        Both are in the frame of `pose`. Rows that are not finite, as beams with no return give, are left out.
        """
        x, y, yaw = _numbers(pose, 3, "pose", "(x, y, yaw)")
        speed, yaw_rate = _numbers(velocity, 2, "velocity", "(speed, yaw_rate)")
        if not (all(map(math.isfinite, (t, x, y, yaw))) and abs(speed) < 10 and abs(yaw_rate) < 20):
            return Command(reason="invalid odometry")
        hits = None if obstacles is None else _rows(obstacles, 2, "obstacles")
        if hits is not None:
            hits = None if len(hits) and np.isnan(hits).all() else hits[np.isfinite(hits).all(axis=1)]
        rows = _rows(() if people is None else people, 3, "people")
        tracks = self._people.update(t, rows[np.isfinite(rows[:, 1:]).all(axis=1)], (x, y))
        seen = np.array([(each.id, each.x, each.y) for each in tracks]).reshape(-1, 3)
        wanted = self._planner.step(t, (x, y, yaw), (speed, yaw_rate), hits, seen, self._course)
        command = self._guard.check(t, wanted, (x, y, yaw), (speed, yaw_rate), hits, self._planner.forecast.states)
        self._planner.log.record(t, command.speed, command.yaw_rate)
        return command


def _numbers(values: Sequence[float] | Floats, count: int, name: str, form: str) -> list[float]:
    array = np.asarray(values, dtype=float)
    if array.shape != (count,):
        raise InputError(f"The {name} is {values}; give {form}.")
    return array.tolist()


def _rows(values: ArrayLike, columns: int, name: str) -> Floats:
    array = np.asarray(values, dtype=float)
    if not array.size:
        return np.empty((0, columns))
    if array.ndim != 2 or array.shape[1] != columns:
        raise InputError(f"`{name}` has shape {array.shape}; give an (N, {columns}) array.")
    return array
