"""How the planner learns at once that a node has died or frozen, when the node's own results come only now and then."""

import threading
import time
from typing import Any

from std_msgs.msg import String

from trundle.background import Liveness
from trundle_ros.topics import best_effort

TOPIC = "trundle/alive"
_PERIOD_S, _SILENT_S = 0.04, 0.18


class Heart:
    """It beats in a thread of its own, since a network may keep the node's executor busy for longer than a beat.

    It stops when work that the node has been given is overdue.
    """

    def __init__(self, host: Any, planned_s: float = 0.0) -> None:
        self._host, self._stopped, self._work = host, threading.Event(), Liveness(planned_s)
        self._publisher = host.create_publisher(String, TOPIC, best_effort(1))
        self._thread = threading.Thread(target=self._beat, daemon=True)
        self._thread.start()

    def given_work(self) -> None:
        self._work.given_work(time.monotonic())

    def finished(self) -> None:
        self._work.finished()

    def close(self) -> None:
        self._stopped.set()
        self._thread.join()

    def _beat(self) -> None:
        while not self._stopped.wait(_PERIOD_S):
            if self._host.is_active and self._work.is_alive(time.monotonic()):
                self._publisher.publish(String(data=self._host.get_name()))


class Pulses:
    """A node is silent only if it is so by both clocks, as simulated time may run fast or slow."""

    def __init__(self, names: list[str]) -> None:
        self._heard = dict.fromkeys(names, (0, 0.0))

    def note(self, name: str, now_ns: int) -> None:
        if name in self._heard:
            self._heard[name] = now_ns, time.monotonic()

    def silent(self, now_ns: int) -> list[str]:
        return [
            name
            for name, (then_ns, then_s) in self._heard.items()
            if min(abs(now_ns - then_ns) * 1e-9, time.monotonic() - then_s) > _SILENT_S
        ]
