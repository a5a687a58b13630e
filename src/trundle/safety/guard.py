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
from trundle.robot.kinematics import Motion
from trundle.safety.collision_monitor import View, checked
from trundle.safety.state import SafetyState
from trundle.safety.stopping import braking
from trundle.safety.watchdog import STALE_NS, EncoderWatch, fault_of

TICK_S = 0.025  # 10 cm at 15 km/h.
_OPERATOR_NS = 10**9  # An operator keeps the controls through a few dropped messages.


class Guard:
    def __init__(self, robot: Robot) -> None:
        self._limits, self._log, self._encoders = robot.limits(), CommandLog(robot), EncoderWatch(robot.delay)
        self._view = View(0, None)
        self._scan_ns: int | None = None
        self._obstacles: Floats = np.empty((0, 2))
        """The last that were seen, for the stop of a robot that has gone blind."""
        self._people: Floats = np.empty((0, 4))
        self._people_ns = 0
        self._wanted_ns: int | None = None
        self._operated_ns: int | None = None
        self._sent, self._sent_ns = Command(), 0
        self.emergency_stop = False
        """While set, nothing moves the robot."""

    @property
    def standing(self) -> Command:
        """The last command that was sent."""
        return self._sent

    def see(self, view: View) -> None:
        self._view, self._scan_ns = view, view.stamp_ns
        self._obstacles = self._obstacles if view.obstacles is None else view.obstacles

    def see_tracks(self, seen: Surroundings) -> None:
        """Perception's. Without them, as in a survey, people are obstacles where they stand."""
        self._people_ns, self._people = seen.stamp_ns, seen.people()[:, 1:]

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
        if (fault := self._fault(now_ns, motion)) or motion is None:
            return self._send(wanted, 0.0, 0.0, fault, stamp_ns, now_ns, holds=True)
        outlook, velocity = self._log.outlook(t, motion), (float(wanted.speed), float(wanted.yaw_rate))
        refusal = (
            reasons.BLIND
            if self._view.obstacles is None
            else ""
            if math.isfinite(sum(velocity))
            else reasons.INVALID_COMMAND
        )
        speed, yaw_rate, reason = self._checked(
            braking(outlook, self._limits) if refusal else velocity, outlook, now_ns
        )
        if self._encoders.are_dead(t, motion, speed, yaw_rate):
            speed, yaw_rate, reason = 0.0, 0.0, reasons.NO_MOTION
        holds = bool(refusal) or (reason == reasons.SHORT_SIGHT and not speed)
        return self._send(wanted, speed, yaw_rate, refusal or reason, stamp_ns, now_ns, holds)

    def tick(self, now_ns: int, motion: Motion | None) -> SafetyState | None:
        """What to send if the standing command may stand no longer. Hosts call this every TICK_S."""
        if (fault := self._fault(now_ns, motion)) or motion is None:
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

    def _fault(self, now_ns: int, motion: Motion | None) -> str:
        return (
            reasons.EMERGENCY_STOP if self.emergency_stop else fault_of(now_ns, motion, self._scan_ns, self._wanted_ns)
        )

    def _checked(self, velocity: tuple[float, float], outlook: Outlook, now_ns: int) -> tuple[float, float, str]:
        people = self._people[: len(self._people) * (abs(now_ns - self._people_ns) <= STALE_NS)].copy()
        people[:, :2] += people[:, 2:] * ((now_ns - self._people_ns) * 1e-9)
        return checked(*velocity, outlook, self._limits, self._view, self._obstacles, people)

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
