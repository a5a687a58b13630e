"""Records the sensors: all of a survey, or in the black box only the last moments before an incident."""

import json
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

from rclpy.serialization import serialize_message
from std_msgs.msg import String
from tf2_msgs.msg import TFMessage

from trundle.bags.black_box import BlackBox
from trundle.bags.raw import ROLES_TOPIC, RawMessage, RawWriter
from trundle.errors import InputError
from trundle_msgs.msg import Localization
from trundle_ros.host import OK, WARN, Health, Host, run
from trundle_ros.node import StackNode
from trundle_ros.topics import LATCHED, best_effort, sensor_topics, type_name

_AFTERMATH_NS = 10**9
_SURVEYED, _ROLL_CALL_S = ("lidar", "odometry", "imu", "gnss"), 5.0


class _Recording(StackNode):
    def record(self, keep: Callable[[RawMessage], object], with_camera: bool) -> None:
        self._keep, self._counts = keep, dict[str, int]()
        self._sensors = sensors = sensor_topics(self.node, self.settings.sensors)
        wanted = {role: each for role, each in sensors.items() if with_camera or not role.startswith("camera")}
        self._notes = [String(data=json.dumps({role: topic for role, (_, topic) in wanted.items()}))]
        for kind, topic in dict.fromkeys([*wanted.values(), (TFMessage, "/tf"), (TFMessage, "/tf_static")]):
            self._record_topic(kind, topic)

    def _record_topic(self, kind: Any, topic: str) -> None:
        self._counts[topic], qos = 0, LATCHED if topic == "/tf_static" else best_effort(100)
        self.subscribe(kind, topic, partial(self._receive, topic, type_name(kind)), qos, raw=True)

    def _receive(self, topic: str, kind: str, content: bytes) -> None:
        while self._notes:  # With the first message, by when a simulated clock has started.
            self._keep(RawMessage(ROLES_TOPIC, type_name(String), self.now_ns, serialize_message(self._notes.pop())))
        self._keep(RawMessage(topic, kind, self.now_ns, content))
        self._counts[topic] += 1


class SurveyRecorder(_Recording):
    """A survey is costly to repeat, so it also takes every other IMU, receiver and odometry that it finds."""

    def __init__(self, host: Host) -> None:
        super().__init__(host)
        self._path = Path(host.argument("bag") or "survey").expanduser()
        if self._path.exists():
            raise InputError(f"{self._path} exists, so nothing is being recorded. Give another bag:=FOLDER.")
        self._writer = RawWriter(self._path)
        self.record(self._writer.write, with_camera=True)
        self._topics = {role: [self._sensors[role][1]] for role in _SURVEYED if role in self._sensors}
        self._counted, self._silent = dict.fromkeys(self._topics, 0), ""
        self.every(0.5, self._find_others, steady=True)
        self.every(_ROLL_CALL_S, self._call_the_roll, steady=True)

    def own_health(self) -> Health:
        said = f"{self._count('lidar')} scans in {self._path}"
        return WARN if self._silent or not self._count("lidar") else OK, f"{said}. {self._silent}".rstrip(". "), {}

    def close(self) -> None:
        self._writer.close()
        counts = ", ".join(f"{role} {self._count(role) or 'nothing'}" for role in self._topics)
        self.node.get_logger().info(f"Recorded: {counts}. Next: trundle map build {self._path} -o MAP")

    def _count(self, role: str) -> int:
        return sum(self._counts[topic] for topic in self._topics.get(role, ()))

    def _find_others(self) -> None:
        roles = {type_name(self._sensors[role][0]): role for role in self._topics if role != "lidar"}
        for topic, (kind, *_) in self.node.get_topic_names_and_types():
            if kind in roles and topic not in self._counts and "/trundle/" not in topic:
                self._topics[roles[kind]].append(topic)
                self._record_topic(self._sensors[roles[kind]][0], topic)
                self.node.get_logger().info(
                    f"Recording {topic} too. To drive with it, set sensors.{roles[kind]}_topic."
                )

    def _call_the_roll(self) -> None:
        before, self._counted = self._counted, {role: self._count(role) for role in self._topics}
        silent = [
            f"{role} ({topics[0]})" for role, topics in self._topics.items() if self._counted[role] == before[role]
        ]
        said, self._silent = self._silent, f"Nothing is coming from: {', '.join(silent)}" * bool(silent)
        if self._silent and self._silent != said:
            self.node.get_logger().warning(f"{self._silent}.")


class BlackBoxNode(_Recording):
    def __init__(self, host: Host) -> None:
        super().__init__(host)
        self._box, self._saver = BlackBox(self.settings.black_box), ThreadPoolExecutor(1)
        self._due: tuple[int, str] | None = None
        self._saved_ns: int | None = None
        self._state = Localization.LOST
        if self.settings.black_box.disk_mb:
            self.record(self._box.add, with_camera=self.settings.uses_camera)
            self.subscribe(String, "trundle/guard_stop", lambda message: self._note(message.data))
            self.subscribe(Localization, "trundle/localization", self._on_localization)
            self.every(0.25, self._save_if_due, steady=True)

    def close(self) -> None:
        if self._due is not None:
            self._save(self._due[1])
        self._saver.shutdown()

    def _on_localization(self, message: Any) -> None:
        if message.state == Localization.LOST != self._state:
            self._note("lost")
        self._state = message.state

    def _note(self, reason: str) -> None:
        """An incident soon after another waits for half the ring, so that a string of them shares one bag."""
        if self._due is None:
            spacing_ns = round(self.settings.black_box.seconds / 2 * 1e9)
            recent = self._saved_ns is not None and 0 <= self.now_ns - self._saved_ns < spacing_ns
            self._due = self.now_ns + (spacing_ns if recent else _AFTERMATH_NS), reason

    def _save_if_due(self) -> None:
        if self._due is not None and not 0 < self._due[0] - self.now_ns <= self.settings.black_box.seconds * 1e9:
            self._save(self._due[1])

    def _save(self, reason: str) -> None:
        self._due, self._saved_ns = None, self.now_ns
        if messages := self._box.snapshot():
            self._saver.submit(self._box.save, messages, reason).add_done_callback(self._say_where)

    def _say_where(self, saved: "Future[Path]") -> None:
        if (error := saved.exception()) is not None:
            self.node.get_logger().error(f"The black box could not be saved: {error}")
        else:
            self.node.get_logger().info(f"Saved {saved.result()}")


def main() -> None:
    run("recorder", SurveyRecorder)


def black_box() -> None:
    run("black_box", BlackBoxNode)
