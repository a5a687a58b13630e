"""What an operator sets beside a delivery, and the one message that tells a control centre everything."""

import math
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from sensor_msgs.msg import BatteryState
from std_msgs.msg import Float64

from trundle.errors import BadMessage, InputError
from trundle.geometry.geodesy import GeodeticOrigin
from trundle.localization.estimate import State
from trundle.mission.journal import Journal
from trundle.mission.orders import Goal
from trundle.robot import reasons
from trundle_msgs.msg import Status, Stop
from trundle_msgs.srv import Way
from trundle_ros import convert
from trundle_ros.deliveries import goal_of
from trundle_ros.topics import LATCHED_LAST, MAP_FRAME, best_effort

if TYPE_CHECKING:
    from trundle_ros.planning import PlanningNode

_STATUS_S, _SILENT_NS = 0.5, 10**9


class Operating:
    def __init__(self, planning: "PlanningNode", origin: GeodeticOrigin | None, journal: Journal) -> None:
        self._planning, self._mission, self._origin, self._journal = planning, planning.mission, origin, journal
        self._status = planning.node.create_publisher(Status, "trundle/status", LATCHED_LAST)
        for name, action in (("close_way", self._mission.close_way), ("reopen_way", self._mission.reopen_way)):
            planning.node.create_service(Way, f"trundle/{name}", partial(self._on_way, action))
        planning.subscribe(Float64, "trundle/speed_limit_mps", lambda m: self._mission.limit_speed(m.data))
        planning.subscribe(BatteryState, "battery_state", self._on_battery, best_effort(1))
        planning.every(_STATUS_S, self._report, steady=True)

    def _on_way(self, action: Callable[[Goal], None], request: Any, response: Any) -> Any:
        try:
            action(goal_of(self._mission, self._origin, request.place))
            response.success = True
        except InputError as error:
            response.message = str(error)
        return response

    def _on_battery(self, message: Any) -> None:
        """What a driver does not measure should be NaN, but is often left at zero; and some count to 100."""
        share = message.percentage / (100 if message.percentage > 1.05 else 1)
        if not share > 0:
            share = message.charge / message.capacity if message.capacity > 0 else math.nan
        if not 0 <= share <= 1.05:
            raise BadMessage("the battery's state has neither a percentage nor a charge and a capacity")
        self._mission.battery.charge = min(share, 1.0)

    def _report(self) -> None:
        planning, standing, now_ns = self._planning, self._mission.standing, self._planning.now_ns
        self._journal.note(standing)
        estimate, safety, report = planning.estimate, planning.safety, planning.mission_now()
        if estimate is not None and abs(now_ns - estimate.stamp_ns) > _SILENT_NS:
            estimate = None
        is_guarded = abs(now_ns - safety.stamp_ns) <= _SILENT_NS
        if safety.holds or not is_guarded:
            report.reason = safety.intervention if is_guarded else reasons.NODE_SILENT.format("guard")
        place = [math.nan, math.nan]
        if self._origin and planning.has_been_located:
            place = self._origin.to_geodetic(planning.T_map_base[:2, 3]).tolist()
        motion = planning.odometer.motion(now_ns)
        self._status.publish(
            Status(
                header=convert.header(now_ns, MAP_FRAME),
                localization=(estimate.state if estimate else State.LOST).value,
                error_bound_m=float(estimate.error_bound_m) if estimate else math.inf,
                pose=convert.pose_message(planning.T_map_base),
                latitude_deg=place[0],
                longitude_deg=place[1],
                speed_mps=motion.velocity[0] if motion else math.nan,
                charge=self._mission.battery.charge,
                range_m=self._mission.battery.range_m,
                emergency_stop=safety.intervention == reasons.EMERGENCY_STOP,
                operated=is_guarded and safety.operated,
                mission=report,
                stops=[_stop_message(each) for each in standing.stops],
                closed=[Stop(x=x, y=y) for x, y in standing.closed],
                speed_limit_mps=math.inf if standing.limit_mps is None else standing.limit_mps,
            )
        )


def _stop_message(goal: Goal) -> Any:
    return Stop(x=goal.x, y=goal.y, name=goal.name, has_heading=goal.yaw_deg is not None, yaw_deg=goal.yaw_deg or 0.0)
