"""Run in the workspace: drives the simulator through the launch files, and prints what happened as JSON.

Time is simulated and waits for the nodes' answers, so the result does not depend on the machine's speed.
Usage: operate.py robot|camera|survey RUN
"""

import json
import signal
import subprocess
import sys
from dataclasses import replace
from itertools import product
from pathlib import Path

import rclpy
from geometry_msgs.msg import Twist, TwistStamped
from launcher import Launch, members_of
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState
from rcl_interfaces.srv import DescribeParameters, GetParameters, SetParameters
from rclpy.parameter import Parameter
from robot_operator import NODES, Operator, join
from sensor_msgs.msg import PointCloud2
from visualization_msgs.msg import MarkerArray

from trundle.bags.writer import Encoder
from trundle.maps.store import MapStore
from trundle.robot import reasons
from trundle.sim.scenario import load_scenario
from trundle_ros.topics import LATCHED

RUN = Path(sys.argv[2])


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
            robot.signal(name, signal.SIGCONT)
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
    join(launch)
    with launch:
        robot = Operator(launch, scenario, namespace="/r1")
        robot.wait_for(*NODES)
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
        robot.signal("guard", signal.SIGKILL)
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
    robot.spin(0.5)
    for client in robot.clients:
        client.kill()
    seen["last_command"], seen["incidents"] = robot.commands[-1][1:], list(map(str, robot.world.referee.incidents))
    seen["exits"] = {name: program.process.returncode for name, program in launch.programs.items()}
    seen["strays"] = members_of(groups)
    return seen


def camera_nodes():
    """With the LiDAR alone, so that an operator has to vouch for the blind zone."""
    (RUN / "camera.yaml").write_text("camera: {model: district}\nactions: {enabled: true}\n")
    scenario = load_scenario(str(RUN / "scenario.yaml")).model_copy(
        update={"obstacles": (), "patches": (), "near_field": None}
    )
    launch = Launch("robot.launch.xml", {"map": RUN / "map", "config": RUN / "camera.yaml", "use_sim_time": "true"})
    join(launch)
    with launch:
        robot, seen = Operator(launch, scenario), {}
        robot.wait_for(*NODES, "segmentation", "actions")
        assert robot.run(30, lambda: robot.estimate.state == "tracking")
        robot.deliver("40,2.4")
        robot.run(30, lambda: robot.mission.reason == reasons.NEEDS_CONFIRMATION)
        robot.run(1)
        seen["unconfirmed"] = robot.mission.reason, robot.world.referee.distance_m
        robot.trigger("confirm_clear")
        for name, number in product(("segmentation", "actions"), (signal.SIGSTOP, signal.SIGKILL)):
            seen[f"{name} {number.name}"] = robot.seconds_to_brake(name, number)
            robot.signal(name, signal.SIGCONT)
            robot.wait_for(name)
        seen["carries_on"] = robot.at_speed()
    robot.clients[0].kill()
    return seen


def stock_controller(robot):
    """As `diff_drive_controller` comes. The IMU is given another topic too, and the receiver none."""
    node = rclpy.create_node("diff_drive_controller")
    node.declare_parameter("cmd_vel_timeout", 0.5)
    node.create_subscription(Twist, "~/cmd_vel_unstamped", id, 1)
    robot._executor.add_node(node)
    robot.encoder = Encoder(
        lambda raw: raw.topic == "/fix" or robot.publish(replace(raw, topic=raw.topic.replace("/imu", "/imu/data")))
    )
    return node


def survey():
    """The operator holds the stick forwards, at a box. The robot has only its LiDAR."""
    (RUN / "survey.yaml").write_text("robot: {stamped_commands: true}\n")
    launch = Launch("survey.launch.xml", {"bag": RUN / "survey", "config": RUN / "survey.yaml", "use_sim_time": "true"})
    join(launch)
    with launch:
        scenario = load_scenario(str(RUN / "scenario.yaml")).model_copy(update={"near_field": None})
        robot = Operator(launch, scenario, stamped=True)
        robot.wait_for(*launch.programs)
        controller = stock_controller(robot)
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
    controller.destroy_node()
    return seen | {"doctor": " ".join(doctor.stdout.read().split()), "recorder": robot.health["recorder"]}


if __name__ == "__main__":
    print(json.dumps({"robot": robot_file, "camera": camera_nodes, "survey": survey}[sys.argv[1]]()))
