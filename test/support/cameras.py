"""A robot with a camera to each side, and a lawn behind it."""

from functools import cache

import numpy as np

from trundle.sensors.measurements import Picture, Scan
from trundle.settings import Settings
from trundle.sim.families import TOWN
from trundle.sim.generate import generate_district
from trundle.sim.scenario import Scenario
from trundle.sim.world import World

FOUR_WAYS = [{"mount": (0, 0, 0.8, 0, 18, 90 * k), "field_of_view_deg": 100 - 3 * k, "every": 1} for k in range(4)]
LAWN_BEHIND = np.array([[-2.5, 0.0]])


@cache
def four_pictures():
    """And a scan."""
    cameras = {"camera": FOUR_WAYS[0], "more_cameras": FOUR_WAYS[1:], "patches": [{"at": (9.5, 2.4), "size_m": (2, 2)}]}
    scenario = Scenario(district=TOWN, start=(12, 2.4, 0), goal=(20, 2.4), people=0, near_field=None, **cameras)
    made = list(World(generate_district(TOWN), scenario, Settings().robot).sweep())
    return next(each for each in made if isinstance(each, Scan)), [each for each in made if isinstance(each, Picture)]
