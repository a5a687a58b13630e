"""Follows people from picture to picture, and looks for new ones with a fixed amount of work."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from trundle.arrays import Floats, Pixels
from trundle.perception.actions.crops import Region
from trundle.perception.actions.pose_models import Found, PersonDetector, PoseModel
from trundle.perception.actions.skeleton import HIPS, SHOULDERS, body_size
from trundle.perception.actions.streaming import Sighting

_TO_START, _TO_KEEP, _TO_LOOK_AGAIN = 0.56, 0.33, 0.2
_LOST_S, _UNSURE_S = 1.0, 2.0
_TRIALS = 2
"""New regions that the pose model is tried on in one frame."""
_SAME_PERSON = 0.6
"""In torso lengths between trunks."""
_MOTION_WIDTH_PX, _MOTION_LEVEL = 320, 14
_SMALLEST_PX = 24


@dataclass
class _Track:
    person: int
    found: Found
    seen_s: float
    sure_s: float
    velocity: Floats


class PeopleFinder:
    """The detector sees faces, so it is helped by hints, such as the LiDAR's tracks, and by what moves."""

    def __init__(self, detector: PersonDetector, poses: PoseModel, most_people: int) -> None:
        self._detector, self._poses, self._most = detector, poses, most_people
        self._tracks: list[_Track] = []
        self._frames = self._people = 0
        self._background: Floats | None = None

    def find(self, t: float, rgb: Pixels, hints: Sequence[Region] = ()) -> list[Sighting]:
        """The largest, and so nearest, come first, and past the cap nobody else is looked at."""
        self._tracks = [
            track for track in self._tracks if 0 < t - track.seen_s <= _LOST_S and t - track.sure_s < _UNSURE_S
        ]
        for track in self._tracks:
            shift, region = track.velocity * min(t - track.seen_s, 0.3), track.found.next_region
            # The model knows upright people only, and a fall turns faster than it follows, so try either side.
            turn_rad = region.turn_rad + (0.0, 1.2, -1.2)[self._frames % 3] * (t - track.seen_s > 0.25)
            self._accept(t, rgb, Region(region.x + shift[0], region.y + shift[1], region.size, turn_rad), track)
        candidates = [*self._detector.detect(rgb, self._next_tile(rgb)), *hints, *self._moving(rgb)]
        candidates = [region for region in candidates if region.size > _SMALLEST_PX and self._is_news(t, region)]
        if not candidates and not self._tracks:  # Someone far off who stands still shows neither face nor motion.
            height, width = rgb.shape[:2]
            candidates = [Region(width * ((0.5 + 0.382 * self._frames) % 1), height / 2, min(width, height))]
        # Taking turns keeps a lamp post that looks like a person from using up every trial.
        first = self._frames * _TRIALS % len(candidates) if len(candidates) > _TRIALS else 0
        for region in (candidates[first:] + candidates[:first])[:_TRIALS]:
            if self._is_news(t, region) and (rough := self._poses.find(rgb, region)).presence > _TO_LOOK_AGAIN:
                self._accept(t, rgb, rough.next_region, None)
        self._tracks = sorted(self._tracks, key=lambda track: -track.found.next_region.size)[: self._most]
        return [Sighting(track.person, _within(track.found.pose, rgb)) for track in self._tracks if track.seen_s == t]

    def _accept(self, t: float, rgb: Pixels, region: Region, track: _Track | None) -> None:
        found = self._poses.find(rgb, region)
        if not found.presence > (_TO_KEEP if track else _TO_START) or not found.next_region.size > _SMALLEST_PX:
            return
        if not np.isfinite(_within(found.pose, rgb)[HIPS + SHOULDERS]).all(axis=1).sum() >= 2:
            return
        apart = [(_apart(found.pose, other.found.pose), other) for other in self._tracks]
        if any(distance < _SAME_PERSON and other.seen_s == t for distance, other in apart):
            return
        if track is None:
            hidden = [(distance / (1 + 6 * (t - other.seen_s)), other) for distance, other in apart if other.seen_s < t]
            distance, track = min(hidden, key=lambda pair: pair[0], default=(math.inf, None))
            if track is None or distance > 1.0:
                self._people += 1
                self._tracks.append(_Track(self._people, found, t, t, np.zeros(2)))
                return
        moved = (found.pose - track.found.pose)[HIPS + SHOULDERS].mean(axis=0)
        track.velocity += 0.4 * (moved / (t - track.seen_s) - track.velocity)
        track.found, track.seen_s = found, t
        track.sure_s = t if found.presence > 0.9 * _TO_START else track.sure_s

    def _is_news(self, t: float, region: Region) -> bool:
        seen = [track.found.next_region for track in self._tracks if track.seen_s == t]
        if len(seen) >= self._most and region.size < 1.2 * min(other.size for other in seen):
            return False
        return all(
            abs(region.x - other.x) > 0.17 * other.size or abs(region.y - other.y) > 0.4 * other.size for other in seen
        )

    def _next_tile(self, rgb: Pixels) -> Region:
        """The whole picture every third frame, and in between its parts, where far people look large enough."""
        (height, width), (turn, phase) = rgb.shape[:2], divmod(self._frames, 3)
        self._frames += 1
        if not phase:
            return Region(width / 2, height / 2, max(width, height))
        side = 0.62 * min(width, height)
        xs, ys = (
            np.linspace(side / 2, length - side / 2, math.ceil(1.3 * length / side)) for length in (width, height)
        )
        tiles = [(x, y) for y in sorted(ys, key=lambda y: abs(y - height / 2)) for x in xs]
        return Region(*tiles[(2 * turn + phase - 1) % len(tiles)], side)

    def _moving(self, rgb: Pixels) -> list[Region]:
        """Of use while the camera stands still; when it moves, most of the picture differs and nothing is given."""
        scale = min(_MOTION_WIDTH_PX / rgb.shape[1], 1.0)
        small = cv2.blur(cv2.resize(rgb, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA), (3, 3)).astype(
            np.float32
        )
        if self._background is None or self._background.shape != small.shape:
            self._background = small
        changed = (np.abs(small - self._background).max(axis=2) > _MOTION_LEVEL).astype(np.uint8)
        self._background = self._background + 0.5 * (small - self._background)
        if changed.mean() > 0.3:
            return []
        joined = cv2.morphologyEx(changed, cv2.MORPH_CLOSE, np.ones((len(small) // 14 | 1, 5), np.uint8))
        boxes = np.asarray(cv2.connectedComponentsWithStats(joined)[2][1:, :4], float) / scale
        boxes = boxes[np.argsort(-boxes[:, 3])[: 2 * self._most]]
        return [_region_of_motion(box, self._frames) for box in boxes.tolist()]

    def close(self) -> None:
        self._detector.close()
        self._poses.close()


def _region_of_motion(box: list[float], frame: int) -> Region:
    """What moves is a whole person, upright or lying, or only their arms. Frames take turns at these guesses."""
    left, top, width, height = box
    size = 1.45 * max(width, height)
    if frame % 3 == 2:
        return Region(left + width / 2, top + 0.8 * size, 2.2 * size)
    return Region(left + width / 2, top + height / 2, size, math.pi / 2 * (-1) ** (frame % 3) * (width > 1.3 * height))


def _apart(pose: Floats, other: Floats) -> float:
    return float(np.linalg.norm((pose - other)[HIPS + SHOULDERS].mean(axis=0)) / min(body_size(pose), body_size(other)))


def _within(pose: Floats, rgb: Pixels) -> Floats:
    """Joints that lie well outside the picture are the model's invention."""
    slack = 0.25 * body_size(pose)
    inside = ((pose > -slack) & (pose < np.array(rgb.shape[1::-1]) + slack)).all(axis=1, keepdims=True)
    return np.where(inside, pose, np.nan)
