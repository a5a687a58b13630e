"""Reasons to drive more slowly than the robot can. Each gives a speed limit."""

import math

import numpy as np
import shapely

from trundle.arrays import Floats
from trundle.geometry.plane import Polyline, Pose2, to_body
from trundle.localization.estimate import Estimate, State
from trundle.maps.footways import Zone
from trundle.planning.robot import Robot
from trundle.planning.stopping import stoppable_speed_mps, stopping_distance_m

_DEGRADED_MPS, _CREEP_MPS = 1.0, 0.3
_WALKER_MPS, _CORNER_MPS = 1.4, 0.7
_HIDES_M, _DEEP_M = 0.8, 1.0
_BEARINGS = 180


def localization_limit_mps(estimate: Estimate, room_m: float, robot: Robot) -> float:
    """Slower as the error bound nears the room that the corridor leaves."""
    spare = min(max(2.0 * (1.0 - estimate.sideways_bound_m / max(room_m, 0.3)), 0.0), 1.0)
    limit_mps = _CREEP_MPS + spare * max(robot.max_speed - _CREEP_MPS, 0.0)
    return min(limit_mps, _DEGRADED_MPS) if estimate.state is State.DEGRADED else limit_mps


def zone_limit_mps(zones: list[Zone], ahead_map: Polyline, robot: Robot) -> float:
    """Already slow on entering a slow zone. `ahead_map` is the route from the robot on."""
    reach_m = stopping_distance_m(robot.max_speed, robot.delay + 0.1, robot.max_accel) + robot.length
    stretch = shapely.LineString(ahead_map.cut(0.0, reach_m))
    return min(
        (z.speed_mps for z in zones if z.kind == "slow" and z.area.distance(stretch) < robot.radius), default=math.inf
    )


def blind_corner_limit_mps(pose: Pose2, tall_odom: Floats, robot: Robot) -> float:
    """Where something beside the way could hide a person, the robot can stop before they reach its path, or it."""
    points = to_body(pose, tall_odom)
    points = points[(np.abs(points).max(axis=1, initial=0.0) < 12.0)]
    ranges_m = np.hypot(*points.T)
    bearings = np.floor(np.arctan2(points[:, 1], points[:, 0]) / math.tau * _BEARINGS).astype(int) % _BEARINGS
    order = np.argsort(-ranges_m)
    nearest, nearest_m = np.zeros((_BEARINGS, 2)), np.full(_BEARINGS, 20.0)
    nearest[bearings[order]], nearest_m[bearings[order]] = points[order], ranges_m[order]
    limit_mps, reaction_s = math.inf, robot.delay + 0.3
    for side in (1, -1):
        ahead = np.arange(2, _BEARINGS // 4) * side
        # A wall seen at a glancing angle also jumps in range, but stays on its line.
        beyond_m = nearest_m[ahead - side] * np.abs(np.sin((ahead - side + 0.5) * math.tau / _BEARINGS))
        jumps = (nearest_m[ahead - side] - nearest_m[ahead] > _DEEP_M) & (nearest_m[ahead] < 5.0)
        for index in ahead[jumps & ((beyond_m > np.abs(nearest[ahead, 1]) + 0.3) | (nearest_m[ahead - side] == 20.0))]:
            x, y = nearest[index]
            width_m = np.ptp(points[np.hypot(*(points - (x, y)).T) < 1.2], axis=0).max()
            if width_m > _HIDES_M and abs(y) > robot.width / 2:
                before_path_mps = robot.max_accel * ((abs(y) - robot.width / 2) / _WALKER_MPS - reaction_s)
                before_corner_mps = stoppable_speed_mps(x - robot.length / 2, reaction_s, robot.max_accel)
                limit_mps = min(limit_mps, max(before_path_mps, before_corner_mps, _CORNER_MPS))
    return limit_mps
