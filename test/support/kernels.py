"""For a fresh process, in which nothing has been compiled yet."""

import gc

import numba

from support.worlds import TOWN
from trundle.maps.store import MapStore
from trundle.settings import Settings
from trundle.sim.delivery import drive, make_stack
from trundle.sim.generate import generate_district
from trundle.sim.scenario import Scenario
from trundle.sim.world import World
from trundle.warmup import warm_all


def compiled():
    kernels = [each for each in gc.get_objects() if type(each) is numba.core.registry.CPUDispatcher]
    return {
        (each.__name__, str(types)) for each in kernels for types in each.signatures if ".sim." not in each.__module__
    }


def compiled_while_driving(folder):
    kidnap, box = {"at_s": 2, "to": (2.4, 9, -90)}, {"at": (12, 2)}
    scenario = Scenario(district=TOWN, start=(6, 2.4, 0), goal=(22, 2.4), people=40, obstacles=[box], kidnaps=[kidnap])
    warm_all()
    before = compiled()
    world = World(generate_district(TOWN), scenario, Settings().robot)
    planners = {
        cycle.command.planner for cycle in drive(world, make_stack(MapStore(folder), scenario, Settings()), scenario)
    }
    return planners, compiled() - before
