import numpy as np
import pytest

from trundle.sensors.attitude import Attitude
from trundle.sensors.measurements import Imu


@pytest.mark.parametrize("speed_mps", [0.25, 1.6])
@pytest.mark.parametrize("unheard", [2, 15])
def test_a_node_that_starts_on_a_moving_robot_takes_the_first_odometry_for_no_slope(speed_mps, unheard):
    attitude = Attitude()
    for step in range(100):
        attitude.add(Imu(step * 20_000_000, np.zeros(3), np.array([0.0, 0.0, 9.81])), speed_mps * (step >= unheard))
        assert attitude.R_level_base(step * 20_000_000) == pytest.approx(np.eye(3), abs=0.01)
