"""The only node that commands the base. It reads the raw scan itself, so no other node can blind it."""

import time
from functools import partial
from typing import Any

from geometry_msgs.msg import Twist, TwistStamped

from trundle.messages.decoder import stamp_of
from trundle.perception.surroundings import Perception
from trundle.planning.robot import Command, Robot
from trundle.planning.warmup import warm_guard
from trundle.planning.watchdog import TICK_S, Watchdog
from trundle.sensors.odometer import Odometer
from trundle.warmup import warm_perception
from trundle_ros import convert
from trundle_ros.node import StackNode, run

_FAREWELL_S = 0.1


class GuardNode(StackNode):
    def __init__(self) -> None:
        super().__init__("guard")
        odometer = Odometer()
        perception = Perception(self.settings, odometer, tracks_movers=False)
        self._watchdog = Watchdog(Robot.of(self.settings.robot), odometer)
        warm_perception()
        warm_guard()
        self._cmd_vel = self.node.create_publisher(Twist, "cmd_vel", 10)
        self._reason = ""
        self.listen(lidar=lambda scan: self._watchdog.see(perception.look(scan)), odometry=odometer.add)
        self.subscribe(TwistStamped, "trundle/cmd_vel_planned", self._on_command, 1)
        self.offer("trundle/emergency_stop", partial(self._set_emergency_stop, True))
        self.offer("trundle/release_emergency_stop", partial(self._set_emergency_stop, False))
        self.node.create_timer(TICK_S, self._on_tick)

    def close(self) -> None:
        self._cmd_vel.publish(Twist())
        time.sleep(_FAREWELL_S)  # Let it leave before the publisher goes.

    def _set_emergency_stop(self, engaged: bool) -> None:
        self._watchdog.emergency_stop = engaged
        self._on_tick()

    def _on_command(self, message: Any) -> None:
        wanted = Command(message.twist.linear.x, message.twist.angular.z)
        self._send(self._watchdog.want(wanted, stamp_of(message), self.now_ns))

    def _on_tick(self) -> None:
        if (stop := self._watchdog.tick(self.now_ns)) is not None:
            self._send(stop)

    def _send(self, command: Command) -> None:
        self._cmd_vel.publish(convert.twist_message(command))
        if command.reason and command.reason != self._reason:
            self.node.get_logger().info(f"Holding the robot back: {command.reason}", throttle_duration_sec=1.0)
        self._reason = command.reason


def main() -> None:
    run(GuardNode)
