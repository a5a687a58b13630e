"""Video files."""

import logging
import weakref
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import chain
from pathlib import Path

import av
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
        self.path, self._resources = path, ExitStack()
        weakref.finalize(self, self._resources.close)
        try:  # From an open file, so that a playlist cannot name others.
            container = self._resources.enter_context(av.open(self._resources.enter_context(path.open("rb")), "r"))
            stream = container.streams.video[0]
            if stream.codec_context.width * stream.codec_context.height > MAX_PIXELS:
                raise InputError(f"The frames of {path} are over the limit of {MAX_PIXELS // 10**6} megapixels.")
            self._decoded = container.decode(stream)
            self._first = next(self._decoded)
            self.fps, self.frame_count = float(stream.average_rate or stream.guessed_rate or 25), stream.frames
        except (av.FFmpegError, IndexError, StopIteration):
            raise InputError(f"Cannot read the video {path}. Give a whole file, such as MP4 or AVI.") from None
        self._turns, width, height = round(self._first.rotation / 90), self._first.width, self._first.height
        self.size = (height, width) if self._turns % 2 else (width, height)

    def frames(self) -> Iterator[tuple[float, Pixels]]:
        """Once: seconds from the first frame, by the file's own stamps where they advance, and RGB, upright."""
        first, time_s, count = self._first, -1 / self.fps, 0
        with self._resources, suppress(av.FFmpegError):
            for frame in chain([first], self._decoded):
                stamp_s, count = (frame.time or 0.0) - (first.time or 0.0), count + 1
                time_s = stamp_s if stamp_s > time_s else time_s + 1 / self.fps
                rgb = frame.to_ndarray(format="rgb24", width=first.width, height=first.height)
                yield time_s, np.ascontiguousarray(np.rot90(rgb, self._turns), np.uint8)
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
