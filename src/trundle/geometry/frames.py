"""The transform tree, as tf describes it."""

import numpy as np

from trundle.arrays import Transform
from trundle.errors import MissingTransform
from trundle.geometry.poses import between


class TransformTree:
    """Holds the latest transform from each frame to its parent, which is all that sensor mounts need."""

    def __init__(self) -> None:
        self._edges: dict[str, tuple[str, Transform]] = {}

    def set(self, parent: str, child: str, T_parent_child: Transform) -> None:
        self._edges[child] = (parent, T_parent_child)

    @property
    def frames(self) -> list[str]:
        return sorted({*self._edges, *(parent for parent, _ in self._edges.values())})

    def lookup(self, target: str, source: str) -> Transform:
        """T_target_source, through the nearest common ancestor."""
        above_target = self.ancestors(target)
        for frame, T_frame_source in self.ancestors(source).items():
            if frame in above_target:
                return between(above_target[frame], T_frame_source)
        raise MissingTransform(f"no transform joins '{source}' to '{target}'")

    def ancestors(self, frame: str) -> dict[str, Transform]:
        """The frame itself and each one above it, nearest first, with T_ancestor_frame."""
        chain: dict[str, Transform] = {frame: np.eye(4)}
        while frame in self._edges and self._edges[frame][0] not in chain:
            parent, T_parent_child = self._edges[frame]
            chain[parent] = T_parent_child @ chain[frame]
            frame = parent
        return chain
