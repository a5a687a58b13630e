"""Makes a path drivable for a base with a turning radius, a leg of a three-point turn at a time."""

import math
from dataclasses import replace

import numpy as np

from trundle.geometry.plane import Polyline
from trundle.planning.grid_planner import SPACING_M
from trundle.planning.hybrid_astar import Guide, can_pursue, plan_arcs
from trundle.planning.plan import Path
from trundle.planning.searches import LocalMap
from trundle.robot import reasons
from trundle.robot.kinematics import STILL_MPS, State

_RETRY_S = 0.5  # A search that fails has used its whole budget.
_DONE_M, _STRAYED_M = 0.07, 0.25  # From a leg's end; from the leg, beyond which its room no longer holds.
_STANDING_S = 1.0  # Something is in the way of the leg.


class Shunting:
    def __init__(self) -> None:
        self._leg: Path | None = None
        self._failed_s = self._moved_s = -math.inf

    def drivable(self, t: float, now: LocalMap, state: State, paths: list[Path], heading_rad: float | None) -> Path:
        """The first of the paths that the robot can simply pursue, or else the next leg of a manoeuvre onto the last.

        Each leg is planned from where the one before truly ended. If there is none, the controller does what it can.
        """
        pose, heading = state[:3], math.nan if heading_rad is None else float(heading_rad)
        guides = [Guide(now.costmap, now.limits, path.points, bool(path.stops_for), heading) for path in paths]
        self._moved_s = t if abs(state[3]) > STILL_MPS else self._moved_s
        gear = 0.0 if self._leg is None else -1.0 if self._leg.backwards else 1.0
        self._leg = self._rest_of_leg(now) if t - self._moved_s < _STANDING_S else None
        if self._leg is None or not self._leg.backwards:
            for path, guide in zip(paths, guides, strict=True):
                if can_pursue(guide, pose):
                    self._leg = None
                    return path
        if self._leg is None and t - self._failed_s > _RETRY_S:
            # At the end of a leg the other gear is due, and changing to it has been paid for.
            rows = plan_arcs(
                guides[-1], pose, -gear if gear else float(np.sign(state[3]) * (abs(state[3]) > STILL_MPS))
            )
            self._failed_s, self._moved_s = -math.inf if len(rows) else t, t
            if len(rows):
                count = int(np.argmax(np.append(rows[:, 2], 0.0) != rows[0, 2]))
                points = Polyline(np.vstack([now.xy, rows[:count, :2]])).resampled(SPACING_M)
                stops = math.dist(points[-1], paths[-1].points[-1]) < _DONE_M
                ends = reasons.TURNING_ROUND if count < len(rows) else paths[-1].stops_for if stops else ""
                self._leg = Path(points, ends, bool(rows[0, 2] < 0), exact=True)
        return self._leg or paths[-1]

    def _rest_of_leg(self, now: LocalMap) -> Path | None:
        if self._leg is None:
            return None
        line = Polyline(self._leg.points)
        rest = Polyline(line.cut(line.station_of(now.xy, 0.0, 1.0), line.length_m))
        if rest.length_m < _DONE_M or math.dist(rest.points[0], now.xy) > _STRAYED_M:
            return None
        return replace(self._leg, points=rest.resampled(SPACING_M))
