import math

import numpy as np
import pytest

from support.flatland import ROBOT
from trundle.geometry.voxels import thin
from trundle.planning.caution import blind_corner_limit_mps


@pytest.mark.parametrize("aside_m", [0.6, 1.1, -1.6])
def test_the_end_of_a_wall_slows_the_robot_and_the_wall_itself_does_not(aside_m):
    def limit_mps(end_m):
        along_m = np.arange(-10, end_m, 0.02)
        return blind_corner_limit_mps((0, 0, 0), thin(np.column_stack([along_m, 0 * along_m + aside_m]), 0.2), ROBOT)

    assert limit_mps(30) == math.inf
    assert 0.7 <= limit_mps(1.5) < 1.7
