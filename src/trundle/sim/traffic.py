"""Cars and bicycles in their lanes. Most drivers brake for the robot only once it is on its way across, and late."""

import math
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np
import shapely

from trundle.arrays import Floats
from trundle.geometry.plane import Polyline
from trundle.sim.bodies import Body
from trundle.sim.road_rules import Drivers, Manner, ScriptedVehicle, SignalPlan

HARD_BRAKING_MPS2 = 3.5
_FASTEST_MPS, _TURNING_MPS = 50 / 3.6, 5.0
_REACTION_S = 1.0
_ACCELERATION_MPS2, _GENTLE_MPS2, _EMERGENCY_MPS2 = 1.5, 2.0, 8.0
_STOP_SHORT_M, _STOP_LINE_M = 2.0, 1.5  # From whatever is ahead; and how much more from a crossing's middle.
_NOTICE_M, _CROSSING_MPS = 7.0, 0.6
_BICYCLE_SHARE = 0.12
_TURN_RADIUS_M = 5.0
_WAITS_WITHIN_M, _PATIENCE_S = 1.5, (8.0, 20.0)  # Of a crossing's end.
SIZES_M = {"car": (4.4, 1.8, 1.5), "bicycle": (1.8, 0.6, 1.75), "van": (5.4, 1.9, 2.4), "person": (0.5, 0.5, 1.75)}


@dataclass(frozen=True, eq=False)
class Sighted:
    """The robot, as drivers see it."""

    footprint: shapely.Polygon
    xy: Floats
    velocity_mps: Floats
    """Zero on the sidewalk, where no driver brakes for it."""


class Traffic(Protocol):
    def step(self, time_s: float, duration_s: float, robot: Sighted) -> tuple[list[Body], bool]:
        """The bodies as they move during this step, and whether a driver had to brake hard for the robot."""

    def signal(self, time_s: float, crossing: Polyline) -> tuple[bool, float] | None:
        """Whether its signal shows walk, and for how much longer."""


class Route:
    def __init__(
        self, points: Floats, crossings: list[Polyline], turn_m: tuple[float, float] = (math.inf, math.inf)
    ) -> None:
        self.line, self.shape, self.turn_m = Polyline(points), shapely.LineString(points), turn_m
        met = [(shapely.get_coordinates(self.shape.intersection(shapely.LineString(c.points))), c) for c in crossings]
        self.crossings = [(self.line.station_of(xy[0]), crossing) for xy, crossing in met if len(xy)]

    def robot_m(self, robot: Sighted) -> float | None:
        """Where the robot is, if it is in this lane or plainly driving towards it."""
        station_m = self.line.station_of(robot.xy)
        towards = self.line.at(station_m) - robot.xy
        if math.hypot(*towards) >= _NOTICE_M:
            return None
        in_lane = robot.footprint.distance(self.shape) < SIZES_M["car"][1] / 2
        heading_for = towards @ robot.velocity_mps > _CROSSING_MPS * math.hypot(*towards)
        return station_m - 0.4 if in_lane or heading_for else None


@dataclass
class Lookout:
    """A driver's attention to the robot."""

    alert_s: float = 0.0
    is_alarmed: bool = False

    def braking_mps2(self, robot_m: float | None, front_m: float, speed_mps: float, duration_s: float) -> float:
        self.alert_s = self.alert_s + duration_s if robot_m and robot_m > front_m else 0.0
        reacts = self.alert_s > _REACTION_S
        needed_mps2 = _needed_mps2(speed_mps, robot_m - front_m - _STOP_SHORT_M) if robot_m and reacts else 0.0
        self.is_alarmed = needed_mps2 > HARD_BRAKING_MPS2 and speed_mps > 1.0
        return needed_mps2


def pedal_mps2(needed_braking_mps2: float) -> float:
    """Drivers coast until they must brake."""
    if needed_braking_mps2 > _GENTLE_MPS2:
        return -min(needed_braking_mps2, _EMERGENCY_MPS2)
    return _ACCELERATION_MPS2 * (needed_braking_mps2 < 1.0)


@dataclass(eq=False)
class _Vehicle:
    kind: str
    route: Route
    station_m: float
    """Of its front."""
    speed_mps: float
    cruise_mps: float
    manner: Manner = "attentive"
    patience_s: float = 0.0
    lookout: Lookout = field(default_factory=Lookout)

    def body(self, duration_s: float) -> Body:
        length_m, width_m, height_m = SIZES_M[self.kind]
        middle_m = self.station_m - length_m / 2 - self.speed_mps * duration_s
        (x, y), heading = self.route.line.at(middle_m), self.route.line.direction_at(middle_m)
        pose, kind = (x, y, math.atan2(heading[1], heading[0])), "bicycle" if self.kind == "bicycle" else "car"
        return Body(kind, pose, heading * self.speed_mps, 0.0, length_m, width_m, height_m)


@dataclass(eq=False)
class _Lane:
    routes: list[Route]
    """Straight on, and then each turn."""
    rate_hz: float
    vehicles: list[_Vehicle] = field(default_factory=list)


class LaneTraffic:
    """Vehicles follow those that set out in the same lane, and pass through all others."""

    def __init__(
        self,
        lanes: list[Polyline],
        crossings: list[Polyline],
        vehicles_per_hour: float,
        drivers: Drivers,
        scripted: tuple[ScriptedVehicle, ...],
        plan: SignalPlan | None,
        rng: np.random.Generator,
    ) -> None:
        self._crossings, self._drivers, self._plan, self._rng = crossings, drivers, plan, rng
        self._manners, self._waiting, self._lanes = rng.spawn(1)[0], list(scripted), list[_Lane]()
        for line in lanes if vehicles_per_hour else ():
            turns = [self._turn(line, other) for other in lanes if drivers.turning_share]
            self._lanes.append(
                lane := _Lane([Route(line.points, crossings), *filter(None, turns)], vehicles_per_hour / 3600)
            )
            for step in range(-round(line.length_m / 5.0 / 0.5), 0):  # The road is in use before the robot comes.
                self._advance(lane, 0.5 * step, 0.5, None)

    def step(self, time_s: float, duration_s: float, robot: Sighted) -> tuple[list[Body], bool]:
        for script in [each for each in self._waiting if each.is_due(time_s, robot.xy)]:
            self._waiting.remove(script)
            route, speed_mps = Route(np.array(script.path), self._crossings), script.speed_mps
            vehicle = _Vehicle(
                script.kind, route, SIZES_M[script.kind][0], speed_mps, speed_mps, script.driver, script.patience_s
            )
            self._lanes.append(_Lane([route], 0.0, [vehicle]))
        hard = [self._advance(lane, time_s, duration_s, robot) for lane in self._lanes]
        return [vehicle.body(duration_s) for lane in self._lanes for vehicle in lane.vehicles], any(hard)

    def signal(self, time_s: float, crossing: Polyline) -> tuple[bool, float] | None:
        return self._plan.at(time_s) if self._plan else None

    def _turn(self, line: Polyline, other: Polyline) -> Route | None:
        met = shapely.intersection(shapely.LineString(line.points), shapely.LineString(other.points))
        if not isinstance(met, shapely.Point) or met.is_empty:
            return None
        corner = shapely.get_coordinates(met)[0]
        from_m, to_m = line.station_of(corner) - _TURN_RADIUS_M, other.station_of(corner) + _TURN_RADIUS_M
        points = np.vstack(
            [line.cut(0.0, from_m), rounded(line.at(from_m), corner, other.at(to_m)), other.cut(to_m, other.length_m)]
        )
        return Route(points, self._crossings, (from_m, from_m + 2 * _TURN_RADIUS_M))

    def _advance(self, lane: _Lane, time_s: float, duration_s: float, robot: Sighted | None) -> bool:
        hard, robots_m = (
            False,
            {route: route.robot_m(robot) if robot else None for route in {each.route for each in lane.vehicles}},
        )
        for place, vehicle in enumerate(lane.vehicles):
            braking = max(
                _following_mps2(vehicle, lane.vehicles[:place]), self._stopping_mps2(vehicle, time_s, duration_s, robot)
            )
            if vehicle.station_m < vehicle.route.turn_m[1] and vehicle.speed_mps > _TURNING_MPS:
                to_turn_m = max(vehicle.route.turn_m[0] - vehicle.station_m, 2.0)
                braking = max(braking, (vehicle.speed_mps**2 - _TURNING_MPS**2) / (2 * to_turn_m))
            robot_m = None if vehicle.manner == "heedless" else robots_m[vehicle.route]
            for_robot = vehicle.lookout.braking_mps2(robot_m, vehicle.station_m, vehicle.speed_mps, duration_s)
            change, hard = pedal_mps2(max(braking, for_robot)), hard or vehicle.lookout.is_alarmed
            is_turning = vehicle.route.turn_m[0] < vehicle.station_m < vehicle.route.turn_m[1]
            change = min(change, 0.0) if is_turning and vehicle.speed_mps >= _TURNING_MPS else change
            vehicle.speed_mps = min(max(vehicle.speed_mps + change * duration_s, 0.0), vehicle.cruise_mps)
            vehicle.station_m += vehicle.speed_mps * duration_s
        has_room = not lane.vehicles or lane.vehicles[-1].station_m > 35.0
        lane.vehicles = [each for each in lane.vehicles if each.station_m < each.route.line.length_m]
        if lane.rate_hz and self._rng.random() < lane.rate_hz * duration_s and has_room:
            lane.vehicles.append(self._newcomer(lane))
        return hard

    def _newcomer(self, lane: _Lane) -> _Vehicle:
        bicycle, drivers = self._rng.random() < _BICYCLE_SHARE, self._drivers
        speed_mps = self._rng.uniform(4.0, 6.5) if bicycle else min(self._rng.uniform(9.0, 16.0), _FASTEST_MPS)
        turns, lot = self._manners.random() < drivers.turning_share and len(lane.routes) > 1, self._manners.random()
        route = lane.routes[self._manners.integers(1, len(lane.routes)) if turns else 0]
        manner: Manner = "gives_way" if lot < drivers.giving_way_share else "attentive"
        manner = "heedless" if lot > 1.0 - drivers.heedless_share else manner
        return _Vehicle(
            "bicycle" if bicycle else "car",
            route,
            5.0,
            speed_mps,
            speed_mps,
            manner,
            self._manners.uniform(*_PATIENCE_S),
        )

    def _stopping_mps2(self, vehicle: _Vehicle, time_s: float, duration_s: float, robot: Sighted | None) -> float:
        """For a red light, or to give way to a robot that waits. Whoever cannot stop gently goes on."""
        for station_m, crossing in vehicle.route.crossings:
            room_m = station_m - _STOP_LINE_M - _STOP_SHORT_M - vehicle.station_m
            needed_mps2 = _needed_mps2(vehicle.speed_mps, room_m)
            if room_m < -_STOP_LINE_M or _needed_mps2(vehicle.speed_mps, room_m + _STOP_LINE_M) > HARD_BRAKING_MPS2:
                continue
            if self._plan and self._plan.stops_traffic(time_s):
                return needed_mps2
            if vehicle.manner == "gives_way" and robot is not None:
                robot_m, own_m = crossing.station_of(robot.xy), crossing.station_of(vehicle.route.line.at(station_m))
                vehicle.patience_s -= duration_s * (vehicle.speed_mps < 0.1)
                is_there = math.dist(crossing.at(robot_m), robot.xy) < _WAITS_WITHIN_M
                # Once their patience is out they do not see a robot that stands under their bonnet.
                is_passing = is_there and abs(robot_m - own_m) < _NOTICE_M / 2 and math.hypot(*robot.velocity_mps) > 0.2
                if is_passing or (is_there and vehicle.patience_s > 0.0):
                    return needed_mps2
                vehicle.manner = "gives_way" if vehicle.patience_s > 0.0 else "heedless"
        return 0.0


def rounded(start: Floats, corner: Floats, end: Floats) -> Floats:
    """A turn's points."""
    shares = np.linspace(0.0, 1.0, 13)[:, None]
    return (1 - shares) ** 2 * start + 2 * shares * (1 - shares) * corner + shares**2 * end


def _following_mps2(vehicle: _Vehicle, earlier: list[_Vehicle]) -> float:
    for ahead in reversed(earlier):
        parts_m = min(ahead.route.turn_m[0], vehicle.route.turn_m[0]) + _TURN_RADIUS_M
        if ahead.route is vehicle.route or ahead.station_m < parts_m:
            gap_m = ahead.station_m - SIZES_M[ahead.kind][0] - vehicle.station_m - _STOP_SHORT_M
            return _needed_mps2(vehicle.speed_mps, gap_m - vehicle.speed_mps + ahead.speed_mps**2 / (2 * _GENTLE_MPS2))
    return 0.0


def _needed_mps2(speed_mps: float, room_m: float) -> float:
    return speed_mps**2 / (2 * room_m) if room_m > 0.05 else math.inf
