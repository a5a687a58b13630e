"""Matches made to succeed and to fail, each with its true error."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from trundle.arrays import Floats, Transform
from trundle.geometry.poses import exp, from_xyz_rpy
from trundle.localization.ekf import EkfState
from trundle.localization.estimate import Metrics
from trundle.localization.evidence import evidence_of
from trundle.localization.icp import corrected, match
from trundle.localization.localizability import Boundary, metrics_of
from trundle.localization.relocalization.query import Query, View, Window
from trundle.localization.relocalization.relocalizer import Relocalizer
from trundle.localization.search import LOOSE, against, best_match, fan
from trundle.localization.tracker import beyond_prior_m
from trundle.maps.store import MapStore
from trundle.maps.submap import Submap
from trundle.maps.submap_manager import load_submap

_PRIOR_SIGMA_M = 0.08
_FIELDS_OF_VIEW_DEG = (360, 360, 180, 70)


@dataclass(frozen=True, eq=False)
class Sample:
    """A scan that is not in the map, and where it was truly taken."""

    view: View
    T_map_base: Transform


@dataclass(frozen=True)
class Trial:
    metrics: Metrics
    error_m: float
    """Horizontal."""
    sigma_m: float
    """What the filter would make of it."""
    ordinary: bool
    """The start was as good as odometry usually gives."""


def run_trials(
    samples: Iterable[Sample], store: MapStore, boundary: Boundary, rng: np.random.Generator
) -> Iterator[Trial]:
    """Each scan is spoilt as streets spoil them, then matched from a good start, after wheel slip, after a kidnap
    along the street, and at the places that look most like it."""
    relocalizer = Relocalizer(store, boundary)
    for sample in samples:
        truth, submap = sample.T_map_base, load_submap(store, sample.T_map_base[:3, 3], 120.0)
        for field_of_view_deg in _FIELDS_OF_VIEW_DEG:
            view = replace(sample.view, points_base=_spoilt(sample.view, field_of_view_deg, rng))
            for _ in range(2):
                noise = rng.normal(0, 1, 6) * np.array([0.005, 0.005, 0.01, _PRIOR_SIGMA_M, _PRIOR_SIGMA_M, 0.03])
                yield _trial(view, submap, corrected(truth, noise), truth, ordinary=True)
            slip = np.concatenate([[0.0, 0.0, rng.normal(0, 0.08)], rng.normal(0, 1.2, 2), [0.0]])
            yield _trial(view, submap, corrected(truth, slip), truth)
            carried = from_xyz_rpy(rng.choice([-1, 1]) * rng.uniform(2, 35), yaw=float(rng.choice([0.0, 0.0, math.pi])))
            yield _trial(view, submap, truth @ carried, truth)
            query = Query((view,), (Window(truth[:2, 3], 60.0),))
            for fit in [f for f in relocalizer.fits(query, 0.6) if math.dist(f.T_map_base[:2, 3], truth[:2, 3]) > 1.0][
                :2
            ]:
                yield _trial(view, submap, fit.T_map_base, truth)


def _trial(view: View, submap: Submap, start: Transform, truth: Transform, ordinary: bool = False) -> Trial:
    found = match(view.points_base, submap, start, LOOSE)
    found = found if ordinary else best_match(view.points_base, against(submap), fan(start, (-0.15, 0.0, 0.15)), found)
    evidence, prior = (
        evidence_of(found, view.points_base, view.lidar_base, submap),
        EkfState.at(0, start, _PRIOR_SIGMA_M, 0.01),
    )
    fused = prior.updated(found.T_map_base, evidence.information)
    error_m = math.dist((fused if ordinary else found).T_map_base[:2, 3], truth[:2, 3])
    return Trial(metrics_of(found, evidence, beyond_prior_m(found, prior)), error_m, fused.horizontal_sigma_m, ordinary)


def _spoilt(view: View, field_of_view_deg: float, rng: np.random.Generator) -> Floats:
    """A narrower LiDAR, and by chance people close by, things that have moved, and things that are new."""
    offsets = view.points_base - view.lidar_base
    offsets = offsets[np.abs(np.degrees(np.arctan2(offsets[:, 1], offsets[:, 0]))) <= field_of_view_deg / 2]
    if len(offsets) < 20:
        return offsets + view.lidar_base
    upright = offsets[:, 2] > np.percentile(offsets[:, 2], 10) + 0.4
    share = rng.choice([0.0, rng.uniform(0.0, 0.45)])
    moved = np.zeros(len(offsets), bool)
    for centre in offsets[rng.integers(len(offsets), size=40)]:
        patch = upright & ~moved & (np.hypot(*(offsets[:, :2] - centre[:2]).T) < 3.0)
        if (moved | patch).sum() <= share * upright.sum():
            offsets[patch] *= rng.choice([rng.uniform(0.4, 0.9), rng.uniform(0.4, 0.9), rng.uniform(1.05, 1.3)])
            moved |= patch
    for _ in range(rng.choice([0, 0, 4, 16])):
        turn = exp(np.array([0.0, 0.0, rng.uniform(0, math.tau), 0.0, 0.0, 0.0]))[:2, :2]
        (along, across), range_m = (offsets[:, :2] @ turn).T, rng.uniform(1.2, 5.0)
        hidden = (along > range_m) & (np.abs(across) < 0.25 * along / range_m) & (offsets[:, 2] < along / range_m)
        blocked = offsets[hidden] * (range_m / along[hidden, None])
        offsets = np.vstack([offsets[~hidden], blocked[:8]])
    return offsets + view.lidar_base
