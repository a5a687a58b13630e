"""The guard: the watchdog and the collision monitor, over every command and again on every tick."""

import math
from dataclasses import replace

import numpy as np

from trundle.arrays import Floats
from trundle.perception.surroundings import Surroundings
from trundle.robot import reasons
from trundle.robot.chassis import Robot
from trundle.robot.command import Command
from trundle.robot.delay import CommandLog, Outlook
from trundle.robot.kinematics import STILL_MPS, Motion
from trundle.safety.collision_monitor import View, checked
from trundle.safety.risks import Risks
from trundle.safety.state import SafetyState
from trundle.safety.stopping import braking
from trundle.safety.watchdog import STALE_NS, EncoderWatch, fault_of
from trundle.sensors.measurements import Bump

TICK_S = 0.025  # 10 cm at 15 km/h.
_OPERATOR_NS = 10**9  # An operator keeps the controls through a few dropped messages.


class Guard:
    def __init__(self, robot: Robot) -> None:
        self._log, self._encoders = CommandLog(robot), EncoderWatch(robot.delay)
        self._view = View(0, None)
        self._scan_ns: int | None = None
        self._obstacles: Floats = np.empty((0, 2))
        """The last that were seen, for the stop of a robot that has gone blind."""
        self._reported, self._reported_ns = Risks(), 0
        self._pressed, self._bumped_mps, self._speed_mps = False, 0.0, 0.0
        self._wanted_ns: int | None = None
        self._operated_ns: int | None = None
        self._sent, self._sent_ns = Command(), 0
        self.emergency_stop = False
        """While set, nothing moves the robot."""
        self.on_road = False
        """While set, the robot is not slowed for what only may happen."""

    @property
    def standing(self) -> Command:
        """The last command that was sent."""
        return self._sent

    def see(self, view: View) -> None:
        self._view, self._scan_ns = view, view.stamp_ns
        self._obstacles = self._obstacles if view.obstacles is None else view.obstacles

    def see_tracks(self, seen: Surroundings) -> None:
        """From another process's perception, for the tracks that reach only it: those of the user's plugins."""
        reported = tuple(each for each in seen.tracks if not each.height_m)
        self._reported_ns, self._reported = seen.stamp_ns, Risks.of(replace(seen, tracks=reported, tentative=()))

    def bump(self, bump: Bump) -> None:
        """A touch holds the robot while it lasts. If the robot drove into it, that is until `confirm_clear`."""
        if bump.pressed and not self._pressed and abs(self._speed_mps) > 2 * STILL_MPS:
            self._bumped_mps = self._speed_mps
        self._pressed = bump.pressed

    def confirm_clear(self) -> None:
        self._bumped_mps = 0.0

    def operate(self, command: Command, now_ns: int, motion: Motion | None) -> SafetyState:
        """An operator needs no pose in the map, but is guarded like the planner."""
        self._operated_ns = now_ns
        return replace(self.check(command, now_ns, now_ns, motion), operated=True)

    def is_operated(self, now_ns: int) -> bool:
        """Planned commands are to be ignored while this holds."""
        return self._operated_ns is not None and abs(now_ns - self._operated_ns) < _OPERATOR_NS

    def check(self, wanted: Command, stamp_ns: int, now_ns: int, motion: Motion | None) -> SafetyState:
        """What to send in answer to a command that was planned from the scan at `stamp_ns`."""
        t, self._wanted_ns = now_ns * 1e-9, stamp_ns
        if motion is not None and motion.is_valid:
            self._log.observe(t, motion)
        if (fault := self._fault(now_ns, motion, wanted.speed)) or motion is None:
            return self._send(wanted, 0.0, 0.0, fault, stamp_ns, now_ns, holds=True)
        outlook, velocity = self._log.outlook(t, motion), (float(wanted.speed), float(wanted.yaw_rate))
        refusal = "" if math.isfinite(sum(velocity)) else reasons.INVALID_COMMAND
        refusal = reasons.BLIND if self._view.obstacles is None else refusal
        speed, yaw_rate, reason = self._checked(
            braking(outlook, outlook.robot.limits()) if refusal else velocity, outlook, now_ns
        )
        if self._encoders.are_dead(t, motion, speed, yaw_rate):
            speed, yaw_rate, reason = 0.0, 0.0, reasons.NO_MOTION
        holds = bool(refusal) or (reason == reasons.SHORT_SIGHT and not speed)
        return self._send(wanted, speed, yaw_rate, refusal or reason, stamp_ns, now_ns, holds)

    def tick(self, now_ns: int, motion: Motion | None) -> SafetyState | None:
        """What to send if the standing command may stand no longer. Hosts call this every TICK_S."""
        if (fault := self._fault(now_ns, motion, self._sent.speed)) or motion is None:
            return self._send(self._sent, 0.0, 0.0, fault, now_ns, now_ns, holds=True)
        standing = self._sent.speed, self._sent.yaw_rate
        if not any(standing) or now_ns == self._sent_ns:
            return None
        fresh, age_s = self._log.outlook(now_ns * 1e-9, motion), abs(now_ns - self._sent_ns) * 1e-9
        rest = replace(fresh, hold_s=max(fresh.hold_s - age_s, 0.0), standing_s=max(fresh.standing_s - age_s, 0.0))
        if not self._checked(standing, rest, now_ns)[2]:
            return None
        # A new command starts the base's timeout anew, so it is checked for the whole of that.
        speed, yaw_rate, reason = self._checked(standing, replace(fresh, period_s=min(age_s, fresh.period_s)), now_ns)
        return self._send(self._sent, speed, yaw_rate, reason, now_ns, now_ns) if reason else None

    def _fault(self, now_ns: int, motion: Motion | None, wanted_mps: float) -> str:
        self._speed_mps = self._sent.speed if motion is None else motion.velocity[0]
        if self.emergency_stop:
            return reasons.EMERGENCY_STOP
        backs_off = self.is_operated(now_ns) and wanted_mps * self._bumped_mps <= 0.0
        if (self._pressed or self._bumped_mps) and not backs_off:
            return reasons.BUMPED
        return fault_of(now_ns, motion, self._scan_ns, self._wanted_ns)

    def _checked(self, velocity: tuple[float, float], outlook: Outlook, now_ns: int) -> tuple[float, float, str]:
        risks = self._view.risks.later((now_ns - self._view.stamp_ns) * 1e-9)
        fresh = abs(now_ns - self._reported_ns) <= STALE_NS and len(self._reported.movers)
        reported = [self._reported.later((now_ns - self._reported_ns) * 1e-9).movers] if fresh else []
        risks = replace(risks, solid=self._obstacles, movers=np.vstack([risks.movers, *reported]))
        return checked(*velocity, outlook, self._view, risks.on_a_road() if self.on_road else risks)

    def _send(
        self,
        wanted: Command,
        speed: float,
        yaw_rate: float,
        reason: str,
        stamp_ns: int,
        now_ns: int,
        holds: bool = False,
    ) -> SafetyState:
        self._sent, self._sent_ns = (
            Command(float(speed), float(yaw_rate), wanted.planner, reason or wanted.reason),
            now_ns,
        )
        self._log.record(now_ns * 1e-9, speed, yaw_rate)
        return SafetyState(stamp_ns, self._sent, reason, holds)
