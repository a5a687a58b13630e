"""The only node that commands the base. It reads the raw sensors itself, so no other node can blind it."""

import time
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from geometry_msgs.msg import Twist, TwistStamped
from std_msgs.msg import Empty, String

from trundle.messages.decoder import stamp_of
from trundle.perception.perception import Perception
from trundle.perception.warmup import warm_perception
from trundle.robot import reasons
from trundle.robot.chassis import Robot
from trundle.robot.command import Command
from trundle.robot.kinematics import STILL_MPS
from trundle.safety.guard import TICK_S, Guard
from trundle.safety.raw_returns import view_of
from trundle.safety.state import SafetyState
from trundle.safety.warmup import warm_guard, warm_raw_returns
from trundle.safety.watchdog import STALE_NS
from trundle.sensors.measurements import Bump, NearField, Scan
from trundle.sensors.odometer import Odometer
from trundle_msgs.msg import Mission, Safety, Surroundings
from trundle_ros import convert
from trundle_ros.ackermann import AckermannOutput
from trundle_ros.host import ERROR, OK, WARN, Health, Host, run
from trundle_ros.node import StackNode
from trundle_ros.topics import CONFIRMED_CLEAR, best_effort

_FAREWELL_S = 0.1
_MOVING_MPS = 0.2
_ASK_AFTER_NS = 2 * 10**9
_ROUTINE = (reasons.SHORT_SIGHT, reasons.CHASSIS, reasons.BLIND_CORNER, reasons.SOMEONE_COMING, reasons.PASSING_CLOSE)
"""They trim a command, and are no stop to save the black box for."""


class GuardNode(StackNode):
    def __init__(self, host: Host) -> None:
        super().__init__(host)
        robot, self._odometer = self.settings.robot, Odometer()
        self._perception, self._guard = (
            Perception(self.settings, self._odometer, outside=False),
            Guard(Robot.of(robot)),
        )
        # A file, so that neither a crash nor a reboot releases it.
        self._latch = self.own_file("emergency-stop")
        self._guard.emergency_stop = self._latch.exists()
        for warm in (warm_perception, warm_guard, warm_raw_returns):
            warm()
        self._command_type = TwistStamped if robot.stamped_commands else Twist
        self._cmd_vel = host.create_publisher(self._command_type, "cmd_vel", 10)
        self._ackermann = AckermannOutput(host, robot.ackermann_wheelbase_m) if robot.ackermann_wheelbase_m else None
        self._safety = host.create_publisher(Safety, "trundle/safety", 10)
        self._stops = host.create_publisher(String, "trundle/guard_stop", 10)
        self._confirmed = host.create_publisher(Empty, CONFIRMED_CLEAR, 1)
        self._reason, self._has_unvouched_ground, self._hemmed_ns = "", False, 0
        self.listen(
            lidar=self._on_scan, odometry=self._odometer.add, imu=self._perception.add, near_field=self._on_near_field
        )
        self._mission_ns = 0
        self.subscribe(Mission, "trundle/mission", self._on_mission, 1)
        self.subscribe(
            Surroundings, "trundle/surroundings", lambda m: self._guard.see_tracks(convert.surroundings_from(m)), 1
        )
        self.subscribe(TwistStamped, "trundle/cmd_vel_planned", self._on_planned, 1)
        self.subscribe(self._command_type, "cmd_vel_teleop", self._on_teleop, best_effort(1))
        self.offer("trundle/emergency_stop", partial(self._set_emergency_stop, True))
        self.offer("trundle/release_emergency_stop", partial(self._set_emergency_stop, False))
        self.offer("trundle/confirm_clear", self._confirm_clear)
        self.every(TICK_S, self._on_tick)

    def own_health(self) -> Health:
        level = ERROR if self._guard.emergency_stop else OK if self._reason in ("", reasons.NO_COMMAND) else WARN
        return level, self._reason or "passing commands", {}

    def stand_down(self) -> None:
        self._to_base(Command())
        time.sleep(_FAREWELL_S)  # Let it leave before the publisher goes.

    def _set_emergency_stop(self, engaged: bool) -> str | None:
        self._guard.emergency_stop = True
        self._on_tick()
        with suppress(OSError):
            self._latch.touch() if engaged else self._latch.unlink()
        if self._latch.exists() != engaged:
            return f"The robot is stopped, but {self._latch} could not be {'written' if engaged else 'removed'}."
        self._guard.emergency_stop = engaged
        return None

    def _confirm_clear(self) -> None:
        self._perception.confirm_clear()
        self._guard.confirm_clear()
        self._confirmed.publish(Empty())

    def _on_near_field(self, reading: NearField) -> None:
        if not isinstance(reading, Bump):
            self._perception.add(reading)
            return
        self._guard.bump(reading)
        if reading.pressed:
            self._on_tick()

    def _on_mission(self, message: Any) -> None:
        self._guard.on_road = message.phase == Mission.CROSSING
        self._mission_ns = self.now_ns

    def _on_scan(self, scan: Scan) -> None:
        seen = self._perception.look(scan)
        self._has_unvouched_ground = bool(len(seen.unvouched))
        self._guard.see(view_of(scan, seen, self._odometer, self.settings.robot))

    def _on_planned(self, message: Any) -> None:
        if not self._guard.is_operated(now_ns := self.now_ns):
            wanted, motion = convert.command_from(message), self._odometer.motion(now_ns)
            self._send(self._guard.check(wanted, stamp_of(message), now_ns, motion))

    def _on_teleop(self, message: Any) -> None:
        now_ns = self.now_ns
        self._send(self._guard.operate(convert.command_from(message), now_ns, self._odometer.motion(now_ns)))

    def _on_tick(self) -> None:
        now_ns = self.now_ns
        self._guard.on_road &= abs(now_ns - self._mission_ns) <= STALE_NS
        if (safety := self._guard.tick(now_ns, self._odometer.motion(now_ns))) is not None:
            self._send(safety)

    def _with_request(self, safety: SafetyState) -> SafetyState:
        """The planner cannot ask for a guard that knows less than it does, as after a restart, or in a survey."""
        is_hemmed = safety.intervention == reasons.UNSEEN_GROUND and abs(safety.command.speed) < STILL_MPS
        if not (is_hemmed and self._has_unvouched_ground):
            self._hemmed_ns = 0
            return safety
        self._hemmed_ns = self._hemmed_ns or self.now_ns
        if abs(self.now_ns - self._hemmed_ns) < _ASK_AFTER_NS:
            return safety
        return replace(safety, intervention=reasons.NEEDS_CONFIRMATION, holds=True)

    def _send(self, safety: SafetyState) -> None:
        safety = self._with_request(safety)
        if self._clocks.fault and safety.intervention in (reasons.NO_ODOMETRY, reasons.NO_SCAN):
            safety = replace(safety, intervention=reasons.CLOCKS)
        self._to_base(safety.command)
        self._safety.publish(convert.safety_message(safety, self.decoder.base_frame))
        if (reason := safety.intervention) and reason != self._reason:
            self.node.get_logger().info(f"Holding the robot back: {reason}", throttle_duration_sec=1.0)
            if reason not in _ROUTINE and abs(self._odometer.velocity()[0]) > _MOVING_MPS:
                self._stops.publish(String(data=reason))
        self._reason = reason

    def _to_base(self, command: Command) -> None:
        header, twist = convert.header(self.now_ns, self.decoder.base_frame), convert.twist_message(command)
        self._cmd_vel.publish(TwistStamped(header=header, twist=twist) if self._command_type is TwistStamped else twist)
        if self._ackermann:
            self._ackermann.send(command, header)


def main() -> None:
    run("guard", GuardNode)
