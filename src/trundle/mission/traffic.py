"""Tracks in the road's frame, and when each vehicle may be on which part of the crossing."""

import math
from collections import deque
from dataclasses import dataclass, replace

import numpy as np

from trundle.geometry.plane import Pose2, to_world
from trundle.mission.site import Site
from trundle.perception.track import RUNNING_MPS, Track

STOPPED_MPS = 0.6
"""A driver who is slower has stopped, and short of the crossing is giving way."""
_HALF_WIDTH_M = {"bicycle": 0.8, "car": 1.1}  # With a mirror. A distant car's front is taken for a bicycle.
_LENGTH_M = 4.5  # Only the near end may be seen.
_SIDEWAYS_ERROR = 0.015  # For each metre to go.
_ACCEL_MPS2, _ACCEL_FOR_S = 1.5, 3.0
_TURNING_MPS, _SLOWING_MPS2, _SLOWS_FROM_MPS = 7.0, 2.0, 8.5  # Faster than the last, a driver shows no sign of turning.
_WIDEST_TURN_M, _CUT_CORNER_M = 12.0, 2.0
_ASKEW = 0.3  # The sine of a heading that is not along the road.
_WOBBLE = 0.45  # So far can the heading of a car that passes close by seem to swing.
REMOTE = 0.05
"""The weight of a threat that forbids no start."""
_OTHER_LANE_WEIGHT, _SURE_OF_SIDE = 0.3, 5.0
_TIME_TO_STOP_S = 4.0  # From the crossing: 55 m at 50 km/h.
_WALKING_MPS = 2.2
_SEEN_SLOWING_MPS, _SLOWING_SCANS, _FIRM_BRAKING_MPS2 = 0.4, 7, 3.0
_MOVES_OFF_S, _RAMP_M = 2.5, 1.5  # A driver's reaction, and ours to it; whoever is so near is waited for.
_MAY_STOP_MPS = 4.5  # A track lags a car that brakes, and may be lost as it stops.
_QUEUE_M = 1.5  # Sideways, between two in one lane.


@dataclass(frozen=True)
class Threat:
    across_m: tuple[float, float]
    times_s: tuple[float, float]
    """From now."""
    weight: float = 1.0
    """Less for what only may come."""
    turns: bool = False
    """It is from a side road, and its lane is a guess."""


def in_road_frame(site: Site, pose_map_odom: Pose2, tracks: tuple[Track, ...]) -> list[Track]:
    """x is across and y along."""
    places = np.array([(each.x, each.y, each.x + each.vx / 10, each.y + each.vy / 10) for each in tracks])
    now, then = site.to_road(to_world(pose_map_odom, places.reshape(-1, 2))).reshape(-1, 2, 2).transpose(1, 0, 2)
    return [
        replace(each, x=x, y=y, vx=vx, vy=vy)
        for each, (x, y), (vx, vy) in zip(tracks, now.tolist(), (10 * (then - now)).tolist(), strict=True)
    ]


class Traffic:
    def __init__(self, site: Site, room_m: float, fastest_mps: float) -> None:
        """`room_m` is what the robot takes up along the road, to each side of the crossing's line."""
        self._width_m, self._room_m, self._fastest_mps = site.width_m, room_m, fastest_mps
        self._ends, self._flow = site.at(np.array(site.kerbs_m)), site.flow
        self._speeds_mps = deque[tuple[float, dict[int, float]]](maxlen=_SLOWING_SCANS)
        self._turners, self._people_s = dict[int, tuple[float, list[Threat]]](), -math.inf
        """Cars last seen going slowly round a corner, with when; and when someone was last on the crossing."""
        self._stopping = set[int]()
        self._must_stop, self._keeps_right = False, 1.0
        """Its sign tells which lane a turning driver more likely takes. Traffic that is seen outvotes the guess."""

    def threats(self, tracks: list[Track], t: float = 0.0, must_stop: bool = False) -> list[Threat]:
        """`tracks` are in the road's frame. Where drivers `must_stop`, one who is seen to do so in time is none.

        Whoever has time to stop, or is unlikely to come, is remote: waited for short of their lane if they do come.
        """
        self._must_stop = must_stop
        walkers = [each for each in tracks if self._walks_over(each)]
        vehicles = [each for each in tracks if each.kind != "person" and each not in walkers]
        self._speeds_mps.append((t, {each.id: each.speed_mps for each in vehicles}))
        stopping = [
            each for each in vehicles if each.speed_mps < STOPPED_MPS or (must_stop and self._is_stopping(each))
        ]
        stopped = [each for each in stopping if each.kind == "car"]
        self._stopping = {each.id for each in stopping}
        found = []
        for each in vehicles:
            if each not in stopping and not any(self._is_queued(each, first) for first in stopped):
                found += self._going_on(each) + (turning := self._turning(each))
                if each.speed_mps > _WALKING_MPS:  # Any slower, and its heading is too noisy to clear it.
                    self._turners.pop(each.id, None)
                if turning and each.kind == "car" and each.speed_mps < _MAY_STOP_MPS:
                    self._turners[each.id] = t, turning
        if walkers:
            self._people_s = t
        return found

    def poised(self, t: float) -> list[Threat]:
        """A driver who stopped in a turn is waiting for the people on the crossing, and may not have seen the robot.

        They are giving way to it only once they have stood for a while with nobody else to wait for.
        """
        self._turners = {
            key: each for key, each in self._turners.items() if 0.0 <= t - max(each[0], self._people_s) < _MOVES_OFF_S
        }
        stopped = (threats for moved_s, threats in self._turners.values() if moved_s < t)
        return [each for threats in stopped for each in threats if each.times_s[0] < _TIME_TO_STOP_S]

    def _walks_over(self, track: Track) -> bool:
        is_near = -_RAMP_M < track.x < self._width_m + _RAMP_M and abs(self._beyond_m(track)) < _RAMP_M + self._room_m
        # People abreast are as long as a bicycle.
        is_slow = track.kind == "person" or (track.kind == "bicycle" and track.speed_mps < RUNNING_MPS)
        return is_near and is_slow and track.speed_mps > STOPPED_MPS

    def _is_stopping(self, vehicle: Track) -> bool:
        (then_s, before), now_s = self._speeds_mps[0], self._speeds_mps[-1][0]
        lost_mps, gap_m = before.get(vehicle.id, 0.0) - vehicle.speed_mps, abs(self._beyond_m(vehicle)) - self._room_m
        left_m = gap_m - vehicle.length_m / 2
        if vehicle.id in self._stopping and lost_mps > 0.0:  # A track's speed falls by fits and starts.
            return vehicle.speed_mps**2 < 2 * _FIRM_BRAKING_MPS2 * left_m
        return lost_mps > _SEEN_SLOWING_MPS and 0.0 < vehicle.speed_mps**2 * (now_s - then_s) < 2 * lost_mps * left_m

    def _is_queued(self, vehicle: Track, first: Track) -> bool:
        same_lane = abs(vehicle.x - first.x) < _QUEUE_M and vehicle.kind == "car"
        return same_lane and 0.0 < self._beyond_m(first) / (self._beyond_m(vehicle) or math.inf) < 1.0

    def _beyond_m(self, vehicle: Track, across_m: float | None = None) -> float:
        """Along the road, from the crossing."""
        return vehicle.y - float(np.interp(vehicle.x if across_m is None else across_m, *self._ends.T))

    def _going_on(self, vehicle: Track) -> list[Threat]:
        if abs(vehicle.vy) < _ASKEW * vehicle.speed_mps:
            return []
        gap_m, half_m = -self._beyond_m(vehicle) * math.copysign(1.0, vehicle.vy), _HALF_WIDTH_M[vehicle.kind]
        is_in_lane = 0.0 < vehicle.x < self._width_m and abs(vehicle.vx) < _WOBBLE * vehicle.speed_mps
        self._keeps_right += 0.1 * is_in_lane * math.copysign(1.0, (vehicle.x - self._width_m / 2) * vehicle.vy)
        # A track's heading is too noisy to be followed far, unless the road itself may be misplaced.
        then_m = vehicle.x + vehicle.vx * min(max(gap_m, 0.0) / abs(vehicle.vy), 1.0 if is_in_lane else math.inf)
        if not (is_in_lane or 0.0 < then_m < self._width_m):
            return []
        half_m += _SIDEWAYS_ERROR * abs(gap_m)
        across_m = min(then_m, vehicle.x if is_in_lane else then_m), max(then_m, vehicle.x if is_in_lane else then_m)
        return self._threat((across_m[0] - half_m, across_m[1] + half_m), gap_m, vehicle)

    def _turning(self, vehicle: Track) -> list[Threat]:
        """Whoever is slow enough, and heads over the road's lanes, may turn into any of them."""
        speed_mps, inwards, width_m = vehicle.speed_mps, math.copysign(1.0, vehicle.vx), self._width_m
        to_road_m, beyond_m = max(-vehicle.x, vehicle.x - width_m, 0.0), self._beyond_m(vehicle)
        has_turned_away = vehicle.vy * beyond_m > 0.0 and abs(vehicle.vy) > 0.5 * speed_mps
        if (
            abs(vehicle.vx) < _ASKEW * speed_mps
            or has_turned_away
            or (vehicle.kind != "car" and speed_mps < _WALKING_MPS)
        ):
            return []
        if speed_mps > min(math.sqrt(_TURNING_MPS**2 + 2 * _SLOWING_MPS2 * to_road_m), _SLOWS_FROM_MPS):
            return []
        reach_m = _WIDEST_TURN_M * (1.0 - abs(vehicle.vy) / speed_mps) + to_road_m
        low_m, high_m = sorted((vehicle.x, vehicle.x + inwards * reach_m))
        found, half_m = [], _HALF_WIDTH_M["car"]
        for is_far, (from_m, to_m) in enumerate(
            ((half_m, width_m / 2 - half_m), (width_m / 2 + half_m, width_m - half_m))
        ):
            from_m, to_m = max(min(from_m, to_m), low_m - half_m), min(max(from_m, to_m), high_m + half_m)
            if from_m <= to_m:
                sideways_m = abs(min(max(vehicle.x, from_m), to_m) - vehicle.x)
                gap_m = abs(self._beyond_m(vehicle, (from_m + to_m) / 2)) + max(sideways_m - _CUT_CORNER_M, 0.0)
                across_m, weight = (from_m - half_m, to_m + half_m), self._weight_of_turn(beyond_m, bool(is_far))
                found += self._threat(across_m, gap_m, vehicle, True, weight)
        return found

    def _weight_of_turn(self, beyond_m: float, is_far: bool) -> float:
        """Into one half of the road. Few drive against the traffic, once it is known which way that goes."""
        if self._flow:
            return 1.0 if self._flow * beyond_m < 0.0 else _OTHER_LANE_WEIGHT
        if (self._keeps_right * beyond_m < 0.0) == is_far:
            return 1.0
        return float(np.interp(abs(self._keeps_right), (1.0, _SURE_OF_SIDE), (_OTHER_LANE_WEIGHT, 2 * REMOTE)))

    def _threat(
        self, across_m: tuple[float, float], gap_m: float, vehicle: Track, turns: bool = False, weight: float = 1.0
    ) -> list[Threat]:
        """It comes soonest if it speeds up, and leaves last if it slows a little."""
        front_m = gap_m - vehicle.length_m / 2 - self._room_m
        rear_m = gap_m + max(_LENGTH_M - vehicle.length_m / 2, vehicle.length_m / 2) + self._room_m
        if gap_m + vehicle.length_m / 2 + self._room_m < 0.0:
            return []
        speed_mps, top_mps = (vehicle.speed_mps, _TURNING_MPS) if turns else (abs(vehicle.vy), math.inf)
        top_mps = max(min(top_mps, self._fastest_mps, speed_mps + _ACCEL_MPS2 * _ACCEL_FOR_S), speed_mps)
        front_m, lost_s = max(front_m, 0.0), (top_mps - speed_mps) ** 2 / (2 * _ACCEL_MPS2 * top_mps)
        first_s = min(front_m / top_mps + lost_s, front_m / speed_mps)
        # Those who turn may have a green of their own, and so speed up.
        comes_s = front_m / speed_mps if self._must_stop and not turns else first_s
        has_time = comes_s > _TIME_TO_STOP_S and (self._must_stop or weight < 1.0)
        return [Threat(across_m, (first_s, rear_m / (0.85 * speed_mps)), REMOTE if has_time else weight, turns)]
