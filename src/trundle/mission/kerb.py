"""Whether to enter the road. It is asked on every cycle, until the robot can no longer stop short."""

from dataclasses import replace

from trundle.arrays import Floats
from trundle.mission.crossing import KERB_M, CrossingGate, Verdict
from trundle.perception.world import World
from trundle.robot import reasons
from trundle.robot.chassis import Robot
from trundle.robot.kinematics import stopping_distance_m
from trundle.settings import PlanningSettings

_PATIENCE_S = 120.0  # Longer than the cycle of a signal, which makes the gaps in busy traffic.
_PAST_THE_SHELTER_M = 0.25  # What a robot that has crept out may add before it is in the lane.


class Kerb:
    """Distances are along the crossing, from its start to the base frame."""

    def __init__(self, robot: Robot, settings: PlanningSettings) -> None:
        self._robot, self._needs_permission = robot, settings.wait_for_permission
        self._gate = CrossingGate(robot, settings.road_speed_kmh / 3.6)
        self._last_stop_m = KERB_M - robot.shape.front_m - robot.margin
        self._waiting_since_s: float | None = None
        self.permitted_until_ns = 0

    def is_committed(self, driven_m: float, speed_mps: float) -> bool:
        """Going by the present speed, so a robot that something has stopped short of the road no longer is."""
        robot = self._robot
        braking_m = stopping_distance_m(max(speed_mps, 0.0), robot.delay + robot.easing_s, robot.usual_accel)
        return driven_m + braking_m > self._last_stop_m

    def judge(self, world: World, ends_odom: Floats, driven_m: float, tracking: bool, hold: str) -> Verdict:
        """`hold` is whatever else keeps the robot standing."""
        if world.motion.was_just_reset:
            self._gate.forget()
        verdict = self._gate.judge(world.t, world.seen, ends_odom[0], ends_odom[1], driven_m)
        permitted = not self._needs_permission or world.seen.stamp_ns <= self.permitted_until_ns
        if reason := hold or (reasons.UNSURE_TO_CROSS if not tracking else "" if permitted else reasons.NO_PERMISSION):
            self._waiting_since_s = None
            return Verdict(reason=reason)
        self._last_stop_m = max(self._last_stop_m, min(verdict.peek_m, driven_m) + _PAST_THE_SHELTER_M)
        self._waiting_since_s = min(self._waiting_since_s or world.t, world.t)
        return replace(verdict, gives_up=not verdict.go and world.t - self._waiting_since_s > _PATIENCE_S)
