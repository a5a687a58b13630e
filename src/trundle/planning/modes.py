"""The behavior state machine: the situation in, the mode out. It picks the cheapest planner that can cope."""

import math
from dataclasses import dataclass
from enum import Enum

from trundle.robot import reasons

_CALM_S = 1.0  # A cause must have been gone for this long, so that modes do not flicker.
_BACK_OUT_S = 1.8  # About a foot, which is enough to try another heading.
_YIELD_S = 12.0  # Whoever has not come through by then is not coming.
_STALLS_BEFORE_HELP = 5  # Three rounds of searching and backing out.
_RETRY_S = 5.0  # Time for the mission to reroute, or for someone to move off.
_BLOCKED_S, _AMONG_PEOPLE_S = 8.0, 30.0  # Where nothing is alive; and for a queue to notice the robot and make way.
_ASKS_AFTER_S = 2.0


class Mode(str, Enum):
    DWA = "dwa"
    ASTAR = "astar"
    INFORMED = "informed"
    YIELD = "yield"
    BACK_OUT = "back_out"
    STUCK = "stuck"


@dataclass(frozen=True)
class Situation:
    clear: bool = True
    """The line ahead is free of lasting obstacles."""
    crowded: bool = False
    """People are expected on it, farther ahead than DWA looks."""
    oncoming: bool = False
    """Someone is coming through a narrow place ahead."""
    stall: str = ""
    """`no progress` or `oscillation`, at the moment that either is noticed."""
    escaped: bool = False
    """The robot has got well away from where it stalled."""
    dead_end: bool = False
    """It stands before something that the searches find no way round."""
    among_people: bool = False
    """What is in its way may be alive."""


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
        self._since_s = self._cluttered_s = self._crowded_s = self._oncoming_s = self._yielded_s = -math.inf
        self._open_s = math.inf

    def update(self, t: float, now: Situation) -> Switch | None:
        self.stalls = self.stalls * (not now.escaped) + bool(now.stall)
        self._open_s = min(self._open_s, t) if now.dead_end else t
        self._cluttered_s = t if not now.clear or self.stalls else self._cluttered_s
        self._crowded_s = t if now.crowded else self._crowded_s
        self._oncoming_s = t if now.oncoming else self._oncoming_s
        mode, cause = self._next(t, now)
        if mode is self.mode:
            return None
        self._yielded_s = t if self.mode is Mode.YIELD else self._yielded_s
        self.mode, self.cause, self._since_s = mode, cause, t
        return Switch(t, mode, cause)

    def asks_to_pass(self, t: float, now: Situation) -> bool:
        return now.among_people and t - self._open_s > _ASKS_AFTER_S

    def _next(self, t: float, now: Situation) -> tuple[Mode, str]:
        stay, elapsed_s = (self.mode, ""), t - self._since_s
        if self.mode is Mode.STUCK:
            return (Mode.ASTAR, "trying again") if elapsed_s > _RETRY_S and not now.dead_end else stay
        if t - self._open_s > (_AMONG_PEOPLE_S if now.among_people else _BLOCKED_S):
            return Mode.STUCK, reasons.WAY_BLOCKED
        if self.mode is Mode.BACK_OUT:
            return (Mode.ASTAR, "backed out") if elapsed_s > _BACK_OUT_S else stay
        if self.mode is Mode.YIELD:
            return (Mode.ASTAR, "gave way") if t - self._oncoming_s > _CALM_S or elapsed_s > _YIELD_S else stay
        if now.stall and self.stalls >= _STALLS_BEFORE_HELP:
            return Mode.STUCK, reasons.NO_PROGRESS
        if now.stall:
            return Mode.BACK_OUT if self.mode is Mode.ASTAR else Mode.ASTAR, now.stall
        if now.oncoming and t - self._yielded_s > 2 * _CALM_S:
            return Mode.YIELD, "someone in a narrow place"
        if t - self._crowded_s < _CALM_S and not (self.stalls or now.dead_end):
            return Mode.INFORMED, "people ahead"
        if t - self._cluttered_s < _CALM_S:
            return Mode.ASTAR, "obstacle on the way"
        return Mode.DWA, "clear ahead"
