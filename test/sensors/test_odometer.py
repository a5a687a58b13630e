import numpy as np
import pytest

from trundle.geometry.plane import compose, drive, to_world
from trundle.geometry.poses import from_xyz_rpy
from trundle.sensors.measurements import Odometry
from trundle.sensors.odometer import Odometer, ResetWatch


def add(odometer, t, pose):
    odometer.add(Odometry(round(t * 1e9), from_xyz_rpy(*pose[:2], yaw=pose[2])))


@pytest.mark.parametrize("old_frame", [(-40, 7, 2.0), (0.3, 0, 0), (0, 0, 0.5)], ids=["far", "a step", "a turn"])
def test_a_reset_is_told_with_where_the_old_frame_lies_and_is_no_velocity(old_frame):
    odometer, watch, found = Odometer(), ResetWatch(), []
    for step in range(40):
        pose = drive((0, 0, 0), 1.5, 0.4, step / 50)
        add(odometer, step / 50, compose(old_frame, pose) if step >= 20 else pose)
        found += [frame] if (frame := watch.old_frame(odometer.origin)) else []
        assert step < 2 or odometer.velocity() == pytest.approx((1.5, 0.4))
        assert odometer.motion(step * 20_000_000).was_just_reset == (step >= 20)
    (frame,) = found
    assert to_world(frame, np.eye(2)) == pytest.approx(to_world(old_frame, np.eye(2)))


@pytest.mark.parametrize("rate_hz", [10, 50, 200])
def test_noise_hard_braking_and_a_late_sample_are_no_reset(rate_hz):
    odometer, rng, x = Odometer(), np.random.default_rng(0), 0.0
    for t in np.arange(1, 4, 1 / rate_hz):
        x += np.clip(4.0 - 8.0 * (t - 2), 0, 4) / rate_hz
        add(odometer, t, (x + rng.normal(0, 0.005), 0, rng.normal(0, 0.005)))
    add(odometer, 2.0, (4, 0, 0))
    add(odometer, 4.0, (x, 0, 0))
    assert (odometer.origin, odometer.pose(4 * 10**9)[0]) == ((0, 0, 0), x)


def test_a_clock_that_goes_back_does_not_mix_old_poses_with_new():
    odometer = Odometer()
    for step in range(100):
        add(odometer, now_s := 10 + step / 50 - 1.01 * (step >= 70), (step / 50, 0, 0))
        pose = odometer.pose(round(now_s * 1e9))
        assert pose is None or pose[0] == pytest.approx(step / 50)
    assert (odometer.origin, odometer.velocity()[0]) == ((0, 0, 0), pytest.approx(1.0))
