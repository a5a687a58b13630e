"""Pictures and the LiDAR's tracks in; what people are doing out. `stack` starts it only if the settings enable it."""

from typing import Any

from trundle.perception.surroundings import Surroundings
from trundle.perception.warmup import warm_actions
from trundle.sensors.measurements import Picture
from trundle.sensors.odometer import Odometer
from trundle_msgs import msg as interfaces
from trundle_ros import convert
from trundle_ros.heartbeat import Heart
from trundle_ros.host import Host, run
from trundle_ros.node import StackNode


class ActionsNode(StackNode):
    def __init__(self, host: Host) -> None:
        super().__init__(host)
        self._odometer, self._seen = Odometer(), Surroundings(0, None)
        if not self.settings.actions.enabled:
            self.node.get_logger().info("Actions are not looked for, since actions.enabled is false.")
            return
        from trundle.perception.actions.watcher import ActionWatcher  # Only now, so that an idle node stays small.

        self._watcher = ActionWatcher(self.settings, self.settings.camera.device)
        self._watcher.load()
        warm_actions()
        self._actions = host.create_publisher(interfaces.Actions, "trundle/actions", 1)
        self.subscribe(interfaces.Surroundings, "trundle/surroundings", self._on_surroundings, 1)
        self.listen(odometry=self._odometer.add, camera=self._on_picture)
        self._heart = Heart(host)

    def close(self) -> None:
        if self.settings.actions.enabled:
            self._heart.close()
            self._watcher.close()

    def _on_surroundings(self, message: Any) -> None:
        self._seen = convert.surroundings_from(message)

    def _on_picture(self, picture: Picture) -> None:
        if (pose := self._odometer.pose(picture.stamp_ns)) is not None:
            self._heart.given_work()
            people = self._watcher.look(picture, pose, self._seen)
            self._heart.finished()
            self._actions.publish(convert.actions_message(picture.stamp_ns, self.decoder.odom_frame, people))


def main() -> None:
    run("actions", ActionsNode)
