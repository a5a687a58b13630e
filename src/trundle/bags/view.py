"""A run as standard messages, for Foxglove or RViz."""

from pathlib import Path
from typing import Any

import numpy as np

from trundle.arrays import Floats, no_points
from trundle.bags.writer import BagWriter, cloud_message, edge_message, header_message, message
from trundle.cycle import Cycle
from trundle.geometry.poses import inverse
from trundle.robot.footprint import shape_of
from trundle.settings import RobotSettings

_FORECAST_STEPS = slice(0, 31, 5)


class ViewWriter(BagWriter):
    def __init__(self, path: Path, robot: RobotSettings) -> None:
        super().__init__(path)
        corners = [message("geometry_msgs/Point32", x, y, 0.0) for x, y in shape_of(robot).corners.tolist()]
        self._footprint, self._route = message("geometry_msgs/Polygon", corners), no_points()

    def add(self, cycle: Cycle) -> None:
        estimate, seen, now_ns = cycle.estimate, cycle.surroundings, cycle.estimate.stamp_ns
        edges = [edge_message(now_ns, "odom", "base_link", estimate.T_odom_base)]
        if estimate.T_map_base is not None:
            edges.append(edge_message(now_ns, "map", "odom", estimate.T_map_base @ inverse(estimate.T_odom_base)))
        base, odom, z_m = (
            header_message(now_ns, "base_link"),
            header_message(now_ns, "odom"),
            float(estimate.T_odom_base[2, 3]),
        )
        linear, angular = (
            message("geometry_msgs/Vector3", *each) for each in ((cycle.speed, 0, 0), (0, 0, cycle.yaw_rate))
        )
        outlines = [np.stack([each.outline, np.roll(each.outline, 1, 0)], 1).reshape(-1, 2) for each in seen.tracks]
        forecasts = np.empty((0, 2)) if cycle.forecast is None else cycle.forecast.paths[:, _FORECAST_STEPS]
        clouds = {"obstacles": cycle.obstacles, "unknown": seen.unknown, "forecasts": forecasts.reshape(-1, 2)}
        content = {
            "/tf": message("tf2_msgs/TFMessage", edges),
            "/cmd_vel": message("geometry_msgs/TwistStamped", base, message("geometry_msgs/Twist", linear, angular)),
            "/trundle/footprint": message("geometry_msgs/PolygonStamped", base, self._footprint),
            "/trundle/path": _path(odom, cycle.path, z_m),
            "/trundle/tracks": _lines(odom, np.vstack([np.empty((0, 2)), *outlines]), z_m),
            "/trundle/reason": message("std_msgs/String", f"{cycle.phase}: {cycle.reason}".rstrip(": ")),
        }
        for name, points in clouds.items():
            content[f"/trundle/{name}"] = cloud_message(
                odom, np.column_stack([points, np.full(len(points), z_m)]), None
            )
        if estimate.T_map_base is not None and not np.array_equal(cycle.status.route_map, self._route):
            self._route = cycle.status.route_map
            content["/trundle/route"] = _path(
                header_message(now_ns, "map"), self._route, float(estimate.T_map_base[2, 3])
            )
        for topic, each in content.items():
            self.write_message(topic, each, now_ns)


def _pose(x: float, y: float, z: float) -> Any:
    level = message("geometry_msgs/Quaternion", 0.0, 0.0, 0.0, 1.0)
    return message("geometry_msgs/Pose", message("geometry_msgs/Point", x, y, z), level)


def _path(stamped: Any, points: Floats, z_m: float) -> Any:
    poses = [message("geometry_msgs/PoseStamped", stamped, _pose(x, y, z_m)) for x, y in points.tolist()]
    return message("nav_msgs/Path", stamped, poses)


def _lines(stamped: Any, ends: Floats, z_m: float) -> Any:
    nothing, line_list = np.empty(0, np.uint8), 5
    style = message("geometry_msgs/Vector3", 0.05, 0.0, 0.0), message("std_msgs/ColorRGBA", 0.56, 0.31, 0.77, 1.0)
    points = [message("geometry_msgs/Point", x, y, 0.0) for x, y in ends.tolist()]
    texture = "", message("sensor_msgs/CompressedImage", stamped, "", nothing), list[Any]()
    mesh = "", message("visualization_msgs/MeshFile", "", nothing), False
    forever = message("builtin_interfaces/Duration", 0, 0)
    what = stamped, "tracks", 0, line_list, 0, _pose(0.0, 0.0, z_m)
    return message("visualization_msgs/Marker", *what, *style, forever, False, points, [], *texture, "", *mesh)
