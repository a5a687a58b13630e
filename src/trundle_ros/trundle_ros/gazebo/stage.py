"""The truth of a Gazebo run: it moves the people and the traffic, is the robot's base, and watches for incidents."""

import math
from collections import deque
from dataclasses import replace
from typing import Any

import numpy as np
import shapely

from trundle.geometry.plane import Pose2
from trundle.geometry.poses import planar
from trundle.messages.decoder import decode_pose
from trundle.robot.command import Command
from trundle.sim.base import COMMAND_TIMEOUT_NS
from trundle.sim.bodies import Body
from trundle.sim.lidar import SWEEP_S
from trundle.sim.puppets import PULL_HZ, Puppets
from trundle.sim.referee import Incident
from trundle.sim.remote_operator import blind_radius_m
from trundle.sim.sdf import PERSON_LIFT_M
from trundle.sim.world import World
from trundle_ros.gazebo.link import Link, stamp_ns

_LOW_M = 0.5


class Stage:
    def __init__(self, world: World) -> None:
        self.world, self._link = world, Link()
        self.pose: Pose2 = world.base.pose
        self.speed_mps, self.now_ns = 0.0, 0
        self.touched_ns: int | None = None
        """When the robot's body last touched anything."""
        self._commanded_ns = self._walked_ns = 0
        self._truths: deque[Any] = deque()
        self._contacts: deque[Any] = deque()
        self._places: Any = None
        self._people: list[Body] = []
        self._traffic: list[Body] = []
        self._puppets = Puppets(world.scenario, world.lowest_ground_m)
        self._link.subscribe("odometry", "Odometry", "/truth", self._truths.append)
        self._link.subscribe("contacts", "Contacts", "/contacts", self._contacts.append)
        self._link.subscribe("pose_v", "Pose_V", "/world/district/dynamic_pose/info", self._on_places)

    def command(self, command: Command) -> None:
        self._commanded_ns = self.now_ns
        self.world.referee.hear(command.speed, command.yaw_rate)
        self._link.drive("/cmd_vel", command.speed, yaw_radps=command.yaw_rate)

    def step(self, start_ns: int) -> None:
        """Takes in what Gazebo has said since. Incidents are timed from `start_ns`."""
        referee = self.world.referee
        while self._truths:
            truth = self._truths.popleft()
            T_world_base, step_s = (
                decode_pose(truth.pose.position, truth.pose.orientation, "the truth"),
                (stamp_ns(truth) - self.now_ns) * 1e-9,
            )
            pose, self.now_ns = planar(T_world_base), stamp_ns(truth)
            moved_m = np.subtract(pose[:2], self.pose[:2]) @ [math.cos(pose[2]), math.sin(pose[2])]
            self.pose, self.speed_mps = pose, float(moved_m / max(step_s, 1e-3))
            self.world.truth.add(self.now_ns, T_world_base)
            age_s = (self.now_ns - self._walked_ns) * 1e-9
            referee.watch(
                (self.now_ns - start_ns) * 1e-9, pose, self.speed_mps, step_s, self._people + self._traffic, age_s
            )
        while self._contacts:
            for contact in self._contacts.popleft().contact:
                self.touched_ns = self.now_ns
                other = next(
                    each.name
                    for each in (contact.collision1, contact.collision2)
                    if not each.name.startswith("robot::")
                )
                referee.note(
                    Incident((self.now_ns - start_ns) * 1e-9, "contact", other.rpartition("::")[2], self.pose[:2])
                )
        if self.now_ns - self._commanded_ns > COMMAND_TIMEOUT_NS:  # Gazebo's drive would go on for ever.
            self.command(Command())
        if self._places is not None and self.now_ns - self._walked_ns >= SWEEP_S * 1e9 - 1:
            self._walk((self.now_ns - start_ns) * 1e-9)
            self._drive((self.now_ns - start_ns) * 1e-9)

    def is_clear_all_round(self) -> bool:
        """Whether the LiDAR's blind zone holds no hole and nothing low, and nothing touches the robot."""
        world = self.world
        low = [hole.outline() for hole in world.scenario.holes]
        low += [solid.outline for each, solid in world.obstacles if each.bottom_m + each.size_m[2] < _LOW_M]
        low += [body.outline() for body in self._people if body.height_m < _LOW_M]
        near = shapely.dwithin(shapely.Point(self.pose[:2]), low, blind_radius_m(world.scenario.lidar))
        return not (near.any() or world.referee.touching)

    def close(self) -> None:
        self.command(Command())
        self._link.close()

    def _on_places(self, message: Any) -> None:
        self._places = message

    def _walk(self, time_s: float) -> None:
        """Each person is steered after the embedded simulator's walker, and judged where Gazebo has them."""
        places = {each.name: each.position for each in self._places.pose}
        self._walked_ns, self._people = self.now_ns, []
        for index, body in enumerate(self.world.move_people(self.pose, time_s)):
            at = places[f"person{index}"]
            miss_m = np.array([body.pose[0] - at.x, body.pose[1] - at.y, body.ground_m + PERSON_LIFT_M - at.z])
            velocity_mps = np.append(body.velocity_mps, 0.0) + PULL_HZ * miss_m
            self._link.drive(f"/person{index}/cmd_vel", *velocity_mps.tolist())
            self._people.append(replace(body, pose=(at.x, at.y, body.pose[2]), velocity_mps=velocity_mps[:2]))

    def _drive(self, time_s: float) -> None:
        poses = {each.name: each for each in self._places.pose if each.name in self._puppets.models}
        T_world_models = {name: decode_pose(each.position, each.orientation, name) for name, each in poses.items()}
        bodies = self.world.move_traffic(self.pose, self.speed_mps, time_s)
        twists, self._traffic = self._puppets.follow(bodies, T_world_models, self.pose)
        for name, twist in twists.items():
            self._link.drive(f"/{name}/cmd_vel", *twist)
