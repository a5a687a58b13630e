"""Poses drawn as small, blurred people, so that the real pose model can make its own mistakes on them."""

from collections.abc import Iterator, Sequence
from contextlib import closing

import cv2
import numpy as np

from trundle.arrays import Floats, Pixels
from trundle.files.progress import Progress, quiet
from trundle.perception.actions.crops import Region
from trundle.perception.actions.pose_models import BlazePose
from trundle.perception.actions.skeleton import ANKLES, ELBOWS, HEAD, HIPS, KNEES, SHOULDERS, WRISTS, body_size
from trundle.training.actions.clips import Clip

SIZE, DRAWN = (180, 144), "drawn"
_FINER = 3
_TORSOS_A_SECOND = {"walking": 2.6, "running": 5.0}
_FOUND = 0.33


def film(clip: Clip, rng: np.random.Generator) -> Iterator[tuple[Pixels, Floats]]:
    """Each picture, in which the person is 50 to 90 pixels tall, and the true pose in it."""
    torso_px, poses = rng.uniform(15, 27), clip.poses - clip.poses[:, HIPS].mean(axis=1, keepdims=True)
    poses = poses * torso_px / np.median(body_size(poses))
    facing = float(np.clip(np.mean(2 * poses[:, KNEES, 0] - poses[:, HIPS, 0] - poses[:, ANKLES, 0]) / 3, -1, 1))
    times_s = clip.times_s - clip.times_s.mean()
    speed = min(_TORSOS_A_SECOND.get(clip.labels[-1], 0.0) * torso_px, 0.35 * SIZE[0] / times_s[-1]) * facing
    poses = poses + np.array(SIZE) / 2 + speed * times_s[:, None, None] * (1, 0)
    wall = np.asarray(
        cv2.resize(rng.normal(0, 14, (9, 12, 1)) + rng.uniform(90, 190) + rng.normal(0, 12, 3), SIZE), float
    )
    wall[int(SIZE[1] / 2 + torso_px) :] *= rng.uniform(0.6, 1.2)
    skin, shirt, trousers = rng.uniform(0.45, 1.0) * np.array([225, 170, 140]), *rng.uniform(15, [[220], [120]], (2, 3))
    colours, near = (skin, shirt, trousers, shirt if rng.random() < 0.5 else skin), int(rng.integers(2))
    for before, pose in zip([poses[0], *poses], poses, strict=False):
        exposures = [_drawn(wall, each, torso_px, facing, colours, near) for each in (pose, 0.7 * pose + 0.3 * before)]
        picture = cv2.GaussianBlur(np.mean(exposures, axis=0), (0, 0), 0.6) + rng.normal(0, 2.5, wall.shape)
        yield picture.clip(0, 255).astype(np.uint8), pose


def as_filmed(clips: Sequence[Clip], rng: np.random.Generator, progress: Progress = quiet) -> list[Clip]:
    """With the poses that BlazePose finds. A clip in which it loses the person is left out."""
    found = []
    with closing(BlazePose("cpu")) as model:
        for clip in progress(clips, "Filming", len(clips)):
            poses, region = [], None
            for rgb, pose in film(clip, rng):
                x, y = pose[HIPS].mean(axis=0)
                seen = model.find(rgb, Region(x, y, *(region or [Region.around(pose).size])))
                poses.append(seen.pose if seen.presence > _FOUND else np.nan * pose)
                region = (seen.next_region.size, seen.next_region.turn_rad) if seen.presence > _FOUND else None
            if (kept := np.isfinite(poses).all(axis=(1, 2))).mean() > 0.8:
                found.append(Clip(clip.times_s[kept], np.array(poses)[kept], clip.labels[kept], subject=DRAWN))
    return found


def _drawn(wall: Floats, pose: Floats, torso_px: float, facing: float, colours: Sequence[Floats], near: int) -> Floats:
    canvas = cv2.resize(wall.clip(0, 255).astype(np.uint8), None, fx=_FINER, fy=_FINER)
    skin, shirt, trousers, sleeve = colours

    def limb(start: Floats, end: Floats, torsos: float, colour: Floats) -> None:
        ends = [np.rint(_FINER * (each + 0.5)).astype(int).tolist() for each in (start, end)]
        for share, light in ((1.0, 0.7), (0.6, 1.0)):
            cv2.line(
                canvas, ends[0], ends[1], (light * colour).tolist(), max(round(share * torsos * torso_px * _FINER), 1)
            )

    ahead, up = np.array([facing * torso_px, 0.0]), np.array([0.0, -torso_px])
    for side, light in ((1 - near, 0.8), (near, 1.0)):
        shoulder, elbow, wrist, hip, knee, ankle = (
            pose[k[side]] for k in (SHOULDERS, ELBOWS, WRISTS, HIPS, KNEES, ANKLES)
        )
        limb(hip, knee, 0.32, light * trousers)
        limb(knee, ankle, 0.23, light * trousers)
        limb(ankle - 0.08 * up, ankle + 0.28 * ahead - 0.1 * up, 0.16, np.full(3, 35.0))
        if side == near:
            neck, head = pose[SHOULDERS].mean(axis=0), pose[HEAD] - 0.1 * ahead
            limb(neck, head, 0.2, skin)
            for top, bottom in zip(pose[SHOULDERS], pose[HIPS], strict=True):
                limb(0.65 * top + 0.35 * neck - 0.12 * up, bottom + 0.12 * up, 0.46, shirt)
            limb(head + 0.16 * up - 0.05 * ahead, head + 0.08 * up - 0.08 * ahead, 0.38, np.array([45.0, 32.0, 25.0]))
            limb(head + 0.05 * up + 0.04 * ahead, head - 0.05 * up + 0.04 * ahead, 0.3, skin)
        limb(shoulder, elbow, 0.2, 0.9 * light * shirt)
        limb(elbow, wrist, 0.16, light * sleeve)
        limb(wrist, wrist + 0.25 * (wrist - elbow), 0.14, light * skin)
    return np.asarray(cv2.resize(canvas, SIZE, interpolation=cv2.INTER_AREA), np.float32)
