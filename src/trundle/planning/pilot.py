"""Drives a delivery: route, missions, sub-missions and behavior, under the limits that localization sets."""

import math
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from trundle.arrays import Floats
from trundle.errors import NoRoute
from trundle.geometry.plane import Polyline, Pose2, compose, frame_between, to_body, to_world
from trundle.geometry.poses import planar
from trundle.localization.estimate import Estimate, State
from trundle.maps.footways import CROSSING, read_network
from trundle.maps.places import read_places
from trundle.maps.store import MapStore
from trundle.perception.surroundings import Surroundings
from trundle.planning import caution
from trundle.planning.action_rules import ActionRules
from trundle.planning.behavior import BehaviorPlanner
from trundle.planning.course import Course
from trundle.planning.crossing import CROSSING_MPS, CrossingGate
from trundle.planning.ground_rules import GroundRules
from trundle.planning.mission import MissionPlanner, Phase
from trundle.planning.modes import Mode, Switch
from trundle.planning.robot import Command, Robot
from trundle.planning.route import RoutePlanner
from trundle.planning.status import Status
from trundle.planning.submission import SubMissionPlanner
from trundle.sensors.odometer import Odometer, ResetWatch
from trundle.settings import Settings

_ESTIMATE_STALE_NS = 260_000_000
_ROUTE_REACH_M, _OFF_ROUTE_M = 4.0, 5.0
_BLIND_CROSSING_M = 25.0
"""How far a lost robot may go on odometry to get off the road."""
_STILL_MPS = 0.05
_PEEK_MPS, _PEEK_TOLERANCE_M = 0.4, 0.06
_BLOCKED_FOR_S, _KERB_PATIENCE_S = 600.0, 120.0
_USUAL_SPEED_SHARE, _USUAL_KERB_S = 0.8, 15.0
_SIDES = {"left": 1.0, "middle": 0.0, "right": -1.0}


@dataclass(frozen=True, eq=False)
class _Trip:
    missions: MissionPlanner
    stretches: SubMissionPlanner


class Pilot:
    def __init__(self, store: MapStore, settings: Settings, odometer: Odometer) -> None:
        self._settings, self._robot = settings.planning, Robot.of(settings.robot)
        self._grid_origin_m, self._odometer = store.grid_origin_m, odometer
        network = read_network(store.folder)
        self._zones = network.zones
        self._routes = RoutePlanner(network, read_places(store) if network.ways else None)
        self._gate = CrossingGate(self._robot, self._settings.road_speed_kmh / 3.6)
        self._camera, self._resets = settings.camera, ResetWatch()
        self.behavior = BehaviorPlanner(self._robot, _SIDES[self._settings.keep_to])
        self.ground = GroundRules(settings.camera, self._robot)
        self.actions = ActionRules(self._robot)
        self._corners = caution.BlindCorners(self._robot)
        self._estimate: Estimate | None = None
        self._pose_map_odom: Pose2 | None = None
        self._fixed_at_m = 0.0
        self._stops: list[Floats] = []
        self._orders: list[Floats] | None = None
        self._trip: _Trip | None = None
        self._paused, self._ended, self.failure = False, Phase.IDLE, ""
        self._permitted_until_ns = 0
        self._waiting_since_s: float | None = None
        self._rerouted_s = -math.inf
        self._was_going = False
        self.stopped_for = ""
        """Why the guard holds the robot, if it does."""
        self.held_for = ""
        """The host's reason to keep the robot standing. Like a pause, it waits until the road is cleared."""

    def go_to(self, *stops_map: Floats) -> None:
        """At each stop but the last, a pickup say, the robot pauses until it is resumed.

        This, `cancel` and `pause` take effect at once, except on the road, which the robot clears first.
        """
        self._orders = [np.asarray(stop, float) for stop in stops_map]

    def cancel(self) -> None:
        self._orders, self._paused = [], False

    def pause(self) -> None:
        self._paused = True

    def hand_over(self) -> None:
        """An operator has taken the controls, perhaps on the road. The robot waits to be resumed, then plans afresh."""
        self._paused, self._trip = bool(self._stops or self._orders), None

    def resume(self) -> None:
        self._paused = False

    def permit_crossing(self, until_ns: int) -> None:
        """For the crossing that the robot is waiting at. It still waits for a gap in the traffic."""
        self._permitted_until_ns = (
            until_ns if self.phase in (Phase.WAITING, Phase.CROSSING) and not self._on_road else 0
        )

    def locate(self, estimate: Estimate) -> None:
        self._estimate = estimate
        if estimate.T_map_base is not None:
            self._pose_map_odom = frame_between(planar(estimate.T_map_base), planar(estimate.T_odom_base))
            self._fixed_at_m = self._trip.missions.station_m if self._trip else 0.0

    @property
    def phase(self) -> Phase:
        if not self._stops:
            return self._ended
        if self._paused and not self._on_road:
            return Phase.PAUSED
        return self._trip.missions.phase if self._trip else Phase.DRIVING

    @property
    def route_map(self) -> Floats:
        return self._trip.missions.line.points if self._trip else np.empty((0, 2))

    @property
    def has_orders_waiting(self) -> bool:
        return self._orders is not None

    def status(self) -> Status:
        missions, fallen = self._trip and self._trip.missions, np.array(self.actions.fallen_odom).reshape(-1, 2)
        remaining_m = sum(math.dist(*leg) for leg in pairwise(self._stops))
        kerbs = 0
        if missions:
            remaining_m += missions.line.length_m - missions.station_m
            kerbs = sum(mission.kind == CROSSING for mission in missions.missions[missions.index :])
        return Status(
            self.phase,
            self.failure,
            self.behavior.trouble,
            self._caution,
            self.behavior.switches[-1] if self.behavior.switches else None,
            remaining_m,
            remaining_m / (_USUAL_SPEED_SHARE * self._robot.max_speed) + _USUAL_KERB_S * kerbs,
            self.route_map,
            fallen[:0] if self._pose_map_odom is None else to_world(self._pose_map_odom, fallen),
        )

    @property
    def _caution(self) -> str:
        return self.held_for or self.actions.caution or self.ground.caution

    def coming_map(self) -> list[Floats]:
        return self._trip.stretches.coming_map() if self._trip else []

    def step(self, now_ns: int, seen: Surroundings) -> Command:
        if self._orders is not None and not self._on_road:
            self._stops, self._orders, self._trip, self._ended, self.failure = self._orders, None, None, Phase.IDLE, ""
        pose, velocity = self._odometer.pose(now_ns), self._odometer.velocity()
        if pose is None:
            return Command(reason="no odometry")
        if old_frame := self._resets.old_frame(self._odometer.origin):
            self._leave(old_frame)
        self.actions.forget_old(now_ns)
        self._was_going = self.phase is Phase.CROSSING
        course, reason = self._course(now_ns, pose, seen)
        command = self.behavior.step(now_ns * 1e-9, pose, velocity, seen.obstacles, self.actions.people(seen), course)
        if self._trip and course and course.stops and self.behavior.arrived and abs(velocity[0]) < _STILL_MPS:
            self._reach_stop(self._trip.missions)
        if course and course.line is not None and self.behavior.at_dead_end:
            self.ground.note_dead_end(now_ns, course.line)
        if course and self.behavior.trouble and self._pose_map_odom:
            ahead = self.behavior.blocked_at
            self._reroute(
                now_ns * 1e-9,
                pose,
                course.line[min(3, len(course.line) - 1)] if ahead is None and course.line is not None else ahead,
            )
        if course and not (command.reason or reason) and command.speed < self._robot.max_speed:
            reason = "speeding up" if command.speed > velocity[0] else "stopping" if course.stops else "manoeuvring"
        return replace(command, reason=command.reason or reason)

    def _leave(self, old_frame: Pose2) -> None:
        """Odometry was reset: what cannot be seen again is moved, and the rest is dropped."""
        if self._pose_map_odom and self._estimate and self._estimate.T_map_base is None:
            self._pose_map_odom = compose(self._pose_map_odom, frame_between((0.0, 0.0, 0.0), old_frame))
        self.behavior = BehaviorPlanner(self._robot, _SIDES[self._settings.keep_to])
        self.ground, self.actions = GroundRules(self._camera, self._robot), ActionRules(self._robot)
        self._corners = caution.BlindCorners(self._robot)
        self._gate = CrossingGate(self._robot, self._settings.road_speed_kmh / 3.6)

    @property
    def _on_road(self) -> bool:
        return self._trip is not None and self._trip.missions.on_road

    def _course(self, now_ns: int, pose: Pose2, seen: Surroundings) -> tuple[Course | None, str]:
        """And why the robot is held back, if it is."""
        estimate, frame = self._estimate, self._pose_map_odom
        if not self._stops:
            return None, self.failure or "no goal"
        if self.stopped_for:
            if self._trip:
                self._trip.missions.hold()
            self._waiting_since_s = None
            return None, self.stopped_for
        if estimate is not None and not estimate.has_wheels:
            return None, "no wheel odometry"
        lost = estimate is None or estimate.state is State.LOST or abs(now_ns - estimate.stamp_ns) > _ESTIMATE_STALE_NS
        if estimate is None or frame is None or ((lost or self._paused or self.held_for) and not self._on_road):
            if self._trip:
                self._trip.missions.hold()
            return None, "paused" if self._paused else self.held_for or "lost"
        xy_map = to_world(frame, np.array(pose[:2]))
        if (trip := self._trip_from(now_ns * 1e-9, xy_map)) is None:
            return None, self.failure
        missions = trip.missions
        missions.follow(xy_map)
        missions.hold()
        if self._on_road:
            self._permitted_until_ns = 0
        if missions.phase is Phase.WAITING and (held := self._wait_at_kerb(now_ns, pose, seen, trip, frame)):
            return held
        if self._waiting_since_s is not None and not self._was_going:
            self.behavior.begin()
        self._waiting_since_s = None
        if lost and missions.station_m - self._fixed_at_m > _BLIND_CROSSING_M:
            return None, "lost"
        limits_mps = self._limits_for_people_mps(pose, seen, missions, frame)
        if missions.phase is Phase.CROSSING:
            limits_mps = {reason: max(mps, CROSSING_MPS) for reason, mps in limits_mps.items()}
        else:
            ahead = Polyline(
                np.vstack([xy_map, missions.line.cut(missions.station_m + 0.5, missions.station_m + 10.0)])
            )
            limits_mps["unsure of its place"] = caution.localization_limit_mps(
                estimate, trip.stretches.room_m(), self._robot
            )
            limits_mps["slow zone"] = caution.zone_limit_mps(self._zones, ahead, self._robot)
        limit_mps, reason = min((mps, reason) for reason, mps in limits_mps.items())
        reason *= limit_mps < self._robot.max_speed
        course = trip.stretches.course(frame, missions.stop_m, limit_mps, self._settings.goal_tolerance_m)
        if missions.phase is Phase.CROSSING:  # Nothing that the camera says may hold the robot on the road.
            return course, "lost: clearing the road" if lost else reason
        course = self.ground.applied(now_ns, course, pose, to_body(frame, trip.stretches.roads_map()))
        return self.actions.applied(course, pose), self._caution or reason

    def _limits_for_people_mps(
        self, pose: Pose2, seen: Surroundings, missions: MissionPlanner, frame: Pose2
    ) -> dict[str, float]:
        along_x, along_y = missions.line.direction_at(missions.station_m)
        route_yaw_rad = math.atan2(along_y, along_x) - frame[2]
        return {
            "corner of the route": caution.bend_limit_mps(missions.line, missions.station_m, self._robot),
            "people ahead": caution.people_limit_mps(pose, route_yaw_rad, seen.people()[:, 1:], seen.tall, self._robot),
            "someone is coming": caution.meeting_limit_mps(pose, seen.movers + seen.suspects, self._robot),
            "blind corner": self._corners.limit_mps(pose, seen.tall),
        }

    def _wait_at_kerb(
        self, now_ns: int, pose: Pose2, seen: Surroundings, trip: _Trip, frame: Pose2
    ) -> tuple[Course | None, str] | None:
        """None once the robot may cross."""
        missions, t = trip.missions, now_ns * 1e-9
        start, end = to_body(frame, missions.missions[missions.index].points[[0, -1]])
        verdict = self._gate.judge(t, seen, start, end, missions.station_m - missions.start_m)
        self._waiting_since_s = t if self._waiting_since_s is None else self._waiting_since_s
        tracking = self._estimate is not None and self._estimate.state is State.TRACKING
        if not tracking:
            return None, "not sure enough of its place to cross"
        if self._settings.wait_for_permission and now_ns > self._permitted_until_ns:
            self._waiting_since_s = t
            return None, "waiting for permission to cross"
        if verdict.go:
            missions.cross()
            return None
        if t - self._waiting_since_s > _KERB_PATIENCE_S:
            self._reroute(t, pose, (start + end) / 2)
        if missions.start_m + verdict.peek_m > missions.station_m + _PEEK_TOLERANCE_M and verdict.peek_m > 0:
            return trip.stretches.course(
                frame, missions.start_m + verdict.peek_m, _PEEK_MPS, _PEEK_TOLERANCE_M
            ), verdict.reason
        return None, verdict.reason

    def _trip_from(self, t: float, xy_map: Floats) -> _Trip | None:
        """Plans the route when there is none yet, or when the robot finds itself far from it."""
        if (
            self._trip is None
            or math.dist(self._trip.missions.line.at(self._trip.missions.station_m), xy_map) > _OFF_ROUTE_M
        ):
            try:
                self._plan(t, xy_map)
            except NoRoute as error:
                self._stops, self._trip, self._ended, self.failure = [], None, Phase.FAILED, f"no_route: {error}"
        return self._trip

    def _plan(self, t: float, xy_map: Floats) -> None:
        route = self._routes.plan(xy_map, self._stops[0], _ROUTE_REACH_M, t, to_the_ends=True)
        if route[-1].kind == CROSSING:
            raise NoRoute("The goal is on a road crossing.")
        missions, side = MissionPlanner(route), _SIDES[self._settings.keep_to]
        self._trip = _Trip(missions, SubMissionPlanner(missions, self._grid_origin_m, self._robot, side, self._zones))
        self._fixed_at_m, self._waiting_since_s = 0.0, None
        self.behavior.begin()

    def _reroute(self, t: float, pose: Pose2, blocked_odom: Floats | None) -> None:
        """If there is no other way, the robot stays, asks for help and keeps trying this one."""
        if self._pose_map_odom is None or blocked_odom is None or self._on_road or t - self._rerouted_s < 10.0:
            return
        self._rerouted_s = t
        blocked_map = to_world(self._pose_map_odom, blocked_odom)
        self._routes.block(blocked_map, t + _BLOCKED_FOR_S)
        try:
            self._plan(t, to_world(self._pose_map_odom, np.array(pose[:2])))
            self.behavior.switches.append(Switch(t, Mode.DWA, "rerouted round a blocked way"))
        except NoRoute:
            self._routes.block(blocked_map, -math.inf)

    def _reach_stop(self, missions: MissionPlanner) -> None:
        if missions.phase is Phase.WAITING:
            return
        missions.stopped()
        self.behavior.begin()
        if missions.phase is Phase.DELIVERED:
            self._stops, self._ended = self._stops[1:], Phase.DELIVERED
            self._trip, self._paused = None, bool(self._stops)
