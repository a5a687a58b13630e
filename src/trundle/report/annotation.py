"""Poses and actions drawn on a picture."""

import cv2
import numpy as np

from trundle.arrays import Pixels
from trundle.perception.actions.skeleton import BONES
from trundle.perception.actions.streaming import UNKNOWN, Label, Sighting

_CALM, _NOTABLE, _UNSURE = (60, 220, 120), (255, 140, 40), (200, 200, 200)


def annotate(rgb: Pixels, people: list[tuple[Sighting, Label]]) -> Pixels:
    drawn, scale = rgb.copy(), max(len(rgb) / 600, 0.3)
    for sighting, label in people:
        colour = (
            _UNSURE
            if label.action == UNKNOWN
            else _NOTABLE
            if label.action in ("running", "waving", "fallen")
            else _CALM
        )
        for ends in (sighting.pose[list(bone)] for bone in BONES):
            if np.isfinite(ends).all():
                cv2.polylines(drawn, [ends.round().astype(np.int32)], False, colour, round(2 * scale), cv2.LINE_AA)
        left, top = np.nanmin(sighting.pose, axis=0)
        corner = max(round(left), 0), max(round(top - 14 * scale), round(25 * scale))
        text, font = f"{sighting.person} {label.action}", (cv2.FONT_HERSHEY_SIMPLEX, 0.9 * scale)
        (width, height), below = cv2.getTextSize(text, *font, 1)
        cv2.rectangle(drawn, (corner[0], corner[1] - height), (corner[0] + width, corner[1] + below), (0, 0, 0), -1)
        cv2.putText(drawn, text, corner, *font, colour, 1, cv2.LINE_AA)
    return drawn
