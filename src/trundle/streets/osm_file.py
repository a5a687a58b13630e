"""The highways and railways of an OpenStreetMap file, XML or PBF."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import osmium

from trundle.arrays import Floats
from trundle.errors import InputError
from trundle.geometry.geodesy import GeodeticOrigin
from trundle.streets.tags import Tags


@dataclass(frozen=True)
class Way:
    id: int
    nodes: list[int]
    tags: Tags


@dataclass(frozen=True)
class Highways:
    ways: list[Way]
    """A way that lacks nodes, as at an extract's border, is here as the runs that are whole."""
    xy_m: dict[int, Floats]
    node_tags: dict[int, Tags]


def read_highways(path: Path, origin: GeodeticOrigin) -> Highways:
    """Two passes, so that the order in the file does not matter."""
    if not path.is_file():
        raise InputError(f"The street map {path} does not exist. Check the path.")
    try:
        keys = osmium.filter.KeyFilter("highway", "railway")
        highways = osmium.FileProcessor(str(path), osmium.osm.WAY).with_filter(keys)
        ways = [Way(way.id, [node.ref for node in way.nodes], dict(way.tags)) for way in highways if way.visible]
        wanted = {node for way in ways for node in way.nodes}
        nodes = osmium.FileProcessor(str(path), osmium.osm.NODE)
        if min(wanted, default=0) > 0:  # Editors number new nodes below zero, which the fast filter cannot hold.
            nodes = nodes.with_filter(osmium.filter.IdFilter(wanted))
        found = {n.id: (n.lat, n.lon, dict(n.tags)) for n in nodes if n.id in wanted and n.location.valid()}
    except (RuntimeError, ValueError, osmium.InvalidLocationError) as error:
        raise InputError(
            f"Cannot read {path} as OpenStreetMap data: {error}. Give an .osm, .osm.pbf or .geojson file."
        ) from None
    xy_m = origin.to_map(np.array([values[:2] for values in found.values()]).reshape(-1, 2))
    runs = []
    for way in ways:
        run: list[int] = []
        for node in [*way.nodes, None]:
            if node is None or node not in found:
                runs += [Way(way.id, run, way.tags)] if len(run) > 1 else []
                run = []
            elif node not in run[-1:]:
                run.append(node)
    return Highways(
        runs, dict(zip(found, xy_m, strict=True)), {node: values[2] for node, values in found.items() if values[2]}
    )
