"""Seeded property tests of what a wrong result would be hardest to see in."""

import math
from types import SimpleNamespace

import numpy as np
import pytest
import shapely
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from trundle.errors import BadMessage
from trundle.geometry.frames import TransformTree
from trundle.geometry.poses import from_xyz_rpy, inverse
from trundle.maps.tile import TILE_M
from trundle.messages.point_cloud import decode_cloud

seeded = settings(derandomize=True, deadline=None, max_examples=150, database=None)
angles, offsets = st.floats(-math.pi, math.pi), st.floats(-50, 50)


def cloud(width, height, step, row_step, fields, data, big=False):
    fields = [SimpleNamespace(name=name, offset=offset, datatype=kind) for name, (offset, kind) in fields.items()]
    return SimpleNamespace(
        width=width, height=height, point_step=step, row_step=row_step, fields=fields, data=data, is_bigendian=big
    )


@seeded
@given(
    st.permutations("xyz"),
    st.lists(st.integers(0, 5), min_size=5, max_size=5),
    st.booleans(),
    st.booleans(),
    st.integers(1, 4),
)
def test_any_layout_of_a_cloud_gives_the_same_points(order, gaps, double, big, height):
    points, size = np.random.default_rng(0).uniform(1, 9, (height, 6, 3)).astype(np.float32), 8 if double else 4
    starts = np.cumsum(np.add(gaps[:3], size)) - size
    step, scalar = int(starts[-1]) + size + gaps[3], f"{'>' if big else '<'}f{size}"
    data = bytearray(b"\xff" * (height * (6 * step + gaps[4])))
    for name, start in zip(order, starts, strict=True):
        np.ndarray((height, 6), scalar, data, start, (6 * step + gaps[4], step))[:] = points[..., "xyz".index(name)]
    fields = {name: (int(start), 7 + double) for name, start in zip(order, starts, strict=True)}
    assert (
        decode_cloud(cloud(6, height, step, 6 * step + gaps[4], fields, data, big), 0)[0] == points.reshape(-1, 3)
    ).all()


@seeded
@given(
    st.lists(st.integers(0, 40) | st.integers(0, 2**32 - 1), min_size=4, max_size=4),
    st.lists(st.tuples(st.integers(0, 20), st.integers(0, 9)), min_size=4, max_size=4),
    st.binary(max_size=600),
)
def test_any_header_over_any_bytes_gives_finite_points_or_a_named_error(sizes, fields, data):
    try:
        points, times_s = decode_cloud(cloud(*sizes, dict(zip("xyzt", fields, strict=True)), data), 0)
    except BadMessage:
        return
    assert np.isfinite(points).all()
    assert times_s is None or (len(times_s) == len(points) and (np.abs(times_s) < 2).all())


@seeded
@given(
    st.lists(st.tuples(st.integers(0, 9), st.tuples(*[offsets] * 3, *[angles] * 3)), min_size=1, max_size=8), st.data()
)
def test_a_look_up_in_any_tree_of_frames_agrees_with_their_poses(edges, data):
    tree, poses = TransformTree(), [np.eye(4)]
    for parent, numbers in edges:
        tree.set(str(parent % len(poses)), str(len(poses)), from_xyz_rpy(*numbers))
        poses.append(poses[parent % len(poses)] @ from_xyz_rpy(*numbers))
    a, b = (data.draw(st.integers(0, len(edges))) for _ in range(2))
    assert tree.lookup(str(a), str(b)) == pytest.approx(inverse(poses[a]) @ poses[b], abs=1e-8)


@seeded
@given(st.floats(-40, 140), st.floats(-40, 70), st.floats(0.1, 70))
def test_the_tiles_near_a_place_are_those_that_reach_into_the_circle(town, x, y, radius_m):
    store, place = town.store, shapely.Point(x, y)
    gaps_m = {
        key: shapely.box(*store.corner_m(key)[:2], *store.corner_m(key)[:2] + TILE_M).distance(place)
        for key in store.tile_checksums
    }
    assume(all(abs(gap_m - radius_m) > 1e-6 for gap_m in gaps_m.values()))
    near = store.keys_near(np.array([x, y]), radius_m)
    assert set(near) == {key for key, gap_m in gaps_m.items() if gap_m < radius_m}
    assert np.diff([gaps_m[key] for key in near]).min(initial=0) > -1e-9
    assert gaps_m.get(store.key_of(np.array([x, y])), 0) < 1e-9
