"""The behavior planner: sizes up the situation, lets the mode machine pick a planner, and has DWA follow its path."""

import math
from collections import deque
from dataclasses import replace

import numpy as np

from trundle.arrays import Floats
from trundle.geometry.plane import Polyline, Pose2
from trundle.planning.clearance import clearance_around, least_gap_m
from trundle.planning.course import Course
from trundle.planning.courtesy import place_to_yield
from trundle.planning.crowd import Crowd
from trundle.planning.dwa import Dwa
from trundle.planning.grid_planner import SPACING_M
from trundle.planning.guard import braking
from trundle.planning.informed import Problem, cost_of
from trundle.planning.latency import CommandLog, Outlook
from trundle.planning.modes import Mode, ModeMachine, Situation, Switch
from trundle.planning.obstacle_memory import ObstacleMemory
from trundle.planning.predictor import shipped_predictor
from trundle.planning.progress import ProgressWatch
from trundle.planning.robot import Command, Robot
from trundle.planning.searches import CrowdSearch, GridSearch, Surrounds
from trundle.planning.stopping import PERSON_RADIUS_M

_CELL_M, _CELLS = 0.05, 160
_CLEAR_GAP_M, _CLEAR_AHEAD_M, _REJOIN_M = 0.15, 6.0, 2.0
_CROWDED_COST_M = 1.5
_REVERSE_MPS, _BLIND_REVERSE_MPS = 0.8, 0.2
_NUDGE_M = 0.2
_KERB_SIGHT_M = 2.5
"""Farther off a LiDAR may miss a kerb, so a stop that reaches so far has to stay within the corridor."""
_TRAIL_SPACING_M, _BACK_OUT_POINTS = 0.1, 7
_RING = PERSON_RADIUS_M * np.array([(math.cos(k * math.tau / 10), math.sin(k * math.tau / 10)) for k in range(10)])


class BehaviorPlanner:
    def __init__(self, robot: Robot, side: float = -1.0, only: Mode | None = None) -> None:
        """`side` is 1 to keep left and -1 to keep right. `only` holds it to one planner, for comparisons."""
        self._robot, self._side, self._only = robot, side, only
        self.log = CommandLog(robot)
        self._memory = ObstacleMemory(robot.field_of_view)
        self._crowd = Crowd(shipped_predictor())
        self._dwa = Dwa()
        self._trail: deque[Floats] = deque(maxlen=_BACK_OUT_POINTS)
        self.switches: deque[Switch] = deque(maxlen=1000)
        self.forecast = self._crowd.update(0.0, np.empty((0, 3)), (0.0, 0.0))
        self.begin()

    def begin(self) -> None:
        """Start on a new goal."""
        self.arrived = False
        self.path: Floats = np.empty((0, 2))
        self._machine, self._progress = ModeMachine(), ProgressWatch()
        self._grid, self._sampler = GridSearch(), CrowdSearch()
        self._dead_end_since_s: float | None = None
        self._wait_at: Floats | None = None

    @property
    def trouble(self) -> str:
        """The name of what the robot needs help with; empty while it can cope."""
        return self._machine.cause if self._mode is Mode.STUCK else ""

    @property
    def blocked_at(self) -> Floats | None:
        return self._grid.blocked_at

    @property
    def at_dead_end(self) -> bool:
        return self._grid.at_dead_end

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
        self.forecast = self._crowd.update(t, people, pose[:2])
        if hits is not None:
            self._memory.note_seen(pose, np.vstack([hits, people[:, 1:]]))
            self._memory.update(pose, hits, ~self.forecast.on_walkers(hits))
        if course is not None:
            miss_m = math.dist(outlook.state[:2], course.goal)
            self.arrived = course.stops and miss_m < course.tolerance_m * (1.5 if self.arrived else 0.7)
        if hits is None or course is None or self.arrived:
            self._progress.rest()
            self._dead_end_since_s = None
            command = braking(outlook, self._robot.limits(), self._planner, "blind" if hits is None else "")
        else:
            command = self._drive(t, outlook, hits, course)
        self.log.record(t, command.speed, command.yaw_rate)
        return command

    @property
    def _mode(self) -> Mode:
        return self._only or self._machine.mode

    @property
    def _planner(self) -> str:
        return self._mode.value if self._mode in (Mode.DWA, Mode.INFORMED) else "astar"

    def _drive(self, t: float, outlook: Outlook, hits: Floats, course: Course) -> Command:
        now = self._survey(np.array(outlook.state[:2]), course)
        direct = Polyline(now.line.cut(0.0, now.line.station_of(now.target))).resampled(SPACING_M)
        joined = (
            direct
            if course.line is None
            else Polyline(np.vstack([now.xy, direct[min(round(_REJOIN_M / SPACING_M), len(direct) - 1) :]])).resampled(
                SPACING_M
            )
        )
        clear = (
            least_gap_m(now.field, now.limits, joined[: round(_CLEAR_AHEAD_M / SPACING_M)])
            > now.limits.margin_m + _CLEAR_GAP_M
        )
        searching = (
            self._only is Mode.ASTAR if self._only else not clear or self._machine.stalls or self._mode is Mode.ASTAR
        )
        if not searching:
            self._grid.reset()
        static = self._grid.update(t, now) if searching else direct
        people = np.concatenate([self.forecast.paths[~self.forecast.standing], self.forecast.bonds])
        self._switch(t, self._assess(t, now, static, people, clear and not self._grid.on_detour), static)
        self.path, stops = static, course.stops and math.dist(static[-1], course.goal) < 2.0
        if self._mode is Mode.INFORMED:
            self.path = self._sampler.update(now, people, static)
            stops = stops and math.dist(self.path[-1], static[-1]) < 0.5
        elif self._mode is Mode.YIELD and self._wait_at is not None:
            self.path, stops = Polyline(np.array([now.xy, self._wait_at])).resampled(SPACING_M), True
        elif self._mode is Mode.BACK_OUT and (reverse := self._back_out(outlook)):
            return reverse
        waiting = self._mode is Mode.YIELD and len(self.path) < 4
        if self._mode is Mode.STUCK or self._grid.at_dead_end or waiting:
            return braking(
                outlook, now.limits, self._planner, self.trouble or ("giving way" if waiting else "no way through")
            )
        if not self._trail or math.dist(self._trail[-1], now.xy) > _TRAIL_SPACING_M:
            self._trail.append(now.xy)
        sees_behind = self._memory.half_view_rad > 3.1
        reverse_mps = min(_REVERSE_MPS if sees_behind else 0.0, now.limits.speed_mps)
        unseen_edge = course.fence.compress(np.hypot(*(course.fence - now.xy).T) > _KERB_SIGHT_M, axis=0)
        near = np.vstack([hits, self._memory.points, unseen_edge])
        command = self._dwa.command(
            outlook,
            now.limits,
            self.path,
            stops or self.blocked_at is not None,
            now.field,
            near,
            self.forecast,
            reverse_mps,
        )
        return replace(command, planner=self._planner)

    def _survey(self, xy: Floats, course: Course) -> Surrounds:
        limits, forecast = self._robot.limits(course.speed_limit_mps), self.forecast
        standing = (forecast.states[forecast.standing, None, :2] + _RING).reshape(-1, 2)
        lasting = np.vstack([self._memory.points, course.fence, standing])
        half_size_m = max(_CELL_M * _CELLS, 2.8 * self._robot.limits().speed_mps)
        line = Polyline(np.array([xy, course.goal]) if course.line is None else course.line)
        field = clearance_around(xy, half_size_m, half_size_m / _CELLS, lasting, limits)
        return Surrounds(xy, line, line.at(half_size_m - 0.5), lasting, field, limits)

    def _assess(self, t: float, now: Surrounds, static: Floats, people: Floats, clear: bool) -> Situation:
        if self._mode in (Mode.YIELD, Mode.STUCK) or self._grid.at_dead_end:
            self._progress.rest()
        stall, escaped = self._progress.update(t, now.xy, bool(self._machine.stalls))
        self._machine.stalls *= not escaped
        self._dead_end_since_s = (
            (t if self._dead_end_since_s is None else self._dead_end_since_s) if self._grid.at_dead_end else None
        )
        crowded = False
        if len(people) and len(static) * SPACING_M > _REJOIN_M:
            crowded = (
                cost_of(Problem(now.field, now.limits, now.xy, now.target, people), static[::3].copy())
                > len(static) * SPACING_M + _CROWDED_COST_M
            )
        wait_at = place_to_yield(static, now.field, now.limits, self.forecast, self._side)
        self._wait_at = self._wait_at if self._mode is Mode.YIELD else wait_at
        no_path_s = 0.0 if self._dead_end_since_s is None else t - self._dead_end_since_s + 1e-3
        return Situation(clear, crowded, wait_at is not None, stall, no_path_s)

    def _switch(self, t: float, situation: Situation, static: Floats) -> None:
        if self._only is None and (switch := self._machine.update(t, situation)):
            self.switches.append(switch)
            if switch.mode is Mode.BACK_OUT:
                self._grid.shunned = np.vstack([self._grid.shunned[-20:], static[min(4, len(static) - 1)]])
                self._grid.reset()

    def _back_out(self, outlook: Outlook) -> Command | None:
        """Slowly, and only over ground that the robot has just driven on, or at the very start, by a hand's width."""
        x, y, yaw = outlook.state[:3]
        if len(self._trail) == 1:
            self._trail.appendleft(self._trail[0] - _NUDGE_M * np.array([math.cos(yaw), math.sin(yaw)]))
        if not self._trail:
            return None
        dx, dy = (x, y) - self._trail[0]
        off_rad = math.remainder(math.atan2(dy, dx) - yaw, math.tau)
        if math.hypot(dx, dy) < _TRAIL_SPACING_M or abs(off_rad) > 0.8:
            return None
        speed = -min(_BLIND_REVERSE_MPS, self._robot.max_speed)
        return self._dwa.checked(
            outlook,
            self._robot.limits(),
            Command(speed, 0.8 * off_rad, "astar", "backing out"),
            self._memory.points,
            self.forecast,
        )
