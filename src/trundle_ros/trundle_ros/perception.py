"""Scans and near-field readings in; obstacles, unknown ground and tracks out."""

from nav_msgs.msg import OccupancyGrid
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import Empty

from trundle.perception.ground_layer import CELL_M
from trundle.perception.perception import Perception
from trundle.perception.warmup import warm_perception
from trundle.sensors.measurements import Scan
from trundle.sensors.odometer import Odometer
from trundle_msgs.msg import Surroundings
from trundle_ros import convert
from trundle_ros.host import Host, run
from trundle_ros.node import StackNode
from trundle_ros.topics import CONFIRMED_CLEAR


class PerceptionNode(StackNode):
    def __init__(self, host: Host) -> None:
        super().__init__(host)
        odometer = Odometer()
        self._perception = Perception(self.settings, odometer)
        warm_perception()
        self._surroundings = host.create_publisher(Surroundings, "trundle/surroundings", 1)
        self._shown = {
            name: host.create_publisher(PointCloud2, f"trundle/{name}", 1) for name in ("obstacles", "unknown")
        }
        self._costmap = host.create_publisher(OccupancyGrid, "trundle/costmap", 1)
        self.subscribe(Empty, CONFIRMED_CLEAR, lambda _: self._perception.confirm_clear())
        self.listen(
            lidar=self._on_scan, odometry=odometer.add, imu=self._perception.add, near_field=self._perception.add
        )

    def _on_scan(self, scan: Scan) -> None:
        message = convert.surroundings_message(seen := self._perception.look(scan), self.decoder.odom_frame)
        self._surroundings.publish(message)
        for name, publisher in self._shown.items():
            if publisher.get_subscription_count():
                publisher.publish(getattr(message, name))
        if self._costmap.get_subscription_count():
            corner, cells = self._perception.occupancy(seen)
            self._costmap.publish(convert.grid_message(message.header, corner, CELL_M, cells))


def main() -> None:
    run("perception", PerceptionNode)
