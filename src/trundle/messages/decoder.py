"""Messages to measurements in the base frame."""

import logging
import math
import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from trundle.arrays import Floats, Transform
from trundle.errors import BadMessage, MissingTransform
from trundle.geometry.frames import TransformTree
from trundle.geometry.poses import T_BODY_OPTICAL, between, from_quaternion, from_xyz_rpy, transform_points
from trundle.messages.image import decode_image, is_rectified
from trundle.messages.lens import Lens, upright
from trundle.messages.near_field import decode_depth_image, decode_laser_scan, decode_range
from trundle.messages.point_cloud import decode_cloud
from trundle.messages.roles import DEPTH_INFO, MORE_LIDAR, NEAR_FIELD, kind_of
from trundle.sensors.measurements import Bump, Cloud, Echo, GnssFix, Imu, Measurement, Odometry, Picture, Scan
from trundle.sensors.merging import merged
from trundle.settings import SensorSettings

_log = logging.getLogger(__name__)
_FARTHEST_M = 1e8
_INFO_PATIENCE = 5
_LOOKS_UP = 0.5
_NO_FIX, _GRAVITY_MPS2 = -1, 9.80665  # A status below that only says that the driver does not know.
_FIXED_FRAMES = re.compile(r"(^|/)(\w*odom\w*|map|world|camera_init)$")
_LIDAR_FRAMES = re.compile(r"lidar|velodyne|livox|os_sensor|hesai|pandar")
_DEGREES = math.degrees(1.0)  # A gyro in degrees is not refused here, so that the LiDAR can show it up.
_MIRROR = np.diag([1.0, -1.0, 1.0, 1.0])


def stamp_of(message: Any) -> int:
    return int(message.header.stamp.sec) * 10**9 + int(message.header.stamp.nanosec)


def decode_pose(position: Any, orientation: Any, what: str) -> Transform:
    xyz, xyzw = (position.x, position.y, position.z), (orientation.x, orientation.y, orientation.z, orientation.w)
    if not all(abs(each) < _FARTHEST_M for each in xyz) or not math.isfinite(math.hypot(*xyzw)):
        raise BadMessage(f"{what} holds a number that is not finite, or absurdly large")
    if math.hypot(*xyzw) < 1e-6:
        raise BadMessage(f"{what} has an all-zero quaternion; no rotation is written x=0 y=0 z=0 w=1")
    return from_quaternion(xyz, xyzw)


class Decoder:
    """Remembers the transform tree, from which it takes each sensor's mount."""

    def __init__(self, settings: SensorSettings) -> None:
        self._settings = settings
        self._tree = TransformTree()
        self._odometry_child = ""
        self._said: set[str] = set()
        self._more_scans: dict[tuple[str, str], Scan] = {}
        self._depth_lenses: dict[str, Lens] = defaultdict(Lens)
        self._first_roles: dict[str, str] = {}
        self._lenses: dict[int, Lens] = defaultdict(Lens)
        self._pictures_without_info = 0
        self.odom_frame = "odom"
        self._wheels = TransformTree()
        self._R_imu_said = from_xyz_rpy(0.0, 0.0, 0.0, *map(math.radians, settings.imu_rotation_deg))[:3, :3]
        self._acceleration_unit_mps2 = 0.0

    @property
    def base_frame(self) -> str:
        if self._settings.base_frame:
            return _frame(self._settings.base_frame)
        frames = [*self._tree.frames, self._odometry_child]
        named = {frame for frame in frames if frame.rpartition("/")[2] == "base_link"}
        if len(named) == 1:
            return named.pop()
        return "base_link" if "base_link" in named else self._odometry_child or "base_link"

    @property
    def base_height_m(self) -> float:
        """Above `base_footprint`; 0 if there is none."""
        base = self.base_frame
        with suppress(MissingTransform):
            return max(float(self._tree.lookup(base.removesuffix("link") + "footprint", base)[2, 3]), 0.0)
        return 0.0

    def robot_root(self) -> tuple[str, Transform]:
        """The robot's topmost frame, such as `base_footprint`, which is the one to hang under odom, and T_root_base."""
        root: tuple[str, Transform] = (self.base_frame, np.eye(4))
        for frame, T_frame_base in self._tree.ancestors(self.base_frame).items():
            if frame == self.odom_frame:
                break
            root = (frame, T_frame_base)
        return root

    def decode(self, role: str, message: Any, topic: str = "", received_ns: int = 0) -> Measurement | None:
        """`role` is a sensor's, `camera_info`, `tf` or `tf_static`. A bumper's message has no stamp of its own."""
        if kind_of(role) == "bumper":
            return Bump(received_ns, bool(message.data))
        if kind_of(role) in NEAR_FIELD:
            reading = self._near_field(role, message, topic)
            return reading and replace(reading, base_height_m=self.base_height_m)
        if kind_of(role) == DEPTH_INFO:
            self._depth_lenses[role.partition(" ")[2]].calibrate(message)
            return None
        if kind_of(role) in ("camera", "camera_info"):
            camera = int(role.partition(" ")[2] or 1)
            if kind_of(role) == "camera":
                return self.picture(message, is_rectified(topic), camera)
            self.add_camera_info(message, camera)
            return None
        if role.startswith(MORE_LIDAR):
            self._more_scans[role, message.header.frame_id] = self.own_scan(message)
            return None
        by_role: dict[str, Any] = {"lidar": self.scan, "odometry": self.odometry, "imu": self.imu, "gnss": self.fix}
        return by_role.get(role, self.add_transforms)(message)

    def add_transforms(self, message: Any) -> Odometry | None:
        """Take in a `TFMessage`. Returns the odometry in it, for robots that publish odometry only as tf."""
        odometry = None
        for edge in message.transforms:
            parent, child = _frame(edge.header.frame_id), _frame(edge.child_frame_id)
            what = f"the transform from '{parent}' to '{child}'"
            self._tree.set(
                parent, child, decode_pose(edge.transform.translation, edge.transform.rotation, what), stamp_of(edge)
            )
        for edge in message.transforms:
            parent, child = _frame(edge.header.frame_id), _frame(edge.child_frame_id)
            if "odom" in parent.rpartition("/")[2] and child in (above := self._tree.ancestors(self.base_frame)):
                odometry = self._mended(stamp_of(edge), above[parent]) if parent in above else None
        return odometry

    def scan(self, message: Any) -> Scan:
        others, self._more_scans = [scan for _, scan in sorted(self._more_scans.items())], {}
        return merged(self.own_scan(message, self._settings.lidar_mount), others)

    def own_scan(self, message: Any, mount: tuple[float, ...] | None = None) -> Scan:
        """One LiDAR's, with nothing merged into it."""
        frame, stamp_ns = _frame(message.header.frame_id), stamp_of(message)
        points, times_s = decode_cloud(message, stamp_ns)
        T_base_fixed = self._from_fixed(frame, stamp_ns, bool(mount))
        T_base_lidar = self._lidar_mount(frame if T_base_fixed is None or mount else self._only_lidar(frame), mount)
        if T_base_fixed is not None:
            points = transform_points(between(T_base_lidar, T_base_fixed), points.astype(float)).astype(np.float32)
        if times_s is None and len(points) > 100:
            self._say_once("The scans carry no usable per-point time, so deskew is off.")
        return Scan(stamp_ns, points, times_s, T_base_lidar, base_height_m=self.base_height_m)

    def odometry(self, message: Any) -> Odometry:
        T_odom_child = decode_pose(message.pose.pose.position, message.pose.pose.orientation, "the odometry")
        self.odom_frame = _frame(message.header.frame_id) or self.odom_frame
        self._odometry_child = _frame(message.child_frame_id)
        try:
            T_child_base = self._tree.lookup(self._odometry_child or self.base_frame, self.base_frame)
        except MissingTransform as error:
            self._say_once(f"Odometry is taken to be that of '{self.base_frame}', since {error}.")
            T_child_base = np.eye(4)
        self._wheels.set(self.odom_frame, self.base_frame, T_odom_child @ T_child_base, stamp_of(message))
        return self._mended(stamp_of(message), T_odom_child @ T_child_base)

    def imu(self, message: Any) -> Imu | None:
        """None while the IMU's mount is unknown: guessing its axes could turn the robot the wrong way."""
        try:
            R_base_imu = self._tree.lookup(self.base_frame, _frame(message.header.frame_id))[:3, :3]
        except MissingTransform as error:
            self._say_once(f"The IMU is not used while {error}.")
            return None
        rate, acceleration = _vector(message.angular_velocity), _vector(message.linear_acceleration)
        if not Imu(0, (rate := rate * self._settings.gyro_scale) / _DEGREES, acceleration).is_sound:
            raise BadMessage("the IMU holds a number that is not finite, or absurdly large")
        if message.angular_velocity_covariance[0] == -1:  # The sensor has no gyro.
            return None
        if not self._acceleration_unit_mps2 and (felt := math.hypot(*acceleration)) > 0.5:  # Livox's is in g.
            self._acceleration_unit_mps2 = _GRAVITY_MPS2 if felt < 2.0 else 1.0
        R, stamp_ns = self._R_imu_said @ R_base_imu, stamp_of(message) + round(self._settings.imu_time_offset_s * 1e9)
        return Imu(stamp_ns, R @ rate, R @ acceleration * self._acceleration_unit_mps2)

    def fix(self, message: Any) -> GnssFix | None:
        """None when the receiver has no fix."""
        latitude, longitude = message.latitude, message.longitude
        if message.status.status == _NO_FIX or not (abs(latitude) <= 90 and abs(longitude) <= 180) or not latitude:
            return None
        try:
            antenna_base = self._tree.lookup(self.base_frame, _frame(message.header.frame_id))[:3, 3]
        except MissingTransform:
            antenna_base = np.zeros(3)  # The lever arm is small beside the error of GNSS.
        variance_m2 = max(message.position_covariance[0], message.position_covariance[4])
        sigma_m = math.sqrt(variance_m2) if message.position_covariance_type and 0 < variance_m2 < math.inf else None
        return GnssFix(stamp_of(message), latitude, longitude, message.altitude, sigma_m, antenna_base)

    def add_camera_info(self, message: Any, camera: int = 1) -> None:
        self._lenses[camera].calibrate(message)

    def picture(self, message: Any, rectified: bool = False, camera: int = 1) -> Picture | None:
        """None until the calibration and the mount are known. `rectified` is for a topic such as `image_rect`."""
        if not self._lenses[camera].is_calibrated:
            self._pictures_without_info += 1
            if self._pictures_without_info > _INFO_PATIENCE:
                self._say_once("Pictures are not used until a sensor_msgs/CameraInfo comes on camera_info beside them.")
            return None
        try:
            T_base_camera = self._tree.lookup(self.base_frame, _frame(message.header.frame_id))
        except MissingTransform as error:
            self._say_once(f"The camera is not used while {error}.")
            return None
        if T_base_camera[2, 2] > _LOOKS_UP:  # No robot's camera does: the frame is its body's, as in Gazebo.
            T_base_camera = T_base_camera @ T_BODY_OPTICAL
        rgb, intrinsics = self._lenses[camera].pinhole_view(decode_image(message), rectified)
        return replace(
            upright(Picture(stamp_of(message), rgb, intrinsics, T_base_camera)),
            base_height_m=self.base_height_m,
            camera=camera,
        )

    def lookup(self, target: str, source: str, stamp_ns: int | None = None) -> Transform:
        return self._tree.lookup(target, source, stamp_ns)

    def lidar_place(self) -> Floats | None:
        """In the base frame, as far as the settings or the names in tf tell before any scan has come."""
        with suppress(MissingTransform):
            mount = self._settings.lidar_mount
            return self._lidar_mount("" if mount else self._only_lidar(""), mount)[:3, 3]
        return None

    def mount_of(self, message: Any) -> Transform:
        return self._tree.lookup(self.base_frame, _frame(message.header.frame_id))

    def _near_field(self, role: str, message: Any, topic: str) -> Cloud | Echo | None:
        """None while the mount or the calibration is unknown, and for a range that says nothing."""
        (kind, _, number), frame, stamp_ns = role.partition(" "), _frame(message.header.frame_id), stamp_of(message)
        try:
            T_base_sensor = self.mount_of(message)
        except MissingTransform as error:
            self._say_once(f"{topic or role} is not used while {error}.")
            return None
        # The frame tells apart the sensors on one topic, and the role those in one frame.
        sensor = frame if self._first_roles.setdefault(frame, role) == role else f"{frame} ({role})"
        if kind == "range":
            if (range_m := decode_range(message)) is None:
                return None
            return Echo(stamp_ns, sensor, range_m, message.max_range, message.field_of_view, T_base_sensor)
        if kind == "laser":
            return Cloud(stamp_ns, sensor, decode_laser_scan(message), T_base_sensor, planar=True)
        if kind == "depth":
            return Cloud(stamp_ns, sensor, decode_cloud(message, stamp_ns, thinned=True)[0], T_base_sensor)
        if not (lens := self._depth_lenses[number]).is_calibrated:
            return None
        points = decode_depth_image(message, lens, is_rectified(topic))
        if T_base_sensor[2, 2] > _LOOKS_UP and "optical" not in frame:  # The frame is the camera's body's.
            points = points @ T_BODY_OPTICAL[:3, :3].T.astype(np.float32)
        return Cloud(stamp_ns, sensor, points, T_base_sensor)

    def as_published(self, T_odom_base: Transform) -> Transform:
        """A pose without what the settings mend in the odometry, as the base's driver has it in tf."""
        return _scaled(T_odom_base, 1.0 / self._settings.odometry_scale, self._settings.odometry_mirrored)

    def _mended(self, stamp_ns: int, T_odom_base: Transform) -> Odometry:
        settings = self._settings
        T = _scaled(T_odom_base, settings.odometry_scale, settings.odometry_mirrored)
        return Odometry(stamp_ns + round(settings.odometry_time_offset_s * 1e9), T)

    def _from_fixed(self, frame: str, stamp_ns: int, may_be_misnamed: bool) -> Transform | None:
        """T_base_frame at that moment, if the frame is one that the robot moves in."""
        if frame != self.odom_frame and not _FIXED_FRAMES.search(frame):
            return None
        for tree in (self._tree, self._wheels):
            with suppress(MissingTransform):
                return tree.lookup(self.base_frame, frame, stamp_ns)
        if may_be_misnamed and frame != self.odom_frame:
            return None
        raise BadMessage(f"the cloud is in '{frame}', and neither tf nor the odometry says where the robot was in that")

    def _only_lidar(self, fixed: str) -> str:
        frames = [each for each in self._tree.frames if _LIDAR_FRAMES.search(each.lower()) and "imu" not in each]
        if not frames or np.ptp([self._lidar_mount(each, None)[:3, 3] for each in frames], axis=0).max() > 0.1:
            raise MissingTransform(
                f"The clouds are in '{fixed}', which hides where the LiDAR is. Set sensors.lidar_mount with --config."
            )
        return frames[0]

    def _lidar_mount(self, frame: str, mount: tuple[float, ...] | None) -> Transform:
        if mount:
            return from_xyz_rpy(*mount[:3], *map(math.radians, mount[3:]))
        try:
            return self._tree.lookup(self.base_frame, frame)
        except MissingTransform as error:
            raise MissingTransform(
                f"The LiDAR's mount is unknown: {error} (frames in tf: {', '.join(self._tree.frames) or 'none'}). "
                "Publish or record /tf_static, or set sensors.lidar_mount or sensors.base_frame in a --config file."
            ) from None

    def _say_once(self, warning: str) -> None:
        if warning not in self._said:
            self._said.add(warning)
            _log.warning(warning)


def _scaled(T_odom_base: Transform, scale: float, is_mirrored: bool) -> Transform:
    T = _MIRROR @ T_odom_base @ _MIRROR if is_mirrored else T_odom_base.copy()
    T[:2, 3] *= scale
    return T


def _frame(frame_id: str) -> str:
    return frame_id.lstrip("/")


def _vector(xyz: Any) -> Floats:
    return np.array([xyz.x, xyz.y, xyz.z], dtype=float)
