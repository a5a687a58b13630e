"""Video files."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np

from trundle.arrays import Pixels
from trundle.errors import InputError
from trundle.files.atomic import replacing_file
from trundle.files.images import MAX_PIXELS

_log = logging.getLogger(__name__)
_CODECS = {".mp4": "mp4v", ".mov": "mp4v", ".avi": "MJPG", ".mkv": "MJPG"}


class Video:
    def __init__(self, path: Path) -> None:
        if not path.is_file():
            raise InputError(f"The video {path} does not exist. Check the path.")
        self.path, self._capture = path, cv2.VideoCapture(str(path.resolve()), cv2.CAP_FFMPEG)
        self.size = int(self._capture.get(cv2.CAP_PROP_FRAME_WIDTH)), int(self._capture.get(cv2.CAP_PROP_FRAME_HEIGHT))
        self.fps, self.frame_count = (
            self._capture.get(cv2.CAP_PROP_FPS),
            int(self._capture.get(cv2.CAP_PROP_FRAME_COUNT)),
        )
        if self.size[0] * self.size[1] > MAX_PIXELS:
            raise InputError(f"The frames of {path} are over the limit of {MAX_PIXELS // 10**6} megapixels.")
        if not (self.fps > 0 and self._capture.grab()):
            raise InputError(f"Cannot read the video {path}. Give a whole file, such as MP4 or AVI.")

    def frames(self) -> Iterator[tuple[float, Pixels]]:
        """Once: seconds from the first frame, by the file's own stamps where they advance, and RGB."""
        first_s, time_s, count = self._capture.get(cv2.CAP_PROP_POS_MSEC) / 1e3, 0.0, 1
        while True:
            yield time_s, np.asarray(cv2.cvtColor(self._capture.retrieve()[1], cv2.COLOR_BGR2RGB), np.uint8)
            if not self._capture.grab():
                break
            stamp_s, count = self._capture.get(cv2.CAP_PROP_POS_MSEC) / 1e3 - first_s, count + 1
            time_s = stamp_s if stamp_s > time_s else time_s + 1 / self.fps
        self._capture.release()
        if count < 0.9 * self.frame_count - 2:
            _log.warning("%s ends after %d of the %d frames that it announces.", self.path, count, self.frame_count)


@contextmanager
def writing_video(
    path: Path, fps: float, size: tuple[int, int], inputs: list[Path]
) -> Iterator[Callable[[Pixels], object]]:
    if path.suffix.lower() not in _CODECS:
        raise InputError(f"Cannot write a video as {path.name}. End its name in {', '.join(_CODECS)}.")
    with replacing_file(path, inputs) as staged:
        writer = cv2.VideoWriter(str(staged), cv2.VideoWriter.fourcc(*_CODECS[path.suffix.lower()]), fps, size)
        try:
            yield lambda rgb: writer.write(cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR))
        finally:
            writer.release()
