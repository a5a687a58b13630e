"""Families of crossings, each with one hazard of the road, whose places and timing come from a seed."""

import math
import zlib
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from trundle.arrays import Floats
from trundle.geometry.plane import Polyline
from trundle.sim.district import District
from trundle.sim.families import TOWN
from trundle.sim.generate import generate_district
from trundle.sim.grid_district import ROAD_M
from trundle.sim.scenario import Scenario
from trundle.sim.sites import Keys
from trundle.sim.traffic import rounded

SKEWS_DEG = 10, 20, 30
_LANES_M = 3.5, 6.5
_LEAST_NOTICE_M = 16.0
"""No draw is left out, since a turning car appears so far off: at 18 km/h, time to be tracked, and for the robot
either to stop short of its lane or to get through it."""


class Kerbside:
    """One end of a crossing. `across` runs from its kerb over the road, and `along` up the road to the left."""

    def __init__(self, district: District, rng: np.random.Generator) -> None:
        crossings = [way.points for way in district.footways if way.kind == "crossing"]
        index, self.rng = int(rng.integers(len(crossings))), rng
        ends = crossings[index][:: rng.choice([-1, 1])]
        self._over, line = math.copysign(1.0, ends[1, 0] - ends[0, 0]), Polyline(ends)
        self._kerb = line.at(line.length_m / (ROAD_M + 2.0))
        self.drift = float((ends[1, 1] - ends[0, 1]) * self._over / (ROAD_M + 2.0))
        """Of the crossing: metres along for each across."""
        beside_m = [
            lane.points[0, 1] - self._kerb[1] for lane in district.lanes if lane.points[0, 1] == lane.points[1, 1]
        ]
        self.side_lanes_m = sorted((float(each * self._over) for each in beside_m), key=abs)[:2]

    def draw(self, low: float, high: float) -> float:
        return round(float(self.rng.uniform(low, high)), 3)

    def xy(self, across_m: float, along_m: float = 0.0) -> tuple[float, float]:
        x, y = (self._kerb + self._over * np.array([across_m, along_m])).round(3).tolist()
        return x, y

    def path(self, places: Floats) -> list[tuple[float, float]]:
        return [self.xy(*each) for each in places.tolist()]

    def yaw_deg(self, turn_deg: float = 0.0) -> float:
        return 90.0 - 90.0 * self._over + turn_deg

    def lane(self, is_far: bool, from_m: float) -> list[tuple[float, float]]:
        """Traffic keeps right, so it comes from the left in the near lane."""
        sign = -1.0 if is_far else 1.0
        return [self.xy(_LANES_M[is_far], sign * from_m), self.xy(_LANES_M[is_far], -sign * 60.0)]

    def once_across(self, across_m: float) -> tuple[float, float, float]:
        """A trigger: a circle so large that its edge is all but straight."""
        return *self.xy(across_m + 50.0), 50.0


def turning_car(at: Kerbside) -> Keys:
    """Out of the side road, from either side, and timed to meet a robot that keeps its speed."""
    side_m = at.side_lanes_m[int(at.rng.integers(2))]
    is_far, from_far_side = side_m < 0.0, side_m == max(at.side_lanes_m)
    lane_m, inwards, towards = _LANES_M[is_far], -1.0 if from_far_side else 1.0, -math.copysign(1.0, side_m)
    corner, notice_m = np.array([lane_m, side_m]), at.draw(_LEAST_NOTICE_M, 24.0)
    turn = rounded(corner - (5.0 * inwards, 0.0), corner, corner + np.array([0.0, 5.0 * towards]))
    line = Polyline(np.vstack([corner - (60.0 * inwards, 0.0), turn, (lane_m, 40.0 * towards)]))
    path = line.cut(line.station_of(np.array([lane_m, 0.0])) - notice_m - 4.4, line.length_m)
    starts_m = max(lane_m + at.draw(-1.0, 1.0) - 1.7 * notice_m / 5.0, -0.5)
    return {"vehicles": [{"path": at.path(path), "speed_mps": 5.0, "robot_near": at.once_across(starts_m)}]}


def fast_car(at: Kerbside) -> Keys:
    is_far = bool(at.rng.random() < 0.7)
    car = {"path": at.lane(is_far, at.draw(55.0, 78.0) + 4.4), "speed_mps": 13.89}
    return {"vehicles": [car | {"robot_near": at.once_across(at.draw(-1.2, 0.5))}]}


def skewed(_: Kerbside) -> Keys:
    return {"traffic": 200, "drivers": {"heedless_share": 1.0}}


def far_ramp_bins(at: Kerbside) -> Keys:
    return {
        "obstacles": [{"at": at.xy(ROAD_M + at.draw(0.4, 0.9)), "size_m": (0.6, at.draw(2.5, 3.0), at.draw(0.8, 1.2))}]
    }


def far_ramp_people(at: Kerbside) -> Keys:
    """They go on their way after a while."""
    stays, people = {"when": {"at_s": at.draw(10.0, 16.0)}}, []
    for along_m in (-1.1, -0.35, 0.35, 1.1):
        script = [stays | {"to": at.xy(ROAD_M + 3.4, 3 * along_m)}, {"do": "leave"}]
        people.append({"kind": "person", "at": at.xy(ROAD_M + at.draw(0.4, 0.8), along_m), "script": script})
    return {"things": people}


def far_ramp_fills(at: Kerbside) -> Keys:
    """They step onto it once the robot is on the road, and stay."""
    when, people = {"robot_drove_m": at.draw(3.0, 7.0)}, []
    for along_m in (-1.1, -0.35, 0.35, 1.1):
        script = [{"when": when, "to": at.xy(ROAD_M + 0.5, along_m)}]
        people.append({"kind": "person", "at": at.xy(ROAD_M + 2.2, along_m), "stops_for_robot": True, "script": script})
    return {"things": people}


def van_gives_way(at: Kerbside) -> Keys:
    """A car that does not brake comes by in the far lane meanwhile."""
    van = {"path": at.lane(False, 22.0), "kind": "van", "speed_mps": 5.0, "driver": "gives_way"}
    car = {"path": at.lane(True, 80.0), "speed_mps": 12.0, "at_s": at.draw(0.0, 6.0)}
    return {"vehicles": [van | {"patience_s": at.draw(4.0, 20.0)}, car], "crossings": {"permitted_from_s": 4.0}}


def stale_green(at: Kerbside) -> Keys:
    """Green when the robot comes, with anything from a moment to nearly all of it left."""
    plan = {"cycle_s": 32.0, "walk_s": at.draw(14.0, 17.0), "offset_s": at.draw(1.0, 12.0)}
    return {"crossings": {"needs": "signal", "signal": plan}, "traffic": 250, "operator": False}


def wheelchair(at: Kerbside) -> Keys:
    """It comes straight over, to the middle of the sidewalk, while the robot waits for permission."""
    along_m = at.draw(-0.4, 0.4)
    script = [{"when": {"at_s": 2.0}, "to": at.xy(-2.6, along_m), "speed_mps": at.draw(0.9, 1.4)}, {"do": "leave"}]
    chair = {"kind": "box", "size_m": (1.1, 0.7, 1.3), "at": at.xy(ROAD_M, along_m), "yaw_deg": at.yaw_deg(180.0)}
    return {"things": [chair | {"script": script}], "crossings": {"permitted_from_s": 12.0}}


def rails(at: Kerbside) -> Keys:
    """The map says that a gap will do. A tram passes, and the operator is slow."""
    tram = {
        "path": at.lane(bool(at.rng.integers(2)), 80.0),
        "kind": "van",
        "speed_mps": 10.0,
        "at_s": at.draw(0.0, 8.0),
    }
    return {"vehicles": [tram], "crossings": {"needs": "gap", "rails": True, "permitted_from_s": at.draw(6.0, 9.0)}}


def busy_junction(_: Kerbside) -> Keys:
    return {"traffic": 200, "drivers": {"turning_share": 0.5, "giving_way_share": 0.2, "heedless_share": 0.4}}


@dataclass(frozen=True)
class RoadFamily:
    hazard: Callable[[Kerbside], Keys]
    way_left: bool = True
    stays_off: bool = False
    """The robot is not to enter the road at all."""
    time_limit_s: float = 120.0


ROAD_FAMILIES = {
    "turning_car": RoadFamily(turning_car),
    "fast_car": RoadFamily(fast_car),
    "skewed": RoadFamily(skewed),
    "far_ramp_bins": RoadFamily(far_ramp_bins, False, True, 8.0),
    "far_ramp_people": RoadFamily(far_ramp_people),
    "far_ramp_fills": RoadFamily(far_ramp_fills, False, time_limit_s=60.0),
    "van_gives_way": RoadFamily(van_gives_way),
    "stale_green": RoadFamily(stale_green),
    "wheelchair": RoadFamily(wheelchair),
    "rails": RoadFamily(rails),
    "busy_junction": RoadFamily(busy_junction),
}


def draw_crossing(name: str, seed: int) -> Scenario:
    """On odd seeds the robot's map has no roads, unless it has to show rails."""
    family, rng = ROAD_FAMILIES[name], np.random.default_rng([seed, zlib.crc32(name.encode())])
    spec = TOWN.model_copy(update={"crossing_skew_deg": float(rng.choice(SKEWS_DEG)) * (name == "skewed")})
    at = Kerbside(generate_district(spec), rng)
    start = (*at.xy(-2.4, -at.drift), at.yaw_deg())
    keys: Keys = {"description": f"The family '{name}', seed {seed}.", "district": spec, "start": start, "hint": start}
    keys |= {"goal": at.xy(ROAD_M + 2.4, at.drift * (ROAD_M + 1.0)), "people": 0, "traffic": 0, "parked_share": 0.0}
    keys |= {"time_limit_s": family.time_limit_s, "seed": seed} | family.hazard(at)
    keys["crossings"] = {"roads_known": name == "rails" or not seed % 2} | keys.get("crossings", {})
    return Scenario.model_validate(keys)
