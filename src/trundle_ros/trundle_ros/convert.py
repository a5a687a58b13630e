"""The library's values as ROS messages, and back."""

from array import array
from dataclasses import MISSING, fields
from typing import Any

import numpy as np
from builtin_interfaces.msg import Time
from geometry_msgs.msg import Point, Pose, PoseStamped, Quaternion, TransformStamped, Twist, Vector3
from nav_msgs.msg import OccupancyGrid, Path
from sensor_msgs.msg import Image, PointCloud2, PointField
from std_msgs.msg import Header

from trundle.arrays import Floats, Ints, Pixels, Transform
from trundle.errors import BadMessage, MissingTransform
from trundle.geometry.poses import level_at, planar, quaternion_of
from trundle.messages.decoder import Decoder, decode_pose, stamp_of
from trundle.perception.acting import Acting
from trundle.perception.ground import CELL_M, Ground
from trundle.perception.surroundings import Surroundings
from trundle.perception.track import Track
from trundle.robot.command import Command
from trundle.safety.state import SafetyState
from trundle_msgs import msg as interfaces
from trundle_ros.topics import MAP_FRAME

_TRACK_DETAILS = [field.name for field in fields(Track) if field.default is not MISSING]
"""`Mover` has them under the same names."""
_XYZ = [PointField(name=axis, offset=4 * k, datatype=PointField.FLOAT32, count=1) for k, axis in enumerate("xyz")]
_PLACES = ("tall", "unknown", "unvouched", "occlusions")


def header(stamp_ns: int, frame: str) -> Any:
    seconds, nanoseconds = divmod(stamp_ns, 10**9)
    return Header(stamp=Time(sec=seconds, nanosec=nanoseconds), frame_id=frame)


def pose_message(T: Transform) -> Any:
    (x, y, z), (qx, qy, qz, qw) = T[:3, 3].tolist(), quaternion_of(T).tolist()
    return Pose(position=Point(x=x, y=y, z=z), orientation=Quaternion(x=qx, y=qy, z=qz, w=qw))


def transform_message(stamp_ns: int, parent: str, child: str, T_parent_child: Transform) -> Any:
    pose, message = (
        pose_message(T_parent_child),
        TransformStamped(header=header(stamp_ns, parent), child_frame_id=child),
    )
    message.transform.translation = Vector3(x=pose.position.x, y=pose.position.y, z=pose.position.z)
    message.transform.rotation = pose.orientation
    return message


def pose_in_map(message: Any, pose: Any, decoder: Decoder, is_located: bool) -> Transform:
    """A viewer sends a click in whichever frame it follows."""
    T_frame_pose, frame = decode_pose(pose.position, pose.orientation, "the pose"), message.header.frame_id.lstrip("/")
    if frame == MAP_FRAME:
        return T_frame_pose
    if not is_located:
        raise MissingTransform(f"the pose is in the frame '{frame}', and the robot is lost. Give it in '{MAP_FRAME}'.")
    return decoder.lookup(MAP_FRAME, frame, stamp_of(message) or None) @ T_frame_pose


def twist_message(command: Command) -> Any:
    return Twist(linear=Vector3(x=float(command.speed)), angular=Vector3(z=float(command.yaw_rate)))


def command_from(message: Any) -> Command:
    """From a `Twist` or a `TwistStamped`."""
    twist = getattr(message, "twist", message)
    return Command(twist.linear.x, twist.angular.z)


def safety_message(safety: SafetyState, frame: str) -> Any:
    return interfaces.Safety(
        header=header(safety.stamp_ns, frame),
        command=twist_message(safety.command),
        intervention=safety.intervention,
        holds=safety.holds,
        operated=safety.operated,
    )


def safety_from(message: Any) -> SafetyState:
    command = command_from(message.command)
    return SafetyState(stamp_of(message), command, message.intervention, message.holds, message.operated)


def path_message(stamp_ns: int, frame: str, points: Floats) -> Any:
    stamp = header(stamp_ns, frame)
    poses = [PoseStamped(header=stamp, pose=Pose(position=Point(x=x, y=y))) for x, y in points.tolist()]
    return Path(header=stamp, poses=poses)


def cloud_message(stamp_ns: int, frame: str, points: Floats) -> Any:
    """Points with no z lie on the ground plane."""
    data = array("B")  # Assigning anything else to `data` takes rclpy a thousand times longer.
    xyz = np.zeros((len(points), 3), "<f4")
    xyz[:, : points.shape[1]] = points
    data.frombytes(xyz.tobytes())
    return PointCloud2(
        header=header(stamp_ns, frame),
        height=1,
        width=len(points),
        fields=_XYZ,
        point_step=12,
        row_step=len(data),
        data=data,
    )


def cloud_points(message: Any) -> Floats:
    return np.frombuffer(message.data, "<f4").reshape(-1, 3)[:, :2].astype(float)


def mask_message(stamp_ns: int, mask: Pixels) -> Any:
    height, width = mask.shape
    data = array("B", mask.tobytes())
    return Image(header=header(stamp_ns, ""), height=height, width=width, encoding="mono8", step=width, data=data)


def grid_message(stamp: Any, corner: Floats, cell_m: float, cells: Ints) -> Any:
    """`cells` is by x and then y."""
    message = OccupancyGrid(header=stamp, data=array("b", cells.T.tobytes()))
    message.info.resolution, (message.info.width, message.info.height) = cell_m, cells.shape
    message.info.origin.position.x, message.info.origin.position.y = corner.tolist()
    return message


def ground_message(ground: Ground, frame: str) -> Any:
    return grid_message(header(ground.stamp_ns, frame), ground.corner_odom, CELL_M, ground.surfaces)


def ground_from(message: Any) -> Ground:
    info, costs = message.info, np.frombuffer(message.data, np.int8)
    if abs(info.resolution - CELL_M) > 1e-6 or not 0 < len(costs) == info.width * info.height:
        raise BadMessage(f"the ground should be a whole grid of {CELL_M} m cells")
    corner = np.array([info.origin.position.x, info.origin.position.y])
    return Ground(stamp_of(message), corner, costs.reshape(info.height, info.width).T)


def actions_message(stamp_ns: int, frame: str, people: tuple[Acting, ...]) -> Any:
    rows = [
        interfaces.Acting(
            action=each.action,
            probability=each.probability,
            position=Point(x=each.x, y=each.y),
            track=-1 if each.track is None else each.track,
            faces_robot=each.faces_robot,
        )
        for each in people
    ]
    return interfaces.Actions(header=header(stamp_ns, frame), people=rows)


def actions_from(message: Any) -> list[Acting]:
    return [
        Acting(m.action, m.probability, m.position.x, m.position.y, None if m.track < 0 else m.track, m.faces_robot)
        for m in message.people
    ]


def _mover_messages(movers: tuple[Track, ...]) -> list[Any]:
    return [
        interfaces.Mover(
            id=m.id,
            kind=m.kind,
            position=Point(x=float(m.x), y=float(m.y)),
            velocity=Vector3(x=float(m.vx), y=float(m.vy)),
            **{name: float(getattr(m, name)) for name in _TRACK_DETAILS},
        )
        for m in movers
    ]


def tracks_from(messages: list[Any]) -> tuple[Track, ...]:
    return tuple(
        Track(
            *(m.id, m.kind, m.position.x, m.position.y, m.velocity.x, m.velocity.y),
            **{name: getattr(m, name) for name in _TRACK_DETAILS},
        )
        for m in messages
    )


def surroundings_message(seen: Surroundings, frame: str) -> Any:
    obstacles = cloud_message(seen.stamp_ns, frame, np.empty((0, 2)) if seen.obstacles is None else seen.obstacles)
    return interfaces.Surroundings(
        header=header(seen.stamp_ns, frame),
        blind=seen.obstacles is None,
        obstacles=obstacles,
        movers=_mover_messages(seen.tracks),
        suspects=_mover_messages(seen.tentative),
        lidar_pose=pose_message(level_at(np.array(seen.lidar_pose[:2]), seen.lidar_pose[2])),
        range_m=array("f", seen.range_m),
        sight_ahead_m=float(seen.sight_m[0]),
        sight_behind_m=float(seen.sight_m[1]),
        has_lasting=seen.lasting is not None,
        lasting=cloud_message(seen.stamp_ns, frame, np.empty((0, 2)) if seen.lasting is None else seen.lasting),
        **{name: cloud_message(seen.stamp_ns, frame, getattr(seen, name)) for name in _PLACES},
    )


def surroundings_from(message: Any) -> Surroundings:
    return Surroundings(
        stamp_of(message),
        None if message.blind else cloud_points(message.obstacles),
        (message.sight_ahead_m, message.sight_behind_m),
        tracks=tracks_from(message.movers),
        tentative=tracks_from(message.suspects),
        tall=cloud_points(message.tall),
        lidar_pose=planar(decode_pose(message.lidar_pose.position, message.lidar_pose.orientation, "a pose")),
        range_m=np.array(message.range_m),
        lasting=cloud_points(message.lasting) if message.has_lasting else None,
        unknown=cloud_points(message.unknown),
        unvouched=cloud_points(message.unvouched),
        occlusions=cloud_points(message.occlusions),
    )
