"""The map, body, people and state, for RViz and Foxglove. It does nothing until one of them subscribes."""

import math
from functools import partial
from typing import Any

import numpy as np
from geometry_msgs.msg import Point, Point32, Polygon, PolygonStamped, Vector3
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import ColorRGBA, String
from tf2_msgs.msg import TFMessage
from visualization_msgs.msg import Marker, MarkerArray

from trundle.arrays import Floats
from trundle.errors import BadTile
from trundle.geometry.poses import from_xyz_rpy
from trundle.geometry.voxels import thin
from trundle.maps.store import MapStore
from trundle.perception.track import Track
from trundle.robot.footprint import shape_of
from trundle.robot.urdf import urdf_of
from trundle_msgs.msg import Actions, Localization, Mission, Surroundings
from trundle_ros import convert
from trundle_ros.host import Host, run
from trundle_ros.node import StackNode
from trundle_ros.topics import LATCHED, LATCHED_LAST, MAP_FRAME

_MAP_TILES, _MAP_VOXEL_M, _MAP_MOVE_M = 64, 0.4, 40.0
_STATE_COLOURS = {"tracking": (0.1, 0.8, 0.4), "degraded": (1.0, 0.65, 0.0), "lost": (0.9, 0.2, 0.2)}
_TRACK_COLOUR, _USUAL_HEIGHT_M = (0.25, 0.5, 0.9), 1.7
_INPUTS = {"localization": Localization, "mission": Mission, "surroundings": Surroundings, "actions": Actions}


class DisplayNode(StackNode):
    def __init__(self, host: Host) -> None:
        super().__init__(host)
        self._store = MapStore(self.map_folder())
        self._map = host.create_publisher(PointCloud2, "trundle/map", LATCHED)
        self._markers = host.create_publisher(MarkerArray, "trundle/markers", 1)
        self._tracks = host.create_publisher(MarkerArray, "trundle/tracks", 1)
        self._footprint = host.create_publisher(PolygonStamped, "trundle/footprint", 1)
        self._description, self._urdf = host.create_publisher(String, "trundle/robot_description", LATCHED_LAST), ""
        self.subscribe(TFMessage, "/tf_static", self._describe, LATCHED)
        self._describe(TFMessage())
        self._inputs: list[Any] = []
        self._latest: dict[str, Any] = {}
        self._shown_at: tuple[float, float] | None = None
        self.every(0.2, self._show, steady=True)

    def _describe(self, mounts: Any) -> None:
        self.decoder.add_transforms(mounts)
        urdf = urdf_of(self.settings.robot, self.decoder.base_frame, self.decoder.lidar_place())
        if urdf != self._urdf:
            self._urdf = urdf
            self._description.publish(String(data=urdf))

    def _show(self) -> None:
        if self._footprint.get_subscription_count():
            corners = [Point32(x=x, y=y) for x, y in shape_of(self.settings.robot).corners.tolist()]
            stamp = convert.header(self.now_ns, self.decoder.base_frame)
            self._footprint.publish(PolygonStamped(header=stamp, polygon=Polygon(points=corners)))
        if not any(each.get_subscription_count() for each in (self._map, self._markers, self._tracks)):
            while self._inputs:
                self.node.destroy_subscription(self._inputs.pop())
            return
        for name, kind in _INPUTS.items() if not self._inputs else ():
            self._inputs.append(self.subscribe(kind, f"trundle/{name}", partial(self._latest.__setitem__, name), 1))
        estimate = self._latest.get("localization")
        if estimate is not None and estimate.state != Localization.LOST:
            self._show_map((estimate.pose_in_map.pose.position.x, estimate.pose_in_map.pose.position.y))
        elif self._shown_at is None:
            x, y = np.mean(self._store.bounds_m(), axis=0)[:2]
            self._show_map((x, y))
        markers = [Marker(action=Marker.DELETEALL), *self._people(), *([self._state(estimate)] if estimate else [])]
        for index, marker in enumerate(markers):
            marker.id = index
        self._markers.publish(MarkerArray(markers=markers))
        if (seen := self._latest.get("surroundings")) and self._tracks.get_subscription_count():
            boxes = [each for track in convert.tracks_from(seen.movers) for each in _track_markers(seen.header, track)]
            self._tracks.publish(MarkerArray(markers=[Marker(action=Marker.DELETEALL), *boxes]))

    def _show_map(self, xy: tuple[float, float]) -> None:
        if self._shown_at is None or math.dist(xy, self._shown_at) > _MAP_MOVE_M:
            self._shown_at, clouds = xy, list[Floats]([np.empty((0, 3))])
            for key in sorted(self._store.tile_checksums, key=lambda key: math.dist(self._store.corner_m(key)[:2], xy))[
                :_MAP_TILES
            ]:
                try:
                    clouds.append(thin(self._store.points(key), _MAP_VOXEL_M))
                except BadTile:  # Localization names it.
                    continue
            self._map.publish(convert.cloud_message(0, MAP_FRAME, np.vstack(clouds)))

    def _people(self) -> list[Any]:
        markers = []
        if seen := self._latest.get("surroundings"):
            for track in convert.tracks_from(seen.movers):
                outline = _marker(Marker.LINE_STRIP, seen.header, Point(), 0.1, (0.05, 0.0, 0.0), _TRACK_COLOUR)
                outline.points = [Point(x=x, y=y) for x, y in track.outline[[0, 1, 2, 3, 0]].tolist()]
                height_m, at = track.height_m or _USUAL_HEIGHT_M, Point(x=track.x, y=track.y)
                post = _marker(Marker.CYLINDER, seen.header, at, height_m / 2, (0.3, 0.3, height_m), _TRACK_COLOUR)
                markers += [outline, post]
        if actions := self._latest.get("actions"):
            for person in actions.people:
                markers.append(_text(actions.header, person.position, person.action, (1.0, 1.0, 1.0)))
        return markers

    def _state(self, estimate: Any) -> Any:
        mission = self._latest.get("mission", Mission())
        text = f"{estimate.state} {estimate.reason}\n{mission.phase} {mission.reason}"
        return _text(estimate.header, estimate.pose_in_map.pose.position, text, _STATE_COLOURS[estimate.state])


def _track_markers(header: Any, track: Track) -> list[Any]:
    """Under the track's id: its box, in the namespace of its kind, and an arrow of a second's travel."""
    height_m, at = track.height_m or _USUAL_HEIGHT_M, Point(x=track.x, y=track.y)
    along, across = np.diff(track.outline[:3], axis=0)
    box = _marker(Marker.CUBE, header, at, 0.0, (math.hypot(*along), math.hypot(*across), height_m), _TRACK_COLOUR)
    box.pose = convert.pose_message(from_xyz_rpy(track.x, track.y, height_m / 2, yaw=math.atan2(along[1], along[0])))
    arrow = _marker(Marker.ARROW, header, at, 0.1, (0.05, 0.12, 0.0), _TRACK_COLOUR)
    arrow.points = [Point(), Point(x=track.vx, y=track.vy)]
    box.ns, box.id, arrow.ns, arrow.id = track.kind, track.id, "velocity", track.id
    return [box, arrow]


def _marker(kind: int, header: Any, at: Any, lift_m: float, size: tuple[float, ...], rgb: tuple[float, ...]) -> Any:
    marker = Marker(header=header, type=kind, scale=Vector3(x=size[0], y=size[1], z=size[2]))
    marker.pose.position = Point(x=at.x, y=at.y, z=at.z + lift_m)
    marker.color = ColorRGBA(r=rgb[0], g=rgb[1], b=rgb[2], a=0.9)
    return marker


def _text(header: Any, at: Any, text: str, rgb: tuple[float, ...]) -> Any:
    marker = _marker(Marker.TEXT_VIEW_FACING, header, at, 2.2, (0.0, 0.0, 0.45), rgb)
    marker.text = text
    return marker


def main() -> None:
    run("display", DisplayNode)
