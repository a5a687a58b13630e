import numpy as np

from trundle.mission.crossing import CrossingGate
from trundle.perception.surroundings import Surroundings
from trundle.robot.chassis import Robot
from trundle.settings import Settings


def farthest_peek_m(speed_mps):
    """Behind the near sides of a row of cars, 2.6 m into the road."""
    gate, peeks_m = CrossingGate(Robot.of(Settings().robot), 50 / 3.6), []
    for t in np.arange(0, 6, 0.1):
        across_m = (np.arange(-40, 40, 8.0)[:, None] + np.arange(0, 4.4, 0.2) + speed_mps * t % 8).reshape(-1)
        tall = np.column_stack([np.full(len(across_m), 3.6), across_m])
        seen = Surroundings(0, tall, tall=tall, lidar_pose=(1.0, 0.0, 0.0), range_m=np.full(360, 80.0))
        peeks_m.append(gate.judge(t, seen, np.zeros(2), np.array([12.0, 0.0]), 1.0).peek_m)
    return max(peeks_m)


def test_parked_cars_are_a_shelter_to_creep_forward_in_and_slow_ones_are_not():
    assert farthest_peek_m(0.0) > 3.0
    assert [farthest_peek_m(speed_mps) for speed_mps in (2.0, 4.1, -6.0)] == [-np.inf] * 3
