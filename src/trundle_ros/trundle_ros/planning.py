"""A goal, the pose and the surroundings in; a command for the guard out."""

from typing import Any

import numpy as np
from geometry_msgs.msg import PoseStamped, Twist, TwistStamped
from nav_msgs.msg import OccupancyGrid, Path
from std_msgs.msg import Bool, String

from trundle.maps.store import MapStore
from trundle.messages.decoder import stamp_of
from trundle.planning.mission import Phase
from trundle.planning.pilot import Pilot
from trundle.planning.warmup import warm_planning
from trundle.sensors.odometer import Odometer
from trundle_msgs.action import Deliver
from trundle_msgs.msg import Actions, Localization, Mission, Surroundings
from trundle_ros import convert
from trundle_ros.deliveries import Deliveries
from trundle_ros.heartbeat import TOPIC, Pulses
from trundle_ros.host import ERROR, OK, WARN, Health, Host, run
from trundle_ros.node import StackNode
from trundle_ros.topics import LATCHED, MAP_FRAME, best_effort

_PERMISSION_NS, _SIGNAL_NS = 30 * 10**9, 10**9


class PlanningNode(StackNode):
    def __init__(self, host: Host) -> None:
        super().__init__(host)
        store, odometer = MapStore(self.map_folder()), Odometer()
        self._pilot = pilot = Pilot(store, self.settings, odometer)
        warm_planning()
        self._command = host.create_publisher(TwistStamped, "trundle/cmd_vel_planned", 1)
        self._path = host.create_publisher(Path, "trundle/path", 1)
        self._coming = host.create_publisher(Path, "trundle/coming", 1)
        self._route = host.create_publisher(Path, "trundle/route", LATCHED)
        self._mission = host.create_publisher(Mission, "trundle/mission", 10)
        self._said, self._last_route = "", pilot.route_map
        self._deliveries = Deliveries(host, pilot, store.geodetic_origin)
        self.offer("trundle/pause", pilot.pause)
        self.offer("trundle/resume", pilot.resume)
        self.offer("trundle/cancel", self._deliveries.cancel)
        self.offer("trundle/permit_crossing", self._permit_crossing)
        self.subscribe(Bool, "trundle/crossing_signal", self._on_signal, 1)
        teleop = TwistStamped if self.settings.robot.stamped_commands else Twist
        self.subscribe(teleop, "cmd_vel_teleop", lambda _: pilot.hand_over(), best_effort(1))
        self.listen(odometry=odometer.add)
        needed = {"segmentation": self.settings.camera.model, "actions": self.settings.actions.enabled}
        self._pulses = Pulses([name for name, used in needed.items() if used])
        self.subscribe(String, TOPIC, lambda m: self._pulses.note(m.data, self.now_ns), best_effort(2))
        self.subscribe(String, "trundle/guard_hold", lambda m: setattr(pilot, "stopped_for", m.data), 1)
        self.subscribe(PoseStamped, "goal_pose", self._on_goal)
        self.subscribe(Localization, "trundle/localization", lambda m: pilot.locate(convert.estimate_from(m)))
        self.subscribe(OccupancyGrid, "trundle/ground", lambda m: pilot.ground.see(convert.ground_from(m)), 1)
        self.subscribe(Actions, "trundle/actions", lambda m: pilot.actions.see(stamp_of(m), convert.actions_from(m)), 1)
        self.subscribe(Surroundings, "trundle/surroundings", self._on_surroundings, 1)

    def own_health(self) -> Health:
        status = self._pilot.status()
        level = ERROR if status.failure or status.trouble else WARN if status.caution else OK
        return (
            level,
            self._said or "idle",
            {"distance_m": round(status.remaining_m), "fallen_people": len(status.fallen_map)},
        )

    def stand_down(self) -> None:
        self._pilot.cancel()
        self._deliveries.end(Deliver.Result.SHUT_DOWN, "The planning node was stopped.")

    def close(self) -> None:
        self._deliveries.close()

    def _permit_crossing(self) -> str | None:
        if self._pilot.phase is not Phase.WAITING:
            return "The robot is not waiting at a crossing."
        self._pilot.permit_crossing(self.now_ns + _PERMISSION_NS)
        return None

    def _on_signal(self, message: Any) -> None:
        self._pilot.permit_crossing(self.now_ns + _SIGNAL_NS if message.data else 0)

    def _on_goal(self, message: Any) -> None:
        self._pilot.go_to(convert.pose_in_map(message, message.pose, "the goal")[:2, 3])
        self._deliveries.end(Deliver.Result.REPLACED, "A goal came on goal_pose.")

    def _on_surroundings(self, message: Any) -> None:
        pilot, seen = self._pilot, convert.surroundings_from(message)
        silent = self._pulses.silent(self.now_ns)
        pilot.held_for = f"the {silent[0]} node is silent" if silent else ""
        command, stamp_ns = pilot.step(seen.stamp_ns, seen), seen.stamp_ns
        stamp = convert.header(stamp_ns, self.decoder.base_frame)
        self._command.publish(TwistStamped(header=stamp, twist=convert.twist_message(command)))
        self._coming.publish(convert.path_message(stamp_ns, MAP_FRAME, np.array(pilot.coming_map())))
        if self._path.get_subscription_count():
            self._path.publish(convert.path_message(stamp_ns, message.header.frame_id, pilot.behavior.path[::3]))
        status = pilot.status()
        if status.route_map is not self._last_route and len(status.route_map):
            self._last_route = status.route_map
            self._route.publish(convert.path_message(stamp_ns, MAP_FRAME, status.route_map))
        self._mission.publish(mission := convert.mission_message(stamp_ns, status, command))
        self._deliveries.report(mission)
        reason = (
            status.failure or status.trouble or (command.reason if status.phase is Phase.WAITING else status.caution)
        )
        if (summary := f"{status.phase.value}: {reason}".rstrip(": ")) != self._said:
            self._said = summary
            self.node.get_logger().info(f"Mission {summary}")
        for x, y in status.fallen_map.tolist():
            self.node.get_logger().warning(f"Someone lies at {x:.1f}, {y:.1f} in the map.", throttle_duration_sec=10.0)


def main() -> None:
    run("planning", PlanningNode)
