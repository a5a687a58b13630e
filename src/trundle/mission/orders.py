"""What the operator has asked for."""

from trundle.arrays import Floats
from trundle.mission.status import Phase


class Orders:
    def __init__(self) -> None:
        self.stops: list[Floats] = []
        """In the map, the next one first."""
        self.waiting: list[Floats] | None = None
        """New ones, while the robot is on a road."""
        self.paused, self.ended, self.failure = False, Phase.IDLE, ""

    def take(self) -> bool:
        """Whether there were new ones."""
        if self.waiting is None:
            return False
        self.stops, self.waiting, self.ended, self.failure = self.waiting, None, Phase.IDLE, ""
        return True

    def reach_stop(self) -> None:
        self.stops, self.ended = self.stops[1:], Phase.DELIVERED
        self.paused = bool(self.stops)

    def fail(self, failure: str) -> None:
        self.stops, self.ended, self.failure = [], Phase.FAILED, failure
