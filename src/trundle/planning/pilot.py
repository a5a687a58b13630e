"""Drives a delivery: route, missions, sub-missions and behavior, under the limits that localization sets."""

import math
from dataclasses import dataclass, replace

import numpy as np

from trundle.arrays import Floats
from trundle.errors import NoRoute
from trundle.geometry.plane import Pose2, frame_between, to_world
from trundle.geometry.poses import planar
from trundle.localization.estimate import Estimate, State
from trundle.maps.footways import Footway
from trundle.perception.surroundings import Surroundings
from trundle.planning.behavior import BehaviorPlanner
from trundle.planning.course import Course
from trundle.planning.mission import MissionPlanner, Phase
from trundle.planning.robot import Command, Robot
from trundle.planning.route import RoutePlanner
from trundle.planning.submission import SubMissionPlanner
from trundle.sensors.odometer import Odometer
from trundle.settings import Settings

_ESTIMATE_STALE_NS = 500_000_000
_ROUTE_REACH_M = 4.0
_DEGRADED_MPS, _CREEP_MPS = 1.0, 0.3
_BLIND_CROSSING_M = 25.0
"""How far a lost robot may go on odometry to get off the road."""
_STILL_MPS = 0.05


@dataclass(frozen=True, eq=False)
class _Trip:
    missions: MissionPlanner
    stretches: SubMissionPlanner


class Pilot:
    def __init__(self, footways: list[Footway], grid_origin_m: Floats, settings: Settings, odometer: Odometer) -> None:
        self._settings = settings.planning
        self._robot = Robot.of(settings.robot)
        self._routes = RoutePlanner(footways) if footways else None
        self._grid_origin_m = grid_origin_m
        self._odometer = odometer
        self.behavior = BehaviorPlanner(self._robot, settings.planning.goal_tolerance_m)
        self._estimate: Estimate | None = None
        self._pose_map_odom: Pose2 | None = None
        self._fixed_at_m = 0.0
        self._goal: Floats | None = None
        self._trip: _Trip | None = None
        self._next_goal: list[Floats | None] = []
        self._paused = False
        self._ended = Phase.IDLE
        self.failure = ""

    def go_to(self, goal_map: Floats) -> None:
        """This, `cancel` and `pause` take effect at once, except on the road, which the robot clears first."""
        self._next_goal = [np.asarray(goal_map, float)]

    def cancel(self) -> None:
        self._next_goal = [None]

    def pause(self, paused: bool = True) -> None:
        self._paused = paused

    def locate(self, estimate: Estimate) -> None:
        self._estimate = estimate
        if estimate.T_map_base is not None:
            self._pose_map_odom = frame_between(planar(estimate.T_map_base), planar(estimate.T_odom_base))
            self._fixed_at_m = self._trip.missions.station_m if self._trip else 0.0

    @property
    def phase(self) -> Phase:
        if self._goal is None:
            return self._ended
        if self._paused and not self._on_road:
            return Phase.PAUSED
        return self._trip.missions.phase if self._trip else Phase.DRIVING

    @property
    def route_map(self) -> Floats:
        return self._trip.missions.line.points if self._trip else np.empty((0, 2))

    @property
    def remaining_m(self) -> float:
        return self._trip.missions.line.length_m - self._trip.missions.station_m if self._trip else 0.0

    def coming_map(self) -> list[Floats]:
        return self._trip.stretches.coming_map() if self._trip else []

    def step(self, now_ns: int, seen: Surroundings) -> Command:
        if self._next_goal and not self._on_road:
            self._goal, self._trip, self._ended, self.failure = self._next_goal.pop(), None, Phase.IDLE, ""
        pose, velocity = self._odometer.pose(now_ns), self._odometer.velocity()
        if pose is None:
            return Command(reason="no odometry")
        course, reason = self._course(now_ns, pose)
        command = self.behavior.step(now_ns * 1e-9, pose, velocity, seen.obstacles, seen.people(), course)
        if self._trip and course and course.stops and self.behavior.arrived and abs(velocity[0]) < _STILL_MPS:
            self._reach_stop(self._trip.missions)
        return replace(command, reason=command.reason or reason)

    @property
    def _on_road(self) -> bool:
        return self._trip is not None and self._trip.missions.on_road

    def _course(self, now_ns: int, pose: Pose2) -> tuple[Course | None, str]:
        """Or why there is none."""
        if self._goal is None:
            return None, self.failure
        estimate = self._estimate
        if estimate is not None and not estimate.has_wheels:
            return None, "no wheel odometry"
        lost = estimate is None or estimate.state is State.LOST or abs(now_ns - estimate.stamp_ns) > _ESTIMATE_STALE_NS
        if self._pose_map_odom is None or ((lost or self._paused) and not self._on_road):
            if self._trip:
                self._trip.missions.hold()
            return None, "paused" if self._paused else "lost"
        xy_map = to_world(self._pose_map_odom, np.array(pose[:2]))
        if (trip := self._trip_from(xy_map, self._goal)) is None:
            return None, self.failure
        missions = trip.missions
        missions.follow(xy_map)
        if missions.phase is Phase.WAITING:
            missions.cross()
        if lost or estimate is None:
            if missions.station_m - self._fixed_at_m > _BLIND_CROSSING_M:
                return None, "lost"
            return trip.stretches.course(self._pose_map_odom, missions.stop_m, math.inf), "lost: clearing the road"
        limit_mps = math.inf if missions.on_road else _speed_limit_mps(estimate, trip.stretches.room_m(), self._robot)
        return trip.stretches.course(self._pose_map_odom, missions.stop_m, limit_mps), ""

    def _trip_from(self, xy_map: Floats, goal: Floats) -> _Trip | None:
        """Plans the route when there is none yet, or when the robot finds itself far from it."""
        if (
            self._trip
            and math.dist(self._trip.missions.line.at(self._trip.missions.station_m), xy_map) < 2 * _ROUTE_REACH_M
        ):
            return self._trip
        try:
            if self._routes is None:
                raise NoRoute("The map has no footways. Add them with `trundle map footways`.")
            route = self._routes.plan(xy_map, goal, _ROUTE_REACH_M)
            if route[-1].kind == "crossing":
                raise NoRoute("The goal is on a road crossing.")
        except NoRoute as error:
            self._goal, self._trip, self._ended, self.failure = None, None, Phase.FAILED, f"no_route: {error}"
            return None
        missions = MissionPlanner(route)
        self._trip = _Trip(
            missions, SubMissionPlanner(missions, self._grid_origin_m, self._robot, self._settings.keep_to)
        )
        self._fixed_at_m = 0.0
        self.behavior.begin()
        return self._trip

    def _reach_stop(self, missions: MissionPlanner) -> None:
        missions.stopped()
        if missions.phase is Phase.DELIVERED:
            self._goal, self._ended = None, Phase.DELIVERED
        self.behavior.begin()


def _speed_limit_mps(estimate: Estimate, room_m: float, robot: Robot) -> float:
    """Slower as the error bound nears the room that the corridor leaves."""
    spare = min(max(2.0 * (1.0 - estimate.sideways_bound_m / max(room_m, 0.3)), 0.0), 1.0)
    limit_mps = _CREEP_MPS + round(spare, 1) * max(robot.max_speed - _CREEP_MPS, 0.0)
    return min(limit_mps, _DEGRADED_MPS) if estimate.state is State.DEGRADED else limit_mps
