"""pytorch-mppi as a peer in the crowds: the same base, with people taken to keep their velocity."""

import numpy as np
import torch
from pytorch_mppi import MPPI

from benchmarks.arena import STEP_S
from trundle import Command


class Mppi:
    """Its controls are accelerations, each held for two cycles. It was tuned on the recordings' first half."""

    SAMPLES, STEPS, HOLD_S, TEMPERATURE = 400, 15, 2 * STEP_S, 1.0
    CONTACT, ROOM_M, WIDENING_MPS, FADING_S, DRIVING_AT = 120.0, 0.2, 0.05, 2.0, 6.0
    PERSON_M = 0.2

    def __init__(self, robot):
        torch.set_num_threads(1)
        torch.manual_seed(0)
        self._robot, self._before, most = robot, {}, torch.tensor([robot.max_accel, robot.max_yaw_accel])
        self._mppi = MPPI(
            self._moved,
            self._cost,
            5,
            torch.diag((0.7 * most) ** 2),
            num_samples=self.SAMPLES,
            horizon=self.STEPS,
            lambda_=self.TEMPERATURE,
            u_min=-most,
            u_max=most,
            U_init=torch.zeros(self.STEPS, 2),
            step_dependent_dynamics=True,
        )
        self._cycles = 0

    def go_to(self, goal):
        self._goal = torch.tensor(goal, dtype=torch.float32)

    def step(self, t, pose, velocity, obstacles, people):
        before = np.array([self._before.get(person, xy) for person, *xy in people]).reshape(-1, 2)
        self._before, near = {person: xy for person, *xy in people}, np.hypot(*(people[:, 1:] - pose[:2]).T) < 7.0
        self._places = torch.tensor(people[near, 1:], dtype=torch.float32)
        self._velocities = torch.tensor((people[:, 1:] - before)[near] / STEP_S, dtype=torch.float32)
        self._cycles += 1
        state = torch.tensor([*pose, *velocity], dtype=torch.float32)
        accels = self._mppi.command(state, shift_nominal_trajectory=self._cycles % 2 == 0)
        return Command(*(velocity + STEP_S * accels.numpy()))

    def _moved(self, states, accels, step):
        robot, (x, y, yaw, speed, yaw_rate) = self._robot, states.unbind(1)
        v = (speed + self.HOLD_S * accels[:, 0]).clamp(-robot.max_reverse_speed, robot.max_speed)
        w = (yaw_rate + self.HOLD_S * accels[:, 1]).clamp(-robot.max_yaw_rate, robot.max_yaw_rate)
        distance_m, turn = self.HOLD_S * (speed + v) / 2, self.HOLD_S * (yaw_rate + w) / 2
        heading = yaw + turn / 2
        return torch.stack([x + distance_m * heading.cos(), y + distance_m * heading.sin(), yaw + turn, v, w], 1)

    def _cost(self, states, accels, step):
        ahead_s, cos, sin = (step + 1) * self.HOLD_S, states[:, 2:3].cos(), states[:, 2:3].sin()
        dx, dy = (self._places + ahead_s * self._velocities - states[:, None, :2]).unbind(2)
        along, across = dx * cos + dy * sin, dy * cos - dx * sin
        outside = (along.abs() - self._robot.length / 2).relu(), (across.abs() - self._robot.width / 2).relu()
        gaps_m = torch.hypot(*outside) - self.PERSON_M
        nearness = (1.0 - gaps_m / (self.ROOM_M + self.WIDENING_MPS * ahead_s)).relu() ** 2
        blame = 1.0 + self.DRIVING_AT * (along.sign() * states[:, 3:4]).relu()
        risk = (nearness * blame).sum(1) * float(np.exp(-ahead_s / self.FADING_S))
        return (states[:, :2] - self._goal).norm(dim=1) + self.CONTACT * risk
