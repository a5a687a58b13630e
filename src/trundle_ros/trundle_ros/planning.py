"""A goal, the pose and the surroundings in; a command for the guard out."""

from typing import Any

import numpy as np
from geometry_msgs.msg import PoseStamped, TwistStamped
from nav_msgs.msg import Path
from std_msgs.msg import String

from trundle.maps.footways import read_footways
from trundle.maps.store import MapStore
from trundle.planning.pilot import Pilot
from trundle.sensors.odometer import Odometer
from trundle.warmup import warm_planning
from trundle_msgs.msg import Localization, Surroundings
from trundle_ros import convert
from trundle_ros.node import LATCHED, MAP_FRAME, StackNode, run


class PlanningNode(StackNode):
    def __init__(self) -> None:
        super().__init__("planning")
        store, odometer = MapStore(self.map_folder()), Odometer()
        self._pilot = Pilot(read_footways(store.folder), store.grid_origin_m, self.settings, odometer)
        warm_planning()
        self._command = self.node.create_publisher(TwistStamped, "trundle/cmd_vel_planned", 1)
        self._path = self.node.create_publisher(Path, "trundle/path", 1)
        self._coming = self.node.create_publisher(Path, "trundle/coming", 1)
        self._route = self.node.create_publisher(Path, "trundle/route", LATCHED)
        self._mission = self.node.create_publisher(String, "trundle/mission", LATCHED)
        self._last_status, self._last_route = "", self._pilot.route_map
        self.listen(odometry=odometer.add)
        self.subscribe(PoseStamped, "goal_pose", self._on_goal)
        self.subscribe(Localization, "trundle/localization", lambda m: self._pilot.locate(convert.estimate_from(m)))
        self.subscribe(Surroundings, "trundle/surroundings", self._on_surroundings, 1)

    def _on_goal(self, message: Any) -> None:
        self._pilot.go_to(convert.pose_in_map(message, message.pose, "the goal")[:2, 3])

    def _on_surroundings(self, message: Any) -> None:
        pilot, seen = self._pilot, convert.surroundings_from(message)
        command = pilot.step(seen.stamp_ns, seen)
        stamp = convert.header(seen.stamp_ns, self.decoder.base_frame)
        self._command.publish(TwistStamped(header=stamp, twist=convert.twist_message(command)))
        self._coming.publish(convert.path_message(seen.stamp_ns, MAP_FRAME, np.array(pilot.coming_map())))
        if self._path.get_subscription_count():
            self._path.publish(convert.path_message(seen.stamp_ns, message.header.frame_id, pilot.behavior.path[::3]))
        if pilot.route_map is not self._last_route and len(pilot.route_map):
            self._last_route = pilot.route_map
            self._route.publish(convert.path_message(seen.stamp_ns, MAP_FRAME, pilot.route_map))
        status = f"{pilot.phase.value}: {pilot.failure or pilot.behavior.trouble}".rstrip(": ")
        if status != self._last_status:
            self._last_status = status
            self._mission.publish(String(data=status))
            self.node.get_logger().info(f"Mission {status}")


def main() -> None:
    run(PlanningNode)
