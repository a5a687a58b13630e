"""The three responses in closed loop. Simulated keypoints stand in for the pose model; the action network is real."""

import math

import numpy as np
import pytest

from support.deliveries import Delivery
from support.flatland import NOTHING, world_of
from trundle.mission.camera_layer import CameraLayer
from trundle.mission.corridor import Corridor
from trundle.perception.acting import Acting
from trundle.planning.speed_limits import SpeedLimits
from trundle.robot.chassis import Robot
from trundle.robot.command import SpeedLimit
from trundle.settings import CameraSettings, Settings

WATCHING = Settings().with_values("actions", enabled=True)
ALONG = {"start": (6, 2.4, 0), "goal": (28, 2.4), "parked_share": 0}


def deliveries(town, walker):
    """Without the camera, and with it."""
    keys = ALONG | {"walkers": [walker]}
    return Delivery(town.store, **keys), Delivery(town.store, WATCHING, camera={"every": 1, "poses": True}, **keys)


def test_a_runner_gets_more_room(town):
    runs = deliveries(
        town, {"path": [(34, 2.9), (0, 2.9)], "action": "running", "speed_mps": 2.7, "starts_within_m": 24}
    )
    for run in runs:
        run.assert_delivered()
    blind_m, watching_m = (run.world.referee.closest_person_m for run in runs)
    assert watching_m > blind_m + 0.2


@pytest.mark.parametrize(("yaw_deg", "stops"), [(180, True), (0, False)])
def test_it_stops_for_someone_who_waves_at_it_and_not_for_one_who_waves_the_other_way(town, yaw_deg, stops):
    run = deliveries(town, {"path": [(19, 3.4)], "action": "waving", "yaw_deg": yaw_deg, "until_s": 8})[1].wait(7)
    assert (run.base.speed_mps == 0, run.cycle.command.reason == "someone is waving at the robot") == (stops, stops)
    run.assert_delivered()


def test_it_keeps_clear_of_someone_who_has_fallen_and_says_where(town):
    blind, watching = deliveries(town, {"path": [(18, 1.3)], "action": "fallen"})
    watching.until(lambda: watching.base.pose[0] > 18)
    assert watching.base.speed_mps <= 0.5 + 1e-6
    assert len(watching.cycle.status.fallen_map)
    assert all(math.dist(place, (18, 1.3)) < 1.2 for place in watching.cycle.status.fallen_map)
    for run in (blind, watching):
        run.assert_delivered()
    assert watching.world.referee.closest_person_m > max(0.8, blind.world.referee.closest_person_m + 0.3)


def test_no_action_raises_the_speed_or_takes_an_edge_away():
    rng, robot, actions = (
        np.random.default_rng(0),
        Robot.of(Settings().robot),
        ["running", "waving", "fallen", "sitting"],
    )
    corridor = Corridor(np.ones(2), fence=np.ones((3, 2)), limits=(SpeedLimit(0.6, "slow zone"),))
    for _ in range(200):
        people = [Acting(rng.choice(actions), 1.0, *rng.normal(0, 6, 2), None, rng.random() < 0.3) for _ in range(3)]
        world = world_of(people=people)
        changed = CameraLayer(CameraSettings(), robot).applied(world, corridor, NOTHING, at_dead_end=False)
        assert SpeedLimits(robot).of(world, changed)[0].speed_mps <= 0.6
        assert (changed.fence[:3] == corridor.fence).all()
