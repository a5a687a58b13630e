"""What the operator has asked for."""

from pydantic import Field

from trundle.errors import InputError
from trundle.files.documents import Document
from trundle.mission.status import Phase

MOST_STOPS = MOST_CLOSURES = 100  # More is a mistake, not a round.


class Goal(Document):
    """In the map."""

    x: float
    y: float
    yaw_deg: float | None = None
    name: str = ""
    pauses: bool = True
    """False for a point on the way."""

    @classmethod
    def at(cls, x: float, y: float, yaw_deg: float | None = None, pauses: bool = True) -> "Goal":
        if not abs(x) + abs(y) + abs(yaw_deg or 0.0) < 1e8:
            raise InputError("A stop should be of finite numbers.")
        return cls(x=x, y=y, yaw_deg=yaw_deg, pauses=pauses)

    @property
    def xy(self) -> tuple[float, float]:
        return self.x, self.y


class Standing(Document):
    """The orders that outlast a restart."""

    stops: tuple[Goal, ...] = Field((), max_length=MOST_STOPS)
    closed: tuple[tuple[float, float], ...] = Field((), max_length=MOST_CLOSURES)
    limit_mps: float | None = Field(None, ge=0)


class Orders:
    def __init__(self) -> None:
        self.stops: list[Goal] = []
        """The next one first."""
        self.waiting: list[Goal] | None = None
        """New ones, while the robot is on a road."""
        self.paused, self.ended, self.failure = False, Phase.IDLE, ""
        self.restored = False
        """They are from before a restart. The robot stands until it is resumed, or is given others."""
        self.are_new = False
        """The battery has not been asked about them yet."""
        self.limit_mps: float | None = None

    def give(self, stops: list[Goal]) -> None:
        self.waiting, self.restored, self.are_new = stops, False, True

    def plan_afresh(self) -> None:
        if self.waiting is None and self.stops:
            self.waiting = self.stops

    def take(self) -> bool:
        """Whether there were new ones."""
        if self.waiting is None:
            return False
        self.stops, self.waiting, self.ended, self.failure = self.waiting, None, Phase.IDLE, ""
        return True

    def reach_stop(self) -> None:
        reached, *self.stops = self.stops
        self.ended, self.paused = Phase.DELIVERED, bool(self.stops) and (reached.pauses or self.paused)

    def fail(self, failure: str) -> None:
        self.stops, self.ended, self.failure = [], Phase.FAILED, failure
