"""The costmap's free and unknown cells: a rolling grid of when each piece of ground was last known to be free."""

import math

import numpy as np

from trundle.arrays import Floats, Ints
from trundle.geometry.plane import Pose2, bearing_rad
from trundle.jit import inner_kernel, kernel
from trundle.perception.ground_segmentation import Terrain
from trundle.perception.returns import SECTORS
from trundle.robot.footprint import Footprint, gap_m

CELL_M = 0.1
UNWATCHED_S = 5.0
"""Ground that no sensor sees or encloses is trusted for this long."""
_SIDE, _RECENTRE_M = 280, 1.5
_BESIDE_OBSTACLE_CELLS = 2  # The foot of a wall is never seen well, and the wall's margin stands for it.


class GroundLayer:
    """Its clock is its own, and only runs forwards."""

    def __init__(self, body: Footprint, reach_m: float) -> None:
        self._body, self._reach_m = body, min(reach_m, _SIDE * CELL_M / 2 - _RECENTRE_M - 4 * CELL_M)
        self._free_s, self._corner, self.now_s = np.full((_SIDE, _SIDE), -np.inf), np.zeros(2), 0.0
        self._free: Ints = np.zeros((_SIDE, _SIDE), np.int8)

    def follow(self, pose: Pose2, elapsed_s: float, old_frame: Pose2 | None) -> None:
        """First in each cycle. After a gap of UNWATCHED_S, nothing is known."""
        self.now_s += elapsed_s
        if elapsed_s > UNWATCHED_S:
            self._free_s[:] = -np.inf
        corner = (np.floor(np.array(pose[:2]) / CELL_M) - _SIDE // 2) * CELL_M
        if old_frame or np.abs(corner - self._corner).max() > _RECENTRE_M:
            self._free_s = _moved(self._free_s, self._corner, corner, old_frame or (0.0, 0.0, 0.0))
            self._corner = corner

    def see(self, terrain: Terrain) -> None:
        _see(self._free_s, self._corner, terrain.vouched, terrain.rays.pose, self.now_s)

    def vouch(self, pose: Pose2, reach_m: Floats) -> None:
        """For all within a reach, which is given by degree."""
        _vouch(self._free_s, self._corner, pose, reach_m, self.now_s)

    def forget(self, x: float, y: float, radius_m: float) -> None:
        xs, ys = ((np.arange(_SIDE) + 0.5) * CELL_M + self._corner[:, None]) - [[x], [y]]
        rows = np.flatnonzero(np.abs(xs) < radius_m)
        self._free_s[rows] = np.where(xs[rows, None] ** 2 + ys**2 < radius_m**2, -np.inf, self._free_s[rows])

    def frontier(self, pose: Pose2, enclosed_m: Floats, doubts: Floats, obstacles: Floats) -> Floats:
        """(N, 2): the unknown cells that touch free ones. Last in each cycle.

        Within `enclosed_m`, by degree, nothing can arrive unseen. In the discs of `doubts`, (M, 3), something has, so
        only what is seen now is free there.
        """
        obstacles = np.ascontiguousarray(obstacles)
        self._free = _free(self._free_s, self._corner, pose, self._body, enclosed_m, doubts, self.now_s, self._reach_m)
        return _frontier(self._free, self._corner, pose, self._reach_m, obstacles)

    def occupancy(self, obstacles: Floats) -> tuple[Floats, Ints]:
        """The corner, and by x and y each cell as of the last cycle: -1 unknown, 0 free or 100 occupied."""
        grid, cells = self._free - 1, np.floor((obstacles - self._corner) / CELL_M).astype(int)
        grid[tuple(cells[((cells >= 0) & (cells < _SIDE)).all(axis=1)].T)] = 100
        return self._corner, grid


@inner_kernel
def _window(corner: Floats, pose: Pose2, reach_m: float) -> tuple[int, int, int, int]:
    i, j, cells = int((pose[0] - corner[0]) / CELL_M), int((pose[1] - corner[1]) / CELL_M), int(reach_m / CELL_M) + 2
    return max(i - cells, 1), min(i + cells + 1, _SIDE - 1), max(j - cells, 1), min(j + cells + 1, _SIDE - 1)


@inner_kernel
def _is_within(reach_m: Floats, dx: float, dy: float, yaw: float) -> bool:
    turns = (bearing_rad(dx, dy) - yaw) / math.tau + 0.5
    return bool(dx * dx + dy * dy < reach_m[int((turns - math.floor(turns)) * SECTORS) % SECTORS] ** 2)


@kernel
def _moved(free_s: Floats, corner: Floats, new_corner: Floats, old_frame: Pose2) -> Floats:
    moved, cos, sin = np.full_like(free_s, -np.inf), math.cos(old_frame[2]), math.sin(old_frame[2])
    for i in range(_SIDE):
        for j in range(_SIDE):
            x, y = new_corner[0] + (i + 0.5) * CELL_M - old_frame[0], new_corner[1] + (j + 0.5) * CELL_M - old_frame[1]
            old_i, old_j = (x * cos + y * sin - corner[0]) / CELL_M, (y * cos - x * sin - corner[1]) / CELL_M
            if 0 <= old_i < _SIDE and 0 <= old_j < _SIDE:
                moved[i, j] = free_s[int(old_i), int(old_j)]
    return moved


@kernel
def _see(free_s: Floats, corner: Floats, vouched: Floats, sensor: Pose2, now_s: float) -> None:
    for n in range(len(vouched)):
        dx, dy = sensor[0] - vouched[n, 0], sensor[1] - vouched[n, 1]
        range_m = math.sqrt(dx * dx + dy * dy) + 1e-6
        share = min(vouched[n, 2] / range_m, 1.0) / 3 / CELL_M
        x, y = (vouched[n, 0] - corner[0]) / CELL_M, (vouched[n, 1] - corner[1]) / CELL_M
        for step in range(4):
            i, j = x + step * share * dx, y + step * share * dy
            if 0 <= i < _SIDE and 0 <= j < _SIDE:
                free_s[int(i), int(j)] = now_s


@kernel
def _vouch(free_s: Floats, corner: Floats, pose: Pose2, reach_m: Floats, now_s: float) -> None:
    for i in range(_SIDE):
        for j in range(_SIDE):
            dx, dy = corner[0] + (i + 0.5) * CELL_M - pose[0], corner[1] + (j + 0.5) * CELL_M - pose[1]
            if _is_within(reach_m, dx, dy, pose[2]):
                free_s[i, j] = now_s


@kernel
def _free(
    free_s: Floats, corner: Floats, pose: Pose2, body: Footprint, enclosed_m: Floats, doubts: Floats, now_s: float,
    reach_m: float,
) -> Ints:  # fmt: skip
    """Ground under the robot is noted as free, and ground that has gone unwatched is forgotten."""
    free, cos, sin = np.zeros((_SIDE, _SIDE), np.int8), math.cos(pose[2]), math.sin(pose[2])
    first_i, end_i, first_j, end_j = _window(corner, pose, reach_m)
    for i in range(first_i, end_i):
        for j in range(first_j, end_j):
            x, y = corner[0] + (i + 0.5) * CELL_M, corner[1] + (j + 0.5) * CELL_M
            dx, dy = x - pose[0], y - pose[1]
            if dx * dx + dy * dy < body.radius_m**2 and gap_m(body, dx, dy, cos, sin, 0.0) < 0.0:
                free_s[i, j] = now_s
            age_s = now_s - free_s[i, j]
            if UNWATCHED_S < age_s < np.inf and not _is_within(enclosed_m, dx, dy, pose[2]):
                free_s[i, j] = age_s = -np.inf
            free[i, j] = abs(age_s) < np.inf
            for k in range(len(doubts) if age_s > 0.15 else 0):
                free[i, j] &= (x - doubts[k, 0]) ** 2 + (y - doubts[k, 1]) ** 2 > doubts[k, 2] ** 2
    return free


@kernel
def _frontier(free: Ints, corner: Floats, pose: Pose2, reach_m: float, obstacles: Floats) -> Floats:
    """One or two unknown cells among free ones lie between rays, and are no hole."""
    first_i, end_i, first_j, end_j = _window(corner, pose, reach_m)
    taken = np.zeros((_SIDE, _SIDE), np.bool_)
    for n in range(len(obstacles)):
        x, y = (obstacles[n, 0] - corner[0]) / CELL_M, (obstacles[n, 1] - corner[1]) / CELL_M
        if max(first_i, 2) <= x < min(end_i, _SIDE - 2) and max(first_j, 2) <= y < min(end_j, _SIDE - 2):
            for i in range(int(x) - _BESIDE_OBSTACLE_CELLS, int(x) + _BESIDE_OBSTACLE_CELLS + 1):
                for j in range(int(y) - _BESIDE_OBSTACLE_CELLS, int(y) + _BESIDE_OBSTACLE_CELLS + 1):
                    taken[i, j] |= (i + 0.5 - x) ** 2 + (j + 0.5 - y) ** 2 < _BESIDE_OBSTACLE_CELLS**2
    found, count = np.empty(((end_i - first_i) * (end_j - first_j), 2)), 0
    for i in range(first_i + 1, end_i - 1):
        for j in range(first_j + 1, end_j - 1):
            if free[i, j] or taken[i, j] or not (free[i - 1, j] | free[i + 1, j] | free[i, j - 1] | free[i, j + 1]):
                continue
            around = 0
            for k in range(9):
                around += free[i + k // 3 - 1, j + k % 3 - 1]
            if around < 7:
                found[count, 0], found[count, 1] = corner[0] + (i + 0.5) * CELL_M, corner[1] + (j + 0.5) * CELL_M
                count += 1
    return found[:count].copy()
