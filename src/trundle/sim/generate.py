"""Districts from their descriptions, and deliveries from a seed."""

import math

import numpy as np

from trundle.geometry.plane import to_world
from trundle.sim.district import District, DistrictSpec
from trundle.sim.grid_district import grid_district
from trundle.sim.hostility import with_hazards
from trundle.sim.lidar import LidarSpec
from trundle.sim.osm_district import district_from_osm
from trundle.sim.props import Obstacle
from trundle.sim.scenario import Scenario

DELIVERIES_PER_DISTRICT = 16
_BAD_WEATHER_SHARE = 0.3
_SHORTEST_M = 60.0


def generate_district(spec: DistrictSpec) -> District:
    return grid_district(spec) if spec.osm is None else district_from_osm(spec, spec.osm)


def random_scenario(seed: int, index: int) -> Scenario:
    """From door to door. Several deliveries share a district, since surveying one takes longer than a delivery."""
    district_seed = int(np.random.default_rng([seed, index // DELIVERIES_PER_DISTRICT]).integers(10**6, 10**9))
    spec, rng = (
        DistrictSpec(seed=district_seed, columns=2, rows=1, block_m=(60, 44)),
        np.random.default_rng([seed, index, 1]),
    )
    district = generate_district(spec)
    start = district.doors[rng.integers(len(district.doors))]
    far = [door for door in district.doors if math.dist(door[:2], start[:2]) > _SHORTEST_M]
    goal = far[rng.integers(len(far))]
    spots = [door for door in district.doors if min(math.dist(door[:2], end[:2]) for end in (start, goal)) > 5.0]
    obstacles = [
        Obstacle(
            at=to_world(spots[k], np.array([0.0, rng.uniform(-1.6, 0.4)])).round(2).tolist(),
            size_m=rng.uniform((0.3, 0.3, 0.15), (1.5, 1.1, 1.3)).round(2).tolist(),
            yaw_deg=round(math.degrees(spots[k][2]) + rng.normal(0, 15)),
        )
        for k in rng.choice(len(spots), min(6, len(spots)), replace=False)
    ]
    remote = [door for door in spots if min(math.dist(door[:2], end[:2]) for end in (start, goal)) > 8.0]
    hoardings = [
        Obstacle(
            at=to_world(remote[k], np.array([0.0, 0.8])).round(2).tolist(),
            size_m=(round(rng.uniform(3.0, 6.0), 2), 0.3, 2.4),
            yaw_deg=round(math.degrees(remote[k][2])),
        )
        for k in rng.choice(len(remote), min(3, len(remote)), replace=False)
    ]
    weather = rng.random() * (rng.random() < _BAD_WEATHER_SHARE)
    plain = Scenario(
        district=spec,
        start=(round(start[0], 2), round(start[1], 2), round(rng.uniform(-180, 180))),
        goal=(round(goal[0], 2), round(goal[1], 2)),
        people=int(rng.integers(5, 45)),
        obstacles=obstacles + hoardings,
        removed_share=round(rng.uniform(0.0, 0.3), 2),
        lidar=LidarSpec(noise_m=0.02 + 0.015 * weather, dropout=0.01 + 0.14 * weather, clutter=0.003 * weather),
        traffic=round(rng.uniform(50, 300)),
        time_limit_s=600,
        seed=int(rng.integers(10**9)),
    )
    return with_hazards(plain, district, np.random.default_rng([seed, index, 2]))
