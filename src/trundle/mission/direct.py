"""The mission of a robot with no map: straight to a point."""

import math

from trundle.arrays import Floats
from trundle.localization.estimate import Estimate
from trundle.mission.corridor import Corridor, Hold, Progress
from trundle.mission.status import Status
from trundle.perception.world import World
from trundle.robot import reasons
from trundle.safety.state import SafetyState

_SAME_GOAL_M = 0.5  # A goal that is only corrected keeps what the searches have learnt.


class DirectMission:
    def __init__(self, tolerance_m: float = 0.1) -> None:
        self._tolerance_m, self._leg = tolerance_m, 0
        self._goal: Floats | None = None

    def go_to(self, goal: Floats) -> None:
        self._leg += self._goal is None or math.dist(goal, self._goal) > _SAME_GOAL_M
        self._goal = goal

    def is_done(self, progress: Progress) -> bool:
        return progress.arrived and progress.leg == self._leg

    def step(self, world: World, estimate: Estimate | None, safety: SafetyState, progress: Progress) -> Corridor | Hold:
        if self._goal is None:
            return Hold(reasons.NO_GOAL)
        return Corridor(self._goal, tolerance_m=self._tolerance_m, leg=self._leg)

    def status(self) -> Status:
        return Status()
