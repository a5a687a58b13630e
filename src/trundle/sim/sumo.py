"""Traffic that SUMO drives: the cars, bicycles, pedestrians and signals of a district from OpenStreetMap."""

import hashlib
import math
import subprocess
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import osmium
import shapely

from trundle.arrays import Floats
from trundle.errors import InputError, JobFailed
from trundle.files.cache import cache_entry
from trundle.geometry.geodesy import GeodeticOrigin
from trundle.geometry.plane import Polyline, to_body
from trundle.sim.bodies import Body
from trundle.sim.district import KERB_M, DistrictSpec
from trundle.sim.lidar import SWEEP_S
from trundle.sim.scene import Scene
from trundle.sim.traffic import SIZES_M, Lookout, Route, Sighted, pedal_mps2
from trundle.sim.walkers import NOTICE_M
from trundle.streets.sources import read_streets

_APPROACH_M, _SEEN_M = 150.0, 100.0  # Of road beyond the footways; and as far as a LiDAR reaches.
_WARM_UP_S, _BICYCLE_SHARE, _TRIES = 60.0, 0.12, 20
_OWN_SIGNAL_M, _LINKS_AHEAD = 6.0, 3
_MAY_BRAKE_HARD = 0b11011  # A speed mode: all of SUMO's checks but the one on deceleration.
_APPEARS_BEYOND_M = 4.0  # SUMO starts a walk out of thin air, and often at a kerb.
_PASSES_AT_M, _SIDESTEP_MPS = 0.95, 0.8
_NETCONVERT = (
    "--osm.sidewalks --osm.crossings --sidewalks.guess --crossings.guess --walkingareas --geometry.remove "
    "--junctions.join --tls.guess-signals --tls.discard-simple false --tls.default-type static --no-turnarounds "
    "--offset.disable-normalization --remove-edges.by-vclass rail,tram,rail_urban,rail_electric "
    "--xml-validation never --no-warnings"
)
_TYPES = f"""<additional>
<vType id="car" vClass="passenger" length="{SIZES_M["car"][0]}" width="{SIZES_M["car"][1]}" decel="3" maxSpeed="13.9"/>
<vType id="bicycle" vClass="bicycle" length="{SIZES_M["bicycle"][0]}" width="{SIZES_M["bicycle"][1]}"/>
</additional>"""


def network_of(spec: DistrictSpec) -> Path:
    """SUMO's network in the district's frame, made once and kept in the user's cache."""
    sumo, osm = _imported()[0], spec.osm or Path()
    digest = hashlib.sha256(f"{spec.centre}{spec.radius_m}{_NETCONVERT}{sumo.__version__}".encode() + osm.read_bytes())
    with cache_entry("sumo", f"{digest.hexdigest()[:16]}.net.xml") as path:
        if not path.exists():
            with TemporaryDirectory(dir=path.parent) as scratch:
                _clip(spec, osm, streets := Path(scratch, "streets.osm"))
                projection = f"+proj=tmerc +lat_0={spec.centre[0]} +lon_0={spec.centre[1]} +ellps=WGS84 +units=m"
                arguments = ["--osm-files", str(streets), "--proj", projection, "-o", made := f"{scratch}/net.xml"]
                command = [f"{sumo.SUMO_HOME}/bin/netconvert", *_NETCONVERT.split(), *arguments]
                if (done := subprocess.run(command, capture_output=True, text=True, check=False)).returncode:
                    raise JobFailed(f"SUMO cannot make a network of {osm}: {done.stderr.strip()}")
                Path(made).replace(path)
    return path


class SumoTraffic:
    """A process has one SUMO, so making one of these ends the one before.

    SUMO does not know of the robot: it would take it for someone on one of its own crossings, metres away, and crashes
    when such a person is moved by hand. So its drivers and walkers mind the robot as ours do.
    """

    def __init__(
        self, spec: DistrictSpec, vehicles_per_hour: float, people: int, ground: Scene, rng: np.random.Generator
    ) -> None:
        self._sumo = sumo = _imported()[1]
        self._rng, self._ground, self._people, self._count = rng, ground, people, 0
        options = f"--step-length {SWEEP_S} --seed {rng.integers(2**31)} --xml-validation never --no-step-log"
        options += " --no-warnings --time-to-teleport 120 --collision.action none"
        network = network_of(spec)
        with TemporaryDirectory() as scratch:
            (types := Path(scratch, "types.xml")).write_text(_TYPES, encoding="utf-8")
            if sumo.isLoaded():
                sumo.close()
            sumo.start(["sumo", "-n", str(network), "-a", str(types), *options.split()])
        lanes = [each for each in sumo.lane.getIDList() if not each.startswith(":")]

        def edges(user: str, within_m: float) -> list[str]:
            own = [each for each in lanes if user in (sumo.lane.getAllowed(each) or (user,))]
            near = [each for each in own if self._shape(each).distance(shapely.Point(0, 0)) < within_m]
            return sorted({sumo.lane.getEdgeID(each) for each in near})

        self._roads, self._inner = edges("passenger", math.inf), edges("passenger", spec.radius_m)
        self._outer = sorted(set(self._roads) - set(edges("passenger", spec.radius_m + _SEEN_M / 2))) or self._roads
        self._sidewalks = edges("pedestrian", spec.radius_m + 20.0)
        self._rate_hz, self._links = vehicles_per_hour / 3600, dict[Polyline, tuple[str, int] | None]()
        self._lookouts, self._walkers_xy = dict[str, Lookout](), dict[str, Floats]()
        self._routes: dict[tuple[str, ...], Route] = {}
        for _ in range(round(_WARM_UP_S / SWEEP_S)):
            self._advance()

    def step(self, time_s: float, duration_s: float, robot: Sighted) -> tuple[list[Body], bool]:
        self._advance()
        vehicle, person, bodies = self._sumo.vehicle, self._sumo.person, []
        lookouts, walkers_xy = self._lookouts, self._walkers_xy
        self._lookouts, self._walkers_xy = {}, {}
        for name in vehicle.getIDList():
            if body := self._body(vehicle, name, vehicle.getTypeID(name), robot):
                bodies.append(body)
                self._lookouts[name] = lookouts.get(name, Lookout())
                self._mind_the_robot(name, robot)
        for name in person.getIDList():
            body = self._body(person, name, "person", robot)
            if body and (name in walkers_xy or math.dist(body.pose[:2], robot.xy) > _APPEARS_BEYOND_M):
                bodies.append(body := _stepping_round(body, walkers_xy.get(name, np.array(body.pose[:2])), robot))
                self._walkers_xy[name] = body.pose[:2] + body.velocity_mps * SWEEP_S
        return bodies, any(each.is_alarmed for each in self._lookouts.values())

    def signal(self, time_s: float, crossing: Polyline) -> tuple[bool, float] | None:
        if crossing not in self._links:
            self._links[crossing] = self._link_of(crossing)
        if (link := self._links[crossing]) is None:
            return None
        lights, (name, index) = self._sumo.trafficlight, link
        phases, now = lights.getAllProgramLogics(name)[0].phases, lights.getPhase(name)
        if phases[now].state[index] not in "Gg":
            return False, math.nan
        left_s = lights.getNextSwitch(name) - self._sumo.simulation.getTime()
        # It must be clear when anyone else is next let go, which is some seconds after its own green ends.
        for before, later in pairwise(phases[(now + k) % len(phases)] for k in range(len(phases))):
            lets_go = any(a not in "Gg" and b in "Gg" for a, b in zip(before.state, later.state, strict=True))
            if lets_go and later.state[index] not in "Gg":
                break
            left_s += later.duration
        return True, left_s

    def lanes(self) -> list[shapely.Geometry]:
        """The areas in which it drives cars."""
        lane = self._sumo.lane
        own = [each for each in lane.getIDList() if "passenger" in (lane.getAllowed(each) or ("passenger",))]
        return [self._shape(each).buffer(lane.getWidth(each) / 2, cap_style="flat") for each in own]

    def _mind_the_robot(self, name: str, robot: Sighted) -> None:
        vehicle, lookout = self._sumo.vehicle, self._lookouts[name]
        ahead = (lane for link in vehicle.getNextLinks(name)[:_LINKS_AHEAD] for lane in (link[4], link[0]) if lane)
        if (lanes := (vehicle.getLaneID(name), *ahead)) not in self._routes:
            self._routes[lanes] = Route(np.vstack([self._sumo.lane.getShape(lane) for lane in lanes]), [])
        route, speed_mps, was_alert = self._routes[lanes], vehicle.getSpeed(name), bool(lookout.alert_s)
        robot_m = route.robot_m(robot)
        front_m = route.line.station_of(np.array(vehicle.getPosition(name))) if robot_m else 0.0
        if (change_mps2 := pedal_mps2(lookout.braking_mps2(robot_m, front_m, speed_mps, SWEEP_S))) <= 0.0:
            vehicle.setSpeedMode(name, _MAY_BRAKE_HARD)
            vehicle.setSpeed(name, max(speed_mps + change_mps2 * SWEEP_S, 0.0))
        elif was_alert:
            vehicle.setSpeed(name, -1)

    def _link_of(self, crossing: Polyline) -> tuple[str, int] | None:
        """Of the signal on whichever of SUMO's own crossings lies along this one."""
        lights, found = self._sumo.trafficlight, []
        middle, direction = (
            shapely.Point(crossing.at(crossing.length_m / 2)),
            crossing.direction_at(crossing.length_m / 2),
        )
        for name in lights.getIDList():
            for index, links in enumerate(lights.getControlledLinks(name)):
                for lane in (to for _, to, _ in links if to.startswith(":") and "_c" in to):
                    shape = self._shape(lane)
                    if abs(Polyline(shapely.get_coordinates(shape)).direction_at(0.0) @ direction) > 0.7:
                        found.append((shape.distance(middle), name, index))
        return min(found)[1:] if found and min(found)[0] < _OWN_SIGNAL_M else None

    def _shape(self, lane: str) -> shapely.LineString:
        points = self._sumo.lane.getShape(lane)
        return shapely.LineString([*points, points[-1]])

    def _body(self, domain: Any, name: str, kind: str, robot: Sighted) -> Body | None:
        """SUMO gives the middle of the front, at the end of the step, and a compass bearing."""
        yaw, speed_mps = math.radians(90.0 - domain.getAngle(name)), domain.getSpeed(name)
        heading, size_m = np.array([math.cos(yaw), math.sin(yaw)]), SIZES_M[kind]
        x, y = domain.getPosition(name) - heading * (size_m[0] / 2 + speed_mps * SWEEP_S)
        if math.dist((x, y), robot.xy) > _SEEN_M:
            return None
        ground_m = float(self._ground.ground_m(np.array([[x, y]]), KERB_M)[0]) if kind == "person" else 0.0
        return Body(kind, (x, y, yaw), heading * speed_mps, ground_m, size_m[0], size_m[1], size_m[2])

    def _advance(self) -> None:
        """Vehicles come from outside, through the district, so that four roads into it each have the rate."""
        sumo, rng = self._sumo, self._rng
        if self._inner and rng.random() < 4 * self._rate_hz * SWEEP_S:
            kind = "bicycle" if rng.random() < _BICYCLE_SHARE else "car"
            for _ in range(_TRIES):
                start, end = rng.choice(self._outer, 2).tolist()
                if set(edges := sumo.simulation.findRoute(start, end, "car").edges).intersection(self._inner):
                    name, self._count = f"v{self._count}", self._count + 1
                    sumo.route.add(name, edges)
                    allowed = all(
                        any("bicycle" in sumo.lane.getAllowed(f"{e}_{k}") for k in range(sumo.edge.getLaneNumber(e)))
                        for e in edges
                    )
                    sumo.vehicle.add(name, name, kind if allowed else "car", departLane="best", departSpeed="max")
                    break
        if self._sidewalks and sumo.person.getIDCount() < self._people and rng.random() < 0.2:
            start, end = rng.choice(self._sidewalks, 2).tolist()
            if start != end and (stages := sumo.simulation.findIntermodalRoute(start, end)):
                name, self._count = f"p{self._count}", self._count + 1
                sumo.person.add(name, start, 0.0)
                sumo.person.appendWalkingStage(name, stages[0].edges, 0.0)
        sumo.simulationStep()


def _stepping_round(body: Body, xy: Floats, robot: Sighted) -> Body:
    """They walk on from `xy`, since SUMO's `body` jumps from one of its lanes to the next."""
    aside_m = xy - body.pose[:2]
    along_m, left_m = to_body(body.pose, robot.xy)
    left = np.array([-math.sin(body.pose[2]), math.cos(body.pose[2])])
    is_in_way = -_PASSES_AT_M < along_m < NOTICE_M and abs(left_m) < _PASSES_AT_M
    side = math.copysign(1.0, aside_m @ left - left_m)
    miss_m = (left_m + side * _PASSES_AT_M) * is_in_way * left - aside_m
    step_m = miss_m * min(_SIDESTEP_MPS * SWEEP_S / (math.hypot(*miss_m) or 1.0), 1.0)
    x, y = xy.tolist()
    if (range_m := math.dist((x, y), robot.xy)) < _PASSES_AT_M:  # They do not walk on into it.
        towards = (robot.xy - (x, y)) / range_m
        step_m -= towards * max((body.velocity_mps * SWEEP_S + step_m) @ towards, 0.0)
    return replace(body, pose=(x, y, body.pose[2]), velocity_mps=body.velocity_mps + step_m / SWEEP_S)


def _imported() -> tuple[Any, Any]:
    try:
        import libsumo
        import sumo
    except ImportError:
        raise InputError("This scenario's traffic is driven by SUMO. Install it: pip install 'trundle[sumo]'") from None
    return sumo, libsumo


def _clip(spec: DistrictSpec, osm: Path, output: Path) -> None:
    """The streets near the district, as XML, which is all that netconvert reads."""
    origin = GeodeticOrigin(latitude_deg=spec.centre[0], longitude_deg=spec.centre[1])
    streets = read_streets(osm, origin, shapely.Point(0, 0).buffer(spec.radius_m + _APPROACH_M))
    ways = [way for way in streets.ways if any(math.hypot(*xy) < spec.radius_m + _APPROACH_M for xy in way.nodes)]
    ways = [way for way in ways if "highway" in way.tags]
    ways = [way for way in ways if way.tags.get("tunnel", "no") == way.tags.get("bridge", "no") == "no"]
    numbers = {node: k + 1 for k, node in enumerate(sorted({node for way in ways for node in way.nodes}))}
    with osmium.SimpleWriter(str(output)) as writer:
        for node, number in numbers.items():
            place = tuple(origin.to_geodetic(np.array(node))[::-1].tolist())
            writer.add_node(
                osmium.osm.mutable.Node(id=number, location=place, tags=dict(streets.node_tags.get(node, {})))
            )
        for number, way in enumerate(ways, 1):
            writer.add_way(
                osmium.osm.mutable.Way(id=number, nodes=[numbers[node] for node in way.nodes], tags=dict(way.tags))
            )
