"""From raw readings to the costmap's layers and the tracks, in the odom frame."""

import math

import numpy as np
from scipy import ndimage

from trundle.arrays import Bools, Floats, Ints, no_points
from trundle.geometry.plane import Pose2, to_body
from trundle.geometry.voxels import thin
from trundle.perception.blind_zone import BlindZoneWatch
from trundle.perception.coverage import Coverage
from trundle.perception.echo_layer import EchoLayer
from trundle.perception.ground_layer import GroundLayer
from trundle.perception.ground_segmentation import HEADROOM_M, Terrain
from trundle.perception.obstacle_layer import ObstacleLayer
from trundle.perception.obstacles import columns_of, obstacles_among
from trundle.perception.occlusions import occlusions_of
from trundle.perception.outside_tracks import OutsideTracks
from trundle.perception.rays import LOW_M, TALL_M, TOP_M, Rays, verdicts_on
from trundle.perception.readings import Readings
from trundle.perception.returns import SECTORS, sector_of
from trundle.perception.surroundings import TALL_CLOSE_M, TALL_SPACINGS_M, Surroundings
from trundle.perception.tracking import Tracked, Tracker
from trundle.robot.chassis import Robot
from trundle.robot.kinematics import STILL_MPS, stopping_distance_m
from trundle.sensors.grounding import grounded
from trundle.sensors.measurements import Imu, NearField, Scan
from trundle.sensors.odometer import Odometer, ResetWatch
from trundle.settings import Settings

_FAN = np.arange(-15, 15)  # Sectors.
_RIM_M = 0.25  # Ground just beyond the lowest beam's ring is not seen whole either.
_LEAST_VOUCHED_M, _MOST_VOUCHED_M = 1.5, 8.0  # Where no sensor looks, and as far as an operator can tell.
_REMEMBERED_WITHIN_M = 5.0  # Of what is remembered, the guard needs what it could not see again in time.
_VOUCHED_SCANS, _VOUCHED_S = (
    10,
    1.5,
)  # An operator's word is of the moment, and lapses if the LiDAR is covered or silent.
_GRID_PER_M = 1024  # Such numbers pass through a message's float32 unchanged, for 16 km.


class Perception:
    def __init__(self, settings: Settings, odometer: Odometer, outside: bool = True) -> None:
        """Without `outside` it loads no plugin's tracks, as in the guard's own process."""
        self._settings, self._odometer, self._resets = settings.robot, odometer, ResetWatch()
        self._max_range_m, robot = settings.sensors.max_range_m, Robot.of(settings.robot)
        self._room_m = robot.shape.radius_m + robot.margin
        self.coverage = Coverage(settings.robot)
        self._readings = Readings(settings, odometer, self.coverage)
        reach_m = stopping_distance_m(robot.top_speed, 1.0, robot.usual_accel / 2) + self._room_m + 1.0
        self._ground, self._marks = GroundLayer(robot.shape, reach_m), ObstacleLayer(robot.shape)
        self._echoes, self._tracker, self._watch = EchoLayer(settings.robot), Tracker(), BlindZoneWatch()
        self._outside = OutsideTracks(settings.plugins.track_sources if outside else (), robot)
        self._last_ns: int | None = None
        self._vouches_for = 0
        """How many more scans an operator's word waits for a usable one."""

    def add(self, reading: Imu | NearField) -> None:
        """It is used with the next scan."""
        self._readings.add(grounded(reading, self._settings.base_height_m))

    def confirm_clear(self) -> None:
        """An operator vouches for the blind zone as it is now, so what was remembered there has gone."""
        self._vouches_for = _VOUCHED_SCANS

    def look(self, scan: Scan) -> Surroundings:
        scan = grounded(scan, self._settings.base_height_m)
        end_ns, is_vouched, self._vouches_for = scan.sweep_ns[1], self._vouches_for > 0, max(self._vouches_for - 1, 0)
        if (pose := self._odometer.pose(end_ns)) is None or not (terrains := self._readings.terrains(scan, pose)):
            return Surroundings(end_ns, None)
        gap_s, views = self._follow(end_ns, pose), [each.rays for each in terrains]
        elapsed_s = min(gap_s, 0.3)
        raised = np.vstack([each.raised for each in terrains])
        columns = columns_of(raised, pose[0], pose[1], self._settings.height_m + HEADROOM_M)
        tracked = self._tracker.update(end_ns * 1e-9, pose, views, columns)
        if is_vouched and gap_s < _VOUCHED_S:
            self._vouch(pose)
        obstacles, lasting = self._obstacles(end_ns, pose, terrains, columns, tracked.on_movers, elapsed_s)
        unknown = self._frontier(pose, terrains, tracked, obstacles, elapsed_s)
        tall = columns[(columns[:, TOP_M] > TALL_M) & (columns[:, LOW_M] < 2.0), :2]
        close = np.hypot(*(tall - pose[:2]).T) < TALL_CLOSE_M
        has_returns = ndimage.maximum_filter1d(views[0].nearest_tall_m > 0.0, 3, mode="wrap")
        return Surroundings(
            end_ns,
            _rounded(obstacles),
            self._sight_m(views),
            (*tracked.confirmed, *self._outside.at(end_ns * 1e-9, pose)),
            _rounded(np.vstack([*map(thin, (tall[close], tall[~close]), TALL_SPACINGS_M)])),
            views[0].pose,
            has_returns * self._max_range_m,
            tracked.tentative,
            _rounded(lasting),
            _rounded(unknown),
            _rounded(unknown[self._within(pose, unknown, self._blind_m(0.0) - _RIM_M)]),
            _rounded(np.vstack([occlusions_of(views[0].pose, views[0].nearest_tall_m), tracked.stirrings])),
        )

    def occupancy(self, seen: Surroundings) -> tuple[Floats, Ints]:
        """Of the latest surroundings, for a viewer."""
        known = [each for each in (seen.obstacles, seen.lasting) if each is not None]
        return self._ground.occupancy(np.vstack([no_points(), *known]))

    def _follow(self, end_ns: int, pose: Pose2) -> float:
        """Brings all that is held into this cycle's frame. Returns the time since the last."""
        if old_frame := self._resets.old_frame(self._odometer.origin):
            for holder in (self._marks, self._echoes, self._watch):
                holder.move(old_frame)
            self._tracker.forget()
        gap_s, self._last_ns = max(end_ns - (end_ns if self._last_ns is None else self._last_ns), 0) * 1e-9, end_ns
        self._ground.follow(pose, gap_s, old_frame)
        return gap_s

    def _blind_m(self, least_m: float = _LEAST_VOUCHED_M) -> Floats:
        """By degree. Where no sensor looks, it is what a turn would leave blind, or `least_m`."""
        blind_m = self.coverage.blind_m
        turned_m = max(blind_m[SECTORS // 2] if np.isfinite(blind_m[SECTORS // 2]) else _LEAST_VOUCHED_M, least_m)
        return np.minimum(np.where(np.isfinite(blind_m), blind_m, turned_m), _MOST_VOUCHED_M) + _RIM_M

    @staticmethod
    def _within(pose: Pose2, points: Floats, reach_m: Floats) -> Bools:
        points_base = to_body(pose, points[:, :2])
        return np.hypot(*points_base.T) < reach_m[sector_of(points_base)]

    def _vouch(self, pose: Pose2) -> None:
        self._vouches_for, blind_m = 0, self._blind_m()
        self._ground.vouch(pose, blind_m)
        self._marks.forget_raised(self._within(pose, self._marks.marks, blind_m))
        self._echoes.forget()
        self._watch.forget()

    def _obstacles(
        self, end_ns: int, pose: Pose2, terrains: list[Terrain], columns: Floats, on_movers: Bools, elapsed_s: float
    ) -> tuple[Floats, Floats]:
        """Those for the guard, and those that last."""
        chosen, raised = obstacles_among(columns, pose[0], pose[1], float(self._settings.max_step_m))
        drops = np.vstack([each.drops for each in terrains])
        still = np.vstack([raised.compress(~on_movers[chosen], axis=0), np.column_stack([drops, 0.0 * drops])])
        verdicts = verdicts_on([each.rays for each in terrains], self._marks.marks, room=False)
        remembered = self._marks.update(pose, still, verdicts, elapsed_s)[:, :2]
        reach_m = max(_REMEMBERED_WITHIN_M, self._blind_m().max())
        seen = np.vstack([raised[:, :2], drops, remembered[np.hypot(*(remembered - pose[:2]).T) < reach_m]])
        echoed = self._echoes.update(pose, self._readings.echoes(end_ns), columns, elapsed_s)
        return np.vstack([seen, echoed]), np.vstack([self._marks.marks[:, :2], echoed])

    def _frontier(
        self, pose: Pose2, terrains: list[Terrain], tracked: Tracked, obstacles: Floats, elapsed_s: float
    ) -> Floats:
        stood_s = elapsed_s * (abs(self._odometer.velocity()[0]) < 4 * STILL_MPS)
        for x, y, radius_m in self._watch.reached(stood_s, tracked.confirmed, tracked.tentative).tolist():
            self._ground.forget(x, y, radius_m)
        for terrain in terrains:
            self._ground.see(terrain)
        blind_m = self._blind_m()
        doubts = self._watch.doubts(self._ground.now_s, elapsed_s, pose, blind_m, tracked.confirmed + tracked.tentative)
        # Where no sensor looks, anything may come. Ahead that has to be borne, or the robot could never wait.
        behind = np.abs(np.arange(SECTORS) - SECTORS / 2) > SECTORS / 4
        enclosed_m = np.where(behind & np.isinf(self.coverage.blind_m), self._room_m + _RIM_M / 2, blind_m)
        return self._ground.frontier(pose, np.maximum(enclosed_m, self._room_m), doubts, obstacles)

    def _sight_m(self, views: list[Rays]) -> tuple[float, float]:
        """A few empty sectors are a thin mast or a sparse scan; more are a covered window."""
        has_returns = ndimage.maximum_filter1d(views[0].nearest_tall_m > 0.0, 5, mode="wrap")
        ahead_m = self.coverage.sight_m * has_returns[SECTORS // 2 + _FAN].all()
        return float(ahead_m), math.inf if np.isfinite(self.coverage.blind_m[_FAN]).all() else math.nan


def _rounded(points: Floats) -> Floats:
    return np.round(points * _GRID_PER_M) / _GRID_PER_M
