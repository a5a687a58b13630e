"""Sensors in; `map -> odom`, the pose and the localization state out."""

import math
from collections import deque
from contextlib import closing
from functools import partial
from time import perf_counter
from typing import Any

import numpy as np
from geometry_msgs.msg import PoseWithCovarianceStamped
from nav_msgs import msg as nav_msgs
from tf2_msgs.msg import TFMessage

from trundle.arrays import Floats, Transform
from trundle.background import ProcessWorker, ThreadWorker
from trundle.files.text import parse_numbers
from trundle.geometry.poses import from_xyz_rpy, inverse
from trundle.localization.localizer import Localizer
from trundle.maps.store import MapStore
from trundle.sensors.measurements import Odometry, Scan
from trundle.warmup import warm_localization, warm_relocalization
from trundle_msgs.msg import Localization
from trundle_ros import convert, reports
from trundle_ros.host import ERROR, OK, WARN, Health, Host, run
from trundle_ros.node import StackNode
from trundle_ros.topics import MAP_FRAME

_SEARCH_DEADLINE_S, _SEARCH_S_PER_TILE = 120.0, 0.03
_LEVELS = {"tracking": OK, "degraded": WARN, "lost": ERROR}
_EXTRAPOLATION_NS, _ODOMETRY_WAIT_S = 40_000_000, 0.15
_OTHERS_SILENT_NS = 10**9


class LocalizationNode(StackNode):
    def __init__(self, host: Host, search: ProcessWorker) -> None:
        super().__init__(host)
        hint, store = None, MapStore(self.map_folder())
        if (text := host.argument("initial_pose")) not in ("", "none"):
            x, y, z, yaw_deg = parse_numbers(text, "initial_pose", "x,y,z,yaw_deg")
            hint = from_xyz_rpy(x, y, z, yaw=math.radians(yaw_deg))
        self._tiles = ThreadWorker()
        search.deadline_s = _SEARCH_DEADLINE_S + _SEARCH_S_PER_TILE * len(store.tile_checksums)
        self._localizer = Localizer(store, self.settings, self._tiles, search, hint)
        warm_localization()
        self._tf = host.create_publisher(TFMessage, "/tf", 100)
        self._pose = host.create_publisher(PoseWithCovarianceStamped, "trundle/pose", 10)
        self._smooth = host.create_publisher(nav_msgs.Odometry, "trundle/odometry", 10)
        self._state = host.create_publisher(Localization, "trundle/localization", 10)
        self._own_edges_ns: deque[int] = deque(maxlen=200)
        self._others_edge_ns: int | None = None
        self._reported = ""
        self._ahead_map: list[Floats] = []
        self._held: tuple[Scan, float] | None = None
        self._odometry_ns: int | None = None
        self.every(_ODOMETRY_WAIT_S / 3, self._locate_if_ready, steady=True)
        self._health: Health = WARN, "no scan yet", {}
        self.offer("trundle/relocalize", self._localizer.relocalize)
        self.subscribe(PoseWithCovarianceStamped, "initialpose", self._on_initial_pose)
        self.subscribe(nav_msgs.Path, "trundle/coming", self._on_coming, 1)
        self.listen(lidar=self._on_scan, odometry=self._on_odometry, imu=self._localizer.add, gnss=self._localizer.add)

    def own_health(self) -> Health:
        return self._health

    def close(self) -> None:
        self._tiles.close()

    def is_from_others(self, edge: Odometry) -> bool:
        if edge.stamp_ns in self._own_edges_ns:
            self._own_edges_ns.remove(edge.stamp_ns)
            return False
        self._others_edge_ns = edge.stamp_ns
        return True

    def _on_initial_pose(self, message: Any) -> None:
        self._localizer.suggest(convert.pose_in_map(message, message.pose.pose, self.decoder, self._health[0] != ERROR))

    def _on_coming(self, message: Any) -> None:
        self._ahead_map = [np.array([each.pose.position.x, each.pose.position.y]) for each in message.poses]

    def _on_odometry(self, odometry: Odometry) -> None:
        self._localizer.add(odometry)
        self._odometry_ns = odometry.stamp_ns
        self._locate_if_ready()
        belief = self._localizer.belief_at(odometry.stamp_ns)
        self._send_transforms(odometry.stamp_ns, belief.T_map_base if belief else None, odometry.T_odom_base)
        if belief is not None and self._smooth.get_subscription_count():
            message = nav_msgs.Odometry(
                header=convert.header(odometry.stamp_ns, MAP_FRAME), child_frame_id=self.decoder.base_frame
            )
            reports.fill_pose(message.pose, belief.T_map_base, belief.covariance[:6, :6])
            self._smooth.publish(message)

    def _on_scan(self, scan: Scan) -> None:
        """Topics are not served in the order they came, so a scan waits briefly for odometry that is far behind."""
        if self._held is not None:
            self._locate(self._held[0])
        self._held = scan, perf_counter()
        self._locate_if_ready()

    def _locate_if_ready(self) -> None:
        if self._held is not None:
            scan, since_s = self._held
            behind = self._odometry_ns is not None and scan.sweep_ns[1] - self._odometry_ns > _EXTRAPOLATION_NS
            if not behind or perf_counter() - since_s > _ODOMETRY_WAIT_S:
                self._held = None
                self._locate(scan)

    def _locate(self, scan: Scan) -> None:
        start_s = perf_counter()
        estimate = self._localizer.add_scan(scan, self._ahead_map)
        self._state.publish(reports.estimate_message(estimate, (perf_counter() - start_s) * 1e3))
        if not estimate.has_wheels:
            self._send_transforms(scan.stamp_ns, estimate.T_map_base, estimate.T_odom_base)
        if estimate.T_map_base is not None and estimate.covariance is not None:
            pose = PoseWithCovarianceStamped(header=convert.header(scan.stamp_ns, MAP_FRAME))
            reports.fill_pose(pose.pose, estimate.T_map_base, estimate.covariance)
            self._pose.publish(pose)
        if (report := f"{estimate.state.value}: {estimate.reason}".rstrip(": ")) != self._reported:
            self._reported = report
            self.node.get_logger().info(f"Localization {report}")
        self._health = _LEVELS[estimate.state.value], report, {"error_bound_m": round(estimate.error_bound_m, 3)}

    def _send_transforms(self, stamp_ns: int, T_map_base: Transform | None, T_odom_base: Transform) -> None:
        """`map -> odom` unless lost, and `odom -> base` unless another node sends it. We listen before we speak."""
        odom, edges, T_odom_base = self.decoder.odom_frame, [], self.decoder.as_published(T_odom_base)
        self._others_edge_ns = stamp_ns if self._others_edge_ns is None else self._others_edge_ns
        if abs(stamp_ns - self._others_edge_ns) > _OTHERS_SILENT_NS:
            self._own_edges_ns.append(stamp_ns)
            root, T_root_base = self.decoder.robot_root()
            edges.append(convert.transform_message(stamp_ns, odom, root, T_odom_base @ inverse(T_root_base)))
        if T_map_base is not None:
            edges.append(convert.transform_message(stamp_ns, MAP_FRAME, odom, T_map_base @ inverse(T_odom_base)))
        if edges:
            self._tf.publish(TFMessage(transforms=edges))


def main() -> None:
    warm_relocalization()
    with closing(ProcessWorker()) as search:
        run("localization", partial(LocalizationNode, search=search))
