"""The speed limits that follow from the route and the map. Each is reached by ordinary braking."""

import math

import numpy as np
import shapely

from trundle.geometry.plane import Polyline
from trundle.localization.estimate import Estimate, State
from trundle.maps.footways import Zone
from trundle.robot import reasons
from trundle.robot.chassis import Robot
from trundle.robot.command import SpeedLimit

_DEGRADED_MPS, _CREEP_MPS = 1.0, 0.3  # It stops within half a metre; within a hand's width.
_LEAST_ROOM_M = 0.3  # On a way that is hardly wider than the robot, the LiDAR keeps it off the edges, not the map.
_BRAKING_SHARE = 0.7  # Of ordinary braking. The rest makes up for the lag of its onset.
_HAND_OVER_MPS = 1.5  # Below this a stop is within the local path, and the controller makes it.


def approach_mps(robot: Robot, distance_m: float, then_mps: float) -> float:
    """The speed from which the robot is down to `then_mps` within a distance."""
    accel_mps2, reaction_s = _BRAKING_SHARE * robot.usual_accel, robot.delay + robot.easing_s
    lag_mps = accel_mps2 * reaction_s
    return max(math.sqrt(lag_mps**2 + then_mps**2 + 2 * accel_mps2 * max(distance_m, 0.0)) - lag_mps, then_mps)


def stop_ahead(robot: Robot, distance_m: float) -> SpeedLimit:
    return SpeedLimit(max(approach_mps(robot, distance_m, 0.0), _HAND_OVER_MPS), reasons.STOP_AHEAD)


def unsure_of_its_place(robot: Robot, estimate: Estimate, room_m: float) -> SpeedLimit:
    """Slower as the error bound passes half of the room that the corridor leaves."""
    spare = min(max(2.0 * (1.0 - estimate.sideways_bound_m / max(room_m, _LEAST_ROOM_M)), 0.0), 1.0)
    limit_mps = math.inf if spare == 1.0 else _CREEP_MPS + spare * max(robot.top_speed - _CREEP_MPS, 0.0)
    return SpeedLimit(min(limit_mps, _DEGRADED_MPS) if estimate.state is State.DEGRADED else limit_mps, reasons.UNSURE)


def slow_zone(robot: Robot, zones: list[Zone], ahead_map: Polyline) -> SpeedLimit:
    """Already slow on entering one. `ahead_map` is the route from the robot on."""
    limit_mps, radius_m = math.inf, robot.shape.radius_m
    if slow := [zone for zone in zones if zone.kind == "slow"]:
        stations_m = np.arange(0.0, ahead_map.length_m + radius_m, radius_m / 2)
        places, line = (
            shapely.points(ahead_map.at(stations_m)),
            shapely.LineString(ahead_map.cut(0.0, ahead_map.length_m)),
        )
        for zone in (each for each in slow if shapely.dwithin(each.area, line, radius_m)):
            gaps_m = np.asarray(shapely.distance(zone.area, places))
            first = int(np.argmax(gaps_m < 1.5 * radius_m))
            distance_m = stations_m[first] + gaps_m[first] - 1.5 * radius_m
            limit_mps = min(limit_mps, approach_mps(robot, distance_m, zone.speed_mps))
    return SpeedLimit(limit_mps, reasons.SLOW_ZONE)
