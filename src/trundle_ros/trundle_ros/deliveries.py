"""The actions that order a delivery. One runs at a time: a new goal, however it comes, replaces the old."""

from collections.abc import Callable
from functools import partial
from typing import Any, Protocol

import numpy as np
from rclpy.action import ActionServer, CancelResponse
from rclpy.task import Future

from trundle.errors import InputError, MissingTransform
from trundle.geometry.geodesy import GeodeticOrigin
from trundle.mission.delivery import DeliveryMission
from trundle.mission.orders import MOST_STOPS, Goal
from trundle.mission.status import Phase
from trundle_msgs.action import Deliver

NO_TRANSFORM = "no_transform"


class Dialect(Protocol):
    """What one action's messages say."""

    kind: Any
    name: str

    def goals(self, request: Any) -> list[Goal]: ...

    def feedback(self, report: Any) -> Any: ...

    def result(self, failure: str, message: str) -> Any: ...


class OwnDialect:
    kind, name = Deliver, "trundle/deliver"

    def __init__(self, goal_of: Callable[[Any], Goal]) -> None:
        self._goal_of = goal_of

    def goals(self, request: Any) -> list[Goal]:
        return [self._goal_of(stop) for stop in request.stops[: MOST_STOPS + 1]]

    def feedback(self, report: Any) -> Any:
        return Deliver.Feedback(mission=report)

    def result(self, failure: str, message: str) -> Any:
        return Deliver.Result(failure=failure, message=message)


class Deliveries:
    def __init__(self, node: Any, mission: DeliveryMission, dialects: list[Dialect]) -> None:
        self._node, self._mission = node, mission
        self._current: tuple[Any, Any, Dialect] | None = None
        self._servers = [
            ActionServer(node, each.kind, each.name, partial(self._execute, each), cancel_callback=self._on_cancel)
            for each in dialects
        ]

    def report(self, message: Any) -> None:
        if self._current is not None:
            self._current[0].publish_feedback(self._current[2].feedback(message))
            if not self._mission.has_orders_waiting and self._mission.phase in (Phase.DELIVERED, Phase.FAILED):
                self.end(*self._mission.status().failure.partition(": ")[::2])

    def end(self, failure: str, message: str) -> None:
        if self._current is not None:
            outcome, self._current = self._current[1], None
            outcome.set_result((failure, message))

    def cancel(self) -> None:
        self._mission.cancel()
        self.end(Deliver.Result.CANCELLED, "The robot stops, after clearing the road if it is on one.")

    def close(self) -> None:
        for server in self._servers:
            server.destroy()

    def _on_cancel(self, handle: Any) -> Any:
        if self._current is not None and self._current[0] == handle:
            self.cancel()
        return CancelResponse.ACCEPT

    async def _execute(self, dialect: Dialect, handle: Any) -> Any:
        try:
            if not self._node.is_active:
                failure, message = Deliver.Result.SHUT_DOWN, "The planning node is not active."
            elif handle.is_cancel_requested:
                failure, message = Deliver.Result.CANCELLED, "It had not begun."
            elif not 1 <= len(goals := dialect.goals(handle.request)) <= MOST_STOPS:
                raise InputError(f"A delivery has 1 to {MOST_STOPS} stops.")
            else:
                self._mission.go_to(*goals)
                self.end(Deliver.Result.REPLACED, "Another goal came.")
                self._current = handle, Future(executor=self._node.executor), dialect
                failure, message = await self._current[1]
        except InputError as error:
            failure = NO_TRANSFORM if isinstance(error, MissingTransform) else Deliver.Result.BAD_STOP
            message = str(error)
        if failure:  # Humble's NavigateToPose has no field to say why.
            self._node.get_logger().info(f"The goal on {dialect.name} ended with {failure}: {message}")
        (handle.canceled if handle.is_cancel_requested else handle.abort if failure else handle.succeed)()
        return dialect.result(failure, message)


def goal_of(mission: DeliveryMission, origin: GeodeticOrigin | None, stop: Any) -> Goal:
    """From a `trundle_msgs/Stop`."""
    x, y, yaw_deg = stop.x, stop.y, stop.yaw_deg if stop.has_heading else None
    if stop.name:
        named = mission.named(stop.name)
        return named if yaw_deg is None else Goal.at(*named.xy, yaw_deg).model_copy(update={"name": named.name})
    if stop.is_geodetic:
        if origin is None:
            raise InputError("The map has no geodetic origin, so give stops in the map's frame.")
        if not (abs(stop.latitude_deg) <= 90 and abs(stop.longitude_deg) <= 180):
            raise InputError("A stop's latitude or longitude is out of range.")
        x, y = origin.to_map(np.array([stop.latitude_deg, stop.longitude_deg])).tolist()
    return Goal.at(x, y, yaw_deg)
