"""What the camera's ground does to a corridor."""

import math

import numpy as np
import pytest

from support.flatland import ROBOT, world_of
from trundle.mission.camera_layer import CameraLayer
from trundle.mission.corridor import Corridor
from trundle.perception.ground import CELL_M, Ground, Surface
from trundle.settings import CameraSettings


@pytest.mark.parametrize(
    ("slant", "bank_m", "limit_mps"), [(0.0, 9.0, 0.5), (0.9, 9.0, 0.5), (-0.9, 9.0, 0.5), (0.0, 0.9, math.inf)]
)
def test_a_strip_is_crossed_to_a_broad_bank_however_its_edge_slants(slant, bank_m, limit_mps):
    x, y = (np.mgrid[:160, :160] + 0.5) * CELL_M - 8
    surfaces = np.where((x > 1) & (x < 3.5 + slant * np.clip(y, -1, 1)), Surface.ROAD, Surface.PAVEMENT)
    surfaces[x > 3.5 + bank_m] = Surface.UNKNOWN
    layer, line = CameraLayer(CameraSettings(model="district"), ROBOT), np.array([[0.0, 0.0], [10.0, 0.0]])
    for now_ns in range(10**10, 14 * 10**9, 10**8):
        world = world_of(ground=Ground(now_ns, np.array([-8.0, -8.0]), surfaces), now_ns=now_ns)
        corridor = layer.applied(world, Corridor(line[-1], line), line[:0], at_dead_end=True)
    assert min((limit.speed_mps for limit in corridor.limits), default=math.inf) == limit_mps
