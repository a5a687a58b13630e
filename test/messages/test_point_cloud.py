from types import SimpleNamespace

import numpy as np
import pytest
from rosbags.typesys import Stores, get_typestore

from trundle.errors import BadMessage
from trundle.messages.decoder import stamp_of
from trundle.messages.point_cloud import decode_cloud

STAMP_NS = 1_700_000_000_123_000_000
RNG = np.random.default_rng(0)
POINTS, TIMES_S = RNG.uniform(-50, 50, (600, 3)).astype(np.float32), RNG.permutation(np.linspace(0, 0.1, 600))
DATATYPES = {"u1": 2, "u2": 4, "i4": 5, "u4": 6, "f4": 7, "f8": 8}


def cloud(points=POINTS, scalar="f4", order="<", height=1, padding=0, **extra):
    columns = {"ring": np.zeros(len(points), "u1"), **dict(zip("xyz", points.T.astype(scalar), strict=True)), **extra}
    rows = np.rec.fromarrays(list(columns.values()), [(name, order + c.dtype.str[1:]) for name, c in columns.items()])
    data = np.pad(np.frombuffer(rows.tobytes(), np.uint8).reshape(height, -1), ((0, 0), (0, padding)))
    fields = [
        SimpleNamespace(name=n, offset=offset, datatype=DATATYPES[kind.str[1:]])
        for n, (kind, offset) in rows.dtype.fields.items()
    ]
    return SimpleNamespace(
        height=height, width=len(rows) // height, fields=fields, is_bigendian=order == ">", point_step=rows.itemsize,
        row_step=data.shape[1], data=data.reshape(-1),
    )  # fmt: skip


@pytest.mark.parametrize(
    ("name", "values", "shift_s"),
    [
        ("time", TIMES_S.astype("f4"), 0.0),
        ("time", (TIMES_S - 0.1).astype("f4"), -0.1),
        ("time", (TIMES_S * 1e3).astype("f4"), 0.0),
        ("t", (TIMES_S * 1e9).astype("u4"), 0.0),
        ("offset_time", (TIMES_S * 1e9).astype("u4"), 0.0),
        ("timestamp", STAMP_NS * 1e-9 + TIMES_S - 0.1, -0.1),
        ("timestamp", STAMP_NS + TIMES_S * 1e9, 0.0),
        ("timestamp", 5417.25 + TIMES_S, 0.0),
    ],
)
def test_every_drivers_time_gives_seconds_after_the_stamp(name, values, shift_s):
    assert decode_cloud(cloud(**{name: values}), STAMP_NS)[1] == pytest.approx(TIMES_S + shift_s, abs=1e-6)


@pytest.mark.parametrize("extra", [{}, {"time": np.zeros(600, "f4")}, {"time": np.full(600, np.nan, "f4")}])
def test_no_usable_time_is_no_time(extra):
    assert decode_cloud(cloud(**extra), STAMP_NS)[1] is None


@pytest.mark.parametrize("layout", [{}, {"scalar": "f8"}, {"order": ">"}, {"height": 20, "padding": 7}], ids=str)
def test_invalid_points_go_and_times_stay_with_their_points(layout):
    spoilt, valid = POINTS.copy(), np.arange(600) % 10 > 2
    spoilt[::10], spoilt[1::10, 1], spoilt[2::10] = np.nan, np.inf, 0.0
    points, times_s = decode_cloud(cloud(spoilt, time=TIMES_S.astype("f4"), **layout), STAMP_NS)
    assert (points == POINTS[valid]).all()
    assert times_s == pytest.approx(TIMES_S[valid])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"width": 601}, "do not hold"),
        ({"point_step": 5}, "do not hold"),
        ({"fields": []}, "needs x, y and z"),
        ({"height": 10**6}, "limit"),
    ],
)
def test_a_malformed_cloud_is_named(change, message):
    with pytest.raises(BadMessage, match=message):
        decode_cloud(SimpleNamespace(**vars(cloud()) | change), STAMP_NS)


def test_a_real_unaligned_cloud(data):
    raw = (data / "samples/clouds/pointcloud2_unaligned.cdr").read_bytes()
    message = get_typestore(Stores.ROS2_HUMBLE).deserialize_cdr(raw, "sensor_msgs/msg/PointCloud2")
    points, times_s = decode_cloud(message, stamp_of(message))
    assert len(points) == len(times_s) > 10_000
    assert 0.04 < np.ptp(times_s) < 0.11
