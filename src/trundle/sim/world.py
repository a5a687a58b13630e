"""One visit to a district: the robot's body, its sensors and everything around it."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import shapely

from trundle.arrays import Floats
from trundle.errors import InputError
from trundle.geometry.plane import Polyline, Pose2
from trundle.geometry.trajectory import Trajectory
from trundle.sensors.measurements import Bump, Measurement
from trundle.settings import RobotSettings
from trundle.sim.actors import Actor, Cue
from trundle.sim.base import Base
from trundle.sim.bodies import Body
from trundle.sim.camera import Camera
from trundle.sim.district import KERB_M, District, park_cars, parked_vehicle
from trundle.sim.lidar import SWEEP_S, Lidar
from trundle.sim.near_field import rig_for
from trundle.sim.near_sensors import NearSensors
from trundle.sim.referee import Incident, Referee
from trundle.sim.scenario import Scenario
from trundle.sim.scene import Scene, Solid
from trundle.sim.sensors import InertialUnit, Receiver, Wheels
from trundle.sim.sumo import SumoTraffic
from trundle.sim.terrain import WetScene, dug, paved
from trundle.sim.traffic import LaneTraffic, Sighted, Traffic
from trundle.sim.walkers import NOTICE_M, Walker, diversify, scatter_walkers
from trundle.streets.crossings import crossing_lines

START_NS = 1_700_000_000 * 10**9
STEP_S, STEP_NS = 0.02, 20_000_000
_SET_DOWN_CLEAR_M = 1.0
_LED_AWAY_M = 1e4
_SIGNAL_REACH_M = 10.0
_REMOVABLE = ("porch", "pole")
_STEPS_PER_SWEEP = round(SWEEP_S / STEP_S)


class BlockedStart(InputError):
    pass


class World:
    def __init__(self, district: District, scenario: Scenario, robot: RobotSettings) -> None:
        streams = np.random.default_rng([scenario.seed, 2]).spawn(12)
        cars, people, self._noise, wheels, imu, gnss, traffic, light, changes, self._near_noise, self._water, ages = (
            streams
        )
        self.scenario, self._robot, self.rig = scenario, robot, rig_for(scenario.near_field, robot)
        walls = [wall for passage in scenario.passages for wall in passage.walls()]
        walls += [wall for driveway in scenario.driveways for wall in driveway.walls()]
        self.obstacles = [(obstacle, obstacle.solid()) for obstacle in (*scenario.obstacles, *walls)]
        solids = [s for s in district.solids if s.name not in _REMOVABLE or changes.random() >= scenario.removed_share]
        solids += [solid for _, solid in self.obstacles] + park_cars(district, scenario.parked_share, cars)
        solids += [part for x, y, yaw in scenario.vans for part in parked_vehicle((x, y, math.radians(yaw)), van=True)]
        self.solids, self._scanned = solids, (scanned := district.scanned)
        self._glass = shapely.union_all([solid.outline for solid in solids if solid.name == "glass"])
        self._pavings = [paved(paving) for paving in scenario.paving]
        self._surfaces = dug(district.surfaces, scenario.holes)
        # Without holes: a run ends at the brink.
        self._ground = Scene(district.surfaces + self._pavings, scanned.rough_ground_m if scanned else None)
        self.patches = [(str(patch.kind), patch.outline()) for patch in scenario.patches]
        walkable = shapely.difference(district.walkable, shapely.union_all([outline for _, outline in self.patches]))
        holes = [hole.outline() for hole in scenario.holes if hole.depth_m > robot.max_step_m]
        self.referee = Referee(
            robot, walkable, self._touchable(), self._ground, holes, scanned.roadway if scanned else None
        )
        scene, names = self._mount_sensors()
        self.camera = scenario.camera and Camera(scenario.camera, scene, names, self.patches, light)
        self._cameras = [self.camera] if self.camera else []
        self._cameras += [
            Camera(spec, scene, names, self.patches, light, self.camera.look)
            for spec in scenario.more_cameras
            if self.camera
        ]
        start = (*scenario.start[:2], math.radians(scenario.start[2]))
        self.base = Base(robot, start, scenario.actuation_delay_s, scenario.grip)
        self.referee.watch(0.0, self.base.pose, 0.0, 0.0, [], 0.0)
        if self.referee.incidents:
            raise BlockedStart(
                f"The start {list(scenario.start[:2])} is not on clear sidewalk. Move it; see docs/simulator.md."
            )
        self.boxes = [solid.outline for _, solid in self.obstacles] + holes
        """What people walk round."""
        things = *scenario.things, *(driveway.car() for driveway in scenario.driveways)
        self.actors = [Actor(thing, self._ground) for thing in things]
        taken = [*self.boxes, self.referee.footprint(self.base.pose)]
        self.walkers = scatter_walkers(district.promenades, scenario.people * (not scenario.sumo), taken, people)
        diversify(self.walkers, scenario.child_share, scenario.dog_share, scenario.heedless_share, ages)
        self.people: list[Body] = []
        """The walkers' bodies in the present sweep."""
        self._waiting = []
        for script in scenario.walkers:
            self.walkers.append(Walker(Polyline(np.array(script.path)), 0.0, 0.0, attentive=False, kind=script.kind))
            self.walkers[-1].action, self.walkers[-1].heading_rad = script.action, math.radians(script.yaw_deg)
            self._waiting.append((self.walkers[-1], script))
        self._scripted = list(self._waiting)
        self._crossings = [Polyline(shapely.get_coordinates(line)) for line in crossing_lines(district.footways)]
        rules = scenario.drivers, scenario.vehicles, scenario.crossings.signal
        self._traffic: Traffic = (
            SumoTraffic(scenario.district, scenario.traffic, scenario.people, self._ground, traffic)
            if scenario.sumo
            else LaneTraffic(district.lanes, self._crossings, scenario.traffic, *rules, traffic)
        )
        self.lowest_ground_m = min(float(each[..., 2].min()) for each in district.surfaces) if scanned else 0.0
        self._pressed = False
        self._wheels, self._imu, self._receiver = (
            Wheels(wheels),
            InertialUnit(imu),
            district.origin and Receiver(gnss, district.origin),
        )
        self._kidnaps = sorted(scenario.kidnaps, key=lambda kidnap: kidnap.at_s)
        self.now_ns, self.set_down_s = START_NS, math.inf
        self.T_world_base = self.T_world_scan = self._ground.settle(self.base.pose, KERB_M)
        self.truth = Trajectory()
        """The true pose at each scan's stamp."""

    @property
    def time_s(self) -> float:
        return (self.now_ns - START_NS) * 1e-9

    def carry_off(self, solid: Solid) -> None:
        self.solids = [each for each in self.solids if each is not solid]
        self.obstacles = [pair for pair in self.obstacles if pair[1] is not solid]
        self.referee.set_solids(self._touchable())
        scene, names = self._mount_sensors()
        for camera in self._cameras:
            camera.show(scene, names)

    def lead_away(self, walker: Walker) -> None:
        """Out of every sensor's reach. They stay in the list, since people are known by their places in it."""
        walker.line, walker.speed_mps = Polyline(np.array([walker.xy + _LED_AWAY_M])), 0.0

    def command(self, speed_mps: float, yaw_rate_radps: float) -> None:
        self.referee.hear(speed_mps, yaw_rate_radps)
        self.base.command(self.now_ns, speed_mps, yaw_rate_radps)

    def sweep(self) -> Iterator[Measurement]:
        """Run for one turn of the LiDAR, yielding each measurement when it is made and the scan last."""
        while self._kidnaps and self._kidnaps[0].at_s <= self.time_s:
            if any(math.dist(walker.xy, self._kidnaps[0].to[:2]) < _SET_DOWN_CLEAR_M for walker in self.walkers):
                break  # Nobody sets a robot down on someone.
            x, y, yaw_deg = self._kidnaps.pop(0).to
            self.set_down_s = self.time_s
            self.base.set_down((x, y, math.radians(yaw_deg)))
            self.T_world_base = self._ground.settle(self.base.pose, KERB_M)
        stamp_ns, poses, bodies = self.now_ns, [self.T_world_base], self._move_others()
        self.T_world_scan = self.T_world_base
        self.truth.add(stamp_ns, self.T_world_scan)
        if stamp_ns == START_NS:
            yield self._wheels.measure(stamp_ns, 0.0, 0.0)
        if self._receiver and (stamp_ns - START_NS) % Receiver.PERIOD_NS == 0:
            yield self._receiver.measure(stamp_ns, self.T_world_base)
        for number, camera in enumerate(self._cameras, 1):
            if camera.is_due(stamp_ns - START_NS):
                yield replace(camera.shoot(stamp_ns, self.T_world_base, bodies)[0], camera=number)
        for step in range(1, _STEPS_PER_SWEEP + 1):
            distance_m, turn_rad = self._step_base()
            self.now_ns += STEP_NS
            if distance_m or turn_rad:
                self.T_world_base = self._ground.settle(self.base.pose, self.T_world_base[2, 3])
            self.referee.watch(self.time_s, self.base.pose, self.base.speed_mps, STEP_S, bodies, step * STEP_S)
            yield self._imu.measure(self.now_ns, poses[-1], self.T_world_base, STEP_S)
            yield self._wheels.measure(self.now_ns, distance_m, turn_rad)
            poses.append(self.T_world_base)
            if self.rig.bumper and (self.referee.bumper_pressed != self._pressed or step == _STEPS_PER_SWEEP):
                self._pressed = self.referee.bumper_pressed
                yield Bump(self.now_ns, self._pressed)
        yield from self._near.read(self.now_ns, self.T_world_base, bodies)
        yield self._near.with_lidars(self._lidar.sweep(stamp_ns, poses, bodies), poses, bodies)

    def move_people(self, robot: Pose2, time_s: float) -> list[Body]:
        """By one sweep's time."""
        for walker, script in list(self._waiting):
            if math.dist(script.path[0], robot[:2]) <= (script.starts_within_m or math.inf):
                walker.speed_mps = script.speed_mps
                self._waiting.remove((walker, script))
        for walker, script in self._scripted:
            if script.until_s is not None and time_s >= script.until_s:
                walker.action = None
        things = np.array([*self.boxes, self.referee.footprint(robot)])
        places = np.array([walker.xy for walker in self.walkers]).reshape(-1, 2)
        noticed: list[list[shapely.Polygon]] = [[] for _ in places]
        for index, thing in shapely.STRtree(things).query(shapely.points(places), "dwithin", NOTICE_M).T:
            noticed[index].append(things[thing])
        for walker, near in zip(self.walkers, noticed, strict=True):
            if walker.heedless:
                in_sight = any(thing is things[-1] for thing in near)
                walker.has_noticed_robot = in_sight and (walker.has_noticed_robot or self.referee.stood_s > 0)
                near[:] = [thing for thing in near if walker.has_noticed_robot or thing is not things[-1]]
        heights_m = self._ground.ground_m(places, KERB_M).tolist()
        return [walker.step(SWEEP_S, near, z) for walker, near, z in zip(self.walkers, noticed, heights_m, strict=True)]

    def move_traffic(self, robot: Pose2, speed_mps: float, time_s: float) -> list[Body]:
        """By one sweep's time."""
        (x, y, yaw), referee = robot, self.referee
        off_kerb = referee.on_road_for_s > 0 if self._scanned else self.ground_m((x, y)) < KERB_M / 4
        velocity_mps = off_kerb * speed_mps * np.array([math.cos(yaw), math.sin(yaw)])
        bodies, hard = self._traffic.step(
            time_s, SWEEP_S, Sighted(referee.footprint(robot), np.array([x, y]), velocity_mps)
        )
        if hard:
            referee.note(Incident(time_s, "hard_braking", "a driver had to brake hard", (x, y)))
        if 0.0 < referee.on_road_for_s < 1.5 * SWEEP_S and (signal := self.signal(robot, time_s)) and not signal[0]:
            referee.note(Incident(time_s, "against_signal", "entered the road on red", (x, y)))
        return [replace(body, ground_m=self.ground_m(body.pose)) for body in bodies] if self._scanned else bodies

    def ground_m(self, place: Sequence[float]) -> float:
        return float(self._ground.ground_m(np.array([place[:2]]), KERB_M)[0])

    def standing(self, solid: Solid) -> Floats:
        """Its triangles. A solid's heights are those in a level street."""
        lift_m = self.ground_m(solid.outline.centroid.coords[0]) - KERB_M if self._scanned else 0.0
        return solid.triangles() + np.array([0.0, 0.0, lift_m])

    def _touchable(self) -> list[Solid]:
        return self.solids + (self._scanned.solids if self._scanned else [])

    def signal(self, robot: Pose2 | None = None, time_s: float | None = None) -> tuple[bool, float, Floats] | None:
        """Of the nearest crossing: whether it shows walk, for how much longer, and the crossing's middle."""
        xy = np.array((robot or self.base.pose)[:2])
        crossing = min(self._crossings, key=lambda line: math.dist(line.at(line.station_of(xy)), xy), default=None)
        return self._shown_at(crossing, self.time_s if time_s is None else time_s) if crossing else None

    def signals_heard(self) -> list[tuple[bool, float, Floats]]:
        """Of every crossing in reach: at a corner, the nearest is not always the one that the robot waits for."""
        xy = np.array(self.base.pose[:2])
        near = (line for line in self._crossings if math.dist(line.at(line.station_of(xy)), xy) < _SIGNAL_REACH_M)
        return [shown for line in near if (shown := self._shown_at(line, self.time_s))]

    def _shown_at(self, crossing: Polyline, time_s: float) -> tuple[bool, float, Floats] | None:
        shown = self._traffic.signal(time_s, crossing)
        return shown and (*shown, crossing.at(crossing.length_m / 2))

    def _mount_sensors(self) -> tuple[Scene, list[str]]:
        """Shows them the fixed world as it now is. Returns it as a camera sees it, with the name of each mesh."""
        meshes = [(solid.name, self.standing(solid)) for solid in self.solids]
        meshes += [("building", self._scanned.triangles)] if self._scanned else []
        seen = [("", mesh) for mesh in self._surfaces] + [("paving", mesh) for mesh in self._pavings]
        seen += [(name, mesh) for name, mesh in meshes if name != "glass"]
        light = WetScene((mesh for _, mesh in seen), self.scenario.puddles, self._water)
        sound = Scene(mesh for _, mesh in meshes)
        self._lidar = Lidar(self.scenario.lidar, light, self._noise)
        self._near = NearSensors(self.rig, self._robot, light, sound, self._near_noise)
        return light, [name for name, _ in seen]

    def _step_base(self) -> tuple[float, float]:
        """Glass stops it, or a bumper would be through the pane before it was heard. All else gives way."""
        before = self.base.pose
        moved = self.base.step(self.now_ns, STEP_S)
        if self.referee.touching and self._glass.intersects(self.referee.footprint(before)):
            was_m, is_m = shapely.distance(self._glass, shapely.points([before[:2], self.base.pose[:2]]))
            if is_m < was_m:
                self.base.set_down(before)
                return 0.0, 0.0
        return moved

    def _move_things(self, footprint: shapely.Polygon) -> list[Body]:
        base, referee = self.base, self.referee
        speed_mps = abs(base.speed_mps)
        stopping_m = speed_mps * self.scenario.actuation_delay_s + speed_mps**2 / (2 * base.braking_mps2)
        cue = Cue(self.time_s, base.pose, footprint, speed_mps, stopping_m, referee.distance_m, referee.stood_s)
        self.actors += [box for actor in self.actors for box in actor.step(cue)]
        return [actor.body for actor in self.actors if actor.body]

    def _move_others(self) -> list[Body]:
        self.people, footprint = self.move_people(self.base.pose, self.time_s), self.referee.footprint(self.base.pose)
        return (
            self.people
            + self._move_things(footprint)
            + self.move_traffic(self.base.pose, self.base.speed_mps, self.time_s)
        )
