"""Who lets the robot cross: an operator, a signal, or nobody but the traffic."""

import math
from dataclasses import dataclass

import numpy as np

from trundle.maps.footways import Needs
from trundle.mission.site import Site
from trundle.robot import reasons

_STALE_S = 1.5  # A roadside unit sends ten times a second, and a detector at least once.
_FRESH_S = 5.0  # A walk phase lasts about this long at the least, and is followed by time to finish.
_TO_THE_KERB_S = 2.0  # From standing.
_FOR_THIS_ONE_M = 3.0  # From the crossing's line.
_SAME_PLACE_M = 0.5


@dataclass(frozen=True)
class Signal:
    """What a pedestrian signal shows."""

    stamp_ns: int
    walk: bool
    """False from when it no longer lets anyone start, as when it flashes."""
    time_left_s: float = math.nan
    """While it shows walk: until the road must be clear. NaN if that is not known."""
    place_map: tuple[float, float] | None = None
    """On the crossing that it governs. None for the one that the robot is at."""


def what_it_needs(site: Site, waits_by_default: bool) -> Needs:
    usual: Needs = "operator" if waits_by_default else "signal" if site.signal else "gap"
    return "operator" if site.rails else site.needs or usual


class Permission:
    """Times are in seconds."""

    def __init__(self, site: Site, waits_by_default: bool) -> None:
        self._site, self._needs = site, what_it_needs(site, waits_by_default)
        self.operator_until_s = self.bool_until_s = -math.inf
        self._signal: Signal | None = None
        self._green_since_s = math.nan
        """NaN unless it was seen to turn green."""
        self.clear_by_s = math.inf
        """When the road must be clear, by the last green that told."""
        self._clearance_s = 0.0
        """How long before that a green has been seen to end."""

    def hear(self, signal: Signal) -> None:
        """At a corner, two may be near enough. The nearer one is this crossing's."""
        t, off_m = signal.stamp_ns * 1e-9, self._off_m(signal)
        before_m = self._off_m(self._signal) if self._signal else _FOR_THIS_ONE_M
        if not off_m <= min(before_m + _SAME_PLACE_M, _FOR_THIS_ONE_M):
            return
        before = self._live(t) if off_m >= before_m - _SAME_PLACE_M else None
        if before is None or not signal.walk:
            self._green_since_s = math.nan
        elif not before.walk:
            self._green_since_s = t
        if before and before.walk and not signal.walk and math.isfinite(self.clear_by_s):
            self._clearance_s = max(self.clear_by_s - t, 0.0)
        self._signal = signal
        if signal.walk:
            self.clear_by_s = math.inf if math.isnan(signal.time_left_s) else t + signal.time_left_s

    def is_green(self, t: float) -> bool:
        return bool((signal := self._live(t)) and signal.walk)

    def refusal(self, t: float, needed_s: float, has_set_off: bool) -> str:
        """Empty if the robot may start a crossing that takes so long. Nobody overrules a signal that is heard."""
        permitted = t <= self.operator_until_s or (t <= self.bool_until_s and not self._site.rails)
        if self._needs == "operator" and not permitted:
            return reasons.NO_PERMISSION
        if (signal := self._live(t)) is None:
            return "" if permitted or (self._needs == "gap" and self._signal is None) else reasons.NO_SIGNAL
        if math.isnan(signal.time_left_s):
            in_time = has_set_off or t - self._green_since_s < _FRESH_S
        else:
            in_time = t + max(needed_s, (self._clearance_s + _TO_THE_KERB_S) * (not has_set_off)) < self.clear_by_s
        return "" if signal.walk and in_time and not math.isnan(self._green_since_s) else reasons.NOT_GREEN

    def _off_m(self, signal: Signal) -> float:
        line = self._site.line
        place = np.array(signal.place_map or line.points[0])
        return math.dist(line.at(line.station_of(place)), place)

    def _live(self, t: float) -> Signal | None:
        return self._signal if self._signal and abs(t - self._signal.stamp_ns * 1e-9) <= _STALE_S else None
