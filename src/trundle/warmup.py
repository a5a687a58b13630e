"""Compiles the kernels, or loads them from the cache, before the robot may move.

Each part is run on a small made-up scene, which is the surest way to reach its kernels with the right types.
"""

import subprocess
import sys
from collections.abc import Callable
from functools import partial

import numpy as np

from trundle.driver import warm_planning
from trundle.jit import can_be_cached, is_cached, kernel
from trundle.localization.dead_reckoning import DeadReckoning
from trundle.localization.ekf import EkfState
from trundle.localization.localizability import load_boundary
from trundle.localization.relocalization import branch_and_bound
from trundle.localization.relocalization.features import likeness
from trundle.localization.relocalization.query import Query, View, outline_of
from trundle.localization.relocalization.score_grid import correlate, distinct, score_grid, turned_offsets
from trundle.localization.relocalization.verification import fit_at
from trundle.localization.tracker import Tracker
from trundle.maps.places import SECTORS
from trundle.maps.submap import join_tiles
from trundle.maps.tile import TILE_CELLS
from trundle.perception.warmup import warm_actions, warm_ground, warm_horizon, warm_perception
from trundle.safety.warmup import warm_guard, warm_raw_returns
from trundle.sensors.deskew import Crop
from trundle.sensors.samples import sample_scan
from trundle.settings import Settings


def warm_localization() -> None:
    tracker, belief = Tracker(DeadReckoning(0.03), Crop.of(Settings())), EkfState.at(0, np.eye(4), 1.0, 0.1)
    attempt = tracker.attempt(sample_scan(), tracker.predict(belief, 1), join_tiles(np.zeros(3), {}))
    tracker.accept(attempt.found.score, belief.updated(np.eye(4), np.eye(6)))


def warm_relocalization() -> None:
    scan, submap = sample_scan(), join_tiles(np.zeros(3), {})
    query = Query((View(scan.points_lidar.astype(float), np.zeros(3), np.eye(4)),))
    outline = outline_of(query)
    grid, offsets = (
        score_grid(lambda _: np.ones((TILE_CELLS, TILE_CELLS), np.uint8), (0, 0), (0, 0), np.zeros(3), None),
        turned_offsets(outline.sample_m),
    )
    likeness(outline.upright_m, np.zeros((1, SECTORS), np.uint16))
    correlate(grid, offsets, np.zeros(2, int), np.ones(2, int), np.arange(1))
    distinct(branch_and_bound.search(grid, offsets, 0.1, 0.9)[0], 1)
    fit_at((0.0, 0.0, 0.0), outline, query.views, submap, load_boundary(None))


def warm_all(settings: Settings | None = None) -> None:
    """For a robot with those settings, or for any."""
    steers = settings is None or settings.robot.min_turn_radius_m > 0
    if not is_cached(_marker) and can_be_cached(_marker):
        _compile_apart(steers)
    for part in range(len(_parts(steers))):
        _warm_part(part, steers)
    _marker()


def _compile_apart(steers: bool) -> None:
    """On several cores, and so that this process is not left with the compiler's memory. A failure recurs here."""
    imports = f"import sys; sys.path[:] = {sys.path!r}; from trundle.warmup import _warm_part"
    commands = (
        [sys.executable, "-c", f"{imports}; _warm_part({part}, {steers})"] for part in range(len(_parts(steers)))
    )
    children = [subprocess.Popen(each, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) for each in commands]
    try:
        for child in children:
            child.wait()
    finally:
        for child in children:
            child.kill()


def _parts(steers: bool) -> tuple[tuple[Callable[[], None], ...], ...]:
    return (
        (partial(warm_planning, False), partial(warm_planning, steers), warm_guard),
        (warm_perception, warm_horizon, warm_raw_returns),
        (warm_localization, warm_relocalization, warm_actions, warm_ground),
    )


def _warm_part(part: int, steers: bool) -> None:
    for warm in _parts(steers)[part]:
        warm()


@kernel
def _marker() -> None:
    """It is in the cache only if the rest has been compiled since the code last changed."""
