"""The costmap's occupied and drop cells. Each stays until a sensor has seen its place empty."""

import numpy as np

from trundle.arrays import Bools, Floats, Ints
from trundle.geometry.nearness import are_near
from trundle.geometry.plane import Pose2, to_world
from trundle.geometry.voxels import voxel_groups
from trundle.jit import kernel
from trundle.perception.rays import GONE, LOW_M, TALL_M, THROUGH, TOP_M, UNDER, X, Y
from trundle.robot.footprint import Footprint, gap_m

_MISSES, _PROOF_S = 4, 5
_REACH_M = 30.0  # Beyond the widest search.
_NEAR_M, _SPACING_M, _FAR_SPACING_M = 3.0, 0.035, 0.08  # Under a cell of the near and of the wide costmap.
_MOST_MISSES, _UNDER_SHARE = 2.5, 0.1
"""A thin pole is missed by a scan or two. A chain is missed by most, whose rays pass under it: far off, nearly all."""
_CONFIRM_S, _SAME_THING_M = 0.65, 0.3
"""What only one scan has seen is a snowflake, and would never be cleared from the blind zone."""


class ObstacleLayer:
    """Its marks keep their exact places, since a cell is wider than the robot's margin. A drop's top is 0."""

    def __init__(self, body: Footprint) -> None:
        self._body = body
        self.marks: Floats = np.empty((0, 6))
        """x, y, the span's low and top, how often it has been missed, and seconds left for a second sighting."""

    def update(self, pose: Pose2, fresh: Floats, verdicts: Ints, elapsed_s: float) -> Floats:
        """Takes in (N, 4) marks, and the sensors' verdicts on the old ones. Returns those that are only remembered."""
        self.marks, remembered = _updated(
            self.marks, verdicts, np.ascontiguousarray(fresh), pose, self._body, elapsed_s
        )
        return self.marks.compress(remembered, axis=0)

    def forget(self, gone: Bools) -> None:
        self.marks = self.marks.compress(~gone, axis=0)

    def forget_raised(self, within: Bools) -> None:
        """Drops stay, since nobody carries a kerb away, but for the far edge of a low thing, which looks like one.

        So does a chain or a bar, which the next scan might miss.
        """
        places = self.marks[:, : Y + 1]
        within = within & ((self.marks[:, LOW_M] < TALL_M) | (self.marks[:, TOP_M] - self.marks[:, LOW_M] > TALL_M / 2))
        self.forget(within & are_near(places, places[within & (self.marks[:, TOP_M] > 0.0)], _SAME_THING_M))

    def move(self, old_frame: Pose2) -> None:
        """Odometry was reset. What lies in the blind zone could not be seen again, so it is carried over."""
        self.marks[:, : Y + 1] = to_world(old_frame, self.marks[:, : Y + 1])


@kernel
def _updated(
    old: Floats, verdicts: Ints, fresh: Floats, pose: Pose2, body: Footprint, elapsed_s: float
) -> tuple[Floats, Bools]:
    rows, cos, sin = np.zeros((len(fresh) + len(old), 6)), np.cos(pose[2]), np.sin(pose[2])
    keys = np.empty((len(rows), 3))
    for n in range(len(rows)):
        for field in range(4 if n < len(fresh) else 6):
            rows[n, field] = fresh[n, field] if n < len(fresh) else old[n - len(fresh), field]
        keys[n, 0], keys[n, 1], keys[n, 2] = rows[n, X], rows[n, Y], 0.0
    things, firsts = voxel_groups(keys, _SAME_THING_M)
    seen_before = np.zeros(len(firsts), np.bool_)
    for n in range(len(fresh), len(rows)):
        seen_before[things[n]] = True
    count = 0
    for n in range(len(rows)):
        dx, dy, again = rows[n, X] - pose[0], rows[n, Y] - pose[1], firsts[things[n]] < len(fresh)
        if n < len(fresh):
            rows[n, _PROOF_S] = np.inf if seen_before[things[n]] else _CONFIRM_S
        else:
            verdict = verdicts[n - len(fresh)]
            under = _UNDER_SHARE * min(_NEAR_M**2 / (dx * dx + dy * dy + 1e-6), 1.0)
            rows[n, _MISSES] += (verdict == THROUGH) + under * (verdict == UNDER)
            rows[n, _PROOF_S] = np.inf if again else rows[n, _PROOF_S] - elapsed_s
            if verdict == GONE or (again and verdict >= THROUGH) or rows[n, _MISSES] > _MOST_MISSES:
                continue
            if rows[n, _PROOF_S] <= 0.0 or dx * dx + dy * dy > _REACH_M**2 or gap_m(body, dx, dy, cos, sin, 0.0) < 0.0:
                continue
        far = dx * dx + dy * dy > _NEAR_M**2
        spacing_m = _FAR_SPACING_M if far else _SPACING_M
        keys[count, 0], keys[count, 1] = rows[n, X] / spacing_m, rows[n, Y] / spacing_m
        keys[count, 2] = far + 2 * (rows[n, TOP_M] == 0.0)
        for field in range(6):
            rows[count, field] = rows[n, field]
        count += 1
    kept = voxel_groups(keys[:count], 1.0)[1]
    result = np.empty((len(kept), 6))
    for k in range(len(kept)):
        for field in range(6):
            result[k, field] = rows[kept[k], field]
    return result, kept >= len(fresh)
