"""Whatever holds the robot, or pulls its frame away, in closed loop."""

from dataclasses import replace

import numpy as np
import pytest

from support.deliveries import FAR_SIGHTED, KERBS_X, OVER_THE_ROAD, Delivery
from trundle.geometry.plane import to_body
from trundle.geometry.poses import from_xyz_rpy, inverse
from trundle.sensors.measurements import Odometry, Scan
from trundle.settings import Settings

ALONG = {"start": (6, 2.4, 0), "hint": (6, 2.4, 0), "goal": (24, 2.4)}


def reset_odometry(run, monkeypatch):
    """From now on it counts from where the robot is, turned."""
    feed, T_new_old = run.stack.feed, []

    def anew(measurement, now_ns):
        if isinstance(measurement, Odometry):
            T_new_old[:] = T_new_old or [from_xyz_rpy(yaw=2.0) @ inverse(measurement.T_odom_base)]
            measurement = replace(measurement, T_odom_base=T_new_old[0] @ measurement.T_odom_base)
        return feed(measurement, now_ns)

    monkeypatch.setattr(run.stack, "feed", anew)


def test_an_odometry_reset_brakes_and_a_box_in_the_blind_zone_is_not_forgotten(town, monkeypatch):
    run = Delivery(town.store, obstacles=[{"at": (14, 2.0), "size_m": (0.4, 0.6, 0.15)}], **ALONG)
    run.until(lambda: run.base.pose[0] > 12.6)
    reset_odometry(run, monkeypatch)
    run.wait(0.05)
    assert (run.cycle.command.speed, run.cycle.command.reason) == (0, "odometry was reset")
    seen = run.cycle.surroundings
    box_base = to_body(run.base.pose, np.array([13.7, 2.0]))
    assert np.hypot(*(to_body(seen.lidar_pose, seen.obstacles) - box_base).T).min() == pytest.approx(0, abs=0.2)
    run.assert_delivered()


def test_a_long_emergency_stop_is_named_and_is_no_stall(town):
    run = Delivery(town.store, **ALONG).wait(3)
    run.stack.set_emergency_stop(True)
    run.wait(20)
    assert (run.base.speed_mps, run.cycle.command.reason, run.cycle.status.trouble) == (0, "emergency stop", "")
    run.stack.set_emergency_stop(False)
    run.assert_delivered()
    assert np.array(run.track)[:, 2].min() >= 0
    assert run.world.referee.distance_m < 19


@pytest.mark.parametrize("hold", ["emergency stop", "no scans"])
def test_held_just_after_it_set_off_it_needs_permission_and_a_look_again(town, monkeypatch, hold):
    run = Delivery(town.store, operator=False, parked_share=0, **OVER_THE_ROAD)
    run.until(lambda: run.stack.permit_crossing(5) or run.cycle.phase == "crossing")
    feed, until_s = run.stack.feed, run.world.time_s + 12
    if hold == "no scans":
        monkeypatch.setattr(
            run.stack,
            "feed",
            lambda m, now_ns: None if isinstance(m, Scan) and run.world.time_s < until_s else feed(m, now_ns),
        )
    run.stack.set_emergency_stop(hold == "emergency stop")
    run.wait(12)
    run.stack.set_emergency_stop(False)
    run.wait(4)
    assert (run.cycle.phase, run.cycle.command.reason) == ("waiting", "waiting for permission to cross")
    assert run.base.pose[0] + 0.35 < KERBS_X[0]
    run.stack.permit_crossing()
    run.assert_delivered()


def test_a_pause_at_15_kmh_is_an_ordinary_stop_along_the_way(town):
    run = Delivery(
        town.store,
        Settings().with_values("robot", max_speed_mps=4.1),
        operator=False,
        **ALONG | {"goal": (38, 2.4), "lidar": FAR_SIGHTED},
    )
    run.until(lambda: run.base.speed_mps > 2.5)
    run.stack.pause()
    before = len(run.track)
    run.wait(5)
    assert (run.base.speed_mps, run.cycle.phase, run.cycle.reason) == (0, "paused", "paused")
    assert np.abs(np.diff(np.array(run.track)[before:, 2])).max() < 0.15
    run.stack.resume()
    run.assert_delivered()
