"""Crossing the recorded UCY crowds, who do not react, beside MPPI, plain DWA and ORCA.

Episodes lie in the second half of each recording. The predictor was fitted, and the planner tuned, on the first.
"""

import math
from functools import cache
from time import perf_counter

import numpy as np
from pyrvo import RVOSimulator

from benchmarks.arena import STEP_S, Rover
from benchmarks.common import data, process_pool, table
from trundle import Command, Navigator, Robot
from trundle.driver import warm_planning

ROBOT = Robot(0.7, 0.55, 1.5, 2.0, 2.0, 4.0)
PERSON_M, ARRIVAL_M = 0.2, 0.5
SCENES = {"zara1": 50, "zara2": 50, "univ_students001": 50, "univ_students003": 50}


class Recording:
    def __init__(self, name):
        rows = np.loadtxt(data(f"ucy/{name}.csv"), delimiter=",", skiprows=1)
        self.tracks = {
            int(person): rows[rows[:, 1] == person][:, [0, 2, 3]] / [25, 1, 1] for person in np.unique(rows[:, 1])
        }
        self.end_s = rows[:, 0].max() / 25
        strides = [(np.full(len(track) - 1, person), track[:-1], track[1:]) for person, track in self.tracks.items()]
        self._strides = [np.concatenate(column) for column in zip(*strides, strict=True)]

    def at(self, t):
        """(M, 3): id, x, y."""
        ids, before, after = self._strides
        now = (before[:, 0] <= t) & (t < after[:, 0])
        before, after = before[now], after[now]
        shares = (t - before[:, :1]) / (after[:, :1] - before[:, :1])
        return np.column_stack([ids[now], before[:, 1:] + shares * (after[:, 1:] - before[:, 1:])])


recording = cache(Recording)


def episodes(name, count, halves=(0.5, 1.0), seed=0):
    """One walker's start and end, at another time that is busier than most, with nobody standing on the start."""
    crowd, rng, found = recording(name), np.random.default_rng(seed), []
    walks = [track for track in crowd.tracks.values() if math.dist(track[0, 1:], track[-1, 1:]) > 8.0]
    times_s = np.linspace(halves[0] * crowd.end_s, halves[1] * crowd.end_s - 30.0, 200)
    counts = np.array([len(crowd.at(t + 4.0)) for t in times_s])
    while len(found) < count:
        walk, t = walks[rng.integers(len(walks))], rng.choice(times_s[counts >= np.median(counts)])
        if np.hypot(*(crowd.at(t)[:, 1:] - walk[0, 1:]).T).min(initial=9) > 1.5 and abs(t - walk[0, 0]) > 10:
            found.append((name, t, walk[0, 1:], walk[-1, 1:]))
    return found


class PlainDwa:
    """Trundle's DWA alone, seeing people as it sees any obstacle: where they are now."""

    RING = PERSON_M * np.array([(math.cos(k * math.tau / 12), math.sin(k * math.tau / 12)) for k in range(12)])

    def __init__(self, robot):
        self._navigator = Navigator(Robot(**vars(robot) | {"field_of_view": math.tau}), only="dwa")
        self.go_to = self._navigator.go_to

    def step(self, t, pose, velocity, obstacles, people):
        return self._navigator.step(t, pose, velocity, (people[:, None, 1:] + self.RING).reshape(-1, 2))


class Orca:
    """pyrvo, steering a point just ahead of the axle. People keep their velocity, whatever ORCA hopes."""

    AHEAD_M = 0.25

    def __init__(self, robot):
        self._robot, self._before = robot, {}

    def go_to(self, goal):
        self._goal = np.array(goal)

    def step(self, t, pose, velocity, obstacles, people):
        axes = np.array([[math.cos(pose[2]), math.sin(pose[2])], [-math.sin(pose[2]), math.cos(pose[2])]])
        point, simulator = pose[:2] + self.AHEAD_M * axes[0], RVOSimulator()
        simulator.set_time_step(STEP_S)
        moving = (velocity * [1, self.AHEAD_M]) @ axes
        simulator.add_agent(
            tuple(point), 6.0, 20, 2.5, 2.5, self._robot.shape.radius_m + 0.15, self._robot.max_speed, tuple(moving)
        )
        for person, *xy in people:
            simulator.add_agent(
                tuple(xy),
                0.0,
                0,
                1.0,
                1.0,
                PERSON_M,
                3.0,
                tuple(np.subtract(xy, self._before.get(person, xy)) / STEP_S),
            )
        self._before = {person: xy for person, *xy in people}
        simulator.set_agent_pref_velocity(
            0, tuple((self._goal - point) / math.dist(self._goal, point) * self._robot.max_speed)
        )
        simulator.do_step()
        chosen = simulator.get_agent_velocity(0)
        speed, sideways = axes @ [chosen.x, chosen.y]
        return Command(speed, sideways / self.AHEAD_M)


def mppi(robot):
    from benchmarks.mppi import Mppi  # PyTorch takes seconds to import.

    return Mppi(robot)


PLANNERS = {"Trundle": Navigator, "MPPI": mppi, "plain DWA": PlainDwa, "ORCA": Orca}


def cross(planner_class, episode):
    """Whether it arrived in time; touched anyone; touched someone who had been in the recording for a second; did so
    driving at them. Then its cycle times."""
    name, start_s, start, goal = episode
    crowd, planner = recording(name), planner_class(ROBOT)
    rover = Rover(ROBOT, (*start, math.atan2(*(goal - start)[::-1])))
    planner.go_to(goal)
    first_seen_s, touched, foreseeable, at_fault, times_ms, arrived = {}, False, False, False, [], False
    met = []
    for step in range(int(3 * math.dist(start, goal) / ROBOT.max_speed / STEP_S)):
        t = start_s + step * STEP_S
        people = crowd.at(t)
        first_seen_s = {person: first_seen_s.get(person, t) for person in people[:, 0]}
        began = perf_counter()
        command = planner.step(t, rover.pose, rover.velocity, np.empty((0, 2)), people)
        times_ms.append((perf_counter() - began) * 1e3)
        later = {person: xy for person, *xy in crowd.at(t + STEP_S)}
        moves = np.array([later.get(person, xy) for person, *xy in people]).reshape(-1, 2) - people[:, 1:]
        for share in rover.drive(command.speed, command.yaw_rate):
            centres = people[:, 1:] + share * moves
            touching = rover.gaps_m(centres, PERSON_M) <= 0
            towards = (rover.in_body_frame(centres)[:, 0] * rover.velocity[0] > 0) & (abs(rover.velocity[0]) > 0.1)
            known = np.array([t + share * STEP_S - first_seen_s[person] >= 1.0 for person in people[:, 0]], bool)
            touched, at_fault = touched or touching.any(), at_fault or (touching & towards & known).any()
            foreseeable = foreseeable or (touching & known & ~np.isin(people[:, 0], met)).any()
            met += people[touching, 0].tolist()
        if arrived := math.dist(rover.pose[:2], goal) <= ARRIVAL_M:
            break
    return arrived, touched, foreseeable, at_fault, times_ms


def held_out():
    return [episode for name, count in SCENES.items() for episode in episodes(name, count)]


def report(results_by_planner, chosen):
    univ, rows = np.array([episode[0].startswith("univ") for episode in chosen]), []
    for planner, results in results_by_planner.items():
        flags, cycles = np.array([result[:4] for result in results]), np.array([len(r[4]) for r in results])
        for label, part in (("zara", ~univ), ("univ", univ), ("all", univ | True)):
            cycles_ms = np.concatenate([r[4] for r, kept in zip(results, part, strict=True) if kept])
            times_ms = [f"{ms:.1f}" for ms in np.percentile(cycles_ms, [50, 99])]
            arrived = f"{flags[part, 0].mean():.1%}", f"{STEP_S * cycles[part & flags[:, 0]].mean():.1f}"
            rows.append([planner, label, part.sum(), *arrived, *flags[part, 1:].sum(axis=0), *times_ms])
    contacts = ["With any contact", "With someone there for 1 s", "Driving at them"]
    table(["Planner", "Scenes", "Episodes", "Arrived in time", "Mean s", *contacts, "Median cycle (ms)", "p99"], rows)


def main():
    warm_planning()
    chosen, results = held_out(), {}
    for name, planner_class in PLANNERS.items():
        with process_pool() as pool:
            results[name] = list(pool.map(cross, [planner_class] * len(chosen), chosen, chunksize=5))
    report(results, chosen)
