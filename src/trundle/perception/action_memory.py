"""What people were last seen doing, for as long as it matters."""

import math
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from trundle.geometry.plane import Pose2, to_world
from trundle.perception.acting import Acting

_LASTS_S = {"running": 2.0, "waving": 2.0, "fallen": 30.0}
"""After it was last seen. Someone on the ground passes out of the camera's view before the robot is past them."""
_SAME_PERSON_M = 1.5  # About the error of a place that comes from a picture alone.


class ActionMemory:
    def __init__(self) -> None:
        self._known: list[tuple[int, Acting]] = []

    def see(self, stamp_ns: int, people: Iterable[Acting]) -> None:
        for person in people:
            if person.action in _LASTS_S and (person.action != "waving" or person.faces_robot):
                others = [(then_ns, each) for then_ns, each in self._known if not _are_one(each, person)]
                self._known = [*others, (stamp_ns, person)]

    def at(self, now_ns: int) -> tuple[Acting, ...]:
        self._known = [(t, each) for t, each in self._known if abs(now_ns - t) * 1e-9 < _LASTS_S[each.action]]
        return tuple(each for _, each in self._known)

    def move(self, old_frame: Pose2) -> None:
        """Odometry was reset."""
        places = [to_world(old_frame, np.array([each.x, each.y])).tolist() for _, each in self._known]
        self._known = [(t, replace(each, x=x, y=y)) for (t, each), (x, y) in zip(self._known, places, strict=True)]


def _are_one(first: Acting, second: Acting) -> bool:
    same_track = first.track is not None and first.track == second.track
    return first.action == second.action and (
        same_track or math.dist((first.x, first.y), (second.x, second.y)) < _SAME_PERSON_M
    )
