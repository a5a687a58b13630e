"""Judges a run from the ground truth, which the stack never sees."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import shapely

from trundle.arrays import Floats
from trundle.geometry.plane import Pose2, to_world, wrap
from trundle.robot.footprint import shape_of
from trundle.settings import RobotSettings
from trundle.sim.bodies import ALIVE, PEOPLE, Body
from trundle.sim.district import KERB_M
from trundle.sim.near_field import BODY_HEIGHTS_M
from trundle.sim.scene import Scene, Solid, polygon

ARRIVAL_M = 0.5
MOVING_MPS = 0.1
CLOSE_M, CLOSE_MPS = 0.3, 1.0
"""The most speed that is right this near to anything that is alive or can open."""
_GRAZE_M = 0.1
_SAME_INCIDENT_S = 1.0
_OVERHANG_M = 0.05  # So much of the footprint may be over a hole before a wheel is.
_ROAD_BELOW_M = 0.002
_CARRIED_M = 0.5  # No step is this long.


@dataclass(frozen=True)
class Incident:
    time_s: float
    kind: str
    """`contact`, `fall`, `off_walkable`, `hard_braking` or `against_signal`; in lists of their own, `near_miss` and
    `intervention`."""
    what: str
    xy: tuple[float, float]
    at_fault: bool = True


class Referee:
    def __init__(
        self,
        robot: RobotSettings,
        walkable: shapely.Geometry,
        solids: list[Solid],
        ground: Scene | None = None,
        holes: Sequence[shapely.Polygon] = (),
        roadway: shapely.Geometry | None = None,
    ) -> None:
        """Without the `ground` it knows neither roads nor kerbs. With no `roadway`, the road is what lies lowest."""
        self._roadway = roadway
        self._robot, self._shape = robot, shape_of(robot)
        self._walkable, self._ground = walkable, ground
        self._holes = shapely.union_all([hole.buffer(-_OVERHANG_M) for hole in holes])
        shapely.prepare([walkable, self._holes, roadway])
        self.set_solids(solids)
        self._last_seen_s: dict[tuple[str, str, bool], float] = {}
        self._pose: Pose2 | None = None
        self._corners_m: Floats = np.full(len(self._shape.corners), KERB_M)
        self._near_misses: list[Incident] = []
        self.incidents: list[Incident] = []
        self.interventions: list[Incident] = []
        self.distance_m, self.unfollowable_commands = 0.0, 0
        self.closest_person_m = math.inf
        self.close_speed_mps = 0.0
        """The top speed within `CLOSE_M` of anything that is alive or can open."""
        self.road_s = self.stood_s = self.longest_road_s = 0.0
        self.on_road_for_s = 0.0
        """Without a break."""
        self.touching = self.bumper_pressed = self.in_hole = False

    def set_solids(self, solids: list[Solid]) -> None:
        self._solids = [solid for solid in solids if solid.bottom_m < self._robot.height_m + 0.2]
        self._tree = shapely.STRtree([solid.outline for solid in self._solids])

    @property
    def near_misses(self) -> list[Incident]:
        """Those that did not end in a contact."""
        contacts = [each for each in self.incidents if each.kind == "contact"]
        return [
            miss
            for miss in self._near_misses
            if not any(hit.what == miss.what and abs(hit.time_s - miss.time_s) < _SAME_INCIDENT_S for hit in contacts)
        ]

    def footprint(self, pose: Pose2) -> shapely.Polygon:
        return polygon(to_world(pose, self._shape.corners))

    def watch(
        self, time_s: float, pose: Pose2, speed_mps: float, step_s: float, bodies: list[Body], age_s: float
    ) -> None:
        """One instant. The bodies are as they were `age_s` ago, and have moved on since."""
        driven = self._pose is not None and step_s > 0 and math.dist(pose[:2], self._pose[:2]) < _CARRIED_M
        turn_radps = abs(wrap(pose[2] - self._pose[2])) / step_s if self._pose and driven else 0.0
        fastest_mps = max(abs(speed_mps), turn_radps * self._shape.radius_m)  # Turning on the spot is moving too.
        footprint = self.footprint(pose)
        if pose != self._pose:
            self._watch_ground(time_s, pose, footprint, driven)
        is_low = self._corners_m.min() < _ROAD_BELOW_M
        on_road = bool(is_low if self._roadway is None else shapely.intersects(self._roadway, footprint))
        self._pose = pose
        self.distance_m += abs(speed_mps) * step_s
        self.road_s += on_road * step_s
        self.on_road_for_s = (self.on_road_for_s + step_s) * on_road
        self.longest_road_s = max(self.longest_road_s, self.on_road_for_s)
        self.stood_s = self.stood_s + step_s if fastest_mps <= MOVING_MPS else 0.0
        if not shapely.covers(self._walkable, footprint):
            self.note(Incident(time_s, "off_walkable", "left the walkable area", pose[:2]))
        undersides_m = []
        for index in self._tree.query(footprint, "intersects"):
            undersides_m.append(self._solids[index].bottom_m - KERB_M)
            self.note(Incident(time_s, "contact", self._solids[index].name, pose[:2]))
        for body in bodies:
            far = math.dist(body.pose[:2], pose[:2]) > body.length_m + body.width_m + self._shape.radius_m + 3.0
            if far or body.bottom_m > self._robot.height_m:
                continue
            gap_m = footprint.distance(body.outline(age_s))
            self._watch_gap(time_s, pose, abs(speed_mps), body, gap_m)
            if gap_m == 0.0:
                undersides_m.append(body.bottom_m)
                crept_into = fastest_mps > 0 and not (self.touching or body.velocity_mps.any())
                at_fault = fastest_mps > MOVING_MPS or on_road or crept_into
                self.note(Incident(time_s, "contact", body.kind, pose[:2], bool(at_fault)))
        self.touching = bool(undersides_m)
        self.bumper_pressed = min(undersides_m, default=math.inf) < BODY_HEIGHTS_M[1]

    def _watch_ground(self, time_s: float, pose: Pose2, footprint: shapely.Polygon, driven: bool) -> None:
        if not self.in_hole and shapely.intersects(self._holes, footprint):
            self.in_hole = True
            self.note(Incident(time_s, "fall", "into a hole", pose[:2]))
        if self._ground is not None:
            before_m = self._corners_m
            self._corners_m = self._ground.ground_m(to_world(pose, self._shape.corners), before_m)
            # A corner overhangs its wheel, and so passes over the flank of a ramp that the wheel keeps clear of.
            if driven and (before_m - self._corners_m).max() > max(self._robot.max_step_m, 0.9 * KERB_M):
                self.note(Incident(time_s, "fall", "off a kerb", pose[:2]))

    def _watch_gap(self, time_s: float, pose: Pose2, speed_mps: float, body: Body, gap_m: float) -> None:
        if body.kind in PEOPLE:
            self.closest_person_m = min(self.closest_person_m, gap_m)
        if gap_m >= CLOSE_M or body.kind not in (*ALIVE, "door", "car"):
            return
        if body.kind != "car":
            self.close_speed_mps = max(self.close_speed_mps, speed_mps)
        if gap_m > 0.0 and speed_mps > (MOVING_MPS if gap_m < _GRAZE_M else CLOSE_MPS):
            miss = Incident(time_s, "near_miss", body.kind, pose[:2])
            if self._is_new(miss):
                self._near_misses.append(miss)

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
        return math.dist(pose[:2], goal) <= ARRIVAL_M and abs(speed_mps) < MOVING_MPS

    def note(self, incident: Incident) -> None:
        """An incident that goes on counts once, unless it becomes the robot's fault."""
        if self._is_new(incident):
            self.incidents.append(incident)

    def _is_new(self, incident: Incident) -> bool:
        keys = [(incident.kind, incident.what, blamed) for blamed in {False, incident.at_fault}]
        last_s = self._last_seen_s.get((incident.kind, incident.what, incident.at_fault), -math.inf)
        self._last_seen_s |= dict.fromkeys(keys, incident.time_s)  # Halting in a contact does not make a second one.
        return incident.time_s - last_s > _SAME_INCIDENT_S
