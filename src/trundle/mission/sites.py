"""Cuts and joins a route's crossings so that each is one road, with room for the robot before and after it."""

import math
from dataclasses import replace

import numpy as np
import shapely

from trundle.arrays import Floats
from trundle.geometry.plane import Polyline
from trundle.maps.footways import CROSSING, Network
from trundle.maps.kerbs import kerbs_met, surveyed_kerbs
from trundle.maps.store import MapStore
from trundle.mission.route import Mission, strictest
from trundle.mission.site import Site, site_of
from trundle.robot.footprint import Footprint

_CORNER_RAD = math.radians(50)
_ISLAND_SPARE_M = 0.5  # For both ends together.
_LEAST_M = 0.01


class Sites:
    def __init__(self, network: Network, body: Footprint, store: MapStore | None = None) -> None:
        """With a `store`, kerbs that the network lacks are looked for in the LiDAR map."""
        self._roads, self._kerbs, self._store = network.roads, list(network.kerbs), store
        self._body_m, self._searched = body.front_m + body.rear_m, set[tuple[float, ...]]()
        self._road_lines = shapely.STRtree([shapely.LineString(road.points) for road in network.roads])

    def along(self, route: list[Mission]) -> tuple[list[Mission], dict[int, Site]]:
        """The route, and the site of each crossing by its place in it."""
        missions, sites = list[Mission](), dict[int, Site]()
        for mission in (part for each in route for part in self._cut_at_corners(each)):
            missions.append(mission)
            if mission.kind != CROSSING:
                continue
            site, before = self.site(mission), sites.get(len(missions) - 3)
            if before and (joined := self._over_an_island(missions[-3], missions[-2], mission, before, site)):
                missions[-3:], site = [joined], self.site(joined)
            sites[len(missions) - 1] = site
        return missions, sites

    def site(self, crossing: Mission) -> Site:
        line, key = Polyline(crossing.points), tuple(crossing.points.mean(axis=0).round())
        if self._store and key not in self._searched and kerbs_met(line, self._kerbs) == (None, None):
            self._searched.add(key)
            self._kerbs += surveyed_kerbs(self._store, line)
        return site_of(crossing, self._roads, self._kerbs)

    def _cut_at_corners(self, mission: Mission) -> list[Mission]:
        """Two crossings that meet at a street corner are over different roads, and the robot waits between them."""
        points, steps = mission.points, np.diff(mission.points, axis=0) @ (1.0, 1j)
        for k in np.flatnonzero(np.abs(np.angle(steps[1:] * steps[:-1].conj())) > _CORNER_RAD) + 1:
            if mission.kind == CROSSING and self._crosses_a_road(points[: k + 1]) and self._crosses_a_road(points[k:]):
                corner = points[k] + _LEAST_M * (points[k + 1] - points[k]) / abs(steps[k])
                rest = replace(mission, points=np.vstack([corner, points[k + 1 :]]), widths_m=mission.widths_m[k:])
                return [
                    replace(mission, points=points[: k + 1], widths_m=mission.widths_m[:k]),
                    Mission("sidewalk", np.array([points[k], corner]), mission.widths_m[k : k + 1]),
                    *self._cut_at_corners(rest),
                ]
        return [mission]

    def _crosses_a_road(self, points: Floats) -> bool:
        return bool(len(self._road_lines.query(shapely.LineString(points), "crosses")))

    def _over_an_island(
        self, first: Mission, island: Mission, second: Mission, one: Site, other: Site
    ) -> Mission | None:
        """Both crossings as one, if the robot would stand out over a road between them."""
        from_m, to_m = one.kerbs_m[1], one.line.length_m + Polyline(island.points).length_m + other.kerbs_m[0]
        goes_straight_on = one.line.direction_at(0.0) @ other.line.direction_at(math.inf) > math.cos(_CORNER_RAD)
        if to_m - from_m > self._body_m + _ISLAND_SPARE_M or not goes_straight_on:
            return None
        parts = first, island, second
        return Mission(
            CROSSING,
            np.vstack([first.points[:1], *(each.points[1:] for each in parts)]),
            np.concatenate([each.widths_m for each in parts]),
            tuple(way for each in parts for way in each.osm_ways),
            first.signal or second.signal,
            strictest([first.needs, second.needs]),
            (*first.islands_m, (from_m, to_m)),
        )
