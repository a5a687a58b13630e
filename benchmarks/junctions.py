"""Crossings at real junctions of Helsinki, in SUMO's traffic and with no operator.

python -m benchmarks.junctions --out runs.jsonl
"""

import math
from collections import defaultdict
from functools import cache
from itertools import cycle, islice, pairwise

import numpy as np
import shapely

from benchmarks.common import data, table
from benchmarks.resumable import as_a_command, parser, run_all, spans
from trundle.errors import InputError
from trundle.geometry.geodesy import GeodeticOrigin
from trundle.geometry.plane import Polyline
from trundle.maps.footways import CROSSING
from trundle.settings import RobotSettings
from trundle.sim.district import DistrictSpec
from trundle.sim.generate import generate_district
from trundle.sim.road_trials import cross
from trundle.sim.scenario import Scenario
from trundle.sim.scene import Scene
from trundle.sim.sumo import SumoTraffic
from trundle.streets.crossings import crossing_lines
from trundle.streets.sources import read_streets
from trundle.streets.ways import footways_of, roads_of

CASE = ("junction", "turn")
ORIGIN = GeodeticOrigin(latitude_deg=60.17, longitude_deg=24.945)
EACH, RADIUS_M, APART_M, BEYOND_M = 10, 30.0, 40.0, 2.5
TWO_CYCLES_S, WITH_NO_SIGNAL_S = 180.0, 120.0


@cache
def junctions():
    """Where roads meet with crossings round them, in a fixed random order."""
    streets = read_streets(data("osm/helsinki.osm.pbf"), ORIGIN)
    crossings, arms = shapely.STRtree(crossing_lines(footways_of(streets, RobotSettings()))), defaultdict(int)
    for road in (road for road in roads_of(streets) if not road.rails):
        for index, xy in enumerate(road.points.round(2).tolist()):
            arms[tuple(xy)] += 1 if index in (0, len(road.points) - 1) else 2
    found = []
    for xy in np.random.default_rng(0).permutation(sorted(xy for xy, count in arms.items() if count >= 3)):
        is_new = all(math.dist(xy, other) > APART_M for other in found)
        if is_new and len(crossings.query(shapely.Point(xy), "dwithin", 15.0)) >= 2:
            found.append(xy)
    return [tuple(ORIGIN.to_geodetic(xy).round(7).tolist()) for xy in found]


def beyond(end, sidewalks):
    """A way on from the end of a crossing."""
    paths = [end[None]]
    for path in paths:
        for start, onward in (*sidewalks, *map(reversed, sidewalks)):
            if math.dist(start, path[-1]) < 0.01 and np.hypot(*(path - onward).T).min() > 0.01:
                paths.append(np.vstack([path, onward]))
                if (line := Polyline(paths[-1])).length_m > BEYOND_M:
                    return line
    return None


@cache
def errands(junction):
    """Each way over each crossing, but for those over rails, and those whose ends SUMO has put in its lanes."""
    spec = DistrictSpec(osm=data("osm/helsinki.osm.pbf"), centre=junctions()[junction], radius_m=RADIUS_M)
    try:
        district = generate_district(spec)
    except InputError:
        return []
    sumo, found = SumoTraffic(spec, 0, 0, Scene(district.surfaces), np.random.default_rng(0)), []
    lanes = shapely.union_all(sumo.lanes())
    taken = shapely.union_all([lanes, *(solid.outline for solid in district.solids)])
    sidewalks = [pair for way in district.footways if way.kind != CROSSING for pair in pairwise(way.points)]
    rails = shapely.MultiLineString([road.points for road in district.roads if road.rails])
    for shape in crossing_lines(district.footways):
        line = Polyline(shapely.get_coordinates(shape))
        onward = [beyond(end, sidewalks) for end in line.points[[0, -1]]]
        if None in onward or not shape.intersects(lanes) or shape.intersects(rails):
            continue
        if any(taken.distance(shapely.LineString(way.cut(0.0, BEYOND_M))) < 0.6 for way in onward):
            continue
        for before, after in (onward, onward[::-1]):
            x, y = -before.direction_at(BEYOND_M)
            start = (*before.at(BEYOND_M).tolist(), math.degrees(math.atan2(y, x)))
            found.append((spec, start, tuple(after.at(BEYOND_M).tolist()), sumo.signal(0.0, line) is not None))
    return found


def scenario_of(junction, turn):
    spec, start, goal, has_signal = next(islice(cycle(errands(junction)), turn, None))
    seed = EACH * junction + turn
    return Scenario(
        district=spec,
        sumo=True,
        start=start,
        hint=start,
        goal=goal,
        operator=False,
        crossings={"needs": "signal" if has_signal else "gap"},
        traffic=round(np.random.default_rng(seed).uniform(100, 300)),
        people=8,
        time_limit_s=TWO_CYCLES_S if has_signal else WITH_NO_SIGNAL_S,
        seed=seed,
    )


def trial(junction, turn):
    if not errands(junction):
        return {"wrong": [], "needs": None}
    run = cross(scenario := scenario_of(junction, turn))
    return run | {
        "needs": scenario.crossings.needs,
        "wrong": run["incidents"] + ["not across"] * (not run["delivered"]),
    }


def row(name, runs):
    sums = ("delivered", "collisions", "at_fault_collisions", "hard_brakings", "against_signal")
    return [
        name,
        len({run["junction"] for run in runs}),
        len(runs),
        *(sum(run[key] for run in runs) for key in sums),
        f"{np.median([run['waited_s'] for run in runs]):.0f}",
        max(run["longest_road_s"] for run in runs),
    ]


def main(arguments=()):
    asking = parser(__doc__, "junctions")
    asking.add_argument("--junctions", type=spans, default="13-66")
    asking.add_argument("--turns", type=spans, default="10-16", help="those below 10 are for development")
    asked = asking.parse_args(arguments)
    runs = run_all(trial, CASE, [(junction, turn) for turn in asked.turns for junction in asked.junctions], asked)
    groups = {needs: [run for run in runs if run["needs"] == needs] for needs in ("signal", "gap")}
    header = ["Needs", "Junctions", "Crossings", "Across in time", "Contacts", "At fault", "Hard brakings", "On red"]
    table([*header, "Median wait (s)", "Longest on the road (s)"], [row(*each) for each in groups.items() if each[1]])
    return int(any(run["wrong"] for run in runs))


if __name__ == "__main__":
    as_a_command(main)
