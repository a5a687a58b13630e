"""GMDCSA24's videos: poses and crops as the robot's own networks give them, with the authors' labels."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from trundle.arrays import Floats, Pixels
from trundle.files.progress import Progress, quiet
from trundle.files.video import Video
from trundle.perception.actions.network import IMAGE_FEATURES, ActionNetwork
from trundle.perception.actions.pipeline import open_encoder, open_finder
from trundle.perception.actions.skeleton import HIPS
from trundle.perception.actions.streaming import ActionRecognizer, Gate, Sighting
from trundle.settings import ActionSettings
from trundle.training.actions.clips import Clip, gmdcsa_labels, gmdcsa_segments


@dataclass(frozen=True)
class Streamed:
    labels: list[str]
    encodings: int


def read_gmdcsa(folder: Path, progress: Progress = quiet) -> list[Clip]:
    """Frames in which nobody is found are left out."""
    clips, videos = [], gmdcsa_segments(folder)
    with closing(open_encoder("cpu")) as encoder:
        for name, segments in progress(videos.items(), "Finding poses", len(videos)):
            rows = []
            with closing(open_finder(ActionSettings(max_people=1), "cpu")) as finder:
                for t, rgb in Video(folder / f"gmdcsa24/videos/{name}.mp4").frames():
                    for pose in (each.pose for each in finder.find(t, rgb) if np.isfinite(each.pose[HIPS]).all()):
                        look = encoder(rgb, pose)
                        rows.append((t, pose, np.zeros(IMAGE_FEATURES, np.float32) if look is None else look))
            if rows:
                times_s, poses, looks = map(np.array, zip(*rows, strict=True))
                clips.append(Clip(times_s, poses, gmdcsa_labels(segments, times_s), looks, segments[0]["subject"]))
    return clips


def stream(network: ActionNetwork, clips: Sequence[Clip], with_images: bool, gate: Gate | None) -> Streamed:
    """Through the robot's recognizer. The encoder's results are looked up, having been computed for every frame."""
    labels, encodings, no_picture = [], 0, np.zeros((1, 1, 3), np.uint8)
    for clip in clips:
        now: list[Floats] = []

        def encoder(_: Pixels, __: Floats, now: list[Floats] = now) -> Floats | None:
            return now[0] if now[0].any() else None

        recognizer = ActionRecognizer(network, encoder if with_images else None, gate)
        for index, t in enumerate(clip.times_s):
            now[:] = [] if clip.looks is None else [clip.looks[index]]
            labels.append(recognizer.update(t, [Sighting(0, clip.poses[index])], no_picture)[0].action)
        encodings += recognizer.encodings
    return Streamed(labels, encodings)
