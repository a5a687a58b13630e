"""A map's crossings by number: what is known of each, and setting what each needs."""

from collections import Counter
from collections.abc import Collection
from dataclasses import replace

import numpy as np
import shapely

from trundle.errors import InputError
from trundle.geometry.plane import Polyline
from trundle.maps.footways import CROSSING, Footway, Needs, Network
from trundle.mission.route import Mission, strictest
from trundle.mission.site import Site, site_of
from trundle.streets.crossings import crossing_lines


def sites_of(network: Network) -> list[Site]:
    sites = []
    for line, ways in _parts(network):
        points, needs = shapely.get_coordinates(line), strictest([way.needs for way in ways])
        widths_m = np.full(len(points) - 1, min(way.width_m for way in ways))
        crossing = Mission(CROSSING, points, widths_m, (), any(way.signal for way in ways), needs)
        sites.append(site_of(crossing, network.roads, network.kerbs))
    return sites


def with_needs(network: Network, numbers: Collection[int], needs: Needs) -> Network:
    """Crossings count from 1."""
    parts = _parts(network)
    if unknown := [number for number in numbers if not 1 <= number <= len(parts)]:
        raise InputError(f"There is no crossing {unknown[0]}. The map has {len(parts)}, numbered from 1.")
    chosen = {way for number in numbers for way in parts[number - 1][1]}
    return replace(network, ways=[replace(way, needs=needs) if way in chosen else way for way in network.ways])


def findings(network: Network, left_out: Counter[str]) -> str:
    """What a network holds, for whoever has just made it."""
    usable, sites = [way for way in network.ways if not way.barred], sites_of(network)
    length_m, rails = sum(Polyline(way.points).length_m for way in usable), sum(site.rails for site in sites)
    lines = [
        f"Found {len(usable)} usable ways ({length_m:.0f} m), {len(sites)} crossings ({rails} over rails) "
        f"and {len(network.zones)} zones."
    ]
    closed = Counter(way.barred for way in network.ways if way.barred)
    for title, counts in (("Closed", Counter({f"by {why}": n for why, n in closed.items()})), ("Left out", left_out)):
        lines += [f"{title}: {', '.join(f'{count} {why}' for why, count in counts.most_common())}."] * bool(counts)
    return "\n".join(lines)


def _parts(network: Network) -> list[tuple[shapely.LineString, list[Footway]]]:
    ways = [way for way in network.ways if way.kind == CROSSING and not way.barred]
    tree = shapely.STRtree([shapely.LineString(way.points.round(3)) for way in ways])
    found = [(line, tree.query(line, "intersects")) for line in crossing_lines(network.ways)]
    return [(line, [ways[k] for k in near if line.intersection(tree.geometries[k]).length]) for line, near in found]
