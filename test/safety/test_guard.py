import math
from dataclasses import replace

import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st

from support.flatland import NOTHING, ROBOT
from support.worlds import GROUND, Place, box, path
from trundle import Command, Robot, Track
from trundle.geometry.plane import to_world
from trundle.geometry.poses import from_xyz_rpy
from trundle.perception.surroundings import Surroundings
from trundle.robot.delay import CommandLog
from trundle.robot.kinematics import Motion
from trundle.safety.collision_monitor import View
from trundle.safety.guard import TICK_S, Guard
from trundle.safety.raw_returns import raw_returns
from trundle.safety.risks import CREEP_MPS, Risks
from trundle.safety.stopping import hazards_for, intrusion_m
from trundle.sensors.measurements import Bump, Odometry
from trundle.sensors.odometer import Odometer
from trundle.sensors.samples import standing_odometer
from trundle.settings import RobotSettings
from trundle.sim.base import Base
from trundle.sim.lidar import LidarSpec
from trundle.sim.scene import quad

TICK_NS = round(TICK_S * 1e9)


def answer(wanted, velocity=(0.0, 0.0), robot=ROBOT, **view):
    guard = Guard(robot)
    guard.see(View(0, **{"obstacles": NOTHING} | view))
    return guard.check(wanted, 0, 0, Motion(0.0, (0, 0, 0), velocity)).command


def guarded_drive(chassis, delay_s, points, wanted_at, ceases="", last_tick=0, period_ticks=4, ticks=240):
    """A real `Odometer` and the simulator's base. Gives the distance driven, and fails at a contact."""
    guard, odometer, base = Guard(Robot.of(chassis)), Odometer(), Base(chassis, (0.0, 0.0, 0.0), delay_s)
    corners, things, driven_m = Robot.of(chassis).shape.corners, shapely.MultiPoint(points), 0.0
    for tick in range(ticks):
        now_ns, gone = tick * TICK_NS, ceases if tick > last_tick else ""
        guard.emergency_stop = gone == "consent"
        if gone != "odometry":
            odometer.add(Odometry(now_ns, from_xyz_rpy(*base.pose[:2], yaw=base.pose[2])))
        if tick % 4 == 0 and gone != "scans":
            guard.see(View(now_ns, None if gone == "sight" else points))
        if tick % period_ticks == 0 and gone != "commands":
            safety = guard.check(wanted_at(tick), now_ns, now_ns, odometer.motion(now_ns))
        else:
            safety = guard.tick(now_ns, odometer.motion(now_ns))
        if safety and gone != "the guard":
            speed, yaw_rate = safety.command.speed, safety.command.yaw_rate
            assert -chassis.max_reverse_speed_mps - 1e-9 <= speed <= chassis.max_speed_mps + 1e-9
            assert abs(yaw_rate) * chassis.min_turn_radius_m <= abs(speed) + 1e-9
            base.command(now_ns, speed, yaw_rate)
        driven_m += abs(base.step(now_ns, TICK_S)[0])
        assert not shapely.polygons(to_world(base.pose, corners)).intersects(things), f"a contact at tick {tick}"
    return driven_m


@st.composite
def chassis(draw):
    """A star of corners round a point, with the base frame anywhere near that. Most are not convex."""
    radii_m = np.array(draw(st.lists(st.floats(0.25, 0.7), min_size=4, max_size=8)))
    angles = np.arange(len(radii_m)) * math.tau / len(radii_m) + draw(st.floats(0, 1))
    corners = radii_m[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])
    corners -= draw(st.floats(0, 0.95)) * corners[draw(st.integers(0, 3))]
    return RobotSettings(
        footprint_m=corners.tolist() if draw(st.integers(0, 4)) else None,
        min_turn_radius_m=draw(st.sampled_from([0.0, 0.0, 0.6, 1.5])),
        max_speed_mps=draw(st.floats(0.5, 4.16)),
        max_reverse_speed_mps=draw(st.sampled_from([0.0, 0.8, 2.0])),
        max_accel_mps2=draw(st.floats(0.7, 4)),
        max_yaw_accel_radps2=draw(st.floats(1.5, 10)),
        delay_s=draw(st.floats(0, 0.4)),
    )


@settings(derandomize=True, deadline=None, max_examples=250, database=None)
@given(
    chassis(),
    st.floats(0, 1),
    st.sampled_from(["", "commands", "scans", "sight", "odometry", "the guard", "consent"]),
    st.integers(10, 160),
    st.sampled_from([2, 4, 8]),
    st.integers(0, 10**6),
)
def test_nothing_that_stands_still_is_touched_whatever_is_asked_and_whenever_an_input_ceases(
    chassis, delay_share, ceases, last_tick, period_ticks, seed
):
    rng = np.random.default_rng(seed)
    around = np.linspace(0, math.tau, 600)
    ring, posts = np.column_stack([np.cos(around), np.sin(around)]) * rng.uniform(2.5, 7), rng.uniform(-5, 5, (25, 2))
    outline = shapely.Polygon(Robot.of(chassis).shape.corners)
    points = np.vstack([ring, posts[shapely.distance(outline, shapely.points(posts)) > 0.1]])
    asked = [Command(rng.choice([5.0, 5.0, 1.0, -3.0, 0.0]), rng.choice([0.0, rng.uniform(-3, 3)])) for _ in range(8)]
    delay_s = math.floor(delay_share * chassis.delay_s / TICK_S) * TICK_S  # The base takes commands on a tick.
    guarded_drive(chassis, delay_s, points, lambda tick: asked[tick // 30], ceases, last_tick, period_ticks)


@pytest.mark.parametrize("period_ticks", [4, 2], ids=["planner", "teleoperation"])
def test_commands_may_cease_at_any_moment_of_a_run_at_a_wall(period_ticks):
    wall = np.column_stack([np.full(60, 4.0), np.linspace(-1, 1, 60)])
    for last_tick in range(70, 110):
        driven_m = guarded_drive(
            RobotSettings(), 0.12, wall, lambda _: Command(1.7), "commands", last_tick, period_ticks
        )
        assert driven_m > 2


def test_the_standing_command_is_checked_again_when_a_scan_shows_something_new():
    guard, motion = Guard(ROBOT), Motion(0.0, (0, 0, 0), (1.5, 0))
    guard.see(View(0, NOTHING))
    assert guard.check(Command(1.5), 0, 0, motion).command.speed == 1.5
    assert guard.tick(TICK_NS, motion) is None
    guard.see(View(2 * TICK_NS, np.array([[1.1, 0.0]])))
    safety = guard.tick(2 * TICK_NS, motion)
    assert (safety.command.speed < 1.5, safety.intervention) == (True, "obstacle")


def test_raw_returns_stop_the_robot_when_perception_has_missed_a_wall():
    scan = Place([GROUND], [box(1.2, -2, 2, 2, 1.5)]).drive(path((0, 0, 0), (0, 0, 0.2))).scans[0]
    returns = raw_returns(replace(scan, stamp_ns=0), standing_odometer(), RobotSettings())
    assert answer(Command(1.5), (1.5, 0)).speed == 1.5
    assert answer(Command(1.5), (1.5, 0), returns=returns).reason == "obstacle"


def test_a_ramp_a_kerb_an_awning_and_snow_are_no_raw_returns():
    ramp = quad(np.array([[0.5, -1, 0], [6, -1, 0.8], [6, 1, 0.8], [0.5, 1, 0]]))
    place = Place([GROUND], [ramp, box(-9, 0.6, 0, 5, 0.15), box(-3, -3, 0, 0, 1.6, 1.2)])
    for scan in place.drive(path((0, 0, 0), (0, 0, 3)), LidarSpec(clutter=0.003, noise_m=0.035)).scans:
        assert len(raw_returns(replace(scan, stamp_ns=0), standing_odometer(), RobotSettings())) == 0


def test_someone_who_will_be_in_the_way_of_the_stop_brakes_the_robot():
    guard = Guard(ROBOT)
    guard.see(View(0, NOTHING))
    guard.see_tracks(Surroundings(0, NOTHING, tracks=(Track(1, "person", 1.2, 1.2, 0, -1.4),)))
    assert guard.check(Command(1.5), 0, 0, Motion(0.0, (0, 0, 0), (1.5, 0))).command.speed == pytest.approx(1.3)


@pytest.mark.parametrize("sight_m", [0.3, 0.7, 1.1])
def test_speed_is_what_can_be_stopped_from_within_sight(sight_m):
    speed = answer(Command(1.5), sight_m=(sight_m, 9.0)).speed
    assert speed * 0.4 + speed**2 / 4 == pytest.approx(max(sight_m - 0.38, 0))


def test_no_command_is_beyond_the_chassis():
    car = replace(ROBOT, min_turn_radius=2.0, max_reverse_speed=0.0)
    sent = [answer(Command(*wanted), robot=car) for wanted in ((1.0, 1.5), (0.0, 1.0), (-1.0, 0.2))]
    assert [(c.speed, c.yaw_rate, c.reason) for c in sent] == [
        (*velocity, "beyond the chassis") for velocity in ((1.0, 0.5), (0, 0), (0, 0))
    ]


def test_a_command_that_is_not_a_number_brakes():
    assert answer(Command(math.nan), (1.0, 0.0)).speed == pytest.approx(0.8)


@pytest.mark.parametrize("silent", ["no scan", "no odometry", "no command", "emergency stop"])
def test_braking_starts_within_300_ms_of_an_input_stopping(silent):
    guard, odometer, sent = Guard(ROBOT), Odometer(), []
    for tick in range(60):
        now_ns, going = tick * TICK_NS, tick <= 40
        guard.emergency_stop = silent == "emergency stop" and not going
        if going or silent != "no odometry":
            odometer.add(Odometry(now_ns, from_xyz_rpy(1.5 * tick * TICK_S)))
        if tick % 4 == 0 and (going or silent != "no scan"):
            guard.see(View(now_ns, NOTHING))
        asks, motion = tick % 4 == 0 and (going or silent != "no command"), odometer.motion(now_ns)
        safety = guard.check(Command(1.5), now_ns, now_ns, motion) if asks else guard.tick(now_ns, motion)
        sent += [(tick * TICK_S - 1.0, safety)] if safety else []
    stopped_s, stop = next((t, safety) for t, safety in sent if safety.command.speed < 1.5)
    assert 0 < stopped_s <= 0.3
    assert (stop.command.speed, stop.command.reason, stop.holds) == (0, silent, True)
    assert all(safety.command.speed == 0 for t, safety in sent if t >= stopped_s)


@pytest.mark.parametrize("factor", [1.3, 1.6, 3.0])
def test_odometry_that_reads_high_cannot_turn_braking_into_speeding_up(factor):
    guard, x, speed = Guard(Robot(0.7, 0.55, 1.7, 2.0, 2.0, 4.0)), 0.0, 0.0
    for step in range(150):
        now_ns, reading = step * 10**8, speed * (factor if x > 5 else 1.0)
        guard.see(View(now_ns, np.array([[9.0, 0.0]])))
        command = guard.check(Command(1.7), now_ns, now_ns, Motion(step / 10, (x, 0.0, 0.0), (reading, 0.0))).command
        speed += np.clip(command.speed - speed, -0.2, 0.2)
        x += speed / 10
        assert command.speed <= 1.7
    assert 8 < x < 9 - 0.35


@pytest.mark.parametrize("yaw_rate_radps", [1e-12, 0.3], ids=["rounding", "a gyro that still works"])
def test_dead_encoders_stop_the_robot(yaw_rate_radps):
    guard, odometer, sent = Guard(ROBOT), Odometer(), []
    for step in range(10):
        odometer.add(Odometry(now_ns := step * 10**8, from_xyz_rpy(3 + 1e-13 * step, yaw=yaw_rate_radps * step / 10)))
        guard.see(View(now_ns, NOTHING))
        sent.append(guard.check(Command(0.5), now_ns, now_ns, odometer.motion(now_ns)).command)
    assert (sent[1].speed, sent[-1].speed, sent[-1].reason) == (0.5, 0, "odometry shows no motion")


def test_a_robot_that_drove_into_something_stays_until_it_is_released_but_can_be_backed_off():
    guard, standing = Guard(ROBOT), Motion(0.0, (0, 0, 0), (0, 0))
    guard.see(View(0, NOTHING))
    guard.check(Command(1.0), 0, 0, Motion(0.0, (0, 0, 0), (1.0, 0)))
    guard.bump(Bump(0, True))
    assert guard.tick(1, standing).command == Command(reason="bumped")
    guard.bump(Bump(1, False))
    assert guard.check(Command(0.1), 2, 2, standing).intervention == "bumped"
    assert [guard.operate(Command(speed), 3, standing).command.speed for speed in (0.1, -0.1)] == [0, -0.1]
    guard.confirm_clear()
    assert guard.check(Command(0.1), 4, 4, standing).command.speed == 0.1


@pytest.mark.parametrize(
    ("risks", "reason", "floor_mps"),
    [
        (Risks(unknown=np.array([[1.2, 0.0]])), "unseen ground", 0.0),
        (Risks(hidden=np.array([[1.0, 0.6, 0, 0, 0, 1.4]])), "blind corner", CREEP_MPS),
        (Risks(tall=np.array([[0.5, 0.45]])), "passing close", 1.0),
    ],
)
def test_the_guard_enforces_the_whole_check_and_names_what_binds(risks, reason, floor_mps):
    command = answer(Command(1.5), (1.5, 0), risks=risks)
    assert (command.speed < 1.5, command.reason) == (True, reason)
    assert answer(Command(floor_mps), (floor_mps, 0), risks=risks).reason == ""


@pytest.mark.parametrize("share", [1.0, 0.7, 0.5])
@pytest.mark.parametrize("scale", [0.97, 1.03])
def test_braking_is_measured_from_one_hard_stop(share, scale):
    log, speed, sent, rng = CommandLog(ROBOT), 0.0, [0.0], np.random.default_rng(0)
    for step in range(60):
        motion = Motion(step / 10, (0, 0, 0), (speed * scale + rng.normal(0, 0.02), 0.0))
        log.observe(step / 10, motion)
        sent.append(min(0.1 * step, 1.5) if step < 40 else 0.0)
        log.record(step / 10, sent[-1], 0.0)
        speed += np.clip(sent[-2] - speed, -0.2 * share, 0.2)
        if step == 39:
            assert log.outlook(step / 10, motion).robot.max_accel == 2.0
    assert log.outlook(6.0, motion).robot.max_accel == pytest.approx(2.0 * share, abs=0.31)


def test_rounding_does_not_decide_whether_rolling_to_a_stop_beside_someone_is_allowed():
    half_m = ROBOT.shape.half_width_m
    for yaw_rad in np.linspace(0.1, 3.0, 40):
        outlook = CommandLog(ROBOT).outlook(0.0, Motion(0.0, (7.0, 1.0, yaw_rad), (0.33, 0.0)))
        walker = np.array([[*to_world(outlook.state[:3], np.array([0.0, half_m + 0.33])), 0.0, 0.0, 0.25, 0.5]])
        hazards = hazards_for(outlook, ROBOT.limits(), Risks(movers=walker), (0.33, 0.0))
        assert intrusion_m(hazards, ROBOT.limits(), 0.03, 0.0, 0.0) == 0.0
