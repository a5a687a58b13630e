"""Poses, points and polylines in the ground plane."""

import math
from typing import TypeAlias

import numpy as np

from trundle.arrays import Floats

Pose2: TypeAlias = tuple[float, float, float]
"""x and y in metres, yaw in radians."""


def wrap(angle_rad: float) -> float:
    return math.remainder(angle_rad, math.tau)


def to_world(pose: Pose2, points_body: Floats) -> Floats:
    cos, sin = math.cos(pose[2]), math.sin(pose[2])
    return points_body @ np.array([[cos, sin], [-sin, cos]]) + pose[:2]


def to_body(pose: Pose2, points_world: Floats) -> Floats:
    cos, sin = math.cos(pose[2]), math.sin(pose[2])
    return (points_world - pose[:2]) @ np.array([[cos, -sin], [sin, cos]])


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
        steps_m = np.hypot(*np.diff(points, axis=0).T)
        self.points = np.asarray(points, dtype=float)[np.concatenate([[True], steps_m > 1e-9])]
        self.stations_m = np.concatenate([[0.0], np.cumsum(steps_m[steps_m > 1e-9])])
        self.length_m = float(self.stations_m[-1])

    def at(self, stations_m: float | Floats) -> Floats:
        return np.stack([np.interp(stations_m, self.stations_m, self.points[:, axis]) for axis in (0, 1)], axis=-1)

    def direction_at(self, station_m: float) -> Floats:
        """A unit vector; along x for a line of no length."""
        if len(self.points) < 2:
            return np.array([1.0, 0.0])
        end = min(max(int(np.searchsorted(self.stations_m, station_m, "right")), 1), len(self.points) - 1)
        return (self.points[end] - self.points[end - 1]) / (self.stations_m[end] - self.stations_m[end - 1])

    def cut(self, from_m: float, to_m: float) -> Floats:
        inner = self.points[(self.stations_m > from_m) & (self.stations_m < to_m)]
        return np.vstack([self.at(from_m), inner, self.at(to_m)])

    def resampled(self, spacing_m: float) -> Floats:
        """Evenly spaced points, at least two, that include both ends."""
        return self.at(np.linspace(0.0, self.length_m, max(2, math.ceil(self.length_m / spacing_m) + 1)))

    def station_of(self, point: Floats, from_m: float = 0.0, to_m: float = math.inf) -> float:
        """The station nearest to a point, within a stretch."""
        from_m = min(max(from_m, 0.0), self.length_m)
        stretch = self.cut(from_m, max(from_m, min(to_m, self.length_m)))
        steps = np.diff(stretch, axis=0)
        lengths_m = np.maximum(np.hypot(*steps.T), 1e-12)
        along = np.clip(np.sum((point - stretch[:-1]) * steps, axis=1) / lengths_m**2, 0.0, 1.0)
        nearest = int(np.argmin(np.hypot(*(stretch[:-1] + along[:, None] * steps - point).T)))
        return from_m + float(lengths_m[:nearest].sum() + along[nearest] * lengths_m[nearest])
