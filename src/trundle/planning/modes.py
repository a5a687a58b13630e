"""The behavior state machine: the situation in, the mode out. It picks the cheapest planner that can cope."""

from dataclasses import dataclass
from enum import Enum

_CALM_S = 1.0
_BACK_OUT_S = 1.5
_STALLS_BEFORE_HELP = 6
_RETRY_S = 5.0
_BLOCKED_S = 10.0


class Mode(str, Enum):
    DWA = "dwa"
    ASTAR = "astar"
    BACK_OUT = "back_out"
    STUCK = "stuck"


@dataclass(frozen=True)
class Situation:
    clear: bool
    """The line ahead is free of lasting obstacles."""
    stalled: bool
    """No progress, or back and forth, for a while."""
    no_path_s: float
    """How long the searches have been finding no way through."""


@dataclass(frozen=True)
class Switch:
    t: float
    mode: Mode
    cause: str


class ModeMachine:
    def __init__(self) -> None:
        self.mode, self.cause = Mode.DWA, ""
        self.stalls = 0
        """Since the last real progress."""
        self._since_s = self._needed_s = -float("inf")

    def update(self, t: float, situation: Situation) -> Switch | None:
        self.stalls += situation.stalled
        if not situation.clear or self.stalls:
            self._needed_s = t
        mode, cause = self._next(t, situation)
        if mode is self.mode:
            return None
        self.mode, self.cause, self._since_s = mode, cause, t
        return Switch(t, mode, cause)

    def _next(self, t: float, now: Situation) -> tuple[Mode, str]:
        if self.mode is Mode.STUCK:
            waited = t - self._since_s > _RETRY_S
            return (Mode.ASTAR, "trying again") if waited and not now.no_path_s else (Mode.STUCK, "")
        if now.no_path_s > _BLOCKED_S:
            return Mode.STUCK, "way_blocked"
        if self.mode is Mode.BACK_OUT:
            return (Mode.ASTAR, "backed out") if t - self._since_s > _BACK_OUT_S else (Mode.BACK_OUT, "")
        if now.stalled and self.stalls >= _STALLS_BEFORE_HELP:
            return Mode.STUCK, "no_progress"
        if now.stalled:
            return (
                (Mode.ASTAR, "no progress") if self.mode is Mode.DWA else (Mode.BACK_OUT, "no progress with a search")
            )
        if not now.clear:
            return Mode.ASTAR, "obstacle on the way"
        return (Mode.DWA, "clear ahead") if t - self._needed_s > _CALM_S else (self.mode, "")
