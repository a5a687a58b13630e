"""Traffic in Gazebo: a fixed cast of models, which wait under the ground until a vehicle needs one."""

import math
from dataclasses import replace

import numpy as np

from trundle.arrays import Floats
from trundle.geometry.plane import Pose2, to_body, wrap
from trundle.geometry.poses import planar
from trundle.sim.bodies import Body
from trundle.sim.lidar import SWEEP_S
from trundle.sim.scenario import Scenario
from trundle.sim.traffic import SIZES_M

PULL_HZ = 3.0
_UNDER_M = 5.0
_FETCH_HZ = 6.0  # Steered ten times a second and heard late, a model would swing at much more.
_CARS, _BICYCLES, _MOST_PEOPLE = 24, 6, 30
_SAME_M, _IN_PLACE_M = 1.5, 2.0


class Puppets:
    """Where there are more vehicles than models, those that are nearest when a model comes free get it."""

    def __init__(self, scenario: Scenario, lowest_ground_m: float = 0.0) -> None:
        self.under_m = lowest_ground_m - _UNDER_M
        kinds: list[str] = [each.kind for each in scenario.vehicles]
        kinds += (["car"] * _CARS + ["bicycle"] * _BICYCLES) * bool(scenario.traffic)
        kinds += ["person"] * min(scenario.people, _MOST_PEOPLE) * scenario.sumo
        self.models = {f"traffic{index}": SIZES_M[kind] for index, kind in enumerate(kinds)}
        """Length, width and height, by name."""
        self._expected: dict[str, Floats] = {}

    def follow(
        self, bodies: list[Body], T_world_models: dict[str, Floats], robot: Pose2
    ) -> tuple[dict[str, tuple[float, ...]], list[Body]]:
        """Each model's velocity in its own axes and its yaw rate; and the bodies that show, where their models are."""
        parts, twists, shown = self._cast(bodies, robot), dict[str, tuple[float, ...]](), []
        for name, T_world_model in T_world_models.items():
            pose, z_m = planar(T_world_model), float(T_world_model[2, 3])
            if (body := parts.get(name)) is None:
                twists[name] = (0.0, 0.0, _FETCH_HZ * (self.under_m - z_m), 0.0)
                continue
            miss_m = np.subtract(body.pose[:2], pose[:2])
            is_near, is_under = math.hypot(*miss_m) < _IN_PLACE_M, z_m < body.ground_m - body.height_m
            pull_hz = PULL_HZ if is_near else _FETCH_HZ
            velocity_mps = (body.velocity_mps + pull_hz * miss_m) * (is_near or is_under)
            climb_mps = _FETCH_HZ * ((body.ground_m if is_near else self.under_m) - z_m)
            own_mps = to_body((0.0, 0.0, pose[2]), velocity_mps).tolist()
            twists[name] = (*own_mps, climb_mps, _FETCH_HZ * wrap(body.pose[2] - pose[2]))
            if not is_under:
                shown.append(replace(body, pose=pose, velocity_mps=velocity_mps))
        return twists, shown

    def _cast(self, bodies: list[Body], robot: Pose2) -> dict[str, Body]:
        """A body has no name, so it is known again by where it was going."""
        parts, left = dict[str, Body](), sorted(bodies, key=lambda each: math.dist(each.pose[:2], robot[:2]))
        for name in sorted(self.models, key=lambda each: each not in self._expected):
            fitting = [each for each in left if each.length_m == self.models[name][0]]
            if (xy := self._expected.get(name)) is not None:
                misses_m = [math.dist(each.pose[:2], xy) for each in fitting]
                fitting = [fitting[int(np.argmin(misses_m))]] if min(misses_m, default=math.inf) < _SAME_M else []
            if fitting:
                parts[name] = fitting[0]
                left = [each for each in left if each is not fitting[0]]
        self._expected = {name: each.pose[:2] + each.velocity_mps * SWEEP_S for name, each in parts.items()}
        return parts
