"""Giving way at places too narrow to pass someone."""

import math

import numpy as np

from trundle.arrays import Floats
from trundle.jit import kernel
from trundle.perception.costmap import Costmap, point_clearance_m
from trundle.perception.prediction import STEP_S, Forecast
from trundle.planning.grid_planner import SPACING_M
from trundle.robot.chassis import Limits

_PERSON_ROOM_M = 0.85  # What someone needs to pass without turning sideways.
_PROBE_M, _PROBE_REACH_M = 0.1, 2.0  # More room to one side than that is never narrow.
_WAIT_BEFORE_M = 1.4  # Room for them to come out and step round the robot.
_SHORTEST_M = 0.5  # A pole is no passage.
_ONCOMING_MPS = 0.3  # Above a track's noise.


def place_to_yield(path: Floats, costmap: Costmap, limits: Limits, forecast: Forecast, side: float) -> Floats | None:
    """Where to wait if someone is coming through the next narrow stretch of the path. `side` is 1 for left."""
    if len(path) < 10 or forecast.standing.all():
        return None
    rooms_m = _rooms_m(costmap, path)
    narrow = rooms_m.sum(axis=1) < 2 * (limits.footprint.half_width_m + limits.margin_m) + _PERSON_ROOM_M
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
    left_m, right_m = np.minimum(rooms_m[wait] - limits.footprint.half_width_m - limits.margin_m - 0.15, 1.0)
    shift_m = max(left_m, 0.0) if left_m + 0.3 * side > right_m else -max(right_m, 0.0)
    return path[wait] + shift_m * np.array([-heading[1], heading[0]])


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
