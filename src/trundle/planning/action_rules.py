"""What people's actions mean for a course. Each only lowers the speed or adds something to keep away from."""

import math
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from trundle.arrays import Floats
from trundle.geometry.plane import Pose2, to_body
from trundle.perception.acting import Acting
from trundle.perception.surroundings import Surroundings
from trundle.planning.course import Course
from trundle.planning.robot import Robot

_LASTS_S = {"running": 2.0, "waving": 2.0, "fallen": 30.0}
"""After it was last seen. Someone on the ground passes out of the camera's view before the robot is past them."""
_SAME_PERSON_M = 1.5
_RUNNER_ROOM_M, _RUNNER_REACH_M, _RUNNER_MPS = 0.55, 12.0, 0.8
_WAVE_REACH_M = 10.0
_FALLEN_ROOM_M, _FALLEN_REACH_M, _FALLEN_MPS = 1.5, 5.0, 0.5
_CIRCLE = np.array([(math.cos(k * math.tau / 90), math.sin(k * math.tau / 90)) for k in range(90)])


class ActionRules:
    def __init__(self, robot: Robot) -> None:
        self._robot = robot
        self._known: list[tuple[int, Acting]] = []
        self.caution = ""
        """Why the robot is holding back, if it is."""

    @property
    def fallen_odom(self) -> list[tuple[float, float]]:
        return [(each.x, each.y) for _, each in self._known if each.action == "fallen"]

    def see(self, stamp_ns: int, people: Iterable[Acting]) -> None:
        for person in people:
            if person.action in _LASTS_S and (person.action != "waving" or person.faces_robot):
                others = [(then_ns, each) for then_ns, each in self._known if not _are_one(each, person)]
                self._known = [*others, (stamp_ns, person)]

    def forget_old(self, now_ns: int) -> None:
        self._known = [(t, each) for t, each in self._known if abs(now_ns - t) * 1e-9 < _LASTS_S[each.action]]
        self.caution = ""

    def people(self, seen: Surroundings) -> Floats:
        """A runner is made three abreast, which widens them for the predictor and all three planners alike."""
        runners, rows = {each.track for _, each in self._known if each.action == "running"}, [seen.people()]
        for mover in seen.movers:
            if mover.id in runners and (speed_mps := math.hypot(mover.vx, mover.vy)) > 0.5:
                dx, dy = -mover.vy * _RUNNER_ROOM_M / speed_mps, mover.vx * _RUNNER_ROOM_M / speed_mps
                rows.append(
                    np.array([(mover.id + side / 4, mover.x + side * dx, mover.y + side * dy) for side in (1, -1)])
                )
        return np.vstack(rows)

    def applied(self, course: Course, pose: Pose2) -> Course | None:
        """None to stand still."""
        limit_mps, fences = course.speed_limit_mps, [course.fence]
        for _, person in self._known:
            place = np.array([person.x, person.y])
            distance_m = math.dist(place, pose[:2])
            if person.action == "waving" and distance_m < _WAVE_REACH_M and to_body(pose, place)[0] > 0:
                self.caution = "someone is waving at the robot"
                return None
            if person.action == "running" and distance_m < _RUNNER_REACH_M:
                limit_mps, self.caution = min(limit_mps, _RUNNER_MPS), self.caution or "someone is running"
            if person.action == "fallen":
                # If they fall beside the robot, the circle must leave it a way out.
                fences.append(place + _CIRCLE * np.clip(distance_m - self._robot.width / 2 - 0.2, 0.0, _FALLEN_ROOM_M))
                limit_mps = min(limit_mps, _FALLEN_MPS) if distance_m < _FALLEN_REACH_M else limit_mps
                self.caution = "someone has fallen"
        return replace(course, speed_limit_mps=limit_mps, fence=np.vstack(fences))


def _are_one(first: Acting, second: Acting) -> bool:
    same_track = first.track is not None and first.track == second.track
    return first.action == second.action and (
        same_track or math.dist((first.x, first.y), (second.x, second.y)) < _SAME_PERSON_M
    )
