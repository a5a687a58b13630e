"""Something that moves, or may."""

import math
from dataclasses import dataclass

import numpy as np

from trundle.arrays import Floats
from trundle.geometry.plane import to_world

PERSON_RADIUS_M = 0.25
OUTSIDE_IDS = 2**31
"""Ids from here up are those of tracks from outside."""
MOVING_MPS = 0.3
"""Above a track's noise."""
RUNNING_MPS = 2.8
"""Whatever is faster is taken for traffic."""
CONFIRMED, SUSPECTED = 0.5, 0.3
"""Of `existence`: even odds, and enough to stop for close by."""
LOW_M = 0.6
"""Anything higher shows above a LiDAR's lowest beam until it all but touches the robot."""
_RIDES_MPS = 4.0
_USUAL_SIZE_M = {"person": (0.5, 0.5), "bicycle": (1.8, 0.6), "car": (4.4, 1.8)}
_LEAST_RADIUS_M, _MOST_DISCS = 0.15, 7
_CORNERS = np.array([[1, 1], [-1, 1], [-1, -1], [1, -1]]) / 2


@dataclass(frozen=True)
class Track:
    """In the odom frame. Only the first six fields need be given."""

    id: int
    kind: str
    """`person`, `bicycle` or `car`, by size and speed. An animal is a low `person`."""
    x: float
    y: float
    vx: float
    vy: float
    length_m: float = 0.0
    width_m: float = 0.0
    yaw_rad: float = 0.0
    """Of a box about its place. With no length, it has the usual size of its kind and points where it goes."""
    height_m: float = 0.0
    """0 if it is only reported, and no sensor of the robot's has met it."""
    position_sigma_m: float = 0.0
    velocity_sigma_mps: float = 0.0
    """The covariance, which is the same along both axes."""
    existence: float = 1.0
    """The chance that it is a real thing that moves."""
    hidden_s: float = 0.0
    """Since it was last seen."""

    @property
    def speed_mps(self) -> float:
        return math.hypot(self.vx, self.vy)

    @property
    def outline(self) -> Floats:
        """(4, 2) corners."""
        length_m, width_m, yaw_rad = self._box()
        return to_world((self.x, self.y, yaw_rad), _CORNERS * (length_m, width_m))

    def discs(self) -> list[tuple[float, float, float]]:
        """x, y and radius of a row of discs that stand for the outline."""
        length_m, width_m, yaw_rad = self._box()
        least_m = PERSON_RADIUS_M if not 0.0 < self.height_m < 1.0 else _LEAST_RADIUS_M
        if length_m < 1.5 * max(width_m, 2 * least_m):
            return [(self.x, self.y, max((length_m + width_m) / 4, least_m))]
        radius_m = max(width_m / 2, least_m, length_m / _MOST_DISCS / 1.5)
        count, end_m = math.ceil(length_m / radius_m / 1.5), length_m / 2 - 0.7 * radius_m
        along_m = [end_m * (2 * k / (count - 1) - 1) for k in range(count)]
        discs = [(self.x + m * math.cos(yaw_rad), self.y + m * math.sin(yaw_rad), radius_m) for m in along_m]
        if width_m > 4 * least_m:  # Such wide discs leave a car's corners out.
            corners = to_world((self.x, self.y, yaw_rad), _CORNERS * (length_m - least_m, width_m - least_m))
            discs += [(x, y, least_m) for x, y in corners.tolist()]
        return discs

    def _box(self) -> tuple[float, float, float]:
        # Head on, a bicycle's wheels are too thin to be seen.
        is_rider = self.kind == "bicycle" and self.length_m < 1.0 and self.speed_mps > _RIDES_MPS
        if self.length_m and not is_rider:
            return self.length_m, self.width_m, self.yaw_rad
        return *_USUAL_SIZE_M[self.kind], math.atan2(self.vy, self.vx)
