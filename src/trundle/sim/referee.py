"""Judges a run from the ground truth, which the stack never sees."""

import math
from dataclasses import dataclass

import numpy as np
import shapely

from trundle.arrays import Floats
from trundle.geometry.plane import Pose2, to_world
from trundle.robot.footprint import shape_of
from trundle.settings import RobotSettings
from trundle.sim.bodies import Body
from trundle.sim.scene import Solid, polygon

ARRIVAL_M = 0.5
_MOVING_MPS = 0.1
_SAME_INCIDENT_S = 1.0


@dataclass(frozen=True)
class Incident:
    time_s: float
    kind: str
    """`contact`, `off_walkable` or `hard_braking`."""
    what: str
    xy: tuple[float, float]
    at_fault: bool = True


class Referee:
    def __init__(self, robot: RobotSettings, walkable: shapely.Geometry, solids: list[Solid]) -> None:
        self._robot = robot
        self._walkable = walkable
        shapely.prepare(walkable)
        self._solids = [solid for solid in solids if solid.bottom_m < robot.height_m + 0.2]
        self._tree = shapely.STRtree([solid.outline for solid in self._solids])
        self._last_seen_s: dict[tuple[str, str], float] = {}
        self.incidents: list[Incident] = []
        self.distance_m, self.unfollowable_commands = 0.0, 0
        self.closest_person_m = math.inf
        self.touching = False

    def footprint(self, pose: Pose2) -> shapely.Polygon:
        return polygon(to_world(pose, shape_of(self._robot).corners))

    def watch(
        self, time_s: float, pose: Pose2, speed_mps: float, step_s: float, bodies: list[Body], age_s: float
    ) -> None:
        """One instant. The bodies are as they were `age_s` ago, and have moved on since."""
        self.distance_m += abs(speed_mps) * step_s
        footprint = self.footprint(pose)
        self.touching = False
        for index in self._tree.query(footprint, "intersects"):
            self.touching = True
            self.note(Incident(time_s, "contact", self._solids[index].name, pose[:2]))
        if not shapely.covers(self._walkable, footprint):
            self.note(Incident(time_s, "off_walkable", "left the walkable area", pose[:2]))
        for body in bodies:
            if math.dist(body.pose[:2], pose[:2]) > body.length_m + shape_of(self._robot).radius_m + 3.0:
                continue
            gap_m = footprint.distance(body.outline(age_s))
            if body.kind == "person":
                self.closest_person_m = min(self.closest_person_m, gap_m)
            if gap_m == 0.0:
                self.touching = True
                ahead_m = np.subtract(body.pose[:2], pose[:2]) @ [math.cos(pose[2]), math.sin(pose[2])]
                driving_at = abs(speed_mps) > _MOVING_MPS and ahead_m * speed_mps > 0
                self.note(Incident(time_s, "contact", body.kind, pose[:2], bool(driving_at or body.kind != "person")))

    def hear(self, speed_mps: float, yaw_rate_radps: float) -> None:
        """A command: is it too fast either way, or too tight?"""
        robot = self._robot
        excesses = (
            speed_mps - robot.max_speed_mps,
            -speed_mps - robot.max_reverse_speed_mps,
            abs(yaw_rate_radps) - robot.max_yaw_rate_radps,
            abs(yaw_rate_radps) * robot.min_turn_radius_m - abs(speed_mps),
        )
        self.unfollowable_commands += max(excesses) > 1e-6

    def has_arrived(self, pose: Pose2, speed_mps: float, goal: Floats) -> bool:
        return math.dist(pose[:2], goal) <= ARRIVAL_M and abs(speed_mps) < _MOVING_MPS

    def note(self, incident: Incident) -> None:
        """An incident that goes on counts once, unless it becomes the robot's fault."""
        key = (incident.kind, f"{incident.what} {incident.at_fault}")
        if incident.time_s - self._last_seen_s.get(key, -math.inf) > _SAME_INCIDENT_S:
            self.incidents.append(incident)
        self._last_seen_s[key] = incident.time_s
