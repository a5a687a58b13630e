"""Plays the scripts of things."""

import math
from collections import deque
from dataclasses import dataclass, replace

import numpy as np
import shapely

from trundle.geometry.plane import Pose2, compose, wrap
from trundle.sim.bodies import LYING_M, Body
from trundle.sim.district import KERB_M
from trundle.sim.lidar import SWEEP_S
from trundle.sim.scene import Scene
from trundle.sim.scripts import USUAL_SIZES_M, Step, Thing, Trigger

_TURN_RADPS, _CAR_TURN_RADPS = 8.0, 1.5
_CLEAR_M = 0.1


@dataclass(frozen=True)
class Cue:
    """What triggers go by."""

    time_s: float
    pose: Pose2
    footprint: shapely.Polygon
    speed_mps: float
    stopping_m: float
    """From a command to stop, with the base's delay and its real braking."""
    drove_m: float
    stood_s: float


class Actor:
    def __init__(self, thing: Thing, ground: Scene) -> None:
        self._thing, self._ground, self._script = thing, ground, deque(thing.script)
        self._size_m = thing.size_m or USUAL_SIZES_M[thing.kind]
        self._pose, self._lying = thing.pose, thing.lying
        self._present = not (thing.script and thing.script[0].do == "appear")
        self._ground_m = self._height_under()
        self._goal: Pose2 | None = None
        self._swept: shapely.Geometry | None = None
        self._free_since_s = self._walked_m = 0.0
        self._held = False
        self.body: Body | None = self._body(self._pose, 0.0) if self._present else None
        """As it moves during the present sweep."""

    def leave(self) -> None:
        self._script.clear()
        self._present, self._goal, self.body = False, None, None

    def step(self, cue: Cue) -> list["Actor"]:
        """By one sweep. Returns what it has set down."""
        boxes = []
        while self._script and self._goal is None and self._is_due(self._script[0], cue):
            boxes += self._begin(self._script[0], cue)
            if self._goal is None:
                self._end_step(cue.time_s)
        before = self._pose
        if self._goal is not None:
            self._advance(self._goal, self._script[0].speed_mps * SWEEP_S, cue)
        self.body = self._body(before, cue.time_s) if self._present else None
        return boxes

    def _is_due(self, step: Step, cue: Cue) -> bool:
        when = step.when
        if (
            cue.time_s + 1e-9 < max(when.at_s, self._free_since_s + when.after_s)
            or cue.drove_m < when.robot_drove_m
            or cue.stood_s < when.robot_stood_s
        ):
            return False
        if (reach_m := _reach_m(when, cue)) is None:
            return True
        if self._swept is None:
            self._swept = self._swept_by(step)
        return bool(cue.footprint.distance(self._swept) <= reach_m)

    def _swept_by(self, step: Step) -> shapely.Geometry:
        x, y, yaw = self._pose
        poses = [self._pose]
        if step.to is not None:
            heading = math.atan2(step.to[1] - y, step.to[0] - x)
            poses += [(x, y, heading), (*step.to, heading)]
        elif step.swing_deg is not None:
            poses += [(x, y, yaw + math.radians(step.swing_deg) * k / 8) for k in range(1, 9)]
        return shapely.GeometryCollection([self._still(pose).outline() for pose in poses]).convex_hull

    def _begin(self, step: Step, cue: Cue) -> list["Actor"]:
        x, y, yaw = self._pose
        if step.swing_deg is not None:
            self._goal = x, y, yaw + math.radians(step.swing_deg)
        elif place := step.to or (step.to_robot and compose(cue.pose, (*step.to_robot, 0.0))[:2]):
            self._goal = (*place, yaw)
        elif step.set_down_m is not None:
            at = compose(self._pose, ((self._size_m[0] + step.set_down_m[0]) / 2, 0.0, 0.0))[:2]
            return [Actor(Thing(kind="box", at=at, yaw_deg=math.degrees(yaw), size_m=step.set_down_m), self._ground)]
        elif step.do in ("lie", "stand"):
            self._lying = step.do == "lie"
        elif step.do is not None:
            self._present = step.do == "appear"
        return []

    def _end_step(self, time_s: float) -> None:
        self._script.popleft()
        self._goal, self._swept, self._free_since_s = None, None, time_s

    def _advance(self, goal: Pose2, stride_m: float, cue: Cue) -> None:
        x, y, yaw = self._pose
        if self._script[0].swing_deg is not None:
            left_m = abs(goal[2] - yaw) * self._size_m[0]
            pose = x, y, yaw + (goal[2] - yaw) * stride_m / max(left_m, stride_m)
        else:
            left_m = math.dist(goal[:2], (x, y))
            share = stride_m / max(left_m, stride_m)
            most_rad = (_CAR_TURN_RADPS if self._thing.kind == "car" else _TURN_RADPS) * SWEEP_S
            turn_rad = wrap(math.atan2(goal[1] - y, goal[0] - x) - yaw) if left_m else 0.0
            pose = x + share * (goal[0] - x), y + share * (goal[1] - y), yaw + min(max(turn_rad, -most_rad), most_rad)
        # Once it has stopped for the robot, it does not lunge as the robot moves off.
        if self._thing.stops_for_robot and (self._held or cue.stood_s > 0):
            self._held = cue.footprint.distance(self._still(pose).outline()) < _CLEAR_M
            if self._held:
                return
        self._pose, self._walked_m = pose, self._walked_m + stride_m
        self._ground_m = self._height_under()
        if left_m <= stride_m:
            self._end_step(cue.time_s + SWEEP_S)

    def _height_under(self) -> float:
        return float(self._ground.ground_m(np.array([self._pose[:2]]), KERB_M)[0])

    def _still(self, pose: Pose2) -> Body:
        kind, (length_m, width_m, height_m) = self._thing.kind, self._size_m
        if kind == "door":
            pose = compose(pose, (length_m / 2, 0.0, 0.0))
        if self._lying and kind == "dog":
            height_m *= 0.55
        elif self._lying:
            length_m, height_m = max(length_m, height_m), min(LYING_M, 0.6 * width_m)
        sizes_m, action = (length_m, width_m, height_m), "fallen" if self._lying else "standing"
        return Body(kind, pose, np.zeros(2), self._ground_m, *sizes_m, action=action, bottom_m=self._thing.bottom_m)

    def _body(self, before: Pose2, time_s: float) -> Body:
        body = self._still(before)
        if body.kind == "plant":  # Each sways at a rate of its own, of 0.4 to 0.8 Hz.
            rate_hz = 0.4 + 0.4 * (7.3 * sum(before[:2]) % 1.0)
            return replace(body, stride_m=self._thing.sway_m * math.sin(math.tau * rate_hz * time_s))
        if before == self._pose:
            return body
        velocity_mps = np.subtract(self._still(self._pose).pose[:2], body.pose[:2]) / SWEEP_S
        stride_m = 0.34 * body.width_m * math.sin(7.5 * self._walked_m / body.height_m)
        return replace(
            body, velocity_mps=velocity_mps, stride_m=stride_m, action="fallen" if self._lying else "walking"
        )


def _reach_m(when: Trigger, cue: Cue) -> float | None:
    reaches_m = (
        when.robot_within_m,
        when.robot_within_s and when.robot_within_s * cue.speed_mps,
        None if when.robot_spare_m is None else when.reaction_s * cue.speed_mps + cue.stopping_m + when.robot_spare_m,
    )
    return max((each for each in reaches_m if each is not None), default=None)
