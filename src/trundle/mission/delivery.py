"""The mission of a delivery: orders and the robot's place in; the corridor at hand, or a reason to stand, out."""

import math
from dataclasses import asdict, dataclass, replace
from functools import partial
from itertools import pairwise

import numpy as np

from trundle.arrays import Floats
from trundle.errors import InputError, NoRoute
from trundle.geometry.plane import Polyline, Pose2, compose, frame_between, to_body, to_world
from trundle.geometry.poses import planar
from trundle.localization.estimate import Estimate, State
from trundle.maps.footways import CROSSING, Zone, least_width_m, read_network
from trundle.maps.overhead import is_covered
from trundle.maps.places import read_places
from trundle.maps.stops import stop_named
from trundle.maps.store import MapStore
from trundle.mission import route_limits
from trundle.mission.battery import Battery
from trundle.mission.camera_layer import CameraLayer, fallen_odom
from trundle.mission.corridor import Corridor, Hold, Progress
from trundle.mission.crossing import Crossing, Order
from trundle.mission.crossing import State as CrossingState
from trundle.mission.gaps import CROSSING_MPS
from trundle.mission.missions import MissionPlanner
from trundle.mission.orders import MOST_CLOSURES, MOST_STOPS, Goal, Orders, Standing
from trundle.mission.permission import Signal
from trundle.mission.route import RoutePlanner
from trundle.mission.sites import Sites
from trundle.mission.status import Phase, Status
from trundle.mission.submission import SIDES, SubMissionPlanner
from trundle.perception.world import World
from trundle.robot import reasons
from trundle.robot.chassis import Robot
from trundle.robot.command import SpeedLimit
from trundle.robot.kinematics import STILL_MPS
from trundle.safety.state import SafetyState
from trundle.settings import Settings

DEPOT = "depot"
"""The name of the stop that the robot returns to."""
PERMISSION_NS = 30 * 10**9
"""How long an operator's permission to cross lasts."""
_ESTIMATE_STALE_NS = 260_000_000  # It is stamped at the start of its sweep, and may be one scan behind.
_ROUTE_REACH_M, _OFF_ROUTE_M = 4.0, 5.0  # A wide sidewalk; and more than any detour within one.
_BLIND_CROSSING_M = 25.0  # How far a lost robot may go on odometry to get off the road: six lanes.
_PEEK_MPS, _PEEK_TOLERANCE_M = 0.55, 0.08  # A creep that no driver takes for setting off.
_SHUFFLE_MPS = 0.9  # Between the places at which it waits and looks.
_WATCHES_FROM_M, _WAIT_TOLERANCE_M = 8.0, 0.3
_BLOCKED_FOR_S, _REROUTE_EVERY_S = 600.0, 10.0  # Longer than any detour; time to try the new route.
_USUAL_SPEED_SHARE, _USUAL_KERB_S = 0.8, 15.0  # For the ETA, from simulated deliveries.
_EXACT_M, _PASSED_M = 0.07, 0.7  # For a stop with a heading, and for a point on the way.
_LOOK_AHEAD_M = 15.0  # Ordinary braking from 15 km/h, and some more.


@dataclass(frozen=True, eq=False)
class _Trip:
    missions: MissionPlanner
    stretches: SubMissionPlanner
    crossings: dict[int, Crossing]

    @property
    def crossing(self) -> Crossing | None:
        """The one that the robot is at, or is nearly at."""
        missions, index = self.missions, self.missions.next_crossing
        is_near = index is not None and missions.station_m > missions.waits_m[index] - _WATCHES_FROM_M
        return self.crossings[index] if index is not None and is_near else None


class DeliveryMission:
    """New orders and a pause take effect at once, except on the road, which the robot clears first."""

    def __init__(self, store: MapStore, settings: Settings) -> None:
        self._settings, self._robot = settings.planning, Robot.of(settings.robot)
        self._store, self._z_map_m, network = store, 0.0, read_network(store.folder)
        self._zones, self._closed = network.zones, dict[tuple[float, float], Zone]()
        self.battery = Battery(settings.battery)
        self._stops = network.stops
        self._routes = RoutePlanner(
            network, read_places(store) if network.ways else None, least_width_m(settings.robot)
        )
        self._orders, self._camera = Orders(), CameraLayer(settings.camera, self._robot)
        self._sites, self._trouble = Sites(network, self._robot.shape, store), ""
        self._manoeuvre: tuple[object, ...] = ()
        self._trip: _Trip | None = None
        self._pose_map_odom: Pose2 | None = None
        self._on_road, self._fixed_at_m, self._rerouted_s = False, 0.0, -math.inf
        self._leg, self._cause = 0, ""
        self._fallen_odom: Floats = np.empty((0, 2))

    def named(self, name: str) -> Goal:
        """The name may be followed by a comma and a yaw."""
        if (stop := stop_named(self._stops, name)) is None:
            names = ", ".join(each.name for each in self._stops[:10]) or "none"
            raise InputError(f"The map has no stop named '{name}'. Its stops: {names}. `trundle map edit` adds them.")
        return Goal(**asdict(stop))

    def go_to(self, *stops: Goal) -> None:
        """At each stop but the last, a pickup say, the robot pauses until it is resumed."""
        if len(stops) > MOST_STOPS:
            raise InputError(f"A delivery has at most {MOST_STOPS} stops.")
        self._orders.give(list(stops))
        self._take_orders()

    def return_to_depot(self) -> None:
        self.go_to(self.named(DEPOT))
        self.resume()

    def cancel(self) -> None:
        self._orders.paused = False
        self.go_to()

    def pause(self) -> None:
        self._orders.paused = True

    def resume(self) -> None:
        self._orders.paused = self._orders.restored = False

    def limit_speed(self, speed_mps: float | None) -> None:
        """None lifts the limit, and zero holds the robot as a pause does."""
        if speed_mps is not None and not speed_mps >= 0.0:
            raise InputError(f"The speed limit is {speed_mps}; give metres a second, from 0 up.")
        self._orders.limit_mps = None if speed_mps is None or math.isinf(speed_mps) else speed_mps

    def close_way(self, goal: Goal) -> None:
        """The nearest way, at that place, until it is reopened."""
        if (zone := self._routes.across(np.array(goal.xy), _ROUTE_REACH_M)) is None:
            raise InputError(f"There is no way within {_ROUTE_REACH_M:.0f} m of {goal.x:.1f}, {goal.y:.1f}.")
        if len(self._closed) >= MOST_CLOSURES:
            raise InputError(f"{MOST_CLOSURES} places are closed already. Put lasting ones in the map, as zones.")
        self._set_closed(self._closed | {goal.xy: zone})

    def reopen_way(self, goal: Goal) -> None:
        """Whichever was closed nearest to that place."""
        nearest = min(self._closed, key=partial(math.dist, goal.xy), default=(math.inf, 0.0))
        if math.dist(nearest, goal.xy) > _ROUTE_REACH_M:
            raise InputError(f"No way is closed within {_ROUTE_REACH_M:.0f} m of {goal.x:.1f}, {goal.y:.1f}.")
        self._set_closed({place: zone for place, zone in self._closed.items() if place != nearest})

    @property
    def standing(self) -> Standing:
        orders = self._orders
        stops = orders.stops if orders.waiting is None else orders.waiting
        return Standing(stops=tuple(stops), closed=tuple(self._closed), limit_mps=orders.limit_mps)

    def restore(self, standing: Standing) -> None:
        """Nobody knows what happened meanwhile, so the robot waits to be resumed."""
        zones = {place: self._routes.across(np.array(place), _ROUTE_REACH_M) for place in standing.closed}
        self._set_closed({place: zone for place, zone in zones.items() if zone})
        self._on_road, self._orders.limit_mps = False, standing.limit_mps
        self.go_to(*standing.stops)
        self._orders.restored, self._orders.are_new = bool(standing.stops), False

    def hand_over(self) -> None:
        """An operator has taken the controls, perhaps on the road. The robot waits to be resumed, then plans afresh."""
        self._trip, self._on_road = None, False
        self._take_orders()
        self._orders.paused = bool(self._orders.stops)

    def permit_crossing(self, until_ns: int, by_operator: bool = True) -> bool:
        """For the crossing that the robot is at, if it is at one. It still waits for a gap in the traffic."""
        if not (self._trip and (crossing := self._trip.crossing) and self.phase in (Phase.WAITING, Phase.CROSSING)):
            return False
        if by_operator:
            crossing.permission.operator_until_s = until_ns * 1e-9
        else:
            crossing.permission.bool_until_s = until_ns * 1e-9
        return True

    def hear(self, signal: Signal) -> None:
        if self._trip and (crossing := self._trip.crossing):
            crossing.permission.hear(signal)

    @property
    def phase(self) -> Phase:
        if not self._orders.stops:
            return self._orders.ended
        if (self._orders.paused or self._orders.restored) and not self._on_road:
            return Phase.PAUSED
        return self._trip.missions.phase if self._trip else Phase.DRIVING

    @property
    def has_orders_waiting(self) -> bool:
        return self._orders.waiting is not None

    def status(self) -> Status:
        remaining_m, frame = sum(math.dist(a.xy, b.xy) for a, b in pairwise(self._orders.stops)), self._pose_map_odom
        status, kerbs = Status(self.phase, self._orders.failure, self._trouble * bool(self._trip)), 0
        if self._trip:
            missions = self._trip.missions
            remaining_m += missions.line.length_m - missions.station_m
            kerbs = sum(mission.kind == CROSSING for mission in missions.missions[missions.index :])
            status = replace(status, route_map=missions.line.points, coming_map=self._trip.stretches.coming_map())
        runs_out = bool(self._trip) and remaining_m > self.battery.range_m
        return replace(
            status,
            trouble=reasons.RESTARTED * self._orders.restored or status.trouble or reasons.LOW_BATTERY * runs_out,
            remaining_m=remaining_m,
            eta_s=remaining_m / (_USUAL_SPEED_SHARE * self._robot.top_speed) + _USUAL_KERB_S * kerbs,
            fallen_map=status.fallen_map if frame is None else to_world(frame, self._fallen_odom),
        )

    def step(self, world: World, estimate: Estimate | None, safety: SafetyState, progress: Progress) -> Corridor | Hold:
        self._fallen_odom = fallen_odom(world)
        self._locate(world, estimate)
        if self._trip and progress.leg == self._leg:
            self._follow_up(world, self._trip.missions, progress)
        self._take_orders()
        if not self._orders.stops:
            return Hold(self._orders.failure or (reasons.ARRIVED if self.phase is Phase.DELIVERED else reasons.NO_GOAL))
        if estimate is None or (frame := self._pose_map_odom) is None:
            return Hold(reasons.LOST, urgent=True)
        if not estimate.has_wheels:
            return Hold(reasons.NO_WHEELS, urgent=True)
        lost = estimate.state is State.LOST or abs(world.seen.stamp_ns - estimate.stamp_ns) > _ESTIMATE_STALE_NS
        hold = Hold(told, lost) if (told := self._told_to_stand()) else Hold(reasons.LOST, True) if lost else None
        xy_map = to_world(frame, np.array(world.pose[:2]))
        if hold is None:
            self._route_from(world.t, xy_map)
        if (trip := self._trip) is None:
            return hold or Hold(self._orders.failure)
        missions = trip.missions
        if hold is None or self._on_road:
            missions.follow(xy_map)
        if (crossing := trip.crossing) and (self._on_road or not lost):
            crossing.watch(world, frame)
        if missions.phase is Phase.DRIVING or crossing is None:
            self._on_road, self._trouble = False, ""
            return hold or self._on_a_sidewalk(world, estimate, progress, trip, frame)
        held = hold.reason if hold else safety.intervention if safety.holds else ""
        held = held or reasons.UNSURE_TO_CROSS * (estimate.state is not State.TRACKING)
        order = crossing.step(world, frame, missions.station_m - missions.start_m(missions.index), held)
        self._on_road = crossing.is_on_road
        missions.phase = Phase.CROSSING if order.state is CrossingState.GO or crossing.is_committed else Phase.WAITING
        if hold and not self._on_road:
            return hold
        if lost and missions.station_m - self._fixed_at_m > _BLIND_CROSSING_M:
            return Hold(reasons.LOST, urgent=True)
        if order.state is CrossingState.HELP:
            self._trouble = reasons.CANNOT_CROSS
            self._reroute(world, to_body(frame, missions.missions[missions.index].points.mean(axis=0)))
        if order.urgent or order.state is CrossingState.HELP:
            return Hold(order.reason, order.urgent)
        corridor = self._at_a_crossing(world, trip, frame, crossing, order)
        return replace(
            corridor, limits=(*corridor.limits, *[SpeedLimit(CROSSING_MPS, reasons.CLEARING_THE_ROAD)] * lost)
        )

    def _set_closed(self, closed: dict[tuple[float, float], Zone]) -> None:
        self._closed = closed
        self._routes.close(list(closed.values()))
        self._orders.plan_afresh()
        self._take_orders()

    def _told_to_stand(self) -> str:
        orders = self._orders
        held = reasons.RESTARTED * orders.restored or reasons.PAUSED * orders.paused
        return held or reasons.SPEED_LIMIT * (orders.limit_mps == 0.0)

    def _take_orders(self) -> None:
        if not self._on_road and self._orders.take():
            self._trip = None

    def _locate(self, world: World, estimate: Estimate | None) -> None:
        if world.old_frame and self._pose_map_odom:
            self._pose_map_odom = compose(self._pose_map_odom, frame_between((0.0, 0.0, 0.0), world.old_frame))
        if estimate is not None and estimate.T_map_base is not None and not world.motion.was_just_reset:
            self._pose_map_odom = frame_between(planar(estimate.T_map_base), planar(estimate.T_odom_base))
            self._z_map_m = float(estimate.T_map_base[2, 3])
            fresh = abs(world.seen.stamp_ns - estimate.stamp_ns) <= _ESTIMATE_STALE_NS
            self._fixed_at_m = self._trip.missions.station_m if self._trip and fresh else self._fixed_at_m

    def _follow_up(self, world: World, missions: MissionPlanner, progress: Progress) -> None:
        passes = not self._orders.stops[0].pauses and missions.next_crossing is None
        passes &= missions.stop_m - missions.station_m < _PASSED_M
        stands = progress.arrived and abs(world.motion.velocity[0]) < STILL_MPS
        if (passes or stands) and missions.phase is Phase.DRIVING:
            missions.stopped()
            self._begin_leg()
            if missions.next_crossing is None:
                self._orders.reach_stop()
                self._trip = None
        elif progress.blocked_at is not None:
            self._reroute(world, progress.blocked_at)

    def _at_a_crossing(self, world: World, trip: _Trip, frame: Pose2, crossing: Crossing, order: Order) -> Corridor:
        missions, xy_odom = trip.missions, np.array(world.pose[:2])
        start_m, is_crossing = missions.start_m(missions.index), missions.phase is Phase.CROSSING
        stop_m = missions.stop_m if order.station_m is None else start_m + order.station_m
        back_m = (missions.station_m - stop_m) * order.going_back
        if (
            manoeuvre := (order.state, order.going_back, order.aside_map is None, round(stop_m * 4))
        ) != self._manoeuvre:
            self._manoeuvre = manoeuvre
            self._begin_leg()
        is_exact = order.state is CrossingState.LOOK and not order.going_back
        tolerance_m = _PEEK_TOLERANCE_M if is_exact else _WAIT_TOLERANCE_M
        corridor = trip.stretches.corridor(frame, xy_odom, stop_m, tolerance_m, order.going_back)
        corridor = replace(
            corridor,
            leg=self._leg,
            at_goal=order.reason or reasons.STOP_AHEAD,
            backwards=crossing.reverses and back_m > 0.0,
        )
        if order.aside_map is not None:
            corridor = replace(
                corridor, goal=to_body(frame, order.aside_map), line=None, fence=corridor.fence[:0], backwards=False
            )
        elif order.station_m is not None and not order.going_back:
            corridor = trip.stretches.at_a_stop_line(corridor, frame, xy_odom, stop_m)
        if not is_crossing:
            creeps = is_exact and crossing.is_on_road
            own = SpeedLimit(_PEEK_MPS if creeps else _SHUFFLE_MPS, order.reason)
            return replace(corridor, limits=(own, *self._operators_limit()))
        # Nothing may hold the robot on the road. Veering and hidden people do not count there, so it is left at a walk.
        to_kerb_m = (start_m + missions.sites[missions.index].kerbs_m[1] - missions.station_m) * (not order.going_back)
        leaving_mps = route_limits.approach_mps(self._robot, to_kerb_m, CROSSING_MPS)
        limit = SpeedLimit(min(leaving_mps, order.most_mps), order.reason or reasons.KERB_AHEAD)
        return replace(corridor, limits=(limit,), least_mps=min(CROSSING_MPS, order.most_mps))

    def _on_a_sidewalk(
        self, world: World, estimate: Estimate, progress: Progress, trip: _Trip, frame: Pose2
    ) -> Corridor:
        robot, missions, station_m = self._robot, trip.missions, trip.missions.station_m
        tolerance_m = self._settings.goal_tolerance_m if missions.next_crossing is None else _WAIT_TOLERANCE_M
        corridor = trip.stretches.corridor(frame, np.array(world.pose[:2]), missions.stop_m, tolerance_m)
        at_goal = reasons.ARRIVED if missions.next_crossing is None else reasons.STOP_AHEAD
        corridor = replace(corridor, leg=self._leg, cause=self._cause, at_goal=at_goal)
        if (goal := self._orders.stops[0]).yaw_deg is not None and goal.pauses and missions.next_crossing is None:
            facing_rad = math.radians(goal.yaw_deg) - frame[2] if corridor.stops else None
            corridor = replace(corridor, tolerance_m=min(tolerance_m, _EXACT_M), facing_rad=facing_rad)
        ahead = missions.line.cut(station_m, station_m + _LOOK_AHEAD_M)
        ahead[0] = to_world(frame, np.array(world.pose[:2]))
        unsure = route_limits.unsure_of_its_place(robot, estimate, trip.stretches.room_m())
        zoned = route_limits.slow_zone(robot, self._zones, Polyline(ahead))
        corridor = replace(corridor, limits=(zoned, unsure, *self._operators_limit()))
        return self._camera.applied(world, corridor, to_body(frame, trip.stretches.roads_map()), progress.at_dead_end)

    def _operators_limit(self) -> list[SpeedLimit]:
        """It does not hold on a road, where the robot has judged the traffic by its own pace."""
        limit_mps = self._orders.limit_mps
        return [] if limit_mps is None or self._on_road else [SpeedLimit(limit_mps, reasons.SPEED_LIMIT)]

    def _route_from(self, t: float, xy_map: Floats) -> None:
        """Plans the route when there is none yet, or when the robot finds itself far from it."""
        missions = self._trip and self._trip.missions
        if not missions or math.dist(missions.line.at(missions.station_m), xy_map) > _OFF_ROUTE_M:
            try:
                self._plan(t, xy_map)
            except NoRoute as error:
                self._fail(f"no_route: {error}")
        if self._trip and self._orders.are_new and not self.has_orders_waiting:
            self._orders.are_new = False
            if refusal := self._battery_refusal(t, self._trip.missions.line.length_m):
                self._fail(f"{reasons.LOW_BATTERY}: {refusal}")

    def _fail(self, failure: str) -> None:
        self._orders.fail(failure)
        self._trip, self._on_road = None, False

    def _battery_refusal(self, t: float, needed_m: float) -> str:
        """A delivery is finished only when the robot is back at the depot, if the map has one."""
        if math.isnan(self.battery.charge):
            return ""
        stops, depot = [each.xy for each in self._orders.stops], stop_named(self._stops, DEPOT)
        home = [(depot.x, depot.y)] if depot else []
        for start, goal in pairwise(stops + home):
            try:
                route = self._routes.plan(np.array(start), np.array(goal), _ROUTE_REACH_M, t, True)
                needed_m += sum(Polyline(each.points).length_m for each in route)
            except NoRoute:  # It may be open again by then.
                needed_m += math.dist(start, goal)
        return self.battery.refusal(needed_m, stops == home)

    def _plan(self, t: float, xy_map: Floats, cause: str = "") -> None:
        covered = partial(is_covered, self._store, np.append(xy_map, self._z_map_m))
        route = self._routes.plan(xy_map, np.array(self._orders.stops[0].xy), _ROUTE_REACH_M, t, True, covered)
        if route[-1].kind == CROSSING:
            raise NoRoute("The goal is on a road crossing.")
        robot, side = self._robot, SIDES[self._settings.keep_to]
        missions = MissionPlanner(*self._sites.along(route), robot.shape)
        crossings = {
            index: Crossing(
                missions.sites[index], robot, self._settings, wait_m - missions.start_m(index), missions.line.at(wait_m)
            )
            for index, wait_m in missions.waits_m.items()
        }
        zones = [*self._zones, *self._closed.values()]
        self._trip = _Trip(
            missions, SubMissionPlanner(missions, self._store.grid_origin_m, robot, side, zones), crossings
        )
        self._on_road, self._fixed_at_m, self._trouble = False, 0.0, ""
        self._begin_leg(cause)

    def _begin_leg(self, cause: str = "") -> None:
        self._leg, self._cause = self._leg + 1, cause

    def _reroute(self, world: World, blocked_odom: Floats) -> None:
        """If there is no other way, the robot stays, asks for help and keeps trying this one."""
        if (
            (frame := self._pose_map_odom) is None
            or self._on_road
            or 0 <= world.t - self._rerouted_s < _REROUTE_EVERY_S
        ):
            return
        self._rerouted_s, blocked_map = world.t, to_world(frame, blocked_odom)
        self._routes.block(blocked_map, world.t + _BLOCKED_FOR_S)
        try:
            self._plan(world.t, to_world(frame, np.array(world.pose[:2])), "rerouted round a blocked way")
        except NoRoute:
            self._routes.block(blocked_map, -math.inf)
