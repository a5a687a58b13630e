"""Cars and bicycles in their lanes. Drivers brake for the robot only once it is on its way across, and late."""

import math
from dataclasses import dataclass

import numpy as np
import shapely

from trundle.arrays import Floats
from trundle.geometry.plane import Polyline
from trundle.sim.bodies import Body

HARD_BRAKING_MPS2 = 3.5
_FASTEST_MPS = 50 / 3.6
_REACTION_S = 1.0
_ACCELERATION_MPS2, _GENTLE_MPS2, _EMERGENCY_MPS2 = 1.5, 2.0, 8.0
_STOP_SHORT_M = 2.0
_NOTICE_M, _CROSSING_MPS = 7.0, 0.6
_BICYCLE_SHARE = 0.12
_SIZES_M = {"car": (4.4, 1.8, 1.5), "bicycle": (1.8, 0.6, 1.75)}


@dataclass(eq=False)
class _Vehicle:
    kind: str
    station_m: float
    """Of its front."""
    speed_mps: float
    cruise_mps: float
    alert_s: float = 0.0


class Lane:
    def __init__(self, line: Polyline, vehicles_per_hour: float, rng: np.random.Generator) -> None:
        self._line, self._rate_hz, self._rng = line, vehicles_per_hour / 3600, rng
        self._vehicles: list[_Vehicle] = []
        for _ in range(round(line.length_m / 5.0 / 0.5)):  # The road is in use before the robot comes.
            self._advance(0.5, None)

    def step(
        self, duration_s: float, robot: shapely.Polygon, centre: Floats, velocity_mps: Floats
    ) -> tuple[list[Body], bool]:
        """The bodies as they move during this step, and whether a driver had to brake hard for the robot."""
        hard = self._advance(duration_s, self._robot_station_m(robot, centre, velocity_mps))
        bodies = []
        for vehicle in self._vehicles:
            length_m, width_m, height_m = _SIZES_M[vehicle.kind]
            middle_m = vehicle.station_m - length_m / 2 - vehicle.speed_mps * duration_s
            (x, y), heading = self._line.at(middle_m), self._line.direction_at(middle_m)
            pose = (x, y, math.atan2(heading[1], heading[0]))
            bodies.append(Body(vehicle.kind, pose, heading * vehicle.speed_mps, 0.0, length_m, width_m, height_m))
        return bodies, hard

    def _robot_station_m(self, robot: shapely.Polygon, centre: Floats, velocity_mps: Floats) -> float | None:
        """Where the robot is, if it is in this lane or plainly driving towards it."""
        station_m = self._line.station_of(centre)
        towards = self._line.at(station_m) - centre
        if math.hypot(*towards) >= _NOTICE_M:
            return None
        in_lane = robot.distance(shapely.LineString(self._line.points)) < _SIZES_M["car"][1] / 2
        heading_for = towards @ velocity_mps > _CROSSING_MPS * math.hypot(*towards)
        return station_m - 0.4 if in_lane or heading_for else None

    def _advance(self, duration_s: float, robot_m: float | None) -> bool:
        hard, ahead = False, None
        for vehicle in self._vehicles:
            braking = 0.0
            if ahead is not None:
                gap_m = ahead.station_m - _SIZES_M[ahead.kind][0] - vehicle.station_m - _STOP_SHORT_M
                braking = _needed_mps2(
                    vehicle.speed_mps, gap_m - vehicle.speed_mps + ahead.speed_mps**2 / (2 * _GENTLE_MPS2)
                )
            sees_robot = robot_m is not None and robot_m > vehicle.station_m
            vehicle.alert_s = vehicle.alert_s + duration_s if sees_robot else 0.0
            if robot_m is not None and sees_robot:
                for_robot = _needed_mps2(vehicle.speed_mps, robot_m - vehicle.station_m - _STOP_SHORT_M)
                if vehicle.alert_s > _REACTION_S:
                    braking, hard = (
                        max(braking, for_robot),
                        hard or (for_robot > HARD_BRAKING_MPS2 and vehicle.speed_mps > 1.0),
                    )
            change = -min(braking, _EMERGENCY_MPS2) if braking > _GENTLE_MPS2 else _ACCELERATION_MPS2 * (braking < 1.0)
            vehicle.speed_mps = min(max(vehicle.speed_mps + change * duration_s, 0.0), vehicle.cruise_mps)
            vehicle.station_m += vehicle.speed_mps * duration_s
            ahead = vehicle
        self._vehicles = [vehicle for vehicle in self._vehicles if vehicle.station_m < self._line.length_m]
        if self._rng.random() < self._rate_hz * duration_s and (ahead is None or ahead.station_m > 35.0):
            bicycle = self._rng.random() < _BICYCLE_SHARE
            speed_mps = self._rng.uniform(4.0, 6.5) if bicycle else min(self._rng.uniform(9.0, 16.0), _FASTEST_MPS)
            self._vehicles.append(_Vehicle("bicycle" if bicycle else "car", 5.0, speed_mps, speed_mps))
        return hard


def _needed_mps2(speed_mps: float, room_m: float) -> float:
    return speed_mps**2 / (2 * room_m) if room_m > 0.05 else math.inf
