"""What is plainly in the way, by height alone. With no ground segmentation or memory, it holds when those are wrong."""

import math

import numpy as np

from trundle.arrays import Floats
from trundle.geometry.plane import to_world
from trundle.geometry.voxels import voxel_groups
from trundle.jit import kernel
from trundle.perception.surroundings import Surroundings
from trundle.safety.collision_monitor import View
from trundle.safety.risks import Risks
from trundle.sensors.deskew import Crop, deskew
from trundle.sensors.measurements import Scan
from trundle.sensors.odometer import Odometer
from trundle.settings import RobotSettings

_LOWEST_M = 0.3  # Above any kerb, and above ground that a bump has tilted into view.
_CELL_M, _FEWEST = 0.08, 5  # Rain and snow give lone returns. A leg gives dozens to a cell.


def view_of(scan: Scan, seen: Surroundings, odometer: Odometer, robot: RobotSettings) -> View:
    """`seen` is what perception made of the same scan."""
    return View(seen.stamp_ns, seen.obstacles, seen.sight_m, raw_returns(scan, odometer, robot), Risks.of(seen))


def raw_returns(scan: Scan, odometer: Odometer, robot: RobotSettings) -> Floats:
    """(N, 2) in the odom frame: the middles of the cells with several returns above any slope that is driven on."""
    first_ns, end_ns = scan.sweep_ns
    if (pose := odometer.pose(end_ns)) is None:
        return np.empty((0, 2))
    reach_m = robot.height_m / robot.max_slope + math.hypot(
        *scan.T_base_lidar[:3, 3]
    )  # There the slope is at the roof.
    points = deskew(scan, odometer.twist(first_ns, end_ns), Crop.around(robot, reach_m), end_ns)
    return to_world(
        pose, _crowded_cells(points, robot.base_height_m or scan.base_height_m, robot.max_slope, robot.height_m)
    )


@kernel
def _crowded_cells(points_base: Floats, base_height_m: float, slope: float, roof_m: float) -> Floats:
    raised, count = np.empty((len(points_base), 2)), 0
    for n in range(len(points_base)):
        x, y, height_m = points_base[n, 0], points_base[n, 1], points_base[n, 2] + base_height_m
        if min(_LOWEST_M, roof_m / 2) + slope * math.sqrt(x * x + y * y) < height_m < roof_m:
            raised[count, 0], raised[count, 1] = x, y
            count += 1
    cells, firsts = voxel_groups(raised[:count], _CELL_M)
    sums, counts = np.zeros((len(firsts), 2)), np.zeros(len(firsts))
    for n in range(count):
        sums[cells[n], 0] += raised[n, 0]
        sums[cells[n], 1] += raised[n, 1]
        counts[cells[n]] += 1
    count = 0
    for cell in range(len(firsts)):
        if counts[cell] >= _FEWEST:
            raised[count, 0], raised[count, 1] = sums[cell, 0] / counts[cell], sums[cell, 1] / counts[cell]
            count += 1
    return raised[:count]
