"""Takes a route's missions in turn, stopping at each kerb and never on the road."""

import numpy as np

from trundle.arrays import Floats
from trundle.geometry.plane import Polyline
from trundle.maps.footways import CROSSING
from trundle.mission.crossing import KERB_M
from trundle.mission.route import Mission
from trundle.mission.status import Phase
from trundle.robot.footprint import Footprint

_STATION_WINDOW_M = 3.0  # More than a cycle's travel, and less than the way round any hairpin.
OFF_THE_ROAD_M = 0.45  # Between the kerb and a robot that stands by it: the goal's tolerance and a mirror's overhang.


class MissionPlanner:
    """Stations are metres along the whole route."""

    def __init__(self, missions: list[Mission], footprint: Footprint) -> None:
        self.missions = missions
        self.line = Polyline(np.vstack([mission.points for mission in missions]))
        self.ends_m = np.cumsum([Polyline(mission.points).length_m for mission in missions])
        self.index = 0
        self.station_m = 0.0
        self.phase = Phase.WAITING if missions[0].kind == CROSSING else Phase.DRIVING
        # A long body waits before the crossing's start, and is on the road until after its end.
        self._before_m, self._after_m = (
            max(body_m + OFF_THE_ROAD_M - KERB_M, 0.0) for body_m in (footprint.front_m, footprint.rear_m)
        )

    @property
    def start_m(self) -> float:
        return float(self.ends_m[self.index - 1]) if self.index else 0.0

    @property
    def next_kerb_m(self) -> float | None:
        """The start of the crossing that the robot must next stand before, if that is no door."""
        if self.phase is Phase.WAITING:
            return self.start_m
        last = self._last_before_a_stop
        return float(self.ends_m[last]) if last + 1 < len(self.missions) else None

    @property
    def stop_m(self) -> float:
        """Where the robot must next stand still."""
        return float(self.ends_m[-1]) if (kerb_m := self.next_kerb_m) is None else max(kerb_m - self._before_m, 0.0)

    @property
    def _last_before_a_stop(self) -> int:
        return self.index + (self.phase is Phase.CROSSING and self.index + 1 < len(self.missions))

    def follow(self, xy_map: Floats) -> None:
        self.station_m = self.line.station_of(
            xy_map, self.station_m - _STATION_WINDOW_M, self.station_m + _STATION_WINDOW_M
        )
        over = self.phase is Phase.CROSSING and self.station_m >= self.ends_m[self.index] + self._after_m
        if over and self.index + 1 < len(self.missions):
            self._next()

    def stopped(self) -> None:
        """The robot stands at `stop_m`."""
        if self.next_kerb_m is None:
            self.phase = Phase.DELIVERED
        elif self.phase is not Phase.WAITING:
            self.index = self._last_before_a_stop
            self._next()

    def cross(self, go: bool) -> None:
        """At a crossing: set off, or think better of it."""
        self.phase = Phase.CROSSING if go else Phase.WAITING

    def _next(self) -> None:
        self.index += 1
        self.phase = Phase.WAITING if self.missions[self.index].kind == CROSSING else Phase.DRIVING
