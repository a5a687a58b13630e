"""A goal, the pose and the surroundings in; a command for the guard out."""

from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np
from geometry_msgs.msg import PoseStamped, TwistStamped
from nav_msgs.msg import OccupancyGrid, Path
from std_msgs.msg import Bool, String

from trundle.arrays import Transform
from trundle.driver import Decision, Driver, warm_planning
from trundle.localization.estimate import Estimate
from trundle.maps.store import MapStore
from trundle.messages.decoder import stamp_of
from trundle.mission.delivery import PERMISSION_NS, DeliveryMission
from trundle.mission.journal import Journal
from trundle.mission.orders import Goal
from trundle.mission.status import Phase, Status
from trundle.mission.submission import SIDES
from trundle.planning.modes import Mode
from trundle.robot import reasons
from trundle.robot.chassis import Robot
from trundle.robot.command import Command
from trundle.safety.state import SafetyState
from trundle.sensors.odometer import Odometer
from trundle_msgs.action import Deliver
from trundle_msgs.msg import Actions, Localization, Mission, Safety, SignalPhase, Surroundings
from trundle_ros import convert, reports
from trundle_ros.deliveries import Deliveries, Dialect, OwnDialect, goal_of
from trundle_ros.heartbeat import TOPIC, Pulses
from trundle_ros.host import ERROR, OK, WARN, Health, Host, run
from trundle_ros.node import StackNode
from trundle_ros.operating import Operating
from trundle_ros.topics import LATCHED, MAP_FRAME, best_effort

if _HAS_NAV2 := bool(find_spec("nav2_msgs")):
    from trundle_ros.nav2 import speak_nav2

_SIGNAL_NS = 10**9


class PlanningNode(StackNode):
    def __init__(self, host: Host) -> None:
        super().__init__(host)
        settings, store, self.odometer = self.settings, MapStore(self.map_folder()), Odometer()
        self.mission = mission = DeliveryMission(store, settings)
        self._journal = Journal(self.own_file("orders"), store)
        mission.restore(self._journal.standing)
        self.estimate: Estimate | None = None
        self.T_map_base: Transform = np.eye(4)
        self.safety, self.has_been_located, self.recoveries = SafetyState(0), False, 0
        self._driver = driver = Driver(
            Robot.of(settings.robot), mission, settings.plugins, SIDES[settings.planning.keep_to]
        )
        warm_planning(settings.robot.min_turn_radius_m > 0)
        self._command = host.create_publisher(TwistStamped, "trundle/cmd_vel_planned", 1)
        self._path = host.create_publisher(Path, "trundle/path", 1)
        self._coming = host.create_publisher(Path, "trundle/coming", 1)
        self._route = host.create_publisher(Path, "trundle/route", LATCHED)
        self._report = host.create_publisher(Mission, "trundle/mission", 10)
        self._wants_to_pass = host.create_publisher(Bool, "trundle/wants_to_pass", 1)
        self._decision, self._said = Decision(Command(), Status()), ""
        self._intent = host.create_publisher(String, "trundle/intent", 1)
        dialects: list[Dialect] = [OwnDialect(partial(goal_of, mission, store.geodetic_origin))]
        self._deliveries = Deliveries(host, mission, dialects + (speak_nav2(self) if _HAS_NAV2 else []))
        Operating(self, store.geodetic_origin, self._journal)
        self.offer("trundle/return_to_depot", self._return_to_depot)
        self.offer("trundle/pause", mission.pause)
        self.offer("trundle/resume", mission.resume)
        self.offer("trundle/cancel", self._deliveries.cancel)
        self.offer("trundle/permit_crossing", self._permit_crossing)
        self.subscribe(Bool, "trundle/crossing_signal", self._on_signal, 1)
        self.subscribe(
            SignalPhase, "trundle/signal_phase", lambda m: mission.hear(reports.signal_from(m, self.now_ns)), 50
        )
        self.listen(odometry=self.odometer.add)
        needed = {"segmentation": settings.camera.model, "actions": settings.actions.enabled}
        self._pulses = Pulses([name for name, used in needed.items() if used])
        self.subscribe(String, TOPIC, lambda m: self._pulses.note(m.data, self.now_ns), best_effort(2))
        self.subscribe(PoseStamped, "goal_pose", self._on_goal)
        self.subscribe(Safety, "trundle/safety", self._on_safety)
        self.subscribe(Localization, "trundle/localization", self._on_localization)
        self.subscribe(OccupancyGrid, "trundle/ground", lambda m: driver.see_ground(convert.ground_from(m)), 1)
        self.subscribe(
            Actions, "trundle/actions", lambda m: driver.see_actions(stamp_of(m), convert.actions_from(m)), 1
        )
        self.subscribe(Surroundings, "trundle/surroundings", self._on_surroundings, 1)

    def own_health(self) -> Health:
        status, limits = self._decision.status, self._decision.limits
        details: dict[str, object] = {
            "reason": self._decision.reason,
            "speed_limits": ", ".join(f"{reason}: {speed_mps:.1f} m/s" for speed_mps, reason in limits),
            "distance_m": round(status.remaining_m),
            "fallen_people": len(status.fallen_map),
        }
        return (
            ERROR if status.failure or status.trouble else WARN if status.caution else OK,
            self._said or "idle",
            details,
        )

    def stand_down(self) -> None:
        self.mission.restore(self.mission.standing)
        self._wants_to_pass.publish(Bool(data=False))
        self._intent.publish(String())
        self._deliveries.end(
            Deliver.Result.SHUT_DOWN, "The planning node was stopped. It keeps its orders for `resume`."
        )

    def close(self) -> None:
        self._deliveries.close()
        self._journal.note(self.mission.standing)
        self._journal.close()

    def pose_in_map(self, message: Any) -> Transform:
        """Of a `PoseStamped`."""
        is_located = self.estimate is not None and self.estimate.T_map_base is not None
        return convert.pose_in_map(message, message.pose, self.decoder, is_located)

    def mission_now(self) -> Any:
        """With the orders that have come since the last scan."""
        last, own = self._decision.status, self.mission.status()
        return self._mission_message(self.now_ns, replace(own, trouble=own.trouble or last.trouble, intent=last.intent))

    def _mission_message(self, stamp_ns: int, status: Status) -> Any:
        decision = self._decision
        command, cause = replace(decision.command, reason=decision.reason), decision.switch and decision.switch.cause
        return reports.mission_message(stamp_ns, status, command, cause or "", decision.limits)

    def _return_to_depot(self) -> None:
        self.mission.return_to_depot()
        self._deliveries.end(Deliver.Result.REPLACED, "The robot was called back to the depot.")

    def _on_localization(self, message: Any) -> None:
        self.estimate = estimate = reports.estimate_from(message)
        self._driver.locate(estimate)
        if estimate.T_map_base is not None:
            self.T_map_base, self.has_been_located = estimate.T_map_base, True

    def _permit_crossing(self) -> str | None:
        permitted = self.mission.permit_crossing(self.now_ns + PERMISSION_NS)
        return None if permitted else "The robot is not waiting at a crossing."

    def _on_signal(self, message: Any) -> None:
        self.mission.permit_crossing(self.now_ns + _SIGNAL_NS if message.data else 0, by_operator=False)

    def _on_goal(self, message: Any) -> None:
        self.mission.go_to(Goal.at(*self.pose_in_map(message)[:2, 3]))
        self._deliveries.end(Deliver.Result.REPLACED, "A goal came on goal_pose.")

    def _on_safety(self, message: Any) -> None:
        self._driver.hear(safety := convert.safety_from(message))
        self.safety = safety
        if safety.operated:
            self.mission.hand_over()

    def _on_surroundings(self, message: Any) -> None:
        seen, last = convert.surroundings_from(message), self._decision
        stamp_ns, silent = seen.stamp_ns, self._pulses.silent(self.now_ns)
        self._decision = decision = self._driver.step(seen, self.odometer.motion(stamp_ns), silent)
        stamp, status = convert.header(stamp_ns, self.decoder.base_frame), decision.status
        # The report goes first, since the guard takes from it whether this command is for a road.
        self._report.publish(report := self._mission_message(stamp_ns, status))
        self._command.publish(TwistStamped(header=stamp, twist=convert.twist_message(decision.command)))
        self._wants_to_pass.publish(Bool(data=reasons.ASKING_TO_PASS in (decision.reason, status.caution)))
        self._coming.publish(convert.path_message(stamp_ns, MAP_FRAME, status.coming_map))
        if self._path.get_subscription_count():
            self._path.publish(convert.path_message(stamp_ns, message.header.frame_id, decision.path[::3]))
        if status.route_map is not last.status.route_map and len(status.route_map):
            self._route.publish(convert.path_message(stamp_ns, MAP_FRAME, status.route_map))
        if decision.switch is not last.switch and decision.switch:
            self.recoveries += decision.switch.mode in (Mode.BACK_OUT, Mode.STUCK)
        self._intent.publish(String(data=status.intent.value))
        self._journal.note(self.mission.standing)
        self._deliveries.report(report)
        self._log(decision)

    def _log(self, decision: Decision) -> None:
        """Only what lasts, since the binding limit may change on every cycle."""
        status = decision.status
        stands = decision.safety.holds or status.phase is Phase.WAITING or decision.reason == reasons.NEEDS_CONFIRMATION
        lasting = decision.reason if stands else status.caution
        if (
            summary := f"{status.phase.value}: {status.failure or status.trouble or lasting}".rstrip(": ")
        ) != self._said:
            self._said = summary
            self.node.get_logger().info(f"Mission {summary}")
        for x, y in status.fallen_map.tolist():
            self.node.get_logger().warning(f"Someone lies at {x:.1f}, {y:.1f} in the map.", throttle_duration_sec=10.0)


def main() -> None:
    run("planning", PlanningNode)
