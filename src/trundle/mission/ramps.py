"""The two ends of a crossing: whether there is a way off at the far one, and whoever needs the near one."""

from itertools import compress

import numpy as np

from trundle.arrays import Floats
from trundle.geometry.plane import Pose2, to_body, to_world
from trundle.mission.site import Site
from trundle.perception.track import MOVING_MPS, Track
from trundle.perception.world import World
from trundle.robot.footprint import Footprint

RAMP_M = 1.6
"""A dropped kerb reaches about so far into the sidewalk."""
_SPARE_M, _OFF_THE_ROAD_M = 0.08, 0.3  # Beside the robot, and behind it.
_WALKS_ON_MPS, _STRIDE_M = 0.5, 0.5
_SEATED_M, _SEAT_M = 1.5, 0.55  # A wheelchair is lower than the first, and wider than the second.
_WALKER_M = 0.9  # A pram is longer, in the way that it goes. People abreast are only wider.
_MOUTH_M = 5.0  # From the middle of a side road, which may be level with a corner.
_COMING_WITHIN_S, _PASSING_M, _ASIDE_M = 8.0, 0.8, 1.4  # A wheelchair's half width and more; and room for the whole.


class Ramps:
    def __init__(self, site: Site, body: Footprint) -> None:
        self._site, self._body = site, body
        self._ends = site.place_map(np.array(site.kerbs_m))
        (x, y), (dx, dy) = self._ends[0], self._ends[1] - self._ends[0]
        self._frame_map, self._length_m = (float(x), float(y), float(np.arctan2(dy, dx))), float(np.hypot(dx, dy))

    def is_way_clear(self, world: World, pose_map_odom: Pose2) -> bool:
        """Over what is left of the road, and off it at the far side. Whatever walks or drives on will be gone."""
        body, seen = self._body, world.seen
        tall, low = seen.tall, world.obstacles
        for each in (each for each in (*seen.tracks, *seen.tentative) if each.speed_mps > _WALKS_ON_MPS):
            reach_m = each.length_m / 2 + _STRIDE_M + 0.1 * each.speed_mps
            tall, low = (points[np.hypot(*(points - (each.x, each.y)).T) > reach_m] for points in (tall, low))
        tall, low, own = (self._here(pose_map_odom, each) for each in (tall, low, np.array([world.pose[:2]])))
        exit_m = self._length_m - 0.5, self._length_m + body.front_m + body.rear_m + _OFF_THE_ROAD_M
        road_m = max(own[0, 0] + body.front_m, 0.0), exit_m[0]
        return self._has_a_lane(np.vstack([tall, low]), *exit_m) and self._has_a_lane(tall, *road_m)

    def comers(self, world: World, pose_map_odom: Pose2) -> Floats:
        """(M, 2), from the near kerb, ahead and to the left: those who are coming over and may need the ramp."""
        own_m = self._here(pose_map_odom, np.array([world.pose[:2]]))[0, 0]
        found = [place for each in world.seen.tracks if (place := self._coming(each, pose_map_odom, own_m)) is not None]
        return np.reshape(found, (-1, 2))

    def place_aside_map(
        self, world: World, pose_map_odom: Pose2, comers: Floats, waits_at_map: Floats
    ) -> Floats | None:
        """Beside the place at which the robot waits, if that is in their way and there is room."""
        usual, taken = to_body(self._frame_map, waits_at_map), self._here(pose_map_odom, world.obstacles)
        if np.abs(comers[:, 1] - usual[1]).min(initial=np.inf) > _PASSING_M + self._body.half_width_m:
            return None
        places = [usual + np.array([0.0, side * _ASIDE_M]) for side in (1.0, -1.0)]
        free = [
            each for each in places if np.hypot(*(taken - each).T).min(initial=np.inf) > self._body.radius_m + _SPARE_M
        ]
        along_m = self._site.to_road(to_world(self._frame_map, np.reshape(free, (-1, 2))))[:, 1]
        to_a_road_m = np.abs(along_m[:, None] - (*self._site.mouths_m, *self._site.ends_m)).min(axis=1)
        free = list(compress(free, to_a_road_m > _MOUTH_M))
        best = max(free, key=lambda each: np.abs(comers[:, 1] - each[1]).min(), default=None)
        return None if best is None else to_world(self._frame_map, best)

    def _coming(self, track: Track, pose_map_odom: Pose2, own_m: float) -> Floats | None:
        now, then = self._here(pose_map_odom, np.array([(track.x, track.y), (track.x + track.vx, track.y + track.vy)]))
        closing_mps = now[0] - then[0]
        comes = track.kind != "car" and closing_mps > max(MOVING_MPS, 2 * abs(then[1] - now[1])) and is_on_wheels(track)
        near = own_m - self._body.radius_m < now[0] < min(closing_mps * _COMING_WITHIN_S, self._length_m)
        return now if comes and near and abs(now[1]) < self._site.breadth_m / 2 + _STRIDE_M else None

    def _here(self, pose_map_odom: Pose2, points_odom: Floats) -> Floats:
        return to_body(self._frame_map, to_world(pose_map_odom, points_odom))

    def _has_a_lane(self, points: Floats, from_m: float, to_m: float) -> bool:
        needed_m = 2 * (self._body.half_width_m + _SPARE_M)
        half_m = max(self._site.breadth_m / 2, self._body.radius_m + 2 * _SPARE_M)
        sides_m = points[(points[:, 0] > from_m) & (points[:, 0] < to_m) & (np.abs(points[:, 1]) < half_m), 1]
        return bool(np.diff(np.sort(sides_m), prepend=-half_m, append=half_m).max() >= needed_m)


def is_on_wheels(track: Track) -> bool:
    length_m = np.ptp(track.outline @ (track.vx, track.vy)) / track.speed_mps
    return bool(length_m > _WALKER_M or (track.height_m < _SEATED_M and not 0.0 < track.length_m < _SEAT_M))
