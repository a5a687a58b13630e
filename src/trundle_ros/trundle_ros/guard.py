"""The only node that commands the base. It reads the raw scan itself, so no other node can blind it."""

import time
from contextlib import suppress
from functools import partial
from typing import Any

from geometry_msgs.msg import Twist, TwistStamped
from std_msgs.msg import String

from trundle.files.cache import state_folder
from trundle.messages.decoder import stamp_of
from trundle.perception.surroundings import Perception
from trundle.planning.robot import Command, Robot
from trundle.planning.warmup import warm_guard
from trundle.planning.watchdog import TICK_S, Watchdog
from trundle.sensors.odometer import Odometer
from trundle.warmup import warm_perception
from trundle_ros import convert
from trundle_ros.host import ERROR, OK, WARN, Health, Host, run
from trundle_ros.node import StackNode
from trundle_ros.topics import best_effort

_FAREWELL_S = 0.1
_MOVING_MPS = 0.2


class GuardNode(StackNode):
    def __init__(self, host: Host) -> None:
        super().__init__(host)
        self._odometer = odometer = Odometer()
        perception = Perception(self.settings, odometer, tracks_movers=False)
        self._watchdog = Watchdog(Robot.of(self.settings.robot), odometer)
        # A file, so that neither a crash nor a reboot releases it.
        self._latch = state_folder() / f"emergency-stop{host.get_namespace().rstrip('/').replace('/', '-')}"
        self._watchdog.emergency_stop = self._latch.exists()
        warm_perception()
        warm_guard()
        self._command_type = TwistStamped if self.settings.robot.stamped_commands else Twist
        self._cmd_vel = host.create_publisher(self._command_type, "cmd_vel", 10)
        self._stops = host.create_publisher(String, "trundle/guard_stop", 10)
        self._holds = host.create_publisher(String, "trundle/guard_hold", 1)
        self._reason = ""
        self.listen(lidar=lambda scan: self._watchdog.see(perception.look(scan)), odometry=odometer.add)
        self.subscribe(TwistStamped, "trundle/cmd_vel_planned", self._on_planned, 1)
        self.subscribe(self._command_type, "cmd_vel_teleop", self._on_teleop, best_effort(1))
        self.offer("trundle/emergency_stop", partial(self._set_emergency_stop, True))
        self.offer("trundle/release_emergency_stop", partial(self._set_emergency_stop, False))
        self.every(TICK_S, self._on_tick)

    def own_health(self) -> Health:
        level = ERROR if self._watchdog.emergency_stop else OK if self._reason in ("", "no command") else WARN
        return level, self._reason or "passing commands", {}

    def stand_down(self) -> None:
        self._send(Command())
        time.sleep(_FAREWELL_S)  # Let it leave before the publisher goes.

    def _set_emergency_stop(self, engaged: bool) -> str | None:
        self._watchdog.emergency_stop = True
        self._on_tick()
        with suppress(OSError):
            self._latch.touch() if engaged else self._latch.unlink()
        if self._latch.exists() != engaged:
            return f"The robot is stopped, but {self._latch} could not be {'written' if engaged else 'removed'}."
        self._watchdog.emergency_stop = engaged
        return None

    def _on_planned(self, message: Any) -> None:
        if not self._watchdog.is_operated(self.now_ns):
            self._send(self._watchdog.want(convert.command_from(message), stamp_of(message), self.now_ns))

    def _on_teleop(self, message: Any) -> None:
        self._send(self._watchdog.operate(convert.command_from(message), self.now_ns))

    def _on_tick(self) -> None:
        if (stop := self._watchdog.tick(self.now_ns)) is not None:
            self._send(stop)

    def _send(self, command: Command) -> None:
        twist = convert.twist_message(command)
        self._holds.publish(String(data=self._watchdog.hold(self.now_ns)))
        stamped = self._command_type is TwistStamped
        self._cmd_vel.publish(
            TwistStamped(header=convert.header(self.now_ns, self.decoder.base_frame), twist=twist) if stamped else twist
        )
        if command.reason and command.reason != self._reason:
            self.node.get_logger().info(f"Holding the robot back: {command.reason}", throttle_duration_sec=1.0)
            if command.reason != "short sight" and abs(self._odometer.velocity()[0]) > _MOVING_MPS:
                self._stops.publish(String(data=command.reason))
        self._reason = command.reason


def main() -> None:
    run("guard", GuardNode)
