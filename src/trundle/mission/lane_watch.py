"""Where on the road a vehicle that is not seen may be, and what stands there.

Where the lanes lie is never sure, so a strip is tried every half metre. An unseen vehicle comes in from beyond the
robot's sight or from a side road, moves towards the crossing, and is ruled out wherever its place is seen to be empty.
So a shadow whose entrance is watched soon holds nothing.
"""

import math
from collections import deque

import numpy as np
from scipy import ndimage

from trundle.arrays import Bools, Floats
from trundle.geometry.plane import bearing_rad
from trundle.jit import kernel
from trundle.mission.site import AXIS_M, Site
from trundle.mission.traffic import STOPPED_MPS, Threat
from trundle.perception.surroundings import TALL_CLOSE_M, TALL_SPACINGS_M
from trundle.perception.track import Track

_REACTION_S, _COMFORTABLE_BRAKING_MPS2, _SPARE_M = 1.0, 2.5, 6.0  # Of a driver who is not alarmed.
_STRIP_M, _CELL_M, _BINS = 0.5, 0.35, 2880
_HALF_VEHICLE_M, _VEHICLE_CELLS = 0.9, 9  # The smallest car.
_SLOWEST_MPS = 3.0  # Whoever is slower can stop at once.
_STANDS_S, _PARKED_S = 2.0, 3.5  # The side of a slow car stays in one place for a second, but not for several.
_LONGEST_GAP_S, _TURNS_IN_S = 0.5, 1.5
_KERBSIDE_M, _PARKING_M, _LEAST_LANE_M, _LEAST_PARKING_M = (0.15, 1.0), 2.9, 2.75, 1.6
_KEEPS_OUT_SHARE, _KEEPS_OUT_M = 0.4, 1.95  # From the kerb to the middle of a car: of a wide lane; at most.
_GIVES_WAY_WITHIN_M, _FEWEST_CAR_CELLS = 10.0, 12  # Someone who stands takes fewer.
_LIVE_AFTER = 5  # Sightings of a vehicle that drives in a strip.
_UNSEEN_WEIGHT, _UNSEEN_FOR_S = 0.05, 2.0


def sight_needed_m(road_speed_mps: float) -> float:
    """From there, a driver at the limit who only now comes into view can still stop gently."""
    return road_speed_mps * _REACTION_S + road_speed_mps**2 / (2 * _COMFORTABLE_BRAKING_MPS2) + _SPARE_M


class LaneWatch:
    """Its grids are [strip, cell], with the cells from one end of the robot's sight to the other."""

    def __init__(self, site: Site, road_speed_mps: float) -> None:
        self._site, self._speed_mps, self._width_m = site, road_speed_mps, site.width_m
        self._half = round(min(sight_needed_m(road_speed_mps) + 3.0, AXIS_M) / _CELL_M)
        self._across_m = np.arange(0.0, self._width_m + _STRIP_M / 2, _STRIP_M)
        self._along_m = (np.arange(2 * self._half) - self._half + 0.5) * _CELL_M
        grid = np.stack(np.meshgrid(self._across_m, self._along_m, indexing="ij"), axis=-1)
        self._cells_map, ends = site.to_map(grid).reshape(-1, 2), site.at(np.array(site.kerbs_m))
        self._beyond_m = self._along_m - np.interp(self._across_m, *ends.T)[:, None]
        from_kerb_m = min(max(_LEAST_LANE_M / 2, _KEEPS_OUT_SHARE * self._width_m / site.lanes), _KEEPS_OUT_M)
        self._is_lane = np.abs(self._across_m - self._width_m / 2) <= max(self._width_m / 2 - from_kerb_m, _STRIP_M)
        for island_m in site.islands_m:
            from_m, to_m = site.at(np.array(island_m))[:, 0]
            self._is_lane &= (self._across_m < from_m) | (self._across_m > to_m)
        self._has_parking = not site.rails and self._width_m >= _LEAST_LANE_M * site.lanes + _LEAST_PARKING_M
        entries_m = np.array([*site.mouths_m, *site.ends_m])
        self._mouths = np.abs(self._along_m[:, None] - entries_m).min(axis=1) < 1.5
        self._is_road = (self._along_m > site.ends_m[0]) & (self._along_m < site.ends_m[1])
        self._possible, self._stood_s = np.ones(self._beyond_m.shape, bool), np.zeros(self._beyond_m.shape)
        self._hidden_s, self._standing, self._closed = np.zeros(self._beyond_m.shape), ~self._possible, ~self._possible
        self._driven, self._parked = np.zeros(len(self._across_m)), np.empty((0, 2))
        self._vehicles: list[Track] = []
        self._edges_m = deque[float](maxlen=100)
        """Of what is parked. Passing traffic takes points off it, or adds some."""
        self._last_s, self._owed_m = -math.inf, 0.0

    def see(self, t: float, lidar_map: Floats, tall_map: Floats, tall: Floats, tracks: list[Track]) -> None:
        """`tall` and `tracks` are in the road's frame."""
        elapsed_s, self._last_s = t - self._last_s, t
        if not 0.0 < elapsed_s < _LONGEST_GAP_S:
            self._possible[:], self._stood_s[:], elapsed_s = True, 0.0, 0.0
        self._vehicles = [each for each in tracks if each.kind != "person" and each.speed_mps >= STOPPED_MPS]
        hidden = hidden_among(self._cells_map - lidar_map, tall_map - lidar_map).reshape(self._possible.shape)
        self._standing, new = self._note_standing(tall, tracks, hidden, elapsed_s)
        if edge_m := self._parked_edge_m():
            self._edges_m.append(edge_m)
        else:
            self._edges_m.clear()
        # A vehicle shows unless the whole of its breadth and length is hidden.
        hidden = ndimage.minimum_filter(hidden, (3, _VEHICLE_CELLS), mode="nearest")
        hidden = ndimage.maximum_filter1d(hidden, _VEHICLE_CELLS, axis=1)
        self._possible = self._moved_on(elapsed_s) | new
        self._hidden_s = (self._hidden_s + elapsed_s) * hidden
        self._possible |= self._mouths & (self._hidden_s > _TURNS_IN_S)
        self._possible[:, [0, -1]] = True
        for each in self._vehicles:
            self._possible[self._strips_of(each), np.abs(self._along_m - each.y).argmin()] |= each.y * each.vy < 0.0
            self._driven[np.abs(self._across_m - each.x).argmin()] += (
                abs(each.vy) > 2.0 and 0.0 < each.x < self._width_m
            )
        self._closed = ndimage.maximum_filter(self._standing, (5, _VEHICLE_CELLS))
        self._possible &= hidden & ~self._closed & self._is_road

    def unseen(self, within_m: float) -> list[Threat]:
        """For each strip in which an unseen vehicle may be so near. None comes through one that is seen, or stands."""
        possible = self._possible & self._is_lane[:, None] & (self._beyond_m * self._site.flow <= 0.0)
        for side in (self._beyond_m, -self._beyond_m):
            possible &= side < np.where(self._closed & (side > 0.0), side, np.inf).min(axis=1, keepdims=True)
        for each in self._vehicles:
            strips = self._strips_of(each)
            own_m = self._beyond_m[strips, np.abs(self._along_m - each.y).argmin(), None]
            possible[strips] &= self._beyond_m[strips] * np.sign(own_m) < np.abs(own_m) - each.length_m / 2 - 2.0
        ranges_m = np.where(possible, np.abs(self._beyond_m), np.inf).min(axis=1)
        return [
            Threat(
                (across_m - _HALF_VEHICLE_M, across_m + _HALF_VEHICLE_M),
                (first_s, first_s + _UNSEEN_FOR_S),
                _UNSEEN_WEIGHT,
            )
            for across_m, first_s in zip(self._across_m.tolist(), (ranges_m / self._speed_mps).tolist(), strict=True)
            if first_s * self._speed_mps < within_m
        ]

    def shelter_m(self) -> float:
        """How far out from the near kerb the nearest parked vehicles reach; 0 if that ground may be a live lane."""
        if not self._has_parking:
            return 0.0
        edge_m = float(np.median(self._edges_m or 0.0))
        is_live = self._driven[self._across_m < edge_m - _HALF_VEHICLE_M + _STRIP_M / 2].sum() >= _LIVE_AFTER
        return edge_m * (edge_m < _PARKING_M and not is_live)

    def _parked_edge_m(self) -> float:
        edges_m = [0.0]
        for side in (1.0, -1.0):
            across_m, along_m = (self._parked[self._parked[:, 1] * side > 0.0] * (1.0, side)).T
            if (kerbside := (across_m > _KERBSIDE_M[0]) & (across_m < _KERBSIDE_M[1])).any():
                end_m = np.sort(
                    across_m[(np.abs(along_m - along_m[kerbside].min()) < 1.0) & (across_m > _KERBSIDE_M[0])]
                )
                edges_m.append(float(end_m[np.argmax(np.diff(end_m, append=np.inf) > 0.6)]))
        return max(edges_m)

    def waiting_m(self) -> list[float]:
        """How far across each vehicle begins that stands in a lane near the crossing, and so may move off."""
        things = ndimage.label(self._standing & (np.abs(self._beyond_m) < _GIVES_WAY_WITHIN_M))[0]
        sizes, lanes_end_m = np.bincount(things.ravel())[1:], self._width_m - _PARKING_M * self._has_parking
        edges_m = self._across_m[[box[0].start for box in ndimage.find_objects(things) if box]] - _STRIP_M / 2
        return edges_m[(sizes >= _FEWEST_CAR_CELLS) & (edges_m < lanes_end_m)].tolist()

    def _strips_of(self, vehicle: Track) -> Bools:
        return np.abs(self._across_m - vehicle.x) < 2 * _HALF_VEHICLE_M

    def _note_standing(self, tall: Floats, tracks: list[Track], hidden: Bools, elapsed_s: float) -> tuple[Bools, Bools]:
        """What stands on the road, which nothing drives through; and what may be a vehicle that is not yet tracked."""
        for each in (each for each in tracks if each.speed_mps >= STOPPED_MPS):
            tall = tall[(np.abs(tall[:, 1] - each.y) > each.length_m / 2 + 1.0) | (np.abs(tall[:, 0] - each.x) > 1.5)]
        cells = np.floor(tall / (_STRIP_M, _CELL_M) + (0.5, self._half)).astype(int)
        inside = ((cells >= 0) & (cells < hidden.shape)).all(axis=1)
        taken, own = np.zeros(hidden.shape, bool), tuple(cells[inside].T)
        taken[own] = True
        taken = ndimage.maximum_filter(taken, 3)
        # What a passing car hides for a moment is still there.
        self._stood_s = np.where(taken, self._stood_s + elapsed_s, np.maximum(self._stood_s - elapsed_s, 0.0) * hidden)
        self._stood_s = np.minimum(self._stood_s, 2 * _PARKED_S)
        self._parked = tall[inside][self._stood_s[own] > _PARKED_S]
        return ndimage.minimum_filter(self._stood_s > _STANDS_S, (3, 1), mode="nearest"), taken & (
            self._stood_s < _STANDS_S
        )

    def _moved_on(self, elapsed_s: float) -> Bools:
        self._owed_m += _SLOWEST_MPS * elapsed_s
        least, self._owed_m = int(self._owed_m // _CELL_M), self._owed_m % _CELL_M
        moved, count = np.zeros_like(self._possible), self._possible.shape[1]
        from_right, from_left = self._possible & (self._beyond_m < 0.0), self._possible & (self._beyond_m > 0.0)
        for cells in range(least, math.ceil(self._speed_mps * elapsed_s / _CELL_M - 0.05) + 1):
            moved[:, cells:] |= from_right[:, : count - cells] & (self._beyond_m[:, cells:] < 0.0)
            moved[:, : count - cells] |= from_left[:, cells:] & (self._beyond_m[:, : count - cells] > 0.0)
        return moved


@kernel
def hidden_among(cells: Floats, tall: Floats) -> Bools:
    """Which cells lie behind tall points. Both are (N, 2), from the LiDAR."""
    nearest_m, hidden, per_rad = np.full(_BINS, np.inf), np.zeros(len(cells), np.bool_), _BINS / math.tau
    for n in range(len(tall)):
        range_m = math.sqrt(tall[n, 0] ** 2 + tall[n, 1] ** 2) + 1e-3
        # Each point stands for its neighbours, and a LiDAR's columns are a third of a degree apart.
        half_m = 0.55 * TALL_SPACINGS_M[int(range_m > TALL_CLOSE_M - 1.0)]
        middle = bearing_rad(tall[n, 0], tall[n, 1]) * per_rad + _BINS
        half = min(max(half_m / range_m, 0.0035), 0.5) * per_rad
        for k in range(int(middle - half), int(middle + half) + 1):
            nearest_m[k % _BINS] = min(nearest_m[k % _BINS], range_m)
    for n in range(len(cells)):
        k = int(bearing_rad(cells[n, 0], cells[n, 1]) * per_rad + _BINS) % _BINS
        hidden[n] = cells[n, 0] ** 2 + cells[n, 1] ** 2 > nearest_m[k] ** 2
    return hidden
