"""Poses over time."""

from bisect import bisect_left
from collections.abc import Iterable

import numpy as np

from trundle.arrays import Floats, Transform
from trundle.geometry.poses import between, interpolate, log


class Trajectory:
    """Poses in stamp order. Samples may be added late; a second one at the same stamp replaces the first."""

    def __init__(self, samples: Iterable[tuple[int, Transform]] = ()) -> None:
        self.stamps_ns: list[int] = []
        self.poses: list[Transform] = []
        for stamp_ns, pose in samples:
            self.add(stamp_ns, pose)

    def __len__(self) -> int:
        return len(self.stamps_ns)

    def add(self, stamp_ns: int, pose: Transform) -> None:
        index = bisect_left(self.stamps_ns, stamp_ns)
        if index < len(self) and self.stamps_ns[index] == stamp_ns:
            self.poses[index] = pose
        else:
            self.stamps_ns.insert(index, stamp_ns)
            self.poses.insert(index, pose)

    def forget_before(self, stamp_ns: int) -> None:
        """Keeps what is needed to interpolate from this stamp on."""
        count = max(bisect_left(self.stamps_ns, stamp_ns) - 2, 0)
        del self.stamps_ns[:count], self.poses[:count]

    def at(self, stamp_ns: int, reach_s: float = 0.0) -> Transform | None:
        """The pose at a stamp, or None if no sample is within `reach_s` of it. Past the ends it extrapolates."""
        if not self.stamps_ns:
            return None
        after = max(min(bisect_left(self.stamps_ns, stamp_ns), len(self) - 1), min(1, len(self) - 1))
        before = max(after - 1, 0)
        nearest = min(before, after, key=lambda index: abs(self.stamps_ns[index] - stamp_ns))
        offset_ns = abs(self.stamps_ns[nearest] - stamp_ns)
        if offset_ns > reach_s * 1e9:
            return None
        if offset_ns == 0 or before == after:
            return self.poses[nearest]
        # Two samples a moment apart give a wild velocity, so extrapolate from a base as long as the leap.
        if stamp_ns > self.stamps_ns[-1]:
            before = max(min(bisect_left(self.stamps_ns, self.stamps_ns[-1] - offset_ns), before), 0)
            if before > 0 and self.stamps_ns[-1] - self.stamps_ns[before] < offset_ns / 2:
                before -= 1
        fraction = (stamp_ns - self.stamps_ns[before]) / (self.stamps_ns[after] - self.stamps_ns[before])
        return interpolate(self.poses[before], self.poses[after], fraction)

    def twist(self, from_ns: int, to_ns: int, reach_s: float) -> Floats | None:
        """The mean body-frame twist, per second, between two stamps."""
        first, last = self.at(from_ns, reach_s), self.at(to_ns, reach_s)
        if first is None or last is None or from_ns == to_ns:
            return None
        return log(between(first, last)) / ((to_ns - from_ns) * 1e-9)

    def positions(self) -> Floats:
        return np.array([pose[:3, 3] for pose in self.poses]).reshape(-1, 3)
