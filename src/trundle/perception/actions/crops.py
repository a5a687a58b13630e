"""Square regions of a picture, and the networks that look at one."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from trundle.arrays import Floats, Pixels, Tensor
from trundle.inference.dispatch import Choice
from trundle.inference.model import Model
from trundle.inference.runner import Runner
from trundle.perception.framing import Framing

_SMALLEST_CROP_PX = 48


@dataclass(frozen=True)
class Region:
    x: float
    y: float
    size: float
    turn_rad: float = 0.0
    """Clockwise, from the picture's up to the person's."""

    @classmethod
    def towards(cls, centre: Floats, top: Floats) -> "Region":
        """BlazePose's: about the hips, with room beyond a point above the head."""
        dx, dy = top - centre
        return cls(float(centre[0]), float(centre[1]), 2.5 * math.hypot(dx, dy), math.atan2(dx, -dy))

    @classmethod
    def around(cls, pose: Floats) -> "Region":
        low, high = np.nanmin(pose, axis=0), np.nanmax(pose, axis=0)
        return cls(float(low[0] + high[0]) / 2, float(low[1] + high[1]) / 2, 1.35 * float((high - low).max()))

    def to_picture(self, width: int, height: int) -> Floats:
        """2 x 3, from the pixels of a crop of that size, whose height spans the region."""
        cos, sin = (self.size / height * f(self.turn_rad) for f in (math.cos, math.sin))
        turn = np.array([[cos, -sin], [sin, cos]])
        return np.column_stack([turn, (self.x, self.y) - turn @ (width / 2, height / 2)])


class CropNetwork:
    def __init__(self, model: Model, device: Choice, framing: Framing) -> None:
        self.runner: Runner[None] = Runner(model, device)
        self.framing = framing

    def run(self, rgb: Pixels, region: Region) -> tuple[list[Tensor], Floats]:
        """Its outputs, borrowed, and the transform from the crop's pixels to the picture's."""
        size = self.framing.width, self.framing.height
        to_picture, shrink = region.to_picture(*size), 1
        while region.size > 2 * shrink * size[1] and min(rgb.shape[:2]) > 8:  # Or sampling would skip pixels.
            rgb, shrink = np.asarray(cv2.pyrDown(rgb), np.uint8), 2 * shrink
        crop = cv2.warpAffine(rgb, to_picture / shrink, size, flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
        tensor = self.framing.tensor(np.asarray(crop, np.uint8))
        return list(self.runner.run(dict.fromkeys(self.runner.model.inputs, tensor), None).values()), to_picture

    def close(self) -> None:
        self.runner.close()


class CropEncoder(CropNetwork):
    def __call__(self, rgb: Pixels, pose: Floats) -> Floats | None:
        if (region := Region.around(pose)).size < _SMALLEST_CROP_PX:
            return None
        features = self.run(rgb, region)[0][0].reshape(-1).copy()
        return features if np.isfinite(features).all() else None
