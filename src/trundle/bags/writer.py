"""Measurements as a ROS 2 bag, with the topics and frames of an ordinary robot."""

import math
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from trundle.arrays import Floats, Transform
from trundle.bags.raw import TYPES, RawMessage, RawWriter
from trundle.geometry.poses import between, from_xyz_rpy, log, quaternion_of
from trundle.messages.roles import SHARED_TOPICS
from trundle.sensors.measurements import Bump, Cloud, Echo, GnssFix, Imu, Measurement, Odometry, Picture, Scan

_Writer = TypeVar("_Writer", bound="BagWriter")
_FLOAT32 = 7
_OWN_FRAMES = ("map", "odom", "base_link", "lidar", "gnss", "camera")
_MOST_BEAMS = 20_000


class Encoder:
    """Gives `/points`, `/odom`, `/imu`, `/fix`, `/camera/...`, `/near_field/...`, `/tf` and `/tf_static` to a sink."""

    def __init__(self, sink: Callable[[RawMessage], object]) -> None:
        self._sink = sink
        self._mounts: dict[str, Transform] = {}
        self._last_odometry: Odometry | None = None
        self._more_lidars: dict[bytes, str] = {}
        self._frames: dict[tuple[str, str], str] = {}

    def write(self, measurement: Measurement, received_ns: int) -> None:
        match measurement:
            case Scan():
                main, *others = measurement.parts or [measurement]
                self._mount("lidar", main.T_base_lidar, received_ns)
                for part in others:  # Just before the main one, so that a reader merges the same scans.
                    self._write_part(part, max(received_ns - 1, 0))
                self.write_message("/points", _cloud(main), received_ns)
            case Cloud() | Echo():
                self._write_near_field(measurement, received_ns)
            case Bump():
                pressed = message("std_msgs/Bool", measurement.pressed)
                self.write_message(f"/{SHARED_TOPICS['bumper']}", pressed, received_ns)
            case Odometry():
                self.write_message("/odom", _odometry(measurement, self._last_odometry), received_ns)
                edge = edge_message(measurement.stamp_ns, "odom", "base_link", measurement.T_odom_base)
                self.write_message("/tf", message("tf2_msgs/TFMessage", [edge]), received_ns)
                self._last_odometry = measurement
            case Imu():
                self.write_message("/imu", _imu(measurement), received_ns)
            case GnssFix():
                self._mount("gnss", from_xyz_rpy(*measurement.antenna_base), received_ns)
                self.write_message("/fix", _fix(measurement), received_ns)
            case Picture():
                frame = "camera" if measurement.camera == 1 else f"camera_{measurement.camera}"
                namespace = "/camera" if measurement.camera == 1 else f"/more_cameras/{frame}"
                self._mount(frame, measurement.T_base_camera, received_ns)
                self.write_message(f"{namespace}/camera_info", _camera_info(measurement, frame), received_ns)
                self.write_message(f"{namespace}/image", _image(measurement, frame), received_ns)

    def write_message(self, topic: str, content: Any, received_ns: int) -> None:
        kind = content.__msgtype__
        self._sink(RawMessage(topic, kind, received_ns, TYPES.serialize_cdr(content, kind)))

    def _write_part(self, part: Scan, received_ns: int) -> None:
        name = self._more_lidars.setdefault(part.T_base_lidar.tobytes(), f"lidar_{len(self._more_lidars) + 2}")
        frame = self._place("lidar", name, part.T_base_lidar, received_ns)
        topic, header = f"/{SHARED_TOPICS['lidar']}/{frame}", header_message(part.stamp_ns, frame)
        self.write_message(topic, cloud_message(header, part.points_lidar, part.times_s), received_ns)

    def _write_near_field(self, reading: Cloud | Echo, received_ns: int) -> None:
        kind = "range" if isinstance(reading, Echo) else "laser" if reading.planar else "depth"
        header = header_message(reading.stamp_ns, self._place(kind, reading.sensor, reading.T_base_sensor, received_ns))
        if isinstance(reading, Echo):
            limits = reading.field_of_view_rad, 0.0, reading.max_range_m
            content = message("sensor_msgs/Range", header, 0, *limits, reading.range_m, 0.0)
        elif reading.planar:
            content = _laser_scan(header, reading.points_sensor)
        else:
            content = cloud_message(header, reading.points_sensor, None)
        self.write_message(f"/{SHARED_TOPICS[kind]}", content, received_ns)

    def _place(self, kind: str, sensor: str, T_base_sensor: Transform, received_ns: int) -> str:
        """Mounts a sensor and gives its frame, which is its name, as far as ROS allows and no other frame has it."""
        if (kind, sensor) not in self._frames:
            frame = re.sub(r"[^A-Za-z0-9]+", "_", sensor).strip("_")
            frame = frame if frame[:1].isalpha() else f"{kind}_{frame}".rstrip("_")
            while frame in (*_OWN_FRAMES, *self._frames.values()):
                frame += f"_{kind}"
            self._frames[kind, sensor] = frame
        self._mount(frame := self._frames[kind, sensor], T_base_sensor, received_ns)
        return frame

    def _mount(self, frame: str, T_base_sensor: Transform, stamp_ns: int) -> None:
        if frame not in self._mounts:
            self._mounts[frame] = T_base_sensor
            edges = [edge_message(stamp_ns, "base_link", child, pose) for child, pose in self._mounts.items()]
            self.write_message("/tf_static", message("tf2_msgs/TFMessage", edges), stamp_ns)


class BagWriter(Encoder):
    def __init__(self, path: Path) -> None:
        self._writer = RawWriter(path)
        super().__init__(self._writer.write)

    def __enter__(self: _Writer) -> _Writer:
        return self

    def __exit__(self, *_: object) -> None:
        self._writer.close()


def message(name: str, *fields: Any) -> Any:
    """A message such as `geometry_msgs/Point`, from its fields in order."""
    return TYPES.types[name.replace("/", "/msg/")](*fields)


def header_message(stamp_ns: int, frame: str) -> Any:
    return message("std_msgs/Header", message("builtin_interfaces/Time", *divmod(stamp_ns, 10**9)), frame)


def _vector(xyz: Floats) -> Any:
    return message("geometry_msgs/Vector3", *xyz)


def _rotation(pose: Transform) -> Any:
    return message("geometry_msgs/Quaternion", *quaternion_of(pose))


def edge_message(stamp_ns: int, parent: str, child: str, pose: Transform) -> Any:
    transform = message("geometry_msgs/Transform", _vector(pose[:3, 3]), _rotation(pose))
    return message("geometry_msgs/TransformStamped", header_message(stamp_ns, parent), child, transform)


def _cloud(scan: Scan) -> Any:
    return cloud_message(header_message(scan.stamp_ns, "lidar"), scan.points_lidar, scan.times_s)


def cloud_message(header: Any, points: Floats, times_s: Floats | None) -> Any:
    rows = points if times_s is None else np.column_stack([points, times_s])
    names = ("x", "y", "z", "time")[: rows.shape[1]]
    fields = [message("sensor_msgs/PointField", name, 4 * index, _FLOAT32, 1) for index, name in enumerate(names)]
    data, step = np.ascontiguousarray(rows, "<f4").reshape(-1).view(np.uint8), 4 * len(names)
    return message("sensor_msgs/PointCloud2", header, 1, len(rows), fields, False, step, len(data), data, True)


def _laser_scan(header: Any, points: Floats) -> Any:
    """A cloud keeps no beams, so they are found again: the least angle between returns is taken as the step."""
    angles_rad = np.arctan2(points[:, 1], points[:, 0], dtype=float)
    if len(angles_rad):  # Begin after the widest gap, since a step need not divide the turn.
        ordered_rad = np.sort(angles_rad)
        first_rad = ordered_rad[np.diff(ordered_rad, prepend=ordered_rad[-1] - math.tau).argmax()]
        angles_rad = (angles_rad - first_rad) % math.tau
    else:
        first_rad = 0.0
    span_rad, gaps_rad = angles_rad.max(initial=0.0), np.diff(np.sort(angles_rad))
    step_rad = max(gaps_rad.min(initial=1.0, where=gaps_rad > 1e-5), math.tau / _MOST_BEAMS)
    if np.abs((angles_rad / step_rad + 0.5) % 1 - 0.5).max(initial=0.0) > 0.1:  # No two beams are neighbours.
        step_rad = math.tau / _MOST_BEAMS
    step_rad = span_rad / steps if (steps := round(span_rad / step_rad)) else step_rad
    ranges_m = np.full(steps + 1, np.inf, np.float32)
    np.minimum.at(ranges_m, np.rint(angles_rad / step_rad).astype(int), np.hypot(points[:, 0], points[:, 1]))
    fan = first_rad, first_rad + span_rad, step_rad
    return message("sensor_msgs/LaserScan", header, *fan, 0.0, 0.0, 0.0, 1000.0, ranges_m, np.empty(0, np.float32))


def _odometry(odometry: Odometry, previous: Odometry | None) -> Any:
    T = odometry.T_odom_base
    twist: Floats = np.zeros(6)
    if previous is not None and odometry.stamp_ns > previous.stamp_ns:
        twist = log(between(previous.T_odom_base, T)) / ((odometry.stamp_ns - previous.stamp_ns) * 1e-9)
    pose = message("geometry_msgs/Pose", message("geometry_msgs/Point", *T[:3, 3]), _rotation(T))
    velocity = message("geometry_msgs/Twist", _vector(twist[3:]), _vector(twist[:3]))
    return message(
        "nav_msgs/Odometry",
        header_message(odometry.stamp_ns, "odom"),
        "base_link",
        message("geometry_msgs/PoseWithCovariance", pose, np.zeros(36)),
        message("geometry_msgs/TwistWithCovariance", velocity, np.zeros(36)),
    )


def _imu(imu: Imu) -> Any:
    unknown, absent = np.zeros(9), np.array([-1.0] + [0.0] * 8)
    rate, acceleration = _vector(imu.angular_velocity_radps), _vector(imu.acceleration_mps2)
    header = header_message(imu.stamp_ns, "base_link")
    return message("sensor_msgs/Imu", header, _rotation(np.eye(4)), absent, rate, unknown, acceleration, unknown)


def _fix(fix: GnssFix) -> Any:
    covariance = np.diag([1.0, 1.0, 4.0]).reshape(-1) * (fix.sigma_m or 0.0) ** 2
    position = fix.latitude_deg, fix.longitude_deg, fix.altitude_m
    status = message("sensor_msgs/NavSatStatus", 0, 1)
    header = header_message(fix.stamp_ns, "gnss")
    return message("sensor_msgs/NavSatFix", header, status, *position, covariance, 1 if fix.sigma_m else 0)


def _image(picture: Picture, frame: str = "camera") -> Any:
    height, width = picture.rgb.shape[:2]
    header = header_message(picture.stamp_ns, frame)
    return message("sensor_msgs/Image", header, height, width, "rgb8", 0, 3 * width, picture.rgb.reshape(-1))


def _camera_info(picture: Picture, frame: str = "camera") -> Any:
    header, whole = header_message(picture.stamp_ns, frame), message("sensor_msgs/RegionOfInterest", 0, 0, 0, 0, False)
    matrices = (each.reshape(-1) for each in (picture.intrinsics, np.eye(3), picture.intrinsics @ np.eye(3, 4)))
    size = picture.rgb.shape[:2]
    return message("sensor_msgs/CameraInfo", header, *size, "plumb_bob", np.zeros(5), *matrices, 0, 0, whole)
