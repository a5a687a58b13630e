"""The simulated robot with an operator beside it. Time is simulated and waits for the nodes' answers."""

import os
import signal
import subprocess
from itertools import pairwise

import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from launcher import prefix_of
from std_srvs.srv import Trigger

from trundle.messages.decoder import stamp_of
from trundle.settings import RobotSettings, Settings
from trundle_msgs.msg import Localization, Mission
from trundle_ros import convert
from trundle_ros.dds import keep_to_this_machine
from trundle_ros.sim_robot import SimRobot

PROGRAMS = prefix_of("trundle_ros") / "lib/trundle_ros"
NODES = ("guard", "localization", "perception", "planning", "display", "black_box")


def join(launch):
    os.environ.update(launch.environment)
    keep_to_this_machine()
    rclpy.init(args=[])


class Operator(SimRobot):
    def __init__(self, launch, scenario, namespace="/", stamped=False):
        node = rclpy.create_node("robot", namespace=namespace)
        super().__init__(node, scenario, Settings(robot=RobotSettings(stamped_commands=stamped)))
        self.launch, self.commands = launch, []
        self.mission, self.estimate, self.health, self.patience_s = Mission(), Localization(), {}, 0.02
        self.node.create_subscription(Mission, "trundle/mission", lambda m: setattr(self, "mission", m), 10)
        self.node.create_subscription(Localization, "trundle/localization", lambda m: setattr(self, "estimate", m), 10)
        self.node.create_subscription(DiagnosticArray, "/diagnostics", self._on_diagnostics, 50)
        self.base, self.clients = self.world.base, []

    def on_command(self, message):
        super().on_command(message)
        command = convert.command_from(message)
        self.commands.append((self.world.now_ns, command.speed, command.yaw_rate))

    def signal(self, name, number):
        if pid := self.launch.nodes().get(name):
            os.kill(pid, number)

    def _on_diagnostics(self, message):
        for status in message.status:
            self.health[status.name.rpartition("/")[2]] = status.message

    def run(self, seconds, until=lambda: False):
        for _ in range(round(seconds * 10)):
            end_ns = self.sweep()
            self.spin(
                self.patience_s,
                lambda end_ns=end_ns: min(stamp_of(self.mission), stamp_of(self.estimate) + 10**8) >= end_ns,
            )
            self.spin(0.015)
            if until():
                break
        return until()

    def wait_for(self, *names):
        self.patience_s = 0.2
        for name in names:
            self.health.pop(name, None)
        assert self.spin(300, lambda: set(names) <= self.health.keys()), f"{names} did not come up"
        self.spin(1.0)
        self.patience_s = 3.0

    def call(self, kind, service, **fields):
        client = self.node.create_client(kind, service)
        assert self.spin(30, client.service_is_ready), f"{service} is not offered"
        self.spin(0.2)
        future = client.call_async(kind.Request(**fields))
        assert self.spin(120, future.done), service
        self.node.destroy_client(client)
        return future.result()

    def trigger(self, service):
        return self.call(Trigger, f"trundle/{service}").success

    def deliver(self, *words):
        command = [PROGRAMS / "deliver", *words, "--ros-args", "-r", f"__ns:={self.node.get_namespace()}"]
        self.clients.append(subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True))
        return self.clients[-1]

    def outcome(self, process):
        assert self.run(60, lambda: process.poll() is not None)
        return process.returncode, process.stdout.read()

    def at_speed(self):
        return self.run(40, lambda: self.base.speed_mps > 1.3 and self.commands[-1][1] >= self.base.speed_mps)

    def seconds_to_brake(self, name, number):
        """From the signal until a command to brake, or for the guard, until the base does so by itself."""
        assert self.at_speed(), f"before {name}: {self.mission}"
        start_ns, start_mps, self.patience_s = self.world.now_ns, self.base.speed_mps, 0.3
        (parent := self.launch.programs["stack"].process).send_signal(signal.SIGSTOP)  # No respawn yet.
        self.signal(name, number)
        self.spin(0.3)  # What the node had already sent arrives before time goes on.
        speeds_mps = {start_ns: start_mps}

        def has_stopped():
            speeds_mps[self.world.now_ns] = self.base.speed_mps
            self.spin(0.05)  # Silence is also timed by the wall's clock, so do not outrun that.
            return not self.base.speed_mps

        self.run(1.6, has_stopped)
        slowed_ns = [t for (_, before), (t, after) in pairwise(speeds_mps.items()) if after < before - 0.03]
        parent.send_signal(signal.SIGCONT)
        if name == "guard":
            return (slowed_ns[0] - start_ns) * 1e-9, self.base.speed_mps
        # Braking begins after the last command that is not well below the one before it.
        sent = self.commands
        last = max(k for k in range(1, len(sent)) if sent[k][1] > max(sent[k - 1][1] - 0.1, 0.1))
        return (sent[last + 1][0] - start_ns) * 1e-9, self.base.speed_mps
