"""Giving way at places too narrow to pass someone, at the speed at which they come."""

import math

import numpy as np

from trundle.arrays import Floats
from trundle.jit import kernel
from trundle.perception.costmap import Costmap, point_clearance_m
from trundle.perception.prediction import STEP_S, Forecast
from trundle.planning.grid_planner import SPACING_M
from trundle.robot.chassis import Limits

_PERSON_ROOM_M = 0.85  # What someone needs to pass without turning sideways.
_PROBE_M, _PROBE_REACH_M = 0.1, 3.5  # More room to one side than that is never narrow.
_WAIT_BEFORE_M = 1.4  # Room for them to come out and step round the robot.
_EDGE_ROOM_M = 0.15  # For the corner that swings out as it pulls in.
_OWN_SIDE_M = 0.3  # The other side has to be so much better.
_SHORTEST_M = 0.5  # A pole is no passage.
_ONCOMING_MPS = 0.3  # Above a track's noise.
_WALKING_MPS, _ROOM_PER_MPS = 2.0, 0.7  # Whoever is faster needs more: at 6 m/s, all of a 4 m sidewalk.
_WARNING_S = 5.0  # Time to pull aside and stop, and for them to see where the robot will stay.
_PULLING_IN_S = 1.0, 2.0  # At its speed: if it must stand soon; and to end nearly straight.
_STANDING_BY_S = 1.3  # What slowing down and standing take from the time until they meet.
_ENOUGH_M = 1.0  # Between its middle and a rider's.
_KEEPING_M = 0.2  # Enough to settle on which side two pass who meet head on.


def keeping_to(side: float, discs: Floats) -> Floats:
    """A forecast's discs, if everyone keeps a little to that side of their own way."""
    strides_m, moved = discs[:, 1, :2] - discs[:, 0, :2], discs.copy()
    lefts = strides_m[:, ::-1] * (-1.0, 1.0) / np.maximum(np.hypot(*strides_m.T), _ONCOMING_MPS * STEP_S)[:, None]
    moved[:, :, :2] += side * _KEEPING_M * lefts[:, None]
    return moved


def place_to_yield(path: Floats, costmap: Costmap, limits: Limits, forecast: Forecast, side: float) -> Floats | None:
    """Where to wait if someone is coming through the next narrow stretch of the path. `side` is 1 for left."""
    if len(path) < 10 or forecast.standing.all():
        return None
    rooms_m = _rooms_m(costmap, path)
    if (place := _place_for_a_rider(path, rooms_m, limits, forecast, side)) is not None:
        return place
    narrow = rooms_m.sum(axis=1) < _width_to_pass_m(limits)
    if not narrow.any() or (first := int(np.argmax(narrow))) * SPACING_M < limits.footprint.front_m + 0.3:
        return None  # Once in it, driving on clears it soonest.
    last = first + int(np.argmin(np.append(narrow[first:], False))) - 1
    if (last - first) * SPACING_M < _SHORTEST_M:
        return None
    heading = (path[last] - path[first]) / math.dist(path[last], path[first])
    through_steps = round((last * SPACING_M / limits.speed_mps + 1.0) / STEP_S)
    oncoming = forecast.paths[forecast.states[:, 2:] @ heading < -_ONCOMING_MPS, :through_steps:2]
    if not (np.linalg.norm(oncoming[:, :, None] - path[first : last + 1 : 3], axis=3) < 0.8).any():
        return None
    wait = max(first - round((limits.footprint.front_m + _WAIT_BEFORE_M) / SPACING_M), 0)
    left_m, right_m = np.minimum(_shifts_m(rooms_m[wait], limits), 1.0)
    shift_m = left_m if left_m + _OWN_SIDE_M * side > right_m else -right_m
    return path[wait] + shift_m * np.array([-heading[1], heading[0]])


def _place_for_a_rider(path: Floats, rooms_m: Floats, limits: Limits, forecast: Forecast, side: float) -> Floats | None:
    """For something fast the whole sidewalk is narrow, so the robot waits at an edge, away from its line."""
    heading = (path[-1] - path[0]) / max(math.dist(path[-1], path[0]), 1e-6)
    axes = np.array([heading, (-heading[1], heading[0])])
    closing_mps, ranges_m = -forecast.states[:, 2:] @ heading, (forecast.states[:, :2] - path[0]) @ heading
    riders = (closing_mps > _WALKING_MPS) & (ranges_m > 0.0)
    meets_s = (ranges_m[riders] / (closing_mps[riders] + limits.speed_mps)).min(initial=math.inf)
    pulling_in_m = float(np.clip(meets_s - _STANDING_BY_S, *_PULLING_IN_S)) * limits.speed_mps
    wait = min(round((limits.footprint.front_m + pulling_in_m) / SPACING_M), len(path) - 1)
    ahead_m, aside_m = axes @ (forecast.states[:, :2] - path[wait]).T
    needed_m = _width_to_pass_m(limits) + _ROOM_PER_MPS * (closing_mps - _WALKING_MPS)
    coming = (closing_mps > _WALKING_MPS) & (needed_m > rooms_m[wait].sum())
    coming &= (ahead_m > -wait * SPACING_M) & (ahead_m < _WARNING_S * (closing_mps + limits.speed_mps))
    coming &= (aside_m < rooms_m[wait, 0]) & (aside_m > -rooms_m[wait, 1])  # Traffic beyond the kerb does not count.
    if not coming.any():
        return None
    (left_m, right_m), line_m = _shifts_m(rooms_m[wait], limits), aside_m[coming][ahead_m[coming].argmin()]
    # There is seldom time to get over their line, so more room than enough is not worth it.
    own_m = float(axes[1] @ (path[0] - path[wait])) - line_m
    leftwards_m = min(left_m - line_m, _ENOUGH_M) - min(right_m + line_m, _ENOUGH_M) + own_m + _OWN_SIDE_M * side / 3
    return path[wait] + axes[1] * (left_m if leftwards_m > 0.0 else -right_m)


def _width_to_pass_m(limits: Limits) -> float:
    return 2 * (limits.footprint.half_width_m + limits.margin_m) + _PERSON_ROOM_M


def _shifts_m(rooms_m: Floats, limits: Limits) -> Floats:
    """How far the robot can move to the left and to the right."""
    return np.maximum(rooms_m - limits.footprint.half_width_m - limits.margin_m - _EDGE_ROOM_M, 0.0)


@kernel
def _rooms_m(costmap: Costmap, path: Floats) -> Floats:
    """To the left and the right of each point."""
    rooms_m = np.empty((len(path), 2))
    for n in range(len(path)):
        before, after = max(n - 1, 0), min(n + 1, len(path) - 1)
        heading = math.atan2(path[after, 1] - path[before, 1], path[after, 0] - path[before, 0])
        for column in range(2):
            dx, dy, room_m = -math.sin(heading) * (1 - 2 * column), math.cos(heading) * (1 - 2 * column), 0.0
            while room_m < _PROBE_REACH_M:
                gap_m = point_clearance_m(costmap, path[n, 0] + room_m * dx, path[n, 1] + room_m * dy)
                if gap_m < _PROBE_M:
                    break
                room_m += gap_m
            rooms_m[n, column] = room_m
    return rooms_m
