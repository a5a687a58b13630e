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
from trundle.robot import reasons
from trundle.sensors.measurements import Bump, Odometry, Scan
from trundle.settings import load_settings
from trundle.stack import Latencies
from trundle_ros import localization, planning
from trundle_ros.guard import GuardNode
from trundle_ros.perception import PerceptionNode

RUN, GOAL = Path(sys.argv[1]), tuple(map(float, sys.argv[2:4]))
SETTINGS, STOPPED_SCANS = load_settings(RUN / "config.yaml"), range(40, 50)
MEASUREMENTS = list(Bag(RUN / "bag", SETTINGS.sensors).measurements())
BUMPED_SCAN, RELEASED_SCAN = 90, 95


def timed():
    """Each with the time at which it arrives, whether the emergency stop is pressed, and whether a bump is cleared."""
    now_ns = scans = 0
    for each in MEASUREMENTS:
        now_ns = max(now_ns, each.sweep_ns[1] if isinstance(each, Scan) else each.stamp_ns)
        if isinstance(each, Bump) and scans == BUMPED_SCAN:
            each = Bump(each.stamp_ns, True)
        yield each, now_ns, scans in STOPPED_SCANS, isinstance(each, Scan) and scans == RELEASED_SCAN
        scans += isinstance(each, Scan)


def through_the_stack():
    with Stack.open(RUN / "map", RUN / "config.yaml") as stack:
        stack.go_to(GOAL)
        for each, now_ns, stopped, cleared in timed():
            stack.set_emergency_stop(stopped)
            if cleared:
                stack.confirm_clear()
            if cycle := stack.feed(each, now_ns):
                yield cycle.speed, cycle.yaw_rate, cycle.reason, cycle.phase
            if isinstance(each, Odometry):
                stack.tick_at(now_ns)


def through_the_nodes():
    """Only what runs beside the loop is swapped, for work with the latency that `Stack` models."""
    bus = Bus(SETTINGS, map=str(RUN / "map"))
    tiles, search = ModelledWorker(Latencies.tiles_s), ModelledWorker(lambda answer: answer.work_s)
    with patch.object(localization, "ThreadWorker", lambda: tiles):
        localization.LocalizationNode(bus.host("localization"), search)
    PerceptionNode(bus.host("perception"))
    guard = GuardNode(bus.host("guard"))
    with patch.object(planning, "Deliveries"):
        planning.PlanningNode(bus.host("planning"))
    goal = PoseStamped()
    goal.header.frame_id, (goal.pose.position.x, goal.pose.position.y) = "map", GOAL
    bus.send("goal_pose", goal)
    for each, now_ns, stopped, cleared in timed():
        guard._guard.emergency_stop = stopped
        if cleared:
            assert bus.services["trundle/confirm_clear"]().success
            bus.deliver()
        bus.play(each, now_ns)
        if isinstance(each, Bump) and each.pressed:  # At once, and not with the next scan.
            assert (bus.sent["cmd_vel"][-2].linear.x != 0, bus.sent["cmd_vel"][-1].linear.x) == (True, 0)
        if isinstance(each, Scan):
            sent, mission = bus.sent["cmd_vel"][-1], bus.sent["trundle/mission"][-1]
            yield sent.linear.x, sent.angular.z, bus.sent["trundle/safety"][-1].intervention, mission.phase
            tiles.run_waiting()
            search.run_waiting()
        if isinstance(each, Odometry):
            bus.tick()
    asks = [each.reason == reasons.ASKING_TO_PASS for each in bus.sent["trundle/mission"]]
    assert all(light.data >= ask for light, ask in zip(bus.sent["trundle/wants_to_pass"], asks, strict=True))
    steering = [(each.drive.speed, each.drive.steering_angle) for each in bus.sent["ackermann_cmd"]]
    yield [(*both, sent.linear.x, sent.angular.z) for both, sent in zip(steering, bus.sent["cmd_vel"], strict=True)]


*nodes, ackermann = through_the_nodes()
print(json.dumps({"stack": list(through_the_stack()), "nodes": nodes, "ackermann": ackermann}))
