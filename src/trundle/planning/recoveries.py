"""Recoveries: noticing that the robot stands still or goes back and forth, and backing out along its own trail."""

import math
from collections import deque

import numpy as np

from trundle.arrays import Floats
from trundle.geometry.plane import Pose2, to_body, to_world

STALL_MPS = 0.1  # Half of the lowest speed limit.
_STALL_S = 2.5  # Longer than a turn on the spot, or a wait for someone to pass.
_STALL_M = STALL_MPS * _STALL_S
_ESCAPED_M, _WANDER_M = 1.5, 6.0  # So much driving within so little room is no manoeuvre.
_TRAIL_SPACING_M, _TRAIL_POINTS = 0.1, 7  # About a body's length.
_NUDGE_M = 0.2  # With no trail behind, as after a turn on the spot: a hand's width.
_STRAIGHT_BEHIND_RAD = 0.8  # A trail that lies farther to the side would need a turn, where there is no room for one.


class ProgressWatch:
    def __init__(self) -> None:
        self.rest()

    def rest(self) -> None:
        """The robot is meant to be standing."""
        self._anchor: Floats | None = None
        self._since_s, self._driven_m = 0.0, 0.0

    def update(self, t: float, xy: Floats, escaping: bool, backing_out: bool = False) -> tuple[str, bool]:
        """The kind of stall, if one is noticed now, and whether the robot has got well away from where it was.

        The next try is timed from where backing out ends.
        """
        if self._anchor is None:
            self._anchor = self._home = self._last = xy
            self._since_s = t
        self._driven_m += math.dist(xy, self._last)
        self._last = xy
        if away := math.dist(xy, self._home) > _ESCAPED_M:
            self._home, self._driven_m = xy, 0.0
        if backing_out or math.dist(xy, self._anchor) > _STALL_M:
            self._anchor, self._since_s = xy, t
        if t - self._since_s > _STALL_S:
            self._since_s = t
            return "no progress", False
        if self._driven_m > _WANDER_M / (1 + escaping):
            self._driven_m = 0.0
            return "oscillation", False
        return "", away


class Trail:
    """The ground that the robot has just driven over, which is free even where it is not seen."""

    def __init__(self) -> None:
        self._points: deque[Floats] = deque(maxlen=_TRAIL_POINTS)

    def extend(self, xy: Floats) -> None:
        if not self._points or math.dist(self._points[-1], xy) > _TRAIL_SPACING_M:
            self._points.append(xy)

    def way_back(self, pose: Pose2) -> Floats | None:
        """The place to reverse to, if there is one."""
        for point in self._points:
            x, y = to_body(pose, point)
            if math.hypot(x, y) > _TRAIL_SPACING_M and abs(math.atan2(y, -x)) < _STRAIGHT_BEHIND_RAD:
                return point
        at_its_end = self._points and math.dist(self._points[-1], pose[:2]) <= _TRAIL_SPACING_M
        return to_world(pose, np.array([-_NUDGE_M, 0.0])) if at_its_end else None
