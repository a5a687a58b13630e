"""Whether the gyro and the wheels are believed. The LiDAR's own motion is the referee."""

import logging
import math

import numpy as np

from trundle.arrays import Floats

_log = logging.getLogger(__name__)
GYRO, WHEELS = "gyro", "wheels"
_ENOUGH = {GYRO: 0.08, WHEELS: 0.3}  # Radians and metres, to judge by.
_NOISE = {GYRO: 0.03, WHEELS: 0.06}
_TOLERANCE, _BIAS_RADPS, _LONGEST_S = 0.3, 0.02, 2.0
_VOTES = 3  # More against than for. Slip lasts a vote or two.


class Standing:
    def __init__(self, sensor: str) -> None:
        self._sensor, self._votes, self._was_named = sensor, 0, False
        self._own, self._seen, self._elapsed_s = np.zeros(3), np.zeros(3), 0.0
        self.has_failed = False

    @property
    def is_proven(self) -> bool:
        return self._votes > 1

    def compare(self, own: Floats, seen: Floats, elapsed_s: float) -> None:
        """The sensor's turn or step since the last scan, and the LiDAR's."""
        self._own, self._seen, self._elapsed_s = self._own + own, self._seen + seen, self._elapsed_s + elapsed_s
        # Wheels that spin while the robot stands are slipping, and not mismeasured.
        size = max(math.hypot(*self._seen), math.hypot(*self._own) * (self._sensor == GYRO))
        if size >= _ENOUGH[self._sensor]:
            allowed = _TOLERANCE * size + _NOISE[self._sensor] + _BIAS_RADPS * self._elapsed_s
            self._vote(math.dist(self._own, self._seen) < allowed)
        if size >= _ENOUGH[self._sensor] or self._elapsed_s > _LONGEST_S:
            self._own, self._seen, self._elapsed_s = np.zeros(3), np.zeros(3), 0.0

    def _vote(self, agrees: bool) -> None:
        self._votes = min(max(self._votes + (1 if agrees else -1), -2 * _VOTES), _VOTES)
        self.has_failed = self._votes <= -_VOTES or (self.has_failed and self._votes < _VOTES)
        if self.has_failed and not self._was_named:
            self._was_named = True
            _log.warning(
                "The LiDAR's motion contradicts the %s, so poses are found without. `trundle doctor BAG` says why.",
                self._sensor,
            )
