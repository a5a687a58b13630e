"""For `trundle doctor`: whether the base and the middleware will carry the robot's commands."""

from typing import Any

import rclpy
from rcl_interfaces.srv import GetParameters

from trundle.bags.finding import Finding
from trundle_ros import dds

_TIMEOUT_S = 0.3
_STAMPED, _PLAIN = "geometry_msgs/msg/TwistStamped", "geometry_msgs/msg/Twist"


def middleware_findings() -> list[Finding]:
    if dds.most_buffer_bytes() >= dds.WANTED_BUFFER_BYTES:
        return [Finding("middleware", dds.middleware())]
    return [
        Finding(
            "middleware",
            f"{dds.middleware()}, with sockets too small for a cloud. Clouds from another user's driver are lost, and "
            f"a logout can silence the emergency stop. Run `sudo sysctl net.core.rmem_max={dds.WANTED_BUFFER_BYTES}`",
            "mend",
        )
    ]


def base_findings(node: Any, sends_stamped: bool) -> list[Finding]:
    """The base is whoever listens to a topic named like `cmd_vel`."""
    findings, names = list[Finding](), ("cmd_vel", "cmd_vel_unstamped")
    topics = [topic for topic, _ in node.get_topic_names_and_types() if topic.rpartition("/")[2] in names]
    for topic in topics:
        for each in node.get_subscriptions_info_by_topic(topic):
            if each.topic_type not in (_STAMPED, _PLAIN):
                continue
            name, is_stamped = f"{each.node_namespace.rstrip('/')}/{each.node_name}", each.topic_type == _STAMPED
            cures = [f"Launch with cmd_vel:={topic}"] * (topic != "/cmd_vel")
            cures += [f"Set robot.stamped_commands to {str(is_stamped).lower()}"] * (is_stamped != sends_stamped)
            if (timeout_s := _timeout_s(node, name)) is not None and not 0 < timeout_s <= _TIMEOUT_S + 1e-6:
                cures.append(f"Its cmd_vel_timeout is {timeout_s:g} s, so it would stop late: set that to {_TIMEOUT_S}")
            heard = f"{name} takes {each.topic_type.rpartition('/')[2]} on {topic}"
            findings.append(Finding("base", ". ".join([heard, *cures]), "mend" if cures else "ok"))
    return findings or [
        Finding("base", "nothing listens to cmd_vel. Start its driver, or launch with cmd_vel:=", "mend")
    ]


def _timeout_s(node: Any, name: str) -> float | None:
    """As `ros2_control`'s controllers have it."""
    client = node.create_client(GetParameters, f"{name}/get_parameters")
    if not client.wait_for_service(1.0):
        return None
    answer = client.call_async(GetParameters.Request(names=["cmd_vel_timeout"]))
    rclpy.spin_until_future_complete(node, answer, timeout_sec=2.0)
    values = answer.result().values if answer.done() else []
    return next((each.double_value or float(each.integer_value) for each in values if each.type), None)
