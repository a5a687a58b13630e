"""Sensors in; `map -> odom`, the pose and the localization state out."""

import math
from typing import Any

from geometry_msgs.msg import PoseWithCovarianceStamped
from tf2_msgs.msg import TFMessage
from trundle_msgs.msg import Localization

from trundle.background import ThreadWorker
from trundle.files.text import parse_numbers
from trundle.geometry.poses import from_xyz_rpy, inverse
from trundle.localization.localizer import Localizer
from trundle.maps.store import MapStore
from trundle.sensors.measurements import Scan
from trundle.warmup import warm_localization
from trundle_ros import convert
from trundle_ros.node import MAP_FRAME, StackNode, run


class LocalizationNode(StackNode):
    def __init__(self) -> None:
        super().__init__("localization")
        hint = None
        if (text := self.text_parameter("initial_pose")) not in ("", "none"):
            x, y, z, yaw_deg = parse_numbers(text, "initial_pose", "x,y,z,yaw_deg")
            hint = from_xyz_rpy(x, y, z, yaw=math.radians(yaw_deg))
        self._tiles = ThreadWorker()
        self._localizer = Localizer(MapStore(self.map_folder()), self.settings, self._tiles, hint)
        warm_localization()
        self._tf = self.node.create_publisher(TFMessage, "/tf", 100)
        self._pose = self.node.create_publisher(PoseWithCovarianceStamped, "trundle/pose", 10)
        self._state = self.node.create_publisher(Localization, "trundle/localization", 10)
        self.subscribe(PoseWithCovarianceStamped, "initialpose", self._on_initial_pose)
        self.listen(lidar=self._on_scan, odometry=self._localizer.add_odometry, imu=self._localizer.add_imu)

    def close(self) -> None:
        self._tiles.close()

    def _on_initial_pose(self, message: Any) -> None:
        self._localizer.suggest(convert.pose_in_map(message, message.pose.pose, "the initial pose"))

    def _on_scan(self, scan: Scan) -> None:
        estimate = self._localizer.add_scan(scan)
        self._state.publish(convert.estimate_message(estimate))
        if estimate.T_map_base is None or estimate.covariance is None:
            return
        T_map_odom = estimate.T_map_base @ inverse(estimate.T_odom_base)
        edge = convert.transform_message(scan.stamp_ns, MAP_FRAME, self.decoder.odom_frame, T_map_odom)
        self._tf.publish(TFMessage(transforms=[edge]))
        pose = PoseWithCovarianceStamped(header=convert.header(scan.stamp_ns, MAP_FRAME))
        pose.pose.pose = convert.pose_message(estimate.T_map_base)
        pose.pose.covariance = convert.covariance_message(estimate.covariance)
        self._pose.publish(pose)


def main() -> None:
    run(LocalizationNode)
