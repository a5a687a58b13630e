"""Networks that find people and their joints: BlazePose's two, or a user's own for the joints."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.special import expit

from trundle.arrays import Floats, Pixels
from trundle.errors import BadModel
from trundle.inference.dispatch import Choice
from trundle.inference.model import Model
from trundle.perception.actions import pretrained
from trundle.perception.actions.crops import CropNetwork, Region
from trundle.perception.framing import Framing
from trundle.perception.segmentation import framing_of

FROM_BLAZEPOSE = [0, 11, 12, 13, 14, 15, 16, 23, 24, 25, 26, 27, 28]
_FROM_COCO = [0, *range(5, 17)]
_DETECTOR_PX, _LANDMARK_PX = 224, 256
_DETECTOR_LOGIT = -0.6
_MOST_DETECTIONS, _MAY_BE_HIDDEN = 8, 3
_ANCHORS = np.vstack(
    [
        np.repeat((np.indices((cells, cells))[::-1].reshape(2, -1).T + 0.5) * _DETECTOR_PX / cells, count, axis=0)
        for cells, count in ((28, 2), (14, 2), (7, 6))
    ]
)


@dataclass(frozen=True, eq=False)
class Found:
    pose: Floats
    presence: float
    """How sure the model is of the joints: 0.6 to 0.8 on a person, and seldom over 0.5 on anything else."""
    next_region: Region


class PoseModel(Protocol):
    def find(self, rgb: Pixels, region: Region) -> Found: ...

    def close(self) -> None: ...


class PersonDetector(CropNetwork):
    def __init__(self, device: Choice) -> None:
        framing = Framing(_DETECTOR_PX, _DETECTOR_PX, (0.5, 0.5, 0.5), (0.5, 0.5, 0.5))
        super().__init__(pretrained.person_detector(), device, framing)

    def detect(self, rgb: Pixels, tile: Region) -> list[Region]:
        (boxes, logits), to_picture = self.run(rgb, tile)
        likely = np.flatnonzero(logits[0, :, 0] > _DETECTOR_LOGIT)
        regions: list[Region] = []
        for index in likely[np.argsort(-logits[0, likely, 0])]:
            region = Region.towards(*_mapped(to_picture, boxes[0, index, 4:8].reshape(2, 2) + _ANCHORS[index]))
            if all(np.hypot(region.x - other.x, region.y - other.y) > 0.15 * other.size for other in regions):
                regions.append(region)
        return regions[:_MOST_DETECTIONS]


class BlazePose(CropNetwork):
    def __init__(self, device: Choice) -> None:
        super().__init__(pretrained.landmark_model(), device, Framing(_LANDMARK_PX, _LANDMARK_PX, (0, 0, 0), (1, 1, 1)))

    def find(self, rgb: Pixels, region: Region) -> Found:
        (landmarks, presence, heat), to_picture = self.run(rgb, region)
        points, chances = landmarks.reshape(-1, 5)[:, :2], expit(heat[0, FROM_BLAZEPOSE])
        joints = np.array([_refined(point, each) for point, each in zip(points[FROM_BLAZEPOSE], chances, strict=True)])
        # The network's own flag is as sure of a coat rack as of a person. Its heat maps are not.
        sharpness = np.sort(chances.max(axis=(1, 2)))[_MAY_BE_HIDDEN:].mean()
        next_region = Region.towards(*_mapped(to_picture, points[33:35]))
        return Found(_mapped(to_picture, joints), float(presence.item() * sharpness), next_region)


class CocoPose(CropNetwork):
    """A top-down model of COCO's 17 joints, which gives heat maps, or x, y in its input's pixels and a score."""

    def __init__(self, model: Model, device: Choice) -> None:
        super().__init__(model, device, framing_of(model))
        shape = next(iter(self.runner.output_shapes.values()))
        if shape[:2] != (1, 17) or not (len(shape) == 4 or shape[2:] == (3,)):
            self.close()
            raise BadModel(
                f"{model.name} gives {list(shape)}. A pose model gives [1, 17, height, width] or [1, 17, 3]."
            )

    def find(self, rgb: Pixels, region: Region) -> Found:
        (output, *_), to_picture = self.run(rgb, region)
        joints = output[0, _FROM_COCO]
        if joints.ndim == 3:
            rows, columns = np.unravel_index(joints.reshape(len(joints), -1).argmax(axis=1), joints.shape[1:])
            steps = self.framing.width / joints.shape[2], self.framing.height / joints.shape[1]
            joints = np.column_stack([np.column_stack([columns, rows]) * steps, joints.max(axis=(1, 2))])
        pose = _mapped(to_picture, joints[:, :2])
        return Found(pose, float(np.sort(joints[:, 2])[_MAY_BE_HIDDEN:].mean()), Region.around(np.nan_to_num(pose)))


def _mapped(transform: Floats, points: Floats) -> Floats:
    return points @ transform[:, :2].T + transform[:, 2]


def _refined(point: Floats, chances: Floats) -> Floats:
    """To the centre of the heat nearby, if there is enough. The regressed point lags on a fast limb."""
    step = _LANDMARK_PX / len(chances)
    left, top = np.clip(np.nan_to_num(point) // step - 3, 0, len(chances) - 7).astype(int)
    near = chances[top : top + 7, left : left + 7]
    if not near.max() > 0.5:
        return point
    return step * (np.array([near.sum(axis=0), near.sum(axis=1)]) @ np.arange(7) / near.sum() + (left, top))
