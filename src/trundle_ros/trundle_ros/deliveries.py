"""The `Deliver` action's server."""

import math
from typing import Any

import numpy as np
from rclpy.action import ActionServer, CancelResponse
from rclpy.task import Future

from trundle.arrays import Floats
from trundle.errors import InputError
from trundle.geometry.geodesy import GeodeticOrigin
from trundle.mission.delivery import MOST_STOPS, DeliveryMission
from trundle.mission.status import Phase
from trundle_msgs.action import Deliver


class Deliveries:
    """One at a time: a new goal, from here or from RViz, replaces the old."""

    def __init__(self, node: Any, mission: DeliveryMission, origin: GeodeticOrigin | None) -> None:
        self._node, self._mission, self._origin = node, mission, origin
        self._current: tuple[Any, Any] | None = None
        self._server = ActionServer(node, Deliver, "trundle/deliver", self._execute, cancel_callback=self._on_cancel)

    def report(self, message: Any) -> None:
        if self._current is not None:
            self._current[0].publish_feedback(Deliver.Feedback(mission=message))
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
        self._server.destroy()

    def _on_cancel(self, handle: Any) -> Any:
        if self._current is not None and self._current[0] == handle:
            self.cancel()
        return CancelResponse.ACCEPT

    async def _execute(self, handle: Any) -> Any:
        try:
            if not self._node.is_active:
                failure, message = Deliver.Result.SHUT_DOWN, "The planning node is not active."
            else:
                self._mission.go_to(*self._places(handle.request.stops))
                self.end(Deliver.Result.REPLACED, "Another goal came.")
                self._current = handle, Future(executor=self._node.executor)
                failure, message = await self._current[1]
        except InputError as error:
            failure, message = Deliver.Result.BAD_STOP, str(error)
        (handle.canceled if handle.is_cancel_requested else handle.abort if failure else handle.succeed)()
        return Deliver.Result(failure=failure, message=message)

    def _places(self, stops: list[Any]) -> list[Floats]:
        if not 1 <= len(stops) <= MOST_STOPS:
            raise InputError(f"A delivery has 1 to {MOST_STOPS} stops.")
        return [self._place(stop) for stop in stops]

    def _place(self, stop: Any) -> Floats:
        if not stop.is_geodetic:
            if not math.hypot(stop.x, stop.y) < 1e8:
                raise InputError("A stop's x or y is not a usable number.")
            return np.array([stop.x, stop.y])
        if self._origin is None:
            raise InputError("The map has no geodetic origin, so give stops in the map's frame.")
        if not (abs(stop.latitude_deg) <= 90 and abs(stop.longitude_deg) <= 180):
            raise InputError("A stop's latitude or longitude is out of range.")
        return self._origin.to_map(np.array([stop.latitude_deg, stop.longitude_deg]))
