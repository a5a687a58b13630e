"""The person who looks after the robot. They see the truth, and tell the stack only what a real operator can."""

import math
from collections.abc import Callable
from functools import partial

import shapely

from trundle.geometry.plane import compose
from trundle.mission.status import Phase
from trundle.robot import reasons
from trundle.sim.bodies import ALIVE, Body
from trundle.sim.lidar import SWEEP_S, LidarSpec
from trundle.sim.referee import Incident
from trundle.sim.world import World
from trundle.stack import Stack

CONFIRMED = "confirmed that the blind zone is clear"
_ANSWER_S, _FETCH_S, _RELEASE_S = 1.0, 5.0, 3.0
_LAPSE_S = 0.5  # A request that flickers is still one request.
_BLIND_M = 1.5, 10.0
_LOW_M, _GLIMPSE_M = 0.5, 0.1


class RemoteOperator:
    def __init__(self, world: World, stack: Stack) -> None:
        self._world, self._stack = world, stack
        self._paused_s = self._asked_s = self._unasked_s = self._bumped_s = 0.0

    def attend(self, reason: str) -> None:
        """Once a sweep, given why the robot is slow or stands. Crossings and loading are routine, and not counted."""
        world, stack = self._world, self._stack
        if world.time_s >= world.scenario.crossings.permitted_from_s:
            stack.permit_crossing()
        self._paused_s = self._paused_s + SWEEP_S if stack.status.phase is Phase.PAUSED else 0.0
        if self._paused_s > world.scenario.loading_s:
            stack.resume()
        self._bumped_s = self._bumped_s + SWEEP_S if reason == reasons.BUMPED and not world.referee.touching else 0.0
        if self._bumped_s > _RELEASE_S and (world.scenario.near_field or not self._in_blind_zone()):
            self._bumped_s = 0.0
            stack.confirm_clear()
            self._note("released the robot after a bump")
        self._unasked_s = 0.0 if reason == reasons.NEEDS_CONFIRMATION else self._unasked_s + SWEEP_S
        if self._unasked_s > _LAPSE_S:
            self._asked_s = 0.0
        elif not self._unasked_s:
            self._asked_s += SWEEP_S
            if self._asked_s > _ANSWER_S:
                self._answer()

    def _answer(self) -> None:
        if not (found := self._in_blind_zone()):
            self._asked_s = 0.0
            self._stack.confirm_clear()
            self._note(CONFIRMED)
        elif self._asked_s > _ANSWER_S + _FETCH_S:
            for what, remove in found:
                if remove is not None:
                    self._asked_s = 0.0
                    remove()
                    self._note(f"got the {what} to leave" if what in ALIVE else f"carried off the {what}")

    def _in_blind_zone(self) -> list[tuple[str, Callable[[], None] | None]]:
        """Each low thing and hole, with the way to be rid of it if there is one."""
        world, lidar = self._world, self._world.scenario.lidar
        eye = shapely.Point(compose(world.base.pose, (*lidar.mount[:2], 0.0))[:2])
        radius_m = blind_radius_m(lidar)

        def hides(outline: shapely.Polygon, top_m: float) -> bool:
            range_m = eye.distance(outline)
            lowest_beam_m = lidar.mount[2] * (1 - range_m / radius_m)
            return range_m < radius_m and top_m < max(_LOW_M, lowest_beam_m + _GLIMPSE_M)

        def hides_body(body: Body) -> bool:
            return hides(body.outline(), body.bottom_m + body.height_m)

        found: list[tuple[str, Callable[[], None] | None]] = []
        found += [("hole", None) for hole in world.scenario.holes if hides(hole.outline(), 0.0)]
        for obstacle, solid in world.obstacles:
            if hides(solid.outline, obstacle.bottom_m + obstacle.size_m[2]):
                found.append(("box", partial(world.carry_off, solid) if obstacle.is_portable else None))
        for actor in world.actors:
            if (body := actor.body) and hides_body(body):
                found.append((body.kind, actor.leave if body.kind in (*ALIVE, "box") else None))
        for walker, body in zip(world.walkers, world.people, strict=True):
            if hides_body(body):
                found.append((body.kind, partial(world.lead_away, walker)))
        return found

    def _note(self, what: str) -> None:
        world = self._world
        world.referee.interventions.append(Incident(world.time_s, "intervention", what, world.base.pose[:2], False))


def blind_radius_m(lidar: LidarSpec) -> float:
    """Out to where the lowest beam meets level ground, on the side to which a tilt lifts it."""
    dip_rad = math.radians(-lidar.elevation_deg[0] - math.hypot(*lidar.mount[3:5]))
    reach_m = lidar.mount[2] / math.tan(dip_rad) if dip_rad > 0 else math.inf
    return min(max(reach_m, _BLIND_M[0]), _BLIND_M[1])
