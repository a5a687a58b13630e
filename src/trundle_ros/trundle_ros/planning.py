"""A goal, the pose and the surroundings in; a command for the guard out."""

from dataclasses import replace
from typing import Any

from geometry_msgs.msg import PoseStamped, TwistStamped
from nav_msgs.msg import OccupancyGrid, Path
from std_msgs.msg import Bool, String

from trundle.driver import Decision, Driver, warm_planning
from trundle.maps.store import MapStore
from trundle.messages.decoder import stamp_of
from trundle.mission.delivery import PERMISSION_NS, DeliveryMission
from trundle.mission.status import Phase, Status
from trundle.mission.submission import SIDES
from trundle.robot import reasons
from trundle.robot.chassis import Robot
from trundle.robot.command import Command
from trundle.sensors.odometer import Odometer
from trundle_msgs.action import Deliver
from trundle_msgs.msg import Actions, Localization, Mission, Safety, SignalPhase, Surroundings
from trundle_ros import convert, reports
from trundle_ros.deliveries import Deliveries
from trundle_ros.heartbeat import TOPIC, Pulses
from trundle_ros.host import ERROR, OK, WARN, Health, Host, run
from trundle_ros.node import StackNode
from trundle_ros.topics import LATCHED, MAP_FRAME, best_effort

_SIGNAL_NS = 10**9


class PlanningNode(StackNode):
    def __init__(self, host: Host) -> None:
        super().__init__(host)
        settings, store, self._odometer = self.settings, MapStore(self.map_folder()), Odometer()
        self._mission = mission = DeliveryMission(store, settings)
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
        self._deliveries = Deliveries(host, mission, store.geodetic_origin)
        self.offer("trundle/pause", mission.pause)
        self.offer("trundle/resume", mission.resume)
        self.offer("trundle/cancel", self._deliveries.cancel)
        self.offer("trundle/permit_crossing", self._permit_crossing)
        self.subscribe(Bool, "trundle/crossing_signal", self._on_signal, 1)
        self.subscribe(
            SignalPhase, "trundle/signal_phase", lambda m: mission.hear(reports.signal_from(m, self.now_ns)), 50
        )
        self.listen(odometry=self._odometer.add)
        needed = {"segmentation": settings.camera.model, "actions": settings.actions.enabled}
        self._pulses = Pulses([name for name, used in needed.items() if used])
        self.subscribe(String, TOPIC, lambda m: self._pulses.note(m.data, self.now_ns), best_effort(2))
        self.subscribe(PoseStamped, "goal_pose", self._on_goal)
        self.subscribe(Safety, "trundle/safety", self._on_safety)
        self.subscribe(Localization, "trundle/localization", lambda m: driver.locate(reports.estimate_from(m)))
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
        self._mission.cancel()
        self._wants_to_pass.publish(Bool(data=False))
        self._deliveries.end(Deliver.Result.SHUT_DOWN, "The planning node was stopped.")

    def close(self) -> None:
        self._deliveries.close()

    def _permit_crossing(self) -> str | None:
        permitted = self._mission.permit_crossing(self.now_ns + PERMISSION_NS)
        return None if permitted else "The robot is not waiting at a crossing."

    def _on_signal(self, message: Any) -> None:
        self._mission.permit_crossing(self.now_ns + _SIGNAL_NS if message.data else 0, by_operator=False)

    def _on_goal(self, message: Any) -> None:
        self._mission.go_to(convert.pose_in_map(message, message.pose, "the goal")[:2, 3])
        self._deliveries.end(Deliver.Result.REPLACED, "A goal came on goal_pose.")

    def _on_safety(self, message: Any) -> None:
        self._driver.hear(safety := convert.safety_from(message))
        if safety.operated:
            self._mission.hand_over()

    def _on_surroundings(self, message: Any) -> None:
        seen, last_route = convert.surroundings_from(message), self._decision.status.route_map
        stamp_ns, silent = seen.stamp_ns, self._pulses.silent(self.now_ns)
        self._decision = decision = self._driver.step(seen, self._odometer.motion(stamp_ns), silent)
        stamp, status = convert.header(stamp_ns, self.decoder.base_frame), decision.status
        command, cause = (
            replace(decision.command, reason=decision.reason),
            decision.switch.cause if decision.switch else "",
        )
        # The report goes first, since the guard takes from it whether this command is for a road.
        self._report.publish(report := reports.mission_message(stamp_ns, status, command, cause, decision.limits))
        self._command.publish(TwistStamped(header=stamp, twist=convert.twist_message(decision.command)))
        self._wants_to_pass.publish(Bool(data=reasons.ASKING_TO_PASS in (decision.reason, status.caution)))
        self._coming.publish(convert.path_message(stamp_ns, MAP_FRAME, status.coming_map))
        if self._path.get_subscription_count():
            self._path.publish(convert.path_message(stamp_ns, message.header.frame_id, decision.path[::3]))
        if status.route_map is not last_route and len(status.route_map):
            self._route.publish(convert.path_message(stamp_ns, MAP_FRAME, status.route_map))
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
