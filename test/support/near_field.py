"""Near-field sensors' messages, as other people's drivers send them."""

import numpy as np

from trundle.bags import writer
from trundle.bags.writer import message
from trundle.sensors.measurements import Picture


def header(frame, stamp_ns=0):
    return writer.header_message(stamp_ns, frame)


def mounts(**T_base_frames):
    return message("tf2_msgs/TFMessage", [writer.edge_message(0, "base_link", *each) for each in T_base_frames.items()])


def range_message(frame, range_m, min_range_m=0.2, max_range_m=4.0):
    return message("sensor_msgs/Range", header(frame), 0, 0.4, min_range_m, max_range_m, range_m, 0.0)


def laser_scan(frame, ranges_m, first_rad=-1.0, step_rad=0.01):
    fan = first_rad, first_rad + step_rad * (len(ranges_m) - 1), step_rad
    beams = np.array(ranges_m, np.float32), np.empty(0, np.float32)
    return message("sensor_msgs/LaserScan", header(frame), *fan, 0.0, 0.1, 0.1, 10.0, *beams)


def depth_image(frame, pixels, stamp_ns=0):
    encoding, data = {"f": "32FC1", "u": "16UC1"}[pixels.dtype.kind], pixels.reshape(-1).view(np.uint8)
    return message("sensor_msgs/Image", header(frame, stamp_ns), *pixels.shape, encoding, 0, pixels.strides[0], data)


def camera_info(frame, width, height):
    """It sees 90 degrees from side to side."""
    intrinsics = np.array([[width / 2, 0, (width - 1) / 2], [0, width / 2, (height - 1) / 2], [0, 0, 1]])
    info = writer._camera_info(Picture(0, np.empty((height, width, 3)), intrinsics, np.eye(4)))
    info.header = header(frame)
    return info
