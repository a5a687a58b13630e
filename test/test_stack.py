"""`trundle.Stack`, as someone with their own simulator uses it."""

import math

import numpy as np
import pytest

from support import example
from support.deliveries import Delivery
from support.worlds import GROUND, Place, box, path
from trundle import Stack
from trundle.geometry.poses import from_xyz_rpy
from trundle.sensors.measurements import Odometry, Scan
from trundle.sim.bodies import Body
from trundle.sim.lidar import LidarSpec

MOUNT = from_xyz_rpy(0.1, 0, 0.9)
ALONG = {"start": (6, 2.4, 0), "hint": (6, 2.4, 0), "goal": (24, 2.4)}


@pytest.fixture(scope="module")
def scan():
    return Place([GROUND], [box(3, -1, 4, 1, 1.0)]).drive(path((0, 0, 0), (0, 0, 0.2))).scans[0]


def test_the_manuals_example_delivers(town, tmp_path, monkeypatch, capsys):
    (tmp_path / "RUN").mkdir()
    (tmp_path / "RUN/map").symlink_to(town.store.folder)
    monkeypatch.chdir(tmp_path)
    exec(example("python.md", "python"), {})
    phase, miss_m = capsys.readouterr().out.split()
    assert (phase, float(miss_m) < 0.3) == ("delivered", True)


def test_with_no_map_it_perceives_from_the_first_scan_and_ignores_orders(scan):
    with Stack.open(None, config=None, initial_pose=None) as stack:
        for order in (lambda: stack.go_to((5, 0)), stack.confirm_clear, stack.permit_crossing, stack.resume):
            order()
        cycle = stack.add_scan(0.0, scan.points_lidar.tolist(), MOUNT)
    assert (cycle.speed, cycle.yaw_rate, cycle.phase, type(cycle.phase), cycle.reason) == (0, 0, "idle", str, "no goal")
    assert cycle.obstacles.mean(axis=0) == pytest.approx((3, 0), abs=0.1)


def test_obstacles_and_tracks_are_in_the_odom_frame():
    def walker(t, pose):
        return [Body("person", (5, 2 - t, 0), np.array([0.0, -1.0]), 0.0, 0.5, 0.5, 1.7)]

    stack, T_odom_base = Stack.open(), from_xyz_rpy(100, 50, yaw=math.pi / 2)
    for step, scan in enumerate(Place([GROUND], []).drive(path((0, 0, 0), (0, 0, 2)), bodies=walker).scans):
        stack.add_odometry(step / 10, T_odom_base)
        cycle = stack.add_scan(step / 10, scan.points_lidar, MOUNT)
    (track,) = cycle.tracks
    assert (track.x, track.y, track.vx, track.vy) == pytest.approx((100, 55, 1, 0), abs=0.3)
    assert cycle.obstacles.mean(axis=0) == pytest.approx((100, 55), abs=0.4)


def test_times_on_the_clock_or_from_the_stamp_and_beams_with_no_return_give_the_same(scan):
    def obstacles(points, times):
        stack = Stack.open()
        for step in range(8):
            stack.add_odometry(1000 + step / 50, from_xyz_rpy(yaw=step / 50))
        return stack.add_scan(1000.0, points, MOUNT, times).obstacles

    plain, padded = (
        obstacles(scan.points_lidar, scan.times_s),
        np.vstack([scan.points_lidar, [[np.nan] * 3, [np.inf] * 3]]),
    )
    assert obstacles(padded, np.append(scan.times_s, [0, 0]) + 1000.0) == pytest.approx(plain, abs=2e-3)


def test_a_sensors_fault_is_a_reason_and_no_exception(scan):
    stack = Stack.open()
    stack.add_odometry(0.0, np.eye(4))
    stack.add_imu(0.0, (math.nan, 0, 0), (0, 0, 9.8))
    blind = stack.add_scan(0.0, np.full((500, 3), np.nan), MOUNT)
    assert (blind.reason, blind.obstacles.shape, stack.add_scan(0.1, [], MOUNT).reason) == ("blind", (0, 2), "blind")
    stack.add_odometry(1.0, np.full((4, 4), np.nan))
    assert [stack.add_scan(1.0, scan.points_lidar, MOUNT).reason for _ in range(2)] == ["no odometry"] * 2


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda stack: stack.add_scan(0, np.ones((9, 4)), MOUNT), r"\(N, 3\)"),
        (lambda stack: stack.add_scan(0, np.ones((9, 3)), MOUNT, np.arange(9) * 1e6), "give seconds"),
        (lambda stack: stack.add_scan(1.7e18, np.ones((9, 3)), MOUNT), "give seconds"),
        (lambda stack: stack.add_odometry(0, (1, 2, 0.3)), "4 x 4"),
        (lambda stack: stack.add_odometry(0, MOUNT.T), "not rigid"),
        (lambda stack: stack.go_to(3, 4), r"give \(x, y\)"),
        (lambda stack: Stack.open(initial_pose=(1, 2, 90)), "yaw_deg"),
        (lambda stack: Stack.open("no/such/map"), "no/such/map"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call(Stack.open())


@pytest.mark.parametrize("mount", [(0.1, 0, 0.9, 0, -60, 0), (0.1, 0, 0.9, 0, 0, 180)], ids=["skywards", "backwards"])
def test_an_unfit_mount_keeps_the_robot_standing_with_the_reason_and_closes_no_way(town, mount):
    run = Delivery(town.store, lidar=LidarSpec(mount=mount, field_of_view_deg=120), **ALONG).wait(12)
    assert (run.world.referee.distance_m, run.cycle.reason in ("short sight", "blind", "lost")) == (0, True)
    assert run.stack.driver.switches == []


def test_confirm_clear_forgets_a_box_that_was_taken_from_the_blind_zone_and_not_a_kerb():
    def low(points):
        return [int((np.abs(points - xy).max(axis=1) < 0.35).sum() > 0) for xy in ((4.2, 0.3), (4.0, -0.9))]

    ground = [box(-30, -0.8, 30, 30, 0.0, -0.3), box(-30, -30, 30, -0.8, -0.15, -0.3)]
    stack, drive = (
        Stack.open(),
        Place(ground, [box(4, 0.1, 4.4, 0.5, 0.15)]).drive(path((0, 0, 0), (1, 0, 3.4), (0, 0, 0.5))),
    )
    *before, last = drive.only(Scan, Odometry).measurements
    remembered = low([cycle for each in before if (cycle := stack.feed(each))][-1].obstacles)
    stack.confirm_clear()
    assert (remembered, low(stack.feed(last).obstacles)) == ([1, 1], [0, 1])
