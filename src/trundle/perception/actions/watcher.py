"""Actions on the robot: the LiDAR's tracks say where to look, and where each person is."""

import math

import numpy as np

from trundle.arrays import Floats, Transform
from trundle.geometry.plane import Pose2
from trundle.geometry.poses import from_xyz_rpy, inverse, transform_points
from trundle.inference.dispatch import Choice
from trundle.perception.acting import Acting
from trundle.perception.actions.crops import Region
from trundle.perception.actions.pipeline import ActionPipeline, load_action_network
from trundle.perception.actions.skeleton import HIPS, SHOULDERS, body_size
from trundle.perception.actions.streaming import UNKNOWN, ActionRecognizer, Label, Sighting
from trundle.perception.surroundings import Surroundings
from trundle.sensors.measurements import Picture
from trundle.settings import Settings

_TORSO_M, _HIPS_M, _REGION_M = 0.5, 0.95, 2.4
_HINT_REACH_M = 15.0
_BESIDE_TRACK_M, _BESIDE_RETURN_M = 0.7, 0.3


class ActionWatcher:
    def __init__(self, settings: Settings, device: Choice) -> None:
        self._settings, self._device = settings, device
        self._pipeline: ActionPipeline | None = None
        self._of_given_poses = ActionRecognizer(load_action_network(settings.actions.model))

    def load(self) -> ActionPipeline:
        """Put off until it is needed, since pictures that come with poses need no other network."""
        if self._pipeline is None:
            self._pipeline = ActionPipeline(self._settings.actions, self._device)
        return self._pipeline

    def look(self, picture: Picture, pose: Pose2, seen: Surroundings) -> tuple[Acting, ...]:
        """`pose` is the robot's at the picture's stamp, and `seen` is from a scan close to it."""
        t, earlier_s = picture.stamp_ns * 1e-9, (seen.stamp_ns - picture.stamp_ns) * 1e-9
        T_odom_camera = (
            from_xyz_rpy(*pose[:2], self._settings.robot.base_height_m or picture.base_height_m, yaw=pose[2])
            @ picture.T_base_camera
        )
        tracks = {
            m.id: np.array([m.x - m.vx * earlier_s, m.y - m.vy * earlier_s]) for m in seen.tracks if m.kind != "car"
        }
        if picture.poses is None:
            found = self.load().update(t, picture.rgb, _hints(picture, T_odom_camera, list(tracks.values())))
        else:
            sightings = sorted((Sighting(*each) for each in picture.poses.items()), key=lambda s: -body_size(s.pose))
            labels = self._of_given_poses.update(t, sightings := sightings[: self._settings.actions.max_people])
            found = [(sighting, labels[sighting.person]) for sighting in sightings]
        return tuple(
            _placed(sighting.pose, label, picture.intrinsics, T_odom_camera, tracks, seen.obstacles)
            for sighting, label in found
            if label.action != UNKNOWN
        )

    def close(self) -> None:
        if self._pipeline is not None:
            self._pipeline.close()


def _hints(picture: Picture, T_odom_camera: Transform, places: list[Floats]) -> list[Region]:
    hips = transform_points(inverse(T_odom_camera), np.array([(*xy, _HIPS_M) for xy in places]).reshape(-1, 3))
    hips = hips[(hips[:, 2] > 0.5) & (hips[:, 2] < _HINT_REACH_M)]
    return [
        Region(u / depth_m, v / depth_m, _REGION_M * picture.intrinsics[1, 1] / depth_m)
        for u, v, depth_m in (hips[np.argsort(hips[:, 2])] @ picture.intrinsics.T).tolist()
        if 0 <= u / depth_m < picture.rgb.shape[1]
    ]


def _placed(
    pose: Floats,
    label: Label,
    intrinsics: Floats,
    T_odom_camera: Transform,
    tracks: dict[int, Floats],
    returns: Floats | None,
) -> Acting:
    """The picture gives the bearing, and the person's size a rough range. A track that is used leaves `tracks`."""
    size_px, origin = float(body_size(pose)), T_odom_camera[:2, 3]
    trunk = np.nanmean(pose[HIPS + SHOULDERS] if np.isfinite(pose[HIPS + SHOULDERS]).any() else pose, axis=0)
    ray = T_odom_camera[:2, :3] @ np.linalg.solve(intrinsics, [*trunk, 1.0]) * _TORSO_M * intrinsics[1, 1] / size_px
    range_m = math.hypot(*ray)

    def best(points: Floats, beside_m: float) -> int | None:
        along_m, across_m = ((points.reshape(-1, 2) - origin) @ np.array([ray, [-ray[1], ray[0]]]).T / range_m).T
        misses = np.maximum(np.abs(across_m) / beside_m, np.abs(along_m - range_m) / (0.5 + 0.35 * range_m))
        return int(misses.argmin()) if misses.min(initial=math.inf) < 1 else None

    xy, track = origin + ray, None
    if (index := best(np.array(list(tracks.values())), _BESIDE_TRACK_M)) is not None:
        track = list(tracks)[index]
        xy = tracks.pop(track)
    elif returns is not None and (index := best(returns, _BESIDE_RETURN_M)) is not None:
        xy = returns[index]
    faces_robot = bool(pose[SHOULDERS[0], 0] - pose[SHOULDERS[1], 0] > 0.3 * size_px)
    return Acting(label.action, label.probability, float(xy[0]), float(xy[1]), track, faces_robot)
