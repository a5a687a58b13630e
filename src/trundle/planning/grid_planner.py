"""A* on the costmap: costs from clearance, and a grid path made smooth enough to drive."""

import math

import numpy as np

from trundle.arrays import Floats, Ints
from trundle.geometry.plane import Polyline
from trundle.jit import inner_kernel, kernel
from trundle.perception.costmap import COMFORT_M, Costmap, footprint_fits, nearest_to, point_clearance_m
from trundle.planning.astar import MAX_COST, cheapest_path
from trundle.robot.chassis import Limits

SPACING_M = 0.1  # Of every path: no obstacle fits between two footprints.
_SQUEEZE_COST = 3.0  # A metre with no room to spare is worth this much detour.
_ESCAPE_COST = 10.0  # Where the robot does not fit but stands already, or has been stuck.
_GOAL_SLACK_M = 1.5  # A point of the line may lie in an obstacle, and beside it is as good.
_BAND_ROUNDS, _BAND_PUSH_M = 30, 0.02  # Enough to round a corner over half a metre.


def plan_on_grid(costmap: Costmap, limits: Limits, start: Floats, goal: Floats, shunned: Floats) -> tuple[Floats, bool]:
    """A smooth path, and whether it gets to the goal or to the nearest place to it where the robot fits.

    If not, it gets as near as it can. `shunned` holds places where the robot got stuck; they cost more.
    """
    origin = np.array([costmap.x0_m, costmap.y0_m])
    entries, costs = _grid(costmap, limits, start, shunned)
    first, last = (np.clip((xy - origin) // costmap.cell_m, 0, len(costs) - 1).astype(int) for xy in (start, goal))
    end = last if entries[tuple(last)] else _nearest_open(entries, last, first, round(_GOAL_SLACK_M / costmap.cell_m))
    cells = cheapest_path(entries, costs, (int(first[0]), int(first[1])), (int(end[0]), int(end[1])))
    path = np.vstack([start, origin + (cells[1:] + 0.5) * costmap.cell_m])
    if math.dist(path[-1], goal) < costmap.cell_m:
        path = np.vstack([path[: max(len(path) - 1, 1)], goal])
    straightened = Polyline(_shortcut(path, costs, origin, costmap.cell_m))
    return relaxed(costmap, limits, straightened.resampled(SPACING_M)), bool((cells[-1] == end).all())


def _nearest_open(entries: Ints, cell: Ints, start: Ints, reach: int) -> Ints:
    corner = np.maximum(cell - reach, 0)
    cells = corner + np.argwhere(entries[corner[0] : cell[0] + reach + 1, corner[1] : cell[1] + reach + 1])
    return cells[np.argmin(np.hypot(*(cells - cell).T) + 0.05 * np.hypot(*(cells - start).T))] if len(cells) else cell


@inner_kernel
def squeeze_cost(limits: Limits, clearance_m: float) -> float:
    """Per metre: 1 in the open, and more as the sides come near obstacles."""
    tightness = min(max(1.0 - (clearance_m - limits.footprint.half_width_m - limits.margin_m) / COMFORT_M, 0.0), 2.0)
    return 1.0 + _SQUEEZE_COST * tightness**3


@inner_kernel
def path_cost(costmap: Costmap, limits: Limits, path: Floats) -> float:
    cost = 0.0
    for n in range(1, len(path)):
        length_m = math.hypot(path[n, 0] - path[n - 1, 0], path[n, 1] - path[n - 1, 1])
        cost += length_m * squeeze_cost(limits, point_clearance_m(costmap, path[n, 0], path[n, 1]))
    return cost


@kernel
def _grid(costmap: Costmap, limits: Limits, start: Floats, shunned: Floats) -> tuple[Ints, Floats]:
    entries = np.full(costmap.nearest.shape, 255, np.uint8)
    costs = np.ones(costmap.nearest.shape, np.float32)
    radius_m = limits.footprint.radius_m
    # The middle of a gap can lie half a cell from any cell's centre.
    needed_m = limits.margin_m - 0.4 * costmap.cell_m
    narrowest_m = limits.footprint.inner_radius_m + needed_m
    escape_m = min(point_clearance_m(costmap, start[0], start[1]), narrowest_m) - costmap.cell_m
    for i in range(len(entries)):
        for j in range(len(entries)):
            if costmap.nearest[i, j] < 0:
                continue
            x, y = costmap.x0_m + (i + 0.5) * costmap.cell_m, costmap.y0_m + (j + 0.5) * costmap.cell_m
            clearance_m = math.sqrt(costmap.squared_m2[i, j])
            costs[i, j] = squeeze_cost(limits, clearance_m)
            if clearance_m < radius_m + needed_m:
                entries[i, j] = _fitting_steps(costmap, limits, x, y, needed_m) if clearance_m > narrowest_m else 0
                near_start = (x - start[0]) ** 2 + (y - start[1]) ** 2 < radius_m**2
                if entries[i, j] != 255 and near_start and clearance_m > escape_m:  # Never trap it where it stands.
                    costs[i, j] += 0.0 if entries[i, j] else _ESCAPE_COST
                    entries[i, j] = 255
    reach = math.ceil(radius_m / costmap.cell_m)
    for n in range(len(shunned)):
        ci, cj = (
            int((shunned[n, 0] - costmap.x0_m) / costmap.cell_m),
            int((shunned[n, 1] - costmap.y0_m) / costmap.cell_m),
        )
        for i in range(max(ci - reach, 0), min(ci + reach + 1, len(costs))):
            for j in range(max(cj - reach, 0), min(cj + reach + 1, len(costs))):
                costs[i, j] = min(
                    costs[i, j] + _ESCAPE_COST * max(1.0 - math.hypot(i - ci, j - cj) / reach, 0.0), MAX_COST
                )
    return entries, costs


_HEADINGS = np.array([(math.cos(k * math.pi / 8), math.sin(k * math.pi / 8)) for k in range(16)])
_BETWEEN_FIRST = np.array([*range(1, 16, 2), *range(0, 16, 2)])  # A heading between two steps serves both.


@inner_kernel
def _fitting_steps(costmap: Costmap, limits: Limits, x: float, y: float, needed_m: float) -> int:
    """The steps for which the footprint fits here, facing within a sixteenth of a turn of them."""
    steps, shape = 0, limits.footprint
    either_way = shape.is_box and shape.front_m == shape.rear_m and shape.middle_y_m == 0.0
    for k in _BETWEEN_FIRST:
        served = 1 << k // 2 | 1 << (k + 1) // 2 % 8
        served = (served * 17 | served >> 4) & 255 if either_way else served
        if either_way and k >= 8:
            continue
        if steps & served != served and footprint_fits(
            costmap, limits, x, y, _HEADINGS[k, 0], _HEADINGS[k, 1], needed_m
        ):
            steps |= served
    return steps


@kernel
def _shortcut(path: Floats, costs: Floats, origin: Floats, cell_m: float) -> Floats:
    """Replace stretches of the staircase by straight lines that cost no more."""
    along = np.zeros(len(path))
    for n in range(1, len(path)):
        along[n] = along[n - 1] + _line_cost(costs, origin, cell_m, path, n - 1, n)
    kept = [0]
    while kept[-1] < len(path) - 1:
        first = kept[-1]
        last = first + 1
        for n in range(first + 4, len(path) + 3, 4):
            end = min(n, len(path) - 1)
            if _line_cost(costs, origin, cell_m, path, first, end) > along[end] - along[first] + 1e-6:
                break
            last = end
        kept.append(last)
    return path[np.array(kept)]


@inner_kernel
def _line_cost(costs: Floats, origin: Floats, cell_m: float, path: Floats, first: int, last: int) -> float:
    dx, dy = path[last, 0] - path[first, 0], path[last, 1] - path[first, 1]
    length_m = math.hypot(dx, dy)
    steps, total = max(int(length_m / cell_m), 1), 0.0
    for step in range(1, steps + 1):
        i = int((path[first, 0] + dx * step / steps - origin[0]) / cell_m)
        j = int((path[first, 1] + dy * step / steps - origin[1]) / cell_m)
        total += costs[min(max(i, 0), len(costs) - 1), min(max(j, 0), len(costs) - 1)]
    return total * length_m / steps


@kernel
def relaxed(costmap: Costmap, limits: Limits, path: Floats) -> Floats:
    """An elastic band: each point is drawn between its neighbours and pushed off obstacles."""
    band = path.copy()
    comfortable_m = limits.footprint.half_width_m + limits.margin_m + COMFORT_M
    for _ in range(_BAND_ROUNDS):
        for n in range(1, len(band) - 1):
            x = (band[n - 1, 0] + 2.0 * band[n, 0] + band[n + 1, 0]) / 4
            y = (band[n - 1, 1] + 2.0 * band[n, 1] + band[n + 1, 1]) / 4
            # It is the body's middle that needs the room, and the base frame may be to one side of that.
            tx, ty = band[n + 1, 0] - band[n - 1, 0], band[n + 1, 1] - band[n - 1, 1]
            aside = limits.footprint.middle_y_m / math.sqrt(tx * tx + ty * ty + 1e-12)
            nearest = nearest_to(costmap, x - aside * ty, y + aside * tx)
            if nearest >= 0:
                dx, dy = x - aside * ty - costmap.points[nearest, 0], y + aside * tx - costmap.points[nearest, 1]
                clearance_m = max(math.hypot(dx, dy), 1e-6)
                push_m = _BAND_PUSH_M * min(max(comfortable_m - clearance_m, 0.0) / COMFORT_M, 1.2) ** 3
                x, y = x + push_m * dx / clearance_m, y + push_m * dy / clearance_m
            band[n, 0], band[n, 1] = x, y
    return band
