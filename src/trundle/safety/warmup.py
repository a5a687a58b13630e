"""Compiles the guard's kernels, or loads them from the cache."""

import numpy as np

from trundle.robot.chassis import Robot
from trundle.robot.command import Command
from trundle.robot.kinematics import Motion
from trundle.safety.collision_monitor import View
from trundle.safety.guard import Guard
from trundle.safety.raw_returns import raw_returns
from trundle.sensors.samples import sample_scan, standing_odometer
from trundle.settings import RobotSettings


def warm_guard() -> None:
    guard = Guard(Robot.of(RobotSettings()))
    guard.see(View(0, np.array([[0.5, 0.0]])))
    guard.check(Command(1.0), 0, 0, Motion(0.0, (0.0, 0.0, 0.0), (1.0, 0.0)))


def warm_raw_returns() -> None:
    raw_returns(sample_scan(), standing_odometer(), RobotSettings())
