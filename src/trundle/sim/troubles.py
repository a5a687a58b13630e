"""The places in a rehearsal that need a look: where the robot was too wide, slow, lost or stuck."""

from dataclasses import replace

import numpy as np
import shapely

from trundle.maps.footways import read_network
from trundle.maps.relief import Relief
from trundle.maps.store import MapStore
from trundle.report.log import STATES, RunLog
from trundle.settings import RobotSettings
from trundle.sim.world import World
from trundle.streets.checks import Trouble, WayChecker

_SLOW_MPS, _SLOW_S, _LOST_S = 0.5, 6.0, 1.0
_ON_THE_ROUTE_M = 2.0


def troubles_met(log: RunLog, world: World, failure: str, store: MapStore, robot: RobotSettings) -> list[Trouble]:
    truth, times_s = log.beside(world.truth)[1], log["time_s"]
    spells = log.spells("slow", (np.abs(log["speed_mps"]) < _SLOW_MPS) & (log["planner"] >= 0), _SLOW_S)
    spells += log.spells("lost", log["state"] == STATES.index("lost"), _LOST_S)
    met = [(each.kind, truth[np.searchsorted(times_s, each.time_s)], each.text) for each in spells]
    met += [(each.kind.replace("_", " "), np.array(each.xy), each.what) for each in world.referee.incidents]
    met += [("stuck", np.array(world.base.pose[:2]), failure)] * bool(failure)
    track = shapely.MultiPoint(truth[np.isfinite(truth[:, 0])][::5])
    meant = track.union(shapely.LineString(log.route)) if len(log.route) > 1 else track
    network = read_network(store.folder)
    ways = [way for way in network.ways if shapely.dwithin(meant, shapely.LineString(way.points), _ON_THE_ROUTE_M)]
    drawn = WayChecker(Relief(store), robot).troubles(replace(network, ways=ways))
    found = [each for each in drawn if each.kind != "gap" and shapely.dwithin(meant, shapely.Point(each.xy), 5.0)]
    return found + [Trouble(kind, (round(float(x), 2), round(float(y), 2)), text) for kind, (x, y), text in met]
