"""Moving given poses: to close their loops, or to lie in an old map."""

import math

import numpy as np

from trundle.arrays import Transform
from trundle.files.progress import Progress
from trundle.geometry.poses import between, transform_points
from trundle.geometry.trajectory import Trajectory
from trundle.geometry.voxels import thin
from trundle.mapping.anchors import Anchors
from trundle.mapping.keyframes import Keyframes
from trundle.mapping.loops import close_loops, every_few_metres
from trundle.mapping.pose_graph import PoseGraph
from trundle.mapping.tree_matcher import TreeMatcher

_HELD_EVERY_M, _HELD_SIGMA_M = 20.0, 3.0  # Enough to keep the frame, and far too little to keep a loop open.
_EARLIER_FRAMES, _LEAP_M, _CLEARLY_BETTER = 4, 0.15, 0.05
_STEP_VARIANCES = np.diag([1e-4] * 3 + [2e-3] * 3) ** 2


def refined(
    survey: Trajectory, keyframes: Keyframes, anchors: Anchors | None, closes_loops: bool, progress: Progress
) -> Trajectory:
    """Moves the keyframes, and returns the pose of every scan."""
    given = [frame.T_map_base for frame in keyframes.frames]
    graph = PoseGraph(_without_leaps(keyframes, progress) if closes_loops else list(given))
    for index in range(1, len(given)):
        graph.add_step(index, _STEP_VARIANCES)
    nearest = (np.searchsorted([frame.stamp_ns for frame in keyframes.frames], survey.stamps_ns, "right") - 1).clip(0)

    def track() -> Trajectory:
        poses = (graph.poses[k] @ between(given[k], pose) for k, pose in zip(nearest, survey.poses, strict=True))
        return Trajectory(zip(survey.stamps_ns, poses, strict=True))

    if anchors:
        anchors.hold(graph, keyframes, track())
    for index in every_few_metres(given, _HELD_EVERY_M) if anchors is None else ():
        graph.add_position(index, given[index][:3, 3], np.full(3, _HELD_SIGMA_M))
        graph.add_up(index, given[index][2, :3])
    graph.hold_first()
    graph.optimize()
    if closes_loops and close_loops(keyframes, graph, False, progress):
        graph.optimize()
    for frame, pose in zip(keyframes.frames, graph.poses, strict=True):
        frame.T_map_base = pose
    return track()


def _without_leaps(keyframes: Keyframes, progress: Progress) -> list[Transform]:
    """A step that the scans plainly contradict is replaced by theirs."""
    frames = keyframes.frames
    poses, clouds = [frames[0].T_map_base], [thin(keyframes.points_base(frames[0]), 0.4)]
    for index in progress(range(1, len(frames)), "Checking the poses", len(frames) - 1):
        step, points = (
            between(frames[index - 1].T_map_base, frames[index].T_map_base),
            thin(keyframes.points_base(frames[index]), 0.4),
        )
        target = np.vstack(
            [
                transform_points(between(poses[-1], T), each)
                for T, each in zip(poses[-len(clouds) :], clouds, strict=True)
            ]
        )
        if min(len(points), len(target)) > 100:
            found = (matcher := TreeMatcher(target)).find(points, step)
            if math.dist(found.T_map_base[:3, 3], step[:3, 3]) > _LEAP_M:
                is_better = found.score > matcher.match(points, step, ((0.01,),)).score + _CLEARLY_BETTER
                step = found.T_map_base if is_better else step
        poses.append(poses[-1] @ step)
        clouds = [*clouds, points][-_EARLIER_FRAMES:]
    return poses
