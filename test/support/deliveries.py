"""A closed-loop delivery in the small town, which a test can stop and look into."""

from support.worlds import TOWN
from trundle.settings import Settings
from trundle.sim.delivery import drive, make_stack, verdict
from trundle.sim.generate import generate_district
from trundle.sim.scenario import Scenario
from trundle.sim.world import World

DISTRICT = generate_district(TOWN)
(NEAR_X, CROSSING_Y), (FAR_X, _) = next(way.points for way in DISTRICT.footways if way.kind == "crossing")
KERBS_X = (NEAR_X + 1.0, FAR_X - 1.0)
OVER_THE_ROAD = {"start": (NEAR_X - 1.4, CROSSING_Y - 2.5, 90), "goal": (FAR_X + 1.4, CROSSING_Y + 5)}
FAR_SIGHTED = {"beams": 128, "columns": 512, "elevation_deg": (-22, 22), "mount": (0.1, 0, 1.2, 0, 0, 0)}


class Delivery:
    def __init__(self, store, settings=None, latencies=None, **keys):
        self.scenario = Scenario.model_validate(
            {"district": TOWN, "people": 0, "traffic": 0, "time_limit_s": 60} | keys
        )
        settings = settings or Settings()
        self.world = World(DISTRICT, self.scenario, settings.robot)
        self.stack = make_stack(store, self.scenario, settings, latencies)
        self.mission, self.base, self.track = self.stack.mission, self.world.base, []
        self.top_mps = min(settings.robot.max_speed_mps, 15 / 3.6)
        self._cycles = drive(self.world, self.stack, self.scenario)

    def until(self, done=lambda: False):
        for cycle in self._cycles:
            self.cycle = cycle
            assert cycle.command.reason or cycle.command.speed > self.top_mps - 0.01, "slow, and no reason is given"
            self.track.append((*self.base.pose[:2], self.base.speed_mps))
            if done():
                break
        return self

    def wait(self, seconds):
        end_s = self.world.time_s + seconds
        return self.until(lambda: self.world.time_s >= end_s)

    def assert_delivered(self):
        self.until()
        assert self.world.referee.incidents == []
        assert self.world.referee.unfollowable_commands == 0
        assert verdict(self.world, self.stack, self.scenario)["failure"] == ""
