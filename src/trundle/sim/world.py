"""One visit to a district: the robot's body, its sensors and everything around it."""

import math
from collections.abc import Iterator

import numpy as np
import shapely

from trundle.errors import InputError
from trundle.geometry.plane import Polyline, Pose2
from trundle.geometry.trajectory import Trajectory
from trundle.sensors.measurements import Bump, Measurement
from trundle.settings import RobotSettings
from trundle.sim.base import Base
from trundle.sim.bodies import Body
from trundle.sim.camera import Camera
from trundle.sim.district import KERB_M, District, park_cars, parked_vehicle
from trundle.sim.lidar import SWEEP_S, Lidar
from trundle.sim.near_field import rig_for
from trundle.sim.near_sensors import NearSensors
from trundle.sim.referee import Incident, Referee
from trundle.sim.scenario import Scenario
from trundle.sim.scene import Scene, Solid, rectangle
from trundle.sim.sensors import InertialUnit, Receiver, Wheels
from trundle.sim.traffic import Lane
from trundle.sim.walkers import NOTICE_M, Walker, scatter_walkers

START_NS = 1_700_000_000 * 10**9
STEP_S, STEP_NS = 0.02, 20_000_000
_SET_DOWN_CLEAR_M = 1.0
_REMOVABLE = ("porch", "pole")
_STEPS_PER_SWEEP = round(SWEEP_S / STEP_S)


class World:
    def __init__(self, district: District, scenario: Scenario, robot: RobotSettings) -> None:
        streams = np.random.default_rng([scenario.seed, 2]).spawn(10)
        cars, people, lidar, wheels, imu, gnss, traffic, light, changes, near = streams
        boxes = [
            Solid(
                "obstacle",
                rectangle((*box.at, math.radians(box.yaw_deg)), *box.size_m[:2]),
                0.0,
                KERB_M + box.size_m[2],
            )
            for box in scenario.obstacles
        ]
        solids = [s for s in district.solids if s.name not in _REMOVABLE or changes.random() >= scenario.removed_share]
        solids += boxes + park_cars(district, scenario.parked_share, cars)
        solids += [part for x, y, yaw in scenario.vans for part in parked_vehicle((x, y, math.radians(yaw)), van=True)]
        self.scenario, self.solids = scenario, solids
        self._ground = Scene(district.surfaces)
        scene = Scene(district.surfaces + [solid.triangles() for solid in solids])
        self.patches = [(str(patch.kind), patch.outline()) for patch in scenario.patches]
        walkable = shapely.difference(district.walkable, shapely.union_all([outline for _, outline in self.patches]))
        self.referee = Referee(robot, walkable, solids)
        names = ["" for _ in district.surfaces] + [solid.name for solid in solids]
        self.camera = scenario.camera and Camera(scenario.camera, scene, names, self.patches, light)
        self.base = Base(robot, (*scenario.start[:2], math.radians(scenario.start[2])), scenario.actuation_delay_s)
        self.referee.watch(0.0, self.base.pose, 0.0, 0.0, [], 0.0)
        if self.referee.incidents:
            raise InputError(
                f"The start {list(scenario.start[:2])} is not on clear sidewalk. Move it; see docs/simulator.md."
            )
        self.boxes = [box.outline for box in boxes]
        taken = [*self.boxes, self.referee.footprint(self.base.pose)]
        self.walkers = scatter_walkers(district.promenades, scenario.people, taken, people)
        self._waiting = []
        for script in scenario.walkers:
            self.walkers.append(Walker(Polyline(np.array(script.path)), 0.0, 0.0, attentive=False, kind=script.kind))
            self.walkers[-1].action, self.walkers[-1].heading_rad = script.action, math.radians(script.yaw_deg)
            self._waiting.append((self.walkers[-1], script))
        self._scripted = list(self._waiting)
        self._lanes = [Lane(line, scenario.traffic, traffic) for line in district.lanes if scenario.traffic]
        self._lidar = Lidar(scenario.lidar, scene, lidar)
        self.rig = rig_for(scenario.near_field, robot)
        self._near = NearSensors(self.rig, robot, scene, Scene(solid.triangles() for solid in solids), near)
        self._pressed = False
        self._wheels, self._imu, self._receiver = Wheels(wheels), InertialUnit(imu), Receiver(gnss)
        self._kidnaps = sorted(scenario.kidnaps, key=lambda kidnap: kidnap.at_s)
        self.now_ns, self.set_down_s = START_NS, math.inf
        self.T_world_base = self.T_world_scan = self._ground.settle(self.base.pose, KERB_M)
        self.truth = Trajectory()
        """The true pose at each scan's stamp."""

    @property
    def time_s(self) -> float:
        return (self.now_ns - START_NS) * 1e-9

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
        if (stamp_ns - START_NS) % Receiver.PERIOD_NS == 0:
            yield self._receiver.measure(stamp_ns, self.T_world_base)
        if self.camera and self.camera.is_due(stamp_ns - START_NS):
            yield self.camera.shoot(stamp_ns, self.T_world_base, bodies)[0]
        for step in range(1, _STEPS_PER_SWEEP + 1):
            distance_m, turn_rad = self.base.step(self.now_ns, STEP_S)
            self.now_ns += STEP_NS
            if distance_m or turn_rad:
                self.T_world_base = self._ground.settle(self.base.pose, self.T_world_base[2, 3])
            self.referee.watch(self.time_s, self.base.pose, self.base.speed_mps, STEP_S, bodies, step * STEP_S)
            yield self._imu.measure(self.now_ns, poses[-1], self.T_world_base, STEP_S)
            yield self._wheels.measure(self.now_ns, distance_m, turn_rad)
            poses.append(self.T_world_base)
            if self.rig.bumper and (self.referee.touching != self._pressed or step == _STEPS_PER_SWEEP):
                self._pressed = self.referee.touching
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
        heights_m = self._ground.ground_m(places, KERB_M).tolist()
        return [walker.step(SWEEP_S, near, z) for walker, near, z in zip(self.walkers, noticed, heights_m, strict=True)]

    def _move_others(self) -> list[Body]:
        bodies, footprint = self.move_people(self.base.pose, self.time_s), self.referee.footprint(self.base.pose)
        x, y, yaw = self.base.pose
        off_kerb = self.T_world_base[2, 3] < KERB_M / 4  # No driver brakes for what moves on the sidewalk.
        centre, velocity_mps = (
            np.array([x, y]),
            off_kerb * self.base.speed_mps * np.array([math.cos(yaw), math.sin(yaw)]),
        )
        for lane in self._lanes:
            vehicles, hard = lane.step(SWEEP_S, footprint, centre, velocity_mps)
            bodies += vehicles
            if hard:
                self.referee.note(Incident(self.time_s, "hard_braking", "a driver had to brake hard", (x, y)))
        return bodies
