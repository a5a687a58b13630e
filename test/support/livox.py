import numpy as np

from trundle.bags import writer
from trundle.bags.raw import TYPES


def livox_message(scan, driver="livox_ros_driver2"):
    point, cloud = (TYPES.types[f"{driver}/msg/{name}"] for name in ("CustomPoint", "CustomMsg"))
    rows = zip(scan.times_s.tolist(), scan.points_lidar.tolist(), strict=True)
    points = [point(round(t * 1e9), *xyz, 0, 0, 0) for t, xyz in rows]
    return cloud(
        writer.header_message(scan.stamp_ns, "lidar"), scan.stamp_ns, len(points), 0, np.zeros(3, np.uint8), points
    )
