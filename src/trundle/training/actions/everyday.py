"""The shipped classes: windows from animated figures, JHMDB and GMDCSA24, spoilt as a pose model spoils them."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from scipy.spatial.transform import Rotation

from trundle.arrays import Floats
from trundle.files.progress import Progress, quiet
from trundle.perception.actions.network import IMAGE_FEATURES, ActionNetwork
from trundle.perception.actions.skeleton import ANKLES, ELBOWS, JOINTS, KNEES, LAGS_S, WRISTS, body_size
from trundle.perception.actions.streaming import FIRST_LABEL_S, WINDOW_S
from trundle.sim.figures import ACTIONS, animate
from trundle.training.actions.clips import Clip, read_jhmdb
from trundle.training.actions.filmed import DRAWN, as_filmed
from trundle.training.actions.fit import Window, fit, restaged, window_of
from trundle.training.actions.network import WindowNetwork

STEPS = 4000
_FROM_JHMDB = {"run": "running", "walk": "walking", "wave": "waving"}
_REAL_SHARE, _DRAWN_SHARE = 0.3, 0.15
_FILMED = {"standing": 40, "walking": 90, "running": 90, "waving": 50}
_UPRIGHT = ("standing", "walking", "running", "waving")


def everyday_clips(jhmdb: Sequence[Clip]) -> list[Clip]:
    """Its `sit` and `stand` are sitting down and getting up, so they are left out."""
    return [
        Clip(clip.times_s, clip.poses[:, : len(JOINTS)], np.full(len(clip.poses), _FROM_JHMDB[clip.labels[0]]))
        for clip in jhmdb
        if clip.labels[0] in _FROM_JHMDB
    ]


def outdoor_clips(folder: Path, progress: Progress = quiet) -> list[Clip]:
    """JHMDB less split 1's test clips, and it and figures as the pose model sees them when small."""
    (clips, is_test), rng = read_jhmdb(folder), np.random.default_rng(0)
    real = everyday_clips([clip for clip, left_out in zip(clips, is_test[:, 0], strict=True) if not left_out])
    times_s = np.arange(0, WINDOW_S + max(LAGS_S), 1 / 20)
    figures = [figure_clip(action, times_s, rng) for action, count in _FILMED.items() for _ in range(count)]
    return real + as_filmed(2 * real + figures, rng, progress)


def train_everyday(real: Sequence[Clip], steps: int = STEPS, progress: Progress = quiet) -> ActionNetwork:
    torch.manual_seed(0)
    network = WindowNetwork(ACTIONS, len(JOINTS), ternary=True)
    fit(network, ACTIONS, _Windows(real), steps, 0, progress)
    return network.for_robot()


def figure_clip(action: str, times_s: Floats, rng: np.random.Generator, before: str | None = None) -> Clip:
    """Seen from anywhere. With `before`, the figure changes from that action at least half a second before the end."""
    seed = int(rng.integers(2**31))
    joints = animate(action, seed, times_s)
    if before:
        share = np.clip((times_s - times_s[-1] + rng.uniform(0.8, WINDOW_S)) / 0.3, 0, 1)[:, None, None]
        joints = share * joints + (1 - share) * animate(before, seed, times_s)
    # From the front or back a gait shows little, and a wave from the side, so the telling views come more often.
    yaw = (
        rng.normal(0 if action == "waving" else 90, 25) + rng.choice([0, 180])
        if rng.random() < 0.5
        else rng.uniform(0, 360)
    )
    view = Rotation.from_euler("zy", [yaw, rng.uniform(-12, 32)], degrees=True).as_matrix()
    seen = (joints - [0.0, 0.0, 0.9]) @ view.T
    poses = -seen[..., 1:] * (-1, 1) / (rng.uniform(2.2, 12) - seen[..., :1])
    return Clip(times_s, poses, np.full(len(times_s), action))


def as_detected(poses: Floats, rng: np.random.Generator) -> Floats:
    """With jitter, limbs that lag towards their mean, left and right mixed up, and legs out of the picture."""
    size, frames = np.median(body_size(poses)), len(poses)
    limbs = [*ELBOWS, *WRISTS, *KNEES, *ANKLES]
    poses = poses.copy()
    poses[:, limbs] += rng.uniform(0, 0.3) * rng.random((len(limbs), 1)) * (poses.mean(axis=0) - poses)[:, limbs]
    jitter = size * np.exp(rng.uniform(np.log(0.004), np.log(0.045)))
    poses += rng.normal(0, jitter, poses.shape)
    poses[:, limbs] += rng.normal(0, jitter, (frames, len(limbs), 2)) * (
        1 + 4 * (rng.random((frames, len(limbs), 1)) < 0.03)
    )
    for pairs in ([*KNEES, *ANKLES], [*ELBOWS, *WRISTS]):
        if rng.random() < 0.3 and np.nanmedian(np.abs(poses[:, 1, 0] - poses[:, 2, 0])) < 0.35 * size:
            swapped = np.cumsum(rng.random(frames) < 4 / frames) % 2 == 1
            poses[np.ix_(swapped, pairs)] = poses[np.ix_(swapped, [pairs[k] for k in (1, 0, 3, 2)])]
    if rng.random() < 0.08:
        poses[:, ANKLES if rng.random() < 0.6 else [*KNEES, *ANKLES]] = np.nan
    return poses


class _Windows:
    """Only GMDCSA24 has pictures, all indoors and none of running or waving. So that a crop tells the network of
    posture and nothing else, every window borrows crops of its posture from there, and often wrong ones or none."""

    def __init__(self, real: Sequence[Clip]) -> None:
        self._ends = {
            (action, is_drawn): [
                (clip, end)
                for clip in real
                if (clip.subject == DRAWN) == is_drawn
                for end in np.flatnonzero(clip.labels == action)
                if clip.times_s[end] - clip.times_s[0] >= FIRST_LABEL_S
            ]
            for action in ACTIONS
            for is_drawn in (False, True)
        }
        pictured = [(clip.looks, clip.labels) for clip in real if clip.looks is not None]
        self._looks = {
            action: np.vstack(
                [
                    np.empty((0, IMAGE_FEATURES), np.float32),
                    *(looks[np.isin(labels, _UPRIGHT if action in _UPRIGHT else action)] for looks, labels in pictured),
                ]
            )
            for action in ACTIONS
        }

    def __call__(self, rng: np.random.Generator) -> Window:
        action, rate_hz = str(rng.choice(ACTIONS)), rng.uniform(10, 30)
        length_s = WINDOW_S if rng.random() < 0.55 else rng.uniform(FIRST_LABEL_S, WINDOW_S)
        lead_s = max(LAGS_S) * (length_s == WINDOW_S)
        ends = self._ends[action, (lot := rng.random()) > _REAL_SHARE]
        if ends and lot < _REAL_SHARE + _DRAWN_SHARE:
            source, end = ends[rng.integers(len(ends))]
            step = 1 + int(rng.random() < 0.3)
            frames = np.arange(
                end, np.searchsorted(source.times_s, source.times_s[end] - length_s - lead_s) - 1, -step
            )[::-1]
            clip = Clip(source.times_s[frames], source.poses[frames], source.labels[frames])
        else:
            before = str(rng.choice(ACTIONS)) if lead_s and rng.random() < 0.3 else None
            clip = figure_clip(action, np.arange(0, length_s + lead_s, 1 / rate_hz), rng, before)
        clip = replace(clip, poses=as_detected(restaged(clip.poses, rng), rng))
        window = window_of(clip, action, int(np.searchsorted(clip.times_s, clip.times_s[-1] - WINDOW_S)))
        looks = self._looks[action if rng.random() < 0.6 else str(rng.choice(ACTIONS))]
        if len(looks) and rng.random() < 0.6:
            frames = np.minimum(rng.integers(len(looks)) + np.arange(len(window.ages_s)) // 3, len(looks) - 1)
            window = replace(window, looks=looks[frames] * rng.uniform(0.2, 1.8, IMAGE_FEATURES).astype(np.float32))
        return window
