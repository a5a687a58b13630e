"""Where a new drive lies in an old map, by localizing it there."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

import numpy as np

from trundle.arrays import Transform
from trundle.background import ModelledWorker
from trundle.errors import JobFailed
from trundle.geometry.poses import between
from trundle.geometry.trajectory import Trajectory
from trundle.localization.estimate import State
from trundle.localization.localizer import Localizer
from trundle.mapping.keyframes import Keyframes
from trundle.maps.store import MapStore
from trundle.sensors.measurements import GnssFix, Imu, Measurement, Odometry, Scan
from trundle.settings import Settings

if TYPE_CHECKING:
    from trundle.mapping.pose_graph import PoseGraph

_FEWEST = 3


class Anchors:
    def __init__(self, onto: MapStore, settings: Settings) -> None:
        self._folder, self._worker, self._found = onto.folder, ModelledWorker(0.0), dict[int, Transform]()
        self._localizer = Localizer(onto, settings, self._worker, self._worker)

    def tap(self, drive: Iterable[Measurement]) -> Iterator[Measurement]:
        for measurement in drive:
            if isinstance(measurement, Odometry | Imu | GnssFix):
                self._localizer.add(measurement)
            elif isinstance(measurement, Scan):
                estimate = self._localizer.add_scan(measurement)
                self._worker.run_waiting()
                if estimate.state is State.TRACKING and estimate.T_map_base is not None:
                    self._found[measurement.stamp_ns] = estimate.T_map_base
            yield measurement

    def hold(self, graph: "PoseGraph", keyframes: Keyframes, track: Trajectory) -> None:
        """Moves the graph into the old map and ties it there. `track` has each scan's pose as the graph now lies."""
        stamps_ns, anchors = np.array(track.stamps_ns), {}
        for index, frame in enumerate(keyframes.frames):
            scan = max(int(np.searchsorted(stamps_ns, frame.stamp_ns, "right")) - 1, 0)
            if (found := self._found.get(track.stamps_ns[scan])) is not None:
                anchors[index] = found @ between(track.poses[scan], graph.poses[index])
        if len(anchors) < min(_FEWEST, len(keyframes.frames)):
            raise JobFailed(f"The drive was never found in {self._folder}. Start or end it in the mapped area.")
        indices = np.array(list(anchors))
        nearest = indices[np.searchsorted(indices, np.arange(len(graph.poses))).clip(max=len(indices) - 1)]
        graph.poses = [anchors[k] @ between(graph.poses[k], pose) for k, pose in zip(nearest, graph.poses, strict=True)]
        for index, pose in anchors.items():
            graph.add_anchor(index, pose)
