"""The lifecycle node that each part of the stack runs in. It configures and activates itself."""

import logging
import signal
from collections.abc import Callable
from typing import Any, Protocol

import rclpy
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.clock import Clock, ClockType
from rclpy.lifecycle import LifecycleNode, TransitionCallbackReturn
from rclpy.publisher import PublisherEventCallbacks
from rclpy.qos import ReliabilityPolicy
from rclpy.signals import SignalHandlerOptions
from rclpy.subscription import SubscriptionEventCallbacks

from trundle.errors import TrundleError
from trundle.settings import Settings
from trundle_ros import parameters
from trundle_ros.dds import keep_to_this_machine

try:  # It takes a sixth of the time for each message, but Humble does not have it.
    from rclpy.experimental import EventsExecutor as Executor
except ImportError:
    from rclpy.executors import SingleThreadedExecutor as Executor

Health = tuple[bytes, str, dict[str, object]]
"""A `DiagnosticStatus` level, a summary and details."""
OK, WARN, ERROR = DiagnosticStatus.OK, DiagnosticStatus.WARN, DiagnosticStatus.ERROR
_ENTITIES = {"subscriptions": "subscription", "timers": "timer", "services": "service", "publishers": "publisher"}


class Part(Protocol):
    def health(self) -> Health: ...

    def stand_down(self) -> None: ...

    def close(self) -> None: ...


class Host(LifecycleNode):  # type: ignore[misc]
    """With bad settings or a bad map it stays unconfigured and says why, rather than being respawned for ever."""

    def __init__(self, name: str, make_part: Callable[["Host"], Part]) -> None:
        super().__init__(name, automatically_declare_parameters_from_overrides=True)
        logging.getLogger("trundle").addHandler(_ToRos(self))
        self.settings, self.is_active = Settings(), False
        self.crash: Exception | None = None
        self._make_part, self._overrides = make_part, parameters.take_overrides(self)
        self._part: Part | None = None
        self._problem = ""
        self._diagnostics = self.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self.create_timer(1.0, self._report, clock=Clock(clock_type=ClockType.STEADY_TIME))
        self._own = {kind: list(getattr(self, kind)) for kind in _ENTITIES}

    def argument(self, name: str, default: Any = "") -> Any:
        return parameters.value_of(self, name, default)

    def create_publisher(self, kind: Any, topic: str, qos_profile: Any, **options: Any) -> Any:
        """Our readers match our writers. On Humble, listening for mismatches would double the cost of every wait."""
        options.setdefault("event_callbacks", PublisherEventCallbacks(use_default_callbacks=False))
        return super().create_publisher(kind, topic, qos_profile, **options)

    def create_subscription(self, kind: Any, topic: str, callback: Any, qos_profile: Any, **options: Any) -> Any:
        """Likewise, a best-effort reader matches any writer."""
        if getattr(qos_profile, "reliability", None) == ReliabilityPolicy.BEST_EFFORT:
            options.setdefault("event_callbacks", SubscriptionEventCallbacks(use_default_callbacks=False))
        return super().create_subscription(kind, topic, callback, qos_profile, **options)

    def on_configure(self, _: Any) -> Any:
        try:
            self.settings = parameters.settings_of(self, self._overrides)
            parameters.declare(self, self.settings)
            self._part, self._problem = self._make_part(self), ""
            return TransitionCallbackReturn.SUCCESS
        except (TrundleError, OSError) as error:
            self._problem = str(error)
            self.get_logger().error(self._problem)
        except Exception as error:  # rclpy would swallow it.
            self.crash = error
        self.on_cleanup(None)
        return TransitionCallbackReturn.FAILURE

    def on_activate(self, _: Any) -> Any:
        self.is_active = True
        self.get_logger().info("Ready.")
        return TransitionCallbackReturn.SUCCESS

    def on_deactivate(self, _: Any) -> Any:
        if self.is_active and self._part is not None:
            self._part.stand_down()
        self.is_active = False
        return TransitionCallbackReturn.SUCCESS

    def on_cleanup(self, _: Any) -> Any:
        if self._part is not None:
            self._part.close()
        self._part = None
        for kind, singular in _ENTITIES.items():
            for entity in [each for each in getattr(self, kind) if each not in self._own[kind]]:
                getattr(self, f"destroy_{singular}")(entity)
        parameters.undeclare(self)
        return TransitionCallbackReturn.SUCCESS

    def on_shutdown(self, state: Any) -> Any:
        self.on_deactivate(state)
        return self.on_cleanup(state)

    def _report(self) -> None:
        idle: Health = (ERROR, self._problem or "not active", {})
        level, summary, details = self._part.health() if self._part is not None and self.is_active else idle
        values = [KeyValue(key=key, value=str(value)) for key, value in {"active": self.is_active, **details}.items()]
        name = f"trundle: {self.get_fully_qualified_name()}"
        message = DiagnosticArray(status=[DiagnosticStatus(level=level, name=name, message=summary, values=values)])
        message.header.stamp = self.get_clock().now().to_msg()
        self._diagnostics.publish(message)


def run(name: str, make_part: Callable[[Host], Part]) -> None:
    def start() -> Host:
        host = Host(name, make_part)
        if host.trigger_configure() == TransitionCallbackReturn.SUCCESS:
            host.trigger_activate()
        return host

    def crashed(host: Host) -> bool:
        if host.crash is not None:
            raise host.crash
        return False

    spin(start, crashed, lambda host: host.on_shutdown(None))


def signals_told() -> list[int]:
    """Starts ROS. The list fills when the process is told to end."""
    keep_to_this_machine()
    signals: list[int] = []
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda received, _: signals.append(received))
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    return signals


def spin(start: Callable[[], Any], is_done: Callable[[Any], bool], finish: Callable[[Any], object]) -> None:
    """Until the node is done, or Ctrl-C. The context outlives that, so that `finish` can still publish."""
    signals = signals_told()
    node, executor = start(), Executor()
    executor.add_node(node)
    try:
        while not signals and not is_done(node):
            executor.spin_once(timeout_sec=0.1)
    finally:
        for number in (signal.SIGINT, signal.SIGTERM):  # Both the terminal and the launch send one.
            signal.signal(number, signal.SIG_IGN)
        finish(node)
        executor.spin_once(timeout_sec=0.0)
        node.destroy_node()
        rclpy.shutdown()


class _ToRos(logging.Handler):
    def __init__(self, node: Any) -> None:
        super().__init__(logging.WARNING)
        self._node = node

    def emit(self, record: logging.LogRecord) -> None:
        self._node.get_logger().warning(record.getMessage())
