"""The example of docs/extending.md, and plugins that go wrong."""

import math
import sys

import numpy as np
import pytest

from support import example
from support.deliveries import Delivery
from support.flatland import ROBOT, drive, wall
from trundle import Navigator, SpeedLimit
from trundle.errors import InputError
from trundle.settings import load_settings


@pytest.fixture
def settings(tmp_path, monkeypatch):
    (tmp_path / "my_robot.py").write_text(example("extending.md", "python"))
    (tmp_path / "robot.yaml").write_text(example("extending.md", "yaml"))
    monkeypatch.syspath_prepend(tmp_path)
    yield load_settings(tmp_path / "robot.yaml")
    sys.modules.pop("my_robot", None)


def test_the_example_changes_a_delivery(town, settings):
    run, reasons = Delivery(town.store, settings, start=(6, 2.4, 0), goal=(24, 2.4), parked_share=0), set()
    run.until(lambda: reasons.add(run.cycle.reason))
    run.assert_delivered()
    x, y, speeds = np.array(run.track).T
    assert ("wet paint" in reasons, speeds[x < 10.5].max(), speeds.max() > 1.2) == (True, pytest.approx(0.6), True)
    assert np.hypot(x - 14, y - 2.0).min() > 0.45, "the drain"
    assert np.hypot(x - 18, y - 2.0).min() > 0.5, "the doorman"
    assert [track.kind for track in run.cycle.tracks if track.id >= 2**31] == ["person"]


def test_the_examples_path_planner_goes_the_long_way_round_where_astar_takes_the_short(settings):
    posts, own = wall((4, -0.2), (4, 0.7)), {"path_planner": settings.plugins.path_planner}
    for plugins, side in ((None, -1), (own, 1)):
        trip = drive((7, 0), posts, plugins=plugins)
        assert (trip.navigator.arrived, np.sign(min(trip.poses, key=lambda pose: abs(pose[0] - 4))[1])) == (True, side)


class NotANumber:
    reason = "broken"

    def limit(self, world, corridor):
        return SpeedLimit(math.nan, self.reason)

    def costs(self, rollouts, scene):
        return np.full(len(rollouts.speed), math.nan)


class Reckless:
    def plan(self, costmap, limits, start, goal, shunned):
        return np.array([start, goal]), True


@pytest.mark.parametrize("kind", ["speed_rules", "critics"])
def test_an_answer_that_is_not_a_number_keeps_the_robot_standing(kind):
    trip = drive((5, 0), plugins={kind: [f"{__name__}:NotANumber"]}, limit_s=2)
    assert {(command.speed, command.reason) for command in trip.commands} == {(0, "broken")}


def test_a_path_through_a_wall_is_not_driven():
    trip = drive((6, 0), wall((3, -9), (3, 9)), plugins={"path_planner": f"{__name__}:Reckless"}, limit_s=10)
    assert trip.least_gap_m > 0.01


@pytest.mark.parametrize(
    ("name", "message"),
    [("no_such:Thing", "cannot be imported"), ("os:getcwd", "no SpeedRule"), ("json:JSONDecoder", "`limit`")],
)
def test_a_bad_name_is_refused_and_nothing_of_it_is_called(name, message):
    with pytest.raises(InputError, match=message):
        Navigator(ROBOT, plugins={"speed_rules": [name]})
