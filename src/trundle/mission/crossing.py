"""At the kerb: is there a gap in the traffic? What cannot be seen counts as a car.

Everything is in the crossing's own frame: `along` runs over the road from the crossing's start, and `across` up and
down the road, which is taken to be square to it.
"""

import math
from collections import deque
from dataclasses import dataclass

import numpy as np

from trundle.arrays import Bools, Floats
from trundle.geometry.nearness import are_near
from trundle.geometry.plane import Pose2, to_body
from trundle.perception.surroundings import Surroundings
from trundle.robot import reasons
from trundle.robot.chassis import Robot

CROSSING_MPS = 1.7
"""Nothing slows the robot below this on the road, and a gap in traffic must be long enough for it."""
KERB_M = 1.0
"""A crossing begins and ends about this far onto the sidewalk."""
_REACTION_S, _COMFORTABLE_BRAKING_MPS2, _SPARE_M = 1.0, 2.5, 6.0  # Of a driver who is not alarmed.
_HALF_VEHICLE_M, _VEHICLE_LENGTH_M = 0.9, 3.0  # The smallest car.
_LANE_STEP_M = 0.5  # Where the lanes lie is not known, so one is tried this often.
_PEEK_LIMIT_M = 4.0  # Farther out than a parking lane is no shelter.
_LIDAR_BEYOND_M = 0.05  # Then it sees along the shelter's side.
_PEEK_BEYOND_M, _MOST_BEYOND_M = 0.3, 0.55  # The front: like a mirror; and at the most, inside the sweep of a door.
_SETTLE_S, _STILL_WITHIN_M = 0.8, 0.6  # Whatever moves at a walk is farther off by then.
_PARKED_S, _PARKED_WITHIN_M, _PARKED_EVERY = 3.0, 0.3, 4  # A car at a walk passes its own length by then.
_CLEAR_FOR_S, _GAP_MARGIN_S = 0.5, 2.0  # Time to confirm a track; a gap that makes no driver brake.
_FLICKER_S = 0.35  # As the robot sets off, its changing view shows new returns for a scan or two.
_TRACK_REACH_M = {"person": 0.8, "bicycle": 2.0, "car": 4.5}  # From the part that is seen to the far end.


@dataclass(frozen=True)
class Verdict:
    go: bool = False
    peek_m: float = -math.inf
    """How far along the crossing the base frame may creep, in the shelter of what blocks its view."""
    reason: str = ""
    gives_up: bool = False
    """It has waited so long that another route is better."""


class CrossingGate:
    def __init__(self, robot: Robot, road_speed_mps: float) -> None:
        self._robot = robot
        self._speed_mps = min(robot.max_speed, CROSSING_MPS)
        self._start_s = robot.delay + robot.easing_s + self._speed_mps / robot.usual_accel / 2
        self.sight_m = road_speed_mps * _REACTION_S + road_speed_mps**2 / (2 * _COMFORTABLE_BRAKING_MPS2) + _SPARE_M
        """From here, a driver at the limit who only now comes into view can still stop gently."""
        self._earlier: deque[tuple[float, Floats]] = deque()
        self._clear_since_s, self._clear_s = math.inf, -math.inf

    def forget(self) -> None:
        self._earlier.clear()
        self._clear_since_s = math.inf

    def judge(self, t: float, seen: Surroundings, start: Floats, end: Floats, driven_m: float) -> Verdict:
        """`start` and `end` are the crossing's, in the odom frame, and the robot is `driven_m` along it."""
        if self._earlier and not 0 < t - self._earlier[-1][0] < 0.5:
            self.forget()
        self._earlier.append((t, seen.tall))
        while self._earlier[0][0] < t - _PARKED_S - 0.2:
            self._earlier.popleft()
        frame = (start[0], start[1], math.atan2(*(end - start)[::-1]))
        verdict, coming = self._judge(t, seen, frame, math.dist(start, end), driven_m)
        if verdict.go:
            self._clear_since_s, self._clear_s = min(self._clear_since_s, t), t
        was_go = self._clear_s - self._clear_since_s >= _CLEAR_FOR_S
        if was_go and not coming and 0.0 <= t - self._clear_s < _FLICKER_S:
            return Verdict(go=True)
        self._clear_since_s = self._clear_since_s if verdict.go else math.inf
        return Verdict(reason=reasons.LOOKING) if verdict.go else verdict

    def _judge(
        self, t: float, seen: Surroundings, frame: Pose2, length_m: float, driven_m: float
    ) -> tuple[Verdict, bool]:
        """And whether it rests on more than a few returns, which may be the view's own flicker."""
        earlier = [points for then_s, points in self._earlier if t - 2 * _SETTLE_S <= then_s <= t - _SETTLE_S]
        if seen.obstacles is None or not earlier:
            return Verdict(reason=reasons.LOOKING), True
        if not all(seen.view_m(frame[2] + side * math.pi / 2) >= self.sight_m for side in (1, -1)):
            return Verdict(reason=reasons.NO_SIDE_VIEW), True
        points, lidar = to_body(frame, seen.tall), to_body(frame, np.array(seen.lidar_pose[:2]))
        clear_s = (length_m - driven_m) / self._speed_mps + self._start_s + _GAP_MARGIN_S
        tracked, coming = self._traffic(seen, frame, points, length_m, clear_s)
        still = are_near(seen.tall, np.vstack(earlier), _STILL_WITHIN_M) & ~tracked
        on_road = (
            (points[:, 0] > KERB_M + 0.3)
            & (points[:, 0] < length_m - KERB_M - 0.3)
            & (np.abs(points[:, 1]) < self.sight_m)
        )
        blockers = np.zeros(len(points), bool)
        for along_m in np.arange(
            max(driven_m, KERB_M + _HALF_VEHICLE_M), length_m - KERB_M - _HALF_VEHICLE_M, _LANE_STEP_M
        ):
            for side in (1.0, -1.0):
                blockers |= self._hiding(
                    points[:, 0] - lidar[0], side * (points[:, 1] - lidar[1]), still, along_m - lidar[0]
                )
        if blockers.any():
            near_kerb = np.flatnonzero(blockers & still & (points[:, 0] < _PEEK_LIMIT_M))
            shelter = points[near_kerb[self._parked(t, seen.tall[near_kerb])], 0]
            peek_m = self._peek_m(shelter.max(), lidar[0] - driven_m) if len(shelter) else -math.inf
            return Verdict(peek_m=float(peek_m), reason=reasons.ROAD_HIDDEN), coming
        if coming or (on_road & ~still & ~tracked).sum() > 1:
            return Verdict(reason=reasons.TRAFFIC), coming
        return Verdict(go=True), False

    def _peek_m(self, shelter_m: float, lidar_m: float) -> float:
        """Far enough for a LiDAR that is `lidar_m` ahead of the base frame to see past, if the front may go so far."""
        front_m = self._robot.shape.front_m
        wanted_m = max(shelter_m + _PEEK_BEYOND_M - front_m, shelter_m + _LIDAR_BEYOND_M - lidar_m)
        return min(wanted_m, max(shelter_m + _MOST_BEYOND_M, KERB_M + _PEEK_BEYOND_M) - front_m)

    def _parked(self, t: float, points_odom: Floats) -> Bools:
        """The side of a slow car stays in one place for a second, but not for several, and it is no shelter."""
        parked = np.full(len(points_odom), t - self._earlier[0][0] >= _PARKED_S)
        for _, then in list(self._earlier)[::_PARKED_EVERY]:
            if parked.any():
                parked &= are_near(points_odom, then, _PARKED_WITHIN_M)
        return parked

    def _traffic(
        self, seen: Surroundings, frame: Pose2, points: Floats, length_m: float, clear_s: float
    ) -> tuple[Bools, bool]:
        """Which points are on tracks, and whether a vehicle would get here before the robot is over."""
        tracked, coming = np.zeros(len(points), bool), False
        for track in seen.tracks:
            position = to_body(frame, np.array([track.x, track.y]))
            velocity = to_body((0.0, 0.0, frame[2]), np.array([track.vx, track.vy]))
            if track.kind != "person" or math.hypot(*velocity) > 0.3:
                offsets = points - position
                tracked |= (np.hypot(*offsets.T) < _TRACK_REACH_M[track.kind]) & (
                    np.abs(offsets[:, 0]) < 1.3 + abs(velocity[0])
                )
            closing_mps = -velocity[1] * np.sign(position[1])
            if track.kind != "person" and 0.0 < position[0] < length_m:
                coming |= abs(position[1]) < 4.0 + max(closing_mps, 0.0) * clear_s
        return tracked, coming

    def _hiding(self, along_m: Floats, across_m: Floats, still: Bools, lane_m: float) -> Bools:
        """The points that could occlude a vehicle in one lane, on one side. All are measured from the LiDAR."""
        parked = still & (np.abs(along_m - lane_m) < _HALF_VEHICLE_M) & (across_m > 0.0)
        open_m = min(across_m[parked].min(initial=np.inf), self.sight_m)  # Nothing drives through what stands there.
        edge_m = max(lane_m, 0.0) + _HALF_VEHICLE_M / 2
        between = np.flatnonzero((along_m > 0.02) & (along_m < lane_m - _HALF_VEHICLE_M) & (across_m > 0.0))
        half_m = 0.1 + 0.004 * across_m[between]
        from_m = (across_m[between] - half_m) * edge_m / (along_m[between] + np.minimum(half_m, 0.3 * along_m[between]))
        to_m = (across_m[between] + half_m) * edge_m / along_m[between]
        metres = np.arange(0.5, open_m)
        occluded = (from_m[:, None] < metres + 0.5) & (to_m[:, None] > metres - 0.5)
        long_enough = (
            np.convolve(occluded.any(axis=0), np.ones(round(_VEHICLE_LENGTH_M) + 1), "same") > _VEHICLE_LENGTH_M
            if len(metres) > _VEHICLE_LENGTH_M
            else metres < 0
        )
        hiding = np.zeros(len(along_m), bool)
        hiding[between] = (occluded & long_enough).any(axis=1)
        return hiding
