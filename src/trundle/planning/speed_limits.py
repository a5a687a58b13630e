"""The one list of speed limits: the mission's, those of the speed rules here, and the user's."""

import math
from collections import deque
from collections.abc import Sequence
from typing import Protocol

import numpy as np

from trundle.arrays import Floats
from trundle.geometry.nearness import are_near
from trundle.geometry.plane import Polyline, to_body, to_world
from trundle.mission.corridor import Corridor
from trundle.perception.tracking import PERSON_RADIUS_M
from trundle.perception.world import World
from trundle.planning.blind_corners import blind_corners
from trundle.plugins import load_plugin
from trundle.robot import reasons
from trundle.robot.chassis import Robot
from trundle.robot.command import SpeedLimit
from trundle.robot.kinematics import stoppable_speed_mps

_WALKER_MPS = 1.4  # The usual pace.
_CREEP_MPS = 0.7  # Half of that. Full caution would freeze the robot in any crowd and beside every doorway.
_COAST_S = 0.7  # How long a track lasts unseen.
_NOTICE_S, _CYCLE_S = 0.3, 0.1  # To confirm a new track; to answer a known one.


class SpeedRule(Protocol):
    def limit(self, world: World, corridor: Corridor) -> SpeedLimit | None:
        """Asked on every cycle in which there is somewhere to go. The robot gets down to it by ordinary braking."""


class SpeedLimits:
    def __init__(self, robot: Robot, plugins: Sequence[str] = ()) -> None:
        self._rules: list[SpeedRule] = [rule(robot) for rule in (PeopleAhead, SomeoneComing, BlindCorner, Actions)]
        self._rules += [load_plugin(name, SpeedRule, robot) for name in plugins]

    def of(self, world: World, corridor: Corridor) -> tuple[SpeedLimit, ...]:
        """The lowest first. One that is not a number counts as zero."""
        found = (limit for rule in self._rules if (limit := rule.limit(world, corridor)) is not None)
        limits = [SpeedLimit(max(corridor.least_mps, float(speed_mps)), str(reason)) for speed_mps, reason in found]
        return tuple(sorted([*corridor.limits, *limits], key=lambda limit: limit.speed_mps))


class _Rule:
    """Each is a speed from which ordinary braking would do. Full braking is the reserve, for the lag in reaching it."""

    def __init__(self, robot: Robot) -> None:
        self._robot, self._shape = robot, robot.shape

    def _standing_before_mps(self, gap_m: float, closing_mps: float, notice_s: float) -> float:
        accel_mps2, reaction_s = self._robot.usual_accel, self._robot.delay + notice_s
        # While the robot brakes, they walk on, which counts as more time to react in.
        return stoppable_speed_mps(gap_m - closing_mps * reaction_s, reaction_s + closing_mps / accel_mps2, accel_mps2)

    def _aside_m(self, points_base: Floats) -> Floats:
        return np.abs(points_base[:, 1] - self._shape.middle_y_m) - self._shape.half_width_m


class PeopleAhead(_Rule):
    """Anyone ahead who blocks the view may hide someone who is coming. The robot can stand before that one reaches it.

    Ahead is both where the robot points and where its line does, to which it turns back after a swerve. Whatever is
    tall and straight ahead counts too, since a track can be lost, or not yet have begun.
    """

    _SIDESTEP_M, _IN_THE_WAY_M = 0.3, 0.2  # One step aside; and an arm that swings.
    _ALONG_PER_ASIDE = 4.0  # People seldom veer by more than one in four.

    def limit(self, world: World, corridor: Corridor) -> SpeedLimit:
        pose, tall = world.pose, to_body(world.pose, world.seen.tall)
        people = _in_the_scan(world.seen.people()[:, 1:3], world)
        x, y = corridor.goal - pose[:2] if corridor.line is None else Polyline(corridor.line).direction_at(0.0)
        in_the_way = tall.compress(self._aside_m(tall) < self._IN_THE_WAY_M, axis=0)
        points = np.vstack([to_body(pose, people), to_body((*pose[:2], math.atan2(y, x)), people), in_the_way])
        aside_m = np.maximum(self._aside_m(points) - PERSON_RADIUS_M - self._SIDESTEP_M, 0.0)
        rooms_m = (points[:, 0] - self._shape.front_m + self._ALONG_PER_ASIDE * aside_m)[points[:, 0] > 0.0]
        limit_mps = self._standing_before_mps(rooms_m.min(initial=math.inf), _WALKER_MPS, _NOTICE_S)
        return SpeedLimit(max(limit_mps, _CREEP_MPS), reasons.PEOPLE_AHEAD)


class SomeoneComing(_Rule):
    """Someone who is about to pass may yet veer into the robot, which is then all but standing already.

    A track that is made from one side of a body, and loses it behind others, shows such a turn late.
    """

    _VEER_RAD, _ROOM_M = math.radians(45), 0.1  # The most that a walker turns in a step; a hand's width.
    _CLOSING_MPS = 0.3  # Above a track's noise.
    _LEAST_MPS = 0.2  # It can still edge out of the way.

    def limit(self, world: World, corridor: Corridor) -> SpeedLimit:
        shape, tracks = self._shape, world.seen.tracks + world.seen.tentative
        states = np.array([(m.x, m.y, m.vx, m.vy) for m in tracks if m.kind != "car"]).reshape(-1, 4)
        states = _in_the_scan(states, world)
        places, velocities = to_body(world.pose, states[:, :2]), to_body((0, 0, world.pose[2]), states[:, 2:]) @ (1, 1j)
        to_robot = (np.clip(places, shape.corners.min(axis=0), shape.corners.max(axis=0)) - places) @ (1.0, 1j)
        misses_rad = np.maximum(np.abs(np.angle(velocities * np.conj(to_robot))) - self._VEER_RAD, 0.0)
        closing_mps, gaps_m = np.abs(velocities) * np.cos(misses_rad), np.abs(to_robot) - PERSON_RADIUS_M - self._ROOM_M
        coming = (places[:, 0] > 0.0) & (closing_mps > self._CLOSING_MPS)
        pairs = zip(gaps_m[coming].tolist(), closing_mps[coming].tolist(), strict=True)
        limit_mps = min((self._standing_before_mps(*pair, _CYCLE_S) for pair in pairs), default=math.inf)
        return SpeedLimit(max(limit_mps, self._LEAST_MPS), reasons.SOMEONE_COMING)


class BlindCorner(_Rule):
    """Where something beside the way could hide a person, the robot can stop before they reach its path, or it."""

    _SCANS = 8  # Someone who steps out is at first one outline with the corner, and makes it seem farther off.

    def __init__(self, robot: Robot) -> None:
        super().__init__(robot)
        self._recent_odom: deque[Floats] = deque(maxlen=self._SCANS)

    def limit(self, world: World, corridor: Corridor) -> SpeedLimit:
        robot, pose, lidar_pose, limit_mps = self._robot, world.pose, world.seen.lidar_pose, math.inf
        if world.motion.was_just_reset:
            self._recent_odom.clear()
        self._recent_odom.append(to_world(lidar_pose, blind_corners(to_body(lidar_pose, world.seen.tall))))
        corners = to_body(pose, np.vstack(self._recent_odom))
        for x, aside_m in zip(corners[:, 0].tolist(), self._aside_m(corners).tolist(), strict=True):
            if x > 0.0 and aside_m > 0.0:
                before_path_mps = robot.max_accel * (aside_m / _WALKER_MPS - robot.delay - _NOTICE_S)
                before_corner_mps = self._standing_before_mps(x - self._shape.front_m, 0.0, _NOTICE_S)
                limit_mps = min(limit_mps, max(before_path_mps, before_corner_mps, _CREEP_MPS))
        return SpeedLimit(limit_mps, reasons.BLIND_CORNER)


class Actions(_Rule):
    """What the camera has seen people do."""

    _RESPONSES = (  # The action, its reach in metres, and the limit.
        ("waving", 10.0, SpeedLimit(0.0, reasons.WAVING)),
        ("fallen", 5.0, SpeedLimit(0.5, reasons.FALLEN)),
        ("running", 12.0, SpeedLimit(0.8, reasons.RUNNING)),
    )

    def limit(self, world: World, corridor: Corridor) -> SpeedLimit | None:
        for action, reach_m, limit in self._RESPONSES:
            for x, y in (to_body(world.pose, np.array([p.x, p.y])) for p in world.actions if p.action == action):
                if math.hypot(x, y) < reach_m and (x > 0 or action != "waving"):
                    return limit
        return None


def _in_the_scan(states: Floats, world: World) -> Floats:
    """Those with returns on them. Someone who is only reported hides nobody, and the stopping check covers them."""
    return states[are_near(states[:, :2], world.seen.tall, _WALKER_MPS * _COAST_S)] if len(states) else states
