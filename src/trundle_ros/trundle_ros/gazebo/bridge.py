"""Carries the robot's sensors from Gazebo to ROS, where ros_gz_bridge is absent. The referee carries the commands."""

from array import array
from typing import Any

from geometry_msgs.msg import Point, Quaternion, Vector3
from nav_msgs.msg import Odometry
from rclpy.node import Node
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import CameraInfo, Image, Imu, LaserScan, NavSatFix, PointCloud2, PointField

from trundle.messages.roles import SHARED_TOPICS
from trundle_ros.convert import header
from trundle_ros.gazebo.link import Link, frame_of, stamp_ns
from trundle_ros.host import spin

_CLOCK_NS = 20_000_000
"""Gazebo tells the time at every step of its physics, which is more than Python nodes need to hear."""


def _cloud(cloud: Any) -> Any:
    fields = [PointField(name=f.name, offset=f.offset, datatype=f.datatype + 1, count=f.count) for f in cloud.field]
    shape = {key: getattr(cloud, key) for key in ("height", "width", "point_step", "row_step")}
    stamp = header(stamp_ns(cloud), frame_of(cloud))
    return PointCloud2(header=stamp, fields=fields, data=array("B", cloud.data), **shape)


def _laser_scan(scan: Any) -> Any:
    limits = {key: getattr(scan, key) for key in ("angle_min", "angle_max", "range_min", "range_max")}
    stamp = header(stamp_ns(scan), frame_of(scan))
    return LaserScan(header=stamp, angle_increment=scan.angle_step, ranges=array("f", scan.ranges), **limits)


def _odometry(odometry: Any) -> Any:
    message, at, turn = (
        Odometry(header=header(stamp_ns(odometry), "odom")),
        odometry.pose.position,
        odometry.pose.orientation,
    )
    message.child_frame_id = "base_link"
    message.pose.pose.position = Point(x=at.x, y=at.y, z=at.z)
    message.pose.pose.orientation = Quaternion(x=turn.x, y=turn.y, z=turn.z, w=turn.w)
    message.twist.twist.linear.x, message.twist.twist.angular.z = odometry.twist.linear.x, odometry.twist.angular.z
    return message


def _imu(imu: Any) -> Any:
    rate, force = (Vector3(x=each.x, y=each.y, z=each.z) for each in (imu.angular_velocity, imu.linear_acceleration))
    message = Imu(header=header(stamp_ns(imu), "base_link"), angular_velocity=rate, linear_acceleration=force)
    message.orientation_covariance[0] = -1.0  # Gazebo's is the truth.
    return message


def _fix(fix: Any) -> Any:
    place = {"latitude": fix.latitude_deg, "longitude": fix.longitude_deg, "altitude": fix.altitude}
    message = NavSatFix(header=header(stamp_ns(fix), "gnss"), **place)
    message.status.status = 0
    return message


def _image(image: Any) -> Any:
    shape = {"height": image.height, "width": image.width, "step": 3 * image.width}
    return Image(header=header(stamp_ns(image), "camera"), encoding="rgb8", data=array("B", image.data), **shape)


def _camera_info(info: Any) -> Any:
    matrices = {"k": list(info.intrinsics.k), "p": list(info.projection.p), "d": list(info.distortion.k)}
    size = {"height": info.height, "width": info.width}
    return CameraInfo(header=header(stamp_ns(info), "camera"), distortion_model="plumb_bob", **size, **matrices)


_SENSORS = (
    ("pointcloud_packed", "PointCloudPacked", "/lidar/points", PointCloud2, "points", _cloud),
    *(
        ("pointcloud_packed", "PointCloudPacked", f"/{topic}/points", PointCloud2, topic, _cloud)
        for topic in (SHARED_TOPICS["lidar"], SHARED_TOPICS["depth"])
    ),
    ("laserscan", "LaserScan", f"/{SHARED_TOPICS['laser']}", LaserScan, SHARED_TOPICS["laser"], _laser_scan),
    ("odometry", "Odometry", "/odom", Odometry, "odom", _odometry),
    ("imu", "IMU", "/imu", Imu, "imu", _imu),
    ("navsat", "NavSat", "/fix", NavSatFix, "fix", _fix),
    ("image", "Image", "/camera/image", Image, "camera/image", _image),
    ("camera_info", "CameraInfo", "/camera/camera_info", CameraInfo, "camera/camera_info", _camera_info),
)


class Bridge(Node):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__("gz_bridge")
        self.link, self._clock_ns = Link(), 0
        self._clock_out = self.create_publisher(Clock, "/clock", 10)
        self._idle = {sensor: self.create_publisher(sensor[3], sensor[4], 16) for sensor in _SENSORS}
        self.link.subscribe("clock", "Clock", "/clock", self._on_clock)
        self.create_timer(0.5, self._connect)

    def _connect(self) -> None:
        """Gazebo renders a sensor only once it has a subscriber, so wait until ROS has one."""
        for sensor in [sensor for sensor, publisher in self._idle.items() if publisher.get_subscription_count()]:
            publish, convert = self._idle.pop(sensor).publish, sensor[5]
            self.link.subscribe(*sensor[:3], lambda m, publish=publish, convert=convert: publish(convert(m)))  # type: ignore[misc]

    def _on_clock(self, clock: Any) -> None:
        if not 0 <= (now_ns := clock.sim.sec * 10**9 + clock.sim.nsec) - self._clock_ns < _CLOCK_NS:
            self._clock_ns = now_ns
            self._clock_out.publish(Clock(clock=header(now_ns, "").stamp))


def main() -> None:
    spin(Bridge, lambda _: False, lambda bridge: bridge.link.close())
