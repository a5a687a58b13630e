"""Reasons to drive more slowly than the robot can. Each gives a speed limit."""

import math
from collections import deque
from collections.abc import Sequence

import numpy as np
import shapely

from trundle.arrays import Floats
from trundle.geometry.plane import Polyline, Pose2, bearing_rad, to_body, to_world
from trundle.jit import kernel
from trundle.localization.estimate import Estimate, State
from trundle.maps.footways import Zone
from trundle.perception.tracking import Mover
from trundle.planning.robot import Robot
from trundle.planning.stopping import PERSON_RADIUS_M, stoppable_speed_mps, stopping_distance_m

_DEGRADED_MPS, _CREEP_MPS = 1.0, 0.3
_WALKER_MPS, _CORNER_MPS = 1.4, 0.7
_NOTICE_S, _CYCLE_S = 0.3, 0.1
_VEER_RAD, _MEETING_MPS, _MEETING_ROOM_M = math.radians(45), 0.2, 0.1
_CHORD_M, _BEND_RAD = 2.0, math.radians(40)
_SIDESTEP_M, _ALONG_PER_ASIDE, _IN_THE_WAY_M = 0.3, 4.0, 0.2
_HIDES_M, _DEEP_M = 0.8, 1.0
_BEARINGS, _CORNER_SCANS = 180, 8
_PATCH_M, _OPEN_M = 0.15, 20.0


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


def bend_limit_mps(route: Polyline, station_m: float, robot: Robot) -> float:
    """The other limits look where the robot points, and round a corner that is not where it goes."""
    ahead_m = np.arange(-_CHORD_M, 10.0, 0.5)
    before, middle, after = route.at(station_m + ahead_m + _CHORD_M * np.array([[-1.0], [0.0], [1.0]])) @ (1.0, 1j)
    bends_m = ahead_m[np.abs(np.angle((after - middle) * np.conj(middle - before) + 1e-9)) > _BEND_RAD]
    room_m = max(bends_m.min(initial=math.inf) - robot.length, 0.0)
    return math.sqrt(_WALKER_MPS**2 + robot.max_accel * room_m)  # Braking half as hard as it can.


def people_limit_mps(pose: Pose2, route_yaw_rad: float, people_odom: Floats, tall_odom: Floats, robot: Robot) -> float:
    """Anyone ahead may turn, or hide someone who is coming. The robot can stand still before that one reaches it.

    Ahead is both where the robot points and where its route does, to which it turns back after a swerve. Whatever is
    tall and straight ahead counts too, since a track can be lost, or not yet have begun.
    """
    tall = to_body(pose, tall_odom)
    in_the_way = tall.compress(np.abs(tall[:, 1]) < robot.width / 2 + _IN_THE_WAY_M, axis=0)
    x, y = np.vstack([to_body(pose, people_odom), to_body((*pose[:2], route_yaw_rad), people_odom), in_the_way]).T
    aside_m = np.maximum(np.abs(y) - robot.width / 2 - PERSON_RADIUS_M - _SIDESTEP_M, 0.0)
    room_m = (x - robot.length / 2 + _ALONG_PER_ASIDE * aside_m)[x > 0.0].min(initial=math.inf)
    reaction_s = robot.delay + _NOTICE_S
    # While the robot brakes, they walk on, which counts as more time to react in.
    limit_mps = stoppable_speed_mps(
        room_m - _WALKER_MPS * reaction_s, reaction_s + _WALKER_MPS / robot.max_accel, robot.max_accel
    )
    return max(limit_mps, _CORNER_MPS)


def meeting_limit_mps(pose: Pose2, movers_odom: Sequence[Mover], robot: Robot) -> float:
    """Someone who is about to pass may yet veer into the robot, which is then standing already."""
    states = np.array([(m.x, m.y, m.vx, m.vy) for m in movers_odom if m.kind != "car"]).reshape(-1, 4)
    places, velocities = to_body(pose, states[:, :2]), to_body((0.0, 0.0, pose[2]), states[:, 2:]) @ (1.0, 1j)
    half_size = np.array([robot.length, robot.width]) / 2
    to_robot = (np.clip(places, -half_size, half_size) - places) @ (1.0, 1j)
    misses_rad = np.maximum(np.abs(np.angle(velocities * np.conj(to_robot))) - _VEER_RAD, 0.0)
    closing_mps = np.abs(velocities) * np.cos(misses_rad)
    gaps_m = np.abs(to_robot) - PERSON_RADIUS_M - _MEETING_ROOM_M
    coming, reaction_s = (places[:, 0] > 0.0) & (closing_mps > _CREEP_MPS), robot.delay + _CYCLE_S
    limits_mps = [
        stoppable_speed_mps(gap_m - speed * reaction_s, reaction_s + speed / robot.max_accel, robot.max_accel)
        for gap_m, speed in zip(gaps_m[coming].tolist(), closing_mps[coming].tolist(), strict=True)
    ]
    return max(min(limits_mps, default=math.inf), _MEETING_MPS)


class BlindCorners:
    """Where something beside the way could hide a person, the robot can stop before they reach its path, or it."""

    def __init__(self, robot: Robot) -> None:
        self._robot = robot
        # Someone who steps out is at first one outline with the corner, and makes it seem farther off.
        self._recent_odom: deque[Floats] = deque(maxlen=_CORNER_SCANS)

    def limit_mps(self, pose: Pose2, tall_odom: Floats) -> float:
        robot, reaction_s = self._robot, self._robot.delay + _NOTICE_S
        self._recent_odom.append(to_world(pose, _corners(to_body(pose, tall_odom))))
        limit_mps = math.inf
        for x, y in to_body(pose, np.vstack(self._recent_odom)).tolist():
            if x > 0.0 and abs(y) > robot.width / 2:
                before_path_mps = robot.max_accel * ((abs(y) - robot.width / 2) / _WALKER_MPS - reaction_s)
                before_corner_mps = stoppable_speed_mps(x - robot.length / 2, reaction_s, robot.max_accel)
                limit_mps = min(limit_mps, max(before_path_mps, before_corner_mps, _CORNER_MPS))
        return limit_mps


def _corners(points: Floats) -> Floats:
    """The far ends of what is wide enough to hide a person. All is in the robot's frame."""
    points = points.compress(np.maximum(np.abs(points[:, 0]), np.abs(points[:, 1])) < 12.0, axis=0)
    nearest, nearest_m = _horizon(points)
    found = []
    for side in (1, -1):
        ahead = np.arange(2, _BEARINGS // 4) * side
        # A wall seen at a glancing angle also jumps in range, but stays on its line.
        beyond_m = nearest_m[ahead - side] * np.abs(np.sin((ahead - side + 0.5) * math.tau / _BEARINGS))
        jumps = (nearest_m[ahead - side] - nearest_m[ahead] > _DEEP_M) & (nearest_m[ahead] < 5.0)
        leaves_line = (beyond_m > np.abs(nearest[ahead, 1]) + 0.3) | (nearest_m[ahead - side] == _OPEN_M)
        for end in nearest[ahead[jumps & leaves_line]]:
            if np.ptp(points[np.hypot(*(points - end).T) < 1.2], axis=0).max() > _HIDES_M:
                found.append(end)
    return np.reshape(found, (-1, 2))


@kernel
def _horizon(points: Floats) -> tuple[Floats, Floats]:
    """The nearest point on each bearing, and its range. The points are thinned, so each stands for a patch of wall."""
    nearest, nearest_m = np.zeros((_BEARINGS, 2)), np.full(_BEARINGS, _OPEN_M)
    for n in range(len(points)):
        x, y = points[n, 0], points[n, 1]
        range_m = max(math.sqrt(x * x + y * y), _PATCH_M)
        middle, half = bearing_rad(x, y) / math.tau * _BEARINGS, _PATCH_M / range_m / math.tau * _BEARINGS
        for k in range(math.floor(middle - half), math.floor(middle + half) + 1):
            if range_m < nearest_m[k % _BEARINGS]:
                nearest[k % _BEARINGS, 0], nearest[k % _BEARINGS, 1], nearest_m[k % _BEARINGS] = x, y, range_m
    return nearest, nearest_m
