"""A crossing and its road. In the road's frame, `across` runs from the near kerb and `along` to the left."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import shapely

from trundle.arrays import Floats
from trundle.geometry.plane import Polyline
from trundle.maps.footways import Needs, Road
from trundle.maps.kerbs import kerbs_met
from trundle.mission.route import Mission

KERB_M = 1.0
"""Where no kerb is known, a crossing is taken to begin and end this far onto the sidewalk."""
AXIS_M = 80.0
_KNOT_M, _SPEEDING_KMH, _HALF_LANE_M = 8.0, 10.0, 1.6
_CORNER_RAD = math.radians(60)  # Between two knots.
_JOINS_WITHIN_M, _BEND_RAD = 1.0, math.radians(35)  # Of a road and the one that continues it.


@dataclass(frozen=True, eq=False)
class Site:
    """In the map frame. Stations are along the crossing, from its start."""

    line: Polyline
    breadth_m: float
    """Of the crossing."""
    axis: Floats
    """Knots of the road's line, evenly spaced, with the middle one on the crossing."""
    kerbs_m: tuple[float, float]
    """Their stations."""
    lanes: int = 2
    flow: int = 0
    """On a one-way road, the sign of `along` in which traffic goes."""
    mouths_m: tuple[float, ...] = ()
    """Along the road: where others turn into it."""
    ends_m: tuple[float, float] = (-math.inf, math.inf)
    """Along the road: where it turns a corner or ends on another, so that nothing comes from farther at speed."""
    islands_m: tuple[tuple[float, float], ...] = ()
    """Stations between which no traffic runs. Each is too short for the robot to stay on."""
    signal: bool = False
    rails: bool = False
    needs: Needs | None = None
    is_guessed: bool = False
    """Nothing but the crossing itself tells the road's direction."""
    limit_kmh: float | None = None

    def fastest_mps(self, usual_kmh: float) -> float:
        """What traffic to look for. A lower limit than the usual one is not taken at its word."""
        limit_kmh = self.limit_kmh or usual_kmh
        return max(limit_kmh, min(limit_kmh + _SPEEDING_KMH, usual_kmh)) / 3.6

    @cached_property
    def width_m(self) -> float:
        return float(self.at(np.array([self.kerbs_m[1]]))[0, 0])

    def at(self, stations_m: Floats) -> Floats:
        """The crossing in the road's frame, going straight on beyond its ends."""
        return self.to_road(self.place_map(stations_m))

    def place_map(self, stations_m: Floats) -> Floats:
        line, stations_m = self.line, np.asarray(stations_m)
        before_m, after_m = np.minimum(stations_m, 0.0), np.maximum(stations_m - line.length_m, 0.0)
        beyond = before_m[..., None] * line.direction_at(0.0) + after_m[..., None] * line.direction_at(math.inf)
        return line.at(stations_m) + beyond

    def to_road(self, points_map: Floats) -> Floats:
        """(N, 2): across and along."""
        places = self._from_axis(np.vstack([self.place_map(np.array([self.kerbs_m[0]])), points_map]))
        return places[1:] - (places[0, 0], 0.0)

    def to_map(self, places_road: Floats) -> Floats:
        across_m = places_road[..., 0] - self.to_road(self.axis[len(self.axis) // 2, None])[0, 0]
        knots = np.clip((places_road[..., 1] + AXIS_M) / _KNOT_M, 0, len(self.axis) - 1.001)
        first, steps = knots.astype(int), np.diff(self.axis, axis=0)
        rights = steps[first, ::-1] * (1.0, -1.0) / np.hypot(*steps.T)[first, None]
        return self.axis[first] + (knots - first)[..., None] * steps[first] + across_m[..., None] * rights

    def turned(self, direction: Floats) -> "Site":
        """With a straight road that runs that way."""
        middle = self.axis[len(self.axis) // 2]
        return replace(self, axis=_straight(middle, direction, self.line), is_guessed=False)

    def _from_axis(self, points_map: Floats) -> Floats:
        knots = self.axis @ (1.0, 1j)
        steps, offsets = np.diff(knots), (points_map @ (1.0, 1j))[:, None] - knots[:-1]
        nearest = np.abs(offsets - steps / 2).argmin(axis=1)
        own = offsets[np.arange(len(offsets)), nearest] / steps[nearest]
        return np.column_stack([-own.imag * np.abs(steps[nearest]), (nearest + own.real) * _KNOT_M - AXIS_M])


def site_of(crossing: Mission, roads: list[Road], kerbs: list[Floats]) -> Site:
    line, shape = Polyline(crossing.points), shapely.LineString(crossing.points)
    nearby = [(road, each) for road in roads if shapely.dwithin(each := shapely.LineString(road.points), shape, AXIS_M)]
    crossed = [(road, shapely.get_coordinates(met)[0]) for road, each in nearby if (met := each.intersection(shape))]
    near, far = kerbs_met(line, kerbs)
    # A street map's widths are often guesses, so they only ever make the road wider than the crossing says.
    edges_m = [line.station_of(xy) + side * road.width_m / 2 for road, xy in crossed for side in (-1, 1)]
    inset_m = min(KERB_M, line.length_m / 4)
    # A step that is right beside a road's middle is no kerb of it.
    lanes_m = [line.station_of(xy) + side * _HALF_LANE_M for _, xy in crossed for side in (-1, 1)]
    kerbs_m = (
        min([near.station_m if near else max(min([inset_m, *edges_m]), 0.0), *lanes_m]),
        max([far.station_m if far else min(max([line.length_m - inset_m, *edges_m]), line.length_m), *lanes_m]),
    )
    square = (line.points[-1] - line.points[0])[::-1] * (-1.0, 1.0) + (0.0, 1e-9)
    direction = next((each.direction for each in (near, far) if each), square)
    axis, flow, ends_m = _straight(line.at(line.length_m / 2), direction, line), 0, Site.ends_m
    if crossed:
        main, xy = max(crossed, key=lambda each: each[0].width_m)
        axis, (behind_m, ahead_m) = _followed(main, xy, [road for road, _ in nearby])
        is_leftward = (axis[len(axis) // 2 + 1] - xy) @ square > 0
        axis, ends_m = (axis, (-behind_m, ahead_m)) if is_leftward else (axis[::-1], (-ahead_m, behind_m))
        flow = (1 if is_leftward else -1) * (len(crossed) == 1 and main.oneway)
    limits_kmh = [road.limit_kmh for road, _ in crossed]
    site = Site(
        line,
        float(crossing.widths_m.min()),
        axis,
        kerbs_m,
        sum(road.lanes for road, _ in crossed) or Site.lanes,
        flow,
        ends_m=ends_m,
        islands_m=crossing.islands_m,
        signal=crossing.signal,
        rails=any(road.rails for road, _ in crossed),
        needs=crossing.needs,
        is_guessed=not (crossed or near or far),
        limit_kmh=max(filter(None, limits_kmh)) if limits_kmh and all(limits_kmh) else None,
    )
    return replace(site, mouths_m=_mouths_m(site, [road for road, _ in nearby]))


def _straight(middle: Floats, direction: Floats, line: Polyline) -> Floats:
    (x, y), (dx, dy) = line.points[-1] - line.points[0], direction / math.hypot(*direction)
    leftwards = math.copysign(1.0, x * dy - y * dx) * np.array([dx, dy])
    return middle + np.arange(-AXIS_M, AXIS_M + 1, _KNOT_M)[:, None] * leftwards


def _followed(road: Road, xy: Floats, roads: list[Road]) -> tuple[Floats, list[float]]:
    """Each way from a place on a road, into whichever goes straightest on, and then straight on. And how far each way
    it turns a corner or ends on another road: one that just stops may only have been drawn no farther."""
    line, halves, ends_m = Polyline(road.points), [], []
    station_m = line.station_of(xy)
    for sign, end_m in ((-1, 0.0), (1, line.length_m)):
        points = line.cut(*sorted((station_m, end_m)))[::sign]
        heading, left = sign * line.direction_at(end_m), [each for each in roads if each is not road]
        while Polyline(points).length_m < AXIS_M:
            onward = [
                (float(each.direction_at(0.0) @ heading), each, other)
                for other in left
                for each in (Polyline(other.points), Polyline(other.points[::-1]))
                if math.dist(each.points[0], points[-1]) < _JOINS_WITHIN_M
            ]
            if not onward or (best := max(onward, key=lambda each: each[0]))[0] < math.cos(_BEND_RAD):
                break
            points, heading = np.vstack([points, best[1].points[1:]]), best[1].direction_at(math.inf)
            left.remove(best[2])
        others = shapely.MultiLineString([each.points for each in left if not each.rails])
        is_an_end = shapely.dwithin(shapely.Point(points[-1]), others, _JOINS_WITHIN_M)
        end_m = Polyline(points).length_m if is_an_end else math.inf
        onwards = Polyline(np.vstack([points, points[-1] + AXIS_M * heading]))
        stations_m = np.arange(1.0, min(end_m, AXIS_M))
        before, here, after = (onwards.at(stations_m + each) @ (1.0, 1j) for each in (-_KNOT_M, 0.0, _KNOT_M))
        corners_m = stations_m[np.abs(np.angle((after - here) * (here - before).conj())) > _CORNER_RAD]
        ends_m.append(float(corners_m.min(initial=end_m)))
        halves.append(onwards.at(np.arange(0, AXIS_M + 1, _KNOT_M)))
    return np.vstack([halves[0][:0:-1], halves[1]]), ends_m


def _mouths_m(site: Site, roads: list[Road]) -> tuple[float, ...]:
    """Where a road's line passes over a kerb."""
    found, width_m = [], site.width_m
    for road in roads:
        across_m, along_m = site.to_road(Polyline(road.points).resampled(1.0)).T
        inside = (across_m > 0.0) & (across_m < width_m)
        found += along_m[np.flatnonzero((inside[1:] != inside[:-1]) & (np.abs(np.diff(across_m)) > 0.5))].tolist()
    return tuple(sorted({round(each) for each in found if abs(each) < AXIS_M}))
