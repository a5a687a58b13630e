"""What a segmentation network is trained to lessen."""

import logging

import numpy as np
import torch
from torch import Tensor

from trundle.errors import InputError
from trundle.models.labelled import NO_LABELS
from trundle.training.augment import Views
from trundle.training.device import DEVICE

_log = logging.getLogger(__name__)


class SegmentationLoss:
    """Cross entropy that favours rare classes, plus a smooth stand-in for the mean IoU.

    A label that may be several classes says only what the pixel is not: to favour a rare class there would feed the
    network's own guesses, until it saw poles everywhere.
    """

    def __init__(self, views: Views) -> None:
        if not (counts := views.class_pixels).any():
            raise InputError(NO_LABELS)
        for name in np.array(views.classes)[counts == 0]:
            _log.warning("No label holds the class '%s', so the model will not learn it.", name)
        self._weights = torch.tensor(1 / np.log(1.15 + counts / counts.sum()), dtype=torch.float32, device=DEVICE)

    def __call__(self, scores: Tensor, allowed: Tensor) -> Tensor:
        scores, allowed = _by_pixel(scores), _by_pixel(allowed)
        breadth = allowed.sum(1, keepdim=True)
        is_labelled = breadth > 0
        aim = (scores.detach() - 1e4 * (is_labelled & ~allowed)).softmax(1)
        weights = torch.where(allowed, self._weights, self._weights.max()).amin(1) * is_labelled[:, 0]
        is_known = is_labelled & ((breadth == 1) | ~allowed)
        log_chances = scores.log_softmax(1)
        entropy = -((aim * log_chances).sum(1) @ weights) / weights.sum().clamp(min=1)
        chances, aim = log_chances.exp() * is_known, aim * is_known
        overlap, area = (chances * aim).sum(0), aim.sum(0)
        iou, is_there = overlap / (area + chances.sum(0) - overlap + 1), area > 1
        return entropy + ((1 - iou) * is_there).sum() / is_there.sum().clamp(min=1)


def _by_pixel(values: Tensor) -> Tensor:
    """Every other row and column says as much, for a quarter of the work."""
    return values[..., ::2, ::2].permute(0, 2, 3, 1).flatten(0, 2)
