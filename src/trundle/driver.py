"""The middle of the pipeline, wired once: world model, mission, behavior and controller.

The planning node, `Stack` and `Navigator` each hold one, between their perception and their guard.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache

import numpy as np

from trundle.arrays import Floats
from trundle.control.dwa import Controller
from trundle.localization.estimate import Estimate
from trundle.mission.corridor import Hold, Progress
from trundle.mission.direct import DirectMission
from trundle.mission.lane_watch import hidden_among
from trundle.mission.stage import MissionStage
from trundle.mission.status import Phase, Status
from trundle.perception.acting import Acting
from trundle.perception.costmap import costmap_around
from trundle.perception.ground import Ground
from trundle.perception.prediction import Forecast
from trundle.perception.surroundings import Surroundings
from trundle.perception.track import RUNNING_MPS, Track
from trundle.perception.world import WorldModel
from trundle.planning.behavior import Behavior
from trundle.planning.intent import intent_of
from trundle.planning.modes import Mode, Switch
from trundle.robot import reasons
from trundle.robot.chassis import Robot
from trundle.robot.command import Command, SpeedLimit
from trundle.robot.delay import CommandLog
from trundle.robot.kinematics import Motion
from trundle.safety.state import SafetyState
from trundle.settings import PluginSettings, RobotSettings

_GUARD_SILENT_NS = 600_000_000  # It answers every command, and `Navigator` may be stepped as seldom as twice a second.
_SIGHTLESS_S = 8.0  # As long as the robot waits at a blocked way before it asks for help.
_CAUTIONS = (
    reasons.WAVING,
    reasons.FALLEN,
    reasons.RUNNING,
    reasons.STRIP,
    reasons.NO_CAMERA,
    reasons.CAMERA_WRONG,
    reasons.ASKING_TO_PASS,
)


@dataclass(frozen=True, eq=False)
class Decision:
    command: Command
    """For the guard to check."""
    status: Status
    limits: tuple[SpeedLimit, ...] = ()
    """All that are below the top speed, the lowest first."""
    path: Floats = field(default_factory=lambda: np.empty((0, 2)))
    switch: Switch | None = None
    """The latest change of planner."""
    progress: Progress = field(default_factory=Progress)
    safety: SafetyState = field(default_factory=lambda: SafetyState(0))
    """The guard's answer to the cycle before."""
    forecast: Forecast | None = None

    @property
    def reason(self) -> str:
        """Why the robot is slow or stands, for whoever cannot wait for the guard's answer."""
        return self.safety.intervention or self.command.reason


class Driver:
    """Whatever comes at its own pace is noted; a scan's surroundings run a cycle."""

    def __init__(
        self, robot: Robot, mission: MissionStage, plugins: PluginSettings, side: float = -1.0, only: Mode | None = None
    ) -> None:
        self._robot, self._log = robot, CommandLog(robot)
        self._world, self._mission = WorldModel(), mission
        self._behavior, self._controller = Behavior(robot, plugins, side, only), Controller(robot, plugins.critics)
        self._estimate: Estimate | None = None
        self._safety, self._progress, self._had_sight_s = SafetyState(0), Progress(), math.inf

    @property
    def switches(self) -> list[Switch]:
        return list(self._behavior.switches)

    def locate(self, estimate: Estimate) -> None:
        self._estimate = estimate

    def see_ground(self, ground: Ground) -> None:
        self._world.see_ground(ground)

    def see_actions(self, stamp_ns: int, people: Iterable[Acting]) -> None:
        self._world.see_actions(stamp_ns, people)

    def hear(self, safety: SafetyState) -> None:
        """What the guard sent in the end."""
        self._safety = safety
        self._log.record(safety.stamp_ns * 1e-9, safety.command.speed, safety.command.yaw_rate)

    def step(self, seen: Surroundings, motion: Motion | None, silent: Sequence[str] = ()) -> Decision:
        """`silent` names the camera's nodes that have died or hung."""
        if motion is None or not motion.is_valid:
            reason = reasons.NO_ODOMETRY if motion is None else reasons.INVALID_ODOMETRY
            return Decision(Command(reason=reason), self._mission.status(), progress=self._progress)
        safety, missing = self._safety, reasons.NODE_SILENT.format(silent[0]) if silent else ""
        if abs(seen.stamp_ns - safety.stamp_ns) > _GUARD_SILENT_NS:
            safety = SafetyState(seen.stamp_ns, intervention=reasons.NODE_SILENT.format("guard"), holds=True)
        if missing and not safety.holds:
            safety = replace(safety, intervention=missing, holds=True)

        world = self._world.update(seen, motion)
        self._log.observe(world.t, motion)
        outlook = self._log.outlook(world.t, motion)
        task = self._mission.step(world, self._estimate, safety, self._progress)
        status = self._mission.status()
        if missing and status.phase is not Phase.CROSSING:
            task = Hold(missing, urgent=True)
        if status.phase is Phase.CROSSING:
            # The crossing says what to do about traffic. Swerving from it too would only keep the robot on the road.
            world = replace(world, forecast=world.forecast.slower_than(RUNNING_MPS))
        plan = self._behavior.step(world, task, safety, outlook)
        command = self._controller.command(world, plan, outlook)

        self._log.record(world.t, command.speed, command.yaw_rate)
        self._progress = plan.progress
        limits = tuple(limit for limit in plan.limits if limit.speed_mps < self._robot.top_speed)
        caution = missing or next((limit.reason for limit in limits if limit.reason in _CAUTIONS), "")
        status = replace(status, trouble=self._trouble(world.t, safety) or status.trouble, caution=caution)
        status = replace(status, intent=intent_of(status, plan, world.pose))
        path, switches = plan.path.points if plan.path else np.empty((0, 2)), self._behavior.switches
        return Decision(
            command, status, limits, path, switches[-1] if switches else None, plan.progress, safety, world.forecast
        )

    def _trouble(self, t: float, safety: SafetyState) -> str:
        """A robot that cannot see the ground is not stalled, but it does need help."""
        sightless = safety.holds and safety.intervention == reasons.SHORT_SIGHT
        self._had_sight_s = min(self._had_sight_s, t) if sightless else t
        if safety.intervention == reasons.BUMPED:
            return reasons.BUMPED
        return self._progress.trouble or (reasons.NO_PROGRESS if t - self._had_sight_s > _SIGHTLESS_S else "")


@cache
def warm_planning(steers: bool = False) -> None:
    """Compiles these stages' kernels, or loads them from the cache, so that no cycle ever waits for one.

    A wall calls for A*, and then walkers call for informed sampling. `steers` is for a base with a turning radius.
    """
    mission, wall = DirectMission(), np.column_stack([np.full(20, 2.0), np.linspace(-0.5, 0.5, 20)])
    robot = Robot.of(RobotSettings(min_turn_radius_m=2.0 * steers))
    driver = Driver(robot, mission, PluginSettings())
    hidden_among(wall, wall)
    mission.go_to(np.array([5.0, 0.0]))
    costmap_around(wall[0], 1.0, 0.1, wall, robot.limits()).clearance_m(wall[0])  # For users' planners.
    for step in range(8):
        people = [Track(k, "person", 4.0 - 0.1 * step, y, -1.0, 0.0) for k, y in enumerate((-1.0, 1.0)) if step > 3]
        seen = Surroundings(step * 10**8, wall, (9.0, 9.0), tuple(people), wall, occlusions=wall[:1])
        driver.step(seen, Motion(step / 10, (0.0, 0.0, math.pi * steers), (0.0, 0.0)))
