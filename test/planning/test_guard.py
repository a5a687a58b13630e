import math

import numpy as np
import pytest

from support.flatland import NOTHING, ROBOT
from trundle import Command, Robot
from trundle.geometry.plane import to_body
from trundle.geometry.poses import from_xyz_rpy
from trundle.perception.surroundings import Surroundings
from trundle.planning.guard import Guard
from trundle.planning.watchdog import TICK_S, Watchdog
from trundle.sensors.measurements import Odometry
from trundle.sensors.odometer import Odometer
from trundle.settings import RobotSettings
from trundle.sim.base import Base


@pytest.mark.parametrize("delay_s", [0.0, 0.06, 0.1])
def test_a_reckless_planner_cannot_make_the_robot_touch_anything(delay_s):
    driven_m = 0.0
    for seed in range(25):
        rng, guard, base = np.random.default_rng(seed), Guard(ROBOT), Base(RobotSettings(), (0.0, 0.0, 0.0), delay_s)
        points = rng.uniform(-6, 6, (60, 2))
        points = points[np.hypot(*points.T) > 0.8]
        for step in range(600):
            if step % 40 == 0:
                wanted = Command(rng.choice([3.0, 3.0, -2.0, 0.0]), rng.choice([0.0, rng.uniform(-4, 4)]))
            if step % 5 == 0:
                command = guard.check(step * 0.02, wanted, base.pose, (base.speed_mps, base.yaw_rate_radps), points)
                base.command(step * 20_000_000, command.speed, command.yaw_rate)
            driven_m += abs(base.step(step * 20_000_000, 0.02)[0])
            assert not (np.abs(to_body(base.pose, points)) <= (0.35, 0.275)).all(axis=1).any(), (seed, step)
    assert driven_m > 100


@pytest.mark.parametrize("sight_m", [0.3, 0.7, 1.1])
def test_speed_is_what_can_be_stopped_from_within_sight(sight_m):
    speed = Guard(ROBOT).check(0.0, Command(1.5), (0, 0, 0), (0.0, 0.0), NOTHING, sight_m=(sight_m, 9.0)).speed
    assert speed * 0.4 + speed**2 / 4 == pytest.approx(max(sight_m - 0.38, 0))


def test_a_command_that_is_not_a_number_brakes():
    assert Guard(ROBOT).check(0.0, Command(math.nan), (0, 0, 0), (1.0, 0.0), NOTHING).speed == pytest.approx(0.8)


@pytest.mark.parametrize("silent", ["no scan", "no odometry", "no command", "emergency stop"])
def test_braking_starts_within_300_ms_of_an_input_stopping(silent):
    watchdog, sent = Watchdog(ROBOT, odometer := Odometer()), []
    for tick in range(60):
        now_ns, going = round(tick * TICK_S * 1e9), tick <= 40
        watchdog.emergency_stop = silent == "emergency stop" and not going
        if going or silent != "no odometry":
            odometer.add(Odometry(now_ns, from_xyz_rpy(1.5 * tick * TICK_S)))
        if tick % 4 == 0 and (going or silent != "no scan"):
            watchdog.see(Surroundings(now_ns, NOTHING, (9.0, 9.0)))
        command = (
            watchdog.want(Command(1.5), now_ns, now_ns)
            if tick % 4 == 0 and (going or silent != "no command")
            else watchdog.tick(now_ns)
        )
        sent += [(tick * TICK_S - 1.0, command)] if command else []
    stopped_s, stop = next((t, command) for t, command in sent if command.speed < 1.5)
    assert 0 < stopped_s <= 0.3
    assert (stop.speed, stop.reason) == (0, silent)
    assert all(command.speed == 0 for t, command in sent if t >= stopped_s)


@pytest.mark.parametrize("factor", [1.3, 1.6, 3.0])
def test_odometry_that_reads_high_cannot_turn_braking_into_speeding_up(factor):
    guard, wall = Guard(Robot(0.7, 0.55, 1.7, 2.0, 2.0, 4.0)), np.array([[9.0, 0.0]])
    x = speed = 0.0
    for step in range(150):
        reading = speed * (factor if x > 5 else 1.0)
        command = guard.check(step / 10, Command(1.7), (x, 0.0, 0.0), (reading, 0.0), wall)
        speed += np.clip(command.speed - speed, -0.2, 0.2)
        x += speed / 10
        assert command.speed <= 1.7
    assert 8 < x < 9 - 0.35


@pytest.mark.parametrize("yaw_rate_radps", [1e-12, 0.3], ids=["rounding", "a gyro that still works"])
def test_dead_encoders_stop_the_robot(yaw_rate_radps):
    watchdog, sent = Watchdog(ROBOT, odometer := Odometer()), []
    for step in range(10):
        odometer.add(Odometry(now_ns := step * 10**8, from_xyz_rpy(3 + 1e-13 * step, yaw=yaw_rate_radps * step / 10)))
        watchdog.see(Surroundings(now_ns, NOTHING, (9.0, 9.0)))
        sent.append(watchdog.want(Command(0.5), now_ns, now_ns))
    assert (sent[1].speed, sent[-1].speed, sent[-1].reason) == (0.5, 0, "odometry shows no motion")


@pytest.mark.parametrize("period_ticks", [4, 2], ids=["planner", "teleoperation"])
def test_commands_may_cease_at_any_moment_of_a_run_at_a_wall(period_ticks):
    wall = np.column_stack([np.full(60, 4.0), np.linspace(-1, 1, 60)])
    for last_tick in range(70, 110):
        watchdog = Watchdog(Robot.of(RobotSettings()), odometer := Odometer())
        base = Base(RobotSettings(), (0.0, 0.0, 0.0), 0.12)
        for tick in range(200):
            odometer.add(Odometry(now_ns := tick * 25_000_000, from_xyz_rpy(base.pose[0])))
            watchdog.see(Surroundings(now_ns, wall, (9.0, 9.0)))
            asks = tick % period_ticks == 0 and tick <= last_tick
            if command := watchdog.want(Command(1.7), now_ns, now_ns) if asks else watchdog.tick(now_ns):
                base.command(now_ns, command.speed, command.yaw_rate)
            base.step(now_ns, TICK_S)
        assert 2 < base.pose[0] < 4 - 0.35, last_tick
