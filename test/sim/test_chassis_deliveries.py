"""Other chassis, through the whole stack."""

from xml.etree import ElementTree

import numpy as np
import pytest
import shapely

from benchmarks.chassis import CHASSIS
from support.deliveries import KERBS_X, OVER_THE_ROAD, Delivery
from support.worlds import TOWN
from trundle.settings import Settings
from trundle.sim.referee import Referee
from trundle.sim.scenario import Scenario
from trundle.sim.sdf import export_world

SETTINGS = {name: Settings.model_validate({"robot": robot}) for name, (_, robot) in CHASSIS.items()}
every_chassis = pytest.mark.parametrize("settings", SETTINGS.values(), ids=SETTINGS)


@every_chassis
def test_it_turns_round_waits_clear_of_the_road_and_crosses(town, settings):
    keys = OVER_THE_ROAD | {"start": (*OVER_THE_ROAD["start"][:2], -90), "parked_share": 0, "operator": False}
    run = Delivery(town.store, settings, **keys)
    fronts_x = []
    run.until(
        lambda: fronts_x.append(run.world.referee.footprint(run.base.pose).bounds[2]) or run.cycle.phase == "waiting"
    )
    assert max(fronts_x) < KERBS_X[0] - 0.05
    run.stack.permit_crossing()
    run.assert_delivered()


def test_the_referee_counts_commands_that_the_chassis_cannot_follow():
    referee = Referee(SETTINGS["Ackermann"].robot, shapely.Point(0, 0), [])
    for command in ((1.0, 1.0), (-0.8, 0.5), (0.0, 0.1), (1.0, -1.1), (-0.9, 0.0), (1.8, 0.0)):
        referee.hear(*command)
    assert referee.unfollowable_commands == 4


@every_chassis
def test_gazebo_gets_the_same_chassis(town, tmp_path, settings):
    export_world(Scenario(district=TOWN, start=(6, 2.4, 0), goal=(9, 2.4), people=0), settings, tmp_path / "world")
    robot = ElementTree.parse(tmp_path / "world/world.sdf").find(".//model[@name='robot']")
    if radius_m := settings.robot.min_turn_radius_m:
        assert float(robot.findtext(".//wheel_base")) / np.sin(
            float(robot.findtext(".//steering_limit"))
        ) == pytest.approx(radius_m)
    else:
        assert robot.findtext(".//collision[@name='body']//uri") == "robot.stl"
        assert (tmp_path / "world/robot.stl").is_file()
