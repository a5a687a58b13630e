"""2D poses, and the features that the network sees of them."""

import numpy as np

from trundle.arrays import Floats

JOINTS = (
    "head",
    *(
        f"{side} {part}"
        for part in ("shoulder", "elbow", "wrist", "hip", "knee", "ankle")
        for side in ("left", "right")
    ),
)
"""A pose is (joints, 2) in pixels, y down, with NaN for a joint that is not seen. Further joints may follow these."""
HEAD, SHOULDERS, ELBOWS, WRISTS, HIPS, KNEES, ANKLES = 0, [1, 2], [3, 4], [5, 6], [7, 8], [9, 10], [11, 12]
MIRRORED = [0, 2, 1, 4, 3, 6, 5, 8, 7, 10, 9, 12, 11]
BONES = ((1, 2), (1, 3), (3, 5), (2, 4), (4, 6), (1, 7), (2, 8), (7, 8), (7, 9), (9, 11), (8, 10), (10, 12))
LAGS_S = (0.1, 0.25)
CHANNELS = 3 + 2 * len(LAGS_S)


def body_size(poses: Floats) -> Floats:
    """About a torso's length, from whichever of torso, legs and shoulders is least foreshortened."""

    def span(first: Floats, second: Floats) -> Floats:
        return np.linalg.norm(first - second, axis=-1)

    shoulders, hips, knees = poses[..., SHOULDERS, :], poses[..., HIPS, :], poses[..., KNEES, :]
    legs = span(hips, knees) + span(knees, poses[..., ANKLES, :])
    size = np.fmax(span(shoulders.mean(axis=-2), hips.mean(axis=-2)), 0.55 * np.fmax(legs[..., 0], legs[..., 1]))
    return np.fmax(np.fmax(size, 1.2 * span(shoulders[..., 0, :], shoulders[..., 1, :])), 1e-6)


def pose_features(times_s: Floats, poses: Floats) -> Floats:
    """(frames, joints, CHANNELS): place, whether seen, and the moves over two lags. A frame needs only earlier ones.

    Places are about the hips and in body sizes, so the camera's motion and distance do not show. Lags are in
    seconds, so the frame rate does not either.
    """
    centred = poses - poses[:, HIPS].mean(axis=1, keepdims=True)
    channels = [centred, np.isfinite(centred[..., :1])]
    for lag_s in LAGS_S:
        before, share = np.divmod(np.interp(times_s - lag_s, times_s, np.arange(len(times_s))), 1.0)
        first, second = centred[before.astype(int)], centred[np.ceil(before + share).astype(int)]
        channels.append(2 * (centred - first - (second - first) * share[:, None, None]))
    features = np.concatenate(channels, axis=2)
    features[..., [0, 1, *range(3, CHANNELS)]] /= body_size(poses)[:, None, None]
    return np.clip(np.nan_to_num(features), -4, 4).astype(np.float32)
