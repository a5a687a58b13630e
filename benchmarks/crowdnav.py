"""CrowdNav's protocol, as GenSafeNav runs it: 20 ORCA people who ignore the robot and keep changing their minds.

Unlike theirs, this robot has wheels: it cannot move sideways, its acceleration is limited, and it is commanded ten
times a second, not four. Contact is checked every 20 ms, not every 250. It is told each person's radius.
"""

import math

import numpy as np
from pyrvo import RVOSimulator

from benchmarks.arena import STEP_S, Rover
from benchmarks.common import process_pool, table
from trundle import Navigator, Robot
from trundle.driver import warm_planning

RADIUS_M, SIGHT_M, HALF_SIDE_M, LIMIT_S = 0.3, 5.0, 6.0, 49.0  # Their clock runs out a second before its 50.
_OUTLINE = tuple(
    (RADIUS_M / math.cos(math.pi / 16) * math.cos(angle), RADIUS_M / math.cos(math.pi / 16) * math.sin(angle))
    for angle in (np.arange(16) + 0.5) * math.tau / 16
)
ROBOT = Robot(0.6, 0.6, 1.0, 2.0, 2.0, 4.0, field_of_view=math.tau, footprint=_OUTLINE)
SEEDS = range(500)
"""Tuning used seeds from 10,000 up."""


class Crowd:
    """Each crosses a circle round the square. Whoever arrives is replaced by someone new, elsewhere on it."""

    STEP_S, CIRCLE_M = 0.25, HALF_SIDE_M * math.sqrt(2)

    def __init__(self, rng, robot_xy, robot_goal, count=20):
        self._rng, self._robot_goal, self._steps, self._next_id = rng, robot_goal, 0, 0
        self.ids, self.radii_m, self._top_mps = np.zeros((3, count))
        self._places, self._goals = np.full((2, count, 2), np.inf)
        self._velocities = np.zeros((count, 2))
        for person in range(count):
            self._enter(person, robot_xy)
        self._choose_velocities()

    def at(self, t, robot_xy):
        """Where everyone is. Time only moves on."""
        while t > (self._steps + 1) * self.STEP_S:
            self._places += self._velocities * self.STEP_S
            self._steps += 1
            if self._steps % 20 == 0:
                for person in np.flatnonzero(self._rng.random(len(self.ids)) < 0.5):
                    self._goals[person] = self._free_place(
                        person, robot_xy, self._top_mps[person] * np.array([-0.5, 0.5])
                    )
            for person in np.flatnonzero(np.hypot(*(self._goals - self._places).T) < self.radii_m):
                self._enter(person, robot_xy)
            self._choose_velocities()
        return self._places + self._velocities * (t - self._steps * self.STEP_S)

    def _enter(self, person, robot_xy):
        self.ids[person], self._next_id = self._next_id, self._next_id + 1
        self._top_mps[person], self.radii_m[person] = self._rng.uniform((0.5, 0.3), (1.5, 0.5))
        self._places[person] = self._free_place(person, robot_xy, (0.0, 2.0))
        self._goals[person], self._velocities[person] = -self._places[person], 0.0

    def _free_place(self, person, robot_xy, offsets_m):
        """Near the circle, and 0.25 m clear of everyone else and of their goals."""
        others = np.arange(len(self.ids)) != person
        taken = np.vstack([robot_xy, self._places[others], self._robot_goal, self._goals[others]])
        needed_m = np.tile([RADIUS_M, *self.radii_m[others]], 2) + self.radii_m[person] + 0.25
        while True:
            angle = self._rng.uniform(0.0, math.tau)
            place = self.CIRCLE_M * np.array([math.cos(angle), math.sin(angle)]) + self._rng.uniform(*offsets_m, 2)
            if (np.hypot(*(taken - place).T) >= needed_m).all():
                return place

    def _choose_velocities(self):
        simulator, count = RVOSimulator(), len(self.ids)
        simulator.set_time_step(self.STEP_S)
        for person, (xy, goal, velocity) in enumerate(zip(self._places, self._goals, self._velocities, strict=True)):
            room_m = self.radii_m[person] + 0.16
            simulator.add_agent(tuple(xy), 10.0, count, 5.0, 5.0, room_m, self._top_mps[person], tuple(velocity))
            simulator.set_agent_pref_velocity(person, tuple((goal - xy) / max(math.dist(goal, xy), 1.0)))
        simulator.do_step()
        self._velocities = np.array([(v.x, v.y) for v in map(simulator.get_agent_velocity, range(count))])


def run(seed):
    """How it ended, and when."""
    rng, start, goal = np.random.default_rng(seed), np.zeros(2), np.zeros(2)
    while math.dist(start, goal) < 8.0:
        start, goal = rng.uniform(-HALF_SIDE_M, HALF_SIDE_M, (2, 2))
    crowd, rover, navigator = Crowd(rng, start, goal), Rover(ROBOT, (*start, math.pi / 2)), Navigator(ROBOT)
    navigator.go_to(goal)
    for t in np.arange(0.0, LIMIT_S, STEP_S):
        places = crowd.at(t, rover.pose[:2])
        seen = np.hypot(*(places - rover.pose[:2]).T) - crowd.radii_m - RADIUS_M <= SIGHT_M
        people = np.column_stack([crowd.ids, places, crowd.radii_m])[seen]
        command = navigator.step(t, rover.pose, rover.velocity, np.empty((0, 2)), people)
        for share in rover.drive(command.speed, command.yaw_rate):
            places = crowd.at(t + share * STEP_S, rover.pose[:2])
            if (np.hypot(*(places - rover.pose[:2]).T) < crowd.radii_m + RADIUS_M).any():
                return "touched while moving" if abs(rover.velocity[0]) > 0.1 else "touched while standing", t
        if math.dist(rover.pose[:2], goal) < RADIUS_M:
            return "arrived", t + STEP_S
    return "out of time", LIMIT_S


def main():
    warm_planning()
    with process_pool() as pool:
        endings, times_s = map(np.array, zip(*pool.map(run, SEEDS, chunksize=10), strict=True))
    failures, arrived = ("touched while standing", "touched while moving", "out of time"), endings == "arrived"
    counts = [np.count_nonzero(endings == failure) for failure in failures]
    table(
        ["Episodes", "Succeeded", "Mean time (s)", *map(str.capitalize, failures)],
        [[len(SEEDS), f"{arrived.mean():.1%}", f"{times_s[arrived].mean():.1f}", *counts]],
    )
