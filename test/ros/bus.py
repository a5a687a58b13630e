"""Runs the nodes' own classes in one process. Every message is serialized, and arrives in the order it was sent."""

import sys
from collections import defaultdict, deque
from types import SimpleNamespace
from unittest.mock import Mock

from rclpy.serialization import deserialize_message, serialize_message

from trundle.bags.writer import Encoder


class Bus:
    def __init__(self, settings, **arguments):
        self.settings, self.arguments, self.now_ns = settings, arguments, 0
        self.sent, self.services = defaultdict(list), {}
        self._readers, self._timers, self._waiting = defaultdict(list), [], deque()
        self._encoder = Encoder(lambda raw: self._waiting.append((raw.topic.lstrip("/"), bytes(raw.content))))

    def host(self, name):
        return SimpleNamespace(
            settings=self.settings,
            is_active=True,
            argument=lambda key, default="": self.arguments.get(key, default),
            get_name=lambda: name,
            get_namespace=lambda: "/",
            get_logger=lambda: Mock(warning=lambda text, **_: print(text, file=sys.stderr)),
            get_clock=lambda: SimpleNamespace(now=lambda: SimpleNamespace(nanoseconds=self.now_ns)),
            resolve_topic_name=lambda topic: "camera/image" if topic == "image" else topic,
            create_publisher=lambda kind, topic, qos: SimpleNamespace(
                publish=lambda message: self.send(topic, message), get_subscription_count=lambda: 0
            ),
            create_subscription=lambda kind, topic, callback, qos, raw=False: self._readers[topic.lstrip("/")].append(
                (kind, callback)
            ),
            create_service=lambda kind, topic, serve: self.services.update(
                {topic: lambda: serve(None, kind.Response())}
            ),
            create_timer=lambda period_s, callback, clock: clock or self._timers.append(callback),
        )

    def send(self, topic, message):
        self.sent[topic].append(message)
        self._waiting.append((topic.lstrip("/"), serialize_message(message)))

    def play(self, measurement, now_ns):
        self.now_ns = now_ns
        self._encoder.write(measurement, now_ns)
        self.deliver()

    def tick(self):
        """Every timer that runs on the robot's clock."""
        for callback in self._timers:
            callback()
        self.deliver()

    def deliver(self):
        while self._waiting:
            topic, content = self._waiting.popleft()
            for kind, callback in self._readers[topic]:
                callback(deserialize_message(content, kind))
