"""Routes of a kilometre or more across central Helsinki, and a delivery in a district generated from the same file."""

import math
from time import perf_counter

import numpy as np

from benchmarks.common import SCRATCH, data, table
from trundle.errors import NoRoute
from trundle.geometry.geodesy import GeodeticOrigin
from trundle.maps.footways import Network
from trundle.mission.route import RoutePlanner
from trundle.settings import Settings
from trundle.sim.delivery import simulate
from trundle.sim.district import DistrictSpec
from trundle.sim.scenario import Scenario
from trundle.streets.sources import read_streets
from trundle.streets.ways import footways_of


def helsinki_delivery(file):
    """From a park, along a street and over a crossing."""
    district = DistrictSpec(osm=file, centre=(60.1665, 24.9385), radius_m=70)
    return Scenario(district=district, start=(-4.5, -42, 170), goal=(-49, -3), people=10)


def main():
    began, helsinki = perf_counter(), data("osm/helsinki.osm.pbf")
    ways = footways_of(
        read_streets(helsinki, GeodeticOrigin(latitude_deg=60.171, longitude_deg=24.945)), Settings().robot
    )
    planner, loading_s = RoutePlanner(Network(ways)), perf_counter() - began
    places, rng, times_ms, refused = (
        np.array([way.points[0] for way in ways if way.kind == "sidewalk"]),
        np.random.default_rng(0),
        [],
        0,
    )
    while len(times_ms) < 100:
        start, goal = places[rng.integers(len(places), size=2)]
        if math.dist(start, goal) > 1000:
            began = perf_counter()
            try:
                planner.plan(start, goal, 50.0)
            except NoRoute:
                refused += 1
            times_ms.append((perf_counter() - began) * 1e3)
    table(
        ["Loading (s)", "Queries", "No route", "Median ms", "Slowest"],
        [[f"{loading_s:.1f}", 100, refused, f"{np.median(times_ms):.0f}", f"{max(times_ms):.0f}"]],
    )
    summary = simulate("helsinki", helsinki_delivery(helsinki), Settings(), SCRATCH / "run")
    keys = ("delivered", "distance_m", "duration_s", "collisions", "left_walkable", "localization_rmse_m")
    table(keys, [[summary[key] for key in keys]])
