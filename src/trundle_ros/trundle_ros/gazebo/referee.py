"""Runs a Gazebo world. Given a RUN folder, it also orders the scenario's delivery and judges it."""

import math
import sys
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np
from geometry_msgs.msg import Point, Twist, TwistStamped
from nav_msgs.msg import Path as PathMessage
from rclpy.action import ActionClient
from rclpy.node import Node
from std_srvs.srv import Trigger
from tf2_msgs.msg import TFMessage

from trundle.cycle import Cycle
from trundle.errors import InputError
from trundle.files.atomic import replacing_folder
from trundle.geometry.poses import from_xyz_rpy
from trundle.localization.estimate import Estimate
from trundle.maps.store import MapStore
from trundle.messages.decoder import stamp_of
from trundle.mission.status import Phase, Status
from trundle.perception.surroundings import Surroundings
from trundle.planning.modes import Mode, Switch
from trundle.report.run import RunRecorder
from trundle.robot import reasons
from trundle.robot.command import Command
from trundle.settings import load_settings
from trundle.sim.camera import CameraSpec
from trundle.sim.delivery import finish_run, judged
from trundle.sim.referee import Incident
from trundle.sim.rehearsal import district_of
from trundle.sim.remote_operator import CONFIRMED
from trundle.sim.scenario import load_scenario
from trundle.sim.sdf import near_field_mounts
from trundle.sim.sensors import Receiver
from trundle.sim.world import World
from trundle_msgs.action import Deliver
from trundle_msgs.msg import Localization, Mission, SignalPhase, Stop
from trundle_ros import convert, reports
from trundle_ros.gazebo.ranges_and_bumper import RangesAndBumper
from trundle_ros.gazebo.stage import Stage
from trundle_ros.host import spin
from trundle_ros.topics import LATCHED

_START_UP_S = 600.0
_ANSWER_NS = 10**9


class Referee(Node):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__("gz_referee")
        self._folder, run = (self.declare_parameter(name, "").value for name in ("world", "run"))
        self._scenario, settings = (
            load_scenario(f"{self._folder}/scenario.yaml"),
            load_settings(Path(self._folder, "config.yaml")),
        )
        self._stage = Stage(World(district_of(self._scenario, settings.robot), self._scenario, settings.robot))
        self._senses = RangesAndBumper(self, self._stage.world.rig)
        self._publish_mounts()
        self._command, self._status, self._route = Command(), Status(), np.empty((0, 2))
        self._estimate: tuple[Estimate, float, float] | None = None
        self._first_ns = self._ordered_ns = 0
        self._mission = Mission(planner=Mode.DWA.value)
        self._began_s, self._answered_s = perf_counter(), 0.0
        self.create_subscription(
            TwistStamped if settings.robot.stamped_commands else Twist, "cmd_vel", self._on_command, 10
        )
        self._signal = self.create_publisher(SignalPhase, "trundle/signal_phase", 1)
        self.create_timer(0.02, self._step)
        self.create_timer(0.2, self._show_signal)
        self._output, self.exit_status = ExitStack(), 0
        self._recorder: RunRecorder | None = None
        if run not in ("", "none"):
            self._run_folder = self._output.enter_context(replacing_folder(Path(run), "run", [Path(self._folder)]))
            self._recorder = self._output.enter_context(RunRecorder(self._run_folder, settings))
            self._deliver = ActionClient(self, Deliver, "trundle/deliver")
            self._permit = self.create_client(Trigger, "trundle/permit_crossing")
            self._resume = self.create_client(Trigger, "trundle/resume")
            self._confirm, self._asked_ns = self.create_client(Trigger, "trundle/confirm_clear"), 0
            self.create_subscription(Localization, "trundle/localization", self._on_localization, 10)
            self.create_subscription(Mission, "trundle/mission", self._on_mission, 10)
            self.create_subscription(PathMessage, "trundle/route", self._on_route, LATCHED)

    def is_done(self) -> bool:
        if self._recorder is None or not self._ordered_ns:
            return self._recorder is not None and perf_counter() - self._began_s > _START_UP_S
        late = self._stage.now_ns - self._ordered_ns > self._scenario.time_limit_s * 1e9
        return late or self._stage.world.referee.in_hole or self._status.phase in (Phase.DELIVERED, Phase.FAILED)

    def finish(self) -> None:
        stage = self._stage
        stage.close()
        self._senses.close()
        if self._recorder is None:
            return
        with self._output:
            if not self._ordered_ns:
                raise InputError("The stack never answered, so no delivery was driven. See the messages above.")
            outcome = judged(stage.world.referee, self._status, stage.pose, stage.speed_mps, self._scenario)
            store = MapStore(Path(self._folder, "map"))
            finish_run(self._run_folder, self._recorder, "Delivery in Gazebo", stage.world, store, outcome)
        self.get_logger().info(
            f"{outcome['failure'] or 'Delivered'}: {outcome['distance_m']:.0f} m, {outcome['collisions']} contacts."
        )
        self.exit_status = int(not outcome["delivered"] or bool(stage.world.referee.incidents))

    def _step(self) -> None:
        self._stage.step(self._first_ns)
        self._senses.feel(self._stage.now_ns, self._stage.touched_ns)

    def _show_signal(self) -> None:
        stage = self._stage
        if shown := stage.world.signal(stage.pose, (stage.now_ns - self._first_ns) * 1e-9):
            walk, left_s, (x, y) = shown
            self._signal.publish(SignalPhase(walk=walk, time_left_s=left_s, place=[Point(x=float(x), y=float(y))]))

    def _publish_mounts(self) -> None:
        mounts = {"lidar": self._scenario.lidar.mount, "camera": (self._scenario.camera or CameraSpec()).mount}
        mounts |= near_field_mounts(self._stage.world.rig)
        poses = {name: from_xyz_rpy(*mount[:3], *map(math.radians, mount[3:])) for name, mount in mounts.items()}
        poses["gnss"] = from_xyz_rpy(*Receiver.ANTENNA_BASE)
        edges = [convert.transform_message(0, "base_link", name, pose) for name, pose in poses.items()]
        self.create_publisher(TFMessage, "/tf_static", LATCHED).publish(TFMessage(transforms=edges))

    def _on_command(self, message: Any) -> None:
        self._command, self._answered_s = convert.command_from(message), self._answered_s or perf_counter()
        self._stage.command(self._command)

    def _on_route(self, message: Any) -> None:
        self._route = np.array([(each.pose.position.x, each.pose.position.y) for each in message.poses])

    def _on_localization(self, message: Any) -> None:
        """A scan's row is written when the next comes, by when its command has."""
        if self._estimate is not None and self._recorder is not None:
            estimate, duration_ms, heard_s, mission = *self._estimate, self._mission
            timing_ms = {"localization": duration_ms, "cycle": duration_ms + 1e3 * max(self._answered_s - heard_s, 0.0)}
            self._recorder.add(
                Cycle(
                    estimate,
                    Surroundings(0, None),
                    replace(self._command, planner=mission.planner, reason=mission.reason),
                    self._status,
                    timing_ms,
                    Switch(0.0, Mode(mission.planner), mission.planner_cause) if mission.planner_cause else None,
                )
            )
        self._estimate, self._answered_s = (reports.estimate_from(message), message.duration_ms, perf_counter()), 0.0
        self._first_ns = self._first_ns or stamp_of(message)

    def _on_mission(self, message: Any) -> None:
        phase, self._mission = Phase(message.phase), message
        self._status = Status(
            phase, message.reason * (phase is Phase.FAILED), message.needs_help, route_map=self._route
        )
        if not self._ordered_ns and self._estimate is not None and self._deliver.server_is_ready():
            self._ordered_ns = stamp_of(message)
            stops = [Stop(x=x, y=y) for x, y in (*self._scenario.via, self._scenario.goal)]
            self._deliver.send_goal_async(Deliver.Goal(stops=stops))
        may_cross = stamp_of(message) - self._first_ns >= self._scenario.crossings.permitted_from_s * 1e9
        if self._scenario.operator and may_cross and message.reason in (reasons.NO_PERMISSION, reasons.NO_SIGNAL):
            self._permit.call_async(Trigger.Request())
        if self._scenario.operator and phase is Phase.PAUSED:
            self._resume.call_async(Trigger.Request())
        if self._scenario.operator:
            self._answer(message.reason, stamp_of(message))

    def _answer(self, reason: str, now_ns: int) -> None:
        """The operator vouches for the blind zone when asked, if it is clear. They carry nothing off."""
        stage = self._stage
        if reason not in (reasons.NEEDS_CONFIRMATION, reasons.BUMPED) or not self._asked_ns:
            self._asked_ns = now_ns
        elif now_ns - self._asked_ns > _ANSWER_NS and stage.is_clear_all_round():
            self._asked_ns = now_ns
            self._confirm.call_async(Trigger.Request())
            done = Incident((now_ns - self._first_ns) * 1e-9, "intervention", CONFIRMED, stage.pose[:2], False)
            stage.world.referee.interventions.append(done)


def main() -> None:
    def finish(referee: Referee) -> None:
        referee.finish()
        statuses.append(referee.exit_status)

    statuses: list[int] = []
    try:
        spin(Referee, Referee.is_done, finish)
    except InputError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
    sys.exit(statuses[0])
