"""The behavior planner: sizes up the situation, lets the mode machine pick a planner, and has DWA follow its path."""

import math
from collections import deque
from dataclasses import replace

import numpy as np

from trundle.arrays import Floats
from trundle.errors import NoPath
from trundle.geometry.plane import Polyline, Pose2
from trundle.planning.clearance import Clearance, clearance_around, least_gap_m
from trundle.planning.course import Course
from trundle.planning.crowd import Crowd, Forecast
from trundle.planning.dwa import Dwa
from trundle.planning.grid_planner import SPACING_M, path_cost, plan_on_grid, relaxed
from trundle.planning.guard import braking
from trundle.planning.latency import CommandLog
from trundle.planning.modes import Mode, ModeMachine, Situation, Switch
from trundle.planning.obstacle_memory import ObstacleMemory
from trundle.planning.robot import Command, Limits, Robot
from trundle.planning.stopping import PERSON_RADIUS_M

_CELL_M, _CELLS = 0.05, 160
_WIDE_M = 24.0
_CLEAR_GAP_M = 0.15
_STALL_S, _STALL_M = 2.5, 0.25
_ESCAPED_M = 1.5
_REPLAN_S = 0.25
_REVERSE_MPS = 0.4
_RING = PERSON_RADIUS_M * np.array([(math.cos(k * math.tau / 10), math.sin(k * math.tau / 10)) for k in range(10)])


class BehaviorPlanner:
    def __init__(self, robot: Robot, goal_tolerance_m: float) -> None:
        self._robot = robot
        self._tolerance_m = goal_tolerance_m
        self.log = CommandLog(robot)
        self._memory = ObstacleMemory(robot.field_of_view)
        self._crowd = Crowd()
        self._dwa = Dwa()
        self.switches: deque[Switch] = deque(maxlen=1000)
        self.forecast = self._crowd.update(0.0, np.empty((0, 3)))
        self.begin()

    def begin(self) -> None:
        """Start on a new goal."""
        self.arrived = False
        self.path: Floats = np.empty((0, 2))
        self._machine = ModeMachine()
        self._anchor: tuple[float, Floats] | None = None
        self._shunned: Floats = np.empty((0, 2))
        self._planned_s = -math.inf
        self._no_path_since_s: float | None = None
        self._wide = False

    @property
    def trouble(self) -> str:
        """The name of what the robot needs help with; empty while it can cope."""
        return self._machine.cause if self._machine.mode is Mode.STUCK else ""

    def step(
        self,
        t: float,
        pose: Pose2,
        velocity: tuple[float, float],
        hits: Floats | None,
        people: Floats,
        course: Course | None,
    ) -> Command:
        """Without a course, or when blind, it brakes."""
        outlook = self.log.outlook(t, pose, velocity)
        self.forecast = self._crowd.update(t, people)
        xy = np.array(outlook.state[:2])
        if hits is not None:
            self._memory.note_seen(pose, np.vstack([hits, people[:, 1:]]))
            on_walkers = self.forecast.on_walkers(hits)
            self._memory.update(pose, hits, ~on_walkers)
        if course is not None and course.stops:
            self.arrived = math.dist(xy, course.goal) < self._tolerance_m * (1.5 if self.arrived else 0.7)
        if hits is None or course is None or self.arrived or course.speed_limit_mps <= 0:
            self._anchor = None
            command = braking(outlook, self._robot.limits(), self._planner, "blind" if hits is None else "")
        else:
            limits = self._robot.limits(course.speed_limit_mps)
            lasting = self._lasting_points(xy, course, self.forecast)
            half_size_m = max(_CELL_M * _CELLS, 2.8 * self._robot.limits().speed_mps)
            field = clearance_around(xy, half_size_m, half_size_m / _CELLS, lasting, limits)
            self.path = self._choose_path(t, outlook.state[:3], course, field, limits, lasting)
            if len(self.path) < 2:
                command = braking(outlook, limits, self._planner, self.trouble or "no path")
            else:
                stops = course.stops and math.dist(self.path[-1], course.goal) < 2.0
                near = np.vstack([hits, self._memory.points])
                command = self._dwa.command(
                    outlook, limits, self.path, stops, field, near, self.forecast, self._reverse_mps
                )
                command = replace(command, planner=self._planner)
        self.log.record(t, command.speed, command.yaw_rate)
        return command

    @property
    def _planner(self) -> str:
        return "dwa" if self._machine.mode is Mode.DWA else "astar"

    @property
    def _reverse_mps(self) -> float:
        sees_behind = self._memory.half_view_rad > 3.1
        return min(_REVERSE_MPS, self._robot.max_speed) if sees_behind else 0.2 * bool(self._machine.stalls)

    def _lasting_points(self, xy: Floats, course: Course, forecast: Forecast) -> Floats:
        standing = (forecast.states[forecast.standing, None, :2] + _RING).reshape(-1, 2)
        return np.vstack([self._memory.points, course.fence, standing])

    def _choose_path(
        self, t: float, pose: Pose2, course: Course, field: Clearance, limits: Limits, lasting: Floats
    ) -> Floats:
        xy = np.array(pose[:2])
        line = Polyline(np.array([xy, course.goal]) if course.line is None else course.line)
        direct = Polyline(line.cut(0.0, min(line.length_m, field.cell_m * _CELLS - 0.5))).resampled(SPACING_M)
        joined = (
            direct
            if course.line is None
            else Polyline(np.vstack([xy, direct[min(20, len(direct) - 1) :]])).resampled(SPACING_M)
        )
        clear = least_gap_m(field, limits, joined[:60]) > limits.margin_m + _CLEAR_GAP_M
        no_path_s = 0.0 if self._no_path_since_s is None else t - self._no_path_since_s + 1e-3
        if switch := self._machine.update(t, Situation(clear, self._has_stalled(t, xy), no_path_s)):
            self.switches.append(switch)
            self._planned_s = -math.inf
            if switch.mode is Mode.BACK_OUT and len(self.path):
                self._shunned = np.vstack([self._shunned[-20:], self.path[min(4, len(self.path) - 1)]])
        if self._machine.mode is Mode.DWA:
            self._no_path_since_s, self._wide = None, False
            return direct
        path = self._searched_path(t, xy, line, direct[-1], field, limits, lasting)
        return path[:0] if self._machine.mode is Mode.STUCK else path

    def _has_stalled(self, t: float, xy: Floats) -> bool:
        if self._anchor is None or math.dist(xy, self._anchor[1]) > (_ESCAPED_M if self._machine.stalls else _STALL_M):
            self._anchor, self._machine.stalls = (t, xy), 0
        if t - self._anchor[0] < _STALL_S * (1 + bool(self._machine.stalls)) or self._machine.mode is Mode.STUCK:
            return False
        self._anchor = (t, self._anchor[1])
        return True

    def _searched_path(
        self, t: float, xy: Floats, line: Polyline, target: Floats, field: Clearance, limits: Limits, lasting: Floats
    ) -> Floats:
        """The last path, as long as it stays open and no clearly better one turns up."""
        old = None
        if len(self.path) > 1 and self._planned_s > -math.inf:
            previous = Polyline(self.path)
            rest = previous.cut(previous.station_of(xy, 0.0, 1.5), previous.length_m)
            old = relaxed(field, limits, Polyline(rest).resampled(SPACING_M)) if len(rest) > 2 else None
            if old is not None and (math.dist(old[0], xy) > 0.5 or least_gap_m(field, limits, old[3:]) < 0.0):
                old = None
        if 0.0 <= t - self._planned_s < _REPLAN_S * (2 if self._wide else 1) and (
            old is not None or not len(self.path)
        ):
            return self.path if old is None else old
        self._planned_s = t
        new = self._search(xy, line, target, field, limits, lasting)
        self._no_path_since_s = None if len(new) else self._no_path_since_s or t
        if old is not None and len(new):
            onward = Polyline(np.vstack([xy, old[min(3, len(old) - 1) :], new[-1]])).resampled(SPACING_M)
            if (
                least_gap_m(field, limits, onward[3:]) > 0.0
                and path_cost(field, limits, onward) < path_cost(field, limits, new) + 0.3
            ):
                return relaxed(field, limits, onward)
        return new

    def _search(
        self, xy: Floats, line: Polyline, target: Floats, field: Clearance, limits: Limits, lasting: Floats
    ) -> Floats:
        """Nearby first. A long way round may leave the small grid, or be no way at all, so then look wider."""
        if not self._wide:
            try:
                path = plan_on_grid(field, limits, xy, target, self._shunned)
                if len(path) * SPACING_M < math.dist(xy, target) + 0.6 * field.cell_m * _CELLS:
                    return path
            except NoPath:
                pass
        wide = clearance_around(xy, _WIDE_M, 2 * _CELL_M, lasting, limits)
        target = line.at(min(line.length_m, _WIDE_M - 1.0))
        try:
            path = plan_on_grid(wide, limits, xy, target, self._shunned)
        except NoPath:
            self._wide = False
            return np.empty((0, 2))
        self._wide = len(path) * SPACING_M > math.dist(xy, target) + 2.0
        return path
