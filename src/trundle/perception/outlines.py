"""The box about each track's returns."""

import math

import numpy as np

from trundle.arrays import Floats, Ints
from trundle.jit import kernel


@kernel
def fit_boxes(columns: Floats, owners: Ints, states: Floats, boxes: Floats) -> None:
    """Along the longest axis of each filter's columns: the centre from its position, the length, width and yaw."""
    moments, spans_m = np.zeros((len(states), 6)), np.full((len(states), 4), -np.inf)
    for n in range(len(columns)):
        k = owners[n]
        if k >= 0:
            x, y = columns[n, 0] - states[k, 0, 0], columns[n, 1] - states[k, 0, 1]
            for field, value in enumerate((1.0, x, y, x * x, x * y, y * y)):
                moments[k, field] += value
    axes = np.zeros((len(states), 2))
    for k in np.flatnonzero(moments[:, 0]):
        count, x, y, xx, xy, yy = moments[k]
        boxes[k, 4] = 0.5 * math.atan2(2 * (xy - x * y / count), xx - x * x / count - yy + y * y / count)
        if states[k, 1, 0] ** 2 + states[k, 1, 1] ** 2 > 9.0:  # So fast a thing points where it goes.
            boxes[k, 4] = math.atan2(states[k, 1, 1], states[k, 1, 0])
        axes[k, 0], axes[k, 1] = math.cos(boxes[k, 4]), math.sin(boxes[k, 4])
    for n in range(len(columns)):
        k = owners[n]
        if k >= 0:
            x, y = columns[n, 0] - states[k, 0, 0], columns[n, 1] - states[k, 0, 1]
            along, across = x * axes[k, 0] + y * axes[k, 1], y * axes[k, 0] - x * axes[k, 1]
            for field, value in enumerate((along, -along, across, -across)):
                spans_m[k, field] = max(spans_m[k, field], value)
    for k in np.flatnonzero(moments[:, 0]):
        along, across = (spans_m[k, 0] - spans_m[k, 1]) / 2, (spans_m[k, 2] - spans_m[k, 3]) / 2
        boxes[k, 2], boxes[k, 3] = spans_m[k, 0] + spans_m[k, 1], spans_m[k, 2] + spans_m[k, 3]
        if boxes[k, 3] > boxes[k, 2]:
            boxes[k, 2], boxes[k, 3], boxes[k, 4] = boxes[k, 3], boxes[k, 2], boxes[k, 4] + math.pi / 2
        long = boxes[k, 2] > 1.0  # A walker's filtered place is steadier than the box about their swinging legs.
        boxes[k, 0] = long * (along * axes[k, 0] - across * axes[k, 1])
        boxes[k, 1] = long * (along * axes[k, 1] + across * axes[k, 0])
