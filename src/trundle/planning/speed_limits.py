"""The one list of speed limits: the mission's, the camera's, the user's, and those that keep within the one check."""

import math
from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from typing import Protocol

import numpy as np

from trundle.geometry.plane import Polyline, to_body
from trundle.mission.corridor import Corridor
from trundle.mission.route_limits import approach_mps
from trundle.perception.world import World
from trundle.planning.plan import Path
from trundle.plugins import load_plugin
from trundle.robot import reasons
from trundle.robot.chassis import Robot
from trundle.robot.command import SpeedLimit
from trundle.robot.delay import Outlook
from trundle.robot.kinematics import stopping_distance_m
from trundle.safety.risks import CLOSE_MPS, CREEP_MPS, Risks
from trundle.safety.stopping import by_reason, passing_speeds_mps

_STATION_M = 0.35  # Half of a body's length, so that nothing is passed between two.
_BRAKING_SHARE = 0.85  # Of the measured braking. The rest is the reserve.
_FLOORS_MPS = {
    reasons.UNSEEN_GROUND: 0.2,  # The controller makes the stop itself.
    reasons.SOMEONE_COMING: CREEP_MPS - 0.02,
    reasons.BLIND_CORNER: CREEP_MPS - 0.02,
    reasons.PASSING_CLOSE: CLOSE_MPS - 0.08,
}
_STEADIED_CYCLES = 3  # An edge or a track may flicker.


class SpeedRule(Protocol):
    def limit(self, world: World, corridor: Corridor) -> SpeedLimit | None:
        """Asked on every cycle in which there is somewhere to go. The robot gets down to it by ordinary braking."""


class SpeedLimits:
    def __init__(self, robot: Robot, plugins: Sequence[str] = ()) -> None:
        self._rules: list[SpeedRule] = [Actions(), *(load_plugin(name, SpeedRule, robot) for name in plugins)]
        self._recent_mps = {reason: deque[float](maxlen=_STEADIED_CYCLES) for reason in _FLOORS_MPS}

    def of(self, world: World, corridor: Corridor) -> tuple[SpeedLimit, ...]:
        """The lowest first. One that is not a number counts as zero."""
        found = (limit for rule in self._rules if (limit := rule.limit(world, corridor)) is not None)
        limits = [SpeedLimit(max(corridor.least_mps, float(speed_mps)), str(reason)) for speed_mps, reason in found]
        limits = limits or [SpeedLimit(math.inf, "")]
        return tuple(sorted([*corridor.limits, *limits], key=lambda limit: limit.speed_mps))

    def within_the_check(self, risks: Risks, path: Path, outlook: Outlook) -> list[SpeedLimit]:
        """The speeds from which ordinary braking gets down to what the check will pass, all along the path."""
        robot, line = outlook.robot, Polyline(path.points)
        limits, pace_mps = robot.limits(), max(abs(outlook.state[3]), CREEP_MPS)
        limits = limits._replace(accel_mps2=_BRAKING_SHARE * limits.accel_mps2)
        reach_m = stopping_distance_m(min(pace_mps + 0.5, limits.speed_mps), robot.delay, robot.usual_accel)
        ahead_m = np.arange(0.0, max(min(reach_m, line.length_m), 1e-3), _STATION_M)
        here, near, far = line.at(ahead_m + np.array([[0.0], [0.5], [1.0]])) @ (1.0, 1j)
        turns_rad, yaws_rad = np.angle((far - near) * np.conj(near - here) + 1e-9), np.angle(near - here)
        stations = np.column_stack(
            [here.real, here.imag, yaws_rad - turns_rad / 2, turns_rad / 0.5, ahead_m / pace_mps]
        )
        if not path.backwards and abs(outlook.state[3]) > CREEP_MPS:  # It is not always on its path.
            stations[0, :4] = *outlook.state[:3], outlook.commanded[1] / outlook.state[3]
        later, found = replace(outlook, hold_s=outlook.hold_s + 0.05, standing_s=outlook.standing_s + 0.05), []
        for reason, some in by_reason(risks).items():
            speeds_mps = np.maximum(passing_speeds_mps(later, limits, some, stations), _FLOORS_MPS[reason])
            pairs = zip(ahead_m.tolist(), speeds_mps.tolist(), strict=True)
            self._recent_mps[reason].append(min(approach_mps(robot, *pair) for pair in pairs))
            found.append(SpeedLimit(min(self._recent_mps[reason]), reason))
        return found


class Actions:
    """What the camera has seen people do."""

    _RESPONSES = (  # The action, its reach in metres, and the limit.
        ("waving", 10.0, SpeedLimit(0.0, reasons.WAVING)),
        ("fallen", 5.0, SpeedLimit(0.5, reasons.FALLEN)),
        ("running", 12.0, SpeedLimit(0.8, reasons.RUNNING)),
    )

    def limit(self, world: World, corridor: Corridor) -> SpeedLimit | None:
        for action, reach_m, limit in self._RESPONSES:
            for x, y in (to_body(world.pose, np.array([p.x, p.y])) for p in world.actions if p.action == action):
                if math.hypot(x, y) < reach_m and (x > 0 or action != "waving"):
                    return limit
        return None
