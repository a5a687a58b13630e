"""Matching from a start that may be too far off for one descent."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from trundle.arrays import Floats, Transform
from trundle.localization.icp import Match, corrected, match
from trundle.maps.submap import Submap

LOOSE = np.diag([100.0] * 3 + [4.0] * 3)
"""Only enough stiffness to keep a pose from sliding along a direction that nothing constrains."""

Matcher: TypeAlias = Callable[[Floats, Transform, bool], Match]
"""Takes points, a start and whether to match coarsely."""

_SCOUT_POINTS = 400
_FINALISTS = 2
_CLEARLY_BETTER = 0.02


def fan(T_map_base: Transform, yaws_rad: Sequence[float], shifts_m: Sequence[float] = ()) -> list[Transform]:
    """Starts turned about a pose, and shifted along its heading."""
    turns = [np.array([0.0, 0.0, yaw, 0.0, 0.0, 0.0]) for yaw in yaws_rad]
    shifts = [np.concatenate([np.zeros(3), shift * T_map_base[:3, 0]]) for shift in shifts_m]
    return [corrected(T_map_base, error) for error in turns + shifts]


def against(submap: Submap) -> Matcher:
    return lambda points_base, start, coarse: match(points_base, submap, start, LOOSE, coarse)


def best_match(points_base: Floats, matcher: Matcher, starts: Sequence[Transform], to_beat: Match) -> Match:
    """Scout coarsely from each start with few points, then refine the most promising."""
    few = np.ascontiguousarray(points_base[:: max(len(points_base) // _SCOUT_POINTS, 1)])
    scouts = sorted(
        (matcher(few, matcher(few, start, True).T_map_base, False) for start in starts), key=lambda scout: -scout.score
    )
    best = max(
        (matcher(points_base, scout.T_map_base, False) for scout in scouts[:_FINALISTS]), key=lambda found: found.score
    )
    return best if best.score > to_beat.score + _CLEARLY_BETTER else to_beat
