"""Compiled loops beside plain versions of them."""

import math

import numpy as np
import pytest
import shapely
from scipy import ndimage
from scipy.spatial import KDTree

from trundle.geometry.normals import fit_planes
from trundle.geometry.plane import Polyline, bearing_rad
from trundle.geometry.poses import from_xyz_rpy
from trundle.perception.clusters import clusters
from trundle.perception.obstacles import columns_of
from trundle.perception.outliers import without_outliers
from trundle.perception.returns import directions_of, in_order
from trundle.sim.bodies import Body, hit_bodies


def test_a_bearing_is_atan2():
    points = np.vstack([np.random.default_rng(0).normal(size=(500, 2)), [(0, 0), (1, 0), (-1, 0), (0, 1), (0, -1)]])
    assert [bearing_rad(x, y) for x, y in points] == pytest.approx(np.arctan2(*points.T[::-1]), abs=2e-5)


def test_a_polyline_agrees_with_shapely():
    rng = np.random.default_rng(1)
    points = np.repeat(rng.normal(size=(20, 2)).cumsum(axis=0), 2, axis=0)
    ours, theirs = Polyline(points), shapely.LineString(points)
    for station_m, point in zip(rng.uniform(0, theirs.length + 2, 50), rng.normal(0, 3, (50, 2)), strict=True):
        assert ours.at(station_m) == pytest.approx(theirs.interpolate(station_m).coords[0])
        assert ours.station_of(point) == pytest.approx(theirs.project(shapely.Point(point)))
        assert ours.station_of(point, 3, 9) == pytest.approx(
            3 + shapely.LineString(ours.cut(3, 9)).project(shapely.Point(point))
        )
    assert Polyline(points[:1]).at(-1.0) == pytest.approx(points[0])


def test_clusters_are_the_connected_cells():
    points = np.random.default_rng(2).uniform(-4, 4, (450, 2))
    columns = columns_of(np.column_stack([points, np.ones(450)]), 0.0, 0.0, 1.1)
    points, reach_m = columns[:, :2], np.hypot(*columns[:, :2].T).max() + 0.18
    cells, occupied = tuple(((points + reach_m) / 0.18).astype(int).T), np.zeros((70, 70), bool)
    occupied[cells] = True
    labels = ndimage.label(occupied, np.ones((3, 3)))[0][cells]
    groups = [points[labels == label] for label in set(labels) if (labels == label).sum() > 1]
    centres = sorted((group.mean(axis=0) for group in groups), key=lambda centre: math.hypot(*centre))
    assert clusters(columns, np.zeros(len(columns), np.int8), 0.0, 0.0)[1][:, :2] == pytest.approx(np.array(centres))


@pytest.mark.parametrize("pitch_rad", [0.0, 0.4, 1.4])
def test_rays_in_bundles_meet_the_same_bodies_as_single_rays(pitch_rad):
    rng, (azimuths, elevations) = np.random.default_rng(3), np.mgrid[0 : math.tau : 200j, -0.5:0.5:8j].reshape(2, -1)
    directions = np.column_stack([np.cos(azimuths), np.sin(azimuths), np.tan(elevations)]) * np.cos(elevations)[:, None]
    rays = np.tile([0.0, 0, 1], (1600, 1)), directions @ from_xyz_rpy(pitch=pitch_rad)[:3, :3].T, azimuths / 63
    bodies = [Body("person", tuple(rng.normal(0, 2, 3)), rng.normal(size=2), 0.0, 0.5, 0.5, 1.8) for _ in range(30)]
    single_m, bundled_m = np.full((2, 1600), 99.0)
    hit_bodies(bodies, *rays, single_m)
    hit_bodies(bodies, *rays, bundled_m, 8)
    assert (single_m < 99).sum() > 100
    assert (single_m == bundled_m).all()


def test_an_outlier_is_a_return_with_too_few_others_near_it_in_three_sectors():
    rng = np.random.default_rng(4)
    bearings, ranges_m = rng.uniform(-0.1, 0.1, 3000), np.append(rng.normal(3, 0.03, 2950), rng.uniform(0.3, 20, 50))
    points = np.column_stack([ranges_m * np.cos(bearings), ranges_m * np.sin(bearings), rng.uniform(-1, 1, 3000)])
    sectors, elevations = directions_of(points, np.zeros(3), np.eye(3))
    together = np.abs(sectors[:, None].astype(int) - sectors) <= 1
    together &= np.abs(ranges_m[:, None] - ranges_m) < 0.1 + 0.02 * ranges_m[:, None]
    together &= np.abs(points[:, 2:] - points[:, 2]) < 0.03 + 0.04 * ranges_m[:, None]
    kept = together.sum(axis=1) > np.select([ranges_m < 1.2, ranges_m < 15], [4, 2], 0)
    found = without_outliers(in_order(points, np.zeros(3), np.eye(3), sectors, elevations, 360))
    assert 10 < np.count_nonzero(~kept) < 50
    assert found.z_m.tolist() == [points[n, 2] for n in np.lexsort((elevations, sectors)) if kept[n]]


@pytest.mark.parametrize(
    "sizes_m", [(0.3, 0.3, 0.01), (0.3, 0.1, 0.05), (0.3, 0.3, 0.0), (0.3, 0.0, 0.0), (0.0, 0.0, 0.0)]
)
def test_a_plane_is_the_least_axis_of_the_reweighted_neighbours(sizes_m):
    points = np.random.default_rng(5).uniform(-1, 1, (16, 3)) * sizes_m @ from_xyz_rpy(roll=1, pitch=2, yaw=3)[:3, :3]
    _, normals, flatness = fit_planes(KDTree(points), points[:1])
    first = np.linalg.eigh(np.cov(points.T, bias=True))[1][:, 0]
    covariance = np.cov(points.T, bias=True, aweights=1 / (1 + ((points - points[0]) @ first / 0.1) ** 2))
    thin_m, wide_m, _ = np.sqrt(np.linalg.eigvalsh(covariance).clip(0))
    assert np.linalg.norm(normals[0]) == pytest.approx(1)
    assert normals[0] @ covariance @ normals[0] == pytest.approx(thin_m**2, abs=1e-9)
    assert flatness[0] == pytest.approx(1 - (thin_m + 0.01) / (wide_m + 0.01), abs=1e-4)


def test_lone_pairs_of_points_have_finite_planes():
    rng = np.random.default_rng(6)
    firsts = rng.uniform(0, 2000, (50_000, 3))
    points = np.vstack([firsts, firsts + rng.uniform(-1, 1, firsts.shape)])
    assert all(np.isfinite(each).all() for each in fit_planes(KDTree(points), firsts))
