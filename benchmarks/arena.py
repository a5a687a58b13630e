"""A flat, kinematic world for `Navigator`, with a referee that shares no code with it."""

import math
from collections import deque

import numpy as np
import shapely

STEP_S = 0.1
_SUBSTEPS = 5


class Rover:
    """Takes each command, cut to its limits, after `delay_steps` cycles."""

    def __init__(self, robot, pose, delay_steps=0):
        self.robot = robot
        self.pose = np.array(pose, float)
        self.velocity = np.zeros(2)
        self._queue = deque([(0.0, 0.0)] * delay_steps)

    def drive(self, speed, yaw_rate):
        """Yields the share of the cycle that has passed at each instant at which contact should be checked."""
        robot = self.robot
        self._queue.append((speed, yaw_rate))
        top, change = np.array([robot.max_speed, robot.max_yaw_rate]), np.array([robot.max_accel, robot.max_yaw_accel])
        wanted = np.clip(self._queue.popleft(), -top, top)
        wanted[0] = max(wanted[0], -robot.max_reverse_speed)
        self.velocity = np.clip(wanted, self.velocity - change * STEP_S, self.velocity + change * STEP_S)
        if robot.min_turn_radius:
            self.velocity[1] = np.clip(
                self.velocity[1], *np.array([-1, 1]) * abs(self.velocity[0]) / robot.min_turn_radius
            )
        for substep in range(1, _SUBSTEPS + 1):
            distance_m, turn = self.velocity * STEP_S / _SUBSTEPS
            heading = self.pose[2] + turn / 2
            self.pose += (distance_m * math.cos(heading), distance_m * math.sin(heading), turn)
            yield substep / _SUBSTEPS

    def in_body_frame(self, points):
        cos, sin = math.cos(self.pose[2]), math.sin(self.pose[2])
        return (points - self.pose[:2]) @ np.array([[cos, -sin], [sin, cos]])

    def gaps_m(self, centres, radius_m):
        if self.robot.footprint:
            return (
                shapely.distance(shapely.Polygon(self.robot.footprint), shapely.points(self.in_body_frame(centres)))
                - radius_m
            )
        outside = np.abs(self.in_body_frame(centres)) - (self.robot.length / 2, self.robot.width / 2)
        return np.hypot(*np.maximum(outside, 0.0).T) - radius_m

    def scan(self, centres, radius_m, field_of_view_deg=270.0, beams=720, noise_m=0.0, rng=None):
        """Hits on a set of cylinders, in the world frame."""
        angles = self.pose[2] + np.radians(np.linspace(-field_of_view_deg / 2, field_of_view_deg / 2, beams))
        rays = np.column_stack([np.cos(angles), np.sin(angles)])
        offsets = centres - self.pose[:2]
        along = rays @ offsets.T
        inside = radius_m**2 - (offsets**2).sum(axis=1) + along**2
        hit = (inside > 0) & (along > 0)
        ranges_m = np.full(along.shape, np.inf)
        ranges_m[hit] = along[hit] - np.sqrt(inside[hit])
        ranges_m = ranges_m.min(axis=1, initial=np.inf)
        if noise_m:
            ranges_m += rng.normal(0.0, noise_m, beams)
        return self.pose[:2] + rays[ranges_m < 30] * ranges_m[ranges_m < 30, None]
