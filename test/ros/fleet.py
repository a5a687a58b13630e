"""Run in the workspace: uses the robot as a fleet manager and a newcomer do, and prints what happened as JSON.

Usage: fleet.py manager|newcomer RUN
"""

import json
import math
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import rclpy
from geometry_msgs.msg import PolygonStamped, PoseStamped
from launcher import Launch, members_of
from nav2_msgs.action import NavigateThroughPoses, NavigateToPose
from nav2_msgs.msg import SpeedLimit
from nav_msgs.msg import OccupancyGrid
from rclpy.action import ActionClient
from robot_operator import NODES, PROGRAMS, Operator, join
from std_msgs.msg import Float64, String
from visualization_msgs.msg import Marker, MarkerArray

from trundle.geometry.poses import from_xyz_rpy
from trundle.sim.scenario import load_scenario
from trundle_msgs.msg import Status, Stop
from trundle_msgs.srv import Way
from trundle_ros import convert
from trundle_ros.topics import LATCHED

RUN = Path(sys.argv[2])


def pose(x, y, yaw_deg=0.0, frame="map"):
    T = from_xyz_rpy(x, y, yaw=math.radians(yaw_deg))
    return PoseStamped(header=convert.header(0, frame), pose=convert.pose_message(T))


class Manager(Operator):
    def __init__(self, launch, scenario):
        super().__init__(launch, scenario)
        self.status, self.intents, self.feedback = Status(), set(), []
        self.node.create_subscription(Status, "trundle/status", lambda m: setattr(self, "status", m), 1)
        self.node.create_subscription(String, "trundle/intent", lambda m: self.intents.add(m.data), 1)
        self.to = ActionClient(self.node, NavigateToPose, "navigate_to_pose")
        self.through = ActionClient(self.node, NavigateThroughPoses, "navigate_through_poses")
        self.limit = self.node.create_publisher(SpeedLimit, "speed_limit", 1)
        self.own_limit = self.node.create_publisher(Float64, "trundle/speed_limit_mps", 1)

    def navigate(self, *poses):
        client, goal = self.through, NavigateThroughPoses.Goal(poses=poses)
        client, goal = (client, goal) if len(poses) > 1 else (self.to, NavigateToPose.Goal(pose=poses[0]))
        assert self.spin(30, client.server_is_ready)
        self.feedback.clear()
        sent = client.send_goal_async(goal, lambda m: self.feedback.append(m.feedback))
        assert self.spin(30, sent.done)
        return sent.result()

    def result(self, handle):
        future = handle.get_result_async()
        assert self.run(60, future.done), self.mission
        result = future.result()
        return result.status, result.result.error_code, result.result.error_msg.partition(":")[0]

    def fresh_status(self):
        for _ in range(2):
            self.status = None
            assert self.spin(30, lambda: self.status)
        return self.status

    def orders(self):
        status = self.fresh_status()
        return (
            [each.name for each in status.stops],
            [[each.x, each.y] for each in status.closed],
            status.speed_limit_mps,
        )

    def way(self, action, x, y):
        return self.call(Way, f"trundle/{action}_way", place=Stop(x=x, y=y)).success


def navigating(robot, seen):
    seen["refused"] = [robot.result(robot.navigate(each)) for each in (pose(-500, 0), pose(1, 0, frame="nowhere"))]
    seen["to_pose"] = robot.result(robot.navigate(pose(4, 0, 90, "base_link"))), robot.base.pose
    first, last = robot.feedback[2], robot.feedback[-1]
    seen["feedback"] = first.distance_remaining, last.current_pose.pose.position.x, last.navigation_time.sec
    robot.limit.publish(SpeedLimit(percentage=True, speed_limit=50.0))
    robot.commands.clear()
    seen["through"] = robot.result(robot.navigate(pose(13, 2.4, 180), pose(16, 2.4))), robot.base.pose
    seen["remaining"] = sorted({each.number_of_poses_remaining for each in robot.feedback})
    seen["limited_mps"] = max(each[1] for each in robot.commands)
    robot.limit.publish(SpeedLimit())
    first = robot.navigate(pose(30, 2.4))
    assert robot.at_speed()
    second = robot.navigate(pose(31, 2.4))
    seen["replaced"] = robot.result(first)
    second.cancel_goal_async()
    seen["cancelled"] = robot.result(second)
    assert robot.run(5, lambda: not robot.base.speed_mps)


def manager():
    (RUN / "fleet.yaml").write_text("black_box: {disk_mb: 0}\n")
    arguments = {"map": RUN / "named", "config": RUN / "fleet.yaml", "use_sim_time": "true"}
    scenario = load_scenario(str(RUN / "scenario.yaml"))
    launch, seen = Launch("robot.launch.xml", arguments), {}
    join(launch)
    with launch:
        robot = Manager(launch, scenario.model_copy(update={"camera": None, "obstacles": (), "patches": ()}))
        robot.wait_for(*NODES[:-1])
        seen["nodes"] = sorted(launch.nodes())
        assert robot.run(30, lambda: robot.estimate.state == "tracking")
        navigating(robot, seen)
        seen["unknown"] = robot.outcome(robot.deliver("nowhere"))
        robot.charge = 0.151
        robot.run(1.5)
        seen["flat"] = robot.outcome(robot.deliver("Bakery"))
        robot.charge = 0.9
        seen["ways"] = [robot.way("close", -300.0, 0.0), robot.way("close", 35.0, 2.4), robot.way("reopen", 9.0, 2.4)]
        robot.own_limit.publish(Float64(data=1.5))
        assert robot.trigger("return_to_depot")
        assert robot.run(10, lambda: robot.base.speed_mps > 1.0)
        robot.spin(1.0)
        robot.signal("planning", signal.SIGKILL)
        robot.run(2)
        robot.wait_for("planning")
        seen["after_crash"] = (
            robot.run(2, lambda: robot.base.speed_mps != 0),
            robot.orders(),
            robot.status.mission.needs_help,
        )
        robot.trigger("resume")
        assert robot.run(10, lambda: robot.base.speed_mps > 1.0)
        os.killpg(group := launch.programs["stack"].process.pid, signal.SIGTERM)
        seen["sigterm"] = [launch.programs["stack"].process.wait(20), members_of([group])]
        robot.spin(0.5)
        seen["sigterm"].append(robot.commands[-1][1:])
    robot.patience_s = 0.02  # Time passes in a reboot, with no node to answer.
    assert robot.run(2, lambda: not robot.base.speed_mps)
    with launch:
        robot.wait_for(*NODES[:-1])
        assert robot.run(30, lambda: robot.estimate.state == "tracking")
        seen["after_reboot"] = robot.run(2, lambda: robot.base.speed_mps != 0), robot.orders()
        robot.trigger("resume")
        assert robot.run(60, lambda: robot.mission.phase == "delivered"), robot.mission
        status = robot.fresh_status()
        seen["home"] = robot.base.pose, robot.way("reopen", 36.0, 2.0), robot.orders()[1]
        seen["status"] = status.localization, status.pose.position.x, status.charge, status.latitude_deg
        group = launch.programs["stack"].process.pid
        os.kill(group, signal.SIGKILL)
        seen["orphans"] = not robot.spin(20, lambda: not members_of([group]))
    return seen | {"intents": sorted(robot.intents), "incidents": list(map(str, robot.world.referee.incidents))}


def newcomer():
    """Nothing here is in lockstep with the nodes."""
    launch, seen = Launch("sim.launch.xml", {"scenario": RUN / "walker.yaml"}), {}
    join(launch)
    node = rclpy.create_node("viewer")

    def on_costmap(message):
        cells = np.array(message.data)
        seen["costmap"] = message.header.frame_id, {int(cost): int((cells == cost).sum()) for cost in np.unique(cells)}

    def on_tracks(message):
        seen.setdefault("tracks", []).extend(each.ns for each in message.markers if each.type == Marker.CUBE)

    node.create_subscription(OccupancyGrid, "trundle/costmap", on_costmap, 1)
    node.create_subscription(MarkerArray, "trundle/tracks", on_tracks, 1)
    node.create_subscription(
        PolygonStamped, "trundle/footprint", lambda m: seen.update(corners=len(m.polygon.points)), 1
    )
    node.create_subscription(String, "trundle/robot_description", lambda m: seen.update(urdf=m.data), LATCHED)
    node.create_subscription(Status, "trundle/status", lambda m: seen.update(state=m.localization), 1)
    with launch:
        end_s = time.monotonic() + 400
        while seen.get("state") != "tracking" and time.monotonic() < end_s:
            rclpy.spin_once(node, timeout_sec=0.1)
        client = subprocess.Popen([PROGRAMS / "deliver", "13,2.4"], stdout=subprocess.PIPE, text=True)
        while client.poll() is None and time.monotonic() < end_s:
            rclpy.spin_once(node, timeout_sec=0.1)
        client.kill()
        pids = members_of([launch.programs["stack"].process.pid])
        seen["shared_memory"] = [pid for pid in pids if "/dev/shm/fast" in Path(f"/proc/{pid}/maps").read_text()]
        seen["topics"] = [name for name, _ in node.get_topic_names_and_types()]
    return seen | {"said": client.stdout.read().splitlines()[-1]}


if __name__ == "__main__":
    print(json.dumps({"manager": manager, "newcomer": newcomer}[sys.argv[1]]()))
