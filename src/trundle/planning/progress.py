"""Notices a local optimum: standing still, or going back and forth."""

import math

from trundle.arrays import Floats

_STALL_S, _STALL_M = 2.5, 0.25
_ESCAPED_M = 1.5
_WANDER_M = 6.0


class ProgressWatch:
    def __init__(self) -> None:
        self.rest()

    def rest(self) -> None:
        """The robot is meant to be standing."""
        self._anchor: Floats | None = None
        self._since_s, self._driven_m = 0.0, 0.0

    def update(self, t: float, xy: Floats, escaping: bool) -> tuple[str, bool]:
        """The kind of stall, if one is noticed now, and whether the robot has got well away from where it was."""
        if self._anchor is None:
            self._anchor = self._home = self._last = xy
            self._since_s = t
        self._driven_m += math.dist(xy, self._last)
        self._last = xy
        if away := math.dist(xy, self._home) > _ESCAPED_M:
            self._home, self._driven_m = xy, 0.0
        if math.dist(xy, self._anchor) > _STALL_M:
            self._anchor, self._since_s = xy, t
        if t - self._since_s > _STALL_S:
            self._since_s = t
            return "no progress", False
        if self._driven_m > _WANDER_M / (1 + escaping):
            self._driven_m = 0.0
            return "oscillation", False
        return "", away
