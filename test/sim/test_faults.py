"""A sample of the two campaigns in `make bench ARGS="faults damage"`."""

from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import pytest

from benchmarks import damage, faults

SAMPLE = {
    "lidar frozen": "no scan",
    "lidar delayed": "no scan",
    "odometry frozen": "odometry shows no motion",
    "odometry nan": "no odometry",
    "imu frozen": None,
    "clock 30 s back": "no odometry",
    "clock 1 s back": "no odometry",
    "wheels spin": None,
    "corrupt tile": "does not match its checksum",
    "inference stall": "no camera",
}


@pytest.mark.parametrize(("name", "reason"), SAMPLE.items())
def test_a_fault_does_no_harm_and_the_delivery_ends_once_it_clears(name, reason):
    result, noticed = faults.run(name, {"wheels spin": 104, "odometry frozen": 201}.get(name, 0))
    assert [result[key] for key in ("delivered", "collisions", "left_walkable", "wrong_poses")] == [1, 0, 0, 0]
    assert [each for each in noticed if reason in each] if reason else noticed == {}


def test_damaged_files_are_used_or_refused_by_name(tmp_path):
    with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
        counts = fresh.submit(damage.run_trials, tmp_path, range(150)).result()
    assert {outcome for _, outcome in counts} == {"used", "refused"}
