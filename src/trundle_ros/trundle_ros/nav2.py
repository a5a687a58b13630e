"""Nav2's actions and speed limit, which fleet adapters speak. Their fields differ from one ROS release to the next."""

import math
from typing import TYPE_CHECKING, Any

from geometry_msgs.msg import PoseStamped
from nav2_msgs.action import NavigateThroughPoses, NavigateToPose
from nav2_msgs.msg import SpeedLimit
from rclpy.duration import Duration

from trundle.geometry.poses import planar
from trundle.mission.orders import MOST_STOPS, Goal
from trundle_msgs.action import Deliver
from trundle_ros import convert
from trundle_ros.deliveries import NO_TRANSFORM, Dialect

if TYPE_CHECKING:
    from trundle_ros.planning import PlanningNode

_CODES = {NO_TRANSFORM: 2, Deliver.Result.BAD_STOP: 4, Deliver.Result.NO_ROUTE: 8}
"""TF_ERROR, GOAL_OUTSIDE_MAP and NO_VALID_PATH, as Nav2 passes them on from its planner. Any other is its UNKNOWN."""


class Navigate:
    def __init__(self, planning: "PlanningNode", kind: Any, name: str, first_code: int) -> None:
        self._planning, self.kind, self.name, self._first_code = planning, kind, name, first_code
        self._began_ns = self._recoveries_before = 0

    def goals(self, request: Any) -> list[Goal]:
        """Only the last is stopped at, and only its heading counts. There is no behavior tree to choose."""
        poses = [request.pose] if hasattr(request, "pose") else getattr(request.poses, "goals", request.poses)
        places = [planar(self._planning.pose_in_map(each)) for each in poses[: MOST_STOPS + 1]]
        self._began_ns, self._recoveries_before = self._planning.now_ns, self._planning.recoveries
        return [Goal.at(x, y, math.degrees(yaw), k == len(places)) for k, (x, y, yaw) in enumerate(places, 1)]

    def feedback(self, report: Any) -> Any:
        planning = self._planning
        feedback = self.kind.Feedback(
            current_pose=PoseStamped(header=report.header, pose=convert.pose_message(planning.T_map_base)),
            navigation_time=Duration(nanoseconds=max(planning.now_ns - self._began_ns, 0)).to_msg(),
            estimated_time_remaining=Duration(seconds=report.eta_s).to_msg(),
            number_of_recoveries=min(planning.recoveries - self._recoveries_before, 2**15 - 1),
            distance_remaining=report.distance_m,
        )
        if self.kind is NavigateThroughPoses:
            feedback.number_of_poses_remaining = len(planning.mission.standing.stops)
        return feedback

    def result(self, failure: str, message: str) -> Any:
        result = self.kind.Result()
        if failure and hasattr(result, "error_code"):
            is_a_fault = failure not in (Deliver.Result.CANCELLED, Deliver.Result.REPLACED)
            result.error_code = (self._first_code + _CODES.get(failure, 0)) * is_a_fault
            result.error_msg = f"{failure}: {message}"
        return result


def speak_nav2(planning: "PlanningNode") -> list[Dialect]:
    def limit(message: Any) -> None:
        unit_mps = planning.settings.robot.max_speed_mps / 100 if message.percentage else 1.0
        planning.mission.limit_speed(message.speed_limit * unit_mps or None)

    planning.subscribe(SpeedLimit, "speed_limit", limit)
    return [
        Navigate(planning, NavigateToPose, "navigate_to_pose", 200),
        Navigate(planning, NavigateThroughPoses, "navigate_through_poses", 300),
    ]
