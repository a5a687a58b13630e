"""A goal, the pose and the surroundings in; a command for the guard out."""

from typing import Any

import numpy as np
from geometry_msgs.msg import PoseStamped, TwistStamped
from nav_msgs.msg import OccupancyGrid, Path
from std_msgs.msg import Bool, String

from trundle.maps.store import MapStore
from trundle.planning.mission import Phase
from trundle.planning.pilot import Pilot
from trundle.planning.warmup import warm_planning
from trundle.sensors.odometer import Odometer
from trundle_msgs.msg import Localization, Surroundings
from trundle_ros import convert
from trundle_ros.node import LATCHED, MAP_FRAME, StackNode, run

_PERMISSION_NS, _SIGNAL_NS = 30 * 10**9, 10**9


class PlanningNode(StackNode):
    def __init__(self) -> None:
        super().__init__("planning")
        store, odometer = MapStore(self.map_folder()), Odometer()
        self._pilot = Pilot(store, self.settings, odometer)
        warm_planning()
        self._command = self.node.create_publisher(TwistStamped, "trundle/cmd_vel_planned", 1)
        self._path = self.node.create_publisher(Path, "trundle/path", 1)
        self._coming = self.node.create_publisher(Path, "trundle/coming", 1)
        self._route = self.node.create_publisher(Path, "trundle/route", LATCHED)
        self._mission = self.node.create_publisher(String, "trundle/mission", LATCHED)
        self._last_status, self._last_route = "", self._pilot.route_map
        self.offer("trundle/pause", self._pilot.pause)
        self.offer("trundle/resume", self._pilot.resume)
        self.offer("trundle/cancel", self._pilot.cancel)
        self.offer("trundle/permit_crossing", self._permit_crossing)
        self.subscribe(Bool, "trundle/crossing_signal", self._on_signal, 1)
        self.listen(odometry=odometer.add)
        self.subscribe(PoseStamped, "goal_pose", self._on_goal)
        self.subscribe(Localization, "trundle/localization", lambda m: self._pilot.locate(convert.estimate_from(m)))
        self.subscribe(OccupancyGrid, "trundle/ground", lambda m: self._pilot.ground.see(convert.ground_from(m)), 1)
        self.subscribe(Surroundings, "trundle/surroundings", self._on_surroundings, 1)

    def _permit_crossing(self) -> str | None:
        if self._pilot.phase is not Phase.WAITING:
            return "The robot is not waiting at a crossing."
        self._pilot.permit_crossing(self.now_ns + _PERMISSION_NS)
        return None

    def _on_signal(self, message: Any) -> None:
        self._pilot.permit_crossing(self.now_ns + _SIGNAL_NS if message.data else 0)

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
        reason = (
            pilot.failure
            or pilot.behavior.trouble
            or (command.reason if pilot.phase is Phase.WAITING else pilot.ground.caution)
        )
        status = f"{pilot.phase.value}: {reason}".rstrip(": ")
        if status != self._last_status:
            self._last_status = status
            self._mission.publish(String(data=status))
            self.node.get_logger().info(f"Mission {status}")


def main() -> None:
    run(PlanningNode)
