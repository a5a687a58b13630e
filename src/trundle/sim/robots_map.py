"""The map that a scenario's robot is given: the district's, with its street map as the scenario wants it."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np

from trundle.files.progress import Progress, quiet
from trundle.maps.footways import CROSSING, read_network, write_network
from trundle.maps.store import MapStore
from trundle.sim.district import District
from trundle.sim.scenario import Scenario
from trundle.sim.survey import district_map
from trundle.streets.survey_ways import alignment


def robots_map(scenario: Scenario, district: District, scratch: Path, progress: Progress = quiet) -> MapStore:
    """If it differs from the district's, it is a copy in `scratch`."""
    store, rules = MapStore(scenario.map or district_map(scenario.district, district, progress)), scenario.crossings
    if rules.roads_known and not (any(scenario.footway_offset_m) or rules.needs or rules.rails or rules.signal):
        return store
    network = read_network(store.folder)
    ways = [replace(way, points=way.points + np.array(scenario.footway_offset_m)) for way in network.ways]
    if any(scenario.footway_offset_m):
        move = alignment(ways, store.trajectory().positions())[0]
        ways = [replace(way, points=move(way.points)) for way in ways]
    ways = [
        replace(way, needs=rules.needs, signal=way.signal or bool(rules.signal)) if way.kind == CROSSING else way
        for way in ways
    ]
    roads = [replace(road, rails=road.rails or rules.rails) for road in network.roads] * rules.roads_known
    folder = shutil.copytree(store.folder, scratch / "map")
    write_network(folder, replace(network, ways=ways, roads=roads, kerbs=network.kerbs * rules.roads_known))
    return MapStore(folder)
