"""Takes a route's missions in turn, stopping before each crossing and never on the road."""

import numpy as np

from trundle.arrays import Floats
from trundle.geometry.plane import Polyline
from trundle.mission.crossing import OFF_THE_ROAD_M
from trundle.mission.ramps import RAMP_M
from trundle.mission.route import Mission
from trundle.mission.site import Site
from trundle.mission.status import Phase
from trundle.robot.footprint import Footprint

_STATION_WINDOW_M = 3.0  # More than a cycle's travel, and less than the way round any hairpin.
_WAITS_WITHIN_M = 6.0  # Before the kerb.


class MissionPlanner:
    """Stations are metres along the whole route. `sites` has each crossing's, by its place among the missions."""

    def __init__(self, missions: list[Mission], sites: dict[int, Site], footprint: Footprint) -> None:
        self.missions, self.sites, self._body = missions, sites, footprint
        self.line = Polyline(np.vstack([mission.points for mission in missions]))
        self.ends_m = np.cumsum([Polyline(mission.points).length_m for mission in missions])
        self.index = 0
        self.station_m = 0.0
        self.phase = Phase.WAITING if 0 in sites else Phase.DRIVING
        self.waits_m = {index: self._wait_m(index) for index in sites}
        """Before each crossing, clear of its ramp."""

    def start_m(self, index: int) -> float:
        return float(self.ends_m[index - 1]) if index else 0.0

    @property
    def next_crossing(self) -> int | None:
        """The one that the robot is at, or else comes to next."""
        return min((index for index in self.sites if index >= self.index), default=None)

    @property
    def stop_m(self) -> float:
        """Where the robot must next stand still, once it is over any crossing that it is at."""
        return min(
            (wait_m for index, wait_m in self.waits_m.items() if index > self.index), default=float(self.ends_m[-1])
        )

    def follow(self, xy_map: Floats) -> None:
        self.station_m = self.line.station_of(
            xy_map, self.station_m - _STATION_WINDOW_M, self.station_m + _STATION_WINDOW_M
        )
        if self.phase is Phase.CROSSING and self.station_m >= min(self._clear_m(self.index), self.stop_m - 0.3):
            self.index, self.phase = self.index + 1, Phase.DRIVING

    def stopped(self) -> None:
        """The robot stands at `stop_m`."""
        if (index := self.next_crossing) is None:
            self.phase = Phase.DELIVERED
        else:
            self.index, self.phase = index, Phase.WAITING

    def _clear_m(self, index: int) -> float:
        return self.start_m(index) + self.sites[index].kerbs_m[1] + self._body.rear_m + OFF_THE_ROAD_M

    def _wait_m(self, index: int) -> float:
        """On an island or a corner there may be no such place, and then it is midway between the two roads."""
        site, body = self.sites[index], self._body
        kerb_m = self.start_m(index) + site.kerbs_m[0]
        stations_m = np.maximum(kerb_m - np.arange(body.front_m + OFF_THE_ROAD_M, _WAITS_WITHIN_M, 0.05), 0.0)
        across_m, along_m = (site.to_road(self.line.at(stations_m)) - site.at(np.array(site.kerbs_m[:1]))).T
        clear = (across_m < -RAMP_M - body.radius_m) | (np.abs(along_m) > site.breadth_m / 2 + body.radius_m)
        wait_m = float(stations_m[np.argmax(clear) if clear.any() else -1])
        if index - 2 in self.sites and wait_m < (clear_m := self._clear_m(index - 2)):
            return min(clear_m, (clear_m + float(stations_m[0])) / 2)
        return wait_m
