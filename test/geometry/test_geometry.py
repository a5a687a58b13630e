import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.linalg import expm

from trundle.errors import MissingTransform
from trundle.geometry import poses
from trundle.geometry.frames import TransformTree
from trundle.geometry.geodesy import GeodeticOrigin, fit_origin
from trundle.geometry.nearness import are_near
from trundle.geometry.plane import Polyline, drive, frame_between, to_world
from trundle.geometry.trajectory import Trajectory
from trundle.geometry.voxels import centroids, thin

twists = st.lists(st.floats(-1.8, 1.8), min_size=6, max_size=6).map(np.array)


@settings(derandomize=True, deadline=None)
@given(twists)
def test_exp_is_the_matrix_exponential_and_log_undoes_it(twist):
    x, y, z, *shift = twist
    T = poses.exp(twist)
    assert (
        pytest.approx(
            expm(np.array([[0, -z, y, shift[0]], [z, 0, -x, shift[1]], [-y, x, 0, shift[2]], [0] * 4])), abs=1e-8
        )
        == T
    )
    assert poses.log(T) == pytest.approx(twist, abs=1e-6)
    assert poses.inverse(T) @ T == pytest.approx(np.eye(4), abs=1e-9)


@pytest.mark.parametrize("angle", ["roll", "pitch", "yaw"])
def test_log_of_a_half_turn(angle):
    T = poses.from_xyz_rpy(1, 2, 3, **{angle: math.pi})
    assert poses.exp(poses.log(T)) == pytest.approx(T, abs=1e-9)


def test_a_trajectory_interpolates_along_the_arc_and_stops_at_its_reach():
    track = Trajectory([(10**9, poses.from_xyz_rpy(1, 1, yaw=math.pi / 2)), (0, np.eye(4))])
    assert poses.planar(track.at(5 * 10**8, 1.0)) == pytest.approx(drive((0, 0, 0), math.pi / 2, math.pi / 2, 0.5))
    assert poses.planar(track.at(2 * 10**9, 1.0))[:2] == pytest.approx((0, 2))
    assert track.at(5 * 10**8, 0.4) is None


def test_two_samples_a_moment_apart_do_not_give_a_wild_velocity():
    track = Trajectory([(0, np.eye(4)), (10**8, poses.from_xyz_rpy(0.1)), (10**8 + 1000, poses.from_xyz_rpy(0.101))])
    assert track.at(15 * 10**7, 0.1)[0, 3] == pytest.approx(0.15, abs=0.01)


def test_the_tree_goes_through_the_common_ancestor_and_survives_a_cycle():
    tree = TransformTree()
    tree.set("base", "mast", poses.from_xyz_rpy(z=1, yaw=math.pi / 2))
    tree.set("mast", "lidar", poses.from_xyz_rpy(x=0.5))
    tree.set("base", "imu", poses.from_xyz_rpy(x=-1))
    tree.set("a", "b", np.eye(4))
    tree.set("b", "a", np.eye(4))
    assert tree.lookup("imu", "lidar")[:3, 3] == pytest.approx([1, 0.5, 1])
    with pytest.raises(MissingTransform, match="'a' to 'base'"):
        tree.lookup("base", "a")


def test_geodesy_agrees_with_the_length_of_a_degree():
    origin = GeodeticOrigin(latitude_deg=45, longitude_deg=7, heading_deg=90, anchor_m=(100, 200, 0))
    assert origin.to_map(np.array([45.001, 7.0])) == pytest.approx([100 + 111.132, 200], abs=0.01)


@pytest.mark.parametrize("start", [(0, 0), (388096, 3948996)])
def test_the_origin_fit_ignores_multipath(start):
    rng = np.random.default_rng(0)
    track = np.column_stack([np.linspace(0, 400, 200), 50 * np.sin(np.linspace(0, 6, 200))]) + start
    truth = GeodeticOrigin(latitude_deg=-33.9, longitude_deg=151.2, heading_deg=-117, anchor_m=(*start, 0))
    noise = rng.normal(0, 0.7, track.shape) + 25.0 * (np.arange(200) > 165)[:, None]
    fixes = np.column_stack([truth.to_geodetic(track + noise), np.full(200, 40.0)])
    fitted = fit_origin(np.column_stack([track, np.ones(200)]), fixes)
    assert fitted.heading_deg == pytest.approx(-117, abs=0.15)
    assert fitted.to_map(truth.to_geodetic(track)) == pytest.approx(track, abs=0.5)


def test_frame_between_joins_two_views_of_one_body():
    frame = frame_between((3, 4, 1.0), (-1, 2, -0.5))
    assert to_world(frame, np.array([-1.0, 2.0])) == pytest.approx([3, 4])
    assert frame[2] == pytest.approx(1.5)


def test_a_station_is_sought_only_within_the_stretch():
    hairpin = Polyline(np.array([[0, 0], [10, 0], [10, 0], [10, 1], [0, 1.0]]))
    assert hairpin.station_of(np.array([2, 0.6])) == pytest.approx(19)
    assert hairpin.station_of(np.array([2, 0.6]), 0, 5) == pytest.approx(2)


def test_voxels_agree_with_the_plain_way():
    points = np.random.default_rng(1).uniform(-3, 3, (5000, 3))
    _, firsts, groups = np.unique(np.floor(points / 0.7), axis=0, return_index=True, return_inverse=True)
    assert (thin(points, 0.7) == points[np.sort(firsts)]).all()
    same = points[groups.ravel() == groups.ravel()[0]]
    assert centroids(np.column_stack([points, np.ones(5000)]), 0.7)[0] == pytest.approx([*same.mean(axis=0), len(same)])


def test_points_are_near_a_cloud_only_within_reach_and_never_near_an_empty_one():
    points, nothing = np.array([[0.0, 0.4], [0.0, 0.6], [5.3, 0.3]]), np.empty((0, 2))
    assert are_near(points, np.array([[0.0, 0.0], [5.0, 0.0]]), 0.5).tolist() == [True, False, True]
    assert are_near(points, nothing, 0.5).tolist() == [False, False, False]
    assert are_near(nothing, points, 0.5).tolist() == []
