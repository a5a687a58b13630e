"""Strews hazards over the sidewalks of a generated delivery. Each leaves a way past it."""

import math
from collections.abc import Callable, Iterator
from itertools import cycle

import numpy as np
import shapely

from trundle.geometry.plane import Polyline, Pose2, compose
from trundle.sim import fixed_hazards as fixed
from trundle.sim import moving_hazards as moving
from trundle.sim.district import District
from trundle.sim.scenario import Scenario
from trundle.sim.scene import rectangle
from trundle.sim.sites import Keys, Site, joined

_HAZARDS: tuple[Callable[[Site], Keys], ...] = (
    fixed.low_box,
    fixed.tailgate,
    fixed.table,
    fixed.scooter,
    fixed.thin_pole,
    fixed.chain,
    fixed.tape,
    fixed.lying_person,
    fixed.sitting_child,
    fixed.standing_toddler,
    fixed.glass_shelter,
    fixed.manhole,
    fixed.trench,
    fixed.stairs,
    fixed.step_up,
    fixed.puddle,
    fixed.wet_ground,
    fixed.rough_paving,
    fixed.slope,
    fixed.passage,
    fixed.plants,
    moving.dog_crosses,
    moving.toddler_runs,
    moving.someone_steps_out,
    moving.door_opens,
    moving.cyclist,
    moving.queue,
)
_LIDAR_ALONE_SHARE, _SLIPPERY_SHARE = 0.2, 0.2
_CHILD_SHARE, _DOG_SHARE, _HEEDLESS_SHARE = 0.1, 0.1, 0.2
_DRIVEWAYS = 2
_LENGTH_M, _WIDTH_M = 6.0, 4.0
"""The stretch of sidewalk that one hazard may take."""
_APART_M = 3.0
"""From any other hazard, a corner, a crossing, the start and the goal, so that no two close the way together."""
_STRAIGHT_M, _STRIDE_M = 20.0, 0.5


def with_hazards(scenario: Scenario, district: District, rng: np.random.Generator) -> Scenario:
    """For a district of blocks, whose sidewalks run with the houses on their left."""
    lidar_alone, slippery = rng.random(2) < (_LIDAR_ALONE_SHARE, _SLIPPERY_SHARE)
    taken: list[shapely.Geometry] = [obstacle.solid().outline for obstacle in scenario.obstacles]
    taken += [shapely.Point(scenario.start[:2]), shapely.Point(scenario.goal)]
    taken += [shapely.LineString(way.points) for way in district.footways if way.kind == "crossing"]
    built = shapely.STRtree([solid.outline for solid in district.solids])
    usable = [hazard for hazard in _HAZARDS if not (lidar_alone and hazard is fixed.glass_shelter)]
    hazards = cycle(usable[k] for k in rng.permutation(len(usable)))
    parts: list[Keys] = []

    def claim(pose: Pose2, from_m: float, to_m: float) -> bool:
        stretch = rectangle(compose(pose, ((from_m + to_m) / 2, 0.0, 0.0)), to_m - from_m, _WIDTH_M)
        if is_free := not shapely.dwithin(stretch, taken, _APART_M).any():
            taken.append(stretch)
        return is_free

    spots = list(_spots(district))
    for pose, room_m in (spots[k] for k in rng.permutation(len(spots))):
        between_houses = not len(built.query(rectangle(compose(pose, (0.0, 2.0, 0.0)), 2.2, 9.4), "intersects"))
        if len(parts) < _DRIVEWAYS and between_houses and claim(pose, -1.0, 1.0):
            parts.append(moving.driveway(Site(pose, rng, room_m)))
    for pose, room_m in spots:
        if claim(pose, 0.0, _LENGTH_M):
            parts.append(next(hazards)(Site(pose, rng, room_m, barriers_close=False)))
    keys = joined(scenario.model_dump(mode="json"), *parts)
    keys["things"] = [thing | {"stops_for_robot": True} for thing in keys["things"]]
    keys |= {"child_share": _CHILD_SHARE, "dog_share": _DOG_SHARE, "heedless_share": _HEEDLESS_SHARE}
    keys |= {"near_field": None} if lidar_alone else {}
    keys |= {"grip": {"braking": round(rng.uniform(0.5, 0.9), 2)}} if slippery else {}
    return Scenario.model_validate(keys)


def _spots(district: District) -> Iterator[tuple[Pose2, tuple[float, float]]]:
    """Poses along every straight sidewalk, each with the length of it behind and ahead."""
    for way in district.footways:
        if way.kind == "sidewalk" and (line := Polyline(way.points)).length_m > _STRAIGHT_M:
            dx, dy = line.direction_at(0.0)
            for station_m in np.arange(_APART_M, line.length_m - _LENGTH_M - _APART_M, _STRIDE_M).tolist():
                x, y = line.at(station_m).tolist()
                yield (x, y, math.atan2(dy, dx)), (station_m, line.length_m - station_m)
