"""What the pipeline asks of a mission."""

from typing import Protocol

from trundle.localization.estimate import Estimate
from trundle.mission.corridor import Corridor, Hold, Progress
from trundle.mission.status import Status
from trundle.perception.world import World
from trundle.safety.state import SafetyState


class MissionStage(Protocol):
    def step(self, world: World, estimate: Estimate | None, safety: SafetyState, progress: Progress) -> Corridor | Hold:
        """`safety` and `progress` are the answers to the last cycle."""

    def status(self) -> Status:
        """Its own part of it."""
