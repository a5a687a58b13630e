"""Poses, points and polylines in the ground plane."""

import math
from typing import TypeAlias

import numpy as np

from trundle.arrays import Floats
from trundle.jit import inner_kernel, kernel

Pose2: TypeAlias = tuple[float, float, float]
"""x and y in metres, yaw in radians."""


def wrap(angle_rad: float) -> float:
    return math.remainder(angle_rad, math.tau)


@inner_kernel
def norm(x: float, y: float) -> float:
    """For kernels. `math.hypot` guards against overflow, and takes several times as long."""
    return math.sqrt(x * x + y * y)


@inner_kernel
def bearing_rad(x: float, y: float) -> float:
    """`atan2(y, x)` to within 2e-5, in a form that vectorizes (Abramowitz and Stegun, 4.4.47)."""
    ratio = min(abs(x), abs(y)) / max(abs(x), abs(y), 1e-300)
    square = ratio * ratio
    angle = ratio * (
        0.9998660 + square * (-0.3302995 + square * (0.1801410 + square * (-0.0851330 + square * 0.0208351)))
    )
    angle = math.pi / 2 - angle if abs(y) > abs(x) else angle
    return math.copysign(math.pi - angle if x < 0.0 else angle, y)


def to_world(pose: Pose2, points_body: Floats) -> Floats:
    cos, sin = math.cos(pose[2]), math.sin(pose[2])
    return points_body @ np.array([[cos, sin], [-sin, cos]]) + pose[:2]


def to_body(pose: Pose2, points_world: Floats) -> Floats:
    cos, sin = math.cos(pose[2]), math.sin(pose[2])
    return (points_world - pose[:2]) @ np.array([[cos, -sin], [sin, cos]])


def compose(pose_a_b: Pose2, pose_b_c: Pose2) -> Pose2:
    x, y = to_world(pose_a_b, np.array(pose_b_c[:2])).tolist()
    return x, y, wrap(pose_a_b[2] + pose_b_c[2])


def frame_between(pose_a_body: Pose2, pose_b_body: Pose2) -> Pose2:
    """Frame b's pose in frame a, from one body's pose in both."""
    yaw = wrap(pose_a_body[2] - pose_b_body[2])
    x, y = pose_a_body[:2] - to_world((0.0, 0.0, yaw), np.array(pose_b_body[:2]))
    return float(x), float(y), yaw


def drive(pose: Pose2, speed_mps: float, yaw_rate_radps: float, duration_s: float) -> Pose2:
    """The pose after following an arc."""
    half_turn = yaw_rate_radps * duration_s / 2
    chord_m = speed_mps * duration_s * (math.sin(half_turn) / half_turn if half_turn else 1.0)
    heading = pose[2] + half_turn
    return pose[0] + chord_m * math.cos(heading), pose[1] + chord_m * math.sin(heading), wrap(heading + half_turn)


def fit_rigid(source: Floats, target: Floats, weights: Floats | None = None) -> Pose2:
    """The pose for which `to_world(pose, source)` is nearest to `target`, by least squares."""
    source_mean, target_mean = np.average(source, 0, weights), np.average(target, 0, weights)
    products = ((source - source_mean) * (1.0 if weights is None else weights[:, None])).T @ (target - target_mean)
    yaw = math.atan2(products[0, 1] - products[1, 0], products[0, 0] + products[1, 1])
    x, y = target_mean - to_world((0.0, 0.0, yaw), source_mean)
    return float(x), float(y), yaw


class Polyline:
    """A path whose points are found by their distance along it, the station."""

    def __init__(self, points: Floats) -> None:
        self.points, self.stations_m = _measured(np.array(points, float, order="C"))
        self.length_m = float(self.stations_m[-1])

    def at(self, stations_m: float | Floats) -> Floats:
        wanted_m = np.array(stations_m, float, order="C")
        return _points_at(self.points, self.stations_m, wanted_m.reshape(-1)).reshape(*wanted_m.shape, 2)

    def direction_at(self, station_m: float) -> Floats:
        """A unit vector; along x for a line of no length."""
        if len(self.points) < 2:
            return np.array([1.0, 0.0])
        end = min(max(int(self.stations_m.searchsorted(station_m, "right")), 1), len(self.points) - 1)
        return (self.points[end] - self.points[end - 1]) / (self.stations_m[end] - self.stations_m[end - 1])

    def cut(self, from_m: float, to_m: float) -> Floats:
        inner_m = self.stations_m[self.stations_m.searchsorted(from_m, "right") : self.stations_m.searchsorted(to_m)]
        return self.at(np.concatenate([[from_m], inner_m, [to_m]]))

    def resampled(self, spacing_m: float) -> Floats:
        """Evenly spaced points, at least two, that include both ends."""
        return self.at(np.linspace(0.0, self.length_m, max(2, math.ceil(self.length_m / spacing_m) + 1)))

    def station_of(self, point: Floats, from_m: float = 0.0, to_m: float = math.inf) -> float:
        """The station nearest to a point, within a stretch."""
        from_m = min(max(float(from_m), 0.0), self.length_m)
        to_m = max(from_m, min(float(to_m), self.length_m))
        return _nearest_station(self.points, self.stations_m, float(point[0]), float(point[1]), from_m, to_m)


@kernel
def _measured(points: Floats) -> tuple[Floats, Floats]:
    """Drops repeated points, in place."""
    stations_m, count = np.zeros(max(len(points), 1)), 1
    for n in range(1, len(points)):
        step_m = math.hypot(points[n, 0] - points[count - 1, 0], points[n, 1] - points[count - 1, 1])
        if step_m > 1e-9:
            points[count, 0], points[count, 1] = points[n, 0], points[n, 1]
            stations_m[count] = stations_m[count - 1] + step_m
            count += 1
    return points[:count], stations_m[:count]


@inner_kernel
def _segment_at(stations_m: Floats, station_m: float) -> int:
    """The last point that is not beyond the station, or else the first."""
    low, high = 0, len(stations_m)
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if stations_m[middle] <= station_m else (low, middle)
    return low


@inner_kernel
def point_at(points: Floats, stations_m: Floats, station_m: float) -> tuple[float, float]:
    n = _segment_at(stations_m, station_m)
    if n == len(points) - 1:
        return points[n, 0], points[n, 1]
    share = max(station_m - stations_m[n], 0.0) / (stations_m[n + 1] - stations_m[n])
    return (
        points[n, 0] + share * (points[n + 1, 0] - points[n, 0]),
        points[n, 1] + share * (points[n + 1, 1] - points[n, 1]),
    )


@kernel
def _points_at(points: Floats, stations_m: Floats, wanted_m: Floats) -> Floats:
    found = np.empty((len(wanted_m), 2))
    for n in range(len(wanted_m)):
        found[n, 0], found[n, 1] = point_at(points, stations_m, wanted_m[n])
    return found


@kernel
def _nearest_station(points: Floats, stations_m: Floats, x: float, y: float, from_m: float, to_m: float) -> float:
    best_m, least_m2 = from_m, np.inf
    for n in range(_segment_at(stations_m, from_m), min(_segment_at(stations_m, to_m) + 1, len(points) - 1)):
        length_m = stations_m[n + 1] - stations_m[n]
        ux, uy = (points[n + 1, 0] - points[n, 0]) / length_m, (points[n + 1, 1] - points[n, 1]) / length_m
        dx, dy = x - points[n, 0], y - points[n, 1]
        along_m = min(max(dx * ux + dy * uy, 0.0, from_m - stations_m[n]), length_m, to_m - stations_m[n])
        squared_m2 = (dx - along_m * ux) ** 2 + (dy - along_m * uy) ** 2
        if squared_m2 < least_m2:
            best_m, least_m2 = stations_m[n] + along_m, squared_m2
    return best_m
