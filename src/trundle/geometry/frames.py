"""The transform tree, as tf describes it."""

from collections import defaultdict, deque
from itertools import pairwise

import numpy as np

from trundle.arrays import Transform
from trundle.errors import MissingTransform
from trundle.geometry.poses import inverse
from trundle.geometry.trajectory import Trajectory

_REMEMBERED = 1000  # Of each edge: five seconds at 200 Hz.
_REACH_S = 0.2


class TransformTree:
    """Some drivers give their sensor a second parent, so frames are joined by the shortest way, up or down."""

    def __init__(self) -> None:
        self._edges: dict[tuple[str, str], deque[tuple[int, Transform]]] = {}
        self._parents: dict[str, str] = {}
        self._beside: dict[str, list[str]] = defaultdict(list)
        self._paths: dict[str, dict[str, list[str]]] = {}

    def set(self, parent: str, child: str, T_parent_child: Transform, stamp_ns: int = 0) -> None:
        if (parent, child) not in self._edges:
            self._edges[parent, child] = deque(maxlen=_REMEMBERED)
            self._beside[parent].append(child)
            self._beside[child].append(parent)
            self._paths.clear()
        self._edges[parent, child].append((stamp_ns, T_parent_child))
        self._parents[child] = parent

    @property
    def frames(self) -> list[str]:
        return sorted(self._beside)

    def lookup(self, target: str, source: str, stamp_ns: int | None = None) -> Transform:
        """T_target_source: the latest, or as it was at a stamp."""
        if (path := self._paths_from(target).get(source)) is None:
            raise MissingTransform(f"no transform joins '{source}' to '{target}'")
        T: Transform = np.eye(4)
        for a, b in pairwise(path):
            T = T @ (self._at((a, b), stamp_ns) if (a, b) in self._edges else inverse(self._at((b, a), stamp_ns)))
        return T

    def ancestors(self, frame: str) -> dict[str, Transform]:
        """The frame itself and each one above it, nearest first, with T_ancestor_frame."""
        chain: dict[str, Transform] = {frame: np.eye(4)}
        while (parent := self._parents.get(frame, frame)) not in chain:
            chain[parent] = self._at((parent, frame), None) @ chain[frame]
            frame = parent
        return chain

    def _paths_from(self, start: str) -> dict[str, list[str]]:
        if start not in self._paths and start in self._beside:
            self._paths[start] = paths = {start: [start]}
            for frame in (waiting := [start]):
                for other in (other for other in self._beside[frame] if other not in paths):
                    paths[other] = [*paths[frame], other]
                    waiting.append(other)
        return self._paths.get(start, {start: [start]})

    def _at(self, edge: tuple[str, str], stamp_ns: int | None) -> Transform:
        samples = self._edges[edge]
        if stamp_ns is None:
            return samples[-1][1]
        pose = Trajectory(each for each in samples if abs(each[0] - stamp_ns) < _REACH_S * 1e9).at(stamp_ns, _REACH_S)
        return samples[-1][1] if pose is None else pose
