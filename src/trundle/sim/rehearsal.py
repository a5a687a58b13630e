"""Deliveries on a user's own map: one, or as many as cover all its ways."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
import shapely

from trundle.arrays import Floats
from trundle.errors import InputError, NoRoute
from trundle.geometry.plane import Polyline
from trundle.maps.footways import CROSSING, Network, Stop, least_width_m, read_network
from trundle.maps.places import read_places
from trundle.maps.store import MapStore
from trundle.mission.route import RoutePlanner
from trundle.settings import RobotSettings
from trundle.sim.district import District
from trundle.sim.generate import generate_district
from trundle.sim.map_district import district_from_map
from trundle.sim.scenario import Scenario
from trundle.streets.crossings import crossing_lines

_REACH_M = 5.0
_PEOPLE_PER_KM, _SLOWEST_MPS, _SPARE_S, _AT_A_CROSSING_S = 30, 0.5, 60.0, 120.0
_LONGEST_LEG_M, _SHORTEST_LEG_M, _BEYOND_M = 150.0, 3.0, 2.5


def district_of(scenario: Scenario, robot: RobotSettings) -> District:
    if scenario.map is None:
        return generate_district(scenario.district)
    store, stops = MapStore(scenario.map), np.array([scenario.start[:2], *scenario.via, scenario.goal])
    try:
        return district_from_map(store, _route(_planner(store, robot), stops)[0])
    except NoRoute:  # The robot will say so itself.
        return district_from_map(store, stops)


def rehearsal(store: MapStore, start: Stop, goal: Stop, robot: RobotSettings, seed: int = 0) -> Scenario:
    """With no yaw at the start, the robot faces along its route."""
    return _scenario(store, _planner(store, robot), start, goal, seed)


def longest_rehearsal(store: MapStore, robot: RobotSettings) -> Scenario:
    return max(covering(store, robot, 1, 0), key=lambda each: each.time_limit_s)


def covering(store: MapStore, robot: RobotSettings, least: int, seed: int) -> list[Scenario]:
    """A delivery along each stretch of footway and over each crossing that the robot may use; `least` if they allow."""
    network, planner, scenarios = read_network(store.folder), _planner(store, robot), list[Scenario]()
    for start, goal in _legs(network, least_width_m(robot), least):
        try:
            scenarios.append(_scenario(store, planner, Stop("", *start), Stop("", *goal), seed + len(scenarios)))
        except NoRoute:  # A keep-out zone closes it.
            continue
    if not scenarios:
        raise InputError(f"The map {store.folder} has no footway that the robot can use. Add some: trundle map edit")
    return scenarios


def _planner(store: MapStore, robot: RobotSettings) -> RoutePlanner:
    return RoutePlanner(read_network(store.folder), read_places(store), least_width_m(robot))


def _route(planner: RoutePlanner, stops: Floats) -> tuple[Floats, int]:
    """And how many roads it crosses."""
    missions = [each for start, goal in pairwise(stops) for each in planner.plan(start, goal, _REACH_M)]
    return np.vstack([each.points for each in missions]), sum(each.kind == CROSSING for each in missions)


def _scenario(store: MapStore, planner: RoutePlanner, start: Stop, goal: Stop, seed: int) -> Scenario:
    points, crossings = _route(planner, np.array([(start.x, start.y), (goal.x, goal.y)]))
    x, y = (route := Polyline(points)).direction_at(min(0.5, route.length_m))
    pose = start.x, start.y, round(math.degrees(math.atan2(y, x))) if start.yaw_deg is None else start.yaw_deg
    return Scenario(
        map=store.folder.resolve(),
        start=pose,
        hint=pose,
        goal=(goal.x, goal.y),
        people=min(round(_PEOPLE_PER_KM * (route.length_m + 120) / 1000), 500),
        time_limit_s=min(round(_SPARE_S + route.length_m / _SLOWEST_MPS + _AT_A_CROSSING_S * crossings), 7200),
        seed=seed,
    )


def _legs(network: Network, least_width_m: float, least: int) -> Iterator[list[list[float]]]:
    usable = [way for way in network.ways if not way.barred and way.width_m >= least_width_m]
    merged = shapely.line_merge(
        shapely.MultiLineString([way.points.round(3) for way in usable if way.kind != CROSSING])
    )
    lines = [Polyline(shapely.get_coordinates(part)) for part in shapely.get_parts(merged)]
    for line in (line for line in lines if line.length_m >= _SHORTEST_LEG_M):
        longest_m = float(np.clip(merged.length / least, 2 * _SHORTEST_LEG_M, _LONGEST_LEG_M))
        # The way between the ends of a loop is not the loop.
        is_bent = math.dist(*line.points[[0, -1]]) < line.length_m / 3
        count = max(math.ceil(line.length_m / longest_m), 3 * is_bent)
        for ends_m in pairwise(np.linspace(1.0, line.length_m - 1.0, count + 1)):
            yield line.at(np.array(ends_m)).round(2).tolist()
    for crossing in crossing_lines(usable) if lines else ():
        yield [_beyond(end, lines) for end in shapely.get_coordinates(crossing)[[0, -1]]]


def _beyond(end: Floats, lines: Sequence[Polyline]) -> list[float]:
    """A place on the sidewalk, a little way from a crossing's end."""
    line = min(lines, key=lambda each: math.dist(each.at(each.station_of(end)), end))
    station_m = line.station_of(end)
    return line.at(station_m + _BEYOND_M * (1 if station_m < line.length_m / 2 else -1)).round(2).tolist()
