"""Whether the camera is believed: how often it has called the footway that the robot then drove something else."""

import math
from collections import deque

import numpy as np

from trundle.arrays import Floats
from trundle.geometry.nearness import are_near
from trundle.perception.ground import Ground, Surface

_STEP_M, _STEPS, _FEWEST = 0.25, 32, 16  # The last 8 m, and more than a driveway's breadth.
_WRONG_SHARE, _RIGHT_AGAIN_SHARE, _PROVEN_SHARE = 0.7, 0.2, 0.1
_ON_ROUTES_ROAD_M = 3.0


class CameraRecord:
    def __init__(self) -> None:
        self._was_wrong, self._last_xy = deque[bool](maxlen=_STEPS), (math.inf, math.inf)
        self.is_set_aside = self._was_set_aside = False

    def drive(self, ground: Ground, xy_odom: tuple[float, float], roads_odom: Floats) -> None:
        """`roads_odom` holds points of the route that are meant to be on asphalt."""
        self._was_set_aside |= self.is_set_aside
        if math.dist(xy_odom, self._last_xy) < _STEP_M:
            return
        self._last_xy, here = xy_odom, np.array([xy_odom])
        if (surface := ground.at(here)[0]) != Surface.UNKNOWN and not are_near(here, roads_odom, _ON_ROUTES_ROAD_M)[0]:
            self._was_wrong.append(surface != Surface.PAVEMENT)
        if len(self._was_wrong) >= _FEWEST:
            self.is_set_aside = sum(self._was_wrong) > len(self._was_wrong) * (
                _RIGHT_AGAIN_SHARE if self.is_set_aside else _WRONG_SHARE
            )

    def stand(self, ground: Ground) -> None:
        """The camera has closed the whole way. It is believed if it has been right so far."""
        if len(self._was_wrong) >= _FEWEST // 2:
            is_proven = np.mean(self._was_wrong) <= _PROVEN_SHARE
        else:
            is_proven = np.sum(ground.surfaces == Surface.PAVEMENT) > np.sum(ground.surfaces > Surface.PAVEMENT)
        if self._was_set_aside or not is_proven:
            self.is_set_aside = True
            self._was_wrong.clear()
