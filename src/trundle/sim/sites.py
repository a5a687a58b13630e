"""A place on a straight sidewalk at which a hazard is laid out, and the lots that are drawn for it."""

import math
from typing import Any, TypeAlias

import numpy as np

from trundle.geometry.plane import Pose2, compose

Keys: TypeAlias = dict[str, Any]
"""Some of a scenario's keys."""
_WHOLE_M = -2.35, 2.85
"""From the kerb to behind the house fronts, in a district of blocks."""


class Site:
    """Its x axis runs along the middle of the footway, and its y axis points away from the kerb."""

    def __init__(
        self, pose: Pose2, rng: np.random.Generator, room_m: tuple[float, float], barriers_close: bool = True
    ) -> None:
        """`room_m` is the straight way behind and ahead. Unless `barriers_close`, they leave a way beside them."""
        self._pose, self.rng, self.room_m, self._barriers_close = pose, rng, room_m, barriers_close
        self.side = int(rng.choice([-1, 1]))

    def draw(self, low: float, high: float) -> float:
        return round(float(self.rng.uniform(low, high)), 3)

    def xy(self, along_m: float, aside_m: float) -> tuple[float, float]:
        x, y, _ = compose(self._pose, (along_m, aside_m, 0.0))
        return round(x, 3), round(y, 3)

    def place(self, along_m: float, aside_m: float, yaw_deg: float = 0.0) -> Keys:
        return {"at": self.xy(along_m, aside_m), "yaw_deg": round(math.degrees(self._pose[2]) + yaw_deg, 1)}

    def in_lane_m(self, width_m: float) -> float:
        """The middle of something this wide that is in the robot's way, and leaves it 1.2 m of the footway."""
        return self.side * (width_m / 2 - self.draw(0.0, 0.3))

    def span_m(self) -> tuple[float, float]:
        """The middle and the width of a barrier."""
        if self._barriers_close:
            return sum(_WHOLE_M) / 2, round(_WHOLE_M[1] - _WHOLE_M[0], 3)
        width_m = self.draw(1.2, 1.8)
        return self.in_lane_m(width_m), width_m


def joined(*parts: Keys) -> Keys:
    """Lists are joined, and of other values the last holds."""
    keys: Keys = {}
    for part in parts:
        for name, value in part.items():
            keys[name] = [*keys.get(name, []), *value] if isinstance(value, list) else value
    return keys
