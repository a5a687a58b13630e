"""Behavior: sizes up the situation, lets the mode machine pick a planner, and gives the path and its speed limits."""

import math
from collections import deque
from dataclasses import replace

import numpy as np

from trundle.arrays import Floats
from trundle.geometry.nearness import are_near
from trundle.geometry.plane import Polyline, Pose2, to_world, wrap
from trundle.mission.corridor import Corridor, Hold, Progress
from trundle.mission.route_limits import stop_ahead
from trundle.perception.costmap import costmap_around, least_gap_m
from trundle.perception.world import World
from trundle.planning import layers
from trundle.planning.courtesy import keeping_to, place_to_yield
from trundle.planning.docking import Docking, can_line_up
from trundle.planning.grid_planner import SPACING_M
from trundle.planning.informed_rrt import Problem, as_threats, cost_of
from trundle.planning.modes import Mode, ModeMachine, Situation, Switch
from trundle.planning.plan import Path, Plan
from trundle.planning.recoveries import STALL_MPS, ProgressWatch, Trail
from trundle.planning.searches import AStar, CrowdSearch, GridSearch, LocalMap, PathPlanner
from trundle.planning.shunting import Shunting
from trundle.planning.speed_limits import SpeedLimits
from trundle.plugins import load_plugin
from trundle.robot import reasons
from trundle.robot.chassis import Robot
from trundle.robot.command import SpeedLimit
from trundle.robot.delay import Outlook
from trundle.robot.kinematics import STILL_MPS, sighted_speed_mps
from trundle.safety.collision_monitor import BLIND_REVERSE_MPS
from trundle.safety.state import SafetyState
from trundle.settings import PluginSettings

_CELL_M, _CELLS, _HORIZON_S = 0.05, 160, 2.8  # From the robot to the costmap's edge, which no rollout may pass.
_CLEAR_GAP_M, _CLEAR_AHEAD_M = 0.27, 6.0  # With less room than that over so far, a search finds a better way.
_REJOIN_M = 2.0  # Where a robot that is beside its line gets back onto it.
_CROWDED_COST_M = 1.5  # People who cost less detour than this are left to the controller.
_BACK_OUT_MPS, _SHUNT_MPS = 0.2, 0.6  # Paces that whoever stands behind the robot can step away from.
_SIGHT_SHARE = 0.9  # Of the speed that the guard allows, so that a flicker in the view does not have it brake.
_ARRIVES, _STAYS = 0.7, 1.5  # Times the tolerance, so that noise does not start the robot again.
_FACES_RAD = math.radians(2.7)
_AT_GOAL_M = 2.0  # A path that ends so near to the goal ends for it.
_LONGEST_CYCLE_S = 0.5  # In a longer gap there were no scans, and the guard held the robot.
_CONFIRMATION_AFTER_S = 3.0  # Whatever went into the blind zone has had time to come out.


class Behavior:
    def __init__(self, robot: Robot, plugins: PluginSettings, side: float = -1.0, only: Mode | None = None) -> None:
        """`side` is 1 to keep left and -1 to keep right. `only` holds it to one planner, for comparisons."""
        self._robot, self._side, self._only = robot, side, only
        self._path_planner = load_plugin(plugins.path_planner, PathPlanner, robot) if plugins.path_planner else AStar()
        self._speed_limits = SpeedLimits(robot, plugins.speed_rules)
        self._corridor: Corridor | None = None
        self._path: Path | None = None
        self._trail, self._last_s = Trail(), math.nan
        self._free_s = 0.0
        """A clock that runs only while nothing holds the robot. Stalls and patience are timed by it."""
        self.switches: deque[Switch] = deque(maxlen=1000)
        self._begin()

    def step(self, world: World, task: Corridor | Hold, safety: SafetyState, outlook: Outlook) -> Plan:
        elapsed_s, self._last_s = world.t - self._last_s, world.t
        if world.old_frame:
            self._corridor, self._path, self._trail = None, None, Trail()
        if world.seen.obstacles is None:
            return self._stand(world, outlook, Hold(reasons.BLIND, urgent=True))
        if isinstance(task, Hold):
            return self._stand(world, outlook, task)
        self._take(world.t, task, outlook.state[:3])
        limits = self._speed_limits.of(world, task)
        if self._arrived or not limits[0].speed_mps:
            return self._stand(world, outlook, Hold(task.at_goal if self._arrived else limits[0].reason))
        if not safety.holds and math.isinf(self._unvouched_s) and 0.0 < elapsed_s <= _LONGEST_CYCLE_S:
            self._free_s += elapsed_s * min(limits[0].speed_mps / (2 * STALL_MPS), 1.0)
        self._wheels_answer &= safety.intervention != reasons.NO_MOTION
        return self._dock(world, task, limits, outlook) or self._drive(world, task, limits, outlook)

    def _begin(self) -> None:
        self._is_there, self._arrived, self._wheels_answer = False, False, True
        self._docking: Docking | None = None
        self._machine, self._watch = ModeMachine(), ProgressWatch()
        self._grid, self._sampler, self._shunting = GridSearch(self._path_planner), CrowdSearch(), Shunting()
        self._wait_at: Floats | None = None
        self._unvouched_s = math.inf
        """Since when only the blind zone has been in the way."""

    def _take(self, t: float, corridor: Corridor, pose: Pose2) -> None:
        if self._corridor is None or corridor.leg != self._corridor.leg:
            self._begin()
            self.switches.extend([Switch(t, Mode.DWA, corridor.cause)] * bool(corridor.cause))
        self._corridor, within_m = corridor, corridor.tolerance_m * (_STAYS if self._is_there else _ARRIVES)
        self._is_there = corridor.stops and corridor.miss_m(np.array(pose[:2])) < within_m
        off_rad = 0.0 if corridor.facing_rad is None else wrap(corridor.facing_rad - pose[2])
        within_rad = _FACES_RAD * (_STAYS if self._arrived else _ARRIVES)
        self._arrived = self._is_there and abs(off_rad) < within_rad

    def _dock(self, world: World, corridor: Corridor, limits: tuple[SpeedLimit, ...], outlook: Outlook) -> Plan | None:
        """None until the robot is near enough to a stop with a heading."""
        if corridor.facing_rad is None:
            return None
        goal, xy = (corridor.goal[0], corridor.goal[1], corridor.facing_rad), np.array(outlook.state[:2])
        is_lined_up = self._docking or (can_line_up(goal, outlook.state[:3]) and abs(outlook.state[3]) < 2 * _SHUNT_MPS)
        if not (is_lined_up if self._robot.min_turn_radius else self._is_there):
            return None
        self._docking, self._path = self._docking or Docking(self._free_s), None
        velocity = self._docking.velocity(self._free_s, goal, outlook.state, outlook.robot.limits(limits[0].speed_mps))
        progress = Progress(corridor.leg, trouble=reasons.NO_PROGRESS * self._docking.is_overdue(self._free_s))
        return Plan(limits, self._planner, progress, risks=layers.risks_within(world, corridor, xy), velocity=velocity)

    @property
    def _mode(self) -> Mode:
        return self._only or self._machine.mode

    @property
    def _planner(self) -> str:
        return self._mode.value if self._mode in (Mode.DWA, Mode.INFORMED) else "astar"

    def _progress(self, active: bool) -> Progress:
        """A way is closed only for what is on it: not while the robot is held, nor when its wheels are at fault."""
        trouble, blocked_at = self._machine.cause if self._mode is Mode.STUCK else "", None
        if active and trouble and self._corridor and (self._wheels_answer or trouble == reasons.WAY_BLOCKED):
            line = self._corridor.line
            ahead = None if line is None else Polyline(line).at(_REJOIN_M)
            blocked_at = ahead if self._grid.blocked_at is None else self._grid.blocked_at
        leg = self._corridor.leg if self._corridor else -1
        return Progress(leg, self._arrived, active and self._grid.at_dead_end, trouble, blocked_at)

    def _stand(self, world: World, outlook: Outlook, hold: Hold, now: LocalMap | None = None) -> Plan:
        """An ordinary stop is made along the path that the robot was on."""
        plan = Plan((SpeedLimit(0.0, hold.reason),), self._planner, self._progress(active=now is not None))
        self._watch.rest()
        if hold.urgent or self._path is None or self._corridor is None or not any(outlook.commanded):
            return plan
        now, line = now or self._survey(world, self._corridor, outlook, math.inf), Polyline(self._path.points)
        rest = Polyline(line.cut(line.station_of(now.xy, 0.0, _REJOIN_M), line.length_m))
        self._path = replace(self._path, points=rest.resampled(SPACING_M))
        return replace(
            plan, path=self._path, costmap=now.costmap, risks=layers.risks_within(world, self._corridor, now.xy)
        )

    def _drive(self, world: World, corridor: Corridor, limits: tuple[SpeedLimit, ...], outlook: Outlook) -> Plan:
        now = self._survey(world, corridor, outlook, limits[0].speed_mps)
        people = as_threats(keeping_to(self._side, world.forecast.discs), now.limits.speed_mps)
        static, clear = self._way_past_what_lasts(now, corridor)
        if self._is_held_by_blind_zone(world, corridor, now):
            self._unvouched_s = min(self._unvouched_s, world.t)
            asks = self._path is None or world.t - self._unvouched_s > _CONFIRMATION_AFTER_S
            plan = self._stand(world, outlook, Hold(reasons.NEEDS_CONFIRMATION if asks else reasons.UNSEEN_GROUND), now)
            return replace(plan, progress=Progress(corridor.leg, trouble=reasons.NEEDS_CONFIRMATION * asks))
        self._unvouched_s = math.inf
        situation = self._assess(world, now, static, people, clear)
        if corridor.least_mps:  # A road is no place to pull aside and stand.
            situation = replace(situation, oncoming=False)
        if self._only is None and (switch := self._machine.update(self._free_s, situation)):
            self.switches.append(replace(switch, t=world.t))
            if switch.mode is Mode.BACK_OUT:
                self._grid.shun(static[min(4, len(static) - 1)])
        if self._mode is Mode.STUCK or self._grid.at_dead_end:
            asks = self._machine.asks_to_pass(self._free_s, situation)
            waits = reasons.ASKING_TO_PASS if asks else reasons.NO_WAY_THROUGH
            return self._stand(world, outlook, Hold(self._machine.cause if self._mode is Mode.STUCK else waits), now)
        path = self._path_of_mode(now, corridor, outlook, static, people)
        if path is None:
            return self._stand(world, outlook, Hold(reasons.GIVING_WAY), now)
        self._path = path
        if not path.backwards:
            self._trail.extend(now.xy)
        risks = layers.risks_within(world, corridor, now.xy)
        own = [SpeedLimit(_sight_mps(world, path, outlook), reasons.SHORT_SIGHT)]
        own += [stop_ahead(outlook.robot, now.line.length_m)] * corridor.stops
        own += self._speed_limits.within_the_check(risks, path, outlook)
        own += [SpeedLimit(_BACK_OUT_MPS, reasons.BACKING_OUT)] * (path.stops_for == reasons.BACKING_OUT)
        own += [SpeedLimit(_SHUNT_MPS, reasons.TURNING_ROUND)] * (path.stops_for == reasons.TURNING_ROUND)
        limits = tuple(sorted([*limits, *own], key=lambda limit: limit.speed_mps))
        return Plan(limits, self._planner, self._progress(True), path, now.costmap, risks)

    def _is_held_by_blind_zone(self, world: World, corridor: Corridor, now: LocalMap) -> bool:
        """The robot is at a dead end that would be none if the blind zone were vouched for."""
        if not (len(world.seen.unvouched) and (self._grid.at_dead_end or self._machine.stalls > 1)):
            return False
        half_size_m, cell_m = now.costmap.cell_m * _CELLS, now.costmap.cell_m
        costmap = costmap_around(now.xy, half_size_m, cell_m, layers.lasting(world, corridor), now.limits)
        path, reached = self._path_planner.plan(costmap, now.limits, now.xy, now.target, np.empty((0, 2)))
        line = Polyline(np.vstack([now.xy, np.reshape(path, (-1, 2))]))
        room_m = now.limits.footprint.radius_m + now.limits.margin_m
        in_the_way = are_near(world.seen.unvouched, line.resampled(SPACING_M), room_m).any()
        return bool(in_the_way and (reached or line.length_m > len(self._grid.path) * SPACING_M + _REJOIN_M / 2))

    def _survey(self, world: World, corridor: Corridor, outlook: Outlook, limit_mps: float) -> LocalMap:
        xy, limits = np.array(outlook.state[:2]), outlook.robot.limits(limit_mps)
        lasting = np.vstack(
            [layers.lasting(world, corridor), layers.lastingly_unknown(world, xy, limits.footprint.radius_m)]
        )
        half_size_m = max(_CELL_M * _CELLS, _HORIZON_S * self._robot.top_speed)
        line = Polyline(np.array([xy, corridor.goal]) if corridor.line is None else corridor.line)
        costmap = costmap_around(xy, half_size_m, half_size_m / _CELLS, lasting, limits)
        return LocalMap(xy, line, line.at(half_size_m - 0.5), lasting, costmap, limits)

    def _way_past_what_lasts(self, now: LocalMap, corridor: Corridor) -> tuple[Floats, bool]:
        """The line itself, or a searched path; and whether the line is clear."""
        joined = direct = Polyline(now.line.cut(0.0, now.line.station_of(now.target))).resampled(SPACING_M)
        if corridor.line is not None:
            onward = direct[min(round(_REJOIN_M / SPACING_M), len(direct) - 1) :]
            joined = Polyline(np.vstack([now.xy, onward])).resampled(SPACING_M)
        ahead_m = max(_CLEAR_AHEAD_M, _HORIZON_S * now.limits.speed_mps)
        room_m = least_gap_m(now.costmap, now.limits, joined[: round(ahead_m / SPACING_M)]) - now.limits.margin_m
        clear = room_m > _CLEAR_GAP_M
        if self._mode is Mode.ASTAR or (self._only is None and (not clear or self._machine.stalls)):
            return self._grid.update(self._last_s, now), clear and not self._grid.on_detour
        self._grid.reset()
        return direct, clear

    def _assess(self, world: World, now: LocalMap, static: Floats, people: Floats, clear: bool) -> Situation:
        # For a base with a turning radius, coming round is progress too.
        ahead = to_world(world.pose, np.array([now.limits.turn_radius_m, 0.0]))
        stall, escaped = self._watch.update(
            self._free_s, ahead, bool(self._machine.stalls), self._mode is Mode.BACK_OUT
        )
        self._wheels_answer |= abs(world.motion.velocity[0]) > STILL_MPS
        crowded, length_m = False, len(static) * SPACING_M
        if people.size and length_m > _REJOIN_M:
            problem = Problem(now.costmap, now.limits, now.xy, now.target, people)
            crowded = cost_of(problem, static[::3].copy()) > length_m + _CROWDED_COST_M
        wait_at = place_to_yield(static, now.costmap, now.limits, world.forecast, self._side)
        self._wait_at = self._wait_at if self._mode is Mode.YIELD else wait_at
        alive = bool(len(world.seen.tall) or len(world.forecast.states))
        return Situation(clear, crowded, wait_at is not None, stall, escaped, self._grid.at_dead_end, alive)

    def _path_of_mode(
        self, now: LocalMap, corridor: Corridor, outlook: Outlook, static: Floats, people: Floats
    ) -> Path | None:
        """None to stand and give way."""
        at_goal = corridor.stops and math.dist(static[-1], corridor.goal) < _AT_GOAL_M
        stops_for = (
            reasons.NO_WAY_THROUGH if self._grid.blocked_at is not None else reasons.STOP_AHEAD if at_goal else ""
        )
        if corridor.backwards:
            return Path(static, stops_for or reasons.STOP_AHEAD, backwards=True)
        paths, steers = [Path(static, stops_for)], now.limits.turn_radius_m > 0.0
        if self._mode is Mode.YIELD and self._wait_at is not None:
            self._watch.rest()
            aside = Path(Polyline(np.array([now.xy, self._wait_at])).resampled(SPACING_M), reasons.GIVING_WAY)
            return aside if len(aside.points) * SPACING_M > now.limits.footprint.front_m else None
        back = self._trail.way_back(outlook.state[:3]) if self._mode is Mode.BACK_OUT else None
        if back is not None and now.limits.reverse_mps:
            return Path(Polyline(np.array([now.xy, back])).resampled(SPACING_M), reasons.BACKING_OUT, backwards=True)
        if self._mode is Mode.INFORMED:
            sampled = self._sampler.update(now, people, static)
            paths.insert(0, Path(sampled, stops_for if math.dist(sampled[-1], static[-1]) < _REJOIN_M / 4 else ""))
        heading_rad = corridor.facing_rad if corridor.heading_rad is None else corridor.heading_rad
        heading_rad = heading_rad if at_goal else None
        return self._shunting.drivable(self._last_s, now, outlook.state, paths, heading_rad) if steers else paths[0]


def _sight_mps(world: World, path: Path, outlook: Outlook) -> float:
    """Never zero: the guard alone stops for want of sight, and says so."""
    if path.backwards:
        return math.inf if world.sees_behind else _SIGHT_SHARE * BLIND_REVERSE_MPS
    return max(sighted_speed_mps(outlook.robot, world.seen.sight_m[0]), _BACK_OUT_MPS)
