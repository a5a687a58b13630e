"""The crossings of `crowds`, with the people seen through the simulated sensors instead of as perfect tracks."""

import math
from functools import cache

import numpy as np
import shapely

from benchmarks.arena import STEP_S
from benchmarks.common import process_pool
from benchmarks.crowds import PERSON_M, ROBOT, cross, held_out, report
from trundle.driver import Driver
from trundle.geometry.poses import from_xyz_rpy
from trundle.mission.direct import DirectMission
from trundle.perception.perception import Perception
from trundle.robot import reasons
from trundle.robot.chassis import Robot
from trundle.safety.guard import Guard
from trundle.safety.raw_returns import view_of
from trundle.sensors.measurements import Odometry
from trundle.sensors.odometer import Odometer
from trundle.settings import Settings
from trundle.sim.bodies import Body
from trundle.sim.lidar import Lidar, LidarSpec
from trundle.sim.near_field import NearFieldSpec, rig_for
from trundle.sim.near_sensors import NearSensors
from trundle.sim.scene import Scene, flat
from trundle.warmup import warm_all

SETTINGS = Settings().with_values(
    "robot",
    length_m=ROBOT.length,
    width_m=ROBOT.width,
    max_speed_mps=ROBOT.max_speed,
    max_yaw_rate_radps=ROBOT.max_yaw_rate,
    max_accel_mps2=ROBOT.max_accel,
    max_yaw_accel_radps2=ROBOT.max_yaw_accel,
)
EVERY = 4
"""A scan takes long to simulate, so only each fourth episode is run."""
_HEIGHT_M, _STEP_NS = 1.72, round(STEP_S * 1e9)


@cache
def _plane(z_m):
    return Scene([flat(shapely.box(-150, -150, 150, 150), z_m)])


class Sensed:
    """The stages of `Stack` but localization, on flat ground. An operator vouches for the blind zone when asked."""

    def __init__(self, robot):
        rng, self._odometer, self._mission = np.random.default_rng(0), Odometer(), DirectMission()
        self._lidar = Lidar(LidarSpec(), _plane(0.0), rng)
        rig, silence = rig_for(NearFieldSpec(), SETTINGS.robot), _plane(-100.0)  # Flat ground sends no echo back.
        self._near = NearSensors(rig, SETTINGS.robot, _plane(0.0), silence, rng)
        self._perception, robot = Perception(SETTINGS, self._odometer), Robot.of(SETTINGS.robot)
        self._driver, self._guard = Driver(robot, self._mission, SETTINGS.plugins), Guard(robot)
        self._T_odom_base, self._now_ns, self._walked = None, _STEP_NS, {}
        self.go_to = self._mission.go_to

    def step(self, t, pose, velocity, obstacles, people):
        """The sweep is that of the cycle which has just passed."""
        odometer, T_after = self._odometer, from_xyz_rpy(*pose[:2], yaw=pose[2])
        if self._T_odom_base is None:
            self._T_odom_base = T_after
            odometer.add(Odometry(self._now_ns, T_after))
        poses, bodies = [self._T_odom_base, T_after], self._bodies(people)
        scan = self._lidar.sweep(self._now_ns, poses, bodies)
        self._T_odom_base, self._now_ns = T_after, self._now_ns + _STEP_NS
        odometer.add(Odometry(self._now_ns, T_after))
        for reading in self._near.read(self._now_ns, T_after, bodies):
            self._perception.add(reading)
        seen = self._perception.look(scan)
        decision = self._driver.step(seen, odometer.motion(seen.stamp_ns))
        self._guard.see(view_of(scan, seen, odometer, SETTINGS.robot))
        safety = self._guard.check(decision.command, seen.stamp_ns, self._now_ns, odometer.motion(self._now_ns))
        self._driver.hear(safety)
        if safety.command.reason == reasons.NEEDS_CONFIRMATION:
            self._perception.confirm_clear()
        return safety.command

    def _bodies(self, people):
        """As they were at the sweep's start, with legs that swing."""
        bodies, walked = [], {}
        for person, xy in zip(people[:, 0], people[:, 1:], strict=True):
            before, walked_m, yaw = self._walked.get(person, (xy, 0.0, 0.0))
            step_m = math.dist(before, xy)
            yaw = math.atan2(*(xy - before)[::-1]) if step_m > 0.01 else yaw
            walked[person], stride_m = (xy, walked_m + step_m, yaw), 0.17 * math.sin(4.3 * walked_m)
            size_m = 2 * PERSON_M, 2 * PERSON_M, _HEIGHT_M
            bodies.append(Body("person", (*before, yaw), (xy - before) / STEP_S, 0.0, *size_m, stride_m))
        self._walked = walked
        return bodies


def main():
    warm_all(SETTINGS)
    chosen = held_out()[::EVERY]
    with process_pool() as pool:
        report({"Trundle, through its sensors": list(pool.map(cross, [Sensed] * len(chosen), chosen))}, chosen)
