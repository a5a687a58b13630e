"""Street maps in the forms that tools save them. Places are metres from ORIGIN."""

import json

import numpy as np
import shapely

from trundle.geometry.geodesy import GeodeticOrigin
from trundle.geometry.plane import Polyline
from trundle.mission.route import RoutePlanner
from trundle.settings import RobotSettings
from trundle.streets.sources import read_streets
from trundle.streets.ways import network_of

ORIGIN = GeodeticOrigin(latitude_deg=48.1, longitude_deg=11.5)


def osm_file(folder, ways, node_tags=None, sign=1):
    """`ways` are pairs of (x, y) corners and "key=value ..." tags. Ways are numbered from 1."""
    nodes = {
        xy: sign * number for number, xy in enumerate(dict.fromkeys(xy for corners, _ in ways for xy in corners), 1)
    }

    def tags(text):
        return "".join('<tag k="{}" v="{}"/>'.format(*pair.split("=")) for pair in text.split())

    references = ["".join(f'<nd ref="{nodes[xy]}"/>' for xy in corners) for corners, _ in ways]
    lines = [f'<way id="{k + 1}">{references[k]}{tags(text)}</way>' for k, (_, text) in enumerate(ways)]
    for xy, number in nodes.items():
        latitude, longitude = ORIGIN.to_geodetic(np.array(xy, float))
        own = tags((node_tags or {}).get(xy, ""))
        lines.append(f'<node id="{number}" lat="{latitude:.7f}" lon="{longitude:.7f}">{own}</node>')
    (folder / "streets.osm").write_text('<osm version="0.6">' + "\n".join(lines) + "</osm>")
    return folder / "streets.osm"


def drawn(folder, features, origin=ORIGIN, prefix=""):
    content = [
        {
            "type": "Feature",
            "properties": properties,
            "geometry": shapely.geometry.mapping(
                shapely.transform(shape, lambda xy: origin.to_geodetic(xy)[:, ::-1].round(7))
            ),
        }
        for shape, properties in features
    ]
    (folder / "drawn.geojson").write_text(prefix + json.dumps({"type": "FeatureCollection", "features": content}))
    return folder / "drawn.geojson"


def network(file):
    return network_of(read_streets(file, ORIGIN), RobotSettings())


def route(file, start, goal):
    return RoutePlanner(network(file)).plan(np.array(start, float), np.array(goal, float), 50.0)


def summed(missions):
    """Metres, and crossings."""
    return round(sum(Polyline(each.points).length_m for each in missions)), sum(e.kind == "crossing" for e in missions)
