"""Takes a route's missions in turn, stopping at each kerb and never on the road."""

from enum import Enum

import numpy as np

from trundle.arrays import Floats
from trundle.geometry.plane import Polyline
from trundle.maps.footways import CROSSING
from trundle.planning.route import Mission

_COMMITTED_M = 0.7
"""How far along a crossing the robot counts as on the road."""
_STATION_WINDOW_M = 3.0


class Phase(str, Enum):
    IDLE = "idle"
    DRIVING = "driving"
    WAITING = "waiting"
    """At the kerb."""
    CROSSING = "crossing"
    PAUSED = "paused"
    DELIVERED = "delivered"
    FAILED = "failed"


class MissionPlanner:
    """Stations are metres along the whole route."""

    def __init__(self, missions: list[Mission]) -> None:
        self.missions = missions
        self.line = Polyline(np.vstack([mission.points for mission in missions]))
        self.ends_m = np.cumsum([Polyline(mission.points).length_m for mission in missions])
        self.index = 0
        self.station_m = 0.0
        self.phase = Phase.WAITING if missions[0].kind == CROSSING else Phase.DRIVING

    @property
    def start_m(self) -> float:
        return float(self.ends_m[self.index - 1]) if self.index else 0.0

    @property
    def on_road(self) -> bool:
        return self.phase is Phase.CROSSING and self.station_m > self.start_m + _COMMITTED_M

    @property
    def stop_m(self) -> float:
        """Where the robot must next stand still: the end of this mission, or of the one after the crossing."""
        if self.phase is Phase.WAITING:
            return self.start_m
        runs_on = self.phase is Phase.CROSSING and self.index + 1 < len(self.missions)
        return float(self.ends_m[self.index + runs_on])

    def follow(self, xy_map: Floats) -> None:
        self.station_m = self.line.station_of(
            xy_map, self.station_m - _STATION_WINDOW_M, self.station_m + _STATION_WINDOW_M
        )
        if (
            self.phase is Phase.CROSSING
            and self.station_m >= self.ends_m[self.index]
            and self.index + 1 < len(self.missions)
        ):
            self._next()

    def stopped(self) -> None:
        """The robot stands at `stop_m`."""
        if self.stop_m >= self.ends_m[-1] and self.missions[-1].kind != CROSSING:
            self.phase = Phase.DELIVERED
        elif self.index + 1 < len(self.missions):
            self._next()

    def cross(self) -> None:
        self.phase = Phase.CROSSING

    def hold(self) -> None:
        """A crossing that is interrupted before the road has to be judged afresh."""
        if self.phase is Phase.CROSSING and not self.on_road:
            self.phase = Phase.WAITING

    def _next(self) -> None:
        self.index += 1
        self.phase = Phase.WAITING if self.missions[self.index].kind == CROSSING else Phase.DRIVING
