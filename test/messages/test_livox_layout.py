from dataclasses import replace

import numpy as np
import pytest

from support.livox import livox_message
from trundle.bags.raw import ROS1_TYPES, TYPES
from trundle.errors import BadMessage
from trundle.messages.livox import livox_cloud, livox_content
from trundle.messages.point_cloud import decode_cloud
from trundle.sensors.samples import sample_scan

SCAN = replace(sample_scan(), points_lidar=np.float32([[1, 2, 3], [4, 5, 6]]), times_s=np.array([0.0, 0.05]))


@pytest.mark.parametrize("frame", ["", "lid", "livox", "livox_frame", "front/livox_frame"])
@pytest.mark.parametrize("form", ["little", "big", "ros1"])
def test_the_bytes_are_read_as_the_message_is_whatever_their_alignment(frame, form):
    message = livox_message(SCAN)
    message.header.frame_id, message.header.seq, kind = frame, 7, message.__msgtype__
    if form == "ros1":
        content = ROS1_TYPES.serialize_ros1(message, kind)
    else:
        content = TYPES.serialize_cdr(message, kind, little_endian=form == "little")
    points, times_s = decode_cloud(cloud := livox_cloud(content, form == "ros1"), SCAN.stamp_ns)
    assert (cloud.header.frame_id, points.tolist(), times_s) == (
        frame,
        [[1, 2, 3], [4, 5, 6]],
        pytest.approx([0, 0.05]),
    )
    again = TYPES.deserialize_cdr(livox_content(cloud), kind)
    assert (again.points, again.header.stamp) == (message.points, message.header.stamp)
    for cut in (3, 20, len(content) - 9):
        with pytest.raises(BadMessage):
            decode_cloud(livox_cloud(content[:cut], form == "ros1"), 0)
