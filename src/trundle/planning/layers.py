"""Joins the world's layers and the mission's into what the searches go round, and what the one check weighs."""

import math
from dataclasses import replace

import numpy as np

from trundle.arrays import Floats
from trundle.geometry.nearness import are_near
from trundle.mission.corridor import Corridor
from trundle.perception.world import World
from trundle.safety.risks import Risks

_OWN_EDGE_M = 2.5  # Nearer than this, the corridor's edge is left to the rollouts, so that a robot outside can rejoin.
_UNKNOWN_NEAR_M = 0.5  # Ground that is not seen from so near will not be, and has to be gone round.
_RING = np.array([(math.cos(k * math.tau / 10), math.sin(k * math.tau / 10)) for k in range(10)])


def lasting(world: World, corridor: Corridor) -> Floats:
    """Obstacles and drops; the corridor, its zones and the camera's edges; people who stand and are only reported."""
    forecast, standing = world.forecast, world.forecast.standing.copy()
    if standing.any():
        standing[standing] = ~are_near(
            forecast.states[standing, :2], world.seen.tall, float(forecast.radii_m[standing].max())
        )
    rings = forecast.states[standing, None, :2] + forecast.radii_m[standing, None, None] * _RING
    return np.vstack([world.obstacles, corridor.fence, rings.reshape(-1, 2)])


def risks_within(world: World, corridor: Corridor, xy: Floats) -> Risks:
    """A stop that reaches far stays within the corridor, too."""
    risks = Risks.of(world.seen)
    edges = corridor.fence.compress(np.hypot(*(corridor.fence - xy).T) > _OWN_EDGE_M, axis=0)
    risks = replace(risks, solid=np.vstack([risks.solid, world.obstacles, edges]))
    return risks.on_a_road() if corridor.least_mps else risks


def lastingly_unknown(world: World, xy: Floats, radius_m: float) -> Floats:
    """Other unknown ground is planned over, since it will be seen on the way. `radius_m` is the robot's."""
    unknown = world.seen.unknown
    return np.vstack([world.seen.unvouched, unknown[np.hypot(*(unknown - xy).T) < radius_m + _UNKNOWN_NEAR_M]])
