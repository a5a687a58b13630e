"""A few of a run's pictures, evenly spread, with their ground classes painted on."""

import base64

import cv2
import numpy as np
from matplotlib.colors import to_rgb

from trundle.arrays import Ints, Pixels
from trundle.perception.camera_loop import Segmented
from trundle.perception.ground import Surface

OVERLAY_COLOURS = {"pavement": "#2f7fff", "road": "#e5399b", "lawn": "#35c24a"}
_SHOWN, _WIDEST = 9, 640
_OPACITY = 0.42


class Overlays:
    def __init__(self) -> None:
        self.count = 0
        self._every = 1
        self._kept: list[tuple[float, bytes]] = []

    def add(self, time_s: float, segmented: Segmented) -> None:
        if self.count % self._every == 0:
            self._kept.append((time_s, cv2.imencode(".jpg", _painted(segmented)[..., ::-1])[1].tobytes()))
            if len(self._kept) == 4 * _SHOWN:  # The run's length is not known, so thin them as it grows.
                self._kept, self._every = self._kept[::2], 2 * self._every
        self.count += 1

    def pictures(self) -> list[tuple[float, str]]:
        """Each time, with a data URL."""
        shown = [self._kept[round(k)] for k in np.linspace(0, len(self._kept) - 1, min(len(self._kept), _SHOWN))]
        return [(time_s, "data:image/jpeg;base64," + base64.b64encode(jpeg).decode()) for time_s, jpeg in shown]


def _painted(segmented: Segmented) -> Pixels:
    step = -(-segmented.mask.shape[1] // _WIDEST)
    return painted(segmented.picture.rgb[::step, ::step], segmented.surface_of_class[segmented.mask[::step, ::step]])


def painted(rgb: Pixels, surfaces: Ints) -> Pixels:
    pixels = rgb.astype(np.float32)
    for name, colour in OVERLAY_COLOURS.items():
        there = surfaces == Surface[name.upper()]
        pixels[there] += _OPACITY * (255 * np.array(to_rgb(colour)) - pixels[there])
    return pixels.astype(np.uint8)
