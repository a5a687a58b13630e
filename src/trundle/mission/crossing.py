"""The state machine of one crossing. Traffic, occlusion and the exit are judged on every cycle, in every state."""

import math
from dataclasses import dataclass, replace
from enum import Enum

import numpy as np

from trundle.arrays import Floats
from trundle.geometry.plane import Pose2, to_world, wrap
from trundle.mission.gaps import Gaps, Move
from trundle.mission.lane_watch import LaneWatch, sight_needed_m
from trundle.mission.permission import Permission
from trundle.mission.ramps import Ramps
from trundle.mission.site import Site
from trundle.mission.traffic import REMOTE, Threat, Traffic, in_road_frame
from trundle.perception.track import Track
from trundle.perception.world import World
from trundle.robot import reasons
from trundle.robot.chassis import Robot
from trundle.settings import PlanningSettings

OFF_THE_ROAD_M = 0.45
"""Between the kerb and a robot that looks from it: the goal's tolerance and a mirror's overhang."""
_CLEAR_FOR_S, _GAP_S, _LEAST_GAP_S = 0.5, 2.0, 1.0  # Time to confirm a track; a gap that makes no driver brake.
_SET_OFF_SIGHT, _ON_ROAD_SIGHT = 0.92, 0.6  # Shares of the sight that a start needs, since the view shifts on the way.
_FIRM_STOP_SIGHT, _SETTLES_S = 0.8, 20.0  # Enough to stop at 3.5 m/s²; a shadow that has lasted so long will stay.
_LIDAR_BEYOND_M, _FRONT_BEYOND_M = 0.05, (0.3, 0.55)  # Past a shelter: like a mirror; at most, within a door's sweep.
_OVERSHOOT_M, _BRINK_M = 0.25, 0.17
_CORNER_M, _CUT_CORNER_M = 8.0, 0.6  # So near to a side road, turning vehicles sweep over the kerb.
_BLINK_S = 0.3  # Along an open road, a scan may have no return at all.
_PEEK_S, _ON_ROAD_S = 12.0, 17.0  # On two lanes, with time left to get off.
_BLOCKED_S, _STALLED_S, _WANTED_FOR_S, _EDGE_M = 0.7, 3.0, 1.0, 0.7
_PATIENCE_S, _BLOCKED_PATIENCE_S = 120.0, 30.0  # Longer than a signal's cycle; as at any blocked way.
_WARY_MPS, _WARY_M = 0.8, (2.6, 0.6)  # Short of a driver who waits: from; to where they cannot but see the robot.
_WARY_S = 1.2  # What that costs.
_PASSING_S = 3.0  # Someone who only passes over the far ramp is no cause to shuffle back.
_HEADINGS = 10  # Of passing vehicles, to go by where the map shows no road.


class State(str, Enum):
    WAIT = "wait"
    """Clear of the ramp."""
    LOOK = "look"
    """From the kerb, or from the shelter of parked vehicles."""
    GO = "go"
    HOLD = "hold"
    """Short of a lane."""
    RETREAT = "retreat"
    HELP = "help"


@dataclass(frozen=True, eq=False)
class Order:
    state: State
    reason: str = ""
    station_m: float | None = None
    """Along the crossing, where to stand. None to go on over it."""
    going_back: bool = False
    urgent: bool = False
    aside_map: Floats | None = None
    """Where to stand instead."""
    most_mps: float = math.inf


class Crossing:
    """Stations are of the base frame, along the crossing. `wait_m` is clear of the ramp, at `wait_map`."""

    def __init__(self, site: Site, robot: Robot, settings: PlanningSettings, wait_m: float, wait_map: Floats) -> None:
        self._robot, self._road_mps = robot, site.fastest_mps(settings.road_speed_kmh)
        self._wait_m, self._wait_map, self.permission = wait_m, wait_map, Permission(site, settings.wait_for_permission)
        self._use(site)
        self.order, self._move, self._gave_up = Order(State.WAIT), Move(1), False
        self.is_on_road = self.is_committed = False
        """Some part of the robot is past the kerb, or cannot be stopped short of it; and the same of the first lane."""
        self._threats, self._poised, self._headings = list[Threat](), list[Threat](), list[complex]()
        self._since_s: dict[str, float] = {}
        self._shelter_m, self._wanted_s = 0.0, -math.inf
        self.reverses = False
        """Whether it goes back in reverse, or turns round."""

    def watch(self, world: World, pose_map_odom: Pose2) -> None:
        """From some way before the crossing, so that the robot arrives knowing what stands and what moves."""
        site, seen = self._site, world.seen
        if site.is_guessed and (direction := self._traffics_direction(seen.tracks, pose_map_odom)) is not None:
            self._use(site := site.turned(direction))
        tracks, tall_map = in_road_frame(site, pose_map_odom, seen.tracks), to_world(pose_map_odom, seen.tall)
        if seen.obstacles is not None:
            lidar_map = to_world(pose_map_odom, np.array(seen.lidar_pose[:2]))
            self._lanes.see(world.t, lidar_map, tall_map, site.to_road(tall_map), tracks)
        self._threats = self._traffic.threats(tracks, world.t, self.permission.is_green(world.t))
        self._poised = self._traffic.poised(world.t)

    def step(self, world: World, pose_map_odom: Pose2, station_m: float, hold: str) -> Order:
        """`hold` is whatever else forbids a start."""
        gaps, t, (dx, dy) = self.gaps, world.t, self._site.line.direction_at(station_m)
        off_rad = abs(wrap(world.pose[2] + pose_map_odom[2] - math.atan2(dy, dx)))
        speed_mps = world.motion.velocity[0] * math.cos(off_rad)
        gaining_mps = self._robot.usual_accel * self._robot.delay * (self.order.state is State.GO and speed_mps > 0.05)
        farthest_m = max(gaps.stops_at_m(station_m, speed_mps + gaining_mps), station_m)
        was_going_back, was_going = self.order.going_back, self.order.state in (State.GO, State.HOLD, State.RETREAT)
        was_urgent = self.order.urgent
        self.is_on_road = (farthest_m if was_going else station_m) > gaps.front_at_m(0.0)
        refuge_m = self._peek_m(world) + _OVERSHOOT_M if self._shelter_m else gaps.front_at_m(0.0)
        self.is_committed = was_going and farthest_m > refuge_m
        road_s = self._lasted_s("on road", t, self.is_on_road)
        is_blocked = not self._ramps.is_way_clear(world, pose_map_odom)
        drivers_m = self._lanes.waiting_m()
        if self.is_committed or speed_mps < -0.2:
            self._since_s.pop("clear", None)
        if self.is_committed:
            self.order = self._on_the_road(world, station_m, speed_mps, road_s, is_blocked)
        else:
            delay_s = 2.0 * off_rad / self._robot.max_yaw_rate + _WARY_S * bool(drivers_m)
            reason = self._why_not(world, pose_map_odom, station_m, speed_mps, delay_s, hold, is_blocked)
            self.order = self._at_the_kerb(world, pose_map_odom, station_m, road_s, reason)
            self._move, self._gave_up = Move(1), False
            # A start that is called off must not roll on to the kerb, which a turning vehicle may sweep.
            is_called_off = self.order.state is not State.GO and (was_going or was_urgent)
            if is_called_off and speed_mps > 0.3 and farthest_m > (self.order.station_m or 0.0):
                self.order = replace(self.order, urgent=True)
        if self.order.state is State.GO and any(self._is_short_of(each, station_m) for each in drivers_m):
            self.order = Order(State.GO, reasons.DRIVER_WAITS, most_mps=_WARY_MPS)
        if self.order.going_back and not was_going_back:
            self.reverses = gaps.reverses(station_m - gaps.front_at_m(-OFF_THE_ROAD_M)) and off_rad < math.pi / 2
        return self.order

    def _why_not(
        self,
        world: World,
        pose_map_odom: Pose2,
        station_m: float,
        speed_mps: float,
        delay_s: float,
        hold: str,
        is_blocked: bool,
    ) -> str:
        """Empty if the robot may set off, or go on setting off."""
        gaps, t, goes = self.gaps, world.t, self.order.state is State.GO
        needed_s = gaps.time_s(gaps.rear_at_m(self._site.width_m) - station_m, speed_mps) + delay_s
        is_setting_off = goes or "clear" in self._since_s
        spare_s = 0.0 if goes else _LEAST_GAP_S if is_setting_off else _GAP_S
        if reason := hold or self.permission.refusal(t, needed_s + spare_s, goes):
            return reason
        if is_blocked:
            return reasons.EXIT_BLOCKED
        if (self._ramps.comers(world, pose_map_odom)[:, 0] < self._site.width_m / 2).any():
            return reasons.RAMP_WANTED
        sight_m, axis = sight_needed_m(self._road_mps), self._site.axis
        bearings_rad = np.arctan2(*(axis[[3, -4]] - axis[len(axis) // 2]).T[::-1]) - pose_map_odom[2]
        no_view_s = self._lasted_s("no view", t, min(map(world.seen.view_m, bearings_rad)) < sight_m)
        if world.seen.obstacles is None or no_view_s >= _BLINK_S * is_setting_off:
            return reasons.NO_SIDE_VIEW
        # On green, whoever is hidden behind the queue has to stop too.
        sight_m *= _SET_OFF_SIGHT if is_setting_off else 1.0
        sight_m *= float(np.interp(t - self._since_s.get("waiting", t), (0.0, _SETTLES_S), (1.0, _FIRM_STOP_SIGHT)))
        if not self.permission.is_green(t) and self._lanes.unseen(sight_m):
            return reasons.ROAD_HIDDEN
        threats = [each for each in self._threats if each.weight > REMOTE] + self._poised
        if gaps.spare_s(threats, station_m, speed_mps) - delay_s < (_LEAST_GAP_S if goes else _GAP_S):
            return reasons.TRAFFIC
        return ""

    def _at_the_kerb(self, world: World, pose_map_odom: Pose2, station_m: float, road_s: float, reason: str) -> Order:
        t, last, gaps = world.t, self.order, self.gaps
        if self._lasted_s("clear", t, not reason) >= _CLEAR_FOR_S or (not reason and last.state is State.GO):
            return Order(State.GO)
        looks = reason in ("", reasons.ROAD_HIDDEN, reasons.TRAFFIC)
        own_fault = looks or reason in (reasons.EXIT_BLOCKED, reasons.RAMP_WANTED, reasons.NO_SIDE_VIEW)
        no_exit_s = self._lasted_s("no exit", t, reason == reasons.EXIT_BLOCKED)
        looks |= 0.0 <= no_exit_s < _PASSING_S and last.state is not State.WAIT
        waited_s = self._lasted_s("waiting", t, own_fault or reason == reasons.NOT_GREEN)
        patience_s = _PATIENCE_S * (1 if own_fault and not self.permission.is_green(t) else 2)
        if (reason and waited_s > patience_s) or no_exit_s > _BLOCKED_PATIENCE_S:
            if not (self.is_on_road and gaps.can_go_back):
                self._since_s.clear()
                return Order(State.HELP, reason, station_m)
            looks = False
        comers, kerb_m = (
            self._ramps.comers(world, pose_map_odom),
            max(gaps.front_at_m(-OFF_THE_ROAD_M - self._cut_m), self._wait_m),
        )
        self._wanted_s = t if len(comers) else self._wanted_s
        is_wanted = reason and 0.0 <= t - self._wanted_s < _WANTED_FOR_S  # To set off also frees the ramp.
        if not gaps.can_go_back and last.state is not State.WAIT:
            kerb_m, looks, road_s = max(kerb_m, station_m), True, 0.0
        elif is_wanted or not looks:
            aside_map = last.aside_map if is_wanted else None
            if aside_map is None and gaps.can_go_back and station_m < self._wait_m + 2 * _OVERSHOOT_M:
                aside_map = self._ramps.place_aside_map(world, pose_map_odom, comers, self._wait_map)
            return Order(State.WAIT, reasons.RAMP_WANTED if looks else reason, self._wait_m, True, aside_map=aside_map)
        if self._shelter_m or (reason == reasons.ROAD_HIDDEN and not self.is_on_road):
            # Its edge is seen better on the way out to it.
            self._shelter_m = self._lanes.shelter_m() or self._shelter_m * self.is_on_road
        # A shelter is left in time, and as soon as anything drives in it.
        in_it = any(
            sum(each.across_m) / 2 < self._shelter_m and each.times_s[0] < _PEEK_S / 2 and each.weight == 1.0
            for each in self._threats
            if not each.turns
        )
        leaves = last.going_back and last.state is State.LOOK and self.is_on_road
        if self._shelter_m and not (in_it or leaves or road_s > _PEEK_S):
            return Order(State.LOOK, reason or reasons.LOOKING, max(self._peek_m(world), kerb_m))
        # Poles and trees stand in a row behind the kerb, and hide the road from whoever is in that row.
        is_at_kerb = station_m > kerb_m - _OVERSHOOT_M and not self.is_on_road
        if is_at_kerb and (
            self._lasted_s("hidden", t, reason == reasons.ROAD_HIDDEN) > 1.0 or (last.station_m or 0.0) > kerb_m
        ):
            kerb_m = max(kerb_m, gaps.front_at_m(-_BRINK_M - self._cut_m))
        # The kerb's place is not exact, so a way back is not ended at it.
        is_returning = last.going_back and last.state is not State.WAIT and station_m > kerb_m + _OVERSHOOT_M
        goes_back = (self.is_on_road or is_returning) and gaps.can_go_back
        return Order(State.LOOK, reason or reasons.LOOKING, kerb_m if goes_back else max(kerb_m, station_m), goes_back)

    def _on_the_road(self, world: World, station_m: float, speed_mps: float, road_s: float, is_blocked: bool) -> Order:
        gaps, t, last, width_m = self.gaps, world.t, self._move, self._site.width_m
        near_m, far_m = gaps.front_at_m(-OFF_THE_ROAD_M), gaps.rear_at_m(width_m + OFF_THE_ROAD_M)
        is_blocked = self._lasted_s("blocked", t, is_blocked and station_m < gaps.front_at_m(width_m)) > _BLOCKED_S
        stands = (
            abs(world.motion.velocity[0]) + abs(world.motion.velocity[1]) < 0.2 and self.order.state is not State.HOLD
        )
        is_stalled = self._lasted_s("stalled", t, stands and station_m < gaps.front_at_m(width_m)) > _STALLED_S
        allowed_s = _ON_ROAD_S * max(self._site.lanes / 2, 1.0)
        back_s = gaps.time_s(station_m - near_m, 0.0) + math.pi / self._robot.max_yaw_rate
        on_s = gaps.time_s(gaps.rear_at_m(width_m) - station_m, speed_mps)
        gives_up = is_blocked and (road_s + back_s > allowed_s or self._site.rails or 2 * station_m < near_m + far_m)
        meets_red = 0.0 < self.permission.clear_by_s - t < on_s
        gives_up |= meets_red and 3 * station_m < 2 * near_m + far_m and speed_mps < _WARY_MPS
        if gaps.can_go_back and ((gives_up and last.sign > 0) or is_stalled):
            last, self._gave_up = Move(-last.sign), True
            self._since_s.pop("stalled", None)
        edge_m = gaps.front_at_m(width_m - _EDGE_M)
        unseen = (
            [] if self.permission.is_green(t) else self._lanes.unseen(_ON_ROAD_SIGHT * sight_needed_m(self._road_mps))
        )
        threats = self._threats + [
            each for each in unseen if last.sign * (gaps.front_at_m(each.across_m[0]) - station_m) > 0
        ]
        ends_m = near_m, edge_m if is_blocked else far_m + 1.0
        has_time = road_s + on_s < allowed_s and not self.permission.refusal(t, on_s, True)
        resumes = has_time and self.reverses and not (is_blocked or self._gave_up) and station_m > gaps.rear_at_m(0.0)
        haste = 0.1 + 0.2 * max(road_s - 8.0, 0.0)
        self._move = move = gaps.best(threats, station_m, speed_mps, ends_m, last, haste, resumes)
        hold_m = edge_m if is_blocked and move.sign > 0 and move.hold_m is None else move.hold_m
        if hold_m is not None:
            # Once there it only stands: steering for the last centimetres would turn it broadside to the traffic.
            short_m = _OVERSHOOT_M * (abs(speed_mps) < 0.3)
            urgent = move.sign * (gaps.stops_at_m(station_m, speed_mps) - hold_m) > -short_m
            reason = reasons.EXIT_BLOCKED if move.hold_m is None else reasons.TRAFFIC
            return Order(State.HOLD, reason, hold_m, move.sign < 0, urgent)
        if move.sign < 0:
            return Order(State.RETREAT, reasons.RETREATING, min(near_m, self._wait_m), True, speed_mps > 0.3)
        return Order(State.GO)

    def _is_short_of(self, across_m: float, station_m: float) -> bool:
        """A vehicle is seen to move off only after most of a second, and at full speed it is then too late to stop."""
        return self.gaps.front_at_m(across_m - _WARY_M[0]) < station_m < self.gaps.front_at_m(across_m - _WARY_M[1])

    def _peek_m(self, world: World) -> float:
        """Far enough for the LiDAR to see past the shelter, if the front may go so far."""
        behind_front_m = self._robot.shape.front_m - math.dist(world.seen.lidar_pose[:2], world.pose[:2])
        beyond_m = min(max(_LIDAR_BEYOND_M + behind_front_m, _FRONT_BEYOND_M[0]), _FRONT_BEYOND_M[1])
        return self.gaps.front_at_m(self._shelter_m + beyond_m)

    def _use(self, site: Site) -> None:
        self._site, self.gaps, self._ramps = site, Gaps(site, self._robot), Ramps(site, self._robot.shape)
        self._lanes = LaneWatch(site, self._road_mps)
        self._cut_m = _CUT_CORNER_M * any(abs(each) < _CORNER_M for each in (*site.mouths_m, *site.ends_m))
        self._traffic = Traffic(site, self._robot.shape.radius_m + 0.3, self._road_mps)

    def _traffics_direction(self, tracks: tuple[Track, ...], pose_map_odom: Pose2) -> Floats | None:
        """Of vehicles that pass over the crossing at speed. Angles are doubled, so that both ways agree."""
        line = self._site.line
        for each in (each for each in tracks if each.kind == "car" and each.speed_mps > 5.0):
            xy = to_world(pose_map_odom, np.array([each.x, each.y]))
            if math.dist(line.at(line.station_of(xy)), xy) < 6.0:
                self._headings.append(complex(each.vx, each.vy) ** 2 / each.speed_mps**2)
        if len(self._headings) < _HEADINGS or self.is_committed:
            return None
        heading_rad = float(np.angle(sum(self._headings))) / 2 + pose_map_odom[2]
        return np.array([math.cos(heading_rad), math.sin(heading_rad)])

    def _lasted_s(self, name: str, t: float, holds: bool) -> float:
        if not holds:
            self._since_s.pop(name, None)
            return -1.0
        self._since_s[name] = min(self._since_s.get(name, t), t)
        return t - self._since_s[name]
