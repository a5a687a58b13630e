"""Run in the workspace: plays a bag through the nodes and through `Stack`, and prints the commands of each.

Usage: same_commands.py RUN GOAL_X GOAL_Y
"""

import json
import sys
from pathlib import Path
from unittest.mock import patch

from bus import Bus
from geometry_msgs.msg import PoseStamped

from trundle import Stack
from trundle.background import ModelledWorker
from trundle.bags.reader import Bag
from trundle.sensors.measurements import Odometry, Scan
from trundle.settings import load_settings
from trundle.stack import Latencies
from trundle_ros import localization, planning
from trundle_ros.guard import GuardNode
from trundle_ros.perception import PerceptionNode

RUN, GOAL = Path(sys.argv[1]), tuple(map(float, sys.argv[2:4]))
SETTINGS, STOPPED_SCANS = load_settings(RUN / "config.yaml"), range(40, 50)
MEASUREMENTS = list(Bag(RUN / "bag", SETTINGS.sensors).measurements())


def timed():
    """Each with the time at which it arrives, and whether the emergency stop is pressed."""
    now_ns = scans = 0
    for each in MEASUREMENTS:
        now_ns = max(now_ns, each.sweep_ns[1] if isinstance(each, Scan) else each.stamp_ns)
        yield each, now_ns, scans in STOPPED_SCANS
        scans += isinstance(each, Scan)


def through_the_stack():
    with Stack.open(RUN / "map", RUN / "config.yaml") as stack:
        stack.go_to(GOAL)
        for each, now_ns, stopped in timed():
            stack.set_emergency_stop(stopped)
            if cycle := stack.feed(each, now_ns):
                yield cycle.speed, cycle.yaw_rate, cycle.reason, cycle.phase
            if isinstance(each, Odometry):
                stack.tick_at(now_ns)


def through_the_nodes():
    """Only what runs beside the loop is swapped, for work with the latency that `Stack` models."""
    bus = Bus(SETTINGS, map=str(RUN / "map"))
    tiles, search = ModelledWorker(Latencies.tiles_s), ModelledWorker(lambda answer: answer.work_s)
    search.wait_until_warm = lambda: None
    with patch.multiple(localization, ThreadWorker=lambda: tiles, ProcessWorker=lambda *_: search):
        localization.LocalizationNode(bus.host("localization"))
    PerceptionNode(bus.host("perception"))
    guard = GuardNode(bus.host("guard"))
    with patch.object(planning, "Deliveries"):
        planning.PlanningNode(bus.host("planning"))
    goal = PoseStamped()
    goal.header.frame_id, (goal.pose.position.x, goal.pose.position.y) = "map", GOAL
    bus.send("goal_pose", goal)
    for each, now_ns, stopped in timed():
        guard._guard.emergency_stop = stopped
        bus.play(each, now_ns)
        if isinstance(each, Scan):
            sent, mission = bus.sent["cmd_vel"][-1], bus.sent["trundle/mission"][-1]
            yield sent.linear.x, sent.angular.z, bus.sent["trundle/safety"][-1].intervention, mission.phase
            tiles.run_waiting()
            search.run_waiting()
        if isinstance(each, Odometry):
            bus.tick()
    assert bus.services["trundle/confirm_clear"]().success and bus.sent["trundle/confirmed_clear"]  # noqa: PT018
    steering = [(each.drive.speed, each.drive.steering_angle) for each in bus.sent["ackermann_cmd"]]
    yield [(*both, sent.linear.x, sent.angular.z) for both, sent in zip(steering, bus.sent["cmd_vel"], strict=True)]


*nodes, ackermann = through_the_nodes()
print(json.dumps({"stack": list(through_the_stack()), "nodes": nodes, "ackermann": ackermann}))
