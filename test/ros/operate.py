"""Run in the workspace: drives the simulator through the launch files, and prints what happened as JSON.

Time is simulated and waits for the nodes' answers, so the result does not depend on the machine's speed.
Usage: operate.py robot|camera|survey RUN
"""

import json
import os
import signal
import subprocess
import sys
from itertools import pairwise, product
from pathlib import Path

import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import Twist, TwistStamped
from launcher import Launch, prefix_of
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState
from rcl_interfaces.srv import DescribeParameters, GetParameters, SetParameters
from rclpy.parameter import Parameter
from sensor_msgs.msg import PointCloud2
from sim_robot import SimRobot
from std_srvs.srv import Trigger
from visualization_msgs.msg import MarkerArray

from trundle.maps.store import MapStore
from trundle.messages.decoder import stamp_of
from trundle.robot import reasons
from trundle.sim.scenario import load_scenario
from trundle_msgs.msg import Localization, Mission
from trundle_ros.topics import LATCHED

RUN = Path(sys.argv[2])
PROGRAMS = prefix_of("trundle_ros") / "lib/trundle_ros"


class Operator(SimRobot):
    def __init__(self, launch, scenario, **options):
        super().__init__(launch, scenario, **options)
        self.mission, self.estimate, self.health, self.patience_s = Mission(), Localization(), {}, 0.02
        self.node.create_subscription(Mission, "trundle/mission", lambda m: setattr(self, "mission", m), 10)
        self.node.create_subscription(Localization, "trundle/localization", lambda m: setattr(self, "estimate", m), 10)
        self.node.create_subscription(DiagnosticArray, "/diagnostics", self._on_diagnostics, 50)
        self.base, self.clients = self.world.base, []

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
        self.launch.programs[name].process.send_signal(number)
        tend, self.launch.tend = self.launch.tend, lambda: None
        self.spin(0.3)  # What the node had already sent arrives before time goes on.
        speeds_mps = {start_ns: start_mps}

        def has_stopped():
            speeds_mps[self.world.now_ns] = self.base.speed_mps
            self.spin(0.05)  # Silence is also timed by the wall's clock, so do not outrun that.
            return not self.base.speed_mps

        self.run(1.6, has_stopped)
        slowed_ns = [t for (_, before), (t, after) in pairwise(speeds_mps.items()) if after < before - 0.03]
        self.launch.tend = tend
        if name == "guard":
            return (slowed_ns[0] - start_ns) * 1e-9, self.base.speed_mps
        # Braking begins after the last command that is not well below the one before it.
        sent = self.commands
        last = max(k for k in range(1, len(sent)) if sent[k][1] > max(sent[k - 1][1] - 0.1, 0.1))
        return (sent[last + 1][0] - start_ns) * 1e-9, self.base.speed_mps


def faults(robot, seen):
    ends, first = ["38,2.4", "6,2.4"], robot.deliver("30,2.4")
    assert robot.at_speed()
    robot.deliver(ends[0])
    seen["replaced"] = robot.outcome(first)
    for name in ("perception", "localization", "guard", "planning"):
        for number in (signal.SIGSTOP, signal.SIGKILL):
            if abs(robot.base.pose[0] - float(ends[0].split(",")[0])) < 10:
                ends.reverse()
                robot.deliver(ends[0])
                robot.run(3)
            seen["faults"][f"{name} {number.name}"] = robot.seconds_to_brake(name, number)
            robot.launch.programs[name].process.send_signal(signal.SIGCONT)
            robot.wait_for(name)
    seen["moves_after_restart"] = robot.run(2, lambda: robot.base.speed_mps != 0)


def robot_file():
    """With the default near-field sensors, on their shared topics, and a scanner that never speaks."""
    settings = "robot: {max_speed_mps: 1.6}\nsensors: {laser_scan_topics: [dead_scanner]}\n"
    (RUN / "robot.yaml").write_text(f"black_box: {{folder: {RUN}/box, seconds: 8}}\n{settings}")
    arguments = {"map": RUN / "map", "config": RUN / "robot.yaml", "use_sim_time": "true", "namespace": "r1"}
    scenario = load_scenario(str(RUN / "scenario.yaml")).model_copy(
        update={"camera": None, "obstacles": (), "patches": ()}
    )
    launch, seen = Launch("robot.launch.xml", arguments), {"faults": {}}
    os.environ.update(launch.environment)
    rclpy.init(args=[])
    with launch:
        robot = Operator(launch, scenario, namespace="/r1")
        robot.wait_for(*launch.programs)
        assert robot.run(30, lambda: robot.estimate.state == "tracking")
        seen["no_route"] = robot.outcome(robot.deliver("-500,-3"))
        place = MapStore(RUN / "map").geodetic_origin.to_geodetic(robot.world.T_world_base[:2, 3] + (4, 0))
        seen["geodetic"] = *robot.outcome(robot.deliver("--geodetic", f"{place[0]},{place[1]}")), robot.base.pose[0]
        faults(robot, seen)

        leg = robot.deliver("6,2.4" if robot.base.pose[0] > 22 else "38,2.4")
        robot.at_speed()
        teleop, start = robot.node.create_publisher(Twist, "cmd_vel_teleop", 1), Twist()
        robot.spin(1.0)
        start.linear.x = 0.4
        robot.run(1.5, lambda: teleop.publish(start))
        seen["teleop_mps"] = robot.base.speed_mps
        robot.run(2.5)
        seen["after_teleop"] = robot.base.speed_mps, robot.mission.phase
        robot.trigger("resume")
        assert robot.at_speed()
        robot.trigger("emergency_stop")
        launch.programs["guard"].process.kill()
        robot.wait_for("guard")
        robot.run(2)
        seen["latched"] = robot.base.speed_mps, robot.health["guard"].partition(";")[0]
        robot.trigger("release_emergency_stop")
        assert robot.run(5, lambda: robot.base.speed_mps > 0.3)
        leg.send_signal(signal.SIGINT)
        seen["cancelled"] = robot.outcome(leg)

        robot.trigger("relocalize")
        seen["relocalized"] = [
            robot.run(20, lambda state=state: robot.estimate.state == state) for state in ("lost", "tracking")
        ]
        names = ["robot.max_speed_mps"]
        described = robot.call(DescribeParameters, "guard/describe_parameters", names=names).descriptors[0]
        change = Parameter(names[0], value=2.0).to_parameter_msg()
        seen["parameter"] = [
            robot.call(GetParameters, "guard/get_parameters", names=names).values[0].double_value,
            described.description,
            described.floating_point_range[0].to_value,
            robot.call(SetParameters, "guard/set_parameters", parameters=[change]).results[0].successful,
        ]
        steps = ("DEACTIVATE", "CLEANUP", "CONFIGURE", "ACTIVATE")
        transitions = [Transition(id=getattr(Transition, f"TRANSITION_{step}")) for step in steps]
        seen["lifecycle"] = [
            robot.call(ChangeState, "perception/change_state", transition=each).success for each in transitions
        ]
        robot.node.create_subscription(PointCloud2, "trundle/map", lambda m: seen.update(map_points=m.width), LATCHED)
        robot.node.create_subscription(
            MarkerArray, "trundle/markers", lambda m: seen.update(shown=m.markers[-1].text), 1
        )
        robot.deliver("6,2.4" if robot.base.pose[0] > 22 else "38,2.4")
        assert robot.at_speed()
        robot.run(10, lambda: "driving" in seen.get("shown", ""))
        robot.run(20, lambda: "dead_scanner" in robot.health["perception"])
        seen["perception"] = robot.health["perception"]
        groups = [program.process.pid for program in launch.programs.values()]
        launch.tend = lambda: None
    robot.spin(0.5)
    for client in robot.clients:
        client.kill()
    seen["last_command"], seen["incidents"] = robot.commands[-1][1:], list(map(str, robot.world.referee.incidents))
    seen["exits"] = {name: program.process.returncode for name, program in launch.programs.items()}
    seen["strays"] = [line for group in groups for line in living_in(group)]
    return seen


def camera_nodes():
    """With the LiDAR alone, so that an operator has to vouch for the blind zone."""
    (RUN / "camera.yaml").write_text("camera: {model: district}\nactions: {enabled: true}\n")
    scenario = load_scenario(str(RUN / "scenario.yaml")).model_copy(
        update={"obstacles": (), "patches": (), "near_field": None}
    )
    launch = Launch("robot.launch.xml", {"map": RUN / "map", "config": RUN / "camera.yaml", "use_sim_time": "true"})
    os.environ.update(launch.environment)
    rclpy.init(args=[])
    with launch:
        robot, seen = Operator(launch, scenario), {}
        robot.wait_for(*launch.programs)
        assert robot.run(30, lambda: robot.estimate.state == "tracking")
        robot.deliver("40,2.4")
        robot.run(30, lambda: robot.mission.reason == reasons.NEEDS_CONFIRMATION)
        robot.run(1)
        seen["unconfirmed"] = robot.mission.reason, robot.world.referee.distance_m
        robot.trigger("confirm_clear")
        for name, number in product(("segmentation", "actions"), (signal.SIGSTOP, signal.SIGKILL)):
            seen[f"{name} {number.name}"] = robot.seconds_to_brake(name, number)
            launch.programs[name].process.send_signal(signal.SIGCONT)
            robot.wait_for(name)
        seen["carries_on"] = robot.at_speed()
    robot.clients[0].kill()
    return seen


def living_in(group):
    stats = (path.read_text().rpartition(")")[2].split() for path in Path("/proc").glob("[0-9]*/stat") if path.exists())
    return [fields for fields in stats if int(fields[2]) == group and fields[0] != "Z"]


def survey():
    """The operator holds the stick forwards, at a box. The robot has only its LiDAR."""
    (RUN / "survey.yaml").write_text("robot: {stamped_commands: true}\n")
    launch = Launch("survey.launch.xml", {"bag": RUN / "survey", "config": RUN / "survey.yaml", "use_sim_time": "true"})
    os.environ.update(launch.environment)
    rclpy.init(args=[])
    with launch:
        scenario = load_scenario(str(RUN / "scenario.yaml")).model_copy(update={"near_field": None})
        robot = Operator(launch, scenario, stamped=True)
        robot.wait_for(*launch.programs)
        teleop, forwards, robot.patience_s = (
            robot.node.create_publisher(TwistStamped, "cmd_vel_teleop", 1),
            TwistStamped(),
            0.02,
        )
        forwards.twist.linear.x = 9.0
        robot.run(20, lambda: teleop.publish(forwards) or robot.health["guard"] == reasons.NEEDS_CONFIRMATION)
        unconfirmed = robot.health["guard"], robot.world.referee.distance_m
        robot.trigger("confirm_clear")
        doctor = subprocess.Popen([sys.executable, "-m", "trundle", "doctor"], stdout=subprocess.PIPE, text=True)
        robot.run(10, lambda: teleop.publish(forwards))
        robot.run(120, lambda: doctor.poll() is not None)
    incidents, fastest_mps = list(map(str, robot.world.referee.incidents)), max(each[1] for each in robot.commands)
    seen = {"x": robot.base.pose[0], "fastest_mps": fastest_mps, "incidents": incidents, "unconfirmed": unconfirmed}
    return seen | {"doctor": doctor.stdout.read()}


if __name__ == "__main__":
    print(json.dumps({"robot": robot_file, "camera": camera_nodes, "survey": survey}[sys.argv[1]]()))
