"""`ros2 run trundle_ros deliver X,Y [X,Y ...]`: sends a delivery and follows it. Ctrl-C cancels it."""

import argparse
import re
import signal
import sys
import time
from pathlib import Path
from typing import Any

import rclpy
from rclpy.action import ActionClient
from rclpy.signals import SignalHandlerOptions
from rclpy.utilities import remove_ros_args

from trundle.errors import InputError, JobFailed
from trundle.maps.stops import degrees_in, is_plain_numbers, place_in, two_or_three
from trundle.maps.store import MapStore
from trundle_msgs.action import Deliver
from trundle_msgs.msg import Stop
from trundle_ros.dds import keep_to_this_machine

_PATIENCE_S = 15.0


def main() -> None:
    parser = argparse.ArgumentParser("deliver", description="Send the robot to each stop in turn.")
    parser.add_argument(
        "stops", nargs="+", metavar="PLACE", help="A stop's name, X,Y in the map, or 60.17N,24.94E; then any ,YAW_DEG."
    )
    parser.add_argument("--map", type=Path, help="Look names up in this map folder, not in the robot's.")
    parser.add_argument("--geodetic", action="store_true", help="The stops are LATITUDE,LONGITUDE.")
    # A leading space keeps a negative coordinate from being taken for an option.
    options = parser.parse_args([re.sub(r"^(-[\d.])", r" \1", word) for word in remove_ros_args(sys.argv)[1:]])
    keep_to_this_machine()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    try:
        stops = [
            _stop("geo:" * (options.geodetic and is_plain_numbers(text)) + text, options.map) for text in options.stops
        ]
        _deliver(rclpy.create_node("deliver"), stops)
    except (InputError, JobFailed) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
    print("Delivered.")


def _stop(text: str, map_folder: Path | None) -> Any:
    if degrees := degrees_in(text, "A stop"):
        stop, yaw_deg = Stop(is_geodetic=True, latitude_deg=degrees[0], longitude_deg=degrees[1]), degrees[2:]
    elif map_folder:
        place = place_in(MapStore(map_folder), text, "A stop")
        stop, yaw_deg = Stop(x=place.x, y=place.y), [] if place.yaw_deg is None else [place.yaw_deg]
    elif is_plain_numbers(text):
        x, y, *yaw_deg = two_or_three(text, "A stop", "X,Y")
        stop = Stop(x=x, y=y)
    else:
        stop, yaw_deg = Stop(name=text), []
    if yaw_deg:
        stop.has_heading, stop.yaw_deg = True, yaw_deg[0]
    return stop


def _deliver(node: Any, stops: list[Any]) -> None:
    client, last = ActionClient(node, Deliver, "trundle/deliver"), [0.0, time.monotonic()]

    def show(message: Any) -> None:
        mission, last[1] = message.feedback.mission, time.monotonic()
        if last[1] - last[0] > 1.0:
            last[0] = last[1]
            print(
                f"{mission.phase}: {mission.distance_m:.0f} m, {mission.eta_s:.0f} s to go. {mission.reason}",
                flush=True,
            )

    if not client.wait_for_server(_PATIENCE_S):
        raise JobFailed("The planning node does not answer. Check that the stack is running, and the namespace.")
    sent = client.send_goal_async(Deliver.Goal(stops=stops), show)
    rclpy.spin_until_future_complete(node, sent, timeout_sec=_PATIENCE_S)
    if not sent.done():
        raise JobFailed("The planning node did not acknowledge the goal. Check `ros2 topic echo trundle/mission`.")
    outcome = sent.result().get_result_async()
    try:
        while not outcome.done():
            rclpy.spin_once(node, timeout_sec=0.2)
            if time.monotonic() - last[1] > _PATIENCE_S:
                raise JobFailed(
                    "The robot has gone quiet. If it restarted, it knows its orders and waits for trundle/resume."
                )
    except KeyboardInterrupt:
        sent.result().cancel_goal_async()
        rclpy.spin_until_future_complete(node, outcome, timeout_sec=_PATIENCE_S)
        if not outcome.done():
            raise JobFailed("The robot did not confirm the cancellation, and may still be driving.") from None
    if (result := outcome.result().result).failure:
        raise JobFailed(f"{result.failure}: {result.message}")
