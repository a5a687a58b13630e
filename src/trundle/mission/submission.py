"""The stretch of the route that is at hand: its corridor, the line to keep to and the local goal."""

import math
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import shapely
from shapely.ops import substring

from trundle.arrays import Floats
from trundle.geometry.plane import Polyline, Pose2, to_body, to_world
from trundle.maps.footways import CROSSING, Zone
from trundle.maps.tile import TILE_M
from trundle.mission.corridor import Corridor
from trundle.mission.crossing import OFF_THE_ROAD_M
from trundle.mission.missions import MissionPlanner
from trundle.robot.chassis import Robot

SIDES = {"left": 1.0, "middle": 0.0, "right": -1.0}
_AHEAD_M, _BEHIND_M = 30.0, 8.0  # Beyond the widest search, and the near costmap.
_FENCE_SPACING_M = 0.1  # No footprint slips through.
_PREFETCH_M = np.array([30.0, 60.0])  # A tile or two ahead.
_SIDE_M, _SIDE_RAMP_M, _SIDE_ROOM_M = 0.5, 4.0, 0.7  # Off the middle; eased in over; left between it and the edge.
_SLACK_M = 0.3  # For the error of a street map's widths.
_TURNING_ROOM_M = 0.15  # However narrow a way is said to be, the robot can turn round in its corridor.
_MOST_ASTRAY_M = 2.0  # From farther out, the robot is not on this sidewalk at all.
_NEAR_ENOUGH_M = 0.25  # To the line, at a kerb.
_LEVELS_APART_M = 8.0  # Along the route, from where it passes over itself.
_ROADS_REACH_M = 12.0  # Twice as far as the camera maps.


@dataclass(frozen=True, eq=False)
class _Stretch:
    index: int
    area_map: shapely.Geometry
    fence_map: Floats


class SubMissionPlanner:
    """Cuts a route where it crosses from tile to tile. Corridors overlap, so the hand-over costs no speed."""

    def __init__(
        self, missions: MissionPlanner, grid_origin_m: Floats, robot: Robot, side: float, zones: list[Zone]
    ) -> None:
        """`side` is 1 to keep left and -1 to keep right."""
        self._keep_out = shapely.union_all([zone.area for zone in zones if zone.kind == "keep_out"])
        self._missions = missions
        self._robot = robot
        line = missions.line
        self._stations_m = np.union1d(np.arange(0.0, line.length_m, 0.5), line.stations_m)
        points = line.at(self._stations_m)
        changes = np.diff(np.floor((points - grid_origin_m[:2]) / TILE_M), axis=0).any(axis=1)
        self._loops_m = _loops_m(line)
        self.borders_m = np.unique([0.0, *self._stations_m[1:][changes], *self._loops_m.mean(axis=1), line.length_m])
        self._segments = [
            (shapely.LineString(ends), width_m, mission.kind == CROSSING)
            for mission in missions.missions
            for ends, width_m in zip(pairwise(mission.points), mission.widths_m, strict=True)
        ]
        self._segment_ends_m = np.cumsum([segment.length for segment, _, _ in self._segments])
        self._keep_to = points + self._sidestep(side)
        asphalt = np.array([mission.kind in (CROSSING, "shared") for mission in missions.missions])
        self._on_road = asphalt[np.minimum(np.searchsorted(missions.ends_m, self._stations_m), len(asphalt) - 1)]
        self._stretch: _Stretch | None = None

    def coming_map(self) -> Floats:
        """Places whose tiles will be needed next."""
        return self._missions.line.at(self._missions.station_m + _PREFETCH_M)

    def roads_map(self) -> Floats:
        """Points of the route nearby where it crosses a road or shares one."""
        near = np.abs(self._stations_m - self._missions.station_m) < _ROADS_REACH_M
        return self._keep_to[near & self._on_road]

    def room_m(self) -> float:
        """Between the robot's side and the corridor's edge, if it kept to the middle."""
        index = min(int(np.searchsorted(self._segment_ends_m, self._missions.station_m)), len(self._segments) - 1)
        return float(self._segments[index][1] - 2 * self._robot.shape.half_width_m) / 2

    def corridor(
        self, pose_map_odom: Pose2, xy_odom: Floats, stop_m: float, tolerance_m: float, back: bool = False
    ) -> Corridor:
        """With `back`, a stop that is behind the robot is gone back to."""
        station_m = self._missions.station_m if back else min(self._missions.station_m, stop_m)
        index = min(int(np.searchsorted(self.borders_m, station_m, "right")), len(self.borders_m) - 1) - 1
        if self._stretch is None or self._stretch.index != index:
            self._stretch = self._fenced(index)
        end_m = min(stop_m, station_m + _AHEAD_M, self._span_m(index)[1])
        between_m = self._stations_m[(self._stations_m - station_m) * (self._stations_m - end_m) < 0.0]
        stations_m = [station_m, *between_m[:: 1 if end_m > station_m else -1], end_m]
        line = np.column_stack([np.interp(stations_m, self._stations_m, self._keep_to[:, axis]) for axis in (0, 1)])
        fence_map = self._round_the_robot(self._stretch, to_world(pose_map_odom, xy_odom))
        line, fence = to_body(pose_map_odom, line), to_body(pose_map_odom, fence_map)
        return Corridor(line[-1], line, fence, end_m == stop_m, tolerance_m)

    def at_a_stop_line(self, corridor: Corridor, pose_map_odom: Pose2, xy_odom: Floats, stop_m: float) -> Corridor:
        """The corridor's goal is to be faced along the route, and not passed."""
        x, y = self._missions.line.direction_at(stop_m + _FENCE_SPACING_M)
        heading_rad, fence, shape = math.atan2(y, x) - pose_map_odom[2], corridor.fence, self._robot.shape
        # Steering for the last centimetres to the side would leave it askew.
        left = np.array([-math.sin(heading_rad), math.cos(heading_rad)])
        shift = left * np.clip((xy_odom - corridor.goal) @ left, -_NEAR_ENOUGH_M, _NEAR_ENOUGH_M)
        line = None if corridor.line is None else corridor.line + shift
        corridor = replace(corridor, goal=corridor.goal + shift, line=line)
        if self._robot.min_turn_radius:  # Lining up may take it past its stop, and that must not be into the road.
            across_m = np.arange(-2 * shape.radius_m, 2 * shape.radius_m, _FENCE_SPACING_M)
            bar = np.column_stack([np.full(len(across_m), shape.front_m + OFF_THE_ROAD_M), across_m])
            fence = np.vstack([fence, to_world((corridor.goal[0], corridor.goal[1], heading_rad), bar)])
        return replace(corridor, fence=fence, heading_rad=heading_rad)

    def _round_the_robot(self, stretch: _Stretch, xy_map: Floats) -> Floats:
        """A swerve can take the robot onto the edge or over it. The edge then bulges, so that the only way is back."""
        fence, shape = stretch.fence_map, self._robot.shape
        if not len(fence):
            return fence
        nearest = fence[np.hypot(*(fence - xy_map).T).argmin()]
        within_m = shape.inner_radius_m if shapely.contains_xy(stretch.area_map, *xy_map) else _MOST_ASTRAY_M
        if math.dist(nearest, xy_map) > within_m:
            return fence
        bulge = shapely.LineString([xy_map, nearest]).buffer(shape.radius_m + self._robot.margin + _TURNING_ROOM_M)
        rim = Polyline(shapely.get_coordinates(bulge)).resampled(_FENCE_SPACING_M)
        return np.vstack(
            [fence[~shapely.contains_xy(bulge, *fence.T)], rim[~shapely.contains_xy(stretch.area_map, *rim.T)]]
        )

    def _sidestep(self, leftwards: float) -> Floats:
        """Keeps to one side where there is room, easing back to the middle at stops and corners."""
        line, stations_m = self._missions.line, self._stations_m
        chords = line.at(stations_m + 1.5) - line.at(stations_m - 1.5)
        straightness = np.clip((np.hypot(*chords.T) / 3.0 - 0.75) / 0.25, 0.0, 1.0)
        stops_m = np.append(0.0, self._missions.ends_m)
        ease = np.clip(np.abs(stations_m[:, None] - stops_m).min(axis=1) / _SIDE_RAMP_M, 0.0, 1.0)
        indices = np.minimum(np.searchsorted(self._segment_ends_m, stations_m), len(self._segments) - 1)
        widths_m = np.array([width_m for _, width_m, _ in self._segments])[indices]
        shift_m = (
            np.clip((widths_m - 2 * self._robot.shape.half_width_m) / 2 - _SIDE_ROOM_M, 0.0, _SIDE_M)
            * ease
            * straightness
            * leftwards
        )
        return np.column_stack([-chords[:, 1], chords[:, 0]]) / 3.0 * shift_m[:, None]

    def _span_m(self, index: int) -> tuple[float, float]:
        """Where the route passes over itself, a corridor has only one of the levels, or it would be a short cut."""
        middle_m, (first_m, again_m) = self.borders_m[index : index + 2].mean(), self._loops_m.T
        is_ahead, apart_m = middle_m < (first_m + again_m) / 2, np.minimum((again_m - first_m) / 4, _LEVELS_APART_M)
        return (
            float((first_m + apart_m)[~is_ahead].max(initial=self.borders_m[index] - _BEHIND_M)),
            float((again_m - apart_m)[is_ahead].min(initial=self.borders_m[index + 1] + _AHEAD_M)),
        )

    def _fenced(self, index: int) -> _Stretch:
        """On a sidewalk the LiDAR sees the true edges, so the corridor has slack. On a crossing it is all there is."""
        from_m, to_m = self._span_m(index)
        least_m = self._robot.shape.radius_m + self._robot.margin + _TURNING_ROOM_M
        first, last = np.searchsorted(self._segment_ends_m, [from_m, to_m])
        corridor = shapely.union_all(
            [
                substring(
                    segment, max(from_m - end_m + segment.length, 0.0), max(to_m - end_m + segment.length, 0.0)
                ).buffer(max(width_m / 2 + (0.0 if crossing else _SLACK_M), least_m), quad_segs=4)
                for (segment, width_m, crossing), end_m in zip(
                    self._segments[first : last + 1], self._segment_ends_m[first:], strict=False
                )
            ]
        )
        corridor = corridor.difference(self._keep_out)
        fence = np.vstack(
            [
                Polyline(shapely.get_coordinates(ring)).resampled(_FENCE_SPACING_M)
                for ring in shapely.get_rings(shapely.get_parts(corridor))
            ]
        )
        middle = self._missions.line.at((from_m + to_m) / 2)
        shapely.prepare(corridor)
        return _Stretch(index, corridor, fence[np.hypot(*(fence - middle).T) < (to_m - from_m) / 2 + _AHEAD_M])


def _loops_m(line: Polyline) -> Floats:
    """(N, 2): both stations of each place where a route passes over or under itself."""
    segments = np.asarray(shapely.linestrings(np.stack([line.points[:-1], line.points[1:]], axis=1)))
    pairs = shapely.STRtree(segments).query(segments, "crosses").T
    pairs = pairs[pairs[:, 0] < pairs[:, 1]]
    met = shapely.intersection(*segments[pairs.T])
    loops_m = line.stations_m[pairs] + shapely.line_locate_point(segments[pairs], met[:, None])
    return loops_m[loops_m[:, 1] - loops_m[:, 0] > 2 * _LEVELS_APART_M]
