"""The robot's timing along a crossing: whether there is a gap to start in, and what to do when one closes."""

import math
from dataclasses import dataclass

import numpy as np

from trundle.arrays import Floats
from trundle.mission.site import Site
from trundle.mission.traffic import Threat
from trundle.robot.chassis import Robot
from trundle.robot.kinematics import stopping_distance_m

CROSSING_MPS = 1.7
"""No zone or doubt slows the robot below this on the road, and a gap in traffic must be long enough for it."""
_STEP_S, _TIMES_S = 0.2, 0.2 * np.arange(1, 51)
_NEAR_MISS_S, _NEAR_MISS_WEIGHT = 1.0, 0.15  # Before a vehicle comes.
_CONTACT_COST, _FADING_S = 20.0, 4.0  # For each second, in seconds of delay; later ones can still be avoided.
_HOLDING_COST, _TURNING_BACK_COST, _RESUMING_COST = 0.3, 4.0, -1.5
_SHORT_OF_M, _SETTLING_S = 0.15, 1.5
_REVERSES_UP_TO_M = 4.0  # Farther than that, turning round is quicker.


@dataclass(frozen=True)
class Move:
    sign: int
    """1 for over the road, and -1 for back."""
    hold_m: float | None = None
    """The station at which it waits for a vehicle to pass."""
    release_s: float = 0.0


class Gaps:
    """Stations are of the base frame."""

    def __init__(self, site: Site, robot: Robot) -> None:
        self._robot, shape, self._may_hold = robot, robot.shape, not site.rails
        self._speed_mps = min(robot.max_speed, CROSSING_MPS)
        self._stations_m = np.linspace(site.kerbs_m[0] - 8.0, site.kerbs_m[1] + 8.0, 50)
        self._across_m = np.maximum.accumulate(site.at(self._stations_m)[:, 0])
        square = min(site.width_m / (site.kerbs_m[1] - site.kerbs_m[0]), 1.0)
        corner_m = shape.half_width_m * math.sqrt(1.0 - square**2)
        self._front_m, self._rear_m = shape.front_m * square + corner_m, shape.rear_m * square + corner_m
        self.can_go_back = bool(robot.max_reverse_speed or not robot.min_turn_radius)

    def front_at_m(self, across_m: float) -> float:
        """The station at which the robot's front is so far across."""
        return float(np.interp(across_m - self._front_m, self._across_m, self._stations_m))

    def rear_at_m(self, across_m: float) -> float:
        return float(np.interp(across_m + self._rear_m, self._across_m, self._stations_m))

    def stops_at_m(self, station_m: float, speed_mps: float) -> float:
        robot = self._robot
        distance_m = stopping_distance_m(speed_mps, robot.delay + robot.easing_s, robot.usual_accel)
        return station_m + math.copysign(distance_m, speed_mps)

    def reverses(self, distance_m: float) -> bool:
        robot = self._robot
        return bool(robot.max_reverse_speed and (robot.min_turn_radius or distance_m < _REVERSES_UP_TO_M))

    def time_s(self, distance_m: float, speed_mps: float) -> float:
        """To drive so far ahead."""
        robot, lacks_mps = self._robot, max(self._speed_mps - speed_mps, 0.0)
        lag_s = (robot.delay + robot.easing_s + lacks_mps / robot.usual_accel / 2) * lacks_mps / self._speed_mps
        return max(distance_m, 0.0) / self._speed_mps + lag_s

    def spare_s(self, threats: list[Threat], station_m: float, speed_mps: float) -> float:
        """The least time by which the robot would be past each vehicle's lane, if it went now."""
        return min(
            (
                each.times_s[0] - self.time_s(past_m - station_m, speed_mps)
                for each in threats
                if (past_m := self.rear_at_m(each.across_m[1])) > station_m
            ),
            default=math.inf,
        )

    def best(
        self,
        threats: list[Threat],
        station_m: float,
        speed_mps: float,
        ends_m: tuple[float, float],
        last: Move,
        haste: float,
        resumes: bool = False,
    ) -> Move:
        """Of going on, going back, and either after a wait short of a lane. `ends_m` is where each ends, and `haste`
        what a second on the road costs. A robot that `resumes` would rather go on than finish a retreat."""
        change_cost = _RESUMING_COST if resumes and last.sign < 0 else _TURNING_BACK_COST
        spans_m = np.array([(self.front_at_m(a), self.rear_at_m(b)) for a, b in (each.across_m for each in threats)])
        moves = []
        for sign in (last.sign, -last.sign)[: 1 + self.can_go_back]:
            moves.append(Move(sign))
            for span_m, threat in zip(spans_m, threats, strict=True):
                hold_m = span_m[int(sign < 0)] - sign * _SHORT_OF_M
                if self._may_hold and sign * (hold_m - station_m) > -2 * _SHORT_OF_M:
                    moves.append(Move(sign, float(hold_m), threat.times_s[1]))
        if not threats:
            return moves[change_cost < 0.0]
        times_s, weights = np.array([each.times_s for each in threats]), np.array([each.weight for each in threats])
        early = (times_s[:, :1] - _NEAR_MISS_S < _TIMES_S) & (times_s[:, 1:] + _STEP_S > _TIMES_S)
        prices = early * np.where(times_s[:, :1] - _STEP_S < _TIMES_S, 1.0, _NEAR_MISS_WEIGHT) * weights[:, None]
        prices *= _CONTACT_COST * _STEP_S * np.exp(-_TIMES_S / _FADING_S)

        def cost(move: Move) -> float:
            stations_m = self._rolled_out(move, station_m, speed_mps, ends_m, last.sign < 0)
            # A slight overlap is only the vehicle's margin.
            depths = np.clip(np.minimum(stations_m - spans_m[:, :1], spans_m[:, 1:] - stations_m) / 0.5, 0.0, 1.0)
            waiting = 0.0 if move.hold_m is None else _HOLDING_COST * (last.hold_m is None) + haste * move.release_s
            return float((prices * depths).sum()) + waiting + change_cost * (move.sign != last.sign)

        def whole_cost(move: Move) -> float:
            top_mps, turning_s = self._pace(move, station_m, speed_mps, ends_m[0], last.sign < 0)
            return cost(move) + haste * (turning_s + abs(ends_m[move.sign > 0] - station_m) / top_mps)

        return moves[0] if change_cost > 0.0 and cost(moves[0]) == 0.0 else min(moves, key=whole_cost)

    def _pace(
        self, move: Move, station_m: float, speed_mps: float, near_m: float, is_going_back: bool
    ) -> tuple[float, float]:
        """Its top speed, and how long it must first spend on turning round."""
        robot, faces_back = self._robot, is_going_back and speed_mps < -self._robot.max_reverse_speed - 0.1
        if self.reverses(station_m - near_m) and not faces_back:
            return min(self._speed_mps, robot.max_reverse_speed) if move.sign < 0 else self._speed_mps, 0.0
        turning_s = abs(speed_mps) / robot.max_accel + math.pi / robot.max_yaw_rate + _SETTLING_S
        return self._speed_mps, turning_s * ((move.sign < 0) != is_going_back)

    def _rolled_out(
        self, move: Move, station_m: float, speed_mps: float, ends_m: tuple[float, float], is_going_back: bool
    ) -> Floats:
        robot, end_m, stations_m = self._robot, ends_m[move.sign > 0], []
        top_mps, turning_s = self._pace(move, station_m, speed_mps, ends_m[0], is_going_back)
        for t in _TIMES_S.tolist():
            until_m = end_m if move.hold_m is None or t > move.release_s else move.hold_m
            room_m = max(move.sign * (until_m - station_m) - abs(speed_mps) * _STEP_S, 0.0)
            wanted_mps = move.sign * min(top_mps, math.sqrt(2 * robot.usual_accel * room_m)) * (t > turning_s)
            slows = (wanted_mps - speed_mps) * speed_mps < 0.0
            most_mps = (robot.max_accel if slows else robot.usual_accel) * min(
                max(t - robot.delay - 0.05, 0.0), _STEP_S
            )
            change_mps = min(max(wanted_mps - speed_mps, -most_mps), most_mps)
            station_m, speed_mps = station_m + (speed_mps + change_mps / 2) * _STEP_S, speed_mps + change_mps
            stations_m.append(station_m)
        return np.array(stations_m)
